package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// A transaction on the config topic takes a dozen round trips. If each change had its own, a deployment
// would queue up, and the connectors at its end would be without tasks. So all that wait are written together.

// changesAtOnce keeps the small records of one write within one batch.
const changesAtOnce = 100

// decision returns what to write, on a config state that includes every earlier write, also one that was given up on. It must not block.
type decision func() (store.Edit, error)

// subject is what a decision depends on. The changes in one write do not see each other, so they must not share one.
type subject struct{ connector, stagingTopic string }

func (s subject) overlaps(other subject) bool {
	return s.connector == other.connector || (s.stagingTopic != "" && s.stagingTopic == other.stagingTopic)
}

// queuedChange is one that the leader has yet to write.
type queuedChange struct {
	subject
	// ctx is the requester's.
	ctx    context.Context
	decide decision
	// deciding is used up by a requester that gives up, so that no decision runs after its return.
	deciding sync.Once
	outcome  chan error
}

func (c *queuedChange) isGivenUp() bool { return c.ctx.Err() != nil }

type changeQueue struct {
	mu      sync.Mutex
	waiting []*queuedChange
	// served is set while a goroutine works the queue off.
	served bool
}

// add reports whether the caller has to start that goroutine.
func (q *changeQueue) add(c *queuedChange) (first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, c)
	first, q.served = !q.served, true
	return first
}

// take returns the changes for the next write. If there are none, the goroutine has to end.
func (q *changeQueue) take() (taken []*queuedChange) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(c *queuedChange) bool {
		if c.isGivenUp() {
			return true
		}
		fits := len(taken) < changesAtOnce && !slices.ContainsFunc(taken, func(t *queuedChange) bool { return t.overlaps(c.subject) })
		if fits {
			taken = append(taken, c)
		}
		return fits
	})
	q.served = len(taken) > 0
	return taken
}

// change makes a write that only the leader may.
func (n *Node) change(ctx context.Context, about subject, decide decision) error {
	if _, err := n.lead(); err != nil {
		return err
	}
	c := &queuedChange{subject: about, ctx: ctx, decide: decide, outcome: make(chan error, 1)}
	if n.changes.add(c) {
		go n.serveChanges()
	}
	select {
	case err := <-c.outcome:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
		c.deciding.Do(func() {})
	}
	return ctx.Err()
}

func (n *Node) serveChanges() {
	for more := true; more; {
		_ = n.alone(context.Background(), func() error {
			changes := n.changes.take()
			if more = len(changes) > 0; more {
				n.writeChanges(changes)
			}
			return nil
		})
	}
}

func (n *Node) writeChanges(changes []*queuedChange) {
	// With the first requester's values, so that a task which asks hears of an outage.
	ctx, abandon := context.WithCancelCause(context.WithoutCancel(changes[0].ctx))
	defer abandon(nil)
	go func() { abandon(n.awaitAbandonment(ctx, changes)) }()

	edits := make([]store.Edit, len(changes))
	declined, refused := make([]error, len(changes)), make([]error, len(changes))
	write := func(t *kafka.Transactor) (err error) {
		if err := n.store.Configs.CatchUp(ctx); err != nil {
			return err
		}
		if _, err := n.lead(); err != nil {
			return err
		}
		for i, c := range changes {
			c.deciding.Do(func() { edits[i], declined[i] = c.decide() })
		}
		refused, err = n.store.Configs.Write(ctx, t, edits...)
		return err
	}
	err := guard.Run(func() error { return n.asLeader(ctx, write) })
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	for i, c := range changes {
		c.outcome <- cmp.Or(declined[i], refused[i], err)
	}
}

// awaitAbandonment returns once nobody waits for a write. If only some have given up, it returns once this
// worker may no longer lead: they may have turned to the next leader, whose records a late retry would replace.
func (n *Node) awaitAbandonment(ctx context.Context, changes []*queuedChange) error {
	for poll := time.Tick(leasePoll); ; {
		awaited := slices.DeleteFunc(slices.Clone(changes), (*queuedChange).isGivenUp)
		if len(awaited) == 0 {
			return context.Canceled
		}
		if _, err := n.lead(); err != nil && len(awaited) < len(changes) {
			return ErrRebalancing
		}
		select {
		case <-awaited[0].ctx.Done():
		case <-poll:
		case <-ctx.Done():
			return nil
		}
	}
}

// write is for a change that any worker may make.
func (n *Node) write(ctx context.Context, decide decision) error {
	return n.alone(ctx, func() error {
		if err := n.store.Configs.CatchUp(ctx); err != nil {
			return err
		}
		edit, err := decide()
		if err != nil {
			return err
		}
		refused, err := n.store.Configs.Write(ctx, nil, edit)
		return errors.Join(refused[0], err)
	})
}

func (n *Node) alone(ctx context.Context, f func() error) error {
	select {
	case n.writing <- struct{}{}:
		defer func() { <-n.writing }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}
