// Package row turns Kafka Connect's data into BigQuery's: schemas into columns,
// and values into rows, as protobuf or JSON. It does no I/O.
//
// A [Shape] says what a row is made of, and a [Layout] what a table can hold.
// Together they compile to an [Encoder], which checks each row as the service
// would, so that a bad one is found here, and its column named.
package row

import (
	"fmt"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// Shape lists what a row is made of. It must not change once it is used, since
// encoders are cached under its address.
type Shape struct {
	Parts []Part
	// Partial excuses the row from REQUIRED columns, as for a delete by key.
	Partial bool
}

// Part is one of the values that make up a row, such as a record's key.
type Part struct {
	// Column receives the value. If it is empty, the value is a struct or a map,
	// and each member goes to the column of its name.
	Column string
	// Schema is nil for schemaless data.
	Schema *connect.Schema
	// Sample stands in for a missing schema when columns are chosen. [Options.Observe] fills it.
	Sample *infer.Sample
	// Overrides lets the part take columns that other parts have too. Without
	// it, that is an error.
	Overrides bool
	Role      Role
}

// Role says whether a part identifies its row. One that does is stored exactly or
// refused, whatever the options allow: else two keys could become one.
type Role uint8

// The roles.
const (
	Content Role = iota
	Key
	// PrimaryKey is a key that gets only columns of the types which BigQuery allows in one.
	PrimaryKey
)

// Options are the connector's choices about names and types.
type Options struct {
	SanitizeNames bool
	AllNullable   bool
	// IgnoreUnknown drops the values for which a table has no column.
	IgnoreUnknown bool
	// ReplaceSpecialFloats turns NaN and the infinities into finite numbers.
	ReplaceSpecialFloats bool
	// RoundDecimals lets the service round a number to a column's scale, and within JSON.
	RoundDecimals bool
	// ClampTimes turns a time that a column cannot hold, such as infinity, into the nearest that it can.
	ClampTimes bool
	// TruncateTimes drops a time's digits beyond the microsecond.
	TruncateTimes bool
	// TimestampUnit is what a plain number bound for a TIMESTAMP counts.
	TimestampUnit Unit
	ArrayNulls    ArrayNullMode

	DebeziumTimestampAsInteger bool
	Decimal, VariableDecimal   DecimalMode

	// The rest is for schemaless data. Pins go by a column's dotted path.
	Pins infer.Pins[bq.FieldType]
	// PartitionColumn is a TIMESTAMP unless it is pinned.
	PartitionColumn string
	// Overflow, if set, is the column for the fields that fit no other.
	Overflow string
	// ReservedPrefix, if set, is in lower case, and begins no new column's name.
	ReservedPrefix string
}

// Unit is a unit of time. The zero Unit is [Seconds].
type Unit string

// The units.
const (
	Seconds      Unit = "SECONDS"
	Milliseconds Unit = "MILLISECONDS"
	Microseconds Unit = "MICROSECONDS"
	Nanoseconds  Unit = "NANOSECONDS"
)

// Length returns how long the unit is.
func (u Unit) Length() time.Duration {
	switch u {
	case Milliseconds:
		return time.Millisecond
	case Microseconds:
		return time.Microsecond
	case Nanoseconds:
		return time.Nanosecond
	default:
		return time.Second
	}
}

// ArrayNullMode is what becomes of a null in an array, which a REPEATED column cannot hold.
type ArrayNullMode string

// The modes for nulls in arrays. The zero mode is ArrayNullsRefused.
const (
	ArrayNullsRefused ArrayNullMode = "REFUSE"
	// ArrayNullsWrapped creates columns in which each optional element is a record's one member.
	ArrayNullsWrapped ArrayNullMode = "WRAP"
	ArrayNullsDropped ArrayNullMode = "DROP"
)

// DecimalMode is the type of column that is created for a decimal.
type DecimalMode string

// The decimal modes. The zero mode is DecimalExact.
const (
	// DecimalExact is the first of NUMERIC, BIGNUMERIC and STRING that has the digits which a schema declares.
	DecimalExact      DecimalMode = "EXACT"
	DecimalRecord     DecimalMode = "RECORD"
	DecimalFloat      DecimalMode = "FLOAT"
	DecimalNumeric    DecimalMode = "NUMERIC"
	DecimalBigNumeric DecimalMode = "BIGNUMERIC"
	DecimalString     DecimalMode = "STRING"
)

// Error says why a value or a schema does not fit. It quotes no data.
type Error struct {
	// Column is a dotted path, or empty for the whole row.
	Column string
	Reason string
	// Mismatch says that a change to the table could make the row fit.
	Mismatch bool
	// Cause, if any, is the error whose words are the Reason.
	Cause error
}

func (e *Error) Unwrap() error { return e.Cause }

func (e *Error) Error() string {
	if e.Column == "" {
		return e.Reason
	}
	return fmt.Sprintf("column %q: %s", e.Column, e.Reason)
}

func joinPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
