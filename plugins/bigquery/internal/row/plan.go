package row

import (
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// plan is what a schema settles about writing its values to a column.
type plan struct {
	// schema is nil for schemaless data.
	schema  *connect.Schema
	meaning logical.Type
	// scale is that of a Decimal, if it has one.
	scale    int64
	hasScale bool
	shortcut shortcut
	// fallback stands in for null. Only a schema that allows no null has one.
	fallback connect.Value

	// fields lead from the members of a struct to their columns. A map that
	// fills a record has one for each column instead.
	fields []binding
	// elem is for the elements of an array, or the entries of a map, in a REPEATED column.
	elem *plan
	// boxed says that elem is that of a [boxRecord].
	boxed bool
}

// binding leads from a named value to its column, which is nil if the table has none.
type binding struct {
	name   string
	column *column
	plan   *plan
	// void says that the value holds no data.
	void bool
}

// schemaless is the plan that leaves everything to the value.
var schemaless = new(plan)

func (l *Layout) compile(shape *Shape) *Encoder {
	e := &Encoder{options: l.options, root: l.root, partial: shape.Partial}
	if l.options.Overflow != "" {
		e.overflow = l.bind(l.root, l.options.Overflow, nil)
	}
	// A column belongs to the first part that claims it.
	for _, overrides := range []bool{true, false} {
		for i, part := range shape.Parts {
			if part.Overrides != overrides {
				continue
			}
			step := step{part: i, spread: part.Column == "", overrides: overrides, key: part.Role != Content, overflows: l.options.overflows(part)}
			if step.spread {
				step.plan = l.planItem(l.root, part.Schema)
			} else {
				step.binding = l.bind(l.root, part.Column, part.Schema)
			}
			e.steps = append(e.steps, step)
		}
	}
	return e
}

func (l *Layout) bind(parent *column, name string, s *connect.Schema) binding {
	b := binding{name: name, column: parent.member(name, l.options), void: isVoid(s, 0)}
	switch {
	case s == nil:
		b.plan = schemaless
	case b.column == nil:
	case b.column.Repeated && isCollection(s):
		b.plan = l.planRepeated(b.column, s)
	default:
		b.plan = l.planItem(b.column, s)
	}
	return b
}

func (l *Layout) planRepeated(c *column, s *connect.Schema) *plan {
	p := &plan{schema: s}
	switch {
	case c.proto != protoMessage:
		p.elem = l.planItem(c, s.Elem)
	case s.Type == connect.TypeMap:
		p.elem = l.planItem(c, entryRecord(s))
	case isCollection(s.Elem), c.box != nil && mayBeBoxed(s.Elem):
		p.elem, p.boxed = l.planItem(c, boxRecord(s.Elem)), true
	default:
		p.elem = l.planItem(c, s.Elem)
	}
	return p
}

// planItem plans for a single value of a column. It follows the column's
// members, so a cyclic schema does not keep it going.
func (l *Layout) planItem(c *column, s *connect.Schema) *plan {
	if s == nil {
		return schemaless
	}
	p := &plan{schema: s, meaning: logical.Of(s)}
	if p.meaning.Kind == logical.Decimal && s.Type == connect.TypeBytes {
		p.scale, p.hasScale = intParameter(s, "scale")
	}
	if !s.Optional {
		p.fallback = s.Default
	}
	if c.proto != protoMessage {
		p.shortcut = l.shortcutFor(c, p)
		return p
	}
	fields := s.Fields
	if p.hasScale {
		fields = decimalRecord.Fields
	}
	for _, field := range fields {
		p.fields = append(p.fields, l.bind(c, field.Name, field.Schema))
	}
	if s.Type == connect.TypeMap {
		// A map can fill a record by its keys, so its values may go to any member.
		for _, member := range c.members {
			p.fields = append(p.fields, l.bind(c, member.Name, s.Elem))
		}
	}
	return p
}

func intParameter(s *connect.Schema, name string) (n int64, ok bool) {
	text, _ := s.Parameter(name)
	n, err := strconv.ParseInt(text, 10, 32)
	return n, err == nil
}
