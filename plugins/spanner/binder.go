package spanner

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lockstep/lockstep/connect/changedata"
)

// binder fits fields to tables' columns. It keeps its buffers from row to row.
type binder struct {
	config *config
	// cells holds the values of the row at hand, by the position of their columns.
	cells []cell
	names []string
	// last holds the previous row's columns, so that rows with the same columns can share them.
	last []string
}

type cell struct {
	// field is nil if the record has nothing for the column.
	*field
	// encoded is nil too if the column is to keep what it has.
	encoded *structpb.Value
}

func (c cell) isKept() bool { return c.field != nil && c.encoded == nil }

func (c cell) isStamp() bool { return c.field != nil && c.source == fromCommit }

func unavailable(field string, t *table) error {
	return fmt.Errorf("field %.140q, for table %s: %w", field, t.name, changedata.ErrUnavailable)
}

// bind's error is the record's fault, unless the table is out of date.
func (b *binder) bind(t *table, fields []field, tombstone bool) (row, error) {
	b.cells = append(b.cells[:0], make([]cell, len(t.columns))...)
	for i := range fields {
		if err := b.place(t, &fields[i]); err != nil {
			return row{}, err
		}
	}
	for _, c := range t.key {
		// A default is evaluated anew for each attempt, so only an insertion can rely on one.
		implied := !tombstone && (c.generated || c.defaulted && b.config.mode == modeInsert)
		if b.cells[c.position].isKept() {
			return row{}, unavailable(c.name, t)
		}
		if b.cells[c.position].encoded == nil && !implied {
			return row{}, fmt.Errorf("the record has nothing for column %s, which is in the primary key of table %s", c.name, t.name)
		}
	}

	columns := t.columns
	r := row{table: t, values: &structpb.ListValue{Values: make([]*structpb.Value, 0, len(fields))}}
	if tombstone {
		r.action, columns = deletion, t.key
	} else if i := slices.IndexFunc(b.cells, cell.isKept); i >= 0 {
		r.action, r.keptField = amendment, b.cells[i].name
	}
	// An update mutation must set to null the columns that a replace mutation would clear.
	clears := r.action == amendment && b.config.mode == modeReplace
	b.names = b.names[:0]
	for _, c := range columns {
		value := b.cells[c.position].encoded
		if clears && b.cells[c.position].field == nil && !c.generated && !c.defaulted {
			value = structpb.NewNullValue()
		}
		if value != nil {
			r.values.Values, b.names = append(r.values.Values, value), append(b.names, c.name)
			r.bytes += sizeOf(value) + len(c.name)
		}
	}
	if r.bytes > maxRowBytes {
		return row{}, fmt.Errorf("the row has about %d bytes, which is more than a commit can hold", r.bytes)
	}
	if !tombstone {
		if b.last == nil || !slices.Equal(b.last, b.names) {
			b.last = append([]string{}, b.names...)
		}
		r.columns, r.stampedKey = b.last, b.stampedKey(t)
	}
	return r, nil
}

func (b *binder) stampedKey(t *table) string {
	if !slices.ContainsFunc(t.key, func(c *tableColumn) bool { return b.cells[c.position].isStamp() }) {
		return ""
	}
	key := []byte(t.name)
	for _, c := range t.key {
		value := b.cells[c.position].encoded
		if value == nil && !c.generated {
			return "" // Its default tells the rows apart, or else the insertion is refused.
		}
		key = fmt.Appendf(key, " %#v", value.AsInterface())
	}
	return string(key)
}

func (b *binder) place(t *table, f *field) (err error) {
	c := t.column(f.name)
	if f.source == fromBareKey {
		if c, err = b.bareKeyColumn(t); err != nil {
			return err
		}
	}
	// A journal stores what the record said, placeholder included. Any other table mirrors the source's row.
	kept := b.config.placeholder.Is(f.value) && !b.config.isJournal(t)
	switch {
	case kept && (c == nil || b.config.mode == modeInsert):
		return unavailable(f.name, t)
	case kept:
		if b.cells[c.position].field == nil {
			b.cells[c.position].field = f
		}
		return nil
	case c == nil && f.value.IsNull() && f.source != fromCommit:
		return nil // Nothing is lost.
	case c == nil:
		return fmt.Errorf("table %s has no column for field %.140q; add one, drop the field, or set auto.evolve=true", t.name, f.name)
	}

	if err := b.config.checkInferred(t, c, f); err != nil {
		return err
	}
	var value *structpb.Value
	if f.source == fromCommit {
		value = structpb.NewStringValue(commitTimestamp)
	} else if value, err = c.convert(f.schema, f.value); err != nil {
		return fmt.Errorf("column %s of table %s is %s: %w", c.name, t.name, c.typ, err)
	}
	switch taken := b.cells[c.position]; {
	case taken.encoded == nil:
		b.cells[c.position] = cell{f, value}
	case taken.source == fromCommit, f.value.IsNull() && taken.source != f.source:
	case !proto.Equal(taken.encoded, value):
		// Letting the key win could merge rows that differ in the value.
		return fmt.Errorf("the record has two different values for column %s of table %s; see pk.mode if one is its key", c.name, t.name)
	}
	return nil
}

func (b *binder) bareKeyColumn(t *table) (found *tableColumn, err error) {
	count := 0
	for _, c := range t.key {
		if !c.generated && c != t.column(b.config.timestampColumn) {
			found = c
			count++
		}
	}
	if count != 1 {
		return nil, fmt.Errorf("the key has no fields, and table %s has %d key columns; name the key's in pk.fields", t.name, count)
	}
	return found, nil
}

// sizeOf returns an upper bound for a value's size in a request.
func sizeOf(value *structpb.Value) int {
	size := 16 + len(value.GetStringValue())
	for _, elem := range value.GetListValue().GetValues() {
		size += sizeOf(elem)
	}
	return size
}
