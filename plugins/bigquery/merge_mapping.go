package bigquery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/merge"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// mergeMapping makes each record a row of its destination, followed by the
// columns of [sqlgen.Bookkeeping]. So a row that the destination would refuse is
// found when it is staged, and not by a MERGE that fails for all its neighbours.
type mergeMapping struct {
	recordColumns
	stage              *jobStage
	values, tombstones shapes

	// admitted is the last table and shape whose key was found to fit.
	admitted struct {
		table *table
		shape *shape
	}
}

var bookkeepingParts = func() []row.Part {
	integer := &connect.Schema{Type: connect.TypeInt64}
	boolean := &connect.Schema{Type: connect.TypeBoolean}
	instant := &connect.Schema{Type: connect.TypeInt64, Name: connect.LogicalTimestamp}
	return []row.Part{
		{Column: sqlgen.BatchColumn, Schema: stringSchema},
		{Column: sqlgen.TopicColumn, Schema: stringSchema},
		{Column: sqlgen.PartitionColumn, Schema: integer},
		{Column: sqlgen.OffsetColumn, Schema: integer},
		{Column: sqlgen.TimeColumn, Schema: instant},
		{Column: sqlgen.TombstoneColumn, Schema: boolean},
		{Column: sqlgen.DeadlineColumn, Schema: instant},
		{Column: sqlgen.TruncationColumn, Schema: boolean},
		{Column: sqlgen.UnchangedColumn},
	}
}()

var truncationShape = &shape{Shape: row.Shape{Parts: bookkeepingParts, Partial: true}}

func (m *mergeMapping) draft(ctx context.Context, record *connect.Record, d *draft) error {
	if record.Truncation {
		d.shape = truncationShape
		m.fillBookkeeping(d, d.now)
		return nil
	}
	valueSchema, value, err := record.Value.Decode(ctx)
	if err != nil || value.IsNull() && !m.config.delete {
		return err
	}
	var keySchema *connect.Schema
	var key connect.Value
	if m.config.keyColumn != "" {
		keySchema, key, err = record.Key.Decode(ctx)
	}
	switch {
	case err != nil:
		return err
	case !m.config.keyed():
	case key.IsNull():
		return errNullKey
	case key.Type() == connect.TypeMap && keySchema != nil:
		key = sortedMap(key)
	}
	at := record.Timestamp
	if at.IsZero() {
		if at = d.now; m.config.mergesByRecordDay() && !value.IsNull() {
			return errNoTimestamp
		}
	}

	if value.IsNull() {
		d.shape = m.tombstones.get(nil, keySchema, func(_, key *connect.Schema) *shape {
			parts := []row.Part{m.keyPart(key)}
			return &shape{Shape: row.Shape{Parts: append(parts, bookkeepingParts...), Partial: true}}
		})
		d.values = append(d.values, key)
	} else {
		d.shape = m.values.get(valueSchema, keySchema, func(value, key *connect.Schema) *shape {
			s := m.shape(value, key)
			s.Parts = append(s.Parts, bookkeepingParts...)
			return s
		})
		m.fill(d, record, value, key)
	}
	m.fillBookkeeping(d, at)
	return nil
}

// fillBookkeeping leaves the unchanged columns, which come last, to [mergeMapping.admit]: only the table tells their positions.
func (m *mergeMapping) fillBookkeeping(d *draft, at time.Time) {
	origin := d.record.Origin
	d.values = append(d.values, connect.StringValue(m.stage.Batch),
		connect.StringValue(origin.Topic), connect.Int64Value(int64(origin.Partition)), connect.Int64Value(int64(origin.Rank())),
		connect.Int64Value(at.UnixMilli()), connect.BoolValue(d.shape.Partial), connect.Int64Value(m.stage.deadline.UnixMilli()),
		connect.BoolValue(d.record.Truncation), connect.Value{})
}

// sortedMap gives equal maps equal rows: a map with a schema is stored as an array of entries.
// Maps within the key keep their order, since sorted ones would not match the rows that tables already hold.
func sortedMap(key connect.Value) connect.Value {
	text := func(v connect.Value) string {
		encoded, _ := connect.AppendJSON(nil, nil, v, connect.JSONFormat{})
		return string(encoded)
	}
	entries := slices.Clone(key.Entries())
	slices.SortFunc(entries, func(a, b connect.Entry) int { return strings.Compare(text(a.Key), text(b.Key)) })
	return connect.MapValue(entries...)
}

