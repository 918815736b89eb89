//go:build e2e

package differential

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

const debezium = "io.debezium.transforms."

// debeziumsOthers returns a scenario for one of the transforms beside ExtractNewRecordState.
func (g generator) debeziumsOthers() scenario {
	return pick(g, g.tableRouting, g.headersToValues, g.timezones, g.outbox, g.outbox, g.oldUnwrapping)()
}

func (g generator) boolean() string { return strconv.FormatBool(g.oneIn(2)) }

// options returns a config with the fixed keys and some of the others.
func (g generator) options(fixed props, others ...[2]string) props {
	for _, option := range some(g, 0, len(others), others...) {
		fixed[option[0]] = option[1]
	}
	return fixed
}

// events gives each input a key and a change of a row that draw returns. Now and then it is a tombstone or a heartbeat.
func (g generator) events(s *scenario, rowOf func(topic string) *connect.Schema, draw func(row *connect.Schema) connect.Value) {
	for i := range s.Inputs {
		in := &s.Inputs[i]
		row := rowOf(in.Topic)
		key := structOf(in.Topic+".Key", false, row.Fields[:2]...)
		if !g.oneIn(10) {
			in.Key = jsonOf(s.Key.Config, key, g.value(key))
		}
		if g.oneIn(10) {
			continue
		}
		envelope := envelopeOf(in.Topic+".Envelope", row)
		if g.oneIn(10) {
			envelope.Name = "Heartbeat"
		}
		event, op := g.value(envelope).Fields(), pick(g, "c", "c", "c", "r", "u", "d")
		event[0], event[1], event[4], event[5] = connect.Value{}, connect.Value{}, connect.StringValue(op), connect.Int64Value(g.recently().UnixMilli())
		event[2] = connect.StructValue(connect.StringValue(pick(g, "orders", "lines")), connect.Int64Value(g.recently().UnixMilli()), connect.Value{}, connect.StringValue("true"))
		if op == "u" || op == "d" {
			event[0] = draw(row)
		}
		if op != "d" {
			event[1] = draw(row)
		}
		in.Value = jsonOf(s.Value.Config, envelope, connect.StructValue(event...))
	}
}

func (g generator) anyRow(row *connect.Schema) connect.Value {
	return g.value(structOf("", false, row.Fields...))
}

// anyTables returns the rows of tables with the same columns, whose schemas are named after their topics.
func (g generator) anyTables() func(topic string) *connect.Schema {
	columns := g.structSchema(1).Fields
	return func(topic string) *connect.Schema { return structOf(topic+".Value", true, columns...) }
}

func (g generator) tableRouting() scenario {
	s := g.base(true)
	g.events(&s, g.anyTables(), g.anyRow)
	config := g.options(props{"topic.regex": g.regex(), "topic.replacement": pick(g, "$1", "all_$1", "7-é日", "$0")},
		[2]string{"key.enforce.uniqueness", g.boolean()}, [2]string{"key.field.name", pick(g, "shard", "shard", "shard", "a")},
		[2]string{"schema.name.adjustment.mode", pick(g, "none", "avro", "avro_unicode")})
	if g.oneIn(2) {
		config["key.field.regex"], config["key.field.replacement"] = pick(g, `db\.(\w+)\..*`, `(.).*`), pick(g, "$1", "$1", "of-$1", "")
	}
	s.Steps = []step{{Transform: plugin{debezium + pick(g, "ByLogicalTableRouter", "ToLogicalTopicRouter"), config}}}
	return s
}

func (g generator) oldUnwrapping() scenario {
	s := g.base(true)
	g.events(&s, g.anyTables(), g.anyRow)
	s.Steps = []step{{Transform: plugin{debezium + "UnwrapFromEnvelope", g.options(props{}, [2]string{"drop.tombstones", g.boolean()},
		[2]string{"delete.handling.mode", pick(g, "drop", "none", "rewrite")}, [2]string{"operation.header", g.boolean()})}}}
	return s
}

