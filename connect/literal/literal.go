// Package literal reads and writes values as the text of a header holds them.
package literal

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/javatext"
	"github.com/lockstep/lockstep/connect/logical"
)

// The layouts of a Date, a Time and a Timestamp.
const (
	DateLayout      = time.DateOnly
	TimeLayout      = "15:04:05.000Z"
	TimestampLayout = DateLayout + "T" + TimeLayout
)

// The time to read a number grows faster than its length.
const maxNumberBytes = 1000

// AppendTime appends a Date, a Time or a Timestamp, and reports whether v is one. The schema may be nil.
func AppendTime(dst []byte, schema *connect.Schema, v connect.Value) ([]byte, bool) {
	if !v.Type().IsInteger() {
		return dst, false
	}
	name, millis := v.Logical(), v.Int()
	if name == "" && schema != nil {
		if name = schema.Name; name == connect.LogicalDate {
			millis *= logical.MillisPerDay
		}
	}
	layout := TimestampLayout
	switch {
	case name == connect.LogicalDate:
		layout = DateLayout
	case name == connect.LogicalTime && millis == logical.MillisPerDay:
		return append(dst, "24:00:00.000Z"...), true
	case name == connect.LogicalTime:
		layout = TimeLayout
	case name != connect.LogicalTimestamp:
		return dst, false
	}
	if v.Nanos() != 0 {
		layout = strings.Replace(layout, ".000", ".999999999", 1)
	}
	return time.UnixMilli(millis).Add(time.Duration(v.Nanos())).UTC().AppendFormat(dst, layout), true
}

var numberText = regexp.MustCompile(`^-?\d+(\.\d+(E-?\d+)?)?$`)

// Number returns the narrowest number that is written as this very text, so that 007 and 12e45 are none.
// If that is a Decimal, the value is BYTES and has a scale.
func Number(text string) (v connect.Value, scale int, ok bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return narrowest(n), 0, strconv.FormatInt(n, 10) == text
	}
	if len(text) > maxNumberBytes || !numberText.MatchString(text) {
		return v, 0, false
	}
	isWritten := func(schema *connect.Schema, v connect.Value) bool {
		return string(javatext.Append(make([]byte, 0, 32), schema, v)) == text
	}
	f, _ := strconv.ParseFloat(text, 64) // An overflow is not written as this text.
	for _, v := range [...]connect.Value{connect.Float32Value(float32(f)), connect.Float64Value(f)} {
		if isWritten(nil, v) {
			return v, 0, true
		}
	}
	whole, fraction, _ := strings.Cut(text, ".")
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return v, 0, false
	}
	v = connect.BytesValue(decimal.AppendUnscaled(nil, unscaled))
	return v, len(fraction), isWritten(DecimalSchema(len(fraction)), v)
}

// DecimalSchema returns a new schema for a Decimal.
func DecimalSchema(scale int) *connect.Schema {
	return &connect.Schema{
		Type: connect.TypeBytes, Name: connect.LogicalDecimal, Version: 1,
		Parameters: []connect.Parameter{{Name: "scale", Value: strconv.Itoa(scale)}},
	}
}

func narrowest(n int64) connect.Value {
	switch n {
	case int64(int8(n)):
		return connect.Int8Value(int8(n))
	case int64(int16(n)):
		return connect.Int16Value(int16(n))
	case int64(int32(n)):
		return connect.Int32Value(int32(n))
	}
	return connect.Int64Value(n)
}
