// Package sink runs a sink task against Kafka. It keeps the task in its consumer group, and for each
// set of partitions gives the loop of package session an assignment: recovered from the group's offsets and
// the history, and fetched in an order that keeps each key's records in sequence.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/order"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// sink is what a sink task keeps from one assignment to the next.
type sink struct {
	*task.Task
	client   *kafka.Client
	consumer *kafka.Consumer
	plugin   connect.SinkTask

	// hinderingPlans holds the partitions without a leader whose topics the next session is to leave alone.
	hinderingPlans []*connect.TopicPartition
	// lastMarks holds the marks of an ended session, for as long as they could not be stored.
	lastMarks *history.Marks
}

// Run works until ctx ends, winds up, and returns nil; or returns why the task failed. It outlasts ctx by a bounded time.
func Run(ctx context.Context, t *task.Task) error {
	faults, err := pipeline.OpenFaultHandler(ctx, t)
	if err != nil {
		return t.Result(ctx, err)
	}
	defer faults.Close()
	return t.Result(ctx, withSink(ctx, t, faults, func(s *sink, r *session.Runner) error { return s.consume(ctx, s.afterErrand(r.Deliver)) }))
}

// Recover finishes the stages that a stopped connector's tasks have left in some topics. It delivers no record.
//
// It opens the plugin and joins the group, so it is fenced like any task if the connector is resumed meanwhile.
func Recover(ctx context.Context, runtime task.Runtime, d *catalog.Definition, topics []string, log *slog.Logger) error {
	narrowed := *d
	narrowed.Subscription = kafka.Subscription{Topics: topics}
	narrowed.Strategy.Keyed = false // Nothing is delivered, so nothing waits for an order.
	// The group should be empty. The classic protocol then hands over all partitions at once.
	narrowed.Consumer.Protocol, narrowed.Consumer.Group.InstanceID = kafka.ClassicProtocol, ""
	runtime.Seat += "/offsets"
	runtime.Cluster = runtime.Seat
	t := &task.Task{Runtime: &runtime, Definition: &narrowed, Log: log, Counters: new(task.Counters), Meter: new(meter.Task), Started: func() {}}
	return withSink(ctx, t, nil, func(s *sink, r *session.Runner) error {
		for {
			failure := s.consume(ctx, r.Recover)
			// A recovery can fail after it has finished the stages, for a reason that new offsets will mend.
			if state, err := ReadState(ctx, s.client, s.consumer.Member, s.History, d); err != nil || len(state.Unfinished()) == 0 {
				return cmp.Or(err, hung(failure))
			}
			if failure != nil {
				return failure
			}
			// What is left is in a partition that has no leader, or that another member has.
			if err := retry.Sleep(ctx, offlinePoll); err != nil {
				return err
			}
		}
	})
}

// hung returns err if it says that a call into the plugin is still running.
func hung(err error) error {
	if errors.Is(err, guard.ErrHung) {
		return err
	}
	return nil
}

// withSink calls use with an open plugin, and a consumer that has not joined.
func withSink(ctx context.Context, t *task.Task, faults *pipeline.FaultHandler, use func(*sink, *session.Runner) error) (err error) {
	d := t.Definition
	s := &sink{Task: t, client: t.NewClient(d.Consumer.Client, "consumer")}
	defer s.client.Close()
	subscription, err := s.subscription(ctx)
	if err != nil {
		return err
	}
	config := d.Consumer
	if config.Group.InstanceID != "" && t.Number > 0 {
		config.Group.InstanceID += fmt.Sprint("-", t.Number)
	}
	s.consumer = kafka.NewConsumer(s.client, config, subscription, taskIn(t.Seat, d.Name, t.Number), taskIn(t.Cluster, d.Name, t.Number))

	connector, _ := d.Connector.(connect.SinkConnector)
	if s.plugin, err = task.OpenPlugin(ctx, t, func() (connect.SinkTask, error) { return connector.Open(ctx, s.env()) }); err != nil {
		return err
	}
	defer func() {
		// Close may not run beside another call.
		if hung(err) == nil {
			t.ClosePlugin(ctx, s.plugin.Close)
		}
	}()
	writing, err := guard.Call(ctx, t.Grace, func() (session.Writing, error) { return Prepare(d, s.plugin) })
	if err != nil {
		return err
	}
	return use(s, session.NewRunner(t, writing, faults))
}

