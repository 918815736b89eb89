package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/order"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
)

// A keyed sink reads a topic only by the segments in its lineage. When those do not cover the topic
// as it is, a task has the lineage ask for a plan. Every task that reads the topic sees that, ends its session, and
// notes in its marks that it waits. Once all do, the one that has the first partition plans new segments.
//
// If no plan can be made, that task records a stop in both the lineage and the partition's checkpoint. The sink
// goes on once either is gone: the API's continue route removes the first, and a reset of the offsets the second.

const (
	// planPoll is how often a task looks whether another has made a plan.
	planPoll = 50 * time.Millisecond
	// plannerWait is how long the owner of a topic's first partition has to show that it keeps a history.
	plannerWait = 2 * time.Second
)

// orders reports whether the task keeps keys in order across partitions. Java would not know the ranks.
func (s *sink) orders() bool { return s.Definition.Strategy.Keyed && !s.Definition.BesideJava }

// AwaitOrder returns once each of the session's topics has segments that all tasks go by.
func (o *owner) AwaitOrder(ctx context.Context) error {
	began, stoodIn := time.Now(), make(map[string]bool)
	var surveyedAt time.Time
	for o.orders() {
		revised := o.History.Revised(o.groupID())
		book, err := o.History.Read(ctx, o.groupID())
		if err != nil {
			return err
		}
		if err := o.markWaiting(ctx, book); err != nil {
			return err
		}
		stored, err := o.consumer.Committed(ctx)
		if err != nil {
			return err
		}
		// An offset that its owner is about to replace is as good as none.
		restored := Restore(o.Definition, book, stored, o.assignment.Topics)
		maps.DeleteFunc(stored, func(name kafka.PartitionName, p kafka.Position) bool { return restored[name] != p })
		if time.Since(surveyedAt) > offlinePoll {
			if err := o.passOverHindered(ctx, book, stored); err != nil {
				return err
			}
			surveyedAt = time.Now()
		}
		waiting := false
		for topic, first := range o.topics() {
			if book.Of(first) == nil {
				return errRejoin
			}
			planned, err := o.pursuePlan(ctx, book, first, stored)
			if err == nil && !planned && !stoodIn[topic] && time.Since(began) > plannerWait {
				stoodIn[topic], err = o.standIn(ctx, book, o.logOf(first), stored)
			}
			if err != nil {
				return err
			}
			waiting = waiting || !planned
		}
		if !waiting {
			o.lineages = book.Lineages
			o.spawn(func(ctx context.Context) error { return o.watchLineages(ctx, revised) })
			return nil
		}
		if err := retry.Sleep(ctx, planPoll); err != nil {
			return err
		}
	}
	return nil
}

// markWaiting says which plans the session waits for.
func (o *owner) markWaiting(ctx context.Context, book *history.Book) error {
	for _, p := range o.partitions {
		if l := book.Of(p); l != nil && l.AsksForPlan() && o.marks.Of(p).Awaits != book.Revision(p.Topic) {
			o.marks.Change(p, func(m *history.Mark) { m.Awaits = book.Revision(p.Topic) })
		}
	}
	return o.marks.Save(ctx)
}

// watchLineages ends a session once one of its topics asks for a plan.
func (o *owner) watchLineages(ctx context.Context, revised <-chan struct{}) error {
	for retry.Sleep(ctx, planPoll) == nil {
		select {
		case <-revised:
		case <-ctx.Done():
			return nil
		}
		revised = o.History.Revised(o.groupID())
		book, err := o.History.Read(ctx, o.groupID())
		if err != nil {
			return err
		}
		for _, first := range o.topics() {
			if l := book.Of(first); l != nil && l.AsksForPlan() {
				return session.ErrAgain
			}
		}
	}
	return nil
}

// topics returns the lowest of the session's partitions in each topic.
func (o *owner) topics() map[string]*connect.TopicPartition {
	topics := make(map[string]*connect.TopicPartition)
	for _, p := range o.partitions {
		if first := topics[p.Topic]; first == nil || p.Partition < first.Partition {
			topics[p.Topic] = p
		}
	}
	return topics
}

