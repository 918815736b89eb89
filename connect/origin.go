package connect

import (
	"fmt"
	"strconv"
)

// TopicPartition identifies one partition of one incarnation of a topic. Within
// it, an offset names one record for ever.
type TopicPartition struct {
	Topic string
	// TopicID differs between a deleted topic and a new one of the same name.
	TopicID   [16]byte
	Partition int32

	// Remakes counts the earlier topics of this name that were delivered. Losses counts
	// the times that this partition may have lost its last records, and given their
	// offsets to others. Both are nearly always zero.
	Remakes, Losses int32
}

// Source is the topic's name for use in an ID. With the partition and the offset it
// names one record, also after the topic was made anew or lost its tail. Until then it
// is the plain name; afterwards it is such as "orders~1" or "orders~0.1", which no topic has.
func (p *TopicPartition) Source() string {
	switch {
	case p.Losses > 0:
		return p.Topic + "~" + strconv.Itoa(int(p.Remakes)) + "." + strconv.Itoa(int(p.Losses))
	case p.Remakes > 0:
		return p.Topic + "~" + strconv.Itoa(int(p.Remakes))
	}
	return p.Topic
}

// Origin identifies a record in Kafka.
type Origin struct {
	// TopicPartition is shared by the partition's records, and read-only.
	*TopicPartition
	Offset int64
	// Era goes up where offsets stop ordering a key's records: when the topic is made
	// anew or loses its tail, and, for a [Strategy] that is Keyed, when it gains partitions.
	Era Era
	// Past says whether the destination may have seen the record.
	Past Past
}

// Era is the part of a [Rank] that counts for more than any offset.
type Era uint16

// Rank orders the records of one key in one topic: the later has the higher. It is
// never negative, and in era 0 it is the offset.
type Rank int64

// offsetBits leaves room for a million records a second in one partition, for four years.
const offsetBits = 47

// MaxRankedOffset is the highest offset that a [Rank] can hold.
const MaxRankedOffset = 1<<offsetBits - 1

// Rank returns what a destination should keep as the record's version.
func (o Origin) Rank() Rank { return Rank(int64(o.Era)<<offsetBits | o.Offset) }

// Era returns the era of the record that has this rank.
func (r Rank) Era() Era { return Era(r >> offsetBits) }

// Offset returns the offset of the record that has this rank.
func (r Rank) Offset() int64 { return int64(r) & MaxRankedOffset }

// Past is what the connector's history says of a record.
type Past uint8

const (
	// Unsent records have not been sent, unless by a task that has been replaced and does not know it yet.
	Unsent Past = iota
	// InDoubt records may have been sent, by an attempt or a task that left no word of the outcome.
	InDoubt
	// Inherited records are in doubt too, and were in Kafka when the connector's history
	// began. Java, or a release that kept no history, may have stored them in its own way.
	Inherited
	// Delivered records were settled once, and the user has rewound the offsets since.
	Delivered
	// Damaged records were delivered too, and an audit has found their rows missing or wrong. No later
	// record has set such a row, so whatever the destination has there is to be replaced.
	Damaged
)

// String names the record, for errors and logs.
func (o Origin) String() string {
	if o.TopicPartition == nil {
		return "a record that was not read from Kafka"
	}
	return fmt.Sprintf("topic %s, partition %d, offset %d", o.Topic, o.Partition, o.Offset)
}

// ParseOrigin reads a place in Kafka that a destination has stored, for an [AuditRow].
// It returns the zero origin unless the partition and the offset are numbers.
func ParseOrigin(topic, partition, offset string) Origin {
	p, partitionErr := strconv.ParseInt(partition, 10, 32)
	o, offsetErr := strconv.ParseInt(offset, 10, 64)
	if partitionErr != nil || offsetErr != nil {
		return Origin{}
	}
	return Origin{TopicPartition: &TopicPartition{Topic: topic, Partition: int32(p)}, Offset: o}
}