func (g generator) headersToValues() scenario {
	s := g.base(true)
	parent := connect.Field{Name: "parent", Schema: structOf("", g.oneIn(6), member("own", connect.TypeInt32, true))}
	schema := g.annotated(structOf("", false, append(g.structSchema(0).Fields, parent, member("text", connect.TypeString, true))...))
	// Debezium keeps the schema that it has made for its first record, so the others mostly have the same headers.
	present := some(g, 0, 3, headerNames...)
	for i := range s.Inputs {
		s.Inputs[i].Value = jsonOf(s.Value.Config, schema, g.value(schema))
		if g.oneIn(30) {
			present = some(g, 0, 3, headerNames...)
		}
		s.Inputs[i].Headers = each(present, func(name string) header { return header{name, []byte(pick(g, texts...))} })
	}
	n := 1 + g.IntN(3)
	s.Steps = []step{{Transform: plugin{debezium + "HeaderToValue", props{
		"headers": strings.Join(some(g, n, n, headerNames...), ","), "operation": pick(g, "move", "copy"),
		"fields": strings.Join(some(g, n, pick(g, n, n, n, n, 4), "x", "y", "text", "parent.x", "extras.x", "extras.y"), ","),
	}}}}
	return s
}

// recently is often within hours of a change of the clocks, in Europe or in the United States.
func (g generator) recently() time.Time {
	if g.oneIn(2) {
		return time.Unix(400_000_000+g.Int64N(1_300_000_000), pick(g, 0, 500_000_000, g.Int64N(1e9))).UTC()
	}
	day, _ := time.Parse(time.DateOnly, pick(g, "2024-03-31", "2024-10-27", "2024-03-10", "2024-11-03"))
	return day.Add(time.Duration(g.IntN(48)-8) * 15 * time.Minute)
}

func timeColumn(name string, typ connect.Type, logical string) connect.Field {
	if !strings.Contains(logical, ".") {
		logical = "io.debezium.time." + logical
	}
	return connect.Field{Name: name, Schema: &connect.Schema{Type: typ, Optional: true, Name: logical, Version: 1}}
}

func (g generator) timezones() scenario {
	s := g.base(true)
	zone := pick(g, "Europe/Paris", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "UTC", "+05:30", "-03:00", "-00:00:30", "Mars/Olympus", "+5")
	columns := []connect.Field{
		timeColumn("ms", connect.TypeInt64, "Timestamp"), timeColumn("us", connect.TypeInt64, "MicroTimestamp"), timeColumn("ns", connect.TypeInt64, "NanoTimestamp"),
		timeColumn("connects", connect.TypeInt64, connect.LogicalTimestamp), timeColumn("day", connect.TypeInt32, "Date"), member("ts_ms", connect.TypeInt64, true),
		timeColumn("zoned", connect.TypeString, "ZonedTimestamp"), timeColumn("clock", connect.TypeString, "ZonedTime"),
	}
	g.events(&s, func(topic string) *connect.Schema { return structOf(topic+".Value", true, columns...) }, func(*connect.Schema) connect.Value {
		at := g.recently().In(time.FixedZone("", pick(g, 0, 0, 0, 7200, -16200)))
		return connect.StructValue(each([]connect.Value{
			connect.Int64Value(at.UnixMilli()), connect.Int64Value(at.UnixMicro()), connect.Int64Value(at.UnixNano()), connect.Int64Value(at.UnixMilli()),
			connect.Int32Value(19782), connect.Int64Value(at.UnixMilli()),
			connect.StringValue(at.Format("2006-01-02T15:04:05.000000Z07:00")), connect.StringValue(at.Format("15:04:05.999Z07:00")),
		}, func(v connect.Value) connect.Value { return pick(g, v, v, v, connect.Value{}) })...)
	})
	rules := func() string {
		// Debezium refuses a list in which a later rule has both a kind and a field.
		first := pick(g, "source:orders", "source:lines:us", "source:orders:after.zoned", "topic:db.shop.orders", "topic:orders:ms",
			"orders:ns", "lines:before.ms", "source:orders:source.ts_ms", "topic:orders:connects")
		return strings.Join(append([]string{first}, some(g, 0, 2, "orders:zoned", "lines:after.ms", "lines", "orders:source.ts_ms")...), ",")
	}
	config := props{"converted.timezone": zone}
	for _, list := range some(g, 0, pick(g, 1, 1, 1, 2), "include.list", "exclude.list") {
		config[list] = rules()
	}
	s.Steps = []step{{Transform: plugin{debezium + "TimezoneConverter", config}}}
	return s
}

