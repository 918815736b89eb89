package sink

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
)

// A partition without a leader cannot say whether it has lost records. So that it holds up no
// other, a session leaves it alone, as if it were another task's, and ends when it has a leader.
// If the partition's topic needs a plan, which reads all of its partitions, the session leaves that whole topic alone.

const (
	// offlinePoll is how often such a partition is looked at.
	offlinePoll = time.Second
	// leaderWait is how long recovery waits for leaders before it looks again which partitions have one.
	leaderWait = 10 * time.Second
)

// Watch looks out for changes to the topics, and sets the partitions aside that wait for a leader.
func (o *owner) Watch(ctx context.Context, spawn func(func(context.Context) error)) error {
	o.spawn = spawn
	spawn(o.assignment.WatchTopics)
	survey, err := o.client.Survey(ctx, o.partitions)
	hindering := o.hinderingPlans
	o.surveyed, o.hinderingPlans = survey.Topics, nil
	others := slices.DeleteFunc(withoutTopicsOf(hindering, o.partitions), func(p *connect.TopicPartition) bool { return slices.Contains(survey.Leaderless, p) })
	if err != nil || len(others) == 0 || len(others) == len(o.partitions) {
		return err
	}
	offline := slices.Concat(hindering, withoutTopicsOf(hindering, survey.Leaderless))
	o.Log.Warn("some partitions have no leader; going on with the others", "topic", offline[0].Topic, "partition", offline[0].Partition, "partitions", len(offline))
	o.partitions = others
	spawn(func(ctx context.Context) error {
		for retry.Sleep(ctx, offlinePoll) == nil {
			if now, err := o.client.Survey(ctx, offline); err == nil && len(now.Leaderless) < len(offline) {
				return session.ErrAgain
			}
		}
		return nil
	})
	return nil
}

// passOverHindered returns [session.ErrAgain] if a plan waits for a leader while the session has
// other topics. The next session then goes on with those.
func (o *owner) passOverHindered(ctx context.Context, book *history.Book, stored history.Positions) error {
	var unplanned []*connect.TopicPartition
	topics := o.topics()
	for _, first := range topics {
		if l, log := book.Of(first), o.logOf(first); len(topics) > 1 && l != nil && l.NeedsPlan(log.committedIn(stored)) {
			unplanned = append(unplanned, log.partitions...)
		}
	}
	survey, err := o.client.Survey(ctx, unplanned)
	if err != nil || len(survey.Leaderless) == 0 || len(withoutTopicsOf(survey.Leaderless, o.partitions)) == 0 {
		return err
	}
	o.hinderingPlans = survey.Leaderless
	return session.ErrAgain
}

// withoutTopicsOf returns a copy of partitions that lacks the topics of some.
func withoutTopicsOf(some, partitions []*connect.TopicPartition) []*connect.TopicPartition {
	return slices.DeleteFunc(slices.Clone(partitions), func(p *connect.TopicPartition) bool {
		return slices.ContainsFunc(some, func(q *connect.TopicPartition) bool { return q.Topic == p.Topic })
	})
}
