package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sieve"
	"github.com/lockstep/lockstep/connect/internal/sink"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// The leader takes an errand through these steps, and stores it after each. Any of them can be repeated.
//
//  1. Stop the connector, finish its stages, and plan the moves from the offsets that it has then.
//  2. Store the selections, and move the offsets. Tasks wait while this step is due, so it is never taken after they have read on.
//  3. Put the connector back in its state.
//
// An errand is given up only while no offset has moved.

const (
	errandPause = 500 * time.Millisecond
	// planPatience is how long the plan of an errand is tried. It outlasts the session of a task whose worker has crashed.
	planPatience = 2 * time.Minute
	// maxSkipped keeps an errand within one record.
	maxSkipped = 500
)

// runErrands runs those that are pending whenever this worker leads.
func (n *Node) runErrands(ctx context.Context) {
	select {
	case <-n.ready:
	case <-ctx.Done():
	}
	var runners sync.WaitGroup
	defer runners.Wait()
	for ctx.Err() == nil {
		t := n.term.Load()
		var again <-chan time.Time
		// A cluster without sinks has no history, and a look would create it.
		if t.leads && n.hasSink() {
			errands, err := n.Tasks.History.Errands(ctx)
			if err != nil {
				again = time.After(planPatience / 10)
			}
			for group, e := range errands {
				if _, missing := n.Connector(e.Connector); !e.IsPending() || missing != nil {
					continue
				}
				if _, busy := n.errands.running.LoadOrStore(group, true); !busy {
					runners.Go(func() { n.runErrand(ctx, t, group) })
				}
			}
		}
		select {
		case <-t.over:
		case <-n.errands.due:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (n *Node) hasSink() bool {
	return slices.ContainsFunc(n.Names(), func(name string) bool {
		c, err := n.Connector(name)
		return err == nil && n.Kind(c) == catalog.Sink
	})
}

// runErrand returns when a group's errand has ended, its connector is gone, or another worker leads.
func (n *Node) runErrand(ctx context.Context, t *term, group string) {
	defer signal(n.errands.due) // The next one may have come meanwhile.
	defer n.errands.running.Delete(group)
	defer n.errands.troubles.Delete(group)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-t.deposed:
			cancel()
		case <-ctx.Done():
		}
	}()

	var failingSince time.Time
	for ctx.Err() == nil {
		outOfPatience := !failingSince.IsZero() && time.Since(failingSince) > planPatience
		over, err := n.advanceErrand(ctx, group, outOfPatience)
		switch {
		case over:
			return
		case err == nil:
			n.errands.troubles.Delete(group)
			continue
		case failingSince.IsZero():
			failingSince = time.Now()
		}
		if last, _ := n.errands.troubles.Swap(group, err.Error()); last != err.Error() && ctx.Err() == nil {
			n.Log.Warn("an errand is held up", "group", group, "error", err)
		}
		_ = retry.Sleep(ctx, errandPause) // The loop ends with ctx.
	}
}

// advanceErrand takes the next step of a group's errand, or gives it up.
func (n *Node) advanceErrand(ctx context.Context, group string, outOfPatience bool) (over bool, _ error) {
	e, err := n.Tasks.History.Errand(ctx, group)
	if err != nil {
		return false, err
	}
	if _, missing := n.Connector(e.Connector); !e.IsPending() || missing != nil {
		return true, nil
	}
	planning := e.Step == history.Asked
	err = guard.Run(func() error { return n.takeStep(ctx, e) })
	if err != nil && planning && ctx.Err() == nil && (isFinal(err) || outOfPatience) {
		giveUp(e, err.Error())
		err = nil
	}
	if err == nil {
		_, err = n.lead()
	}
	if err != nil {
		return false, err
	}
	n.Log.Info("an errand has taken a step", "connector", e.Connector, "errand", e.Kind, "step", e.Step)
	return false, n.Tasks.History.KeepErrand(ctx, e)
}

func giveUp(e *history.Errand, why string) {
	e.Step, e.Moves, e.Omissions, e.Error = history.Moved, nil, history.Omissions{}, why
}

// isFinal reports whether another attempt at a plan would end in the same way.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[*Error](err)
	return refused && refusal.Reason == Invalid || connect.IsLasting(err)
}

