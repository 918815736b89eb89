package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink"
	"github.com/lockstep/lockstep/connect/javatext"
)

const (
	keyTopic     = "kafka_topic"
	keyPartition = "kafka_partition"
	keyOffset    = "kafka_offset"
)

// withGroup calls use with an outsider's handle on a sink's consumer group.
func (n *Node) withGroup(d *catalog.Definition, use func(sinkGroup) error) error {
	client := newClient(d.Consumer.Client, "connector-adminclient-"+d.Name, n.connectorLog(d))
	defer client.Close()
	err := use(sinkGroup{kafka.NewMember(client, d.Consumer.Group, ""), client, n.Tasks.History, d})
	switch {
	case errors.Is(err, kafka.ErrNoSuchPartition):
		return refuse(Invalid, "Could not %v", err)
	case errors.Is(err, kafka.ErrGroupInUse):
		return refuse(Failed, "Failed to modify consumer group offsets for connector %s either because its tasks haven't stopped completely yet, "+
			"or because another consumer is in group %s. A task whose worker has crashed stays there for its session.timeout.ms", d.Name, d.Consumer.Group.ID)
	}
	return err
}

func (n *Node) sinkOffsets(ctx context.Context, d *catalog.Definition) ([]Offset, error) {
	offsets := []Offset{}
	err := n.withGroup(d, func(group sinkGroup) error {
		state, err := group.read(ctx)
		positions := state.Positions
		for _, p := range slices.SortedFunc(maps.Keys(positions), kafka.PartitionName.Compare) {
			topic, _ := json.Marshal(p.Topic)
			offsets = append(offsets, Offset{
				Partition: fmt.Appendf(nil, `{%q:%s,%q:%d}`, keyTopic, topic, keyPartition, p.Partition),
				Offset:    fmt.Appendf(nil, `{%q:%d}`, keyOffset, positions[p].Offset),
			})
		}
		return err
	})
	return offsets, err
}

func (n *Node) alterSinkOffsets(ctx context.Context, d *catalog.Definition, offsets []Offset) error {
	moves := make(map[kafka.PartitionName]*int64, len(offsets))
	for _, o := range offsets {
		partition, offset, err := parseSinkOffset(o)
		if err != nil {
			return err
		}
		if _, repeated := moves[partition]; repeated {
			return refuse(Invalid, "Topic %s, partition %d is given twice", partition.Topic, partition.Partition)
		}
		moves[partition] = offset
	}
	return n.overrulingSelections(ctx, d, moves, func() error { return n.moveSinkOffsets(ctx, d, moves) })
}

// moveSinkOffsets takes a nil offset for a partition that is to be cleared. It can be repeated.
func (n *Node) moveSinkOffsets(ctx context.Context, d *catalog.Definition, moves map[kafka.PartitionName]*int64) error {
	return n.withGroup(d, func(group sinkGroup) error {
		state, err := n.finishStages(ctx, d, group)
		if err != nil {
			return err
		}
		if err := group.CheckExist(ctx, slices.Collect(maps.Keys(moves))); err != nil {
			return err
		}
		if err := group.checkEnds(ctx, state, moves); err != nil {
			return err
		}
		if err := n.noteRereading(ctx, group, state, moves); err != nil {
			return err
		}
		if err := rewindFences(ctx, d, state.Positions, moves); err != nil {
			return err
		}
		positions, forget := make(map[kafka.PartitionName]kafka.Position), []kafka.PartitionName(nil)
		marks := make(map[kafka.PartitionName]*kafka.Position)
		for partition, offset := range moves {
			if marks[partition] = nil; offset == nil {
				forget = append(forget, partition)
			} else {
				positions[partition] = state.Moved(partition, *offset)
				marks[partition] = new(positions[partition])
			}
		}
		// With offsets, a new group would seem to have read the topics, and would not take over the identities that others have.
		if err := state.Book.Introduce(ctx, state.Topics, maps.Keys(positions), state.Group); err != nil {
			return err
		}
		// The history comes first, or it would bring back an offset that Kafka has just removed.
		if err := state.Book.Move(ctx, state.Topics, state.Positions, marks); err != nil {
			return err
		}
		return group.Overwrite(ctx, positions, forget)
	})
}

