package bigquery

import (
	"context"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

var defaultStreamStrategy = connect.Strategy{
	Name:      "default_stream",
	Guarantee: connect.AtLeastOnce,
	Protocol:  connect.Repeatable,
	Doc:       "Rows go to each table's default Storage Write stream, so a record that is written again is stored twice.",
}

// defaultStreamTask writes rows that are visible at once.
type defaultStreamTask struct {
	*core
	encoder *encoder
	ordered bool
}

func newDefaultStreamTask(c *core) connect.SinkTask {
	return &defaultStreamTask{core: c, encoder: c.newAppendEncoder(row.Proto)}
}

func (t *defaultStreamTask) Batching() connect.Batching {
	return connect.Batching{Concurrency: t.config.concurrency, Ordered: t.ordered, RetryBackoff: t.config.retryBackoff()}
}

func (t *defaultStreamTask) Write(ctx context.Context, batch *connect.Batch) error {
	rows, err := t.encoder.encode(ctx, batch)
	if err != nil {
		return err
	}
	defer rows.release()
	return rows.send(ctx, 1, t.send)
}

func (t *defaultStreamTask) send(ctx context.Context, set *rowSet) error {
	return t.sendTo(ctx, set.target.decorated(), set)
}

func (t *defaultStreamTask) sendTo(ctx context.Context, to tableID, set *rowSet) error {
	a, err := t.clients.connections.take(ctx, to.defaultStream(), set.table.layout)
	if err != nil {
		return err
	}
	defer t.clients.connections.put(a)
	return set.drain(ctx, appendLimit, func(ctx context.Context, rows []int) ([]int, error) {
		faults, err := a.append(ctx, set, rows, nil)
		if len(faults) > 0 {
			return a.isolate(set, rows, faults)
		}
		return nil, err
	})
}
