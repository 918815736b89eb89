package cluster

import (
	"context"
	"math"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// RewindPlan is what a rewind would do, as the REST API has it.
type RewindPlan struct {
	Effect catalog.Effect `json:"effect"`
	// Records counts the offsets to be read again. Compaction, transactions and filters leave fewer records than that.
	Records int64 `json:"records"`
	// Doubled counts those of them that may add a second row, whatever the effect is.
	Doubled    int64              `json:"doubled"`
	Partitions []RewoundPartition `json:"partitions"`

	moves []history.Move
	// mayDouble is also set for records that the connector has yet to commit.
	mayDouble bool
}

// RewoundPartition is one that a rewind moves back.
type RewoundPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// doublesBefore ends the records of a partition that may be doubled if they are delivered again.
func (s *errandScene) doublesBefore(p *connect.TopicPartition) int64 {
	d, committed := s.definition, s.Positions[kafka.NameOf(p)].Offset
	mark, marked := s.Book.Mark(p)
	mark.Delivered = max(mark.Delivered, committed)
	mark.SetManner(d.Manner())
	switch {
	case d.Effect() == catalog.Doubles:
		return math.MaxInt64
	case d.Effect() == catalog.Rewrites:
		return mark.Unlike
	case !marked, mark.Foreign, committed > mark.Offset && !mark.Open:
		mark.Inherited = max(mark.Inherited, committed) // No task has run since another program's commits.
	}
	// The sink looks for rows as it stores them itself.
	return max(mark.Unlike, mark.Inherited)
}

// PlanRewind takes "earliest", a time or an age. It moves no partition forward.
func (n *Node) PlanRewind(ctx context.Context, name, to string) (plan RewindPlan, _ error) {
	err := n.withScene(ctx, name, func(s *errandScene) (err error) {
		plan, err = s.planRewind(ctx, to)
		return err
	})
	return plan, err
}

func (s *errandScene) planRewind(ctx context.Context, to string) (RewindPlan, error) {
	d := s.definition
	plan := RewindPlan{Effect: d.Effect(), Partitions: []RewoundPartition{}}
	now := time.Now()
	moment, err := terminal.ParseTime(to, now)
	switch {
	case to == "earliest":
	case err != nil:
		return plan, refuse(Invalid, "Cannot rewind to %q: %v, and it is not the word earliest", to, err)
	case moment.After(now):
		return plan, refuse(Invalid, "Cannot rewind to %q, which is in the future", to)
	}
	held, err := s.client.Held(ctx, d.Subscription, kafka.ReadUncommitted)
	var goals kafka.Offsets
	if err == nil && to != "earliest" {
		goals, err = s.client.OffsetsAt(ctx, moment, held)
	}
	if err != nil {
		return plan, err
	}
	for _, r := range held {
		position, found := s.Positions[kafka.NameOf(r.TopicPartition)]
		goal := max(goals[r.TopicPartition], r.Start)
		if !found || goal > position.Offset {
			continue
		}
		// One that is at its goal may be past it by the time that the connector has stopped.
		plan.moves = append(plan.moves, history.Move{Topic: r.Topic, TopicID: history.TopicID(r.TopicID), Partition: r.Partition, To: goal})
		doubling := s.doublesBefore(r.TopicPartition)
		if plan.mayDouble = plan.mayDouble || goal < doubling; goal < position.Offset {
			plan.Doubled += max(min(position.Offset, r.End, doubling)-goal, 0)
			plan.Records += min(position.Offset, r.End) - goal
			plan.Partitions = append(plan.Partitions, RewoundPartition{d.Secrets.Conceal(r.Topic), r.Partition, position.Offset, goal})
		}
	}
	return plan, nil
}

// Rewind begins to deliver a sink's records again. While the same rewind is under way, it only returns its status.
func (n *Node) Rewind(ctx context.Context, name, to string, allowDoubles bool) (ErrandStatus, error) {
	return n.ask(ctx, name, func(s *errandScene) (*history.Errand, error) {
		if s.status.IsRewindTo(to) {
			return nil, nil
		}
		plan, err := s.planRewind(ctx, to)
		if err == nil && plan.mayDouble && !allowDoubles {
			err = refuse(Conflict, "This rewind of connector %s would double up to %d rows. To do that, set allow_doubles", name, plan.Doubled)
		}
		return &history.Errand{Kind: history.Rewind, Asked: to, Moves: plan.moves}, err
	})
}

// IsRewindTo reports whether the errand is an unfinished rewind to that goal.
func (s *ErrandStatus) IsRewindTo(to string) bool {
	return s.Kind == history.Rewind && s.Asked == to && !s.IsOver()
}
