package row_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/converter"
)

var defaults = row.Options{}

// decode reads JSON as JsonConverter does: with the given fields as its schema, or else without one.
func decode(tb testing.TB, fields, payload string) (*row.Shape, []connect.Value) {
	tb.Helper()
	var c connect.Converter
	for _, plugin := range converter.Plugins() {
		if p, ok := plugin.(connect.ConverterPlugin); ok && strings.HasSuffix(p.Class, ".JsonConverter") {
			c = p.New(connect.RoleValue)
		}
	}
	if fields != "" {
		payload = `{"schema":{"type":"struct","fields":[` + fields + `]},"payload":` + payload + `}`
	}
	if err := connect.Configure(c, map[string]string{"schemas.enable": fmt.Sprint(fields != "")}, connect.FileAccess{}).Err(); err != nil {
		tb.Fatal(err)
	}
	schema, value, err := c.Decode(tb.Context(), "topic", []byte(payload))
	if err != nil {
		tb.Fatal(err)
	}
	return &row.Shape{Parts: []row.Part{{Schema: schema}}}, []connect.Value{value}
}

// spell writes columns as name:TYPE, with ! for REQUIRED and * for REPEATED.
func spell(columns bq.Schema) string {
	var all []string
	for _, c := range columns {
		text := c.Name + ":" + string(c.Type)
		if c.Type == bq.RecordFieldType {
			text = c.Name + ":{" + spell(c.Schema) + "}"
		}
		if c.Precision > 0 {
			text += fmt.Sprintf("(%d,%d)", c.Precision, c.Scale)
		}
		if c.Required {
			text += "!"
		}
		if c.Repeated {
			text += "*"
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func columnsOf(t *testing.T, options row.Options, fields string) bq.Schema {
	t.Helper()
	shape, _ := decode(t, `{"field":"row","type":"struct","optional":true,"fields":[`+fields+`]}`, `{}`)
	columns, err := options.Columns(shape)
	if err != nil {
		t.Fatal(err)
	}
	return columns[0].Schema
}

// encode returns a row as JSON, or as what the protobuf library reads by the layout's descriptor.
func encode(t *testing.T, layout *row.Layout, format row.Format, shape *row.Shape, values []connect.Value) (string, error) {
	t.Helper()
	var buffer row.Buffer
	buffer.Reset(format)
	if err := layout.Encoder(shape).Append(&buffer, values); err != nil {
		if buffer.Len() != 0 {
			t.Error("a refused row is in the buffer")
		}
		return "", err
	}
	if format != row.Proto {
		return string(buffer.Row(0)), nil
	}
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("row.proto"), MessageType: []*descriptorpb.DescriptorProto{layout.Descriptor()},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	message := dynamicpb.NewMessage(file.Messages().Get(0))
	if err := proto.Unmarshal(buffer.Row(0), message); err != nil {
		t.Fatal(err)
	}
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	compact, err := json.Marshal(json.RawMessage(text))
	return string(compact), err
}

func TestTypes(t *testing.T) {
	const (
		decimal  = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"30"}`
		variable = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`
	)
	kafka := func(typ, name string) string {
		return `"type":"` + typ + `","name":"org.apache.kafka.connect.data.` + name + `"`
	}
	debezium := func(typ, name string) string { return `"type":"` + typ + `","name":"io.debezium.time.` + name + `"` }
	long := `"` + strings.Repeat("x", 20_000) + `"`
	for _, c := range []struct {
		schema, value       string
		options             *row.Options
		column, json, proto string
	}{
		{`"type":"int8"`, `-8`, nil, "INTEGER!", `-8`, `"-8"`},
		{`"type":"int64","optional":true`, `9007199254740993`, nil, "INTEGER", `"9007199254740993"`, ""},
		{`"type":"int16"`, `0`, &row.Options{AllNullable: true}, "INTEGER", `0`, `"0"`},
		{`"type":"float"`, `0.1`, nil, "FLOAT!", `0.1`, ""},
		{`"type":"double"`, `-2.5`, nil, "FLOAT!", `-2.5`, ""},
		{`"type":"boolean"`, `false`, nil, "BOOLEAN!", `false`, ""},
		{`"type":"string"`, `"a\"\né"`, nil, "STRING!", `"a\"\né"`, ""},
		{`"type":"bytes"`, `"AP8="`, nil, "BYTES!", `"AP8="`, ""},
		{`"type":"struct","fields":[{"field":"s","type":"string"},{"field":"void","type":"struct","fields":[]}]`,
			`{"s":` + long + `,"void":{}}`, nil, "{s:STRING!}!", `{"s":` + long + `}`, ""},
		{`"type":"array","items":{"type":"string"}`, `["a","b"]`, nil, "STRING*", `["a","b"]`, ""},
		{`"type":"array","items":{"type":"array","items":{"type":"boolean"}}`, `[[true,false],[true]]`, nil,
			"{value:BOOLEAN*}*", `[{"value":[true,false]},{"value":[true]}]`, ""},
		{`"type":"map","keys":{"type":"string"},"values":{"type":"boolean","optional":true}`, `{"a":true,"b":null}`, nil,
			"{key:STRING! value:BOOLEAN}*", `[{"key":"a","value":true},{"key":"b"}]`, ""},
		{`"type":"array","items":{"type":"struct","fields":[{"field":"1 b","type":"boolean"}]}`, `[{"1 b":true}]`,
			&row.Options{SanitizeNames: true}, "{_1_b:BOOLEAN!}*", `[{"_1_b":true}]`, ""},
		{kafka("int32", "Date"), `19000`, nil, "DATE!", `"2022-01-08"`, `19000`},
		{kafka("int32", "Time"), `3723004`, nil, "TIME!", `"01:02:03.004"`, ""},
		{kafka("int64", "Timestamp"), `-1`, nil, "TIMESTAMP!", `"1969-12-31T23:59:59.999Z"`, `"-1000"`},
		{decimal, `"z8c="`, nil, "NUMERIC!", `"-123.45"`, ""},
		{decimal, `"z8c="`, &row.Options{Decimal: row.DecimalString}, "STRING!", `"-123.45"`, ""},
		{decimal, `"z8c="`, &row.Options{Decimal: row.DecimalFloat}, "FLOAT!", `-123.45`, ""},
		{decimal, `"z8c="`, &row.Options{Decimal: row.DecimalNumeric}, "NUMERIC(30,2)!", `"-123.45"`, ""},
		{decimal, `"/wAAAAAAAAAA"`, &row.Options{Decimal: row.DecimalBigNumeric}, "BIGNUMERIC(30,2)!", `"-184467440737095516.16"`, ""},
		{decimal, `"z8c="`, &row.Options{Decimal: row.DecimalRecord}, "{scale:INTEGER! value:BYTES!}!",
			`{"scale":2,"value":"z8c="}`, `{"scale":"2","value":"z8c="}`},
		{variable, `{"scale":4,"value":"BQ=="}`, nil, "BIGNUMERIC!", `"0.0005"`, ""},
		{variable, `{"scale":4,"value":"BQ=="}`, &row.Options{VariableDecimal: row.DecimalRecord}, "{scale:INTEGER! value:BYTES!}!", `{"scale":4,"value":"BQ=="}`, `{"scale":"4","value":"BQ=="}`},
		{variable, `{"scale":4,"value":"BQ=="}`, &row.Options{VariableDecimal: row.DecimalNumeric}, "NUMERIC!", `"0.0005"`, ""},
		{variable, `{"scale":-2,"value":"BQ=="}`, &row.Options{VariableDecimal: row.DecimalFloat}, "FLOAT!", `500.0`, `500`},
		{debezium("int32", "Date"), `-171596`, nil, "DATE!", `"1500-03-10"`, `-171596`},
		{debezium("int32", "Time"), `1`, nil, "TIME!", `"00:00:00.001"`, ""},
		{debezium("int64", "MicroTime"), `86399999999`, nil, "TIME!", `"23:59:59.999999"`, ""},
		{debezium("int64", "Timestamp"), `1000`, nil, "TIMESTAMP!", `"1970-01-01T00:00:01Z"`, `"1000000"`},
		{debezium("int64", "Timestamp"), `1000`, &row.Options{DebeziumTimestampAsInteger: true}, "INTEGER!", `1000`, `"1000"`},
		{debezium("int64", "MicroTimestamp"), `-6795364578871000`, nil, "TIMESTAMP!", `"1754-08-30T22:43:41.129Z"`, `"-6795364578871000"`},
		{debezium("string", "ZonedTimestamp"), `"1970-01-01T02:00:00.5+02:00"`, nil, "TIMESTAMP!", `"1970-01-01T00:00:00.5Z"`, `"500000"`},
		{debezium("int64", "NanoTimestamp"), `7`, nil, "INTEGER!", `7`, `"7"`},
		{debezium("string", "Date"), `"no date"`, nil, "STRING!", `"no date"`, ""},
	} {
		t.Run(c.column, func(t *testing.T) {
			if c.options == nil {
				c.options = &defaults
			}
			if c.proto == "" {
				c.proto = c.json
			}
			shape, values := decode(t, `{"field":"c",`+c.schema+`}`, `{"c":`+c.value+`}`)
			columns, err := c.options.Columns(shape)
			if got := spell(columns); err != nil || got != "c:"+c.column {
				t.Fatalf("got columns %s, %v", got, err)
			}
			for format, want := range map[row.Format]string{row.InsertJSON: c.json, row.LoadJSON: c.json, row.Proto: c.proto} {
				if got, err := encode(t, row.NewLayout(columns, c.options), format, shape, values); got != `{"c":`+want+`}` {
					t.Errorf("format %d: got %.200s, %v; want %.200s", format, got, err, want)
				}
			}
		})
	}
}

func TestSchemalessValues(t *testing.T) {
	type column = bq.FieldSchema
	for _, c := range []struct {
		column               column
		value, want, refusal string
	}{
		{column{Type: "INTEGER"}, `"12"`, `12`, ""},
		{column{Type: "INTEGER"}, `1e3`, `1000`, ""},
		{column{Type: "INTEGER"}, `1.5`, "", "it is INTEGER"},
		{column{Type: "INTEGER"}, `"9223372036854775808"`, "", "out of range"},
		{column{Type: "INTEGER"}, `""`, "", "it is INTEGER"},
		{column{Type: "FLOAT"}, `"-Infinity"`, `"-Infinity"`, ""},
		{column{Type: "BOOLEAN"}, `"TRUE"`, `true`, ""},
		{column{Type: "BOOLEAN"}, `2`, "", "it is BOOLEAN"},
		{column{Type: "STRING"}, `12`, `"12"`, ""},
		{column{Type: "STRING"}, `{}`, "", "MAP value"},
		{column{Type: "STRING", MaxLength: 2}, `"éé"`, `"éé"`, ""},
		{column{Type: "STRING", MaxLength: 2}, `"abc"`, "", "longer than 2"},
		{column{Type: "STRING", Required: true}, `null`, "", "REQUIRED"},
		{column{Type: "STRING", Repeated: true}, `[]`, `[]`, ""},
		{column{Type: "STRING", Repeated: true}, `["a",null]`, "", "cannot hold null"},
		{column{Type: "STRING", Repeated: true}, `"a"`, "", "REPEATED STRING"},
		{column{Type: "BYTES"}, `"not base64"`, "", "base64"},
		{column{Type: "NUMERIC"}, `"001.2300000000000"`, `"1.23"`, ""},
		{column{Type: "NUMERIC"}, `"-0.0"`, `"0"`, ""},
		{column{Type: "NUMERIC"}, `1e-10`, "", "9 digits"},
		{column{Type: "NUMERIC"}, `"1e2000000000"`, "", "out of range"},
		{column{Type: "NUMERIC", Precision: 4, Scale: 2}, `100`, "", "out of range"},
		{column{Type: "TIMESTAMP"}, `1.5`, `"1970-01-01T00:00:01.5Z"`, ""},
		{column{Type: "TIMESTAMP"}, `"2024-2-3 4:05:06.7 UTC"`, `"2024-02-03T04:05:06.7Z"`, ""},
		{column{Type: "TIMESTAMP"}, `"2024-02-03 04:05:06+01"`, `"2024-02-03T03:05:06Z"`, ""},
		{column{Type: "TIMESTAMP"}, `253402300799`, `"9999-12-31T23:59:59Z"`, ""},
		{column{Type: "TIMESTAMP"}, `253402300800`, "", "out of range"},
		{column{Type: "TIMESTAMP"}, `-9223372036854775808`, "", "out of range"},
		{column{Type: "DATE"}, `"0001-01-01"`, `"0001-01-01"`, ""},
		{column{Type: "DATE"}, `"2023-02-29"`, "", "not a valid DATE"},
		{column{Type: "DATETIME"}, `"2024-02-03T04:05:06"`, `"2024-02-03 04:05:06"`, ""},
		{column{Type: "TIME"}, `"25:00:00"`, "", "not a valid TIME"},
		{column{Type: "JSON"}, `{"a":[1,null]}`, `"{\"a\":[1,null]}"`, ""},
		{column{Type: "JSON"}, `"{"`, "", "valid JSON"},
		{column{Type: "RANGE"}, `"[1, 2)"`, "", "cannot be written"},
		{column{Type: "RECORD", Schema: bq.Schema{{Name: "Inner", Type: "BOOLEAN"}}}, `{"iNNer":true,"other":null}`, `{"Inner":true}`, ""},
		{column{Type: "RECORD", Schema: bq.Schema{{Name: "a", Type: "BOOLEAN"}}}, `{"b":true}`, "", `"c.b": the table has no such column`},
		{column{Type: "RECORD", Schema: bq.Schema{{Name: "a", Type: "BOOLEAN"}}}, `{"a":true,"A":true}`, "", "two fields"},
	} {
		c.column.Name = "c"
		shape, values := decode(t, "", `{"c":`+c.value+`}`)
		got, err := encode(t, row.NewLayout(bq.Schema{&c.column}, &defaults), row.InsertJSON, shape, values)
		if fault, ok := errors.AsType[*row.Error](err); c.refusal != "" {
			if !ok || !strings.HasPrefix(fault.Column, "c") || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s into %s: got %s, %v; want a refusal with %q", c.value, c.column.Type, got, err, c.refusal)
			}
		} else if got != `{"c":`+c.want+`}` {
			t.Errorf("%s into %s: got %s, %v; want %s", c.value, c.column.Type, got, err, c.want)
		}
	}
}

func TestOptionsAndFormats(t *testing.T) {
	entry := func(v connect.Value) []connect.Value {
		return []connect.Value{connect.MapValue(connect.Entry{Key: connect.StringValue("c"), Value: v})}
	}
	for _, c := range []struct {
		options row.Options
		format  row.Format
		column  bq.FieldSchema
		value   connect.Value
		want    string
	}{
		{defaults, row.InsertJSON, bq.FieldSchema{Name: "c", Type: "FLOAT"}, connect.Float64Value(math.NaN()), `{"c":"NaN"}`},
		{row.Options{ReplaceSpecialFloats: true}, row.Proto, bq.FieldSchema{Name: "c", Type: "FLOAT"}, connect.Float64Value(math.Inf(-1)), `{"c":5e-324}`},
		{row.Options{TimestampUnit: row.Microseconds}, row.Proto, bq.FieldSchema{Name: "c", Type: "TIMESTAMP"}, connect.Int64Value(7), `{"c":"7"}`},
		{row.Options{IgnoreUnknown: true}, row.InsertJSON, bq.FieldSchema{Name: "other", Type: "FLOAT"}, connect.Int64Value(7), `{}`},
		{defaults, row.LoadJSON, bq.FieldSchema{Name: "c", Type: "JSON"}, connect.StringValue("[1,\n2]"), `{"c":[1, 2]}`},
	} {
		shape := &row.Shape{Parts: []row.Part{{}}}
		if got, err := encode(t, row.NewLayout(bq.Schema{&c.column}, &c.options), c.format, shape, entry(c.value)); got != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}

// Without a schema the same values take the general path.
func TestShortcutsChangeNothing(t *testing.T) {
	for typ, values := range map[bq.FieldType][]connect.Value{
		"INTEGER": {connect.Int8Value(-1), connect.Int64Value(math.MinInt64)},
		"FLOAT":   {connect.Float64Value(math.Inf(1)), connect.Float64Value(0.1)},
		"BOOLEAN": {connect.BoolValue(true), connect.BoolValue(false)},
		"STRING":  {connect.StringValue(""), connect.StringValue(strings.Repeat("é", 200))},
	} {
		layout := row.NewLayout(bq.Schema{{Name: "c", Type: typ}}, &defaults)
		for _, v := range values {
			var buffer row.Buffer
			for _, schema := range []*connect.Schema{nil, {Type: v.Type()}} {
				if err := layout.Encoder(&row.Shape{Parts: []row.Part{{Column: "c", Schema: schema}}}).Append(&buffer, []connect.Value{v}); err != nil {
					t.Fatal(err)
				}
			}
			if string(buffer.Row(0)) != string(buffer.Row(1)) {
				t.Errorf("%s: %x without a schema, and %x with one", typ, buffer.Row(0), buffer.Row(1))
			}
		}
	}
	shape, values := decode(t, `{"field":"c","type":"int64","name":"io.debezium.time.Timestamp"}`, `{"c":253402300800000}`)
	if got, err := encode(t, row.NewLayout(bq.Schema{{Name: "c", Type: "TIMESTAMP"}}, &defaults), row.Proto, shape, values); err == nil {
		t.Errorf("the year 10000 became %s", got)
	}
}

// A field of a map may take a shortcut, which a part that has a column of its own does not.
func TestSchemalessShortcutsChangeNothing(t *testing.T) {
	values := []connect.Value{
		{}, connect.BoolValue(true), connect.StringValue(""), connect.StringValue("12"), connect.StringValue("\xff"),
		connect.Int32Value(7), connect.Int64Value(0), connect.Int64Value(1000), connect.Int64Value(math.MinInt64),
		connect.MillisValue(connect.LogicalTimestamp, 5), connect.NumberValue("0.12345678901234567890123"),
	}
	for _, f := range []float64{0, math.Copysign(0, -1), 5, -249.95, 1.2345678901234567e-20, 1.2345678901234567e-23, 9.876543210987654e19, 1e38, math.NaN()} {
		values = append(values, connect.Float64Value(f))
	}
	for _, column := range []bq.FieldSchema{
		{Type: "STRING"}, {Type: "STRING", MaxLength: 1}, {Type: "STRING", Repeated: true}, {Type: "BOOLEAN"}, {Type: "INTEGER"},
		{Type: "BIGNUMERIC"}, {Type: "BIGNUMERIC", Precision: 3, Scale: 1}, {Type: "NUMERIC"},
	} {
		for _, description := range []string{"", "Inferred from JSON."} {
			column.Name, column.Description = "c", description
			layout := row.NewLayout(bq.Schema{&column}, &defaults)
			write := func(part row.Part, v connect.Value) string {
				var buffer row.Buffer
				if err := layout.Encoder(&row.Shape{Parts: []row.Part{part}}).Append(&buffer, []connect.Value{v}); err != nil {
					return err.Error()
				}
				return string(buffer.Row(0))
			}
			for i, v := range values {
				got, want := write(row.Part{}, connect.MapValue(connect.Entry{Key: connect.StringValue("c"), Value: v})), write(row.Part{Column: "c"}, v)
				if got != want {
					t.Errorf("value %d in %+v: %q, and not %q", i, column, got, want)
				}
			}
		}
	}
}

func TestSchemasThatGiveNoTable(t *testing.T) {
	text := &connect.Schema{Type: connect.TypeString}
	of := func(names ...string) *connect.Schema {
		s := &connect.Schema{Type: connect.TypeStruct}
		for _, name := range names {
			s.Fields = append(s.Fields, connect.Field{Name: name, Schema: text})
		}
		return s
	}
	cycle := of("self")
	cycle.Fields[0].Schema = cycle
	wide := of("n")
	wide.Fields[0].Schema = &connect.Schema{Type: connect.TypeBytes, Name: connect.LogicalDecimal, Parameters: []connect.Parameter{{Name: "scale", Value: "10"}}}
	for want, schema := range map[string]*connect.Schema{
		"must be of type 'struct'": text, "no schema": nil, "cyclic": cycle, "too few for": wide,
		`"a_B": two fields`: of("a.b", "a_B"), "reserves": of("_partitionTime"),
	} {
		options := row.Options{SanitizeNames: true, Decimal: row.DecimalNumeric}
		if _, err := options.Columns(&row.Shape{Parts: []row.Part{{Schema: schema}}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEvolve(t *testing.T) {
	const (
		a, optionalA = `{"field":"a","type":"string"}`, `{"field":"A","type":"string","optional":true}`
		b, optionalB = `{"field":"b","type":"int32"}`, `{"field":"b","type":"int32","optional":true}`
	)
	nest := func(fields string) string {
		return `{"field":"n","type":"array","items":{"type":"struct","fields":[` + fields + `]}}`
	}
	add, all := row.Evolution{Add: true}, row.Evolution{Add: true, Relax: true, Union: true}
	for _, c := range []struct {
		may                         row.Evolution
		table, wanted, got, refusal string
	}{
		{all, a, a, "", ""},
		{add, a, optionalB + "," + a, "a:STRING! b:INTEGER", ""},
		{add, nest(a), nest(a + "," + optionalB), "n:{a:STRING! b:INTEGER}*", ""},
		{row.Evolution{Relax: true}, nest(a), nest(a + "," + optionalB), "", `"n.b": the table lacks it`},
		{add, a, a + "," + b, "", "allowBigQueryRequiredFieldRelaxation"},
		{add, optionalA, optionalB, "", "allowSchemaUnionization"},
		{row.Evolution{Relax: true}, a, optionalA, "a:STRING", ""},
		{add, a, optionalA, "", ""},
		{all, a, nest(b), "a:STRING n:{b:INTEGER}*", ""},
		{all, nest(a), `{"field":"n","type":"string"}`, "", "cannot become STRING"},
	} {
		table := columnsOf(t, defaults, c.table)
		before := spell(table)
		evolved, err := c.may.Evolve(table, columnsOf(t, defaults, c.wanted))
		if spell(evolved) != c.got || (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) || spell(table) != before {
			t.Errorf("%s with %s: got %q, %v; want %q, %q", before, c.wanted, spell(evolved), err, c.got, c.refusal)
		}
	}
}

func FuzzNumericText(f *testing.F) {
	for _, seed := range []string{"0", "-1.50", "1e5", ".5", "5.", "+12E-3", "--1", "1.2.3", "e"} {
		f.Add(seed)
	}
	layout, shape := row.NewLayout(bq.Schema{{Name: "c", Type: "BIGNUMERIC"}}, &defaults), &row.Shape{Parts: []row.Part{{Column: "c"}}}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := encode(t, layout, row.InsertJSON, shape, []connect.Value{connect.StringValue(text)})
		var written struct{ C *big.Rat }
		if err != nil || encoded == `{"c":"0"}` && strings.ContainsAny(text, "eE") { // big.Rat refuses a huge exponent.
			return
		}
		want, ok := new(big.Rat).SetString(text)
		if err := json.Unmarshal([]byte(encoded), &written); err != nil || !ok || written.C.Cmp(want) != 0 {
			t.Errorf("%q became %s (%v)", text, encoded, err)
		}
	})
}

// Whatever text a column of times takes, it is written in a form that the column takes unchanged.
func FuzzTimeText(f *testing.F) {
	for _, seed := range []string{"2024-2-29 1:2:3.5 UTC", "2024-02-29T23:59:59.999999+14:00", "2024-02-29", "+12024-01-01", "1:2:3", "24:00:00", "-1.5e3"} {
		f.Add(seed)
	}
	shape := &row.Shape{Parts: []row.Part{{Column: "c"}}}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range []bq.FieldType{"TIMESTAMP", "DATETIME", "DATE", "TIME"} {
			layout := row.NewLayout(bq.Schema{{Name: "c", Type: typ}}, &defaults)
			encoded, err := encode(t, layout, row.InsertJSON, shape, []connect.Value{connect.StringValue(text)})
			if err != nil {
				continue
			}
			var written struct{ C string }
			if err := json.Unmarshal([]byte(encoded), &written); err != nil {
				t.Fatalf("%q became %s as a %s: %v", text, encoded, typ, err)
			}
			if again, err := encode(t, layout, row.InsertJSON, shape, []connect.Value{connect.StringValue(written.C)}); again != encoded {
				t.Errorf("%q became %s as a %s, and then %s: %v", text, encoded, typ, again, err)
			}
		}
	})
}

// orderEncoder returns a function that encodes a row with most kinds of column.
func orderEncoder(tb testing.TB, format row.Format) func() {
	shape, values := decode(tb, `{"field":"id","type":"int64"},{"field":"user","type":"string"},{"field":"paid","type":"boolean"},
		{"field":"weight","type":"double"},{"field":"tags","type":"array","items":{"type":"string"}},
		{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},
		{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
		{"field":"labels","type":"map","keys":{"type":"string"},"values":{"type":"int32"}},
		{"field":"address","type":"struct","fields":[{"field":"city","type":"string"},{"field":"zip","type":"int32"}]}`,
		`{"id":1234567,"user":"someone@example.com","paid":true,"weight":1.5,"tags":["new","gift"],"at":1767225600000,
		"price":"z8c=","labels":{"a":1},"address":{"city":"Wellington","zip":6011}}`)
	columns, err := defaults.Columns(shape)
	if err != nil {
		tb.Fatal(err)
	}
	encoder, buffer := row.NewLayout(columns, &defaults).Encoder(shape), new(row.Buffer)
	return func() {
		buffer.Reset(format)
		if err := encoder.Append(buffer, values); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestEncodingAllocatesNothing(t *testing.T) {
	for _, format := range []row.Format{row.Proto, row.InsertJSON} {
		if n := testing.AllocsPerRun(100, orderEncoder(t, format)); n > 0 {
			t.Errorf("format %d: %v allocations a row", format, n)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	for name, format := range map[string]row.Format{"proto": row.Proto, "json": row.InsertJSON} {
		b.Run(name, func(b *testing.B) {
			encode := orderEncoder(b, format)
			b.ReportAllocs()
			for b.Loop() {
				encode()
			}
		})
	}
}
