package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
	"github.com/lockstep/lockstep/connect/internal/sink/twophase"
)

const (
	countLostInKafka = "offsets_lost_in_kafka"
	countRestored    = "positions_restored"
)

// errRejoin ends a session whose assignment was made for topics that are no longer as they were.
var errRejoin = errors.New("the task needs another assignment")

// recovery is a [protocol.Recovery]. It holds what a session learns before it reads: from the group, the history and the partitions' leaders.
type recovery struct {
	*owner
	book  *history.Book
	group *checkpoint.Group
	// stored holds the group's positions as Kafka has them, and positions the same after the history has corrected them.
	stored, positions history.Positions
	// epochs and ends are the partitions' present leader epochs and end offsets.
	epochs kafka.Epochs
	ends   kafka.Offsets
	// lost holds the offsets from which partitions may have other records than were read.
	lost kafka.Offsets
	// ownEnds is for positions whose leader epoch is later than their mark's, and is over too. It holds where that epoch ended.
	ownEnds kafka.Offsets
	// committed holds the offsets that the table was opened with.
	committed kafka.Offsets
}

func (o *owner) Recovery(state *protocol.Session) protocol.Recovery {
	o.state = state
	return &recovery{owner: o}
}

// survey reads the group, the history and the partitions, unless an earlier step has done so.
func (r *recovery) survey(ctx context.Context) error {
	if r.group != nil {
		return nil
	}
	if err := readWhole(r.groupID(), func() error { return r.read(ctx) }); err != nil {
		return err
	}
	return r.findLosses(ctx)
}

func (r *recovery) Locate(ctx context.Context) (protocol.Start, error) {
	if err := r.survey(ctx); err != nil {
		return protocol.Start{}, err
	}
	start, err := r.start(ctx)
	if err != nil {
		return start, err
	}
	if err := r.assignment.Confirm(ctx); err != nil {
		return start, err
	}
	r.lineages, r.marks = r.book.Lineages, r.book.Take(r.assignment.ID, r.inheritedMarks())
	return start, r.publishOwed(ctx)
}

func (r *recovery) Restore(ctx context.Context, a checkpoint.Assignment) error {
	r.state.Table = r.group.Open(a)
	r.committed = r.state.Table.Offsets()
	r.staleOffsets = slices.ContainsFunc(r.partitions, func(p *connect.TopicPartition) bool {
		_, stored := r.stored[kafka.NameOf(p)]
		return stored && r.group.Lacks(p)
	})
	if err := twophase.Finish(ctx, r.state, r.group, r.plugin); err != nil {
		return err
	}
	return r.enterEpochs(ctx)
}

func (r *recovery) Open(ctx context.Context) error {
	r.Counters.Add(connect.DuplicatesAvoided, skipped(r.committed, r.state.Table.Offsets()))
	if err := r.openMarks(ctx); err != nil {
		return err
	}
	if len(r.book.Manifests()) > 0 {
		r.collectManifests(ctx) // A crash may have left some.
	}
	return nil
}

// skipped counts the offsets that recovery has found stored, and that would otherwise be written again.
func skipped(committed, resume kafka.Offsets) (n int64) {
	for p, offset := range committed {
		n += max(resume[p]-offset, 0)
	}
	return n
}

