package column

import (
	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// Pin is a type as a config names it, without a length.
type Pin string

// Pins returns those that a config may choose.
func Pins() []Pin {
	return []Pin{"BOOL", "INT64", "FLOAT32", "FLOAT64", "NUMERIC", "STRING", "BYTES", "DATE", "TIMESTAMP", "JSON"}
}

// Type returns the type of a new column.
func (p Pin) Type() Type {
	if p == "STRING" || p == "BYTES" {
		return Type(p + "(MAX)")
	}
	return Type(p)
}

var inferredTypes = map[infer.Kind]Type{
	infer.Bool: Bool, infer.String: String, infer.Bytes: Bytes, infer.Date: Date, infer.Time: String, infer.Timestamp: Timestamp,
}

// Infer returns the type of a new column for schemaless values. It is never a float, which would round later
// numbers, nor INT64, which would refuse a fraction. JSON takes what is nested or mixed, and the floats beyond NUMERIC.
func Infer(s *infer.Sample) Type {
	switch typ := inferredTypes[s.Kind]; {
	case s.Kind == infer.Number && !s.HasEmpty && s.Numbers.Fit(numericWholeDigits, numericScale):
		return Numeric
	case s.Kind == infer.Number && s.Numbers.Wide:
		return String
	case typ != "" && !s.HasEmpty:
		return typ
	}
	return JSON
}

// InferKey is [Infer] for a column of a primary key, where a whole number is taken to stay one.
func InferKey(v connect.Value) Type {
	var s infer.Sample
	s.Add(v, nil)
	switch typ := Infer(&s); {
	case s.Kind != infer.Number:
		return typ
	case v.Type().IsInteger():
		return Int64
	case typ == Numeric:
		return Numeric
	}
	return String
}