func (n *Node) takeStep(ctx context.Context, e *history.Errand) error {
	switch e.Step {
	case history.Asked:
		return n.planErrand(ctx, e)
	case history.Planned:
		return n.stopFor(ctx, e, func(group sinkGroup) error { return n.makeMoves(ctx, e, group) })
	default:
		e.Step = history.Ended
		return n.restoreTarget(ctx, e)
	}
}

// restoreTarget leaves a connector alone that a user has stopped, resumed or paused since it was stopped.
func (n *Node) restoreTarget(ctx context.Context, e *history.Errand) error {
	unlock, err := n.errands.asking.acquire(ctx, e.Connector)
	if err != nil {
		return err
	}
	defer unlock()
	if stays, err := n.Tasks.History.HasStop(ctx, e); err != nil || stays {
		return err
	}
	if c, err := n.freshConnector(ctx, e.Connector); err != nil || c.Target != store.Stopped || e.Target == store.Stopped || e.Target == "" {
		return err
	}
	return n.SetTarget(ctx, e.Connector, e.Target)
}

// stopFor calls use once an errand's connector has stopped, and its group has no members.
func (n *Node) stopFor(ctx context.Context, e *history.Errand, use func(sinkGroup) error) error {
	c, err := n.freshConnector(ctx, e.Connector)
	if err != nil {
		return err
	}
	if e.Target == "" || c.Target != store.Stopped && c.Target != e.Target {
		e.Target = c.Target
		if err := n.Tasks.History.KeepErrand(ctx, e); err != nil {
			return err
		}
	}
	if c.Target != store.Stopped || len(c.Tasks) > 0 {
		if err := n.SetTarget(ctx, e.Connector, store.Stopped); err != nil {
			return err
		}
	}
	return n.whileStopped(ctx, e.Connector, func(d *catalog.Definition) error {
		d.Consumer.Group.ID = e.Group // The config may name another by now.
		return n.withGroup(d, func(group sinkGroup) error {
			if err := group.checkEmpty(ctx); err != nil {
				return err
			}
			return use(group)
		})
	})
}

func (n *Node) planErrand(ctx context.Context, e *history.Errand) error {
	var sifting *sieve.Sieve
	plan := func(group sinkGroup) error {
		state, err := n.settle(ctx, e, group)
		if err == nil && sifting != nil {
			err = sifting.CatchUp(ctx)
		}
		if err != nil {
			return err
		}
		held, err := group.client.Held(ctx, group.definition.Subscription, kafka.ReadUncommitted)
		if err != nil {
			return err
		}
		e.Step = history.Planned
		return planMoves(e, state, held, sifting)
	}
	if e.Kind == history.Skip || e.Kind == history.Rewind {
		return n.stopFor(ctx, e, plan)
	}
	// Most of the reading is done while the connector still runs.
	return n.withScene(ctx, e.Connector, func(s *errandScene) (err error) {
		if sifting, err = sieve.Open(ctx, s.definition, s.client, s.Book, e, n.connectorLog(s.definition)); err != nil {
			return err
		}
		defer sifting.Close(ctx)
		if err := sifting.CatchUp(ctx); err != nil {
			return err
		}
		return n.stopFor(ctx, e, plan)
	})
}

// settle returns the state of a stopped group, once its offsets say all that is delivered.
func (n *Node) settle(ctx context.Context, e *history.Errand, group sinkGroup) (sink.State, error) {
	d := group.definition
	// After a crash such a destination is ahead of Kafka. A move back would lower its position, and forget by how much.
	if d.Strategy.Protocol == connect.Fenced && e.Kind != history.Skip && len(e.Moves) > 0 {
		var topics []string
		for i := range e.Moves {
			topics = append(topics, e.Moves[i].Topic)
		}
		if err := sink.Recover(ctx, n.Tasks, d, slices.Compact(slices.Sorted(slices.Values(topics))), n.connectorLog(d)); err != nil {
			return sink.State{}, err
		}
	}
	return n.finishStages(ctx, d, group)
}