// read brings the history up to date with the assignment's topics, and takes from it the positions that Kafka has dropped.
func (r *recovery) read(ctx context.Context) (err error) {
	if err := r.saveLastMarks(ctx); err != nil {
		return err
	}
	topics, err := r.checkTopics()
	if err != nil {
		return err
	}
	if r.stored, err = r.consumer.Committed(ctx); err != nil {
		return err
	}
	kept, err := checkpoint.ReadShapes(r.stored)
	if err != nil {
		return err
	}
	err = r.revise(ctx, func(b *history.Book) error {
		b.LeaveGone(r.assignment.Topics, time.Now())
		for topic, shape := range topics {
			if remade, err := b.Meet(ctx, topic, shape, kept); err != nil {
				return r.explain(ctx, topic, err)
			} else if remade {
				r.Log.Warn("the topic was deleted and made anew; its records get new identities, and rank above the old one's", "topic", topic)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.positions = Restore(r.Definition, r.book, r.stored, r.assignment.Topics)
	r.group, err = r.book.Group(r.positions, r.assignment.Topics)
	return err
}

// explain tells two causes of an outdated topic ID apart. A broker with stale metadata will catch up.
// If all brokers have that ID, the connector is back at a topic that it had left, and must stop.
func (r *recovery) explain(ctx context.Context, topic string, err error) error {
	if !errors.Is(err, history.ErrOutdated) || !r.client.AllHave(ctx, topic, r.assignment.Topics[topic].ID) {
		return err
	}
	return connect.Lasting(fmt.Errorf("topic %s is one that the connector has left for another of that name, as in another Kafka cluster. "+
		"Its offsets no longer say what is delivered; to go on, create the connector under a new name, and set its offsets", topic))
}

func (r *recovery) revise(ctx context.Context, change func(*history.Book) error) error {
	book, err := r.History.Revise(ctx, r.groupID(), change)
	if errors.Is(err, history.ErrOutdated) {
		return fmt.Errorf("%w: %w", errRejoin, err)
	}
	r.book = book
	return err
}

// checkTopics returns the topics of the session's partitions, if they are still what the assignment was made for.
func (r *recovery) checkTopics() (kafka.TopicShapes, error) {
	topics := make(kafka.TopicShapes)
	for _, p := range r.partitions {
		if topics[p.Topic] = r.assignment.Topics[p.Topic]; int(p.Partition) >= topics[p.Topic].Partitions {
			return nil, fmt.Errorf("%w: topic %s changed during the rebalance", errRejoin, p.Topic)
		}
	}
	for topic, shape := range topics {
		if r.surveyed[topic] != shape {
			return nil, session.ErrRebalance
		}
	}
	return topics, nil
}

// start says where the partitions without a position begin, and gives each partition its identity.
func (r *recovery) start(ctx context.Context) (start protocol.Start, err error) {
	start.Partitions = r.partitions
	fresh := slices.DeleteFunc(slices.Clone(r.partitions), func(p *connect.TopicPartition) bool { return !r.group.Lacks(p) })
	if start.First, err = r.firstOffsets(ctx, fresh); err != nil {
		return start, err
	}
	start.Unsent = maps.Clone(r.ends)
	maps.DeleteFunc(start.Unsent, func(p *connect.TopicPartition, _ int64) bool {
		mark, _ := r.book.Mark(p)
		return mark.Delivered > 0 || mark.Open
	})
	r.until = make(kafka.Offsets)
	start.Limits = r.until
	for _, p := range r.partitions {
		offset, isFresh := start.First[p]
		if !isFresh {
			offset = r.positions[kafka.NameOf(p)].Offset
		}
		if end, lost := r.lost[p]; lost {
			offset = min(offset, end)
		}
		r.until[p] = r.book.Lineages[p.Topic].Identify(p, offset)
	}
	return start, nil
}

// firstOffsets applies auto.offset.reset, but lets it skip nothing in a partition that is younger than the connector.
func (r *recovery) firstOffsets(ctx context.Context, fresh []*connect.TopicPartition) (kafka.Offsets, error) {
	config := r.Definition.Consumer
	if config.Reset == kafka.ResetNone && len(fresh) > 0 {
		return nil, connect.Lasting(fmt.Errorf("topic %s, partition %d has no committed offset, and auto.offset.reset is none",
			fresh[0].Topic, fresh[0].Partition))
	}
	first, err := r.client.StartOffsets(ctx, fresh...)
	if err != nil || config.Reset != kafka.ResetLatest {
		return first, err
	}
	ends, err := r.client.EndOffsets(ctx, config.Fetch.Isolation, fresh...)
	for p, end := range ends {
		if _, marked := r.book.Mark(p); marked || int(p.Partition) < r.book.Lineages[p.Topic].Met {
			first[p] = end
		}
	}
	return first, err
}

// publishOwed publishes what was decided for a topic that has been made anew, so that it cannot follow the new one's records.
func (r *recovery) publishOwed(ctx context.Context) error {
	if _, publishes := r.plugin.(connect.Publisher); !publishes {
		return nil
	}
	done := make(map[connect.Token]bool)
	for _, p := range r.partitions {
		if _, marked := r.book.Mark(p); marked {
			continue
		}
		for _, token := range r.group.Owed(p.Topic) {
			if done[token] {
				continue
			}
			done[token] = true
			if err := twophase.Publish(ctx, r.state.Task, r.plugin, token); err != nil {
				if _, refused := errors.AsType[*connect.UnpublishableError](err); !refused {
					return err
				}
				r.Log.Warn("a stage with records of the deleted topic cannot be published", "topic", p.Topic, "error", err)
			}
		}
	}
	return nil
}