var payloads = []string{
	"", " ", "text", "{", "{}", `{"a":1,"b":3000000000,"c":1.5,"d":true,"e":"x","f":1e2}`, `{"a":null,"b":[],"c":{"d":{"e":null}}}`, `{"a":[1,null,2],"b":["x"]}`,
	`{"a":[{"b":1,"c":{"d":"x"}},{"b":2,"c":{"d":"y"}}]}`, `{"a":[1,"x"]}`, `{"a":[[1],[2,3]]}`, `{"é":-0.0}`,
	`{"a":[1,2.5]}`, `{"a":0.12345678901234567890123}`, `[{"a":1}]`,
}

func (g generator) outbox() scenario {
	s := g.base(true)
	s.Source = true // Debezium fails on a sink's record, which must have a partition.
	config := g.options(props{},
		[2]string{"table.expand.json.payload", "true"}, [2]string{"table.json.payload.null.behavior", pick(g, "ignore", "optional_bytes")},
		[2]string{"table.json.payload.empty.array.behavior", "optional_string"}, [2]string{"route.tombstone.on.empty.payload", g.boolean()},
		[2]string{"table.field.event.key", pick(g, "id", "aggregateid", "shard", "shard", "absent")}, [2]string{"table.field.event.timestamp", pick(g, "at", "at", "at", "id")},
		[2]string{"table.op.invalid.behavior", pick(g, "warn", "error", "fatal")}, [2]string{"route.topic.replacement", "${routedByValue}.events"},
		[2]string{"table.field.additional.missing", pick(g, "ignore", "ignore", "error")},
		[2]string{"table.fields.additional.placement", strings.Join(some(g, 1, 3, "type:header", "type:header:kind", "type:envelope", "at:envelope:when", "shard:partition", "absent:header"), ",")})
	if g.oneIn(5) {
		config["route.topic.regex"] = "o(?<routedByValue>.+)"
	}
	// Debezium names an envelope after the first route that it meets, and with versions also keeps the first payload's schema.
	routes := []string{"order", "customer"}
	if strings.Contains(config["table.fields.additional.placement"], "envelope") && !g.oneIn(10) {
		if routes = routes[:1]; config["table.expand.json.payload"] == "" {
			config["table.field.event.schema.version"] = "version"
		}
	}
	row := structOf("db.shop.outbox.Value", true, member("id", connect.TypeInt64, false), member("aggregateid", connect.TypeString, true),
		member("aggregatetype", connect.TypeString, false), member("payload", connect.TypeString, true), member("type", connect.TypeString, true),
		timeColumn("at", connect.TypeInt64, pick(g, "Timestamp", "MicroTimestamp", "NanoTimestamp")), member("shard", connect.TypeInt32, true), member("version", connect.TypeInt32, false))
	g.events(&s, func(string) *connect.Schema { return row }, func(row *connect.Schema) connect.Value {
		orNull := func(v connect.Value) connect.Value { return pick(g, v, v, v, v, connect.Value{}) }
		values := slices.Clone(g.anyRow(row).Fields())
		values[2], values[3] = connect.StringValue(pick(g, routes...)), orNull(connect.StringValue(pick(g, payloads...)))
		values[5], values[6], values[7] = orNull(connect.Int64Value(g.recently().UnixMilli())), orNull(connect.Int32Value(g.Int32N(9))), connect.Int32Value(1+g.Int32N(3))
		return connect.StructValue(values...)
	})
	s.Steps = []step{{Transform: plugin{debezium + "outbox.EventRouter", config}}}
	return s
}
