//go:build e2e

package javahost

import (
	"log/slog"
	"math"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/internal/testbed"
)

func crossingCases() map[string]connect.Data {
	of := func(t connect.Type) *connect.Schema { return &connect.Schema{Type: t} }
	logical := func(t connect.Type, name string) *connect.Schema {
		return &connect.Schema{Type: t, Name: name, Version: 1}
	}
	decimal := logical(connect.TypeBytes, connect.LogicalDecimal)
	decimal.Parameters = []connect.Parameter{{Name: "scale", Value: "2"}, {Name: "connect.decimal.precision", Value: "9"}}
	text, entry := connect.StringValue, func(key string, v connect.Value) connect.Entry {
		return connect.Entry{Key: connect.StringValue(key), Value: v}
	}
	row := &connect.Schema{Type: connect.TypeStruct, Name: "row", Doc: "A row.", Optional: true, Fields: []connect.Field{
		{Name: "tier", Schema: &connect.Schema{Type: connect.TypeString, Optional: true, Default: text("basic")}},
		{Name: "size", Schema: &connect.Schema{Type: connect.TypeInt16, Default: connect.Int16Value(-3)}},
		{Name: "prices", Schema: &connect.Schema{Type: connect.TypeMap, Key: of(connect.TypeInt8), Elem: &connect.Schema{Type: connect.TypeArray, Elem: decimal}}},
	}}
	prices := connect.MapValue(connect.Entry{Key: connect.Int8Value(-128), Value: connect.ArrayValue(connect.BytesValue([]byte{0xfb, 0x2e}))})
	return map[string]connect.Data{
		"a tombstone":              {},
		"a tombstone with schema":  connect.NewData(row, connect.Value{}),
		"nulls that have defaults": connect.NewData(row, connect.StructValue(connect.Value{}, connect.Value{}, prices)),
		"a date":                   connect.NewData(logical(connect.TypeInt32, connect.LogicalDate), connect.Int32Value(-719162)),
		"a time":                   connect.NewData(logical(connect.TypeInt32, connect.LogicalTime), connect.Int32Value(86399999).WithNanos(1)),
		"nanoseconds":              connect.NewData(logical(connect.TypeInt64, connect.LogicalTimestamp), connect.Int64Value(-1).WithNanos(999999)),
		"empty bytes":              connect.NewData(of(connect.TypeBytes), connect.BytesValue(nil)),
		"a float":                  connect.NewData(of(connect.TypeFloat32), connect.Float32Value(0.1)),
		"schemaless": connect.NewData(nil, connect.MapValue(
			entry("z", text("é\x00😀")), entry("long", connect.NumberValue("12345678901234567890.123456789")), entry("least", connect.Int64Value(math.MinInt64)),
			entry("day", connect.MillisValue(connect.LogicalDate, 86400000)), entry("a", connect.ArrayValue(connect.BoolValue(true), connect.Value{}, connect.MapValue())),
			entry("minus zero", connect.Float64Value(math.Copysign(0, -1))), entry("infinity", connect.Float64Value(math.Inf(1))),
		)),
	}
}

func TestValuesCrossUnchanged(t *testing.T) {
	environ, err := testbed.BuildJavaHost(t.Context())
	testbed.Must(t, err)
	host := New(append(os.Environ(), environ...), slog.New(slog.NewTextHandler(t.Output(), nil)))
	defer host.Close()
	host.Configure(Options{flags: testbed.QuickJavaHost()["java.host.options"], timeout: defaultTimeout})
	router := host.NewTransform(Spec{Class: "org.apache.kafka.connect.transforms.RegexRouter", Props: map[string]string{"regex": "in", "replacement": "out"}})

	origin, at := connect.Origin{TopicPartition: &connect.TopicPartition{Topic: "in", Partition: 2}, Offset: 1 << 40, Era: 3}, time.UnixMilli(1_700_000_000_123)
	var steps []Step
	var names []string
	for name, data := range crossingCases() {
		headers := []connect.Header{{Key: "h", Value: data}, {Key: "h"}}
		names, steps = append(names, name), append(steps, Step{Record: &connect.Record{
			Topic: "in", Partition: 2, HasPartition: true, Timestamp: at, Key: data, Value: data, Headers: headers, Origin: origin,
		}})
	}
	// One that Java refuses must not disturb its neighbours.
	misfit := &connect.Schema{Type: connect.TypeStruct, Fields: []connect.Field{{Name: "id", Schema: &connect.Schema{Type: connect.TypeInt32}}}}
	refused := Step{Record: &connect.Record{Topic: "in", Value: connect.NewData(misfit, connect.StructValue(connect.StringValue("one")))}}
	steps = append([]Step{refused}, steps...)
	router.ApplyAll(t.Context(), steps)

	if steps[0].Err == nil || steps[0].Record.Topic != "in" {
		t.Errorf("a value that does not fit its schema gives %+v", steps[0])
	}
	for i, s := range steps[1:] {
		r, want := s.Record, crossingCases()[names[i]]
		if !s.Yes || r.Topic != "out" || r.Partition != 2 || !r.Timestamp.Equal(at) || r.Origin != origin || len(r.Headers) != 2 {
			t.Fatalf("%s: got %+v, and the error %v", names[i], r, s.Err)
		}
		wantSchema, wantValue, _ := want.Decode(t.Context())
		for _, got := range []connect.Data{r.Key, r.Value, r.Headers[0].Value} {
			if schema, value, _ := got.Decode(t.Context()); !value.Equal(wantValue) || !reflect.DeepEqual(schema, wantSchema) {
				t.Errorf("%s: got %+v and %+v", names[i], schema, value)
			}
		}
	}
}
