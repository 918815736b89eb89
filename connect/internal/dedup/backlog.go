package dedup

import (
	"context"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// measureInterval is how stale a task's idea of the backlog may get. It does not see what the others deposit meanwhile.
const measureInterval = time.Second

// Backlog returns how many of the topic's offsets are not emitted.
// Transactions' markers and aborted records count too.
func (t *Topic) Backlog(ctx context.Context) (int64, error) {
	starts, err := t.consumer.StartOffsets(ctx, t.partitions...)
	if err != nil {
		return 0, err
	}
	ends, err := t.consumer.EndOffsets(ctx, kafka.ReadUncommitted, t.partitions...)
	if err != nil {
		return 0, err
	}
	var backlog int64
	for _, p := range t.partitions {
		at, _, err := t.stored(p)
		if err != nil {
			return 0, err
		}
		backlog += max(ends[p]-max(at.next, starts[p]), 0)
	}
	return backlog, nil
}

// Valve keeps one task from staging while the backlog is at its cap. Messages then wait in their own system.
type Valve struct {
	topic *Topic
	log   *slog.Logger

	backlog  int64
	measured time.Time
}

// Valve returns one for a task.
func (t *Topic) Valve(log *slog.Logger) *Valve { return &Valve{topic: t, log: log} }

// Passed counts items that the task is staging.
func (v *Valve) Passed(items int) { v.backlog += int64(items) }

// AwaitRoom returns once more may be deposited.
func (v *Valve) AwaitRoom(ctx context.Context) (err error) {
	config := v.topic.config
	if v.backlog < config.maxBacklog && time.Since(v.measured) < measureInterval {
		return nil
	}
	for warned := false; ; warned = true {
		if v.backlog, err = v.topic.Backlog(ctx); err != nil {
			return err
		}
		if v.measured = time.Now(); v.backlog < config.maxBacklog {
			return nil
		}
		if !warned {
			v.log.Warn("taking no more messages until the staged ones are emitted; see staging.max.backlog", "topic", config.Topic, "backlog", v.backlog)
		}
		if err := retry.Sleep(ctx, measureInterval); err != nil {
			return err
		}
	}
}