// pursuePlan does this task's part towards a plan, and reports whether the lineage needed none.
func (o *owner) pursuePlan(ctx context.Context, book *history.Book, first *connect.TopicPartition, stored history.Positions) (bool, error) {
	l, log := book.Of(first), o.logOf(first)
	delivered, awaited := book.Awaited(log.partitions)
	committed, plans := log.committedIn(stored), first.Partition == 0
	stopped := checkpoint.IsStopped(stored[log.name(0)].Metadata)
	switch {
	case l.Due > len(committed), len(l.Segments) > 0 && len(l.Segments[len(l.Segments)-1].Start) > len(committed):
		return false, session.ErrRebalance // Another task has seen more partitions.
	case !l.NeedsPlan(committed):
		return true, o.setStopped(ctx, first, false)
	case l.Stop != "" && stopped && !o.Definition.OptsOut():
		return false, o.unordered(first.Topic, l.Stop)
	case slices.Contains(committed, -1):
		return false, nil
	case !l.AsksForPlan():
		return false, o.reviseIfUnchanged(ctx, first.Topic, l, func(l *history.Lineage) error { l.Due = len(committed); return nil })
	case !plans || !awaited:
		return false, nil
	}

	request := l.Request(committed, delivered, time.Now())
	request.Trusting = request.Trusting || l.Stop != "" || o.Definition.OptsOut()
	plan, err := order.Plan(ctx, log, request)
	if errors.Is(err, order.ErrUnprovable) {
		return false, o.stop(ctx, first, l, err.Error())
	} else if err != nil {
		return false, err
	}
	if live := plan[len(plan)-1]; len(plan) > 1 || len(l.Segments) > 0 || len(live.Counts) > 0 {
		o.Log.Info("planned the order of a topic's keys", "topic", first.Topic, "partitions", len(committed),
			"steps", len(plan), "counts", live.Counts, "partitioners", live.Hashes)
	}
	return false, o.reviseIfUnchanged(ctx, first.Topic, l, func(l *history.Lineage) error { return l.Adopt(plan) })
}

// standIn makes a topic's first plan if its first partition is with a worker of a release that makes
// none, and reports whether it has tried. That worker ranks by offsets, so only a plan that does too will do.
func (o *owner) standIn(ctx context.Context, book *history.Book, log *topicLog, stored history.Positions) (bool, error) {
	topic, committed := log.partitions[0].Topic, log.committedIn(stored)
	l := book.Lineages[topic]
	if mark, _ := book.Mark(log.partitions[0]); mark.Open || len(l.Segments) > 0 || l.Replan || l.Stop != "" || slices.Contains(committed, -1) {
		return false, nil
	}
	plan, err := order.Plan(ctx, log, l.Request(committed, nil, time.Now()))
	if err != nil && !errors.Is(err, order.ErrUnprovable) {
		return true, err
	}
	if len(plan) != 1 || plan[0].Levels() > 1 {
		o.Log.Warn("the topic has gained partitions, and waits for a plan by the task that has its first; if that is on an older worker, upgrade it", "topic", topic)
		return true, nil
	}
	return true, o.reviseIfUnchanged(ctx, topic, l, func(l *history.Lineage) error { return l.Adopt(plan) })
}

// reviseIfUnchanged changes a lineage that is still as it was read.
func (o *owner) reviseIfUnchanged(ctx context.Context, topic string, read *history.Lineage, change func(*history.Lineage) error) error {
	_, err := o.History.Revise(ctx, o.groupID(), func(b *history.Book) error {
		if l := b.Lineages[topic]; reflect.DeepEqual(l, read) {
			if err := change(l); err != nil {
				return connect.Lasting(fmt.Errorf("topic %s: %w", topic, err))
			}
		}
		return nil
	})
	return err
}

// reviseTopic changes the lineage of a partition's topic, unless that has been made anew.
func (o *owner) reviseTopic(ctx context.Context, p *connect.TopicPartition, change func(*history.Lineage)) error {
	_, err := o.History.Revise(ctx, o.groupID(), func(b *history.Book) error {
		if l := b.Of(p); l != nil {
			change(l)
		}
		return nil
	})
	return err
}

// askForPlan returns [session.ErrAgain], since the plan is made while no task reads the topic.
func (o *owner) askForPlan(ctx context.Context, p *connect.TopicPartition, tangled bool) error {
	// A task that has been replaced must not stop the others.
	if err := o.assignment.Confirm(ctx); err != nil {
		return err
	}
	if err := o.reviseTopic(ctx, p, func(l *history.Lineage) { l.Replan, l.Tangled = true, l.Tangled || tangled }); err != nil {
		return err
	}
	return fmt.Errorf("%w, to plan the order of topic %s", session.ErrAgain, p.Topic)
}

// Outrank asks for a plan, which gives a new era to all that has not been delivered.
func (o *owner) Outrank(ctx context.Context, record connect.Origin) error {
	if !o.orders() || record.Offset < o.marks.Of(record.TopicPartition).Delivered {
		return nil
	}
	o.Log.Warn("a record has met a version that only a lost record or another writer can have left, and will replace it", "record", record.String())
	return o.askForPlan(ctx, record.TopicPartition, false)
}

func (o *owner) stop(ctx context.Context, first *connect.TopicPartition, l *history.Lineage, reason string) error {
	if err := o.setStopped(ctx, first, true); err != nil {
		return err
	}
	return o.reviseIfUnchanged(ctx, first.Topic, l, func(l *history.Lineage) error { l.Stop = reason; return nil })
}

func (o *owner) setStopped(ctx context.Context, p *connect.TopicPartition, stopped bool) error {
	o.state.Table.SetStopped(p, stopped)
	return o.state.Save(ctx)
}

func (o *owner) unordered(topic, reason string) error {
	return connect.Lasting(fmt.Errorf("topic %s: %s. Nothing has been delivered out of order. Once all producers use all partitions, "+
		"POST /lockstep/connectors/%s/continue delivers the backlog in the order of its timestamps, and goes on",
		topic, reason, url.PathEscape(o.Definition.Name)))
}
