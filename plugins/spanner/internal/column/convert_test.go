package column

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
	"github.com/lockstep/lockstep/connect/javatext"
	"github.com/lockstep/lockstep/connect/logical"
)

var (
	text, integer, float, long = connect.StringValue, connect.Int64Value, connect.Float64Value, connect.NumberValue

	millis   = named(connect.TypeInt64, connect.LogicalTimestamp)
	micros   = named(connect.TypeInt64, "io.debezium.time.MicroTimestamp")
	variable = &connect.Schema{Type: connect.TypeStruct, Name: logical.VariableScaleDecimal, Fields: []connect.Field{
		{Name: "scale", Schema: named(connect.TypeInt32, "")}, {Name: "value", Schema: named(connect.TypeBytes, "")},
	}}
)

func named(typ connect.Type, name string) *connect.Schema {
	return &connect.Schema{Type: typ, Name: name}
}

func listOf(elem *connect.Schema) *connect.Schema {
	return &connect.Schema{Type: connect.TypeArray, Elem: elem}
}

func scaled(unscaled string, scale int32) connect.Value {
	n, _ := strconv.ParseInt(unscaled, 10, 64)
	return connect.StructValue(connect.Int32Value(scale), connect.BytesValue(binary.BigEndian.AppendUint64(nil, uint64(n))))
}

func TestKeysAreNeverRoundedOrClamped(t *testing.T) {
	key := Options{Key: true, Infinity: ClampInfinity}
	for _, value := range []connect.Value{integer(1<<53 + 1), long("0.10000000000000000001"), text("9007199254740993")} {
		if _, err := Float64.Converter(key)(nil, value); !strings.Contains(fmt.Sprint(err), "would be rounded") {
			t.Errorf("%s: got %v", javatext.Append(nil, nil, value), err)
		}
	}
	if got, err := Float64.Converter(key)(nil, integer(1<<53)); err != nil || got.GetNumberValue() != 1<<53 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Date.Converter(key)(nil, text("infinity")); !errors.Is(err, logical.ErrInfinity) {
		t.Errorf("got %v", err)
	}
}

