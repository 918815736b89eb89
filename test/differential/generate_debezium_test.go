//go:build e2e

package differential

import (
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

func structOf(name string, optional bool, fields ...connect.Field) *connect.Schema {
	return &connect.Schema{Type: connect.TypeStruct, Name: name, Optional: optional, Fields: fields}
}

func member(name string, typ connect.Type, optional bool) connect.Field {
	return connect.Field{Name: name, Schema: &connect.Schema{Type: typ, Optional: optional}}
}

func envelopeOf(name string, row *connect.Schema) *connect.Schema {
	snapshot := connect.Field{Name: "snapshot", Schema: &connect.Schema{
		Type: connect.TypeString, Optional: true, Name: "io.debezium.data.Enum", Version: 1, Default: connect.StringValue("false"),
	}}
	return structOf(name, false,
		connect.Field{Name: "before", Schema: row}, connect.Field{Name: "after", Schema: row},
		connect.Field{Name: "source", Schema: structOf("io.debezium.connector.postgresql.Source", false,
			member("table", connect.TypeString, false), member("ts_ms", connect.TypeInt64, false), member("lsn", connect.TypeInt64, true), snapshot)},
		connect.Field{Name: "transaction", Schema: structOf("event.block", true,
			member("id", connect.TypeString, false), member("total_order", connect.TypeInt64, false))},
		member("op", connect.TypeString, false), member("ts_ms", connect.TypeInt64, true),
	)
}

// changeEvents returns a table's events, with a new column part of the way through, for ExtractNewRecordState.
func (g generator) changeEvents() scenario {
	s := g.base(!g.oneIn(20))
	s.Header = plugin{headerConverter, props{}}
	row := structOf("db.shop.orders.Value", true, append(g.structSchema(1).Fields, member("region", connect.TypeString, true))...)
	key := structOf("db.shop.orders.Key", false, row.Fields[:2]...)
	for i := range s.Inputs {
		if g.oneIn(4) {
			row = structOf(row.Name, true, append(row.Fields, connect.Field{Name: "new" + strconv.Itoa(i), Schema: g.schema(0)})...)
		}
		in := &s.Inputs[i]
		in.Key, in.Headers = jsonOf(s.Key.Config, key, g.value(key)), []header{}
		if g.oneIn(2) {
			in.Headers = append(in.Headers, header{"unchanged", []byte(`["` + strings.Join(some(g, 1, 3, fieldNames...), `","`) + `"]`)})
		}
		if !g.oneIn(6) {
			envelope := envelopeOf(pick(g, "db.shop.orders.Envelope", "db.shop.orders.Envelope", "db.shop.orders.Envelope", "Heartbeat"), row)
			event := g.value(envelope).Fields()
			if g.oneIn(3) {
				event[1] = connect.Value{}
			}
			switch hasBefore, hasAfter := !event[0].IsNull(), !event[1].IsNull(); {
			case hasAfter:
				event[4] = connect.StringValue(pick(g, "c", "r", "u"))
			case hasBefore:
				event[4] = connect.StringValue(pick(g, "d", "d", "d", "d", "d", "u"))
			default:
				event[4] = connect.StringValue(pick(g, "t", "m", "d", "c"))
			}
			in.Value = jsonOf(s.Value.Config, envelope, connect.StructValue(event...))
		}
	}
	s.Steps = []step{{Transform: plugin{debezium + "ExtractNewRecordState", g.unwrapConfig()}}}
	return s
}

func (g generator) unwrapConfig() props {
	added := func() string {
		return strings.Join(some(g, 1, 3, "op", "table", "ts_ms", "source.ts_ms", "lsn:position", "snapshot", "id", "transaction.total_order", "absent", "source.op"), ",")
	}
	config := props{}
	for _, option := range some(g, 1, 8, [][2]string{
		{"delete.tombstone.handling.mode", pick(g, "drop", "tombstone", "rewrite", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone", "none")},
		{"route.by.field", "region"}, {"add.fields", added()}, {"add.headers", added()},
		{"add.fields.prefix", pick(g, "", "cdc_")}, {"add.headers.prefix", "x-"}, {"replace.null.with.default", g.boolean()},
		{"drop.fields.header.name", "unchanged"}, {"drop.fields.from.key", g.boolean()}, {"drop.fields.keep.schema.compatible", g.boolean()},
	}...) {
		config[option[0]] = option[1]
	}
	return config
}