func (n *Node) resetSinkOffsets(ctx context.Context, d *catalog.Definition) error {
	return n.withGroup(d, func(group sinkGroup) error {
		state, err := n.finishStages(ctx, d, group)
		if err != nil {
			return err
		}
		if err := n.noteRereading(ctx, group, state, nil); err != nil {
			return err
		}
		if err := rewindFences(ctx, d, state.Positions, nil); err != nil {
			return err
		}
		if err := state.Book.Clear(ctx); err != nil {
			return err
		}
		if err := group.DeleteGroup(ctx); err != nil {
			return err
		}
		if err := group.archive.DropSelections(ctx, state.Book.Selections()...); err != nil {
			return err
		}
		return state.Book.DropAllManifests(ctx)
	})
}

// finishStages returns the state of a group without members, once no checkpoint is in the middle of a stage.
// Erasing such a checkpoint would leave the stage half published, or its other partitions without its outcome.
func (n *Node) finishStages(ctx context.Context, d *catalog.Definition, group sinkGroup) (sink.State, error) {
	if err := group.checkEmpty(ctx); err != nil {
		return sink.State{}, err
	}
	state, err := group.read(ctx)
	if err != nil || len(state.Unfinished()) == 0 {
		return state, err
	}
	if err := guard.Run(func() error { return sink.Recover(ctx, n.Tasks, d, state.Unfinished(), n.connectorLog(d)) }); err != nil {
		return state, fmt.Errorf("no offset was changed, since what the connector had decided to publish is not published: %w", err)
	}
	return group.read(ctx)
}

// parseSinkOffset returns a nil offset for a partition that is to be cleared. Its errors are Java's.
func parseSinkOffset(o Offset) (p kafka.PartitionName, offset *int64, err error) {
	decoded, err := decodeOffset(o)
	if err != nil {
		return p, nil, err
	}
	has := func(value connect.Value, key string) bool {
		return slices.ContainsFunc(value.Entries(), func(e connect.Entry) bool { return e.Key.Text() == key })
	}
	text := func(value connect.Value, key string) string {
		return string(javatext.Append(nil, nil, value.Lookup(key)))
	}

	partition := decoded.Partition
	number, err := strconv.ParseInt(text(partition, keyPartition), 10, 32)
	p = kafka.PartitionName{Topic: text(partition, keyTopic), Partition: int32(number)}
	switch {
	case partition.IsNull():
		return p, nil, refuse(Invalid, "The partition for a sink connector offset cannot be null or missing")
	case !has(partition, keyTopic) || !has(partition, keyPartition):
		return p, nil, refuse(Invalid, "The partition for a sink connector offset must contain the keys '%s' and '%s'", keyTopic, keyPartition)
	case partition.Lookup(keyTopic).IsNull() || kafka.CheckTopicName(p.Topic) != nil:
		return p, nil, refuse(Invalid, "Kafka topic names must be valid strings and may not be null")
	case partition.Lookup(keyPartition).IsNull():
		return p, nil, refuse(Invalid, "Kafka partitions must be valid numbers and may not be null")
	case err != nil:
		return p, nil, refuse(Invalid, "Failed to parse the following Kafka partition value in the provided offsets: '%s'. "+
			"Partition values for sink connectors need to be integers.", text(partition, keyPartition))
	case decoded.Offset.IsNull():
		return p, nil, nil
	case !has(decoded.Offset, keyOffset):
		return p, nil, refuse(Invalid, "The offset for a sink connector should either be null or contain the key '%s'", keyOffset)
	}
	if number, err = strconv.ParseInt(text(decoded.Offset, keyOffset), 10, 64); err != nil || number < 0 {
		return p, nil, refuse(Invalid, "Failed to parse the following Kafka offset value in the provided offsets: '%s'. "+
			"Offset values for sink connectors need to be integers.", text(decoded.Offset, keyOffset))
	}
	return p, &number, nil
}
