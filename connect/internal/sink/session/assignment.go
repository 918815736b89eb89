package session

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/budget"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
)

// Assignment is the Kafka side of one session: its partitions, its place in the group, and their history.
// The methods from Watch to End are called in their order here.
type Assignment interface {
	protocol.Group
	protocol.History
	Log

	// Generation returns that in which the partitions were assigned.
	Generation() int32
	// AwaitLoss returns when ctx ends or the task is fenced.
	AwaitLoss(ctx context.Context) error
	// Rebalancing is closed when the session should wind up. It may still commit.
	Rebalancing() <-chan struct{}

	// Watch starts what looks out for changes to the topics, each with a call of spawn. See [protocol.Loop.Go].
	Watch(ctx context.Context, spawn func(func(context.Context) error)) error
	// Recovery returns the steps that fill in a session's table.
	Recovery(s *protocol.Session) protocol.Recovery
	// AwaitOrder is called after those steps, on the goroutine that commits. It returns once all tasks agree on the order of each topic's keys.
	AwaitOrder(ctx context.Context) error
	// Begin says that the session will read. It returns a channel that fires when Poll is due, or nil.
	Begin() <-chan time.Time
	// Fetch delivers partitions from these offsets on, until ctx ends.
	Fetch(ctx context.Context, from partition.Offsets, to Intake) error
	// Reached is called after each finished batch, with the positions that are reached and not yet committed.
	Reached(reached partition.Offsets)
	// Poll reports whether other records wait for those positions to be committed. Its error ends the session.
	Poll(reached partition.Offsets) (commit bool, _ error)
	// End is told how far records were sent. It is not called while a commit hangs.
	End(ctx context.Context, sent partition.Offsets)
}

// Log answers questions about a session's topics, from the end of its recovery on. It is safe for concurrent use.
type Log interface {
	Lineage(topic string) *history.Lineage
	Mark(p *connect.TopicPartition) history.Mark
	// ReadableEnds returns where partitions end for a reader of the connector's isolation level.
	ReadableEnds(ctx context.Context, partitions ...*connect.TopicPartition) (partition.Offsets, error)
	Scan(ctx context.Context, r connect.OffsetRange, visit func(*kafka.Record) error) error
	CountPartitions(ctx context.Context, topic string) (int, error)
	// Outrank is [connect.Batch.Outrank].
	Outrank(ctx context.Context, o connect.Origin) error
}

// Intake takes what is fetched. Its account holds fetching back.
type Intake struct {
	*budget.Account
	fetched chan<- []kafka.Chunk
}

// Deliver hands chunks and their footprint to the loop, unless ctx ends first.
func (i Intake) Deliver(ctx context.Context, chunks []kafka.Chunk) error {
	select {
	case i.fetched <- chunks:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// provenance is what the history says of one partition's records when the session begins to read.
type provenance struct {
	lineage *history.Lineage
	mark    history.Mark
}

func (v *provenance) origin(raw pipeline.Consumed) connect.Origin {
	return connect.Origin{
		TopicPartition: raw.Partition, Offset: raw.Offset,
		Era: v.lineage.EraOf(raw.Partition, raw.Offset, raw.Key), Past: v.mark.Past(raw.Offset),
	}
}
