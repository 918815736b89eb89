package history

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Positions is a group's, by partition.
type Positions = map[kafka.PartitionName]kafka.Position

// Restore returns a group's positions with those that Kafka has dropped, in the topics that it reads.
// What Kafka has counts, unless a task committed it for a topic that has since been made anew, or has committed more since.
func (b *Book) Restore(stored Positions, topics kafka.TopicShapes) Positions {
	positions, marks := maps.Clone(stored), b.marks()
	for name, position := range stored {
		// A commit that meets the deletion of its topic can stay in Kafka for good. Only tasks commit epochs.
		shape, read := topics[name.Topic]
		if _, marked := marks[slot{name, TopicID(shape.ID)}]; read && !marked && position.HasEpoch && b.Lineages[name.Topic].isRemadeAs(shape) {
			delete(positions, name)
		}
	}
	for at, mark := range marks {
		shape, read := topics[at.Topic]
		position, found := positions[at.PartitionName]
		copied := kafka.Position{Offset: mark.Offset, Metadata: mark.Checkpoint}
		if read && at.topicID == TopicID(shape.ID) && !mark.Cleared && (!found || (checkpoint.Behind(position, copied) && !b.isOutdated(mark))) {
			positions[at.PartitionName] = copied
		}
	}
	return positions
}

// Group returns the checkpoints in a group's restored positions. A topic that is deleted
// takes its checkpoints along, so the decisions in those come from the marks.
func (b *Book) Group(positions Positions, topics kafka.TopicShapes) (*checkpoint.Group, error) {
	group, err := checkpoint.ReadGroup(positions, b.manifest)
	if err != nil {
		return nil, err
	}
	needed := make(map[slot]bool)
	for at, mark := range b.marks() {
		if shape, read := topics[at.Topic]; (!read || at.topicID != TopicID(shape.ID)) && !b.isOutdated(mark) {
			if needed[at], err = group.Inherit(at.Topic, mark.Checkpoint); err != nil {
				return nil, err
			}
		}
	}

	b.spent = make(map[store.HistoryKey]bool)
	for _, s := range b.sheets {
		shape, read := topics[s.key.Topic]
		b.spent[s.key] = read && s.TopicID != TopicID(shape.ID) && b.marked(s.key.Topic, shape) &&
			!slices.ContainsFunc(slices.Collect(maps.Keys(s.Marks)), func(partition int32) bool { return needed[s.slot(partition)] })
	}
	return group, nil
}

// marked reports whether each of a topic's partitions has a mark.
func (b *Book) marked(topic string, shape kafka.TopicShape) bool {
	for partition := range int32(shape.Partitions) {
		if _, found := b.Mark(&connect.TopicPartition{Topic: topic, TopicID: shape.ID, Partition: partition}); !found {
			return false
		}
	}
	return true
}

// Move records the positions that a user has set in a stopped group. A nil position is one that was removed.
func (b *Book) Move(ctx context.Context, topics kafka.TopicShapes, from Positions, moves map[kafka.PartitionName]*kafka.Position) error {
	marks := make(map[*connect.TopicPartition]Mark)
	for name, position := range moves {
		p := &connect.TopicPartition{Topic: name.Topic, TopicID: topics[name.Topic].ID, Partition: name.Partition}
		mark, found := b.Mark(p)
		mark.keepUnswept()
		if mark.Open && from[name].HasEpoch {
			mark.Delivered = max(mark.Delivered, from[name].Offset) // The last commits may have no copy.
		}
		if mark.Open || position == nil || position.Offset < from[name].Offset {
			mark.EndPass(from[name].Offset)
		}
		if mark.Cleared = position == nil; position != nil {
			mark.Ahead = mark.IsAhead(position.Offset)
			mark.Offset, mark.Checkpoint = position.Offset, checkpoint.Durable(position.Metadata)
		}
		if found {
			marks[p] = mark
		}
	}
	return b.Take(0, marks).Save(ctx)
}

// Introduce has the group meet those of the partitions' topics that it reads, and has no lineage of.
func (b *Book) Introduce(ctx context.Context, topics kafka.TopicShapes, partitions iter.Seq[kafka.PartitionName], stored *checkpoint.Group) error {
	_, err := b.archive.Revise(ctx, b.group, func(b *Book) error {
		for p := range partitions {
			if shape, read := topics[p.Topic]; read && b.Lineages[p.Topic] == nil {
				if _, err := b.Meet(ctx, p.Topic, shape, stored); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}

// Clear records that a user has removed all of a stopped group's positions.
func (b *Book) Clear(ctx context.Context) error {
	var entries []store.HistoryEntry
	for _, s := range slices.Backward(b.sheets) {
		for partition, mark := range s.Marks {
			mark.keepUnswept()
			mark.Cleared, mark.Checkpoint = true, ""
			s.Marks[partition] = mark
		}
		entries = append(entries, s.entry())
	}
	return b.archive.store.Write(ctx, entries...)
}

// Begin copies the positions of a group that has no history, in case they expire before a task runs.
// Any session's marks outrank these.
func (a *Archive) Begin(ctx context.Context, group string, stored Positions, topics kafka.TopicShapes) error {
	kept, err := checkpoint.ReadShapes(stored)
	if err != nil {
		return err
	}
	marks := make(map[*connect.TopicPartition]Mark)
	for name, position := range stored {
		if shape, read := topics[name.Topic]; read {
			p := &connect.TopicPartition{Topic: name.Topic, TopicID: shape.ID, Partition: name.Partition}
			marks[p] = Mark{Offset: position.Offset, Checkpoint: checkpoint.Durable(position.Metadata), Foreign: true}
		}
	}
	b := &Book{archive: a, group: group}
	if err := b.Introduce(ctx, topics, maps.Keys(stored), kept); err != nil {
		return err
	}
	return b.Take(0, marks).Save(ctx)
}

// IsEmpty reports whether no position has been copied.
func (b *Book) IsEmpty() bool { return len(b.sheets) == 0 }
