package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

// eventOf returns the schema and the text of the insert of a row with those columns.
func eventOf(columns, row string) (schema, event string) {
	image := `"type":"struct","optional":true,"name":"db.t.Value","fields":[` + columns + `]`
	return `{"type":"struct","name":"db.t.Envelope","fields":[{"field":"before",` + image + `},{"field":"after",` + image + `},
			{"field":"source","type":"struct","fields":[{"field":"table","type":"string"}]},{"field":"op","type":"string"}]}`,
		fmt.Sprintf(`{"before":null,"after":%s,"source":{"table":"t"},"op":"c"}`, row)
}

func withHeader(record *connect.Record, name string, value connect.Value) *connect.Record {
	record.Headers = append(record.Headers, connect.Header{Key: name, Value: plain(value)})
	return record
}

func TestTableRouterKeepsSchemalessKeysApart(t *testing.T) {
	router := configured(t, "ByLogicalTableRouter", props{"topic.regex": "ord(.*)", "topic.replacement": "all", "key.field.name": "from"})
	for key, want := range map[string]string{
		`{"id":1}`:   `{"n":1} key={"id":1,"from":"orders"} topic=all`,
		`{"from":1}`: "error: field name duplication",
		`7`:          "error: key.enforce.uniqueness",
	} {
		record := recordOf(t, "", `{"n":1}`)
		record.Key = recordOf(t, "", key).Value
		expect(t, key, outcome(t, router, record), want)
	}
}

func TestUnwrapFromEnvelopeHasItsOldKeys(t *testing.T) {
	schema, insert := eventOf(`{"field":"id","type":"int32"}`, `{"id":1}`)
	deletion := `{"before":{"id":1},"after":null,"source":{"table":"t"},"op":"d"}`
	for _, c := range []struct {
		config           props
		insert, deletion string
	}{
		{nil, `{"id":1}`, "dropped"},
		{props{"drop.deletes": "false", "add.source.fields": "table"}, `{"id":1,"__table":"t"}`, "null"},
		{props{"drop.deletes": "true", "delete.handling.mode": "rewrite", "operation.header": "true"}, `{"id":1} __debezium-operation="c"`, "dropped"},
	} {
		unwrap := configured(t, "UnwrapFromEnvelope", c.config)
		for _, schema := range []string{schema, ""} {
			expect(t, c.config, outcome(t, unwrap, recordOf(t, schema, insert)), c.insert)
			expect(t, c.config, outcome(t, unwrap, recordOf(t, schema, deletion)), c.deletion)
		}
	}
}

func TestHeaderToValue(t *testing.T) {
	move := configured(t, "HeaderToValue", props{"headers": "h,i", "fields": "x,after.y", "operation": "move"})
	const schema = `{"type":"struct","fields":[{"field":"after","type":"struct","optional":true,"fields":[]}]}`
	for _, schema := range []string{schema, ""} {
		expect(t, "a number", outcome(t, move, withHeader(recordOf(t, schema, `{"after":{}}`), "h", connect.Int8Value(1))), `{"after":{},"x":1}`)
		expect(t, "then a string", outcome(t, move, withHeader(recordOf(t, schema, `{"after":{}}`), "h", connect.StringValue("a"))), `{"after":{},"x":"a"}`)
		expect(t, "nested", outcome(t, move, withHeader(recordOf(t, schema, `{"after":{}}`), "i", connect.Int8Value(1))), `{"after":{"y":1}}`)
		expect(t, "under a null", outcome(t, move, withHeader(recordOf(t, schema, `{"after":null}`), "i", connect.Int8Value(1))), `{"after":null} i=1`)
	}
	expect(t, "no fields", outcome(t, move, withHeader(recordOf(t, "", `7`), "h", connect.Int8Value(1))), "error: Only Map objects")
}

func TestTimezoneConverter(t *testing.T) {
	convert := configured(t, "TimezoneConverter", props{"converted.timezone": "America/New_York"})
	for _, c := range []struct{ physical, logical, value, want string }{
		{"string", "ZonedTimestamp", `"2024-03-10T06:30:00Z"`, `"2024-03-10T01:30:00-05:00"`},
		{"string", "ZonedTimestamp", `"+12345-01-01T12:00:00.50Z"`, `"+12345-01-01T07:00:00.5-05:00"`},
		{"string", "ZonedTimestamp", `"-infinity"`, `"-infinity"`},
		{"string", "ZonedTimestamp", `"soon"`, `error: in field "at"`},
		{"int64", "MicroTimestamp", "9223372036825200000", "9223372036825200000"},
		{"int64", "NanoTimestamp", "9223372036854775000", "error: beyond the range"},
	} {
		column := fmt.Sprintf(`{"field":"at","type":%q,"name":"io.debezium.time.%s"}`, c.physical, c.logical)
		schema, event := eventOf(column, `{"at":`+c.value+`}`)
		want := c.want
		if !strings.HasPrefix(want, "error") {
			_, want = eventOf(column, `{"at":`+c.want+`}`)
		}
		expect(t, c.value, outcome(t, convert, recordOf(t, schema, event)), want)
		expect(t, "without a schema", outcome(t, convert, recordOf(t, "", event)), "error: has no schema")
	}
	for _, zone := range []string{"", "Local", "+19:00", "../etc/passwd"} {
		if _, err := configure("TimezoneConverter", props{"converted.timezone": zone}); err == nil {
			t.Errorf("%q passes for a zone", zone)
		}
	}
}

