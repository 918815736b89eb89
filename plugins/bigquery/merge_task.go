package bigquery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	bq "cloud.google.com/go/bigquery"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/merge"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

var mergeStrategy = connect.Strategy{
	Name:      "merge",
	Guarantee: connect.ExactlyOnce,
	Protocol:  connect.TwoPhase,
	Keyed:     true,
	Truncates: true,
	Doc:       "Rows wait in an intermediate table, and a MERGE whose job ID follows from the decided stage applies them once.",
}

// mergeTask upserts and deletes. It stages through the intermediate tables'
// default streams, which need no quota and leave rows open to DML at once.
type mergeTask struct {
	*defaultStreamTask
	rules merge.Rules

	stage jobStage
	// shares is empty until the stage has rows, or is about to.
	shares map[job.Target]*merge.Share
	days   stageDays
	// outdated has the destinations whose schemas are to be read again.
	outdated map[tableID]bool
	// unprunable has the tables for which the log has said that mergePartitionIsStable does nothing.
	unprunable []tableID
}

var _ connect.TwoPhaseTask = (*mergeTask)(nil)

func newMergeTask(c *core) connect.SinkTask {
	t := &mergeTask{rules: merge.Rules{
		Upsert:              c.config.upsert,
		RecordDay:           c.config.mergesByRecordDay(),
		StablePartition:     c.config.stablePartition,
		RealTimeView:        c.config.realTimeViewSuffix != "",
		IntermediateDataset: c.config.intermediateDataset,
		IntermediateSuffix:  row.Sanitize(c.config.intermediateSuffix),
	}}
	if c.config.keyed() {
		t.rules.KeyColumn = c.config.rows.ColumnName(c.config.keyColumn)
	}
	t.shares, t.outdated = make(map[job.Target]*merge.Share), make(map[tableID]bool)
	m := &mergeMapping{recordColumns: newRecordColumns(c.config), stage: &t.stage}
	policy := c.config.destinationPolicy()
	policy.pseudoColumns, policy.options.ReservedPrefix = sqlgen.Bookkeeping(), sqlgen.ReservedPrefix
	t.defaultStreamTask = &defaultStreamTask{
		core:    c,
		encoder: &encoder{core: c, tables: c.newTables(policy), format: row.Proto, mapping: m.draft, admit: m.admit},
	}
	return t
}

// Batching is large, since the task waits a round trip for each batch.
func (t *mergeTask) Batching() connect.Batching {
	return connect.Batching{MaxRecords: 10_000, RetryBackoff: t.config.retryBackoff()}
}

func (t *mergeTask) Staging() connect.Staging {
	// A stage without an end could not be told from a dead task's.
	staging := connect.Staging{Interval: 24 * time.Hour, MaxRecords: int(max(t.config.mergeRecords, 0)), WindUp: jobWindUp, NoteItemBytes: noteTagBytes}
	if t.config.batchMode {
		staging.Interval = time.Duration(t.config.commitSeconds) * time.Second
	} else if ms := t.config.mergeIntervalMs; ms > 0 {
		const year = 365 * 24 * time.Hour
		staging.Interval = time.Duration(min(ms, year.Milliseconds())) * time.Millisecond
	}
	return staging
}

func (t *mergeTask) Write(ctx context.Context, batch *connect.Batch) error {
	if t.dropEmptyShares(); len(t.shares) == 0 {
		t.stage, t.days = t.newJobStage(t.Staging().Interval), make(stageDays)
	}
	t.readOutdated(ctx, batch)
	rows, err := t.encoder.encode(ctx, batch)
	if err != nil {
		return err
	}
	defer rows.release()
	if err := t.reserve(ctx, rows); err != nil {
		return err
	}
	return rows.send(ctx, t.config.concurrency, t.append)
}

func (t *mergeTask) dropEmptyShares() {
	maps.DeleteFunc(t.shares, func(_ job.Target, share *merge.Share) bool { return share.Rows == 0 })
}

// readOutdated reads a batch's tables side by side, as the encoder would one after another. Errors are left to that.
func (t *mergeTask) readOutdated(ctx context.Context, batch *connect.Batch) {
	var reads errgroup.Group
	reads.SetLimit(t.config.concurrency)
	for i := 0; i < len(batch.Records) && len(t.outdated) > 0; i++ {
		topic := batch.Records[i].Topic
		if i > 0 && topic == batch.Records[i-1].Topic {
			continue
		}
		if id, err := t.router.route(topic); err == nil && t.outdated[id] {
			delete(t.outdated, id)
			reads.Go(func() error {
				_, err := t.encoder.tables.read(ctx, id)
				return err
			})
		}
	}
	_ = reads.Wait()
}

