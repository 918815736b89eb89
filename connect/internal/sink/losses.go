package sink

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
)

// A partition can lose its tail only when its leader epoch changes, and then gives those
// offsets to other records. A mark has the last epoch under which records were read. If
// that epoch ends before the last record that may have been sent, the lineage records a
// loss: reading resumes there, and the records from there on have another identity.
//
// After a crash nobody knows how far records were sent, so any change of epoch counts as a
// loss. That costs nothing but the new identity, since no record beyond has been read.

// findLosses records the losses since the partitions were last read.
func (r *recovery) findLosses(ctx context.Context) (err error) {
	patient, cancel := context.WithTimeoutCause(ctx, leaderWait, session.ErrAgain)
	defer cancel()
	if r.epochs, err = r.client.LeaderEpochs(patient, r.partitions...); err != nil {
		return cmp.Or(context.Cause(patient), err)
	}
	if r.ends, err = r.client.EndOffsets(ctx, kafka.ReadUncommitted, r.partitions...); err != nil {
		return err
	}
	ended := make(kafka.Epochs)
	for p, now := range r.epochs {
		if last := r.lastEpoch(p); last != nil && *last < now {
			ended[p] = *last
		}
	}
	if len(ended) == 0 {
		return nil
	}
	if r.lost, err = r.client.EpochEnds(ctx, ended); err != nil {
		return err
	}
	if err := r.findOwnEnds(ctx); err != nil {
		return err
	}
	var losers []*connect.TopicPartition
	for p, end := range r.lost {
		switch mark, _ := r.book.Mark(p); {
		case end < r.reach(p, mark):
			r.Counters.Add(countLostInKafka, r.reach(p, mark)-end)
			r.Log.Error("Kafka has lost records that were read; going on with those that have taken their offsets",
				"topic", p.Topic, "partition", p.Partition, "first_offset", end, "last_offset", r.reach(p, mark)-1)
		case !mark.Open || mark.Foreign || r.Definition.BesideJava:
			delete(r.lost, p)
			continue
		}
		losers = append(losers, p)
	}
	return r.recordLosses(ctx, losers, ended)
}

// findOwnEnds looks at positions that were committed under a leader epoch which no mark has.
// A user has set those, or a session that ended before it saved its marks.
func (r *recovery) findOwnEnds(ctx context.Context) (err error) {
	ended := make(kafka.Epochs)
	for p := range r.lost {
		if position := r.positions[kafka.NameOf(p)]; position.HasEpoch && r.setByUser(p) && position.Epoch < r.epochs[p] {
			ended[p] = position.Epoch
		}
	}
	if len(ended) > 0 {
		r.ownEnds, err = r.client.EpochEnds(ctx, ended)
	}
	return err
}

func (r *recovery) lastEpoch(p *connect.TopicPartition) *int32 {
	mark, _ := r.book.Mark(p)
	if position := r.positions[kafka.NameOf(p)]; position.HasEpoch && mark.Epoch == nil {
		return &position.Epoch
	}
	return mark.Epoch
}

// reach returns the end of the records that are known to have been read, by a task or by a plan.
// An offset that a user has set does not show that anything was read.
func (r *recovery) reach(p *connect.TopicPartition, mark history.Mark) int64 {
	read := max(mark.Delivered, mark.Sent, r.book.Lineages[p.Topic].Planned(p.Partition))
	if r.setByUser(p) {
		return read
	}
	return max(read, r.positions[kafka.NameOf(p)].Offset)
}

// setByUser reports whether a partition's offset was chosen without regard to what was read under the mark's epoch.
func (r *recovery) setByUser(p *connect.TopicPartition) bool {
	mark, _ := r.book.Mark(p)
	position, found := r.positions[kafka.NameOf(p)]
	if position.HasEpoch {
		return mark.Epoch != nil && position.Epoch > *mark.Epoch
	}
	return found && (position.Offset != mark.Offset || mark.Ahead)
}

func (r *recovery) recordLosses(ctx context.Context, losers []*connect.TopicPartition, ended kafka.Epochs) error {
	if len(losers) == 0 {
		return nil
	}
	held, err := r.client.StartOffsets(ctx, losers...)
	if err != nil {
		return err
	}
	// Only the lineages are taken from the revised book. The session's marks must be numbered after those that it read first.
	read := r.book
	defer func() { r.book = read }()
	err = r.revise(ctx, func(b *history.Book) error {
		for _, p := range losers {
			l := b.Of(p)
			if l == nil {
				return history.ErrOutdated
			}
			if l.HasLost(p.Partition, ended[p], r.lost[p]) {
				continue
			}
			mark, _ := b.Mark(p)
			l.Leave(p.Partition, r.lost[p], mark.Places, time.Now())
			replan, err := l.Lose(p.Partition, ended[p], r.lost[p], held[p])
			if err != nil {
				return connect.Lasting(fmt.Errorf("topic %s: %w", p.Topic, err))
			}
			l.Replan = l.Replan || replan
		}
		return nil
	})
	if err == nil {
		read.Lineages = r.book.Lineages
	}
	return err
}

// enterEpochs moves the partitions back to their losses, and commits what recovery has changed or restored.
func (r *recovery) enterEpochs(ctx context.Context) error {
	offsets, restored := r.state.Table.Offsets(), 0
	for _, p := range r.partitions {
		end, lost := r.lost[p]
		if lost && !r.setByUser(p) {
			r.state.Table.Truncate(p, end)
		} else if own, ended := r.ownEnds[p]; ended {
			r.state.Table.Truncate(p, own)
		}
		stored, kept := r.stored[kafka.NameOf(p)]
		if !r.group.Lacks(p) && (!kept || stored != r.positions[kafka.NameOf(p)]) {
			restored++
			if !lost {
				r.state.Table.Advance(kafka.Offsets{p: offsets[p]})
			}
		}
		r.marks.Change(p, func(m *history.Mark) {
			if !lost {
				end = math.MaxInt64
			}
			if m.Open {
				m.Sent = r.ends[p]
			}
			m.Truncate(end)
			if m.Epoch, m.Open, m.Ahead = nil, false, false; r.hasEpoch(p) {
				m.Epoch = new(r.epochs[p])
			}
		})
	}
	if restored > 0 {
		r.Counters.Add(countRestored, int64(restored))
		r.Log.Warn("the group's offsets have expired, or were deleted or lost, and are restored from the history; "+
			"to deliver the topics again, reset the connector's offsets", "partitions", restored)
	}
	return r.state.Save(ctx)
}

func (r *recovery) hasEpoch(p *connect.TopicPartition) bool {
	_, known := r.epochs[p]
	return known
}

// newEpoch lets reading go on under another leader epoch, if nothing is lost.
func (o *owner) newEpoch(ctx context.Context, change kafka.EpochChange) error {
	p := change.TopicPartition
	if mark := o.marks.Of(p); change.End < max(change.Next, mark.Delivered, mark.Sent, o.lineages[p.Topic].Planned(p.Partition)) {
		return session.ErrAgain
	}
	o.marks.Change(p, func(m *history.Mark) { m.Epoch = &change.Epoch })
	return o.Secure(ctx)
}
