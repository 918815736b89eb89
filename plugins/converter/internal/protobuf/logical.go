package protobuf

import (
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

const (
	secondsPerDay = logical.MillisPerDay / 1000
	nanosPerMilli = int64(time.Millisecond)
)

// logicalFields holds the types of the fields of each logical type's message.
var logicalFields = map[string][]connect.Type{
	connect.LogicalDecimal:   {connect.TypeBytes, connect.TypeInt64, connect.TypeInt32},
	connect.LogicalDate:      {connect.TypeInt32, connect.TypeInt32, connect.TypeInt32},
	connect.LogicalTime:      {connect.TypeInt32, connect.TypeInt32, connect.TypeInt32, connect.TypeInt32},
	connect.LogicalTimestamp: {connect.TypeInt64, connect.TypeInt32},
}

// applyLogicalType makes the message of n read as a logical type.
func applyLogicalType(n *fieldNode, name string) error {
	if !slices.EqualFunc(n.schema.Fields, logicalFields[name], func(f connect.Field, typ connect.Type) bool { return f.Schema.Type == typ }) {
		return mapping.Errorf("%s does not have its usual fields", n.message.name)
	}
	n.schema = mapping.Logical(name)
	n.child.schema = n.schema
	switch name {
	case connect.LogicalDate:
		n.child.finish = readDate
	case connect.LogicalTime:
		n.child.finish = readTime
	case connect.LogicalTimestamp:
		n.child.finish = readTimestamp
	default:
		scale := n.scale()
		mapping.SetParameter(n.schema, "scale", strconv.FormatInt(scale, 10))
		if precision, err := strconv.Atoi(n.params["precision"]); err == nil {
			mapping.SetParameter(n.schema, mapping.Precision, strconv.Itoa(precision))
		}
		n.child.finish = func(fields []connect.Value) (connect.Value, error) { return readDecimal(fields, scale) }
	}
	return nil
}

// scale is that of a decimal field, or zero.
func (f *field) scale() int64 {
	scale, _ := strconv.ParseInt(f.params["scale"], 10, 32)
	return scale
}

func readDecimal(fields []connect.Value, scale int64) (connect.Value, error) {
	unscaled := fields[0].Bytes()
	if len(unscaled) == 0 {
		unscaled = []byte{0}
	}
	unscaled, err := mapping.Rescale(unscaled, fields[2].Int(), scale)
	if err != nil {
		err = mapping.Errorf(`%v. The schema's comes from the option (confluent.field_meta) = {params: [{key: "scale", value: "N"}]}`, err)
	}
	return connect.BytesValue(unscaled), err
}

func readDate(fields []connect.Value) (connect.Value, error) {
	year, month, day := int(fields[0].Int()), time.Month(fields[1].Int()), int(fields[2].Int())
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	days, fits := logical.Integer(connect.TypeInt32, date.Unix()/secondsPerDay)
	if !fits || year < 1 || date.Month() != month || date.Day() != day {
		return connect.Value{}, mapping.Error("Invalid Date: it is not a whole day of the calendar")
	}
	return days, nil
}

const errClock = mapping.Error("Invalid TimeOfDay: it is not a time between 00:00:00 and 24:00:00, or it is a leap second")

func readTime(fields []connect.Value) (connect.Value, error) {
	hours, minutes, seconds, nanos := fields[0].Int(), fields[1].Int(), fields[2].Int(), fields[3].Int()
	clock := time.Duration((hours*60+minutes)*60+seconds)*time.Second + time.Duration(nanos)
	if min(hours, minutes, seconds, nanos) < 0 || hours > 24 || max(minutes, seconds) > 59 || nanos >= int64(time.Second) || clock > logical.Day {
		return connect.Value{}, errClock
	}
	return connect.Int32Value(int32(clock.Milliseconds())).WithNanos(nanos % nanosPerMilli), nil
}

func readTimestamp(fields []connect.Value) (connect.Value, error) {
	const mostSeconds = math.MaxInt64/1000 - 1
	seconds, nanos := fields[0].Int(), fields[1].Int()
	if seconds < -mostSeconds || seconds > mostSeconds || nanos < 0 || nanos >= int64(time.Second) {
		return connect.Value{}, mapping.Error("Timestamp is not valid: its seconds or nanos are out of range")
	}
	return connect.Int64Value(seconds*1000 + nanos/nanosPerMilli).WithNanos(nanos % nanosPerMilli), nil
}

// logicalNames holds Connect's type for each kind of time.
var logicalNames = map[logical.Kind]string{
	logical.Date: connect.LogicalDate, logical.Time: connect.LogicalTime, logical.Timestamp: connect.LogicalTimestamp,
}

// appendTime appends the fields of the message for a date, a time of day or a timestamp.
func appendTime(dst []byte, t logical.Type, v connect.Value) ([]byte, error) {
	if t.Kind == logical.Time {
		clock, err := t.Clock(v)
		if err != nil || clock < 0 || clock > logical.Day {
			return nil, errClock
		}
		return appendNumbers(dst, 1, int64(clock/time.Hour), int64(clock/time.Minute%60), int64(clock/time.Second%60), int64(clock%time.Second)), nil
	}
	instant, err := t.Instant(v)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == logical.Timestamp:
		return appendNumbers(dst, 1, instant.Unix(), int64(instant.Nanosecond())), nil
	case instant.Year() < 1:
		// The year 0 stands for a date without a year.
		return nil, mapping.Error("Invalid Date: it is before the year 1")
	}
	return appendNumbers(dst, 1, int64(instant.Year()), int64(instant.Month()), int64(instant.Day())), nil
}

// appendDecimal appends the fields of the message for a decimal.
func appendDecimal(dst, unscaled []byte, scale int64) []byte {
	n := decimal.Unscaled(unscaled)
	dst = protowire.AppendBytes(protowire.AppendTag(dst, 1, protowire.BytesType), unscaled)
	return appendNumbers(dst, 2, int64(len(n.Abs(n).String())), scale)
}

// appendNumbers appends consecutive fields, but for those that are zero.
func appendNumbers(dst []byte, first protowire.Number, numbers ...int64) []byte {
	for i, n := range numbers {
		if n != 0 {
			dst = protowire.AppendVarint(protowire.AppendTag(dst, first+protowire.Number(i), protowire.VarintType), uint64(n))
		}
	}
	return dst
}
