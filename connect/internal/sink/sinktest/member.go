package sinktest

import (
	"context"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/budget"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/sink"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// Member is the owner of some partitions. Its hooks may be nil, and must be set before Deliver.
type Member struct {
	// Committing stands in for each commit. It calls store with what is to reach the coordinator.
	Committing func(positions partition.Positions, store func(partition.Positions) error) error
	// Publishing is called when a stage is decided, and about to be published. Its error ends the session.
	Publishing func() error
	// Recovered is called when a session has finished what earlier owners left.
	Recovered func()

	kafka      *Kafka
	generation int
	partitions []*connect.TopicPartition
	crashed    chan struct{}
	// replaced is when its partitions went to others. It is under the lock of its Kafka.
	replaced time.Time
}

// Crash cancels all that the member's task is doing, and lets it commit nothing more. Call it at most once.
func (m *Member) Crash() { close(m.crashed) }

// Deliver runs a task's sessions until ctx ends or the task must give up its partitions, and returns why.
// A member that has crashed or been replaced ends with kafka.ErrFenced.
func (m *Member) Deliver(ctx context.Context, r *Runner) error {
	return r.Deliver(ctx, func() session.Assignment { return &assignment{Member: m, plugin: r.plugin} })
}

// Runner is a task that is ready to join the group, in one generation after another.
type Runner struct {
	*session.Runner
	// plugin is the task itself, whatever wrapper its batches go through.
	plugin connect.SinkTask
}

// Task is an open plugin, with the settings that a worker would have for it. Bad records are tolerated.
type Task struct {
	Plugin      connect.SinkTask
	Strategy    connect.Strategy
	Converters  catalog.Converters
	Transforms  []catalog.TransformStep
	DeadLetters pipeline.DeadLetters
	Log         *slog.Logger

	// CommitInterval is the worker's. A task also commits whenever it has written all that there is.
	CommitInterval time.Duration
	// Grace limits each step of winding up.
	Grace time.Duration
	// Adjust may change how the plugin is driven, or put a wrapper before its Write.
	Adjust func(*session.Writing)
}

// NewRunner prepares a task as a worker does, and so refuses one that lacks its strategy's protocol.
func (k *Kafka) NewRunner(t Task) (*Runner, error) {
	d := &catalog.Definition{Guarantee: t.Strategy.Guarantee, Strategy: t.Strategy, Converters: t.Converters, Transforms: t.Transforms}
	d.Consumer.Group.ID, d.Errors.Tolerance = k.groupID(), catalog.TolerateAll
	writing, err := sink.Prepare(d, t.Plugin)
	if err != nil {
		return nil, err
	}
	if t.Adjust != nil {
		t.Adjust(&writing)
	}
	running := &task.Task{
		Runtime: &task.Runtime{
			Budget: budget.New(64 << 20), BatchBudget: budget.New(64 << 20),
			UsesTopic: func(string) {}, CommitInterval: t.CommitInterval, CommitTimeout: t.Grace, Grace: t.Grace,
		},
		Definition: d, Log: t.Log, Paused: new(task.Switch), Counters: new(task.Counters), Meter: new(meter.Task),
	}
	return &Runner{session.NewRunner(running, writing, pipeline.NewFaultHandler(running, t.DeadLetters)), t.Plugin}, nil
}