func (t *mergeTask) receipt(shares []merge.Share) *merge.Receipt {
	return &merge.Receipt{Stage: t.stage.Stage, Rules: t.rules, Shares: shares}
}

// reserve gives each of a batch's tables a share of the stage, and an intermediate table.
func (t *mergeTask) reserve(ctx context.Context, rows *rowBatch) error {
	added := make(map[*table]*merge.Share)
	for _, set := range rows.sets {
		if set.rows.Len() == 0 {
			continue
		}
		target := jobTarget(set.table)
		version, err := merge.Version(t.env.Group, target, set.table.meta.Schema)
		if err != nil {
			return err
		}
		if share := t.shares[target]; share == nil {
			added[set.table] = &merge.Share{Target: target, Version: version}
		} else if share.Version != version {
			return connect.ErrStageFull // A MERGE reads one intermediate table.
		}
	}

	if t.rules.RecordDay {
		if err := t.days.admit(rows); err != nil {
			return err
		}
	}

	var providing errgroup.Group
	providing.SetLimit(t.config.concurrency)
	for destination, share := range added {
		providing.Go(func() error {
			_, err := t.provide(ctx, *share, destination)
			return err
		})
	}
	if err := providing.Wait(); err != nil {
		return err
	}
	for destination, share := range added {
		t.shares[share.Target] = share
		if id := destination.id; t.rules.StablePartition && merge.PartitionColumn(destination.meta) == "" && !slices.Contains(t.unprunable, id) {
			t.unprunable = append(t.unprunable, id)
			t.env.Log.Warn("a setting has no effect", "reason", "mergePartitionIsStable needs a table that is partitioned by a column", "table", id.String())
		}
	}
	return nil
}

func (t *mergeTask) provide(ctx context.Context, share merge.Share, destination *table) (*bq.TableMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	receipt := t.receipt(nil)
	intermediate, err := receipt.Provide(ctx, t.clients.bigquery, share, destination.meta.Schema)
	if err == nil && t.rules.RealTimeView {
		err = t.keepRealTimeView(ctx, receipt, share, destination, intermediate.Schema)
	}
	return intermediate, classify(err)
}

// append stages a set. The MERGE takes each record once, so an append may be repeated.
func (t *mergeTask) append(ctx context.Context, set *rowSet) error {
	share := t.shares[jobTarget(set.table)]
	share.ChangeData = share.ChangeData || set.hasChangeData
	intermediate := t.receipt(nil).Intermediate(t.clients.bigquery, *share)
	to := tableID{Project: intermediate.ProjectID, Dataset: intermediate.DatasetID, Table: intermediate.TableID}
	err := repeatInDoubt(func() error { return t.sendTo(ctx, to, set) })
	share.Rows += int64(set.rows.Len() - len(set.pending) - len(set.failures))

	stale, ok := errors.AsType[*staleError](err)
	if !ok {
		return err
	}
	// The table is new, or someone has dropped it. If rows went with it, the publisher will miss them.
	meta, err := t.provide(ctx, *share, set.table)
	if err != nil {
		return err
	}
	if err := t.clients.confirmDenial(ctx, to, stale.err); err != nil {
		return err
	}
	if err = fmt.Errorf("intermediate table %v: %w", to, stale.err); time.Since(meta.CreationTime) < maxMetadataLag {
		return connect.Retriable(err)
	}
	return err
}

// Prepare sends nothing, as the rows are durable already. If the token is never
// decided, a stage after their deadline clears them.
func (t *mergeTask) Prepare(ctx context.Context) (connect.Token, error) {
	if t.dropEmptyShares(); len(t.shares) == 0 {
		return "", nil
	}
	if err := t.stage.checkAge(); err != nil {
		return "", err
	}
	defer t.Discard(ctx)
	var shares []merge.Share
	for _, target := range slices.SortedFunc(maps.Keys(t.shares), job.Target.Compare) {
		shares = append(shares, *t.shares[target])
	}
	return newToken(tokenPart{Merge: t.receipt(shares)}).encode()
}

// Discard also forgets the destinations' schemas, so that within a stage all
// tasks move to the same intermediate table, which is the one that a view reads.
func (t *mergeTask) Discard(context.Context) {
	for _, share := range t.shares {
		id := tableID{Project: t.stage.Project, Dataset: share.Dataset, Table: share.Table}
		t.encoder.tables.forget(id)
		t.outdated[id] = true
	}
	clear(t.shares)
}
