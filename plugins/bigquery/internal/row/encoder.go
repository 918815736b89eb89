package row

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// Encoder writes rows of one shape for one layout. It is safe for concurrent use.
type Encoder struct {
	options *Options
	root    *column
	steps   []step
	partial bool
	// overflow leads to the column of [Options.Overflow].
	overflow binding
}

// step writes one part of a row.
type step struct {
	binding
	part                              int
	spread, overrides, key, overflows bool
}

// mark is what has become of a column in the record being written.
type mark uint8

const (
	claimed mark = 1 << iota
	filled
	// pinned makes later values for the column no error, and drops them.
	pinned
)

// Append adds a row to b, given a value for each part of the shape. A part that
// is null fills no column. The columns at the positions in omitted are left out, and
// may be even if they are REQUIRED. On an error, which is an [*Error], b is unchanged.
func (e *Encoder) Append(b *Buffer, parts []connect.Value, omitted ...int) error {
	start := len(b.data)
	b.marks = b.marks[:0]
	if err := e.row(b, parts, omitted); err != nil {
		b.data = b.data[:start]
		return err
	}
	if b.format != Proto {
		b.data = b.data[:len(b.data)-1] // No comma follows a row.
	} else if len(e.root.defaulted) > 0 {
		b.noteBlanks(e.root)
	}
	b.ends = append(b.ends, len(b.data))
	return nil
}

// record is a record that is being written.
type record struct {
	*column
	// marks is where its members' marks start in the buffer's stack.
	marks int
	// claim is the mark that a column gets when a value is bound to it.
	claim mark
}

func (b *Buffer) pushRecord(c *column) record {
	r := record{column: c, marks: len(b.marks), claim: claimed}
	b.marks = append(b.marks, make([]mark, len(c.members))...)
	return r
}

// awaitsOne reports whether a column, which may be nil, takes a single value and has been given none.
func (b *Buffer) awaitsOne(r record, c *column) bool {
	return c != nil && !c.Repeated && b.marks[r.marks+c.index] == 0
}

func (b *Buffer) popRecord(r record) error {
	err := b.checkRequired(r)
	b.marks = b.marks[:r.marks]
	return err
}

func (b *Buffer) checkRequired(r record) error {
	for _, c := range r.required {
		if b.marks[r.marks+c.index]&filled == 0 {
			return &Error{Column: c.path, Reason: "it is REQUIRED, and the record has no value for it", Mismatch: true}
		}
	}
	return nil
}

func (e *Encoder) row(b *Buffer, parts []connect.Value, omitted []int) error {
	b.openJSON('{')
	r := b.pushRecord(e.root)
	for _, position := range omitted {
		b.marks[position] = claimed | filled | pinned
	}
	for i := range e.steps {
		step := &e.steps[i]
		b.inKey = step.key
		if r.claim = claimed; step.overrides {
			r.claim |= pinned
		}
		var err error
		switch v := parts[step.part]; {
		case !step.spread:
			err = e.member(b, r, &step.binding, v)
		case step.overflows && v.Type() == connect.TypeMap:
			err = e.membersAndOverflow(b, r, v)
		case v.Type() == connect.TypeStruct, v.Type() == connect.TypeMap:
			err = e.members(b, r, step.plan, v)
		case v.IsNull():
		case step.plan == schemaless:
			err = errNotMap
		default:
			err = errNotStruct
		}
		if err != nil {
			return err
		}
	}
	b.closeJSON('}')
	if e.partial {
		return nil
	}
	return b.checkRequired(r)
}

