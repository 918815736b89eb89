package sink

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
)

// markInterval spaces out the copies of commits that are not durable. An older copy only has records written or looked for again.
const markInterval = time.Second

// inheritedMarks returns the partitions' marks as the session finds them.
func (r *recovery) inheritedMarks() map[*connect.TopicPartition]history.Mark {
	marks := make(map[*connect.TopicPartition]history.Mark, len(r.partitions))
	for _, p := range r.partitions {
		mark, marked := r.book.Mark(p)
		position, found := r.positions[kafka.NameOf(p)]
		end, lost := r.lost[p]
		if !lost {
			end = r.ends[p]
		}
		switch {
		case !marked && !found:
			mark.Sent = end // Perhaps by a connector of another name.
		case !marked, mark.Foreign, position.Offset > mark.Offset && !mark.Open:
			mark.Inherited = end
		}
		if mark.Open && !r.setByUser(p) {
			mark.Delivered = max(mark.Delivered, position.Offset) // The last commits may have no copy.
		}
		if mark.BeginPasses(); mark.Open {
			mark.EndPass(position.Offset)
		}
		mark.SetManner(r.Definition.Manner())
		mark.Epoch, mark.Foreign = r.lastEpoch(p), r.Definition.BesideJava
		mark.Selection = r.book.Selection(p)
		mark.Unswept = nil // The lineage has it now.
		mark.Awaits = 0
		mark.Ahead = r.setByUser(p) && mark.IsAhead(position.Offset)
		if mark.Cleared = !found; found {
			mark.Offset, mark.Checkpoint = position.Offset, checkpoint.Durable(position.Metadata)
		}
		marks[p] = mark
	}
	return marks
}

// openMarks says that records may be sent from here on.
func (o *owner) openMarks(ctx context.Context) error {
	for p, offset := range o.state.Table.Offsets() {
		// Recovery can move a partition to where it has another identity.
		if offset >= o.until[p] {
			return session.ErrAgain
		}
	}
	for _, p := range o.partitions {
		o.marks.Change(p, func(m *history.Mark) { m.Open = true })
	}
	o.opened = true
	if err := o.Secure(ctx); err != nil {
		return err
	}
	return o.endSelections(ctx, o.passedSelections())
}

// Secure returns nil only if any later owner of the partitions will find the marks.
func (o *owner) Secure(ctx context.Context) error {
	if err := o.marks.Save(ctx); err != nil {
		return err
	}
	return o.assignment.Confirm(ctx)
}

// Commit stores positions with their leader epochs, and copies them to the history.
func (o *owner) Commit(ctx context.Context, positions kafka.Positions, care protocol.Care) error {
	for p, position := range positions {
		if epoch := o.marks.Of(p).Epoch; epoch != nil {
			position.Epoch, position.HasEpoch = *epoch, true
		}
		if care >= protocol.Durable {
			// Records would be doubled if a lost commit were taken for a user's rewind.
			position = checkpoint.Signed(position)
		}
		positions[p] = position
	}
	send := o.assignment.Commit
	// A plain commit leaves out a topic that a lagging broker does not know yet. A stale offset
	// would then stay in Kafka, and once its partition has a mark, it would be taken for the new topic's.
	if care >= protocol.Strict || o.staleOffsets {
		send = o.assignment.CommitStrictly
	}
	if err := send(ctx, positions); err != nil {
		return err
	}
	o.staleOffsets = false // The first commit has every partition that had no position.
	var freesManifest bool
	for p, position := range positions {
		o.marks.Change(p, func(m *history.Mark) {
			freesManifest = freesManifest || checkpoint.ManifestOf(m.Checkpoint) != ""
			if o.opened || (!m.Cleared && position.Offset > m.Offset) {
				m.Delivered = max(m.Delivered, position.Offset)
			}
			m.Offset, m.Checkpoint, m.Cleared = position.Offset, checkpoint.Durable(position.Metadata), false
		})
	}
	passed := o.passedSelections()
	if o.opened && care < protocol.Durable && !freesManifest && len(passed) == 0 && time.Since(o.marked) < markInterval {
		return nil
	}
	o.marked = time.Now()
	err := o.marks.Save(ctx)
	if err == nil && freesManifest {
		o.collectManifests(ctx)
	}
	if err != nil {
		return err
	}
	return o.endSelections(ctx, passed)
}

// End tells the next session how far this one has sent records. If that
// fails, and this task does not get to try again, the next takes it for a crash.
func (o *owner) End(ctx context.Context, sent kafka.Offsets) {
	if !o.opened {
		return
	}
	for _, p := range o.partitions {
		o.marks.Change(p, func(m *history.Mark) {
			if m.Open, m.Sent = false, max(m.Sent, sent[p]); sent[p] > m.Offset {
				m.EndPass(m.Offset)
			}
		})
	}
	o.lastMarks = o.marks
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.CommitTimeout)
	defer cancel()
	if err := o.saveLastMarks(ctx); err != nil {
		o.Log.Warn("the history does not say where the task stopped", "error", err)
	}
}

func (s *sink) saveLastMarks(ctx context.Context) (err error) {
	if s.lastMarks != nil {
		if err = s.lastMarks.Save(ctx); err == nil {
			s.lastMarks = nil
		}
	}
	return err
}
