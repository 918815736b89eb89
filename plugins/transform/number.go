package transform

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
)

func floatOf(typ connect.Type, f float64) connect.Value {
	if typ == connect.TypeFloat32 {
		return connect.Float32Value(float32(f))
	}
	return connect.Float64Value(f)
}

func isFloat(typ connect.Type) bool { return typ == connect.TypeFloat32 || typ == connect.TypeFloat64 }

// bitsOf returns the width of a numeric type.
func bitsOf(typ connect.Type) int {
	if isFloat(typ) {
		return 32 << (typ - connect.TypeFloat32)
	}
	return 8 << (typ - connect.TypeInt8)
}

// wholePart drops the fraction, and reports whether the rest fits 64 bits.
func wholePart(n decimal.Number) (int64, bool) {
	if n.Scale() > 0 {
		n.Digits, n.Exponent = n.Digits[:n.WholeDigits()], 0
	}
	return n.Int()
}

// maxDigits keeps a Decimal that is made from a config's text small.
const maxDigits = 1000

// unscaledOf returns n as a Decimal of a scale, unless that would round it.
func unscaledOf(n decimal.Number, scale int64) (connect.Value, bool) {
	if n.Digits != "" {
		n.Exponent += scale
	}
	if n.Scale() > 0 || n.WholeDigits() > maxDigits {
		return connect.Value{}, false
	}
	unscaled, _ := new(big.Int).SetString(n.String(), 10)
	return connect.BytesValue(decimal.AppendUnscaled(nil, unscaled)), true
}

// parseJavaFloat accepts what Double.parseDouble does, except a number that is out of range for the float's size.
func parseJavaFloat(text string, bits int) (float64, bool) {
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	unsigned := text
	if strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-") {
		unsigned = text[1:]
	}
	switch {
	case unsigned == "NaN":
		return math.NaN(), true
	case unsigned == "Infinity":
	case unsigned == "" || strings.ContainsAny(text, "_iInN"): // Go's own spellings.
		return 0, false
	case strings.ContainsAny(text[len(text)-1:], "fFdD"):
		text = text[:len(text)-1]
	}
	f, err := strconv.ParseFloat(text, bits)
	return f, err == nil
}
