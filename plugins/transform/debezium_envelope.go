package transform

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// envelopeField is an item of add.fields or add.headers.
type envelopeField struct {
	// parent is "" for a field of the envelope itself.
	parent, name string
	as           string
}

func defineEnvelopeFields(def *connect.ConfigDef, p *[]envelopeField, key, where string) {
	var prefix string
	var items []string
	def.String(&prefix, key+".prefix", "What the new names of "+key+" start with.").Default("__")
	def.List(&items, key, "Fields of the event to add "+where+", such as op, table or source.ts_ms. After a colon may come a new name.").
		Default("").Check(func() error {
		for _, item := range items {
			f, err := parseEnvelopeField(item)
			if err != nil {
				return err
			}
			f.as = prefix + f.as
			*p = append(*p, f)
		}
		return nil
	})
}

func parseEnvelopeField(item string) (envelopeField, error) {
	names := splitColons(item)
	path := strings.Split(names[0], ".")
	if len(names) > 2 || len(path) > 2 {
		return envelopeField{}, field.Errorf("Unexpected field name: %s", item)
	}
	f := envelopeField{parent: "source", name: path[len(path)-1], as: strings.Join(path, "_")}
	switch {
	case len(path) == 2:
		f.parent = path[0]
	case f.name == "op", f.name == "ts_ms", f.name == "ts_us", f.name == "ts_ns":
		f.parent = ""
	case f.name == "id", f.name == "total_order", f.name == "data_collection_order":
		f.parent = "transaction"
	}
	if len(names) == 2 {
		f.as = names[1]
	}
	return f, nil
}

// foundField is an envelopeField that the events of one schema have.
type foundField struct {
	connect.Field
	getter field.Getter
	// parent is nil for a field of the envelope itself.
	parent *field.Getter
	// path is set without a schema, where only the event tells whether it has the field.
	path field.Path
}

func (f *foundField) get(event connect.Value) connect.Value {
	if f.parent != nil && f.parent.Get(event).IsNull() {
		return connect.Value{}
	}
	return f.getter.Get(event)
}

// findEnvelopeFields looks for each field in its parent and then in the envelope, and leaves out those in neither.
func findEnvelopeFields(wanted []envelopeField, envelope *connect.Schema) ([]foundField, error) {
	var found []foundField
	for _, w := range wanted {
		var f foundField
		var ok bool
		if w.parent != "" {
			parent, exists := field.Path{w.parent}.In(envelope, false)
			if !exists || !parent.IsOf(connect.TypeStruct) {
				return nil, fmt.Errorf("the change event has no struct %q to take %q from", w.parent, w.name)
			}
			f.parent = &parent
			f.getter, ok = field.Path{w.parent, w.name}.In(envelope, false)
		}
		if !ok {
			f.getter, ok = field.Path{w.name}.In(envelope, false)
		}
		if !ok {
			continue
		}
		if f.Name = w.as; envelope != nil {
			f.Schema = field.Basics(f.getter.Schema)
			f.Schema.Optional = true
		} else if f.path = (field.Path{w.name}); w.parent != "" {
			f.path = field.Path{w.parent, w.name}
		}
		found = append(found, f)
	}
	return found, nil
}

// envelopePlan unwraps the events of one schema, or those without any.
type envelopePlan struct {
	before, after imagePlan
	op            field.Getter
	headers       []foundField
	// oldRoute is the old row's route.by.field, without its default.
	oldRoute  field.Getter
	connector field.Getter
}

// lacksOldRoute reports whether a delete may have lost its route.by.field. For a column that the
// database did not log, Debezium gives null, or "" if the column is NOT NULL.
func (p *envelopePlan) lacksOldRoute(event connect.Value) bool {
	if strings.TrimSpace(stringOrEmpty(p.oldRoute.Get(event))) != "" {
		return false
	}
	connector := stringOrEmpty(p.connector.Get(event))
	logsWholeRows := connector == "mysql" || connector == "mariadb"
	return !logsWholeRows || p.before.row.Get(event).IsNull()
}

func stringOrEmpty(v connect.Value) string {
	if v.Type() != connect.TypeString {
		return ""
	}
	return v.Text()
}

// operation returns "" for an event that names none.
func (p *envelopePlan) operation(event connect.Value) string { return stringOrEmpty(p.op.Get(event)) }

func (p *envelopePlan) addHeaders(record *connect.Record, event connect.Value) {
	if len(p.headers) > 0 {
		record.Headers = withRoom(record.Headers, len(p.headers))
	}
	for i := range p.headers {
		h := &p.headers[i]
		if value := h.get(event); !value.IsNull() || h.path == nil || h.path.IsIn(event) {
			record.Headers = append(record.Headers, connect.Header{Key: h.Name, Value: connect.NewData(h.Schema, value)})
		}
	}
}

func errNoRoute(column string) error {
	return fmt.Errorf("route.by.field: the row has no STRING column %q", column)
}

func errNoOldRoute(column string) error {
	return fmt.Errorf("route.by.field: the deleted row has no value in column %q, so its topic is unknown. "+
		"In PostgreSQL, set the table's REPLICA IDENTITY to FULL, and give every row a value. To pass the deletes that are already written, "+
		"use errors.tolerance=all with a dead letter queue, and remove their rows by hand", column)
}

// imagePlan makes a record of an event's row before or after the change.
type imagePlan struct {
	row field.Getter
	// route is nil without route.by.field.
	route  *field.Getter
	editor field.Editor
}

func (x *extractNewRecordState) plan(envelope *connect.Schema) (*envelopePlan, error) {
	p := new(envelopePlan)
	p.op, _ = field.Path{"op"}.In(envelope, false)
	p.connector, _ = field.Path{"source", "connector"}.In(envelope, false)
	p.oldRoute, _ = field.Path{"before", x.routeBy}.In(envelope, false)
	var err error
	if p.headers, err = findEnvelopeFields(x.headers, envelope); err != nil {
		return nil, err
	}
	if err := x.planImage(&p.after, envelope, "after"); err != nil {
		return nil, err
	}
	return p, x.planImage(&p.before, envelope, "before")
}

func (x *extractNewRecordState) planImage(p *imagePlan, envelope *connect.Schema, name string) error {
	var found bool
	if p.row, found = (field.Path{name}).In(envelope, false); !found || !p.row.IsOf(connect.TypeStruct) {
		return fmt.Errorf("the change event has no struct %q: only those of relational databases can be unwrapped", name)
	}
	if x.routeBy != "" {
		route, found := field.Path{x.routeBy}.In(p.row.Schema, x.useDefaults)
		if !found || !route.IsOf(connect.TypeString) {
			return errNoRoute(x.routeBy)
		}
		p.route = &route
	}

	p.editor.Required = !x.keepsOptional || x.deletes == deleteToMarkedRow || len(x.fields) > 0
	if x.deletes == deleteToMarkedRow {
		p.editor.UseDefaults = x.useDefaults
		deleted := connect.StringValue(strconv.FormatBool(name == "before"))
		if err := p.editor.Insert(field.Path{"__deleted"}, &optionalStringSchema, constant(deleted)); err != nil {
			return err
		}
	}
	added, err := findEnvelopeFields(x.fields, envelope)
	if err != nil {
		return err
	}
	for _, f := range added {
		err := p.editor.Insert(field.Path{f.Name}, f.Schema, func(record *connect.Record, _ connect.Value) (connect.Value, error) {
			// While its row is edited, the record still holds the event, already decoded.
			_, event, err := record.Value.Decode(context.Background())
			return f.get(event), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
