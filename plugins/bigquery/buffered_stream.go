package bigquery

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

var bufferedStreamStrategy = connect.Strategy{
	Name:      "buffered_stream",
	Guarantee: connect.ExactlyOnce,
	Protocol:  connect.TwoPhase,
	Doc:       "Rows wait unseen in Storage Write streams, and are flushed once a fenced offset commit has decided them.",
}

// bufferedStreamTask appends exactly once.
type bufferedStreamTask struct {
	*core
	encoder *encoder
	stage   *stage
}

var _ connect.TwoPhaseTask = (*bufferedStreamTask)(nil)

func newBufferedStreamTask(c *core) connect.SinkTask {
	t := &bufferedStreamTask{
		core:    c,
		encoder: c.newAppendEncoder(row.Proto),
		stage:   c.newStage(),
	}
	t.stage.pipelines = true
	return t
}

// Batching is small, so that a batch stays in the processor's cache. A busy task does not wait for each reply.
func (t *bufferedStreamTask) Batching() connect.Batching {
	return connect.Batching{MaxRecords: 2500, MaxBytes: 1 << 20, RetryBackoff: t.config.retryBackoff()}
}

func (t *bufferedStreamTask) Staging() connect.Staging {
	staging := connect.Staging{Interval: t.config.stageInterval, NoteItemBytes: noteTagBytes}
	if t.config.batchMode {
		staging.Interval = time.Duration(t.config.commitSeconds) * time.Second
	}
	return staging
}

func (t *bufferedStreamTask) Write(ctx context.Context, batch *connect.Batch) error {
	rows, err := t.encoder.encode(ctx, batch)
	if err != nil {
		return err
	}
	defer rows.release()
	return t.stage.write(ctx, rows)
}

func (t *bufferedStreamTask) Prepare(ctx context.Context) (connect.Token, error) {
	ends, err := t.stage.prepare(ctx)
	if len(ends) == 0 {
		return "", err
	}
	return newToken(tokenPart{Flush: ends}).encode()
}

func (t *bufferedStreamTask) Discard(context.Context) { t.stage.discard() }

func (t *bufferedStreamTask) Close(ctx context.Context) error {
	t.stage.discard()
	return t.core.Close(ctx)
}
