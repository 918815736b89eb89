// Package infer tells what values without a schema have in common, for a sink that makes columns for them.
//
// A [Sample] says the same whatever the order of its values, and a value's [Kind] does not depend on its size
// or its spelling. So tasks that see different records of a stream still choose the same types.
package infer

import (
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// Kind is what values are.
type Kind uint8

// The kinds. Text is a String whatever it looks like: only a transform makes a Date, a Time or a Timestamp.
const (
	// Nothing is the kind of null, and of a sample that has no values but empty ones.
	Nothing Kind = iota
	Bool
	// Number covers 10 as well as 10.5.
	Number
	String
	Bytes
	Date
	Time
	Timestamp
	Object
	Array
	// Mixed is the kind of values that differ in kind, and of a map whose keys cannot name columns.
	Mixed
)

var timeKinds = map[logical.Kind]Kind{logical.Date: Date, logical.Time: Time, logical.Timestamp: Timestamp}

// KindOf returns the kind of a value that has no schema.
func KindOf(v connect.Value) Kind {
	switch typ := v.Type(); {
	case typ == connect.TypeString:
		return String
	case v.Logical() != "":
		return timeKinds[logical.OfValue(nil, v).Kind]
	case typ.IsInteger(), typ == connect.TypeFloat32, typ == connect.TypeFloat64:
		return Number
	case typ == connect.TypeBoolean:
		return Bool
	case typ == connect.TypeBytes:
		return Bytes
	case typ == connect.TypeArray:
		return Array
	case typ == connect.TypeMap && !slices.ContainsFunc(v.Entries(), func(e connect.Entry) bool { return e.Key.Type() != connect.TypeString }):
		return Object
	case v.IsNull():
		return Nothing
	}
	return Mixed
}

// IsEmpty reports whether a value is null, an array without elements, or an object that has only such values.
func IsEmpty(v connect.Value) bool {
	switch v.Type() {
	case connect.TypeArray:
		return len(v.Elems()) == 0
	case connect.TypeMap:
		return !slices.ContainsFunc(v.Entries(), func(e connect.Entry) bool { return !IsEmpty(e.Value) })
	default:
		return v.IsNull()
	}
}
