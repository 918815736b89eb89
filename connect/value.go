package connect

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"unsafe"
)

// Value holds data of any [Type] in three words, so that making one never
// allocates. The zero Value is null.
//
// Constructors and accessors share memory instead of copying it. Treat what
// they are given and what they return as read-only: to change a struct, build
// a new one.
//
// An accessor returns its zero result for null, and panics on any other type
// than its own.
type Value struct {
	_ [0]func() // == would compare addresses; use Equal
	head
	// bits is a scalar itself, or the length of what data points to.
	bits uint64
	data unsafe.Pointer
}

// head is a struct of its own because the compiler keeps a Value in registers only if that has at most four fields.
type head struct {
	typ Type
	// nanos takes up what would be padding. See [Value.Nanos].
	nanos uint32
}

// Entry is one pair of a MAP value.
type Entry struct {
	Key, Value Value
}

// BoolValue returns a BOOLEAN.
func BoolValue(b bool) Value {
	if b {
		return Value{head: head{typ: TypeBoolean}, bits: 1}
	}
	return Value{head: head{typ: TypeBoolean}}
}

// Int8Value returns an INT8.
func Int8Value(n int8) Value { return Value{head: head{typ: TypeInt8}, bits: uint64(n)} }

// Int16Value returns an INT16.
func Int16Value(n int16) Value { return Value{head: head{typ: TypeInt16}, bits: uint64(n)} }

// Int32Value returns an INT32.
func Int32Value(n int32) Value { return Value{head: head{typ: TypeInt32}, bits: uint64(n)} }

// Int64Value returns an INT64.
func Int64Value(n int64) Value { return Value{head: head{typ: TypeInt64}, bits: uint64(n)} }

// Float32Value returns a FLOAT32.
func Float32Value(f float32) Value {
	return Value{head: head{typ: TypeFloat32}, bits: math.Float64bits(float64(f))}
}

// Float64Value returns a FLOAT64.
func Float64Value(f float64) Value {
	return Value{head: head{typ: TypeFloat64}, bits: math.Float64bits(f)}
}

// StringValue returns a STRING.
func StringValue(s string) Value {
	return Value{head: head{typ: TypeString}, bits: uint64(len(s)), data: unsafe.Pointer(unsafe.StringData(s))}
}

// SharedStringValue returns a STRING that shares the memory of text, which is
// how a converter reads strings without copying them.
func SharedStringValue(text []byte) Value { return pack(TypeString, text) }

// BytesValue returns a BYTES. A nil slice gives empty bytes, not null.
func BytesValue(b []byte) Value { return pack(TypeBytes, b) }

// ArrayValue returns an ARRAY.
func ArrayValue(elems ...Value) Value { return pack(TypeArray, elems) }

// MapValue returns a MAP that keeps the order of its entries. Their keys must differ.
func MapValue(entries ...Entry) Value { return pack(TypeMap, entries) }

// StructValue returns a STRUCT whose fields are in the order of its schema's.
func StructValue(fields ...Value) Value { return pack(TypeStruct, fields) }

// Type returns the type of v.
func (v Value) Type() Type { return v.typ }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.typ == TypeNull }

// Bool returns a BOOLEAN.
func (v Value) Bool() bool {
	v.expect(TypeBoolean, TypeBoolean)
	return v.bits != 0
}

// Int returns an integer of any width.
func (v Value) Int() int64 {
	v.expect(TypeInt8, TypeInt64)
	return int64(v.bits)
}

// Float returns a floating-point number of either width.
func (v Value) Float() float64 {
	v.expect(TypeFloat32, TypeFloat64)
	return math.Float64frombits(v.bits)
}

// Text returns a STRING.
func (v Value) Text() string {
	v.expect(TypeString, TypeString)
	return unsafe.String((*byte)(v.data), v.bits)
}

// Bytes returns a BYTES. The result is nil only for null.
func (v Value) Bytes() []byte {
	if v.typ == TypeBytes && v.data == nil {
		return []byte{}
	}
	return unpack[byte](v, TypeBytes)
}

// Elems returns the elements of an ARRAY.
func (v Value) Elems() []Value { return unpack[Value](v, TypeArray) }

// Entries returns the entries of a MAP.
func (v Value) Entries() []Entry { return unpack[Entry](v, TypeMap) }

// Fields returns the fields of a STRUCT, in the order of its schema's.
func (v Value) Fields() []Value { return unpack[Value](v, TypeStruct) }

// Lookup returns what a MAP holds under a STRING key, or null.
func (v Value) Lookup(key string) Value {
	for _, e := range v.Entries() {
		if e.Key.typ == TypeString && e.Key.Text() == key {
			return e.Value
		}
	}
	return Value{}
}

// Equal reports whether v and w have the same type and content. The order of
// a map's entries does not matter, and floats compare by their bits.
func (v Value) Equal(w Value) bool {
	if v.typ != w.typ || v.bits != w.bits || v.nanos != w.nanos {
		return false
	}
	switch v.typ {
	case TypeInt64, TypeFloat64:
		return v.note() == w.note()
	case TypeString:
		return v.Text() == w.Text()
	case TypeBytes:
		return bytes.Equal(v.Bytes(), w.Bytes())
	case TypeArray, TypeStruct:
		return slices.EqualFunc(unpack[Value](v, v.typ), unpack[Value](w, w.typ), Value.Equal)
	case TypeMap:
		for _, e := range v.Entries() {
			same := func(f Entry) bool { return e.Key.Equal(f.Key) && e.Value.Equal(f.Value) }
			if !slices.ContainsFunc(w.Entries(), same) {
				return false
			}
		}
		return true
	default:
		return true
	}
}

func pack[E byte | Value | Entry](t Type, s []E) Value {
	return Value{head: head{typ: t}, bits: uint64(len(s)), data: unsafe.Pointer(unsafe.SliceData(s))}
}

func unpack[E byte | Value | Entry](v Value, t Type) []E {
	v.expect(t, t)
	return unsafe.Slice((*E)(v.data), v.bits)
}

// expect is what keeps the pointer casts in this file safe.
func (v Value) expect(first, last Type) {
	if v.typ != TypeNull && (v.typ < first || v.typ > last) {
		panic(typeMismatchError{v.typ, last})
	}
}

type typeMismatchError struct{ have, want Type }

func (m typeMismatchError) Error() string {
	return fmt.Sprintf("connect: a value of type %v was read as %v", m.have, m.want)
}
