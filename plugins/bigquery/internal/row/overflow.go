package row

import (
	"errors"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// spill gathers the fields of a row that go to the overflow column.
type spill struct {
	// open is false within an array, which is stored whole in one place or the other.
	open bool
	// mismatches says that the table will not be changed, so that what it lacks is spilled too.
	mismatches bool
	// fields is a stack, with those of each record that is being written.
	fields []connect.Entry
}

// overflows reports whether a part's misfits go to the overflow column.
func (o *Options) overflows(part Part) bool {
	return o.Overflow != "" && part.Schema == nil && part.Column == "" && part.Role == Content
}

// Overflows reports whether [Encoder.AppendOverflowing] may take a row that [Encoder.Append] refuses.
func (e *Encoder) Overflows() bool {
	return slices.ContainsFunc(e.steps, func(s step) bool { return s.overflows })
}

// AppendOverflowing is [Encoder.Append] for a table that is to stay as it is: a field that has no column overflows too.
func (e *Encoder) AppendOverflowing(b *Buffer, parts []connect.Value, omitted ...int) error {
	b.spill.mismatches = true
	defer func() { b.spill.mismatches = false }()
	return e.Append(b, parts, omitted...)
}

// membersAndOverflow writes a row's fields, and then those that did not fit as one object.
func (e *Encoder) membersAndOverflow(b *Buffer, r record, v connect.Value) error {
	b.spill.open = true
	err := e.members(b, r, schemaless, v)
	spilled := b.spill.fields
	b.spill.open, b.spill.fields = false, nil
	if err != nil || len(spilled) == 0 {
		return err
	}
	return e.member(b, r, &e.overflow, connect.MapValue(spilled...))
}

// memberOrSpill takes back what a field has written if it does not fit. One within an object is spilled within an object of that name.
func (e *Encoder) memberOrSpill(b *Buffer, r record, bound *binding, field connect.Entry) error {
	c, data, marks, spilled := bound.column, len(b.data), len(b.marks), len(b.spill.fields)
	if c != nil && c == e.overflow.column {
		if !infer.IsEmpty(field.Value) {
			b.spill.fields = append(b.spill.fields, field)
		}
		return nil
	}
	var before mark
	if c != nil {
		before, b.spill.open = b.marks[r.marks+c.index], !c.Repeated
	}
	err := e.member(b, r, bound, field.Value)
	b.spill.open = true

	switch fault, _ := errors.AsType[*Error](err); {
	case err == nil && len(b.spill.fields) == spilled:
		return nil
	case err == nil:
		field.Value = connect.MapValue(slices.Clone(b.spill.fields[spilled:])...)
	case fault == nil, fault.Mismatch && !b.spill.mismatches:
		return err
	case c != nil:
		b.data, b.marks = b.data[:data], b.marks[:marks]
		b.marks[r.marks+c.index] = before
	}
	b.spill.fields = append(b.spill.fields[:spilled], field)
	return nil
}
