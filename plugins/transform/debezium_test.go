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
		expect(t, "no row to route by", outcome(t, route, recordOf(t, schema, event("d", "null", "null"))), "null")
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
