package sink

import (
	"context"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
)

// To deliver some records again, an errand moves their partitions back, and stores a selection for each. A session
// takes the other records for gaps. So the protocol that makes a record land once does the same for one that is delivered again.

// errandPoll is how often a task looks whether an errand has moved its offsets.
const errandPoll = 200 * time.Millisecond

// serving runs the sessions of one assignment, as [session.Runner.Deliver] does.
type serving = func(context.Context, func() session.Assignment) error

// afterErrand keeps a task from reading while nobody can say whether an errand has moved the offsets, as
// when a user resumes the connector after the leader's crash. It looks as a member, since no move is made while there is one.
func (s *sink) afterErrand(serve serving) serving {
	return func(ctx context.Context, assign func() session.Assignment) error {
		for {
			e, err := s.History.Errand(ctx, s.groupID())
			if err != nil {
				return err
			}
			if e == nil || e.Step != history.Planned || e.Connector != s.Definition.Name {
				return serve(ctx, assign)
			}
			if err := retry.Sleep(ctx, errandPoll); err != nil {
				return err
			}
		}
	}
}

// selectionEnd returns the offset from which all of a partition's records are delivered.
func (o *owner) selectionEnd(p *connect.TopicPartition) int64 {
	if s := o.marks.Of(p).Selection; s != nil {
		return s.From
	}
	return 0
}

// beginSelections reports whether the session has any.
func (o *owner) beginSelections() bool {
	o.selected = make(kafka.Offsets)
	for _, p := range o.partitions {
		if end := o.selectionEnd(p); end > 0 {
			o.selected[p] = end
		}
	}
	return len(o.selected) > 0
}

func (o *owner) dropUnselected(c *kafka.Chunk) {
	if s := o.marks.Of(c.TopicPartition).Selection; s != nil && c.Start < s.From {
		c.Drop(func(r *kafka.Record) bool { return s.LeavesOut(r.Offset) })
	}
}

// completesSelection reports, once, that a partition has been read to the end of its selection. A user waits for that commit.
func (o *owner) completesSelection(p *connect.TopicPartition, reached int64) bool {
	end, open := o.selected[p]
	if open && reached >= end {
		delete(o.selected, p)
	}
	return open && reached >= end
}

// passedSelections returns the partitions that have a selection, and are committed at its end or beyond.
func (o *owner) passedSelections() (passed []*connect.TopicPartition) {
	if !o.opened {
		return nil
	}
	for _, p := range o.partitions {
		if mark := o.marks.Of(p); mark.Selection != nil && mark.Offset >= mark.Selection.From {
			passed = append(passed, p)
		}
	}
	return passed
}

// endSelections follows the saving of the marks, which bring the commit back if Kafka loses it.
func (o *owner) endSelections(ctx context.Context, passed []*connect.TopicPartition) error {
	if len(passed) == 0 {
		return nil
	}
	selections := make([]*history.Selection, len(passed))
	for i, p := range passed {
		o.marks.Change(p, func(m *history.Mark) { selections[i], m.Selection = m.Selection, nil })
	}
	if err := o.History.DropSelections(ctx, selections...); err != nil {
		return fmt.Errorf("write to the sinks' history: %w", err)
	}
	return nil
}