const outboxColumns = `{"field":"id","type":"int32"},{"field":"aggregateid","type":"string"},{"field":"aggregatetype","type":"string"},{"field":"payload","type":"string"}`

func outboxRecord(t *testing.T, hasSchema bool, payload string) *connect.Record {
	text := jsonOf(t, plain(connect.StringValue(payload)))
	schema, event := eventOf(outboxColumns, `{"id":7,"aggregateid":"k","aggregatetype":"order","payload":`+text+`}`)
	if !hasSchema {
		schema = ""
	}
	return recordOf(t, schema, event)
}

func TestOutboxPayloadsKeepTheirValues(t *testing.T) {
	const rest = ` key="k" id=7 topic=outbox.event.order`
	config := props{"table.expand.json.payload": "true", "table.json.payload.empty.array.behavior": "optional_string"}
	bare := configured(t, "EventRouter", config)
	config["table.fields.additional.placement"] = "id:envelope:n"
	enveloping := configured(t, "EventRouter", config)
	for payload, want := range map[string]string{
		`{"a":12345678901234567890123,"b":0.10000000000000000001}`:  "",
		`{"a":[1,3000000000],"b":[1.0,2.5],"c":[[],[null]],"d":[]}`: "",
		`{"a":[-9007199254740993,0.5]}`:                             `{"a":[-9007199254740993.0,0.5]}`,
		`[{"a":1},{"b":{"c":true}},null]`:                           `[{"a":1,"b":null},{"a":null,"b":{"c":true}},null]`,
		`{"a":1} {"b":2}`:                                           `"{\"a\":1} {\"b\":2}"`,
		`{"a":1,"a":2}`:                                             `"{\"a\":1,\"a\":2}"`,
		`[1}`:                                                       `"[1}"`,
	} {
		if want == "" {
			want = payload
		}
		for _, hasSchema := range []bool{true, false} {
			expect(t, payload, outcome(t, bare, outboxRecord(t, hasSchema, payload)), want+rest)
		}
		expect(t, payload, outcome(t, enveloping, outboxRecord(t, true, payload)), `{"payload":`+want+`,"n":7}`+rest)
	}
	expect(t, "an envelope without a schema", outcome(t, enveloping, outboxRecord(t, false, `{"a":[{"b":12345678901234567890123}]}`)),
		`{"payload":{"a":[{"b":12345678901234567890123}]},"n":7}`+rest)

	var disjoint strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&disjoint, `{"f%d":1},`, i)
	}
	longNames := `{"` + strings.Repeat("n", 1<<16) + `":{` + strings.NewReplacer("{", "", ":1}", ":{}").Replace(disjoint.String()) + `"z":1}}`
	for _, payload := range []string{strings.Repeat("[", 200), `[1e999999999]`, "[" + disjoint.String() + "{}]", longNames} {
		expect(t, payload[:9], outcome(t, bare, outboxRecord(t, true, payload)), "error: once expanded")
	}
}

func TestOutboxNamesAMissingColumn(t *testing.T) {
	router := configured(t, "EventRouter", props{"table.field.event.payload": "body"})
	for _, hasSchema := range []bool{true, false} {
		expect(t, hasSchema, outcome(t, router, outboxRecord(t, hasSchema, "x")), `error: no column "body"`)
	}
	schema, event := eventOf(strings.NewReplacer(`"id`, `"ID`, "aggregateid", "AGGREGATEID", "aggregatetype", "AGGREGATETYPE", "payload", "PAYLOAD").Replace(outboxColumns),
		`{"ID":7,"AGGREGATEID":"k","AGGREGATETYPE":"order","PAYLOAD":"x"}`)
	expect(t, "Oracle's", outcome(t, configured(t, "EventRouter", nil), recordOf(t, schema, event)), `"x" key="k" id=7 topic=outbox.event.order`)
}

func FuzzOutboxPayloads(f *testing.F) {
	for _, payload := range []string{`{"a":[{"b":1},{"b":1e30,"c":[]}],"d":null}`, `[[0e99,-0.5],[null]]`, `{"":{"":[]}}`} {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		outcome(t, configured(t, "EventRouter", props{"table.expand.json.payload": "true"}), outboxRecord(t, true, payload))
	})
}

func TestAKeyFieldReplacementHasNoEffectWithoutItsRegex(t *testing.T) {
	for regex, want := range map[string]bool{"": true, "(.*)": false} {
		config := props{"topic.regex": ".*", "topic.replacement": "all", "key.field.regex": regex, "key.field.replacement": "$1"}
		for _, s := range connect.Configure(new(tableRouter), config, connect.FileAccess{}) {
			if s.Key.Name == "key.field.replacement" && (s.NoEffect != want || s.Err != nil) {
				t.Errorf("key.field.regex=%s: got %+v", regex, s)
			}
		}
	}
}
