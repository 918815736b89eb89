package connect

import (
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/lockstep/lockstep/connect/decimal"
)

// Without a schema, a value has to say for itself that it is a long number or a time. Such a
// value is an ordinary FLOAT64 or INT64 whose data points to a string, its note.

// NumberValue returns the FLOAT64 nearest to a number in JSON's notation. If that float stands
// for another number, the value keeps a copy of the text: see [Value.Digits].
func NumberValue(text string) Value {
	f, _ := strconv.ParseFloat(text, 64) // An overflow gives the right infinity.
	v := Float64Value(f)
	// Every number of 15 digits survives a normal float.
	switch abs := math.Abs(f); {
	case len(text) <= 16 && 1e-300 < abs && abs < 1e15:
		return v
	case 0 < abs && abs < 1e-321:
		return v.withNote(strings.Clone(text)) // Floats are written as in Java, where 5e-324 is 4.9E-324.
	}
	// Most longer ones were printed from a float, and this finds that out without allocating.
	if shortest := strconv.AppendFloat(make([]byte, 0, 32), f, 'f', -1, 64); string(shortest) == text || text == "0.0" {
		return v
	}
	said, ok := decimal.Parse(text)
	if held, finite := decimal.FromFloat(f, 64); ok && finite && held == said {
		return v
	}
	return v.withNote(strings.Clone(text))
}

// Digits returns the number that a FLOAT64 only comes near, in JSON's notation.
// Whoever writes such a value writes this, or refuses it.
func (v Value) Digits() (text string, ok bool) {
	if v.typ != TypeFloat64 || v.data == nil {
		return "", false
	}
	return v.note(), true
}

// MillisValue returns an INT64 that is known to be a [LogicalTimestamp], a [LogicalDate] or a
// [LogicalTime], for a record without a schema. All three count milliseconds.
func MillisValue(logical string, millis int64) Value {
	return Int64Value(millis).withNote(logical)
}

// Logical returns the name that [MillisValue] was given, or "" for any other value.
func (v Value) Logical() string {
	if v.typ != TypeInt64 {
		return ""
	}
	return v.note()
}

func (v Value) withNote(note string) Value {
	v.data = unsafe.Pointer(&note)
	return v
}

// note is for an INT64 or a FLOAT64 only.
func (v Value) note() string {
	if v.data == nil {
		return ""
	}
	return *(*string)(v.data)
}
