package sinktest

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
	"github.com/lockstep/lockstep/connect/internal/sink/twophase"
)

// assignment is a [session.Assignment] and its [protocol.Recovery].
type assignment struct {
	*Member
	plugin connect.SinkTask
	state  *protocol.Session
	group  *checkpoint.Group
	// inDoubt ends the records that an earlier session may have sent.
	inDoubt partition.Offsets

	// written ends the records that are stored, and caughtUp fires when that is all of them.
	written  partition.Offsets
	caughtUp chan time.Time
}

func (a *assignment) Recovery(state *protocol.Session) protocol.Recovery {
	a.state = state
	return a
}

func (a *assignment) Locate(ctx context.Context) (start protocol.Start, err error) {
	if a.group, err = a.kafka.readGroup(); err != nil {
		return start, err
	}
	a.inDoubt = a.kafka.ends(a.partitions...)
	start.Partitions, start.Unsent = a.partitions, a.inDoubt
	start.First, start.Limits = make(partition.Offsets), make(partition.Offsets)
	for _, p := range a.partitions {
		if start.Limits[p] = math.MaxInt64; a.group.Lacks(p) {
			start.First[p] = 0
		}
	}
	return start, a.store(ctx, nil)
}

func (a *assignment) Restore(ctx context.Context, from checkpoint.Assignment) error {
	a.state.Table = a.group.Open(from)
	return twophase.Finish(ctx, a.state, a.group, a.plugin)
}

func (a *assignment) Open(ctx context.Context) error { return a.store(ctx, nil) }

func (a *assignment) Commit(ctx context.Context, positions partition.Positions, _ protocol.Care) error {
	if a.Committing == nil {
		return a.store(ctx, positions)
	}
	return a.Committing(positions, func(sent partition.Positions) error { return a.store(ctx, sent) })
}

// store commits positions. Without any, it only confirms that the member is still in the group.
func (a *assignment) store(ctx context.Context, positions partition.Positions) error {
	select {
	case <-a.crashed:
		return kafka.ErrFenced
	case <-ctx.Done():
		return ctx.Err()
	default:
		if err := a.kafka.commit(a.Member, positions); err != nil {
			return err
		}
		a.collectManifests()
		return nil
	}
}

func (a *assignment) Secure(ctx context.Context) error {
	if err := a.store(ctx, nil); err != nil || a.Publishing == nil {
		return err
	}
	return a.Publishing()
}

func (a *assignment) AwaitLoss(ctx context.Context) error {
	select {
	case <-a.crashed:
		return kafka.ErrFenced
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *assignment) Lease() protocol.Lease {
	holds := func() bool { return a.kafka.holdsLease(a.Member) }
	return protocol.Lease{Length: a.kafka.Lease, Holds: holds, Await: func(ctx context.Context) error {
		if !holds() {
			return kafka.ErrFenced
		}
		return ctx.Err()
	}}
}

func (a *assignment) Begin() <-chan time.Time {
	if a.Recovered != nil {
		a.Recovered()
	}
	a.written, a.caughtUp = a.state.Table.Offsets(), make(chan time.Time, 1)
	return a.caughtUp
}

func (a *assignment) Fetch(ctx context.Context, from partition.Offsets, to session.Intake) error {
	next := maps.Clone(from)
	for {
		var chunks []kafka.Chunk
		err := a.kafka.await(ctx, func() bool {
			for _, p := range a.partitions {
				records := a.kafka.records[p.Partition]
				if start, fetched := next[p]; fetched && start < int64(len(records)) {
					next[p] = int64(len(records))
					chunks = append(chunks, kafka.Chunk{OffsetRange: connect.OffsetRange{TopicPartition: p, Start: start, End: next[p]}, Records: records[start:]})
				}
			}
			return len(chunks) > 0
		})
		if err != nil {
			return err
		}
		for i := range chunks {
			for _, record := range chunks[i].Records {
				chunks[i].Size += record.Weight()
			}
			to.Adjust(chunks[i].Footprint())
		}
		if err := to.Deliver(ctx, chunks); err != nil {
			return err
		}
	}
}

func (a *assignment) Reached(reached partition.Offsets) {
	maps.Copy(a.written, reached)
	if maps.Equal(a.written, a.kafka.ends(a.partitions...)) && len(a.caughtUp) == 0 {
		a.caughtUp <- time.Now()
	}
}

func (a *assignment) Scan(_ context.Context, r connect.OffsetRange, visit func(*kafka.Record) error) error {
	a.kafka.mu.Lock()
	records := a.kafka.records[r.Partition]
	a.kafka.mu.Unlock()
	for offset := max(r.Start, 0); offset < r.End; offset++ {
		if err := visit(&records[offset]); err != nil {
			return err
		}
	}
	return nil
}

func (a *assignment) KeepPlaces(_ context.Context, suspects []connect.Suspect) error {
	a.kafka.mu.Lock()
	defer a.kafka.mu.Unlock()
	a.kafka.suspects = slices.Concat(a.kafka.suspects, suspects)
	return nil
}

func (a *assignment) EndOffsets(_ context.Context, partitions ...*connect.TopicPartition) (partition.Offsets, error) {
	return a.kafka.ends(partitions...), nil
}

func (a *assignment) ReadableEnds(ctx context.Context, partitions ...*connect.TopicPartition) (partition.Offsets, error) {
	return a.EndOffsets(ctx, partitions...)
}

func (a *assignment) CountPartitions(context.Context, string) (int, error) {
	return len(a.kafka.Partitions), nil
}

func (a *assignment) Generation() int32                           { return int32(a.generation) }
func (a *assignment) ShortLease() protocol.Lease                  { return a.Lease() }
func (*assignment) Outrank(context.Context, connect.Origin) error { return nil }

func (a *assignment) Mark(p *connect.TopicPartition) history.Mark {
	return history.Mark{Sent: a.inDoubt[p]}
}
func (*assignment) Poll(partition.Offsets) (bool, error) { return true, nil }

// The rest is for what never happens here: a topic that changes, and a rebalance that is announced.

func (*assignment) Rebalancing() <-chan struct{}                                   { return nil }
func (*assignment) Watch(context.Context, func(func(context.Context) error)) error { return nil }
func (*assignment) KeepSweeps(context.Context) error                               { return nil }
func (*assignment) AwaitOrder(context.Context) error                               { return nil }
func (*assignment) End(context.Context, partition.Offsets)                         {}
func (*assignment) Lineage(string) *history.Lineage                                { return new(history.Lineage) }
func (*assignment) Split(r connect.OffsetRange) []connect.OffsetRange {
	return []connect.OffsetRange{r}
}
func (*assignment) ForgetRemains(context.Context, protocol.RemainsID) error { return nil }

func (*assignment) Remains(context.Context) (map[protocol.RemainsID][]connect.Suspect, error) {
	return nil, nil
}
