package pubsub

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter"
)

func text(s string) connect.Data { return connect.NewData(stringSchema, connect.StringValue(s)) }

func plain(typ connect.Type, v connect.Value) connect.Data {
	return connect.NewData(&connect.Schema{Type: typ}, v)
}

func entry(name string, v connect.Value) connect.Entry {
	return connect.Entry{Key: connect.StringValue(name), Value: v}
}

// structOf takes names and values in turn.
func structOf(fields ...any) connect.Data {
	schema, values := &connect.Schema{Type: connect.TypeStruct}, []connect.Value(nil)
	for i := 0; i < len(fields); i += 2 {
		data := fields[i+1].(connect.Data)
		s, v, _ := data.Decode(context.Background())
		schema.Fields, values = append(schema.Fields, connect.Field{Name: fields[i].(string), Schema: s}), append(values, v)
	}
	return connect.NewData(schema, connect.StructValue(values...))
}

func TestRecordsBecomeMessages(t *testing.T) {
	var (
		seven    = plain(connect.TypeInt32, connect.Int32Value(7))
		raw      = plain(connect.TypeBytes, connect.BytesValue([]byte{0xff, 0}))
		repeated = make([]connect.Header, 5000)
		headers  = props{"headers.publish": "true"}
	)
	for i := range repeated {
		repeated[i] = connect.Header{Key: "h", Value: text(fmt.Sprint(i))}
	}
	for _, c := range []struct {
		config props
		record connect.Record
		want   string
	}{
		{nil, connect.Record{Value: text("é"), Headers: repeated}, `{"data":"é"}`},
		{nil, connect.Record{Key: text("k"), Value: raw}, `{"dataBase64":"/wA=","attributes":{"key":"k"}}`},
		{nil, connect.Record{Value: seven}, `{"data":"\u0000\u0000\u0000\u0007"}`},
		{nil, connect.Record{Value: plain(connect.TypeFloat64, connect.Float64Value(-2))}, `{"dataBase64":"wAAAAAAAAAA="}`},
		{nil, connect.Record{Value: connect.NewData(nil, connect.Int64Value(7))}, `{"data":"7"}`},
		{nil, connect.Record{Value: connect.NewData(nil, connect.MapValue(entry("a", connect.StringValue("1"))))}, `{"data":"{\"a\":\"1\"}"}`},
		{
			nil, connect.Record{Value: structOf("cps_message_body", text("b"), "n", seven, "raw", raw, "none", connect.Data{}, "in", structOf("n", seven))},
			`{"data":"b","attributes":{"in":"{\"n\":7}","n":"7","raw":"/wA="}}`,
		},
		{
			props{"messageBodyName": "b"},
			connect.Record{Value: plain(connect.TypeMap, connect.MapValue(entry("b", connect.Int32Value(7)), entry("c", connect.BoolValue(true))))},
			`{"data":"7","attributes":{"c":"true"}}`,
		},
		{props{"orderingKeySource": "key"}, connect.Record{Key: structOf("id", seven)}, `{"attributes":{"key":"Struct{id=7}"},"orderingKey":"Struct{id=7}"}`},
		{props{"orderingKeySource": "key"}, connect.Record{Value: text("v")}, `{"data":"v"}`},
		{props{"orderingKeySource": "partition"}, connect.Record{Value: text("v")}, `{"data":"v","orderingKey":"3"}`},
		{
			props{"metadata.publish": "true"}, connect.Record{Topic: "renamed", Timestamp: time.UnixMilli(5)},
			`{"attributes":{"kafka.offset":"9","kafka.partition":"3","kafka.timestamp":"5","kafka.topic":"renamed"}}`,
		},
		{
			headers, connect.Record{Key: text("k"), Value: structOf("key", text("field")), Headers: []connect.Header{{Key: "key", Value: text("header")}, {Key: "null"}}},
			`{"attributes":{"__key":"field","_key":"k","key":"header","null":""}}`,
		},
		{props{"dedup.attribute": "id"}, connect.Record{Topic: "renamed", Value: text("v")}, `{"data":"v","attributes":{"id":"orders~1+3+9@AQAAAAAAAAAAAAAAAAAAAA"}}`},
		{nil, connect.Record{}, "<nil>"},
		{nil, connect.Record{Value: text("")}, "neither data nor attributes"},
		{nil, connect.Record{Key: text(strings.Repeat("k", 1025))}, `attribute "key": its value has 1025 bytes`},
		{nil, connect.Record{Key: text("\xff")}, "not UTF-8"},
		{nil, connect.Record{Value: structOf("google", seven)}, "not begin with goog"},
		{nil, connect.Record{Value: text(strings.Repeat("v", 10_000_000))}, "takes about 10 MB"},
		{headers, connect.Record{Headers: repeated}, "more than 100 attributes"},
	} {
		c.record.Origin = connect.Origin{TopicPartition: &connect.TopicPartition{Topic: "orders", TopicID: [16]byte{1}, Partition: 3, Remakes: 1}, Offset: 9}
		output, err := preview{configureSink(t, "http://127.0.0.1:1", c.config)}.Output(t.Context(), &c.record)
		if output.Body != c.want && (output.Body != "" || !strings.Contains(fmt.Sprint(err), c.want)) {
			t.Errorf("got %s, %v\nwant %s", output.Body, err, c.want)
		}
	}
}

func TestAHeaderKeepsItsText(t *testing.T) {
	var guesser connect.Converter
	for _, plugin := range converter.Plugins() {
		if p, ok := plugin.(connect.ConverterPlugin); ok && strings.HasSuffix(p.Class, ".SimpleHeaderConverter") {
			guesser = p.New(connect.RoleHeader)
		}
	}
	decoder, c := &connect.Decoder{Converter: guesser, Role: connect.RoleHeader}, composer{headers: true}
	for _, want := range []string{"2024-02-29", "2024-02-29T03:04:05.006Z", "03:04:05.006Z", "[2024-02-29]", `{1:"a"}`, "1.10", "007", "true"} {
		record := connect.Record{Headers: []connect.Header{{Key: "h", Value: decoder.Defer([]byte(want))}}}
		record.Origin.TopicPartition = new(connect.TopicPartition)
		if message, err := c.compose(t.Context(), &record); message.GetAttributes()["h"] != want {
			t.Errorf("the header %s becomes %v: %v", want, message, err)
		}
	}
}
