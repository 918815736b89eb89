package dedup

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// position is how far one partition of the topic has been emitted.
type position struct {
	// next is the first record that is not emitted. The IDs of those from windowStart up to it are remembered.
	next, windowStart int64
	// epoch is the leader epoch under which they were read, or negative if that is unknown.
	epoch int32
}

// The members of a source partition and of its offset.
const (
	fieldTopic       = "staging.topic"
	fieldNext        = "next"
	fieldWindowStart = "window.start"
	fieldTopicID     = "topic.id"
	fieldPartitions  = "partitions"
	fieldEpoch       = "leader.epoch"
)

func entry(key string, value connect.Value) connect.Entry {
	return connect.Entry{Key: connect.StringValue(key), Value: value}
}

func sourcePartition(p *connect.TopicPartition) connect.Value {
	return connect.MapValue(entry(fieldTopic, connect.StringValue(p.Topic)), entry("partition", connect.Int32Value(p.Partition)))
}

func topicID(p *connect.TopicPartition) connect.Value {
	return connect.StringValue(history.TopicID(p.TopicID))
}

func (t *Topic) sourceOffset(p *connect.TopicPartition, at position) connect.SourceOffset {
	return connect.SourceOffset{Partition: sourcePartition(p), Offset: connect.MapValue(
		entry(fieldNext, connect.Int64Value(at.next)),
		entry(fieldWindowStart, connect.Int64Value(at.windowStart)),
		entry(fieldTopicID, topicID(p)),
		entry(fieldPartitions, connect.Int64Value(int64(len(t.partitions)))),
		entry(fieldEpoch, connect.Int64Value(int64(at.epoch))),
	)}
}

// stored returns a partition's position as far as it is known.
func (t *Topic) stored(p *connect.TopicPartition) (at position, found bool, err error) {
	offset, err := t.offsets.Known(sourcePartition(p))
	if err != nil || offset.IsNull() {
		return position{}, false, err
	}
	next, start, count := offset.Lookup(fieldNext), offset.Lookup(fieldWindowStart), offset.Lookup(fieldPartitions)
	switch {
	case !next.Type().IsInteger() || !start.Type().IsInteger() || !count.Type().IsInteger() || start.Int() < 0 || start.Int() > next.Int():
		err = fmt.Errorf("the offset stored for partition %d of the staging topic %s is not a position. %s", p.Partition, p.Topic, goOn)
	case !offset.Lookup(fieldTopicID).Equal(topicID(p)):
		err = fmt.Errorf("the staging topic %s was deleted, and with it any message that was not emitted. %s", p.Topic, goOn)
	case count.Int() != int64(len(t.partitions)):
		err = fmt.Errorf("the staging topic %s had %d partitions and has %d, so copies of a message no longer meet. %s", p.Topic, count.Int(), len(t.partitions), goOn)
	default:
		at = position{next.Int(), start.Int(), -1}
		if epoch := offset.Lookup(fieldEpoch); epoch.Type().IsInteger() {
			at.epoch = int32(epoch.Int())
		}
		return at, true, nil
	}
	return position{}, false, connect.Lasting(err)
}

// checkIsTheSame refuses a connector that has positions in another topic: its backlog and its IDs would stay behind there.
func (t *Topic) checkIsTheSame(ctx context.Context) error {
	used, err := usedTopics(ctx, t.offsets)
	for _, other := range used {
		if other != t.config.Topic {
			return fmt.Errorf("the connector has staged in %s, which has its IDs and perhaps messages that were not emitted. "+
				"Set staging.topic to that, or stop the connector and reset its offsets to do without them", other)
		}
	}
	return err
}

// usedTopics returns the topic of each stored position.
func usedTopics(ctx context.Context, offsets Offsets) (topics []string, _ error) {
	all, err := offsets.List(ctx)
	for _, stored := range all {
		partition, _ := store.DecodeFlat(stored.Partition) // What is not flat is not a position.
		if topic := partition.Lookup(fieldTopic); topic.Type() == connect.TypeString {
			topics = append(topics, topic.Text())
		}
	}
	return topics, err
}

const goOn = "To go on, stop the connector and reset its offsets, which emits all that the topic holds"
