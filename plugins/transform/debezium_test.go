package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

func TestExtractNewRecordState(t *testing.T) {
	const (
		row      = `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"},{"field":"zone","type":"string","optional":true}]`
		envelope = `{"type":"struct","name":"db.orders.Envelope","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `},
			{"field":"source","type":"struct","fields":[{"field":"table","type":"string"}]},{"field":"op","type":"string"}]}`
		before = `{"id":1,"zone":null`
		after  = `{"id":1,"zone":"eu"`
	)
	event := func(op, before, after string) string {
		return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"table":"t"},"op":%q}`, before, after, op)
	}
	events := [...]string{event("u", before+"}", after+"}"), event("d", before+"}", "null"), "", event("t", "null", "null")}

	for _, c := range []struct {
		config                    props
		update, delete, tombstone string
	}{
		{nil, after + "}", "null", "dropped"},
		{props{"delete.tombstone.handling.mode": "drop", "route.by.field": "zone"}, after + "} topic=eu", "dropped", "dropped"},
		{
			props{"delete.tombstone.handling.mode": "rewrite-with-tombstone", "add.fields": "table:from,lsn", "add.headers": "op"},
			after + `,"__deleted":"false","__from":"t"} __op="u"`, before + `,"__deleted":"true","__from":"t"} __op="d"`, `null __op="d"`,
		},
		{props{"add.headers": "op", "add.fields": "id"}, `error: no struct "transaction"`, `error: no struct "transaction"`, "dropped"},

		// Debezium 2's keys, each with the other's default.
		{props{"drop.tombstones": "false"}, after + "}", "dropped", "null"},
		{props{"delete.handling.mode": "none"}, after + "}", "null", "dropped"},
		{props{"delete.handling.mode": "rewrite"}, after + `,"__deleted":"false"}`, before + `,"__deleted":"true"}`, "dropped"},
		{props{"delete.tombstone.handling.mode": "tombstone", "delete.handling.mode": "drop", "drop.tombstones": "false"}, after + "}", "null", "dropped"},
	} {
		unwrap := configured(t, "ExtractNewRecordState", c.config)
		for i, want := range []string{c.update, c.delete, c.tombstone} {
			expect(t, c.config, outcome(t, unwrap, recordOf(t, envelope, events[i])), want)
			// Without a schema, a field that the event lacks is only left out.
			if !strings.HasPrefix(want, "error") {
				expect(t, fmt.Sprint(c.config, " without a schema"), outcome(t, unwrap, recordOf(t, "", events[i])), want)
			}
		}
	}

	unwrap := configured(t, "ExtractNewRecordState", nil)
	rewrite := configured(t, "ExtractNewRecordState", props{"delete.tombstone.handling.mode": "rewrite"})
	misspelt := configured(t, "ExtractNewRecordState", props{"route.by.field": "zoen"})
	route := configured(t, "ExtractNewRecordState", props{"route.by.field": "zone"})
	for _, schema := range []string{envelope, ""} {
		expect(t, "a misspelt route", outcome(t, misspelt, recordOf(t, schema, events[0])), `error: no STRING column "zoen"`)
		expect(t, "a null route", outcome(t, route, recordOf(t, schema, event("c", "null", before+"}"))), before+"}")
		expect(t, "a truncation", outcome(t, unwrap, recordOf(t, schema, events[3])), "null truncation")
		expect(t, "a delete without a row", outcome(t, unwrap, recordOf(t, schema, event("d", "null", "null"))), "null")
		expect(t, "a delete without a row", outcome(t, rewrite, recordOf(t, schema, event("d", "null", "null"))), "error: no row")
		expect(t, "an insert without a row", outcome(t, unwrap, recordOf(t, schema, event("c", "null", "null"))), "error: no row")
		expect(t, "an update is no delete", outcome(t, unwrap, recordOf(t, schema, event("u", before+"}", "null"))), "error: no row")
	}
	expect(t, "not an envelope", outcome(t, unwrap, recordOf(t, orderSchema, order)), order)
	expect(t, "not an envelope", outcome(t, unwrap, recordOf(t, "", order)), order)
	expect(t, "MongoDB's", outcome(t, unwrap, recordOf(t, "", event("c", "null", `"{}"`))), "error: relational database")
	expect(t, "wrapped", outcome(t, unwrap, recordOf(t, "", `{"schema":{},"payload":`+events[0]+`}`)), "error: schemas.enable=true")
}

