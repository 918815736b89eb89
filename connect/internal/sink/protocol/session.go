package protocol

import (
	"context"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

// Task is what a protocol knows of the task that it runs in.
type Task struct {
	// GroupID and Strategy are names, for messages.
	GroupID, Strategy string
	// Number counts the connector's tasks from zero.
	Number int
	// Exact says that the connector is to deliver exactly once.
	Exact bool
	// Grace is how long a call into the plugin may go on when it should end.
	Grace time.Duration
	// Backoff paces the attempts at a call into the plugin.
	Backoff retry.Policy
	Log     *slog.Logger
	Count   func(name string, n int64)
}

// Outage returns the state for retrying one operation. What completes "cannot ...".
func (t *Task) Outage(what string) *retry.Outage { return t.Backoff.Outage(t.Log, what) }

// Session is what a protocol works with during one session.
type Session struct {
	*Task
	Group   Group
	History History

	// Table is nil until [Recovery.Restore]. Like Care, it belongs to the goroutine that commits.
	Table *checkpoint.Table
	Care  Care
}

// Save commits the table's unsaved entries, if there are any.
func (s *Session) Save(ctx context.Context) error {
	if positions, manifest := s.Table.TakeUnsaved(); positions != nil {
		return s.Store(ctx, positions, manifest)
	}
	return nil
}

// Store commits positions, once the manifest that they refer to is durable. That may be nil.
func (s *Session) Store(ctx context.Context, positions partition.Positions, manifest *checkpoint.Manifest) error {
	if manifest != nil {
		if err := s.Group.KeepManifest(ctx, manifest); err != nil {
			return err
		}
	}
	return s.Group.Commit(ctx, positions, s.Care)
}

// Care says what a session's commits must be kept safe from. Each level includes the one before.
type Care int

// The levels of care.
const (
	// Plain commits are sent again if they get no reply. The first may then land late, which only repeats records.
	Plain Care = iota
	// Strict commits carry checkpoints that a late one could undo. If one gets no reply, the task joins in a new generation.
	Strict
	// Durable commits would double records if Kafka lost them. Each is marked as a task's, and copied to the history at once.
	Durable
)

// Group is the consumer group, as the owner of some partitions sees it.
type Group interface {
	// Commit stores positions. It is the fence: it fails once another task may have one of the partitions.
	Commit(ctx context.Context, positions partition.Positions, care Care) error
	// KeepManifest stores one for the next commit. It is deleted once no checkpoint refers to it.
	KeepManifest(ctx context.Context, manifest *checkpoint.Manifest) error
	// Secure returns nil only if later owners of the partitions will find what was committed, even if a topic is deleted.
	Secure(ctx context.Context) error
	// Lease lasts for as long as the coordinator cannot have evicted the task. ShortLease is brief enough for a successor to wait out.
	Lease() Lease
	ShortLease() Lease
	// EndOffsets returns where partitions end, open transactions included.
	EndOffsets(ctx context.Context, partitions ...*connect.TopicPartition) (partition.Offsets, error)
}

// Lease is a period that begins anew with each heartbeat that the coordinator answers.
type Lease struct {
	Length time.Duration
	Holds  func() bool
	// Await returns once Holds is true.
	Await func(context.Context) error
}

// History keeps track of extra copies whose checkpoint or whose records Kafka may lose.
type History interface {
	// KeepPlaces records where records in doubt are about to be written.
	KeepPlaces(ctx context.Context, suspects []connect.Suspect) error
	// Split cuts a range where its partition's identity changes.
	Split(r connect.OffsetRange) []connect.OffsetRange
	// Remains returns the records that are still to be swept, in all of the group's topics.
	Remains(ctx context.Context) (map[RemainsID][]connect.Suspect, error)
	// ForgetRemains is called after their last sweep.
	ForgetRemains(ctx context.Context, id RemainsID) error
}

// RemainsID names the records of a topic that may be stored twice, and that no checkpoint speaks of any more.
type RemainsID struct {
	Topic string
	// Since is when that was found out, in Unix milliseconds.
	Since int64
}

// Recovery is the steps by which any session takes over its partitions, in their order.
type Recovery interface {
	// KeepSweeps turns the sweeps that a user's reset has erased into remains. Only a protocol that sweeps calls it.
	KeepSweeps(ctx context.Context) error
	// Locate finds where each partition begins.
	Locate(ctx context.Context) (Start, error)
	// Restore opens the session's table. It publishes what earlier owners have
	// decided, under any protocol, and moves offsets back where Kafka has lost records.
	Restore(ctx context.Context, a checkpoint.Assignment) error
	// Open records that records may be sent from here on.
	Open(ctx context.Context) error
}

// Start is where a session's partitions begin.
type Start struct {
	checkpoint.Assignment
	// Limits holds the offset at which the session must stop in each partition, since Kafka has lost records there.
	Limits partition.Offsets
	// Unsent holds the end offsets of the partitions of which the connector has never sent a record.
	Unsent partition.Offsets
}

// Loop is what a protocol may ask of the session loop.
type Loop interface {
	// Go runs a function beside the loop, until the session stops taking on work. Its error ends the session.
	Go(func(context.Context) error)
	// Fetch feeds the loop with partitions from these offsets on, until ctx ends. Call it within Go.
	Fetch(ctx context.Context, from partition.Offsets) error
	// Post has the loop's goroutine run a function, unless the session stops taking
	// on work first. Call it from another goroutine. The function's error ends the session.
	Post(func() error)
	// CommitSoon makes a commit due. Call it from the loop's goroutine.
	CommitSoon()
}
