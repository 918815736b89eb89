package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

var cdcStrategy = connect.Strategy{
	Name:      "cdc",
	Guarantee: connect.ExactlyOnce,
	Protocol:  connect.Repeatable,
	Keyed:     true,
	Truncates: true,
	Doc:       "Each change carries its record's rank as its sequence number, and BigQuery keeps the highest for each primary key.",
}

const (
	changeTypeColumn     = "_CHANGE_TYPE"
	changeSequenceColumn = "_CHANGE_SEQUENCE_NUMBER"
)

func changeColumns() bq.Schema {
	return bq.Schema{{Name: changeTypeColumn, Type: bq.StringFieldType}, {Name: changeSequenceColumn, Type: bq.StringFieldType}}
}

// cdcMapping makes each record a change to the row of its key.
//
// A primary key cannot lie inside a RECORD, so the key's fields are columns of
// their own, and replace the value's fields of the same names. A key without
// fields goes to the column kafkaKeyFieldName.
type cdcMapping struct {
	recordColumns
	// deletesRows says that tombstones are not passed over.
	deletesRows bool
	// The shapes are indexed by whether the key has fields, which a missing schema does not tell.
	upserts, deletes [2]shapes
}

func newCDCMapping(config *config) *cdcMapping {
	return &cdcMapping{recordColumns: newRecordColumns(config), deletesRows: config.delete}
}

func newCDCTask(c *core) connect.SinkTask {
	m := newCDCMapping(c.config)
	policy := c.config.destinationPolicy()
	policy.describe = m.describe
	policy.options.AllNullable = true // A delete has no values but the key.
	policy.pseudoColumns = changeColumns()
	tables := c.newTables(policy)
	deleting := &cdcMapping{recordColumns: m.recordColumns, deletesRows: true}
	return &cdcTask{
		defaultStreamTask: &defaultStreamTask{
			core:    c,
			encoder: &encoder{core: c, tables: tables, format: row.Proto, mapping: m.draft, admit: m.admit},
			// A delete is skipped while there is no table, so it must not overtake the record that creates it.
			ordered: true,
		},
		deleter: &encoder{core: c, tables: tables, format: row.Proto, mapping: deleting.draft},
	}
}

var (
	errNullKey    = errors.New("the key is null, so it names no row")
	errUnnamedKey = errors.New("the key has no fields, and kafkaKeyFieldName names no column for it")
)

func errNoPrimaryKey(id tableID) error {
	return fmt.Errorf("upsertMethod=CDC needs table %v to have a primary key: add one on the columns of the record's key", id)
}

func (m *cdcMapping) draft(ctx context.Context, record *connect.Record, d *draft) error {
	valueSchema, value, err := record.Value.Decode(ctx)
	if err != nil || record.Truncation || value.IsNull() && !m.deletesRows {
		return err
	}
	keySchema, key, err := record.Key.Decode(ctx)
	keyPart, form := row.Part{Schema: keySchema, Overrides: true, Role: row.PrimaryKey}, 0
	switch {
	case err != nil:
		return err
	case key.IsNull():
		return errNullKey
	case hasFields(key):
		form = 1
	case m.config.keyColumn == "":
		return errUnnamedKey
	default:
		keyPart.Column = m.config.keyColumn
	}

	change := "UPSERT"
	if value.IsNull() {
		change = "DELETE"
		d.shape = m.deletes[form].get(nil, keySchema, func(_, _ *connect.Schema) *shape {
			return withChange(&shape{Shape: row.Shape{Partial: true}}, keyPart)
		})
	} else {
		d.shape = m.upserts[form].get(valueSchema, keySchema, func(value, key *connect.Schema) *shape {
			return withChange(m.shape(value, key), keyPart)
		})
		m.fill(d, record, value, key)
	}
	d.text = appendHex(d.text[:0], int64(record.Origin.Rank()))
	d.values = append(d.values, key, connect.StringValue(change), connect.SharedStringValue(d.text))
	return nil
}

var stringSchema = &connect.Schema{Type: connect.TypeString}

// keyFromEnd is the position of the key among the parts that withChange adds last.
const keyFromEnd = 3

func withChange(s *shape, key row.Part) *shape {
	s.Parts = append(s.Parts, key,
		row.Part{Column: changeTypeColumn, Schema: stringSchema}, row.Part{Column: changeSequenceColumn, Schema: stringSchema})
	return s
}

func appendHex(dst []byte, n int64) []byte {
	for shift := 60; shift >= 0; shift -= 4 {
		dst = append(dst, "0123456789ABCDEF"[n>>shift&0xF])
	}
	return dst
}

func (m *cdcMapping) describe(s *shape, columns bq.Schema) (*bq.TableMetadata, error) {
	meta, err := m.config.describeDestination(s, columns)
	if err != nil {
		return nil, err
	}
	keyColumns, err := m.options.Columns(&row.Shape{Parts: s.Parts[len(s.Parts)-keyFromEnd:][:1]})
	if err != nil {
		return nil, err
	}
	key := new(bq.PrimaryKey)
	for _, column := range keyColumns {
		if column.Repeated || column.Type == bq.RecordFieldType {
			return nil, &row.Error{Column: column.Name, Reason: "a primary key cannot have a RECORD or REPEATED column"}
		}
		key.Columns = append(key.Columns, column.Name)
	}
	meta.TableConstraints = &bq.TableConstraints{PrimaryKey: key}
	if m.config.partitionColumn == "" {
		meta.TimePartitioning = nil // The time of a row's last change is of no use to a query.
	}
	if m.config.maxStaleness > 0 {
		meta.Labels = stalenessLabels(m.config.maxStaleness)
	}
	return meta, nil
}

// admit requires the key's fields to be the table's primary key. Were they
// more, distinct keys would share a row; were they fewer, a delete would miss.
func (m *cdcMapping) admit(t *table, d *draft) error {
	primary := t.primaryKey()
	if len(primary) == 0 {
		return errNoPrimaryKey(t.id)
	}

	members, matched, null := 0, 0, ""
	at := len(d.values) - keyFromEnd
	visitFields(d.shape.Parts[at], d.values[at], func(field string, v connect.Value) {
		members++
		name := m.config.rows.ColumnName(field)
		if i := slices.IndexFunc(primary, func(column string) bool { return strings.EqualFold(column, name) }); i >= 0 {
			if matched++; v.IsNull() {
				null = primary[i]
			}
		}
	})
	switch {
	case members != len(primary) || matched != members:
		return connect.Lasting(fmt.Errorf("the record's key does not have the fields of the primary key of table %v, which are %s: "+
			"change the primary key, or send such records to another table", t.id, strings.Join(primary, ", ")))
	case null != "":
		return &row.Error{Column: null, Reason: "it is part of the primary key, and the record's key has null for it"}
	}
	return m.config.refuseUnchanged(t, d) // An UPSERT replaces every column.
}

func (t *table) primaryKey() []string {
	if constraints := t.meta.TableConstraints; constraints != nil && constraints.PrimaryKey != nil {
		return constraints.PrimaryKey.Columns
	}
	return nil
}
