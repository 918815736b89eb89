package bigquery

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// omitUnchanged finds the columns for which a draft's value has Debezium's placeholder. If
// their stored values can be kept, it has the draft omit them. Otherwise it refuses the row.
func (c *config) omitUnchanged(t *table, d *draft, canKeep bool) (refusal error) {
	if d.shape.Partial {
		return nil
	}
	visitFields(d.shape.Parts[0], d.values[0], func(field string, v connect.Value) {
		if refusal != nil || !holdsPlaceholder(&c.placeholder, v) {
			return
		}
		switch column := row.Find(t.meta.Schema, c.rows.ColumnName(field)); {
		case c.rows.Overflow != "" && d.shape.isSchemaless(): // Its earlier value may be in the overflow, which is replaced whole.
			refusal = errUnavailable(strings.Clone(field))
		case column == nil: // The table is about to get it, or it is ignored.
		case canKeep && c.placeholder.Is(v) && sqlgen.MayBeUnchanged(column):
			d.omitted = append(d.omitted, slices.Index(t.meta.Schema, column))
		default:
			refusal = errUnavailable(column.Name)
		}
	})
	return refusal
}

func errUnavailable(column string) error {
	return &row.Error{Column: column, Reason: changedata.ErrUnavailable.Error(), Cause: changedata.ErrUnavailable}
}

// refuseUnchanged is for the modes in which a row can only be replaced whole.
func (c *config) refuseUnchanged(t *table, d *draft) error { return c.omitUnchanged(t, d, false) }

// holdsPlaceholder looks into structs and maps too, such as the "after" of a whole change event.
func holdsPlaceholder(p *changedata.Placeholder, v connect.Value) bool {
	switch v.Type() {
	case connect.TypeStruct:
		return slices.ContainsFunc(v.Fields(), func(field connect.Value) bool { return holdsPlaceholder(p, field) })
	case connect.TypeMap:
		return p.Is(v) || slices.ContainsFunc(v.Entries(), func(e connect.Entry) bool { return holdsPlaceholder(p, e.Value) })
	default:
		return p.Is(v)
	}
}

// changesKey reports whether a record is the second half of an update to a primary key. Its
// earlier values are those of another key, whose row another task may have deleted already.
func changesKey(record *connect.Record) bool {
	return slices.ContainsFunc(record.Headers, func(h connect.Header) bool { return h.Key == "__debezium.oldkey" })
}
