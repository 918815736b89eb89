package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/canonical"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

// auditedTable is a table, and the columns that match its rows to records.
type auditedTable struct {
	// table is nil if it does not exist.
	*table
	// key is empty for appends. Those are matched by their content if kafkaData is nil.
	key       bq.Schema
	kafkaData *bq.FieldSchema
	// compared holds the columns that make a row's content.
	compared bq.Schema
	// overflows says that it has the overflow column, so that no field lacks a place.
	overflows bool
}

func (a *auditor) auditedTable(ctx context.Context, id tableID) (*auditedTable, error) {
	if t := a.audited[id.String()]; t != nil {
		return t, nil
	}
	found, err := a.tables.read(ctx, id)
	t := &auditedTable{table: found}
	switch {
	case errors.Is(err, errNoTable):
		a.audit.Note("The table " + id.String() + " does not exist.")
	case err != nil:
		return nil, err
	default:
		if err := a.chooseColumns(t); err != nil {
			return nil, fmt.Errorf("the rows of table %v have nothing to match them to records by: %w", id, err)
		}
	}
	a.audited[id.String()] = t
	return t, nil
}

func (a *auditor) chooseColumns(t *auditedTable) error {
	c, schema := a.config, t.meta.Schema
	var dataColumn *bq.FieldSchema
	if c.kafkaDataColumn != "" {
		dataColumn = row.Find(schema, c.rows.ColumnName(c.kafkaDataColumn))
	}
	if dataColumn != nil && row.Find(dataColumn.Schema, "partition") != nil && row.Find(dataColumn.Schema, "offset") != nil {
		t.kafkaData = dataColumn
	}
	switch {
	case !c.keyed():
	case c.upsertMethod != upsertByCDC:
		t.key = bq.Schema{row.Find(schema, c.rows.ColumnName(c.keyColumn))}
	case len(t.primaryKey()) == 0:
		return errors.New("it has no primary key, which upsertMethod=CDC needs")
	default:
		for _, name := range t.primaryKey() {
			t.key = append(t.key, row.Find(schema, name))
		}
	}
	if slices.Contains(t.key, nil) {
		return errors.New("it has no column for the key; see kafkaKeyFieldName")
	}

	if t.overflows = c.rows.Overflow != "" && row.Find(schema, c.rows.ColumnName(c.rows.Overflow)) != nil; t.overflows {
		if !c.upsert && t.kafkaData == nil {
			return errors.New("any field may be in its overflow column, so its content is not compared; kafkaDataFieldName would add each record's place in Kafka")
		}
		a.audit.Note(fmt.Sprintf("The rows of %v were counted, and their content was not compared, since any field may be in the overflow column.", t.id))
		schema = nil
	}
	for _, column := range schema {
		if !canonical.Comparable(column) {
			a.audit.Note(fmt.Sprintf("The %s column %s of %v was not compared, since BigQuery rewrites its values.", column.Type, column.Name, t.id))
		} else if column != dataColumn {
			t.compared = append(t.compared, column)
		}
	}
	if p := t.meta.TimePartitioning; p != nil && p.Expiration > 0 {
		a.audit.Note(fmt.Sprintf("The partitions of %v expire after %v, and their rows then count as missing: see --since.", t.id, p.Expiration))
	}
	return nil
}

func (a *auditor) Scan(ctx context.Context, name string, visit func(connect.AuditRow) error) error {
	t := a.audited[name]
	if t.table == nil {
		return nil
	}
	if err := a.outwaitStaleness(ctx, a.audit.Log, t.table, a.began); err != nil {
		return err
	}
	return a.scan(ctx, t.table, t.meta.Schema, func(values map[string]bq.Value) error { return visit(a.describe(t, t.stored(values))) })
}
