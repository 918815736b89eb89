package bigquery

import (
	"context"
	"errors"
	"fmt"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/merge"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// scan passes visit some columns of each row. It runs a query, since a table's own
// rows lack those that are still in its streaming buffer.
func (c *core) scan(ctx context.Context, t *table, columns bq.Schema, visit func(map[string]bq.Value) error) error {
	scan := sqlgen.Scan{
		Table: sqlgen.TableOf(c.clients.table(t.id), t.meta.Schema), Columns: columns,
		PartitionColumn: merge.PartitionColumn(t.meta), FilterRequired: t.meta.RequirePartitionFilter,
	}
	rows, err := job.Read(ctx, c.clients.bigquery, scan.Statement(), t.meta.Location)
	for err == nil {
		var values map[string]bq.Value
		if err = rows.Next(&values); err == nil {
			if err := visit(values); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, iterator.Done) {
		return nil
	}
	return classify(fmt.Errorf("read the rows of table %v: %w", t.id, err))
}
