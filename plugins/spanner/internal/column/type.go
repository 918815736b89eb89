// Package column maps Kafka Connect's types and values to those of Spanner's columns.
package column

import (
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// Type is a column's type in GoogleSQL, such as ARRAY<STRING(MAX)>.
type Type string

// The types that new columns get, besides arrays.
const (
	Bool      Type = "BOOL"
	Int64     Type = "INT64"
	Float32   Type = "FLOAT32"
	Float64   Type = "FLOAT64"
	Numeric   Type = "NUMERIC"
	String    Type = "STRING(MAX)"
	Bytes     Type = "BYTES(MAX)"
	Date      Type = "DATE"
	Timestamp Type = "TIMESTAMP"
	JSON      Type = "JSON"
)

const uuid Type = "UUID"

// family is the same for strings, and for bytes, of any length.
func (t Type) family() Type {
	if name, _, sized := strings.Cut(string(t), "("); sized {
		return Type(name + "(MAX)")
	}
	return t
}

func (t Type) floatBits() int {
	if t == Float32 {
		return 32
	}
	return 64
}

// elem returns the type of an array's elements.
func (t Type) elem() (Type, bool) {
	inner, isArray := strings.CutPrefix(string(t), "ARRAY<")
	inner, _, _ = strings.Cut(inner, ">")
	return Type(inner), isArray
}

// CanBeKey reports whether a primary key may have a column of this type.
func (t Type) CanBeKey() bool {
	_, isArray := t.elem()
	return !isArray && t != JSON && t != Float32
}

// For returns the type of a new column for a field that has a schema.
func For(schema *connect.Schema, value connect.Value) Type {
	switch logical.OfValue(schema, value).Kind {
	case logical.Decimal:
		return forDecimal(schema, value)
	case logical.Date:
		return Date
	case logical.Timestamp:
		return Timestamp
	case logical.Time:
		return String
	case logical.JSON:
		return JSON
	default:
	}
	switch schema.Type {
	case connect.TypeBoolean:
		return Bool
	case connect.TypeInt8, connect.TypeInt16, connect.TypeInt32, connect.TypeInt64:
		return Int64
	case connect.TypeFloat32:
		return Float32
	case connect.TypeFloat64:
		return Float64
	case connect.TypeString:
		return String
	case connect.TypeBytes:
		return Bytes
	case connect.TypeArray:
		// Spanner has no arrays of arrays.
		if schema.Elem != nil && schema.Elem.Type != connect.TypeArray {
			return "ARRAY<" + For(schema.Elem, connect.Value{}) + ">"
		}
		return JSON
	default:
		return JSON
	}
}
