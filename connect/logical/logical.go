// Package logical tells what a value means: which number, day, time of day or instant. It knows
// the logical types of Kafka Connect, Debezium and Avro, so that every sink reads them alike.
package logical

import (
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// Kind is a family of logical types.
type Kind uint8

// The kinds.
const (
	// Plain values mean what their physical type says.
	Plain Kind = iota
	// Decimal values are read with [Number].
	Decimal
	// Date and Timestamp values are read with [Type.Instant], and Time values with [Type.Clock].
	Date
	Timestamp
	Time
	// JSON values are strings that hold a JSON text.
	JSON
)

// Day is the unit of dates.
const Day = 24 * time.Hour

// MillisPerDay is also the largest [connect.LogicalTime].
const MillisPerDay = 24 * 60 * 60 * 1000

// Physical returns the type that holds one of Connect's own four logical types, or [connect.TypeNull] for any other name.
func Physical(name string) connect.Type {
	switch name {
	case connect.LogicalDecimal:
		return connect.TypeBytes
	case connect.LogicalDate, connect.LogicalTime:
		return connect.TypeInt32
	case connect.LogicalTimestamp:
		return connect.TypeInt64
	}
	return connect.TypeNull
}

// Type is a logical type. The zero Type is plain.
type Type struct {
	Kind Kind
	// Unit is what an integer counts. It is zero for a date or a time in text.
	Unit time.Duration
}

// VariableScaleDecimal is Debezium's STRUCT for a decimal that carries its own scale.
const VariableScaleDecimal = "io.debezium.data.VariableScaleDecimal"

// Avro is the start of the name of each of Avro's times that Connect has no type for. They are all
// INT64, and the rest of the name is the logicalType, such as "timestamp-micros".
const Avro = "org.apache.avro."

const debeziumTime = "io.debezium.time."

var named = map[string]Type{
	connect.LogicalDecimal:   {Kind: Decimal},
	connect.LogicalDate:      {Date, Day},
	connect.LogicalTime:      {Time, time.Millisecond},
	connect.LogicalTimestamp: {Timestamp, time.Millisecond},

	"io.debezium.data.Json":         {Kind: JSON},
	debeziumTime + "Date":           {Date, Day},
	debeziumTime + "IsoDate":        {Kind: Date},
	debeziumTime + "Time":           {Time, time.Millisecond},
	debeziumTime + "MicroTime":      {Time, time.Microsecond},
	debeziumTime + "NanoTime":       {Time, time.Nanosecond},
	debeziumTime + "IsoTime":        {Kind: Time},
	debeziumTime + "Timestamp":      {Timestamp, time.Millisecond},
	debeziumTime + "MicroTimestamp": {Timestamp, time.Microsecond},
	debeziumTime + "NanoTimestamp":  {Timestamp, time.Nanosecond},
	debeziumTime + "IsoTimestamp":   {Kind: Timestamp},
	debeziumTime + "ZonedTimestamp": {Kind: Timestamp},

	Avro + "time-micros":            {Time, time.Microsecond},
	Avro + "timestamp-micros":       {Timestamp, time.Microsecond},
	Avro + "timestamp-nanos":        {Timestamp, time.Nanosecond},
	Avro + "local-timestamp-millis": {Timestamp, time.Millisecond},
	Avro + "local-timestamp-micros": {Timestamp, time.Microsecond},
	Avro + "local-timestamp-nanos":  {Timestamp, time.Nanosecond},
}

// Of returns the logical type of a schema, which may be nil. One that has a logical type's name
// and not its form is plain. It looks the name up, so call it once per schema where speed counts.
func Of(schema *connect.Schema) Type {
	if schema == nil || schema.Name == "" {
		return Type{}
	}
	t := named[schema.Name]
	var fits bool
	switch {
	case schema.Type == connect.TypeStruct && schema.Name[strings.LastIndexByte(schema.Name, '.')+1:] == "VariableScaleDecimal":
		// Protobuf nests the message in the one that uses it, so only the end of its name is left.
		f := schema.Fields
		t = Type{Kind: Decimal}
		fits = len(f) == 2 && f[0].Name == "scale" && f[0].Schema.Type.IsInteger() && f[1].Name == "value" && f[1].Schema.Type == connect.TypeBytes
	case t.Kind == Decimal:
		fits = schema.Type == connect.TypeBytes
	case t.Unit == 0:
		fits = schema.Type == connect.TypeString
	default:
		fits = schema.Type.IsInteger()
	}
	if !fits {
		return Type{}
	}
	return t
}

// OfValue is [Of], unless the value itself says what it is: see [connect.MillisValue]
// and [connect.NumberValue].
func OfValue(schema *connect.Schema, v connect.Value) Type {
	if name := v.Logical(); name != "" {
		return Type{named[name].Kind, time.Millisecond}
	}
	if _, long := v.Digits(); long {
		return Type{Kind: Decimal}
	}
	return Of(schema)
}

// CountsInKey reports whether a time is spelled as its count where text holds a key: one of Avro's,
// Debezium's NanoTime, or one without a schema. Stored rows are found by that text, so it may never change.
func CountsInKey(schema *connect.Schema, v connect.Value) bool {
	return v.Logical() != "" || Of(schema).Unit != 0 && (strings.HasPrefix(schema.Name, Avro) || schema.Name == debeziumTime+"NanoTime")
}
