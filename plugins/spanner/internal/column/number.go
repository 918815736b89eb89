package column

import (
	"errors"
	"math"
	"strconv"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/javatext"
	"github.com/lockstep/lockstep/connect/logical"
)

// A NUMERIC has this many digits before the point, and after it.
const numericWholeDigits, numericScale = 29, 9

func fitsNumeric(n decimal.Number) bool {
	return n.WholeDigits() <= numericWholeDigits && n.Scale() <= numericScale
}

// number returns every digit of a number, or of its text.
func number(schema *connect.Schema, value connect.Value) (decimal.Number, error) {
	switch {
	case value.Type() == connect.TypeString:
		if n, ok := decimal.Parse(value.Text()); ok {
			return n, nil
		}
		return decimal.Number{}, errors.New("the text is not a number")
	case value.Type().IsInteger(), isFloat(value), logical.OfValue(schema, value).Kind == logical.Decimal:
		return logical.Number(schema, value)
	}
	return decimal.Number{}, misfit(value)
}

// isFloat reports whether a value is a float and nothing more.
func isFloat(value connect.Value) bool {
	_, long := value.Digits()
	return value.Type() == connect.TypeFloat32 || value.Type() == connect.TypeFloat64 && !long
}

func toInt64(schema *connect.Schema, value connect.Value) (string, error) {
	if value.Type().IsInteger() && value.Nanos() == 0 {
		return strconv.FormatInt(value.Int(), 10), nil
	}
	if isFloat(value) {
		// Beyond 2⁵³ a float may be the rounded form of another integer.
		if f := value.Float(); f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
			return strconv.FormatInt(int64(f), 10), nil
		}
	} else if n, err := number(schema, value); err != nil {
		return "", err
	} else if i, ok := n.Int(); ok {
		return strconv.FormatInt(i, 10), nil
	}
	return "", errors.New("the value is not an integer of 64 bits")
}

func toNumeric(schema *connect.Schema, value connect.Value) (string, error) {
	n, err := number(schema, value)
	if err == nil && !fitsNumeric(n) {
		err = errors.New("the number has more than 29 digits before the point or 9 after it; a STRING column holds any number")
	}
	return n.String(), err
}

// toFloat takes the nearest float, except for a key: two keys could then have one row.
func (o Options) toFloat(bits int) Converter {
	return func(schema *connect.Schema, value connect.Value) (*structpb.Value, error) {
		f, exact, err := nearestFloat(schema, value, bits)
		switch {
		case err != nil:
			return nil, err
		case o.Key && !exact:
			return nil, errors.New("the key would be rounded, and could share its row with another; a NUMERIC or STRING column holds it")
		case math.IsNaN(f):
			return structpb.NewStringValue("NaN"), nil
		case math.IsInf(f, 1):
			return structpb.NewStringValue("Infinity"), nil
		case math.IsInf(f, -1):
			return structpb.NewStringValue("-Infinity"), nil
		case bits == 32 && math.Abs(f) > math.MaxFloat32:
			return nil, errTooLarge
		}
		return structpb.NewNumberValue(f), nil
	}
}

var errTooLarge = errors.New("the value is too large")

func nearestFloat(schema *connect.Schema, value connect.Value, bits int) (f float64, exact bool, err error) {
	if isFloat(value) {
		f = value.Float()
		return f, bits == 64 || float64(float32(f)) == f, nil
	}
	n, err := number(schema, value)
	if err != nil && value.Type() == connect.TypeString {
		// This is how JSON has NaN and the infinities.
		if f, failure := strconv.ParseFloat(value.Text(), 64); failure == nil {
			return f, true, nil
		}
	}
	if f, exact = n.Float(bits); math.IsInf(f, 0) {
		err = errTooLarge
	}
	return f, exact, err
}

// decimalText spells a decimal with its scale, as Java does. Keys that are already in STRING columns have that form.
func decimalText(schema *connect.Schema, value connect.Value) (string, error) {
	if _, err := logical.Number(schema, value); err != nil {
		return "", err
	}
	if value.Type() == connect.TypeStruct {
		fields := value.Fields()
		scale := connect.Parameter{Name: "scale", Value: strconv.FormatInt(fields[0].Int(), 10)}
		schema, value = &connect.Schema{Type: connect.TypeBytes, Name: connect.LogicalDecimal, Parameters: []connect.Parameter{scale}}, fields[1]
	}
	return string(javatext.Append(nil, schema, value)), nil
}

// forDecimal returns NUMERIC unless the schema allows, or the value has, more digits than that holds.
func forDecimal(schema *connect.Schema, value connect.Value) Type {
	if n, err := logical.Number(schema, value); err == nil && !fitsNumeric(n) {
		return String
	}
	parameter := func(name string) int64 {
		text, _ := schema.Parameter(name)
		n, _ := strconv.ParseInt(text, 10, 32) // One that is missing sets no bound.
		return n
	}
	scale := parameter("scale")
	if schema.Type == connect.TypeStruct || scale > numericScale || parameter("connect.decimal.precision")-scale > numericWholeDigits {
		return String
	}
	return Numeric
}
