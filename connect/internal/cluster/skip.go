package cluster

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// Stop is where one of a sink's tasks has failed, and what a skip would pass there.
type Stop struct {
	task.Stuck
	// Offset is the committed one. Removed says that Kafka no longer has the records from there up to Resume. Otherwise that is one record.
	Offset  int64 `json:"offset"`
	Removed bool  `json:"removed"`
	// Cause is the task's trace.
	Cause string `json:"cause"`

	move history.Move
}

// Stops returns what a skip would pass, which is at most one stop for each failed task.
func (n *Node) Stops(ctx context.Context, name string) (stops []Stop, _ error) {
	err := n.withScene(ctx, name, func(s *errandScene) (err error) {
		stops, err = n.stopsIn(ctx, s)
		return err
	})
	return stops, err
}

func (n *Node) stopsIn(ctx context.Context, s *errandScene) ([]Stop, error) {
	status, _ := n.Status(s.connector.Name) // Without one, no task has failed.
	held, err := s.client.Held(ctx, s.definition.Subscription, kafka.ReadUncommitted)
	stops := []Stop{}
	for _, unit := range status.Units {
		stuck, found := task.FindStuck(unit.Trace)
		// A topic's name may come from a config provider.
		i := slices.IndexFunc(held, func(r connect.OffsetRange) bool {
			return r.Partition == stuck.Partition && s.definition.Secrets.Conceal(r.Topic) == stuck.Topic
		})
		if !found || unit.State != store.StateFailed || i < 0 {
			continue
		}
		r := held[i]
		stop := Stop{Stuck: stuck, Offset: s.Positions[kafka.NameOf(r.TopicPartition)].Offset, Cause: unit.Trace}
		if stop.Removed = stop.Offset < r.Start; stop.Removed {
			stop.Resume = max(stop.Resume, r.Start) // Retention goes on.
		}
		stop.move = history.Move{Topic: r.Topic, TopicID: history.TopicID(r.TopicID), Partition: r.Partition, To: stop.Resume}
		if isSkip(stop.Offset, stop.Resume, r) && !slices.ContainsFunc(stops, stop.isAt) {
			stops = append(stops, stop)
		}
	}
	return stops, err
}

// isAt reports whether another stop is at the same committed offset.
func (s Stop) isAt(other Stop) bool {
	return s.Topic == other.Topic && s.Partition == other.Partition && s.Offset == other.Offset
}

// Skip begins to take a sink past those of its stops that a user has seen. A repeated request skips no further record.
func (n *Node) Skip(ctx context.Context, name string, seen []Stop) (ErrandStatus, error) {
	return n.ask(ctx, name, func(s *errandScene) (*history.Errand, error) {
		if s.last.IsPending() && s.last.Kind == history.Skip {
			return nil, nil
		}
		stops, err := n.stopsIn(ctx, s)
		e := &history.Errand{Kind: history.Skip}
		for _, stop := range stops {
			if slices.ContainsFunc(seen, stop.isAt) {
				e.Moves = append(e.Moves, stop.move)
			}
		}
		if err == nil && len(e.Moves) == 0 {
			err = refuse(Conflict, "No task of connector %s is stopped at one of these records. They may have been skipped already", name)
		}
		return e, err
	})
}
