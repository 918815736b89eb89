package bigquery

import (
	"crypto/sha256"
	"fmt"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/canonical"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// spelledRow is a row, as it is stored or as its record says, in canonical text.
type spelledRow struct {
	// columns lacks those of which a record says nothing.
	columns map[string]string
	// origin is zero if the row has no Kafka data.
	origin connect.Origin
}

func (c *config) canonicalReader() canonical.Reader {
	o := c.rowOptions()
	return canonical.Reader{ColumnName: o.ColumnName, TimestampUnit: o.TimestampUnit.Length(), Losses: canonical.Losses{
		UnknownFields: o.IgnoreUnknown, ArrayNulls: o.ArrayNulls == row.ArrayNullsDropped, SpecialFloats: o.ReplaceSpecialFloats,
		ToFloat: o.Decimal == row.DecimalFloat || o.VariableDecimal == row.DecimalFloat, ToScale: o.RoundDecimals,
		OutOfRangeTimes: o.ClampTimes, Nanoseconds: o.TruncateTimes,
	}}
}

// said spells the draft. If the table lacks a column for it, the row has all the others.
func (a *auditor) said(t *auditedTable) (said spelledRow, lacking error) {
	said.columns = make(map[string]string)
	for i, part := range a.draft.shape.Parts {
		value, reader := a.draft.values[i], a.reader
		fields := []canonical.Field{{Name: part.Column, Schema: part.Schema, Value: value}}
		switch {
		case part.Column == "":
			fields = canonical.Fields(part.Schema, value)
		case row.Find(a.tables.pseudoColumns, part.Column) != nil:
			continue
		case part.Column == a.config.kafkaDataColumn && t.kafkaData != nil:
			data := value.Fields()
			said.origin = originOf(data[0].Text(), data[1].Int(), data[2].Int())
			continue
		}
		if part.Role != row.Content {
			reader.InKey, reader.Losses = true, canonical.Losses{}
		}
		// A key that replaces fields of the value comes after it.
		for _, field := range fields {
			column, err := reader.Column(t.meta.Schema, field)
			if column != nil {
				said.columns[column.Name], err = reader.Said(column, field.Schema, field.Value)
				if a.config.upsert && part.Role == row.Content && a.config.placeholder.Is(field.Value) {
					said.columns[column.Name] = connect.KeptValue + said.columns[column.Name]
				}
			}
			if err != nil {
				lacking = err
			}
		}
	}
	return said, lacking
}

func (t *auditedTable) stored(values map[string]bq.Value) spelledRow {
	stored := spelledRow{columns: make(map[string]string, len(values))}
	for _, column := range t.meta.Schema {
		stored.columns[column.Name] = canonical.Stored(column, values[column.Name])
	}
	if t.kafkaData != nil {
		data, _ := values[t.kafkaData.Name].(map[string]bq.Value)
		member := func(name string) bq.Value {
			if c := row.Find(t.kafkaData.Schema, name); c != nil {
				return data[c.Name]
			}
			return nil
		}
		topic, _ := member("topic").(string)
		stored.origin = originOf(topic, member("partition"), member("offset"))
	}
	return stored
}

// originOf returns the zero origin for Kafka data that is null or incomplete.
func originOf(topic string, partition, offset any) connect.Origin {
	topic, _, _ = strings.Cut(topic, sqlgen.EraMark)
	return connect.ParseOrigin(topic, fmt.Sprint(partition), fmt.Sprint(offset))
}

func (a *auditor) describe(t *auditedTable, r spelledRow) connect.AuditRow {
	described := connect.AuditRow{Fields: make(map[string]string, len(t.compared))}
	for _, c := range t.compared {
		if text, given := r.columns[c.Name]; text != "" {
			described.Fields[c.Name] = text
		} else if !given && c.DefaultValueExpression != "" {
			described.Fields[c.Name] = connect.AnyValue
		}
	}
	var place string
	if r.origin.TopicPartition != nil {
		if place = fmt.Sprintf("%s+%d+%d", r.origin.Topic, r.origin.Partition, r.origin.Offset); !a.moved && !a.config.upsert {
			described.Origin = r.origin
		}
	}
	if len(t.key) == 0 {
		if described.Key = place; t.kafkaData == nil {
			described.Key = connect.ContentKey
		}
		return described
	}

	key := make([]string, len(t.key))
	for i, c := range t.key {
		key[i] = r.columns[c.Name]
	}
	if described.Key = strings.Join(key, ", "); !a.config.upsert {
		if described.Item = place; place == "" {
			described.Item = t.digest(described.Fields)
		}
	}
	return described
}

// digest stands for a row's content, where nothing else tells the rows of a key apart.
func (t *auditedTable) digest(fields map[string]string) string {
	hash := sha256.New()
	for _, c := range t.compared {
		if c.DefaultValueExpression == "" {
			_, _ = fmt.Fprintln(hash, fields[c.Name]) // A hash takes anything.
		}
	}
	return string(hash.Sum(nil)[:16])
}
