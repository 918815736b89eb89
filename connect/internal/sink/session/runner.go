// Package session is the loop of a sink task. It cuts fetched records into batches, has them
// written, and commits a position only once all records before it are stored.
//
// The loop does not know which commit protocol it runs: it asks a [protocol.Protocol]. Nor does it
// talk to Kafka: an [Assignment] does, or in tests plays that part in memory.
package session

import (
	"context"
	"errors"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/task"
)

var (
	// ErrRebalance ends a session because the task is to have other partitions, or their topics have changed.
	ErrRebalance = errors.New("the group is rebalancing")
	// ErrAgain ends a session that the next one follows at once, with the same partitions.
	ErrAgain = errors.New("the partitions' history has moved on")

	errRecovered = errors.New("the session was only to recover")
)

// Writing is an open plugin, and how it is to be driven.
type Writing struct {
	Plugin connect.SinkTask
	// Batching has no zero that stands for a default.
	Batching connect.Batching
	Protocol protocol.Factory
}

// Runner runs one task's sessions, one at a time, and keeps what outlives them.
type Runner struct {
	*task.Task
	Writing
	Faults *pipeline.FaultHandler

	rules *protocol.Task
	// sessions counts those that have begun.
	sessions int64
	// idle holds the writers without a job. More are made as they are needed.
	idle []*writer
	// redoes paces the sessions that end with [protocol.ErrRedo].
	redoes *retry.Outage
	// breaks holds the bad records that batches must end at.
	breaks breaks
}

// NewRunner returns the runner of a task.
func NewRunner(t *task.Task, w Writing, faults *pipeline.FaultHandler) *Runner {
	d := t.Definition
	rules := &protocol.Task{
		GroupID: d.Consumer.Group.ID, Strategy: d.Strategy.Name, Number: t.Number, Exact: d.Guarantee == connect.ExactlyOnce,
		Grace: t.Grace, Backoff: retry.Policy{First: w.Batching.RetryBackoff, Longest: task.Backoff.Longest}, Log: t.Log, Count: t.Counters.Add,
	}
	return &Runner{Task: t, Writing: w, Faults: faults, rules: rules, redoes: rules.Outage("deliver records"), breaks: make(breaks)}
}

// Deliver runs sessions for one set of partitions, and returns why the last one ended, which is never nil.
// It calls assign for each.
func (r *Runner) Deliver(ctx context.Context, assign func() Assignment) error {
	return r.serve(ctx, assign, (*session).work)
}

// Recover is like Deliver, but returns nil as soon as a session has finished what earlier owners left. It reads no record.
func (r *Runner) Recover(ctx context.Context, assign func() Assignment) error {
	err := r.serve(ctx, assign, func(*session, context.Context) error { return errRecovered })
	if errors.Is(err, errRecovered) {
		return nil
	}
	return err
}

func (r *Runner) serve(ctx context.Context, assign func() Assignment, work func(*session, context.Context) error) error {
	r.redoes.Abandon() // The records that could not be delivered may be another task's now.
	for {
		if err := newSession(r, assign()).run(ctx, work); !errors.Is(err, protocol.ErrRedo) && !errors.Is(err, ErrAgain) {
			return err
		}
	}
}
