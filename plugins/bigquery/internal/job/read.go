package job

import (
	"context"

	"cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// Read runs a statement that can be repeated, and so needs no [Series]. No result comes from the cache.
func Read(ctx context.Context, client *bigquery.Client, statement sqlgen.Statement, location string) (*bigquery.RowIterator, error) {
	query := client.Query(statement.SQL)
	query.Parameters, query.Location, query.DisableQueryCache = statement.Parameters, location, true
	return query.Read(ctx)
}

// FirstRow is [Read] for one row. It returns iterator.Done if the statement selects none.
func FirstRow(ctx context.Context, client *bigquery.Client, statement sqlgen.Statement, location string) (values []bigquery.Value, err error) {
	rows, err := Read(ctx, client, statement, location)
	if err == nil {
		err = rows.Next(&values)
	}
	return values, err
}
