package spanner

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
	"github.com/lockstep/lockstep/plugins/spanner/internal/column"
)

// typeFor returns the type of a new column for a field.
func (c *config) typeFor(f *field) column.Type {
	switch pin := c.pins.Of(f.name); {
	case f.source == fromCommit:
		return column.Timestamp
	case f.schema != nil:
		return column.For(f.schema, f.value)
	case pin != "":
		return pin.Type()
	case f.isKey() || slices.ContainsFunc(c.keyFields, sameName(f.name)):
		return column.InferKey(f.value) // Not by the batch, or a stray key would give a type that no key can have.
	case f.sample != nil:
		return column.Infer(f.sample)
	}
	var alone infer.Sample
	alone.AddField(f.value, nil)
	return column.Infer(&alone)
}

// attachSamples gives each schemaless field the values that it has throughout the batch, among the records for one table.
func (e *encoder) attachSamples(ctx context.Context, t *target, fields []field) {
	if !slices.ContainsFunc(fields, func(f field) bool { return f.source == fromValue && f.schema == nil }) {
		return
	}
	if t.sample == nil {
		t.sample = new(infer.Sample)
		for i := range e.batch {
			record := &e.batch[i]
			if name, _ := e.config.tableFor(record.Topic); name.folded() != t.name.folded() {
				continue
			}
			// A record's errors are reported when its own turn comes.
			if schema, value, err := record.Value.Decode(ctx); err == nil && schema == nil {
				t.sample.Add(value, nil)
			}
		}
	}
	for i := range fields {
		if member := t.sample.Member(fields[i].name); member != nil {
			fields[i].sample = &member.Sample
		}
	}
}

var paddedNumber = regexp.MustCompile(`^(\+|-?0)\d+$`)

// checkInferred refuses text such as a postal code or a telephone number in a column that may have been made for numbers like it.
// INT64 is inferred only for a key, where "007" would take the row of 7.
func (c *config) checkInferred(t *table, to *tableColumn, f *field) error {
	if f.schema != nil || f.value.Type() != connect.TypeString || !c.create && !c.evolve {
		return nil
	}
	mayBeInferred := to.typ == column.Numeric || to.typ == column.Int64 && slices.Contains(t.key, to)
	if mayBeInferred && c.pins.Of(to.name) == "" && paddedNumber.MatchString(f.value.Text()) {
		return fmt.Errorf("column %s of table %s is %s, and would drop the text's leading zero or plus; "+
			"use a STRING column, or name this one in schemaless.column.types", to.name, t.name, to.typ)
	}
	return nil
}
