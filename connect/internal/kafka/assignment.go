package kafka

import (
	"cmp"
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// Assignment is some partitions that a consumer owns. It lasts until they change, or their
// topics do, through any number of rebalances. It is safe for concurrent use.
type Assignment struct {
	*tenure
	// ID is the generation in which it began. Whoever has one of its partitions next begins in a later one, unless that is this consumer.
	ID         int32
	Partitions []*connect.TopicPartition
	// Topics is the subscribed ones as they were before the consumer asked for partitions.
	Topics TopicShapes

	consumer *Consumer
	holdings *holdings
	grant    *grant
	// superseded is set, under the lock of the holdings, as rebalancing is closed.
	superseded  bool
	rebalancing chan struct{}
}

func newAssignment(c *Consumer, g *grant) *Assignment {
	a := &Assignment{
		tenure: g.tenure, ID: g.tenure.ticket.generation, Topics: g.topics,
		consumer: c, holdings: c.holdings, grant: g, rebalancing: make(chan struct{}),
	}
	for _, p := range g.partitions {
		a.Partitions = append(a.Partitions, &p)
	}
	return a
}

func (a *Assignment) supersede() {
	if !a.superseded {
		a.superseded = true
		close(a.rebalancing)
	}
}

// Rebalancing is closed when the task should wind up and call [Consumer.Next]. Until it does, it may still commit.
func (a *Assignment) Rebalancing() <-chan struct{} { return a.rebalancing }

// AwaitLoss returns when ctx ends, or with the reason why the partitions may have another owner. That is usually [ErrFenced].
func (a *Assignment) AwaitLoss(ctx context.Context) error {
	select {
	case <-a.life.Done():
		return context.Cause(a.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Confirm returns nil only if the partitions were still the consumer's when it was called.
func (a *Assignment) Confirm(ctx context.Context) error {
	asked := time.Now()
	a.hurry()
	for {
		sent, renewed := a.lastRenewal()
		if err := cmp.Or(context.Cause(a.life), ctx.Err()); err != nil || !sent.Before(asked) {
			return err
		}
		select {
		case <-renewed:
		case <-a.life.Done():
		case <-ctx.Done():
		}
	}
}
