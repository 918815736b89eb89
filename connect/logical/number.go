package logical

import (
	"errors"
	"math"
	"math/big"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
)

// The time to print a number grows faster than its length.
const maxUnscaledBytes = 1 << 12

var errNoNumber = errors.New("the value is not a finite number")

// Number returns every digit of an integer, a float or a decimal. The schema may be nil.
func Number(schema *connect.Schema, v connect.Value) (decimal.Number, error) {
	switch typ := v.Type(); {
	case v.Nanos() != 0:
		// Such a time counts milliseconds with a fraction.
		millis := new(big.Int).Mul(big.NewInt(v.Int()), big.NewInt(1e6))
		return decimal.FromUnscaled(millis.Add(millis, big.NewInt(v.Nanos())), 6), nil
	case typ.IsInteger():
		return decimal.FromInt(v.Int()), nil
	case typ == connect.TypeFloat32:
		return finite(decimal.FromFloat(v.Float(), 32))
	case typ == connect.TypeFloat64:
		if text, long := v.Digits(); long {
			return finite(decimal.Parse(text))
		}
		return finite(decimal.FromFloat(v.Float(), 64))
	case Of(schema).Kind != Decimal || typ != schema.Type:
		return decimal.Number{}, errNoNumber
	case typ == connect.TypeStruct:
		fields := v.Fields()
		if len(fields) != 2 || !fields[0].Type().IsInteger() || fields[1].Type() != connect.TypeBytes {
			return decimal.Number{}, errors.New("the value is not a scale and a number")
		}
		return scaled(fields[1].Bytes(), int64(int32(fields[0].Int())))
	}
	text, _ := schema.Parameter("scale")
	scale, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return decimal.Number{}, errors.New("the decimal's schema has no scale")
	}
	return scaled(v.Bytes(), scale)
}

// Integer returns n as an integer type, and reports whether it fits.
func Integer(typ connect.Type, n int64) (connect.Value, bool) {
	switch typ {
	case connect.TypeInt8:
		return connect.Int8Value(int8(n)), math.MinInt8 <= n && n <= math.MaxInt8
	case connect.TypeInt16:
		return connect.Int16Value(int16(n)), math.MinInt16 <= n && n <= math.MaxInt16
	case connect.TypeInt32:
		return connect.Int32Value(int32(n)), math.MinInt32 <= n && n <= math.MaxInt32
	default:
		return connect.Int64Value(n), true
	}
}

func finite(n decimal.Number, ok bool) (decimal.Number, error) {
	if !ok {
		return n, errNoNumber
	}
	return n, nil
}

func scaled(unscaled []byte, scale int64) (decimal.Number, error) {
	if len(unscaled) == 0 || len(unscaled) > maxUnscaledBytes {
		return decimal.Number{}, errors.New("the value is not a decimal of 1 to 4,096 bytes")
	}
	return decimal.FromUnscaled(decimal.Unscaled(unscaled), scale), nil
}
