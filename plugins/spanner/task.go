package spanner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/spanner/internal/client"
)

type task struct {
	config *config
	env    connect.SinkEnv
	db     *client.Client
	tables *tables
	pace   *pace
	// fence is nil unless the user wants exactly once.
	fence *fence
	// owned holds the pairs of table and topic that [task.claimTables] has let through.
	owned sync.Map
}

type fencedTask struct{ *task }

var _ connect.FencedTask = fencedTask{}

func (t fencedTask) Claim(ctx context.Context, partitions []*connect.TopicPartition) ([]int64, error) {
	positions, err := t.fence.claim(ctx, partitions)
	if err != nil {
		return nil, t.fence.explain(err)
	}
	return positions, nil
}

// prepare reports a missing database, table or permission before the first record arrives.
func (t *task) prepare(ctx context.Context) error {
	if err := checkDialect(ctx, t.db); err != nil {
		return err
	}
	if err := t.db.CheckWritable(ctx); err != nil {
		return fmt.Errorf("check that database %s may be written to: %w", t.config.database, err)
	}
	topics := t.env.Topics
	if !strings.Contains(t.config.tableFormat, topicPlaceholder) {
		topics = []string{""}
	}
	for _, topic := range topics {
		if _, err := t.tables.forTopic(ctx, topic); err != nil {
			return err
		}
	}
	if t.fence == nil {
		return nil
	}
	if err := t.checkListedTopics(); err != nil {
		return err
	}
	if err := t.fence.ensureTable(ctx, t.config); err != nil {
		return t.fence.explain(err)
	}
	return nil
}

func (t *task) Batching() connect.Batching {
	c := t.config
	return connect.Batching{MaxRecords: c.batchSize, Linger: c.linger, Concurrency: c.inFlight, Ordered: true, RetryBackoff: c.retryBackoff}
}

// Write stores no row after a bad record until the runtime has handled that record. Otherwise the
// fence would pass the record, and a crash or errors.tolerance=none would lose it.
func (t *task) Write(ctx context.Context, batch *connect.Batch) error {
	t.tables.session.Store(batch.Session)
	rows, bad, err := encode(ctx, t.tables, batch.Records)
	if err != nil {
		return err
	}
	if len(bad) > 0 {
		return holdBack(bad, rows)
	}
	if err := t.claimTables(ctx, rows); err != nil {
		return err
	}
	fenceCells := 0
	if t.fence != nil {
		fenceCells = len(batch.Ranges) * len(fenceColumns())
	}
	for len(rows) > 0 {
		next := untilSameKey(t.pace.cut(rows, fenceCells))
		err := t.commit(ctx, next)
		refusal, refused := errors.AsType[*client.RefusalError](err)
		switch {
		case err == nil:
			t.env.Count("commits", 1)
			t.pace.committed()
			rows = rows[len(next):]
			continue
		case !refused:
			return err
		}
		t.env.Count("commits_refused", 1)
		if len(next) == 1 {
			return t.blame(ctx, rows, refusal)
		}
		t.pace.refused(next, refusal)
	}
	return nil
}

func (t *task) commit(ctx context.Context, rows []row) error {
	if t.fence != nil {
		return t.fence.commit(ctx, t.config.mode, rows)
	}
	return t.db.Apply(ctx, mutations(t.config.mode, rows))
}

// blame reports the first row as a bad record, since Spanner refused it on its own, unless its table has changed.
func (t *task) blame(ctx context.Context, rows []row, refusal *client.RefusalError) error {
	was := rows[0].table
	now, err := t.tables.reload(ctx, was.name)
	switch {
	case err != nil:
		return err
	case !was.equal(now):
		return connect.Retriable(fmt.Errorf("table %s has changed: %w", was.name, refusal))
	case rows[0].action == truncation:
		// Skipping it as a bad record would keep rows that no longer exist at the source.
		return fmt.Errorf("empty table %s for the truncation at %v: %w. Delete its rows yourself, as with partitioned DML, and restart the task",
			was.name, rows[0].origin, refusal)
	case rows[0].action == amendment && refusal.RowNotFound():
		return holdBack(connect.RecordErrors{{Index: rows[0].index, Err: unavailable(rows[0].keptField, was)}}, rows[1:])
	}
	return holdBack(connect.RecordErrors{{Index: rows[0].index, Err: fmt.Errorf("write to table %s: %w", was.name, refusal)}}, rows[1:])
}

func holdBack(bad connect.RecordErrors, rows []row) connect.RecordErrors {
	for i := range rows {
		bad = append(bad, connect.RecordError{Index: rows[i].index, Err: connect.ErrHeldBack})
	}
	return bad
}

func (t *task) Close(ctx context.Context) error { return t.db.Close(ctx) }