// members writes the fields of a struct, or the entries of a map, to the columns of their names.
func (e *Encoder) members(b *Buffer, r record, p *plan, v connect.Value) error {
	if p.schema != nil && p.schema.Type != v.Type() {
		return r.refuse("the value does not match its own schema")
	}
	if v.Type() == connect.TypeStruct {
		return e.fields(b, r, p, v.Fields())
	}
	next := 0
	for _, entry := range v.Entries() {
		if entry.Key.Type() != connect.TypeString {
			return r.refuse("a map can fill a record only if its keys are strings")
		}
		bound := binding{name: entry.Key.Text(), plan: p}
		if bound.column = r.memberNear(next, bound.name, e.options); bound.column != nil {
			if next = bound.column.index + 1; p != schemaless {
				bound = p.fields[bound.column.index]
			}
		}
		var err error
		switch c := bound.column; {
		case p == schemaless && b.awaitsOne(r, c) && c != e.overflow.column && c.isFor(bound.name) && b.takeSchemalessShortcut(c, entry.Value):
			b.marks[r.marks+c.index] = r.claim | filled
		case b.spill.open:
			err = e.memberOrSpill(b, r, &bound, entry)
		default:
			err = e.member(b, r, &bound, entry.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Encoder) fields(b *Buffer, r record, p *plan, values []connect.Value) error {
	if len(values) != len(p.fields) {
		return r.refuse("the value does not match its own schema")
	}
	for i, v := range values {
		bound := &p.fields[i]
		if c := bound.column; b.awaitsOne(r, c) && b.takeShortcut(c, bound.plan, v) {
			b.marks[r.marks+c.index] = r.claim | filled
		} else if err := e.member(b, r, bound, v); err != nil {
			return err
		}
	}
	return nil
}

func (e *Encoder) member(b *Buffer, r record, bound *binding, v connect.Value) error {
	c, isPlainContent := bound.column, bound.plan == schemaless && !b.inKey
	switch {
	case c != nil:
	case v.IsNull(), bound.void, e.options.IgnoreUnknown, isPlainContent && infer.IsEmpty(v):
		return nil
	default:
		return r.lacks(e.options.ColumnName(bound.name), bound.plan == schemaless)
	}
	if isPlainContent && c.takesForNull(v) {
		v = connect.Value{}
	}

	switch m := b.marks[r.marks+c.index]; {
	case m&pinned != 0:
		return nil
	case m != 0:
		return collision(c.path)
	case bound.plan == schemaless:
		if err := c.checkField(bound.name, v); err != nil {
			return err
		}
	}
	if v.IsNull() {
		if v = bound.plan.fallback; v.IsNull() {
			b.marks[r.marks+c.index] = r.claim
			return b.null(c)
		}
	}
	b.marks[r.marks+c.index] = r.claim | filled
	b.name(c)
	if c.Repeated {
		return e.repeated(b, c, bound.plan, v)
	}
	return e.item(b, c, bound.plan, v)
}

// lacks returns the error for a field without a column. If it has a schema, that tells later what is wrong with its name.
func (c *column) lacks(name string, judgesName bool) error {
	// The name is copied, since it may share the record's bytes.
	err := &Error{Column: strings.Clone(joinPath(c.path, name)), Reason: "the table has no such column", Mismatch: true}
	if fault := nameFault(name); judgesName && fault != "" {
		err.Reason += ", and " + fault
	}
	return err
}

func (e *Encoder) repeated(b *Buffer, c *column, p *plan, v connect.Value) error {
	b.openJSON('[')
	switch typed := p.elem != nil && p.schema.Type == v.Type(); {
	case v.Type() == connect.TypeMap && typed && c.proto == protoMessage:
		for _, entry := range v.Entries() {
			if err := e.tuple(b, c, p.elem, entry.Key, entry.Value); err != nil {
				return err
			}
		}
	case v.Type() == connect.TypeArray && (typed || p == schemaless):
		for _, elem := range v.Elems() {
			if err := e.element(b, c, p, elem); err != nil {
				return err
			}
		}
	default:
		return c.misfit(v)
	}
	b.closeJSON(']')
	return nil
}

func (e *Encoder) element(b *Buffer, c *column, array *plan, v connect.Value) error {
	switch {
	case array.boxed:
		return e.tuple(b, c, array.elem, v)
	case array == schemaless && c.box != nil && v.Type() != connect.TypeMap && (!c.inferred || e.options.ArrayNulls == ArrayNullsWrapped):
		return e.tuple(b, c, c.box, v)
	case v.IsNull() && e.options.ArrayNulls == ArrayNullsDropped && !b.inKey:
		return nil
	case v.IsNull():
		return c.refuse("a REPEATED column cannot hold null; set arrayNullHandlingMode to DROP, or for a new column to WRAP")
	case array == schemaless:
		return e.item(b, c, schemaless, v)
	}
	return e.item(b, c, array.elem, v)
}

func (e *Encoder) item(b *Buffer, c *column, p *plan, v connect.Value) error {
	switch {
	case b.takeShortcut(c, p, v):
		return nil
	case c.inferred && p == schemaless && !c.isOfKind(v):
		return c.misfit(v)
	case c.convert != nil:
		converted, err := c.convert(source{b, e.options, c, p}, v)
		if err == nil {
			b.scalar(c, converted)
		}
		return err
	case c.proto != protoMessage:
		return c.refuse("columns of type " + string(c.Type) + " cannot be written")
	case p.hasScale:
		return e.tuple(b, c, p, connect.Int64Value(p.scale), v)
	case v.Type() != connect.TypeStruct && v.Type() != connect.TypeMap:
		return c.misfit(v)
	}
	start, r := b.openRecord(c), b.pushRecord(c)
	if err := e.members(b, r, p, v); err != nil {
		return err
	}
	b.closeRecord(start)
	return b.popRecord(r)
}

// tuple writes a record that has no value of its own, such as a map's entry.
func (e *Encoder) tuple(b *Buffer, c *column, p *plan, values ...connect.Value) error {
	start, r := b.openRecord(c), b.pushRecord(c)
	if err := e.fields(b, r, p, values); err != nil {
		return err
	}
	b.closeRecord(start)
	return b.popRecord(r)
}

func (c *column) misfit(v connect.Value) error {
	return c.refuse(fmt.Sprintf("it is %s, which this %v value cannot become", describe(c.FieldSchema), v.Type()))
}
