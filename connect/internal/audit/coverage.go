package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// An audit covers the records that the topics held when it began. It waits for a running connector to commit
// those, so that a busy one can pass, and one that has left records undelivered cannot.

// awaitCoverage notes what the audit covers. It returns once that is committed, or there is no use in waiting.
func (a *audit) awaitCoverage(ctx context.Context) error {
	a.Progress.Begin("Reading offsets", 0)
	held, err := a.held(ctx)
	if err != nil {
		return err
	}
	for _, r := range held {
		a.covered[*r.TopicPartition] = r.End
	}
	var total int64
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		halted, err := a.readStatuses(ctx)
		if err != nil || halted || time.Since(a.report.Time) >= a.Wait {
			return err
		}
		left, err := a.uncommitted(ctx, held)
		if err != nil || left == 0 || !a.hasMembers(ctx) {
			return err
		}
		if total == 0 {
			total = left
			a.Progress.Begin("Waiting for commits", total)
		}
		a.Progress.Show(total - left)
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// hasMembers reports whether any task is in the connector's group. If that cannot be told, the wait has its limit.
func (a *audit) hasMembers(ctx context.Context) bool {
	members, err := inTime(ctx, a.Patience, kafka.NewMember(a.client, a.definition.Consumer.Group, "audit").Members)
	return err != nil || len(members) > 0
}

var errFound = errors.New("a record was found")

// uncommitted counts the offsets that the connector has yet to commit, or returns zero if no record is among them.
func (a *audit) uncommitted(ctx context.Context, held []connect.OffsetRange) (left int64, _ error) {
	committed, err := a.committed(ctx)
	if err != nil {
		return 0, err
	}
	for _, r := range held {
		r.Start = max(r.Start, committed[kafka.NameOf(r.TopicPartition)].Offset)
		// Java's worker does not commit past the marker that ends a transaction.
		if left == 0 {
			if err := a.scan(ctx, a.client, r, func(*kafka.Record) error { return errFound }); err == nil {
				continue
			} else if !errors.Is(err, errFound) {
				return 0, fmt.Errorf("read topic %s, partition %d: %w", r.Topic, r.Partition, err)
			}
		}
		left += max(r.End-r.Start, 0)
	}
	return left, nil
}

// readStatuses reports the failures, and whether the connector or a task has failed or is paused.
func (a *audit) readStatuses(ctx context.Context) (halted bool, _ error) {
	if a.Statuses == nil {
		return false, nil
	}
	statuses, err := inTime(ctx, a.Patience, a.Statuses)
	if err != nil {
		return false, fmt.Errorf("read the connector's status: %w", err)
	}
	a.report.Failures = []Failure{}
	for _, s := range statuses {
		halted = halted || s.State == store.StateFailed || s.State == store.StatePaused
		if s.State != store.StateFailed {
			continue
		}
		cause, _, _ := strings.Cut(s.Trace, "\n")
		failure := Failure{Cause: a.report.quote(cause, 2*maxKeyBytes)}
		if s.IsTask {
			failure.Task = new(s.Task)
		}
		a.report.Failures = append(a.report.Failures, failure)
	}
	return halted, nil
}

func (a *audit) wasSkipped(p *partition, offset int64) bool {
	return len(a.skipped) > 0 && a.skipped[history.Place{Topic: p.Topic, TopicID: history.TopicID(p.TopicID), Partition: p.Partition, Offset: offset}]
}
