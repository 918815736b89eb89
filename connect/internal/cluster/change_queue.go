package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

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
	decide decision
	// deciding is used up by a requester that gives up, so that no decision runs after its return.
	deciding sync.Once
	givenUp  <-chan struct{}
	outcome  chan error
}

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
		select {
		case <-c.givenUp:
			return true
		default:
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
	c := &queuedChange{subject: about, decide: decide, givenUp: ctx.Done(), outcome: make(chan error, 1)}
	if n.changes.add(c) {
		go n.serveChanges()
	}
	select {
	case err := <-c.outcome:
		return err
	case <-ctx.Done():
		c.deciding.Do(func() {})
		return ctx.Err()
	}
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

// writeChanges goes on for as long as anybody waits for one of them.
func (n *Node) writeChanges(changes []*queuedChange) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		for _, c := range changes {
			select {
			case <-c.givenUp:
			case <-ctx.Done():
			}
		}
	}()

	edits, declined := make([]store.Edit, len(changes)), make([]error, len(changes))
	refused := make([]error, len(changes))
	err := n.asLeader(ctx, func(t *kafka.Transactor) (err error) {
		if err := n.store.Configs.CatchUp(ctx); err != nil {
			return err
		}
		if _, err := n.lead(); err != nil {
			return err
		}
		for i, c := range changes {
			declined[i] = context.Canceled
			c.deciding.Do(func() {
				declined[i] = guard.Run(func() (err error) {
					edits[i], err = c.decide()
					return err
				})
			})
		}
		refused, err = n.store.Configs.Write(ctx, t, edits...)
		return err
	})
	for i, c := range changes {
		c.outcome <- cmp.Or(declined[i], refused[i], err)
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