func TestNewColumnsHoldEveryDigit(t *testing.T) {
	fixed := func(precision, scale string) *connect.Schema {
		return &connect.Schema{Type: connect.TypeBytes, Name: connect.LogicalDecimal, Parameters: []connect.Parameter{
			{Name: "scale", Value: scale}, {Name: "connect.decimal.precision", Value: precision},
		}}
	}
	for i, c := range []struct {
		schema *connect.Schema
		value  connect.Value
		want   Type
	}{
		{schema: fixed("38", "9"), want: Numeric},
		{schema: fixed("", "2"), want: Numeric},
		{schema: fixed("38", "8"), want: String},
		{schema: fixed("12", "10"), want: String},
		{schema: listOf(variable), want: "ARRAY<STRING(MAX)>"},
	} {
		if got := For(c.schema, c.value); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestInferredTypes(t *testing.T) {
	type values = []connect.Value
	for i, c := range []struct {
		values    values
		want, key Type
	}{
		{values{integer(10)}, Numeric, Int64},
		{values{connect.NumberValue("10.5"), {}, integer(10)}, Numeric, Numeric},
		{values{long("99999999999999.9999")}, Numeric, Numeric},
		{values{connect.NumberValue("0.30000000000000004"), integer(10)}, JSON, String},
		{values{long("1e999")}, String, String},
		{values{text("10")}, String, String},
		{values{text("10"), integer(10)}, JSON, String},
		{values{connect.ArrayValue(), integer(10)}, JSON, JSON},
		{values{connect.MillisValue(connect.LogicalTimestamp, 1)}, Timestamp, Timestamp},
	} {
		var sample infer.Sample
		for _, v := range c.values {
			sample.AddField(v, nil)
		}
		if got, key := Infer(&sample), InferKey(c.values[0]); got != c.want || key != c.key {
			t.Errorf("case %d: got %s, and %s for a key; want %s and %s", i, got, key, c.want, c.key)
		}
	}
}

func TestConversions(t *testing.T) {
	for _, c := range []struct {
		column Type
		schema *connect.Schema
		value  connect.Value
		// want starts with "!" for a part of the error.
		want string
	}{
		{Bool, nil, integer(1), "!INT64 does not fit"},
		{Int64, nil, text("+007"), "7"},
		{Int64, nil, float(1e3), "1000"},
		{Int64, nil, float(1.5), "!not an integer"},
		{Int64, nil, float(1e19), "!not an integer"},
		{Float32, nil, float(1e39), "!too large"},
		{Float64, nil, float(math.NaN()), "NaN"},
		{Float64, nil, integer(3), "3"},
		{Numeric, nil, float(19.99), "19.99"},
		{Numeric, variable, scaled("-128", 2), "-1.28"},
		{Numeric, variable, scaled("15000000000000", 13), "1.5"},
		{Numeric, variable, scaled("1", 10), "!a STRING column"},
		{Numeric, nil, long("99999999999999.9999"), "99999999999999.9999"},
		{Numeric, nil, long("1e29"), "!29 digits"},
		{Numeric, nil, float(math.NaN()), "!not a finite number"},
		{Int64, nil, long("9007199254740993.0"), "9007199254740993"},
		{Int64, nil, long("1.00000000000000000001"), "!not an integer"},
		{Int64, millis, integer(-1).WithNanos(5), "!not an integer"},
		{Numeric, millis, integer(-1).WithNanos(5), "-0.999995"},
		{Timestamp, millis, integer(-1).WithNanos(5), "1969-12-31T23:59:59.999000005Z"},
		{JSON, listOf(millis), connect.ArrayValue(integer(1700000000000).WithNanos(1)), `["1700000000000.000001"]`},
		{Int64, variable, scaled("500", 2), "5"},
		{Float64, nil, long("99999999999999.9999"), "1e+14"},
		{Float64, nil, long("1e999"), "!too large"},
		{Float64, nil, text("-Infinity"), "-Infinity"},
		{String, variable, scaled("110", 2), "1.10"},
		{String, nil, long("1e999"), "1e999"},
		{String, named(connect.TypeInt64, "io.debezium.time.MicroTime"), integer(86_400_000_000), "24:00:00"},
		{String, named(connect.TypeInt64, "io.debezium.time.NanoTime"), integer(-90_000_000_000_001), "-25:00:00.000000001"},
		{String, micros, integer(9223372036825200000), "infinity"},
		{String, micros, integer(253_402_300_800_000_000), "+10000-01-01T00:00:00Z"},
		{String, nil, connect.MillisValue(connect.LogicalDate, 86_400_000), "1970-01-02"},
		{Date, nil, connect.MillisValue(connect.LogicalDate, 86_400_000), "1970-01-02"},
		{Date, nil, connect.MillisValue(connect.LogicalTimestamp, 5), "!time of day"},
		{Timestamp, nil, connect.MillisValue(connect.LogicalTime, 5), "!does not fit"},
		{Timestamp, micros, integer(9223372036825200000), "!infinite.dates=clamp"},
		{Timestamp, nil, text("2024-01-01T00:00:00.1234567891Z"), "!finer than a nanosecond"},
		{JSON, listOf(variable), connect.ArrayValue(scaled("110", 2), scaled("999999999999999999", 4)), `[1.1,"99999999999999.9999"]`},
		{JSON, nil, connect.ArrayValue(long("99999999999999.9999")), "!a STRING column"},
		{JSON, nil, connect.ArrayValue(long("18446744073709551615")), "[18446744073709551615]"},
		{JSON, nil, connect.ArrayValue(text("\xff")), "!not UTF-8"},
		{JSON, named(connect.TypeString, ""), text(`{"a":[0.10000000000000000001]}`), "!a STRING column"},
		{JSON, named(connect.TypeString, ""), text(`{"a":1,"a":2}`), "!two members"},
		{String, listOf(variable), connect.ArrayValue(scaled("999999999999999999", 4)), `[99999999999999.9999]`},
		{String, nil, connect.MapValue(connect.Entry{Key: integer(1), Value: float(2)}), `[[1,2.0]]`},
		{"STRING(3)", nil, text("\xff"), "!not UTF-8"},
		{String, nil, connect.ArrayValue(integer(1)), "[1]"},
		{String, named(connect.TypeInt32, connect.LogicalTime), connect.Int32Value(3_600_001), "01:00:00.001"},
		{Bytes, nil, text("/w=="), "/w=="},
		{Bytes, nil, text("a b"), "!not base64"},
		{Bytes, named(connect.TypeString, ""), text("a b"), "YSBi"},
		{Date, nil, integer(-719_162), "0001-01-01"},
		{Date, nil, integer(math.MaxInt32), "!years 1 to 9999"},
		{Date, nil, integer(1 << 62), "!not a date"},
		{Date, nil, text("2024-02-29T01:00:00Z"), "!time of day"},
		{Timestamp, nil, integer(-1), "1969-12-31T23:59:59.999Z"},
		{Timestamp, nil, integer(math.MinInt64 + 1), "!years 1 to 9999"},
		{Timestamp, nil, text("2024-01-01 01:00:00.123456789+02:00"), "2023-12-31T23:00:00.123456789Z"},
		{Timestamp, named(connect.TypeInt64, "io.debezium.time.MicroTimestamp"), integer(1), "1970-01-01T00:00:00.000001Z"},
		{Timestamp, named(connect.TypeInt32, connect.LogicalTime), connect.Int32Value(1), "!does not fit"},
		{JSON, nil, text("{}"), `"{}"`},
		{JSON, named(connect.TypeString, ""), text("{}"), "{}"},
		{"ARRAY<INT64>", nil, connect.ArrayValue(integer(1), text("x")), "!element 1"},
		{"ARRAY<FLOAT32>(vector_length=>2)", nil, connect.ArrayValue(float(0.5), connect.Value{}), "[0.5 <nil>]"},
		{"PROTO<shop.Order>", nil, text(""), "!cannot write"},
	} {
		value, err := c.column.Converter(Options{})(c.schema, c.value)
		reason, refused := strings.CutPrefix(c.want, "!")
		if refused && !strings.Contains(fmt.Sprint(err), reason) || !refused && (err != nil || fmt.Sprint(value.AsInterface()) != c.want) {
			t.Errorf("%s of %s: got %v, %v, want %s", c.column, javatext.Append(nil, nil, c.value), value, err, c.want)
		}
		if meant := c.column.Meaning(c.schema, c.value); err == nil && meant != c.column.Canonical(value) {
			t.Errorf("%s: an audit would want %s, and find %s", c.column, meant, c.column.Canonical(value))
		}
	}
}

func TestStringKeysKeepTheSpellingOfStoredRows(t *testing.T) {
	nested := *variable
	nested.Name = "shop.Key.VariableScaleDecimal"
	for _, c := range []struct {
		schema *connect.Schema
		value  connect.Value
		want   string
	}{
		{named(connect.TypeInt64, "io.debezium.time.NanoTime"), integer(1000), "1000"},
		{named(connect.TypeInt64, logical.Avro+"time-micros"), integer(1000), "1000"},
		{named(connect.TypeInt64, logical.Avro+"local-timestamp-millis"), integer(1000), "1000"},
		{nil, connect.MillisValue(connect.LogicalDate, 86_400_000), "86400000"},
		{named(connect.TypeInt64, "io.debezium.time.NanoTimestamp"), integer(1000), "1970-01-01T00:00:00.000001Z"},
		{millis, integer(1000), "1970-01-01T00:00:01Z"},
		{variable, scaled("110", 2), "1.10"},
		{&nested, scaled("110", 2), `{"scale":2,"value":"AAAAAAAAAG4="}`},
		{listOf(variable), connect.ArrayValue(scaled("110", 2)), `[{"scale":2,"value":"AAAAAAAAAG4="}]`},
	} {
		value, err := String.Converter(Options{Key: true})(c.schema, c.value)
		if err != nil || value.GetStringValue() != c.want {
			t.Errorf("got %v, %v, want %s", value, err, c.want)
		}
		if meant, found := String.KeyMeaning(c.schema, c.value), String.Canonical(structpb.NewStringValue(c.want)); meant != found {
			t.Errorf("an audit would want %s, and find %s", meant, found)
		}
	}
}
