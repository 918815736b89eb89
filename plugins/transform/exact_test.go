package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

const (
	kafkaTypes    = "org.apache.kafka.connect.data."
	debeziumTimes = "io.debezium.time."
	variableScale = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`
	money         = `"type":"bytes","name":"` + kafkaTypes + `Decimal","parameters":{"scale":"4"}`
)

func named(typ, name string) string { return fmt.Sprintf(`"type":%q,"name":%q`, typ, name) }

// rowOf returns the schema of a struct whose only field is v, or "" for no schema.
func rowOf(members string) string {
	if members == "" {
		return ""
	}
	return `{"type":"struct","fields":[{"field":"v",` + members + `}]}`
}

// fieldCase has the JSON of field v before and after a transform.
type fieldCase struct {
	config               props
	members, given, want string
}

func checkFields(t *testing.T, name string, cases []fieldCase) {
	t.Helper()
	for _, c := range cases {
		want := c.want
		if strings.HasPrefix(want, "error: ") {
			got := outcome(t, configured(t, name, c.config), recordOf(t, rowOf(c.members), `{"v":`+c.given+`}`))
			expect(t, c, got, `error: in field "v"`)
		} else {
			want = `{"v":` + want + `}`
		}
		expect(t, c, outcome(t, configured(t, name, c.config), recordOf(t, rowOf(c.members), `{"v":`+c.given+`}`)), want)
	}
}

func TestTransformsLeaveOtherFieldsAlone(t *testing.T) {
	schema := `{"type":"struct","fields":[{"field":"n","type":"int64"},
		{"field":"tier","type":"string","optional":true,"default":"basic"},{"field":"price",` + money + `},{"field":"free",` + variableScale + `},
		{"field":"at",` + named("int64", debeziumTimes+"MicroTimestamp") + `},{"field":"list","type":"array","items":{"type":"int8","optional":true,"default":1}}]}`
	rows := map[string]string{
		schema: `{"n":1,"tier":null,"price":99999999999999.9999,"free":{"scale":5,"value":"BMsv"},"at":1741149225844195,"list":[2,null]}`,
		"":     `{"n":1,"tier":null,"price":99999999999999.9999,"id":18446744073709551617,"at":1741149225844,"list":[-0.0,null,1e400]}`,
	}
	for name, config := range map[string]props{
		"Cast$Value":               {"spec": "n:string,absent:int8"},
		"ComputeField$Value":       {"field": "n", "expression": "size(value)"},
		"Flatten$Value":            nil,
		"HeaderFrom$Value":         {"fields": "n", "headers": "n", "operation": "move"},
		"InsertField$Value":        {"topic.field": "x"},
		"KeepIf":                   {"condition": "size(value) > 0"},
		"MaskField$Value":          {"fields": "n,absent"},
		"ReplaceField$Value":       {"renames": "n:x"},
		"TimestampConverter$Value": {"field": "n", "target.type": "Timestamp"},
		"ValueToKey":               {"fields": "tier,price"},
	} {
		for schema, row := range rows {
			record := recordOf(t, schema, row)
			if schema == "" {
				outcome(t, configured(t, "TimestampConverter$Value", props{"field": "at", "target.type": "Timestamp"}), record)
			}
			before := fieldsOf(t, record.Value)
			if got := outcome(t, configured(t, name, config), record); strings.HasPrefix(got, "error") || strings.Contains(got, "basic") || strings.Contains(got, "absent") {
				t.Errorf("%s: %s", name, got)
			}
			after := fieldsOf(t, record.Value)
			for field, want := range before {
				if field != "n" && after[field] != want {
					t.Errorf("%s changed %s from %s to %s", name, field, want, after[field])
				}
			}
		}
	}
}

// fieldsOf describes each field's value, what it says of itself, and its schema.
func fieldsOf(t *testing.T, data connect.Data) map[string]string {
	schema, value, err := data.Decode(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	fields := make(map[string]string)
	if schema == nil {
		for _, e := range value.Entries() {
			fields[e.Key.Text()] = jsonOf(t, connect.NewData(nil, e.Value)) + e.Value.Logical()
		}
		return fields
	}
	for i, f := range schema.Fields {
		fields[f.Name] = jsonOf(t, connect.NewData(f.Schema, value.Fields()[i])) + fmt.Sprint(*f.Schema)
	}
	return fields
}

func TestCastNeverWraps(t *testing.T) {
	to := func(typ string) props { return props{"spec": "v:" + typ} }
	checkFields(t, "Cast$Value", []fieldCase{
		{to("int8"), "", `128`, "error: the number is no INT8"},
		{to("int32"), "", `3e9`, "error: the number is no INT32"},
		{to("int64"), `"type":"double"`, `"NaN"`, "error: the number is no INT64"},
		{to("int64"), `"type":"double"`, `9.223372036854775808e18`, "error: the number is no INT64"},
		{to("int64"), "", `9223372036854775808`, "error: the number is no INT64"},
		{to("int64"), money, `18446744073709551617`, "error: the number is no INT64"},
		{to("int32"), named("int64", kafkaTypes+"Timestamp"), `1741149225844`, "error: the number is no INT32"},
		{to("float32"), "", `1e39`, "error: the number is no FLOAT32"},
		{to("float64"), "", `"1e400"`, "error: the text is no FLOAT64"},
		{to("boolean"), "", `"yes"`, "error: the text is no BOOLEAN"},
		{to("boolean"), money, `18446744073709551616`, `true`},
		{to("int64"), "", `9007199254740993.9`, `9007199254740993`},
		{to("int64"), "", `4.611686018427388e18`, `4611686018427388000`},
		{to("int8"), money, `-0.05`, `0`},
		{to("string"), "", `99999999999999.9999`, `"99999999999999.9999"`},
		{to("float64"), "", `99999999999999.9999`, `1.0E14`},
		{to("string"), variableScale, `{"scale":5,"value":"BMsv"}`, `"3.14159"`},
		{to("string"), named("int32", kafkaTypes+"Date"), `0`, `"1970-01-01"`},
		{to("string"), named("int64", kafkaTypes+"Timestamp"), `86400000`, `"1970-01-02T00:00:00.000Z"`},
	})
}

func TestMaskFieldNeverWraps(t *testing.T) {
	checkFields(t, "MaskField$Value", []fieldCase{
		{props{"fields": "v", "replacement": "300"}, `"type":"int8"`, `1`, "error: the number is no INT8"},
		{props{"fields": "v"}, "", `99999999999999.9999`, `0.0`},
		{props{"fields": "v"}, variableScale, `{"scale":5,"value":"BMsv"}`, `{"scale":0,"value":"AA=="}`},
		{props{"fields": "v", "replacement": "0.1"}, variableScale, `{"scale":5,"value":"BMsv"}`, `{"scale":1,"value":"AQ=="}`},
	})
}

func TestTimestampConverterKeepsTheInstant(t *testing.T) {
	const micros, text = `1741149225844195`, `"2025-03-05T04:33:45.844195Z"`
	to := func(target string, more ...string) props {
		config := props{"field": "v", "target.type": target, "format": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSX"}
		for i := 0; i < len(more); i += 2 {
			config[more[i]] = more[i+1]
		}
		return config
	}
	microTimestamp, microTime, date := named("int64", debeziumTimes+"MicroTimestamp"), named("int64", debeziumTimes+"MicroTime"), named("int32", debeziumTimes+"Date")
	checkFields(t, "TimestampConverter$Value", []fieldCase{
		{to("Timestamp"), "", text, `1741149225844`},
		{to("unix", "unix.precision", "microseconds"), "", text, micros},
		{to("string", "unix.precision", "microseconds"), "", micros, text},
		{to("string"), "", `1005`, `"1970-01-01T00:00:01.005000Z"`},
		{to("string"), microTimestamp, micros, text},
		{to("Timestamp"), microTimestamp, micros, `1741149225844`},
		{to("Timestamp"), microTimestamp, `-1`, `-1`},
		{to("unix", "unix.precision", "nanoseconds"), named("int64", debeziumTimes+"NanoTimestamp"), micros + "001", micros + "001"},
		{to("unix", "unix.precision", "seconds"), named("int64", debeziumTimes+"Timestamp"), `1741149225844`, `1741149225`},
		{to("Timestamp", "format", ""), named("string", debeziumTimes+"ZonedTimestamp"), `"2025-03-05T05:33:45.844+01:00"`, `1741149225844`},
		{to("Timestamp"), date, `1`, `86400000`},
		{to("Time"), microTime, `86400000000`, `86400000`},
		{to("string"), microTime, `86400000000`, "error: not within a day"},
		{to("Timestamp"), date, `-2147472692`, `9223372036825200000`},
		{to("Date"), microTimestamp, `-9223372036832400000`, `-2147472691`},
		{to("string"), microTimestamp, `9223372036825200000`, `"infinity"`},
		{to("Timestamp"), "", micros, "error: check unix.precision"},
		{to("Timestamp", "lenient", "true"), "", micros, micros},
		{to("unix", "unix.precision", "nanoseconds"), date, `200000`, "error: beyond the range"},
		{to("Date", "format", "yyyy-MM-dd"), "", `"1970-01-32"`, "error: set lenient=true"},
		{to("Date", "format", "yyyy-MM-dd", "lenient", "true"), `"type":"string"`, `"1970-01-32 and more"`, `31`},
	})
}

func TestATimeKeepsItsMeaningWithoutASchema(t *testing.T) {
	const seen = `{"seen":"2024-02-29T10:00:00+00:00"}`
	parse := func(target string) props {
		return props{"field": "seen", "target.type": target, "format": "yyyy-MM-dd'T'HH:mm:ssXXX"}
	}
	for _, c := range []struct {
		name            string
		config          props
		want, inSeconds string
	}{
		{"TimestampConverter$Value", parse("Timestamp"), "1709200800000" + connect.LogicalTimestamp, "1709200800"},
		{"TimestampConverter$Value", parse("Date"), "1709164800000" + connect.LogicalDate, "1709164800"},
		{"TimestampConverter$Value", parse("Time"), "36000000" + connect.LogicalTime, "36000"},
		{"InsertField$Value", props{"timestamp.field": "seen"}, "1700000000000" + connect.LogicalTimestamp, "1700000000"},
		{"ComputeField$Value", props{"field": "seen", "expression": "timestamp(value.seen)"}, "1709200800000" + connect.LogicalTimestamp, "1709200800"},
	} {
		record := recordOf(t, "", seen)
		outcome(t, configured(t, c.name, c.config), record)
		expect(t, c.config, fieldsOf(t, record.Value)["seen"], c.want)
		outcome(t, configured(t, "TimestampConverter$Value", props{"field": "seen", "target.type": "unix", "unix.precision": "seconds"}), record)
		expect(t, c.config, fieldsOf(t, record.Value)["seen"], c.inSeconds)
	}
}

func TestExpressionsAreExactOrRefused(t *testing.T) {
	const long = `99999999999999.9999`
	compute := func(expression string, typ ...string) props {
		config := props{"field": "v", "expression": expression}
		if len(typ) > 0 {
			config["field.type"] = typ[0]
		}
		return config
	}
	checkFields(t, "ComputeField$Value", []fieldCase{
		{compute(`value.v`), "", long, long},
		{compute(`value.v`), "", `[18446744073709551617,{"a":1e400}]`, `[18446744073709551617,{"a":1` + strings.Repeat("0", 400) + `}]`},
		{compute(`string(value.v)`), money, long, `"` + long + `"`},
		{compute(`double(value.v)`), money, long, `1.0E14`},
		{compute(`value.v`, "float64"), money, long, `error: Field "v" has more digits than a double`},
		{compute(`value.v * 2.0`), "", long, `error: Field "v" has more digits than a double`},
		{compute(`value.v < 1e14 && value.v > 99999999999999 && value.v > -1 && value.v != 1e14 && value.v == value.v`), money, long, `true`},
		{compute(`value.v < -99999999999999 && value.v > -1e14 && value.v < 0`), "", "-" + long, `true`},
		{compute(`9007199254740993 == value.v && value.v != 9007199254740992`), money, `9007199254740993`, `true`},
		{compute(`value.v`, "float64"), `"type":"int64"`, `9007199254740993`, "error: more digits than a float64"},
		{compute(`value.v`, "float64"), variableScale, `{"scale":5,"value":"BMsv"}`, `3.14159`},
		{compute(`value.v`, "float64"), `"type":"float"`, `0.1`, `0.1`},
		{compute(`value.v == null`), `"type":"string","optional":true,"default":"basic"`, `null`, `true`},
		{compute(`value.v > timestamp`), named("int32", kafkaTypes+"Date"), `-2147472692`, `true`},
		{compute(`timestamp(value.v)`), "", `"2025-03-05T04:33:45.844195Z"`, "error: finer than a millisecond"},
		{compute(`timestamp(value.v)`, "Timestamp"), "", `"2025-03-05T04:33:45.844195Z"`, `1741149225844`},
	})
}

func TestValueToKeyRefusesARecordWithNoneOfItsFields(t *testing.T) {
	toKey := configured(t, "ValueToKey", props{"fields": "id"})
	expect(t, "absent", outcome(t, toKey, recordOf(t, "", `{"ID":1}`)), "error: Field does not exist: id")
	expect(t, "null", outcome(t, toKey, recordOf(t, "", `{"id":null}`)), `{"id":null} key={"id":null}`)
}

func TestExtractFieldMakesNoTombstoneOfAnAbsentField(t *testing.T) {
	extract := configured(t, "ExtractField$Value", props{"field": "after"})
	expect(t, "absent", outcome(t, extract, recordOf(t, "", `{"id":1}`)), "error: Unknown field: after")
	expect(t, "null", outcome(t, extract, recordOf(t, "", `{"after":null}`)), "null")
	expect(t, "a tombstone", outcome(t, extract, recordOf(t, "", "")), "null")
	lenient := configured(t, "ExtractField$Value", props{"field": "after", "lenient": "true"})
	expect(t, "lenient", outcome(t, lenient, recordOf(t, "", `{"id":1}`)), "null")
}

func TestCastKeepsTheTextOfStoredKeys(t *testing.T) {
	for _, c := range []struct {
		schema           *connect.Schema
		given            connect.Value
		inKey, elsewhere string
	}{
		{&timestampSchema, connect.Int64Value(2 * logical.MillisPerDay), "1970-01-03", "1970-01-03T00:00:00.000Z"},
		{&timestampSchema, connect.Int64Value(-1), "1969-12-31T23:59:59.999Z", "1969-12-31T23:59:59.999Z"},
		{&dateSchema, connect.Int32Value(0), "00:00:00.000Z", "1970-01-01"},
		{nil, connect.MillisValue(connect.LogicalDate, logical.MillisPerDay), "86400000", "1970-01-02"},
	} {
		record := &connect.Record{Key: connect.NewData(c.schema, c.given), Value: connect.NewData(c.schema, c.given)}
		for _, name := range []string{"Cast$Key", "Cast$Value"} {
			if _, err := configured(t, name, props{"spec": "string"}).Apply(t.Context(), record); err != nil {
				t.Fatal(err)
			}
		}
		if key, value := jsonOf(t, record.Key), jsonOf(t, record.Value); key != `"`+c.inKey+`"` || value != `"`+c.elsewhere+`"` {
			t.Errorf("got %s and %s, want %s and %s", key, value, c.inKey, c.elsewhere)
		}
	}
}
