package converter

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

func TestSchemalessNumbersKeepEveryDigit(t *testing.T) {
	c := configured(t, "JsonConverter", schemaless)
	for _, text := range []string{
		`99999999999999.9999`, `9223372036854775808`, `-123456789012345678901234567890`, `0.10000000000000001`, `1e400`, `-1e-400`, `-0.0`,
	} {
		if got := roundTrip(t, c, text); got != text {
			t.Errorf("%s came back as %s", text, got)
		}
	}
	if got, want := roundTrip(t, c, `[-0099999999999999.9999,000.10000000000000001]`), `[-99999999999999.9999,0.10000000000000001]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyAnAbsentFieldTakesItsDefault(t *testing.T) {
	const customer = `{"type":"struct","fields":[{"field":"tier","type":"string","optional":true,"default":"basic"}]}`
	checkPayloads(t, []payloadCase{
		{customer, `{"tier":null}`, `{"tier":null}`},
		{customer, `{}`, `{"tier":"basic"}`},
		{`{"type":"array","items":` + customer + `}`, `[{"tier":null},{},{"tier":"gold"}]`, `[{"tier":null},{"tier":"basic"},{"tier":"gold"}]`},
	})
}

func TestJSONLosesNothingUnlessLenient(t *testing.T) {
	const float = `{"type":"struct","fields":[{"field":"f","type":"float"}]}`
	for _, c := range []struct{ text, refusal, lenient string }{
		{envelope(`null`, `{"x":{"a":1,"b":2,"a":3}}`), `the same name, in field "a"`, `{"x":{"a":3,"b":2}}`},
		{envelope(`null`, wideObject(2*fewKeys, "k000007")), `the same name, in field "k000007"`, `"k000007":1`},
		{envelope(structSchema, `{"a":1,"a":2}`), `the same name, in field "a"`, `{"a":2,`},
		{envelope(int8Schema, `1,"payload":2`), `the same name, in field "payload"`, `"payload":2}`},
		{envelope(int8Schema, `300,"schema":null`), `the same name, in field "schema"`, `{"schema":null,"payload":300}`},
		{envelope(pairsSchema, `[[1,2],[4,5],[1,3]]`), `the same key`, `[[1,3],[4,5]]`},
		{envelope(structSchema, `{"a":1,"x":[{}]}`), `its schema lacks, in field "x"`, `{"a":1,"b":null,"c":7}`},
		{envelope(`null`, `{"s":["\ud83d"]}`), `no character, in field "s"`, "\ufffd"},
		{envelope(int8Schema, `1`) + "\n" + envelope(int8Schema, `2`), `more text follows`, `"payload":1}`},
		{envelope(float, `{"f":16777217}`), `a Decimal's schema, in field "f"`, `1.6777216E7`},
		{envelope(float, `{"f":3.141592653589793}`), `in field "f"`, `3.1415927`},
		{envelope(float, `{"f":1e39}`), `in field "f"`, `"Infinity"`},
		{envelope(doubleSchema, `1e-400`), `for FLOAT64`, `0.0`},
		{envelope(doubleSchema, `9007199254740993`), `for FLOAT64`, `9.007199254740992E15`},
		{envelope(doubleSchema, `99999999999999.9999`), `for FLOAT64`, `1.0E14`},
	} {
		strict := configured(t, "JsonConverter", nil)
		// The second time, the schema is known by its bytes.
		for range 2 {
			_, _, err := strict.Decode(t.Context(), "topic", []byte(c.text))
			if err == nil || !strings.Contains(err.Error(), c.refusal) || !strings.Contains(err.Error(), "value.converter.lenient=true") {
				t.Errorf("%.200s: got %v, want %s", c.text, err, c.refusal)
			}
		}
		if got := roundTrip(t, configured(t, "JsonConverter", props{"lenient": "true"}), c.text); !strings.Contains(got, c.lenient) {
			t.Errorf("%.200s: leniently got %.200s, want %s", c.text, got, c.lenient)
		}
	}
	wantRefusal(t, configured(t, "JsonConverter", schemaless), `{"a":1}{"a":2}`, "Invalid message: more text follows")
	decode(t, configured(t, "JsonConverter", schemaless), "{}\r\n\x00")
	decode(t, configured(t, "JsonConverter", props{"schema.content": structSchema}), `{"a":1,"left out on purpose":2}`)
}

