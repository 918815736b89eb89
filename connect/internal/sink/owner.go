package sink

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
)

// owner is a task as the owner of its partitions, for one session. It is the [session.Assignment] that
// Kafka backs. Its methods are spread over this package's files by their subject.
type owner struct {
	*sink
	assignment *kafka.Assignment
	// partitions are the assignment's, with the identities that they have in this session.
	partitions []*connect.TopicPartition
	// until holds the offset at which each has another identity.
	until kafka.Offsets
	// surveyed holds their topics as they were when the session began.
	surveyed kafka.TopicShapes
	// state is shared with the protocol. Only the goroutine that commits uses it here.
	state *protocol.Session
	// spawn is [protocol.Loop.Go].
	spawn func(func(context.Context) error)

	lineages map[string]*history.Lineage
	marks    *history.Marks
	// opened is set once the marks say that records may be sent, and marked is when they last followed a commit.
	opened bool
	marked time.Time
	// staleOffsets is set while Kafka has an offset of an earlier topic for one of the partitions.
	staleOffsets bool

	gates gateState
	// selected holds where the session's selections end, until it has read that far. It belongs to the loop's goroutine.
	selected kafka.Offsets
}

func newOwner(s *sink, assignment *kafka.Assignment) session.Assignment {
	o := &owner{sink: s, assignment: assignment}
	for _, p := range assignment.Partitions {
		o.partitions = append(o.partitions, new(*p))
	}
	return o
}

func (o *owner) Generation() int32 { return o.assignment.ID }

func (o *owner) AwaitLoss(ctx context.Context) error { return o.assignment.AwaitLoss(ctx) }

func (o *owner) Rebalancing() <-chan struct{} { return o.assignment.Rebalancing() }

// Lease includes the worker's: once that is over, the task's successor does not wait for the consumer's session to end.
func (o *owner) Lease() protocol.Lease {
	return protocol.Lease{
		Length: o.Definition.Consumer.Group.SessionTimeout,
		Holds:  func() bool { return o.assignment.HoldsLease() && o.HoldsLease() },
		Await: func(ctx context.Context) error {
			if err := o.AwaitLease(ctx); err != nil {
				return err
			}
			return o.assignment.AwaitLease(ctx)
		},
	}
}

func (o *owner) ShortLease() protocol.Lease {
	return protocol.Lease{Length: o.assignment.ShortLease(), Holds: o.assignment.HoldsShortLease, Await: o.assignment.AwaitShortLease}
}

func (o *owner) Lineage(topic string) *history.Lineage { return o.lineages[topic] }

func (o *owner) Mark(p *connect.TopicPartition) history.Mark { return o.marks.Of(p) }
