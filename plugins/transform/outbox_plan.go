package transform

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// outboxPlan reads the events of one schema, or those without any.
type outboxPlan struct {
	// These are in the event. The zero Getter, for one that it lacks, gives the event itself.
	op, row, processed field.Getter
	// The rest is in the row, and counts only if err is nil.
	err                                         error
	id, key, payload, route, timestamp, version field.Getter
	payloadName                                 string
	extras                                      []foundColumn
	// needed holds the columns that a row without a schema must have.
	needed []string

	// envelopes is by the payload's schema, and then by version and route.
	envelopes connect.SchemaCache[*nameCache[*connect.Schema]]
}

type foundColumn struct {
	extraColumn
	getter field.Getter
}

func (c *foundColumn) isIn(row connect.Value) bool {
	return c.getter.Schema != nil || field.Path{c.name}.IsIn(row)
}

func errNoColumn(name string) error { return fmt.Errorf("the outbox table has no column %q", name) }

func (o *outboxRouter) plan(envelope *connect.Schema) (*outboxPlan, error) {
	p := new(outboxPlan)
	p.op, _ = field.Path{"op"}.In(envelope, false)
	p.processed, _ = field.Path{"ts_ms"}.In(envelope, false)
	var found bool
	if p.row, found = (field.Path{"after"}).In(envelope, false); !found || !p.row.IsOf(connect.TypeStruct) {
		return nil, fmt.Errorf("the change event has no struct %q: only the tables of relational databases can be an outbox", "after")
	}
	find := func(getter *field.Getter, column outboxColumn) (name string) {
		if name = column.name; name == "" {
			return ""
		}
		if *getter, found = (field.Path{name}).In(p.row.Schema, o.useDefaults); !found && !column.given {
			name = strings.ToUpper(name)
			*getter, found = field.Path{name}.In(p.row.Schema, o.useDefaults)
		}
		if p.needed = append(p.needed, name); !found {
			p.err = errNoColumn(column.name)
		}
		return name
	}
	find(&p.id, o.id)
	find(&p.key, o.key)
	p.payloadName = find(&p.payload, o.payload)
	find(&p.route, o.route)
	find(&p.timestamp, o.timestamp)
	if o.hasEnvelope() {
		find(&p.version, o.version)
	}
	for _, extra := range o.extras {
		getter, exists := field.Path{extra.name}.In(p.row.Schema, o.useDefaults)
		if o.onMissing == "error" {
			find(&getter, outboxColumn{extra.name, true})
		}
		if exists {
			p.extras = append(p.extras, foundColumn{extra, getter})
		}
	}
	return p, nil
}

// checkColumnsOf keeps a misspelt column from passing for a null, where no schema has said what there is.
func (p *outboxPlan) checkColumnsOf(row connect.Value) error {
	if p.row.Schema != nil {
		return nil
	}
	for _, name := range p.needed {
		if !(field.Path{name}).IsIn(row) {
			return errNoColumn(name)
		}
	}
	return nil
}

// envelop puts the payload beside the columns that are placed in the envelope.
func (o *outboxRouter) envelop(plan *outboxPlan, row connect.Value, payloadSchema *connect.Schema, payload connect.Value) (_ connect.Data, err error) {
	fields, values := []connect.Field{{Name: outboxPayload, Schema: payloadSchema}}, []connect.Value{payload}
	for i := range plan.extras {
		if extra := &plan.extras[i]; extra.placement == placedInEnvelope && extra.isIn(row) {
			fields, values = append(fields, connect.Field{Name: extra.alias, Schema: extra.getter.Schema}), append(values, extra.getter.Get(row))
		}
	}
	if plan.row.Schema == nil {
		entries := make([]connect.Entry, len(fields))
		for i, f := range fields {
			entries[i] = connect.Entry{Key: connect.StringValue(f.Name), Value: withoutSchema(f.Schema, values[i])}
		}
		return connect.NewData(nil, connect.MapValue(entries...)), nil
	}

	var version int32
	if o.version.name != "" {
		if version, _, err = countAt(&plan.version, row, o.version.name); err != nil {
			return connect.Data{}, err
		}
	}
	routedBy := plan.route.Get(row).Text()
	known, _ := plan.envelopes.Get(payloadSchema, func(*connect.Schema) (*nameCache[*connect.Schema], error) {
		return new(nameCache[*connect.Schema]), nil
	})
	schema := known.get(fmt.Sprint(version, " ", routedBy), func(string) *connect.Schema {
		// The route goes before the last part of the row's name.
		name := plan.row.Schema.Name
		last := strings.LastIndexByte(name, '.') + 1
		name = strings.Clone(strings.TrimSuffix(name[:last]+routedBy+"."+name[last:], "."))
		return &connect.Schema{Type: connect.TypeStruct, Name: name, Version: version, Fields: fields}
	})
	return connect.NewData(schema, connect.StructValue(values...)), nil
}
