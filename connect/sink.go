package connect

import (
	"context"
	"time"
)

// SinkConnector is a configured sink. The runtime makes one for each task.
type SinkConnector interface {
	Connector

	// Open starts a task. The context covers only the call. A [Retriable] error
	// is retried until the task is stopped.
	Open(ctx context.Context, env SinkEnv) (SinkTask, error)
}

// RouteChecker is a [SinkConnector] that validation asks about the names which
// RegexRouter and TimestampRouter will give to records.
type RouteChecker interface {
	// CheckRoute takes a router's replacement or topic.format, with its
	// placeholders. Its error fails validation.
	CheckRoute(pattern string) error
}

// TopicChecker is a [SinkConnector] that the command "check" asks whether its topics have a place to go.
type TopicChecker interface {
	// CheckTopics takes them as they are named after transforms, and contacts nothing. Its error says which cannot be delivered.
	CheckTopics(topics []string) error
}

// TopicComparer is a [SinkConnector] whose tasks stop if two topics go to one place. Behind a [ContentRouter], a
// task sees that only of the topics that it reads. So it is then given the same partitions of every topic.
type TopicComparer interface {
	// ComparesTopics reports whether they do so, as it is configured.
	ComparesTopics() bool
}

// SinkEnv is what the runtime gives a sink task.
type SinkEnv struct {
	TaskEnv

	// Topics are those that records will have, for checks at the start. It is
	// empty if a pattern or a transform leaves that open.
	Topics []string
	// SingleTopic reports whether the connector reads one topic, and no pattern.
	SingleTopic bool
	// Routes lists the topics that the connector's tasks read, all of them. Its errors are [Retriable].
	Routes func(ctx context.Context) ([]Route, error)
	// HasDeadLetterQueue reports whether a refused record is kept in a topic.
	HasDeadLetterQueue bool
	// EndOffset asks Kafka for the offset after the last record of a partition.
	// Its errors are [Retriable].
	EndOffset func(ctx context.Context, partition *TopicPartition) (int64, error)

	// Group is the connector's consumer group. Stages are best named after it,
	// since connectors that share it share their tokens.
	Group string
	// DecidedTokens returns the tokens that any task in the group may still have
	// to publish. Their stages are not garbage. Neither is one that a live task is
	// filling, or is about to decide: only age tells those from a dead task's. Its
	// errors are [Retriable].
	DecidedTokens func(ctx context.Context) ([]Token, error)
}

// Route is a topic that a sink reads.
type Route struct {
	Topic string
	// Renamed is what the transforms call it, leaving out those that go by a record's content.
	Renamed string
	// Partitions is for [Batch.Read].
	Partitions []*TopicPartition
}

// SinkTask writes batches to a destination.
type SinkTask interface {
	// Batching is called once, before the first Write.
	Batching() Batching

	// Write returns nil once every record of the batch is durable; the runtime
	// may then commit the batch's offsets. It must return soon after ctx ends.
	//
	// A [Retriable] or [Unknown] error has the batch written again after a
	// pause, for as long as it takes. [RecordErrors] singles out records and
	// vouches for all the others. Any other error fails the task.
	//
	// The batch, and all bytes and strings in its records, belong to the
	// runtime again when Write returns. It is for one goroutine at a time.
	Write(ctx context.Context, batch *Batch) error

	// Close is called once, after the last Write has returned.
	Close(ctx context.Context) error
}

// Batching tells the runtime how to cut and schedule a task's batches. The
// zero value gives moderate batches, one at a time.
type Batching struct {
	// MaxRecords limits the records in a batch. The default is 2000.
	MaxRecords int
	// MaxBytes limits the size that a batch's records have in Kafka,
	// uncompressed. A larger record travels alone. The default is 4 MiB.
	// A batch also ends when its records [Weigh] four times that, though from
	// 16 to 64 MiB, or when the worker is short of memory.
	MaxBytes int
	// Linger is how long a batch that is not full waits for more records.
	Linger time.Duration

	// Concurrency is how many calls of Write may run at once, from 1, the default, to 1024.
	Concurrency int
	// Ordered keeps a partition out of a new batch until its previous batch is
	// stored. Without it, concurrent batches can overtake each other.
	Ordered bool

	// RetryBackoff is the first pause before a batch is written again. Later
	// ones grow. The default is 100 ms.
	RetryBackoff time.Duration
}

// Batch is a run of records from one or more partitions.
type Batch struct {
	// Records is never empty. Those of one partition are in offset order.
	Records []Record
	// Ranges are the offsets that the batch settles, one range a partition.
	// They include records that were filtered, dead-lettered, compacted away or
	// stored by an earlier attempt, so they cannot be told from Records.
	Ranges []OffsetRange
	// Generation is that of the consumer group when it assigned these partitions. Other tasks may
	// be at work under earlier ones, unless the strategy is [Strategy.Eager].
	Generation int32
	// Session rises each time the task begins again, after which others may have written in its place. Generation need not.
	Session int64
	// Replays is empty unless a [Publisher] has given up on some of these records.
	Replays []Replay
	// HoldsLease reports whether the task has heard from its group lately. It was
	// true just before the call, and turns false in a process that was frozen or cut
	// off. It is safe for concurrent use.
	HoldsLease func() bool
	// Read passes visit the records that Kafka holds of a range, in order, as they leave
	// the transforms. One that those dropped or refused is not kept. A record lasts for
	// the visit, and its Origin has only the partition and the offset. Read does not wait
	// for new records. Its own errors are [Retriable].
	Read func(ctx context.Context, r OffsetRange, visit func(record *Record, kept bool) error) error
	// Horizon says how far the connector's history reaches beyond one of the batch's records.
	Horizon func(Origin) Horizon
	// Outrank asks that a record come again, with a rank above all that the connector has given out.
	// Write must return its error. It returns nil if the record has to keep its rank.
	Outrank func(context.Context, Origin) error
}

// Horizon tells which ranks above a record's the connector can have given out.
type Horizon struct {
	// LastEra is the highest that any record of the topic can have had.
	LastEra Era
	// LostFrom is the offset from which the records that followed this one were lost, or [MaxRankedOffset] if none were.
	LostFrom int64
}

// OffsetRange is the offsets from Start up to, but not including, End.
type OffsetRange struct {
	*TopicPartition
	Start, End int64
}