// consume joins the group and calls serve for each assignment, until serve returns nil or the task must end.
func (s *sink) consume(ctx context.Context, serve serving) error {
	defer func() {
		if ctx.Err() != nil && s.Returns != nil && s.Returns() {
			s.withdraw(ctx, s.consumer.Suspend)
		} else {
			s.withdraw(ctx, s.consumer.Leave)
		}
	}()
	for {
		assignment, err := s.consumer.Next(ctx)
		if err != nil {
			return err
		}
		s.hinderingPlans = nil
		s.Log.Info("assigned", "generation", assignment.ID, "partitions", len(assignment.Partitions))

		switch err := serve(ctx, func() session.Assignment { return newOwner(s, assignment) }); {
		case errors.Is(err, session.ErrRebalance), errors.Is(err, order.ErrGrown):
		case errors.Is(err, kafka.ErrCommitInDoubt):
			s.Log.Warn("joining anew, so that the commit cannot land late", "reason", err)
			s.withdraw(ctx, s.consumer.Leave)
		case errors.Is(err, errRejoin):
			s.Log.Info("joining anew", "reason", err)
			s.withdraw(ctx, s.consumer.Leave)
		case errors.Is(err, kafka.ErrFenced), errors.Is(err, kafka.ErrTopicReplaced):
			s.Log.Warn("lost the assignment; joining again", "reason", err)
		default:
			return err
		}
	}
}

func (s *sink) withdraw(ctx context.Context, how func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.CommitTimeout)
	defer cancel()
	how(ctx)
}

func taskIn(place, connector string, number int) string {
	return fmt.Sprintf("%s/%s/%d", place, connector, number)
}

// Evict takes those of a connector's tasks out of its group that no worker runs, so that the others get their partitions.
func Evict(ctx context.Context, group *kafka.Member, runtime *task.Runtime, connector string, gone func() (numbers []int)) error {
	return group.Evict(ctx, func() (roles []string) {
		for _, number := range gone() {
			roles = append(roles, taskIn(runtime.Cluster, connector, number))
		}
		return roles
	})
}

func (s *sink) groupID() string { return s.Definition.Consumer.Group.ID }

// subscription keeps a pattern from matching the history's topic. Each commit would add a record to it, and call for another.
func (s *sink) subscription(ctx context.Context) (kafka.Subscription, error) {
	subscription := s.Definition.Subscription
	if len(subscription.Topics) > 0 {
		return subscription, nil
	}
	own, err := s.History.Topic(ctx)
	return kafka.Subscription{Matches: func(topic string) bool { return topic != own && subscription.Matches(topic) }}, err
}

func (s *sink) EndOffsets(ctx context.Context, partitions ...*connect.TopicPartition) (kafka.Offsets, error) {
	return s.client.EndOffsets(ctx, kafka.ReadUncommitted, partitions...)
}

func (s *sink) ReadableEnds(ctx context.Context, partitions ...*connect.TopicPartition) (kafka.Offsets, error) {
	return s.client.EndOffsets(ctx, s.Definition.Consumer.Fetch.Isolation, partitions...)
}

func (s *sink) Scan(ctx context.Context, r connect.OffsetRange, visit func(*kafka.Record) error) error {
	return s.client.Scan(ctx, s.Definition.Consumer.Fetch, r, visit)
}

func (s *sink) CountPartitions(ctx context.Context, topic string) (int, error) {
	shapes, err := s.client.Topics(ctx, kafka.Subscription{Topics: []string{topic}})
	return shapes[topic].Partitions, err
}