func TestARepeatedPayloadIsRefusedAfterAKnownSchema(t *testing.T) {
	c := configured(t, "JsonConverter", nil)
	decode(t, c, envelope(int8Schema, `1`))
	wantFault(t, c, envelope(int8Schema, `1,"payload":2`), `the same name, in field "payload"`)
}

func TestSchemaContentHasNoEffectWithoutSchemas(t *testing.T) {
	for enable, want := range map[string]bool{"true": false, "false": true} {
		for _, s := range connect.Configure(create(t, "JsonConverter"), props{"schemas.enable": enable, "schema.content": int8Schema}, connect.FileAccess{}) {
			if s.Key.Name == "schema.content" && (s.NoEffect != want || s.Err != nil) {
				t.Errorf("schemas.enable=%s: got %+v", enable, s)
			}
		}
	}
}

func TestANullKeyDoesNotBecomeText(t *testing.T) {
	schema := &connect.Schema{Type: connect.TypeStruct, Fields: []connect.Field{
		{Name: "a", Schema: &connect.Schema{Type: connect.TypeMap, Key: optionalString, Elem: optionalString}},
	}}
	_, err := configured(t, "JsonConverter", schemaless).Encode(t.Context(), "topic", schema, connect.StructValue(connect.MapValue(connect.Entry{})))
	wantError(t, err, `a null key, which a JSON object cannot have, in field "a"`)
}

func TestAFloatIsReadHoweverItWasPrinted(t *testing.T) {
	c, random := configured(t, "JsonConverter", nil), rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		f := random.NormFloat64() * math.Pow(10, float64(random.IntN(50)-25))
		for schema, size := range map[string]int{doubleSchema: 64, `{"type":"float"}`: 32} {
			if size == 32 {
				f = float64(float32(f))
			}
			for _, text := range []string{
				strconv.FormatFloat(f, 'f', -1, size), strconv.FormatFloat(f, 'e', -1, size), strconv.FormatFloat(f, 'g', 17, 64), strconv.FormatFloat(f, 'e', 30, 64),
			} {
				if _, value := decode(t, c, envelope(schema, text)); value.Float() != f {
					t.Fatalf("%s was read as %v", text, value.Float())
				}
			}
		}
	}
}

func TestOtherConvertersWriteExactlyOrRefuse(t *testing.T) {
	long := connect.NumberValue("99999999999999.9999")
	if raw, err := configured(t, "DoubleConverter", nil).Encode(t.Context(), "topic", nil, long); err == nil {
		t.Errorf("DoubleConverter wrote %x", raw)
	}
	timestamp := &connect.Schema{Type: connect.TypeInt64, Name: connect.LogicalTimestamp}
	for _, c := range []struct {
		name   string
		schema *connect.Schema
		value  connect.Value
		want   string
	}{
		{"StringConverter", nil, long, "99999999999999.9999"},
		{"StringConverter", timestamp, connect.Int64Value(1500), "Thu Jan 01 00:00:01.5 UTC 1970"},
		{"StringConverter", timestamp, connect.Int64Value(1500).WithNanos(7000), "Thu Jan 01 00:00:01.500007 UTC 1970"},
		{"SimpleHeaderConverter", timestamp, connect.Int64Value(1500).WithNanos(7000), "1970-01-01T00:00:01.500007Z"},
		{"SimpleHeaderConverter", nil, long, "99999999999999.9999"},
		{"SimpleHeaderConverter", nil, connect.MillisValue(connect.LogicalDate, 86_400_000), "1970-01-02"},
	} {
		if got := encode(t, configured(t, c.name, nil), c.schema, c.value); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
