package field

import (
	"cmp"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
)

// plan builds structs of one schema from those of another.
type plan struct {
	schema  *connect.Schema
	columns []column
	values  *arena.Slab[connect.Value]
}

// column says where one field of the new struct comes from.
type column struct {
	// from is the field's position in the old struct, unless it is new.
	from     int
	isNew    bool
	fallback connect.Value
	// change is nil for a field that is copied.
	change Func
}

func (p *plan) build(record *connect.Record, value connect.Value) (connect.Value, error) {
	if value.IsNull() {
		return value, nil
	}
	old, fields := value.Fields(), p.values.Take(len(p.columns))
	for i := range p.columns {
		c := &p.columns[i]
		var v connect.Value
		if !c.isNew {
			if v = old[c.from]; v.IsNull() {
				v = c.fallback
			}
		}
		if c.change != nil {
			var err error
			if v, err = c.change(record, v); err != nil {
				return v, inField(p.schema.Fields[i].Name, err)
			}
			if f := &p.schema.Fields[i]; v.IsNull() && !f.Schema.Optional && f.Schema.Default.IsNull() {
				return v, Errorf("Invalid value: null used for required field: %q, schema type: %v", f.Name, f.Schema.Type)
			}
		}
		fields[i] = v
	}
	return connect.StructValue(fields...), nil
}

func (e *Editor) planRoot(schema *connect.Schema) (*plan, error) {
	// The defaults that it builds live as long as their schemas.
	defer func(recycled arena.Arena) { e.arena = recycled }(e.arena)
	e.arena = arena.Arena{}
	if e.Required {
		schema = Basics(schema)
	}
	return e.planStruct(&e.root, false, schema)
}

func (e *Editor) planStruct(parent *edit, whole bool, old *connect.Schema) (*plan, error) {
	p := &plan{schema: old, values: &e.arena.Values}
	var fields []connect.Field
	add := func(child *edit, f connect.Field, c column) (err error) {
		if child != nil {
			if f.Schema, c.change, err = e.planField(child, whole || child.keep, f.Schema); err != nil {
				return err
			}
			f.Name = cmp.Or(child.rename, f.Name)
		}
		fields, p.columns = append(fields, f), append(p.columns, c)
		return nil
	}

	for i, f := range old.Fields {
		child, stays := parent.child(f.Name, whole)
		if !stays {
			continue
		}
		if err := add(child, f, column{from: i, fallback: Fallback(f.Schema, e.UseDefaults)}); err != nil {
			return nil, err
		}
	}
	for _, child := range parent.children {
		var err error
		switch _, exists := old.FieldIndex(child.name); {
		case child.addition != nil && (!exists || !child.addition.overwrites):
			err = add(child, connect.Field{Name: child.name}, column{isNew: true})
		case child.addsWithin && !exists:
			empty := connect.Field{Name: child.name, Schema: &connect.Schema{Type: connect.TypeStruct, Optional: true}}
			if err = add(child, empty, column{isNew: true}); err == nil {
				c := &p.columns[len(p.columns)-1]
				c.change = startingFrom(connect.StructValue(), c.change)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if slices.Equal(fields, old.Fields) {
		return p, nil
	}
	return p, p.reshape(fields, !parent.addsWithin)
}

// reshape gives the plan a schema with other fields. A default can be edited
// like any value, unless that takes a record.
func (p *plan) reshape(fields []connect.Field, keepDefault bool) (err error) {
	old := p.schema
	p.schema = Basics(old)
	p.schema.Optional, p.schema.Fields = old.Optional, fields
	if keepDefault {
		p.schema.Default, err = p.build(nil, old.Default)
	}
	return cmp.Or(CheckNames(fields), err)
}

func (e *Editor) planField(field *edit, whole bool, old *connect.Schema) (*connect.Schema, Func, error) {
	switch {
	case field.addition != nil:
		return field.addition.schema, field.addition.value, nil
	case field.conversion != nil:
		schema, convert, err := field.conversion(old)
		if err != nil {
			return nil, nil, inField(field.name, err)
		}
		return schema, convert, nil
	case len(field.children) == 0:
		return old, nil, nil
	case old.Type != connect.TypeStruct:
		return nil, nil, noFieldsIn(field.name, old.Type)
	}
	p, err := e.planStruct(field, whole, old)
	if err != nil {
		return nil, nil, inField(field.name, err)
	}
	return p.schema, p.build, nil
}

func startingFrom(value connect.Value, change Func) Func {
	return func(record *connect.Record, _ connect.Value) (connect.Value, error) { return change(record, value) }
}
