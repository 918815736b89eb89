// Package task is what sink and source tasks have in common: their identity,
// their counters, and the opening and closing of their plugin.
//
// In both kinds, the goroutine that decides never calls a plugin. So whatever a
// plugin does, its task can still commit what is stored, leave its group and report.
package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/budget"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// Backoff paces the attempts at a call into a plugin, unless the plugin says otherwise.
var Backoff = retry.Policy{First: 100 * time.Millisecond, Longest: 5 * time.Second}

// Runtime is what a task has from its worker. Only the functions differ between tasks.
type Runtime struct {
	// Budget and BatchBudget are the [budget.Parts] for records and for batches.
	Budget, BatchBudget *budget.Budget

	History *history.Archive
	// AwaitLease returns once no other worker can have been given this one's tasks.
	AwaitLease func(context.Context) error
	// HoldsLease reports whether AwaitLease would return nil at once.
	HoldsLease func() bool
	// UsesTopic is told of the topics that the task moves records from or to, again and again.
	UsesTopic func(topic string)
	// Seat names the worker in a way that survives its restart, and Cluster the workers of which only one runs a task at a time.
	Seat, Cluster string

	CommitInterval time.Duration
	// CommitTimeout limits the commit with which a task winds up.
	CommitTimeout time.Duration
	// Grace is how long a call into a plugin may go on when it should end.
	Grace time.Duration
}

// Task is one run of one of a connector's tasks.
type Task struct {
	*Runtime
	Definition *catalog.Definition
	Number     int
	Log        *slog.Logger
	Paused     *Switch
	Counters   *Counters
	Meter      *meter.Task
	// Started is called once the task is at work, or is waiting out an outage.
	// It may be called more than once.
	Started func()
	// Removed, if set, is told of offsets that a sink is about to go on without. It returns once users can see that.
	Removed func(context.Context, connect.OffsetRange) error
	// Returns, if set, reports whether a task that is told to stop is to start again as it was, here or on another worker.
	Returns func() bool
}

// Result returns what a run that ended with err reports: nil if the task was told to stop, and otherwise err.
func (t *Task) Result(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		if !errors.Is(err, context.Canceled) {
			t.Log.Warn("the task did not stop cleanly", "error", err)
		}
		return nil
	}
	return err
}

// Env returns what the task's plugin is given.
func (t *Task) Env() connect.TaskEnv {
	d := t.Definition
	return connect.TaskEnv{
		Connector: d.Name, Task: t.Number, MaxTasks: d.MaxTasks, Guarantee: d.Guarantee, BesideJava: d.BesideJava, Log: t.Log, Count: t.Counters.Add,
	}
}

// NewClient connects under Java's client ID for that role, unless the config has one.
func (t *Task) NewClient(config kafka.ClientConfig, role string) *kafka.Client {
	if config.ID == "" {
		config.ID = fmt.Sprintf("connector-%s-%s-%d", role, t.Definition.Name, t.Number)
	}
	return kafka.NewClient(config, t.Log)
}
