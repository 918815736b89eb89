package transform

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
)

// jsonShape is the narrowest type that holds all the values at one place in a JSON text. The zero shape has met only nulls.
type jsonShape struct {
	// typ is BYTES for a decimal.
	typ connect.Type
	// scale is the most that a number has, and inexact says that a double would round one.
	scale   int64
	inexact bool

	// elem is nil while all arrays are empty.
	elem    *jsonShape
	members []*jsonShape
	byName  map[string]*jsonShape

	// name and position are those of a member. The position is negative if it is left out.
	name     string
	position int
}

// numberTypes are in the order of their width.
var numberTypes = []connect.Type{connect.TypeInt32, connect.TypeInt64, connect.TypeFloat64, connect.TypeBytes}

func (s *jsonShape) become(typ connect.Type) error {
	old, wanted := slices.Index(numberTypes, s.typ), slices.Index(numberTypes, typ)
	switch {
	case s.typ == connect.TypeNull || s.typ == typ:
		s.typ = typ
	case old >= 0 && wanted >= 0:
		s.typ = numberTypes[max(old, wanted)]
	default:
		return errNoShape
	}
	if s.typ == connect.TypeFloat64 && s.inexact {
		s.typ = connect.TypeBytes
	}
	return nil
}

func (s *jsonShape) takeNumber(text string) error {
	n, ok := decimal.Parse(text)
	if !ok || n.WholeDigits()+n.Scale() > maxNumberDigits {
		return errHugeExpansion
	}
	_, exact := n.Float(64)
	s.scale, s.inexact = max(s.scale, n.Scale()), s.inexact || !exact
	switch i, fits := n.Int(); {
	case !fits || strings.ContainsAny(text, ".eE"):
		return s.become(connect.TypeFloat64)
	case i < math.MinInt32 || i > math.MaxInt32:
		return s.become(connect.TypeInt64)
	default:
		return s.become(connect.TypeInt32)
	}
}

// numberOf takes a text that the shape has been widened for.
func (s *jsonShape) numberOf(text string) connect.Value {
	n, _ := decimal.Parse(text)
	i, _ := n.Int()
	switch s.typ {
	case connect.TypeInt32:
		return connect.Int32Value(int32(i))
	case connect.TypeInt64:
		return connect.Int64Value(i)
	case connect.TypeFloat64:
		f, _ := strconv.ParseFloat(text, 64)
		return connect.Float64Value(f)
	default:
		unscaled, _ := new(big.Int).SetString("0"+n.Digits+strings.Repeat("0", int(n.Exponent+s.scale)), 10)
		if n.Negative {
			unscaled.Neg(unscaled)
		}
		return connect.BytesValue(decimal.AppendUnscaled(nil, unscaled))
	}
}

func (s *jsonShape) member(name string) *jsonShape {
	if s.byName[name] == nil {
		if s.byName == nil {
			s.byName = make(map[string]*jsonShape)
		}
		s.byName[name] = &jsonShape{name: name}
		s.members = append(s.members, s.byName[name])
	}
	return s.byName[name]
}

func (s *jsonShape) holdsStructs() bool {
	return s.typ == connect.TypeStruct || s.elem != nil && s.elem.holdsStructs()
}

// appendSignature appends a text that only shapes with equal schemas share.
func (s *jsonShape) appendSignature(dst []byte) []byte {
	if dst = append(dst, '(', byte(s.typ)); s.typ == connect.TypeBytes {
		dst = strconv.AppendInt(dst, s.scale, 10)
	}
	if s.elem != nil {
		dst = s.elem.appendSignature(dst)
	}
	for _, m := range s.members {
		dst = m.appendSignature(strconv.AppendQuote(dst, m.name))
	}
	return append(dst, ')')
}