func TestRoutingLosesNoDelete(t *testing.T) {
	const (
		row      = `"type":"struct","optional":true,"fields":[{"field":"zone","type":"string","optional":true,"default":"us"}]`
		envelope = `{"type":"struct","name":"db.orders.Envelope","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `},
			{"field":"source","type":"struct","fields":[{"field":"connector","type":"string"}]},{"field":"op","type":"string"}]}`
		mode    = "delete.tombstone.handling.mode"
		refusal = `error: no value in column "zone", so its topic is unknown. In PostgreSQL, set the table's REPLICA IDENTITY to FULL`
	)
	for _, c := range []struct{ key, value, connector, before, want string }{
		{mode, "tombstone", "postgresql", `{"zone":"eu"}`, "null topic=eu"},
		{mode, "tombstone", "postgresql", `{"zone":null}`, refusal},
		{mode, "tombstone", "postgresql", `{"zone":""}`, refusal},
		{mode, "tombstone", "postgresql", `null`, refusal},
		{mode, "tombstone", "mysql", `{"zone":null}`, "null"},
		{mode, "tombstone", "mysql", `null`, refusal},
		{mode, "delete-to-tombstone", "postgresql", `{"zone":null}`, refusal},
		{mode, "rewrite", "postgresql", `{"zone":null}`, refusal},
		{mode, "rewrite-with-tombstone", "postgresql", `{"zone":"eu"}`, `{"zone":"eu","__deleted":"true"} topic=eu`},
		{mode, "drop", "postgresql", `{"zone":null}`, "dropped"},
		{"replace.null.with.default", "true", "postgresql", `{"zone":null}`, refusal},
		{"drop.tombstones", "false", "postgresql", `{"zone":"eu"}`, "null topic=eu"},
		{"drop.tombstones", "false", "postgresql", `{"zone":null}`, refusal},
	} {
		unwrap := configured(t, "ExtractNewRecordState", props{"route.by.field": "zone", c.key: c.value})
		event := fmt.Sprintf(`{"before":%s,"after":null,"source":{"connector":%q},"op":"d"}`, c.before, c.connector)
		for _, schema := range []string{envelope, ""} {
			expect(t, c, outcome(t, unwrap, recordOf(t, schema, event)), c.want)
		}
	}
}

func TestAFieldThatASchemalessEventLacksMakesNoHeader(t *testing.T) {
	unwrap := configured(t, "ExtractNewRecordState", props{"add.headers": "op,ts_ms,table,lsn,id"})
	record := recordOf(t, "", `{"after":{"a":1},"source":{"table":null},"op":"c"}`)
	expect(t, "headers", outcome(t, unwrap, record), `{"a":1} __op="c" __table=null`)
}

func TestADroppedColumnMayHaveACommaInItsName(t *testing.T) {
	const (
		row      = `"type":"struct","optional":true,"fields":[{"field":"a","type":"int32","optional":true},{"field":"a,b","type":"int32","optional":true}]`
		envelope = `{"type":"struct","name":"db.orders.Envelope","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `}]}`
	)
	record := recordOf(t, envelope, `{"after":{"a":1,"a,b":2}}`)
	record.Headers = []connect.Header{{Key: "unchanged", Value: connect.NewData(nil, connect.ArrayValue(connect.StringValue("a,b")))}}
	unwrap := configured(t, "ExtractNewRecordState", props{"drop.fields.header.name": "unchanged"})
	expect(t, "a,b", outcome(t, unwrap, record), `{"a":1} unchanged=["a,b"]`)
}
