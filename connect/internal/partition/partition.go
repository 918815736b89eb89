// Package partition holds the plain values in which the runtime speaks of a consumer's partitions.
// It lets the rules of the commit protocols do without a Kafka client.
package partition

import (
	"cmp"

	"github.com/lockstep/lockstep/connect"
)

// Name is a partition as offset commits name it: without its topic's ID.
type Name struct {
	Topic     string
	Partition int32
}

// NameOf returns a partition's name.
func NameOf(p *connect.TopicPartition) Name { return Name{p.Topic, p.Partition} }

// Compare orders names by topic, and then by number.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Topic, other.Topic), cmp.Compare(n.Partition, other.Partition))
}

// Compare orders partitions by their names.
func Compare(a, b *connect.TopicPartition) int { return NameOf(a).Compare(NameOf(b)) }

// Offsets holds an offset for each of some partitions.
type Offsets map[*connect.TopicPartition]int64

// Position is what a consumer group stores for a partition.
type Position struct {
	// Offset is the next to read.
	Offset int64
	// Metadata is the room for a checkpoint: 4 KB by the broker's default.
	Metadata string
	// Epoch is a leader epoch under which the offset was good. It counts only if
	// HasEpoch is set, which it is not where an administrator has set the offset.
	Epoch    int32
	HasEpoch bool
}

// Positions holds a position for each of some partitions.
type Positions map[*connect.TopicPartition]Position