func (m *mergeMapping) admit(t *table, d *draft) error {
	if d.record.Truncation {
		return nil
	}
	if m.config.mergesByRecordDay() && !t.takesDecorator() {
		return fmt.Errorf("bigQueryMessageTimePartitioning needs table %v to be partitioned by the day of ingestion", t.id)
	}
	if !m.config.keyed() {
		if m.config.lastRecordWins() {
			return m.config.refuseUnchanged(t, d)
		}
		return nil
	}
	if err := m.admitKey(t, d); err != nil || !m.config.upsert {
		return err
	}
	if err := m.config.omitUnchanged(t, d, m.config.unavailableAsNull || !changesKey(d.record)); err != nil || len(d.omitted) == 0 {
		return err
	}
	positions := make([]connect.Value, len(d.omitted))
	for i, position := range d.omitted {
		positions[i] = connect.Int64Value(int64(position))
	}
	d.values[len(d.values)-1] = connect.ArrayValue(positions...)
	return nil
}

// admitKey stops the task at a key that its table's key column would not hold
// field for field. It runs before any evolution could change that column.
func (m *mergeMapping) admitKey(t *table, d *draft) error {
	if m.admitted.table == t && m.admitted.shape == d.shape {
		return nil
	}
	at := len(d.values) - len(bookkeepingParts) - 1
	part, key := d.shape.Parts[at], d.values[at]
	stored := row.Find(t.meta.Schema, m.options.ColumnName(part.Column))
	switch {
	case stored == nil && !m.options.IgnoreUnknown && (m.config.evolution.Add || len(t.meta.Schema) == 0):
		return nil // It is about to be added.
	case stored == nil:
		return fmt.Errorf("table %v has no column %q for the key: add it, or correct kafkaKeyFieldName", t.id, part.Column)
	case part.Schema == nil, key.Type() == connect.TypeMap && !stored.Repeated:
		return m.admitFields(t, stored, key) // Each such key has fields of its own.
	}
	wanted, err := m.options.Columns(&row.Shape{Parts: []row.Part{part}})
	if err != nil {
		return err
	}
	if len(wanted) == 0 {
		return &row.Error{Column: stored.Name, Reason: "the key has no fields, so it names no row"}
	}
	if err := merge.CheckKey(stored, wanted[0]); err != nil {
		return fmt.Errorf("table %v: %w", t.id, err)
	}
	m.admitted.table, m.admitted.shape = t, d.shape
	return nil
}

// admitFields is [mergeMapping.admitKey] for a key whose fields no schema tells.
func (m *mergeMapping) admitFields(t *table, stored *bq.FieldSchema, key connect.Value) error {
	if stray := strayField(stored, key, m.options); stray != "" {
		return fmt.Errorf("table %v: %w", t.id, merge.KeyChange(fmt.Sprintf("column %q has no field %q", stored.Name, stray)))
	}
	if m.config.partialKeys {
		return nil
	}
	if missing := missingField(stored, key, m.options); missing != "" {
		return fmt.Errorf("table %v: %w. If the producer only leaves out fields that are null, set allowMissingKeyFields=true", t.id,
			merge.KeyChange(fmt.Sprintf("a key lacks the field %q of column %q", missing, stored.Name)))
	}
	return nil
}

// missingField returns the name of a member, at any depth of a RECORD column, for which a map has no entry.
func missingField(column *bq.FieldSchema, v connect.Value, options *row.Options) string {
	if v.Type() != connect.TypeMap || column.Type != bq.RecordFieldType || column.Repeated {
		return ""
	}
	entries := v.Entries()
	for _, member := range column.Schema {
		i := slices.IndexFunc(entries, func(entry connect.Entry) bool {
			return entry.Key.Type() == connect.TypeString && strings.EqualFold(options.ColumnName(entry.Key.Text()), member.Name)
		})
		if i < 0 {
			return member.Name
		}
		if missing := missingField(member, entries[i].Value, options); missing != "" {
			return missing
		}
	}
	return ""
}

// strayField returns the name of an entry, at any depth of a map, that a RECORD column has no place for.
func strayField(column *bq.FieldSchema, v connect.Value, options *row.Options) string {
	if v.Type() != connect.TypeMap || column.Type != bq.RecordFieldType {
		return ""
	}
	for _, entry := range v.Entries() {
		if entry.Key.Type() != connect.TypeString {
			continue // The encoder refuses it.
		}
		member := row.Find(column.Schema, options.ColumnName(entry.Key.Text()))
		if member == nil {
			return entry.Key.Text()
		}
		if stray := strayField(member, entry.Value, options); stray != "" {
			return stray
		}
	}
	return ""
}
