package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/letters"
	"github.com/lockstep/lockstep/connect/internal/sink"
)

// maxNoteBytes keeps an errand, which has its own note and the last one, within one record.
const maxNoteBytes = 256 << 10

// Redelivery is what a sink's dead letters ask for, as the REST API has it.
type Redelivery struct {
	// Topic is "" if the sink has no queue. Records that a user has skipped are delivered all the same.
	Topic string `json:"topic"`
	letters.Tally
	// Unfinished says that these records are the rest of a redelivery in several rounds.
	Unfinished bool `json:"unfinished"`
	// Errand is the one that delivers them, or in a plan the last one.
	Errand ErrandStatus `json:"errand"`
}

// IsRedelivery reports whether the errand is an unfinished one.
func (s *ErrandStatus) IsRedelivery() bool { return s.Kind == history.Redeliver && !s.IsOver() }

// PlanRedelivery changes nothing. With allowDoubles, a sink that appends also gets the records that it may have been given since.
func (n *Node) PlanRedelivery(ctx context.Context, name string, allowDoubles bool) (Redelivery, error) {
	plan, _, err := n.chooseLetters(ctx, name, allowDoubles)
	return plan, err
}

// Redeliver begins the next round, unless one is under way or there is nothing to deliver.
func (n *Node) Redeliver(ctx context.Context, name string, allowDoubles bool) (Redelivery, error) {
	plan, choice, err := n.chooseLetters(ctx, name, allowDoubles)
	if err != nil || plan.Records == 0 {
		return plan, err
	}
	note, _ := json.Marshal(choice.Progress)
	if len(note) > maxNoteBytes {
		return plan, refuse(Invalid, "Connector %s may have delivered %d records since their letters, which is too many to keep apart from the others. "+
			"worker audit --repair writes all that are missing", name, plan.Unsure)
	}
	request := Resend{Kind: history.Redeliver, After: plan.Errand.Serial, Records: choice.Offsets, Repeats: choice.Repeats, Note: note}
	plan.Errand, err = n.Resend(ctx, name, request)
	return plan, err
}

func (n *Node) chooseLetters(ctx context.Context, name string, allowDoubles bool) (plan Redelivery, choice letters.Choice, _ error) {
	err := n.withScene(ctx, name, func(s *errandScene) (err error) {
		d := s.definition
		if plan = (Redelivery{Topic: d.Secrets.Conceal(d.Errors.DeadLetterTopic), Errand: s.status}); s.status.IsRedelivery() {
			return nil
		}
		given := letters.Sink{
			Name: name, Committed: s.Positions, Book: s.Book, Skipped: s.status.Skipped, Limit: history.MaxPicks - maxSkipped,
		}
		if note := s.status.Notes[history.Redeliver]; note != nil && json.Unmarshal(note, &given.Progress) != nil {
			return refuse(Failed, "The history's note of how far the dead letters of %s are delivered cannot be read", name)
		}
		if given.Rereading, err = s.archive.Rereading(ctx, d.Consumer.Group.ID); err != nil {
			return err
		}
		if given.Held, err = s.client.Held(ctx, d.Subscription, kafka.ReadUncommitted); err != nil {
			return err
		}
		given.Wary = !allowDoubles && slices.ContainsFunc(given.Held, func(r connect.OffsetRange) bool {
			return s.doublesBefore(r.TopicPartition) > r.Start
		})
		chooser := letters.NewChooser(given)
		err = n.withQueue(ctx, s.sinkGroup, func(client *kafka.Client, r connect.OffsetRange) error {
			return client.Scan(ctx, d.Consumer.Fetch, chooser.Unread(r), func(letter *kafka.Record) error {
				chooser.See(r.TopicPartition, letter)
				return nil
			})
		})
		choice = chooser.Choose()
		plan.Tally, plan.Unfinished = choice.Tally, given.Progress.After != nil
		return err
	})
	return plan, choice, err
}

// withQueue calls use for each partition of a sink's dead-letter queue, if it has one.
func (n *Node) withQueue(ctx context.Context, group sinkGroup, use func(*kafka.Client, connect.OffsetRange) error) error {
	d := group.definition
	if d.Errors.DeadLetterTopic == "" {
		return nil
	}
	// The producer's settings are the ones that are sure to lead to the queue's cluster.
	client := newClient(d.Producer.Client, "connector-dlq-reader-"+d.Name, n.connectorLog(d))
	defer client.Close()
	held, err := client.Held(ctx, kafka.Subscription{Topics: []string{d.Errors.DeadLetterTopic}}, d.Consumer.Fetch.Isolation)
	for i := 0; i < len(held) && err == nil; i++ {
		err = use(client, held[i])
	}
	if err != nil {
		return fmt.Errorf("read the dead-letter queue %s: %w", d.Errors.DeadLetterTopic, err)
	}
	return nil
}

// noteRereading comes before a change of offsets that may have a sink deliver records which it has passed over. Nil moves clear all.
func (n *Node) noteRereading(ctx context.Context, group sinkGroup, state sink.State, moves map[kafka.PartitionName]*int64) error {
	back := moves == nil
	for name, to := range moves {
		back = back || to == nil || *to < state.Positions[name].Offset && !slices.ContainsFunc(state.Book.Selections(), func(s *history.Selection) bool {
			return s.Kind == history.Redeliver && s.Name() == name && s.To == *to && s.From == state.Positions[name].Offset
		})
	}
	if !back {
		return nil
	}
	id := group.definition.Consumer.Group.ID
	rereading, err := group.archive.Rereading(ctx, id)
	if err != nil {
		return err
	}
	last, err := group.archive.Errand(ctx, id)
	if err != nil {
		return err
	}
	if last != nil {
		rereading.Skipped = last.Skipped
	}
	err = n.withQueue(ctx, group, func(_ *kafka.Client, r connect.OffsetRange) error {
		letters.NoteEnd(rereading.Letters, r)
		return nil
	})
	if err != nil || len(rereading.Letters)+len(rereading.Skipped) == 0 {
		return err
	}
	return group.archive.KeepRereading(ctx, id, rereading)
}