// planMoves gives an errand its final moves.
func planMoves(e *history.Errand, state sink.State, held []connect.OffsetRange, sifting *sieve.Sieve) error {
	asked := e.Moves
	e.Moves, e.Omissions = nil, history.Omissions{}
	for _, m := range asked {
		i := slices.IndexFunc(held, func(r connect.OffsetRange) bool { return kafka.NameOf(r.TopicPartition) == m.Name() })
		if i < 0 || !m.IsIn(state.Topics) {
			return refuse(Invalid, "Topic %s was deleted, or is no longer the connector's", m.Topic)
		}
		position, found := state.Positions[m.Name()]
		m.From, m.Losses = position.Offset, state.Book.Lineages[m.Topic].LossCount(m.Partition)
		moves := found
		switch e.Kind {
		case history.Skip:
			if !found || !isSkip(m.From, m.To, held[i]) {
				return refuse(Invalid, "The connector is no longer stopped before offset %d of topic %s, partition %d", m.To, m.Topic, m.Partition)
			}
		case history.Rewind:
			m.To = max(m.To, held[i].Start)
			moves = found && m.To < m.From
		default:
			if m.Picks = sifting.Result(&m, m.From, &e.Omissions); len(m.Picks) > 0 {
				m.To = m.Picks[0].Offset
			}
			moves = len(m.Picks) > 0
		}
		if moves && m.To < m.From && state.IsReplaying(m.Name()) {
			return refuse(Invalid, "The connector is writing a stage of topic %s again, which was published in part. Let it catch up first", m.Topic)
		}
		if moves {
			e.Moves = append(e.Moves, m)
		}
	}
	return nil
}

// isSkip reports whether a move passes one record, or only offsets that Kafka no longer has.
func isSkip(from, to int64, held connect.OffsetRange) bool {
	return from == to-1 || from < to && to <= held.Start
}

func (n *Node) makeMoves(ctx context.Context, e *history.Errand, group sinkGroup) error {
	state, err := group.read(ctx)
	if err != nil {
		return err
	}
	moves := make(map[kafka.PartitionName]*int64)
	var begun, overtaken bool
	for i := range e.Moves {
		switch m := &e.Moves[i]; {
		case !m.IsIn(state.Topics):
		case state.Positions[m.Name()].Offset == m.From:
			moves[m.Name()] = &m.To
		case state.Positions[m.Name()].Offset == m.To:
			moves[m.Name()], begun = &m.To, true
		default:
			overtaken = true
		}
	}
	if overtaken && !begun {
		// The connector ran between the plan and its storing.
		giveUp(e, "The connector was resumed, or its offsets were changed, while it was being prepared. Ask again")
		return n.dropPassedSelections(ctx, state)
	}
	if err := n.dropPassedSelections(ctx, state); err != nil {
		return err
	}
	if err := group.archive.KeepSelections(ctx, e); err != nil {
		return err
	}
	if len(moves) > 0 {
		if err := n.moveSinkOffsets(ctx, group.definition, moves); err != nil {
			return fmt.Errorf("move the offsets: %w", err)
		}
	}
	e.Step = history.Moved
	bequeath(e)
	return nil
}

// dropPassedSelections deletes those that a task had no chance to. They would hide records from a later move back.
func (n *Node) dropPassedSelections(ctx context.Context, state sink.State) error {
	return n.Tasks.History.DropSelections(ctx, slices.DeleteFunc(slices.Clone(state.Book.Selections()), func(s *history.Selection) bool {
		_, read := state.Topics[s.Topic]
		return !read || s.IsIn(state.Topics) && state.Positions[s.Name()].Offset < s.From
	})...)
}

// bequeath notes what later errands have to know of one whose moves are made.
func bequeath(e *history.Errand) {
	if e.Note != nil {
		notes := map[history.ErrandKind]json.RawMessage{}
		maps.Copy(notes, e.Notes)
		notes[e.Kind], e.Notes, e.Note = e.Note, notes, nil
		if e.Kind == history.Redeliver {
			e.Skipped = nil // It has judged them all, and its note has those of which it is unsure.
		}
	}
	for i := range e.Moves {
		m := &e.Moves[i]
		e.Skipped = slices.DeleteFunc(e.Skipped, func(p history.Place) bool {
			_, picked := m.Picks.Find(p.Offset)
			return p.TopicID == m.TopicID && p.Topic == m.Topic && p.Partition == m.Partition && (picked || e.Kind == history.Rewind && p.Offset >= m.To)
		})
		if e.Kind == history.Skip && m.To == m.From+1 {
			e.Skipped = append(e.Skipped, history.Place{Topic: m.Topic, TopicID: m.TopicID, Partition: m.Partition, Offset: m.From})
		}
	}
	e.Skipped = e.Skipped[max(len(e.Skipped)-maxSkipped, 0):]
}
