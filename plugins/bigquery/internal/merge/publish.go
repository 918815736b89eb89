package merge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// Publisher merges stages. It is safe for concurrent use.
type Publisher struct {
	Client *bigquery.Client
	Log    *slog.Logger
	// Parallel is how many tables are merged at once.
	Parallel int
	// Garbage tells which other stages' rows may be cleared.
	Garbage func(ctx context.Context) sqlgen.Garbage
	// UnavailableAsNull lets a column that was left unchanged, and has no earlier value, be null.
	UnavailableAsNull bool
}

// clearTimeout bounds how long tidying can hold up the next stage.
const clearTimeout = time.Minute

// Publish merges each share of a stage, unless that has been done.
func (p Publisher) Publish(ctx context.Context, receipt Receipt) job.Outcome {
	// One answer serves all tables. An older one only leaves more rows.
	garbage := sync.OnceValue(func() sqlgen.Garbage {
		ctx, cancel := context.WithTimeout(ctx, clearTimeout)
		defer cancel()
		return p.Garbage(ctx)
	})
	return job.PublishAll(receipt.Shares, p.Parallel, func(share Share) error {
		// After a crash here the job runs on, and the successor finds it by its ID.
		merge := receipt.Series(p.Client, p.Log, "merge", share.Target)
		merge.Next = func(ctx context.Context) (job.Spec, error) { return p.plan(ctx, receipt, share) }
		if err := merge.Run(ctx); err != nil {
			return err
		}

		// A crash here leaves merged rows, which the successor clears. A failure
		// leaves them to the first stage after their deadline.
		if err := p.clear(ctx, receipt, share, garbage); err != nil {
			p.Log.WarnContext(ctx, "merged rows stay in their intermediate table for now", "table", share.Table, "error", err)
		}
		return nil
	})
}

// plan returns the MERGE for the tables as they are now. If it would not apply
// the whole share, it abandons the share, so that its records are read again.
func (p Publisher) plan(ctx context.Context, receipt Receipt, share Share) (job.Spec, error) {
	intermediate, destination := receipt.Intermediate(p.Client, share), receipt.Table(p.Client, share.Target)
	staged, err := intermediate.Metadata(ctx)
	if err != nil {
		return job.AbandonIfMissing(err, "the-intermediate-table-is-gone")
	}
	stored, err := destination.Metadata(ctx)
	if err != nil {
		return job.AbandonIfMissing(err, "the-destination-is-gone")
	}
	stagedKey, storedKey := sqlgen.Field(staged.Schema, receipt.KeyColumn), sqlgen.Field(stored.Schema, receipt.KeyColumn)
	if receipt.KeyColumn != "" && (stagedKey == nil || storedKey == nil || CheckKey(storedKey, stagedKey) != nil) {
		return job.Abandon("the-key-column-has-changed"), nil
	}
	// The table must not expire while restarts try a MERGE that keeps failing.
	if err := renew(ctx, intermediate, staged); err != nil {
		return nil, fmt.Errorf("renew the intermediate table: %w", err)
	}

	merge := sqlgen.Merge{
		Batch:           sqlgen.Batch{Intermediate: sqlgen.TableOf(intermediate, staged.Schema), ID: receipt.Batch, ChangeData: share.ChangeData},
		Destination:     sqlgen.TableOf(destination, stored.Schema),
		KeyColumn:       receipt.KeyColumn,
		Upsert:          receipt.Upsert,
		PartitionColumn: PartitionColumn(stored),
		FilterRequired:  stored.RequirePartitionFilter,
		RecordDay:       receipt.RecordDay && stored.TimePartitioning != nil && stored.TimePartitioning.Field == "",
	}
	var spanColumn string
	if receipt.StablePartition && sqlgen.Field(staged.Schema, merge.PartitionColumn) != nil {
		spanColumn = merge.PartitionColumn
	}
	census, err := job.FirstRow(ctx, p.Client, merge.Batch.Census(spanColumn), share.Location)
	if err != nil {
		return nil, fmt.Errorf("count the staged rows: %w", err)
	}
	merge.Census = sqlgen.ReadCensus(census)
	// Rows that are there now stay until the MERGE: those of a decided stage are
	// not garbage, and only a success, which has used up the job's ID, clears them.
	if merge.Census.Rows < share.Rows {
		return job.Abandon("the-staged-rows-are-gone"), nil
	}
	if err := p.checkForGaps(ctx, merge, share); err != nil {
		return nil, err
	}
	return job.Query(merge.Statement()), nil
}

// checkForGaps fails if the MERGE would store a null for a value that it was never given. The
// verdict holds until the MERGE, since only this stage can change the rows of its keys.
func (p Publisher) checkForGaps(ctx context.Context, merge sqlgen.Merge, share Share) error {
	gaps, possible := merge.Gaps()
	if !possible || p.UnavailableAsNull {
		return nil
	}
	values, err := job.FirstRow(ctx, p.Client, gaps, share.Location)
	if errors.Is(err, iterator.Done) {
		return nil
	} else if err != nil {
		return fmt.Errorf("look for the earlier values of unchanged columns: %w", err)
	}
	gap := merge.ReadGap(values)
	return connect.Lasting(fmt.Errorf("topic %s, partition %d, offset %d: column %q of table %s.%s: %w. To get past this record, "+
		"add its key's row to the table and restart the task, or set mergeUnavailableAsNull=true and have Debezium send the row again",
		gap.Topic, gap.Partition, connect.Rank(gap.Rank).Offset(), gap.Column, share.Dataset, share.Table, changedata.ErrUnavailable))
}

// PartitionColumn is empty for a table that is partitioned by ingestion time, or not at all.
func PartitionColumn(table *bigquery.TableMetadata) string {
	switch {
	case table.TimePartitioning != nil:
		return table.TimePartitioning.Field
	case table.RangePartitioning != nil:
		return table.RangePartitioning.Field
	default:
		return ""
	}
}

func (p Publisher) clear(ctx context.Context, receipt Receipt, share Share, garbage func() sqlgen.Garbage) error {
	ctx, cancel := context.WithTimeout(ctx, clearTimeout)
	defer cancel()
	batch := sqlgen.Batch{Intermediate: sqlgen.TableOf(receipt.Intermediate(p.Client, share), nil), ID: receipt.Batch}
	clearing := receipt.Series(p.Client, p.Log, "clear", share.Target)
	clearing.Next = func(context.Context) (job.Spec, error) {
		if receipt.RealTimeView {
			return job.Query(batch.ClearToWatermarks(garbage())), nil
		}
		return job.Query(batch.Clear(garbage())), nil
	}
	return clearing.Run(ctx)
}
