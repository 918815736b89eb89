// Package protocol is the contract between a sink's session loop and the commit protocols.
//
// The loop fetches, cuts batches, runs writers and tracks how far each partition is stored. It asks a
// [Protocol] whenever the answer depends on how the destination is kept exact. A protocol reaches Kafka
// only through the interfaces here, so it can run against a simulation.
package protocol

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// Factory makes a task's protocol for one session. Nothing that a protocol knows outlives its session.
type Factory func(*Session) Protocol

// Protocol decides when a session writes and what it commits.
//
// Recover and the functions that Commit returns run on a goroutine that commits, one at a time. All other
// methods run on the loop's, and must not block or call the plugin unless they say so.
type Protocol interface {
	// Recover comes first. It takes the steps of the recovery in order, with its own between them.
	Recover(ctx context.Context, r Recovery) error
	// Start follows a Recover that succeeded. It has the loop fetch the partitions.
	Start(loop Loop)

	// MayWrite reports whether the loop may cut another batch.
	MayWrite() bool
	// Admit returns the delivery of a batch, or false if the batch must wait. It is then the next to be offered.
	Admit(ranges []connect.OffsetRange) (Delivery, bool)

	// Tick is called once in each commit interval, and reports whether that makes a commit due.
	Tick() bool
	// WantsCommit is asked before and after the loop starts writes. Due says that a commit was asked for.
	WantsCommit(at Moment, due bool) bool
	// MayCommit reports whether the positions that are reached can be committed now.
	MayCommit() bool
	// Commit returns the work of moving partitions to ends, or nil if there is none. It may lower or add ends.
	Commit(ends partition.Offsets) func(context.Context) error
	// Committed is told how that work has ended, or how Recover has.
	Committed(err error)

	// Alarm returns a channel that fires when Wake is due, or nil. The loop asks each time that it waits.
	Alarm(paused bool) <-chan time.Time
	// Wake is called when the alarm has fired. What it starts must end with ctx.
	Wake(ctx context.Context)

	// WindUp is called once no write is running, before the last commit. It may wait for its own calls into
	// the plugin. It returns how long that commit should have, if it needs more than the worker's usual time.
	WindUp() (time.Duration, error)
	// Close comes last, unless a call into the plugin hangs. It leaves the plugin ready for another session, and may call it.
	Close(ctx context.Context) error
}

// Moment is a point in the loop's round.
type Moment int

// The moments at which a commit can begin.
const (
	BeforeWrites Moment = iota
	AfterWrites
)

// Delivery accompanies one batch from its admission until it is stored. All methods
// but Done run on the goroutine of the batch's writer, and may call the plugin.
type Delivery interface {
	// Lease returns what the task must hold for an attempt to begin.
	Lease() Lease
	// Attempts returns a context that ends when no further attempt should begin.
	Attempts(during retry.Phases) context.Context
	// Look comes before each attempt. It returns the positions of records that the destination has, which are left out.
	Look(during retry.Phases, batch *connect.Batch) (stored []int, err error)
	// Continue is called if the admitted records are too heavy for one call of the plugin, between one batch of them and the next.
	Continue()
	// Failed is called after an attempt that failed. It returns nil to have the error dealt with as
	// [connect.SinkTask.Write] promises, and otherwise the error with which the session ends.
	Failed(f Failure) error
	// StoredPastStop is called if the plugin has accepted records that follow one which will stop the task.
	// It returns nil if the records before that one can be committed all the same.
	StoredPastStop() error
	// Retrying comes before the pause that precedes another attempt.
	Retrying(ctx context.Context, f Failure) error

	// Done is told how the delivery of that many records has ended. Its error ends the session.
	Done(records int, err error) (Verdict, error)
}

// Failure is an attempt at a batch that failed.
type Failure struct {
	Err error
	// Unknown says that some of the attempt's records may be stored, or may still be.
	Unknown bool
	// Partial says that earlier attempts have settled some of the batch.
	Partial bool
}

// Verdict tells the loop what has become of a batch.
type Verdict int

// The verdicts.
const (
	// Visible records are stored, and readers see them.
	Visible Verdict = iota
	// Hidden records are stored, and readers see them after the next commit.
	Hidden
	// Postponed records are not stored, and are to be offered again.
	Postponed
	// TooMany records are not stored, and are to be offered again in smaller batches.
	TooMany
)

// ErrRedo ends a session whose uncommitted work is of no use. After a
// pause, the next one begins at the committed offsets of the same partitions.
var ErrRedo = errors.New("the records will be read again")

// Redo returns an [ErrRedo]. It keeps only the text of the cause, which must not be taken for another way to end.
func Redo(cause error) error { return fmt.Errorf("%w: %s", ErrRedo, cause.Error()) }
