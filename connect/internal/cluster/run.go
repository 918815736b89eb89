package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// run is one execution of a unit, at one revision of its connector.
type run struct {
	node      *Node
	slot      *slot
	connector store.Connector
	revision  revision
	// besideJava is as in the term in which it began.
	besideJava bool
	// restarted are the requests that wait for this run's first state.
	restarted []chan struct{}

	cancel context.CancelFunc
	// endedAt is when it was told to end, under the supervisor's lock. Done is closed once it has.
	endedAt time.Time
	done    chan struct{}
	// forfeited stays set even if the unit is granted again: others may have run it in between.
	forfeited atomic.Bool

	// reported is set once the run has had a state.
	reported bool
	atWork   atWork
	lineage  *lineage
}

// atWork is the last status of a task that has not failed. Its trace is the outage that it is waiting out, if any.
type atWork struct {
	state   store.State
	trouble string
}

// troubleRecheck is how soon a status drops an outage that has ended without a success.
const troubleRecheck = 5 * time.Second

var errForfeited = errors.New("the task may be running on another worker")

// awaitLease returns once no other worker can have been given the run's unit.
func (r *run) awaitLease(ctx context.Context) error {
	for {
		// In this order, since a run is forfeited before a new lease begins.
		held := r.node.Healthy()
		switch {
		case r.forfeited.Load():
			return errForfeited
		case held:
			return nil
		}
		if err := retry.Sleep(ctx, leasePoll); err != nil {
			return err
		}
	}
}

// execute reports whether the run has failed, and it is time for another that nobody asked for.
func (r *run) execute(ctx context.Context) (again bool) {
	defer r.release()
	if r.awaitLease(ctx) != nil {
		return false
	}
	start := r.startConnector
	if r.slot.unit.IsTask {
		start = r.runTask
	}
	if r.slot.unit.IsTask && len(r.restarted) > 0 {
		r.put(store.StateRestarting, nil)
	}
	began := time.Now()
	err := r.node.checkProviders(r.connector)
	if err == nil || r.connector.Target == store.Stopped {
		err = start(ctx)
	}
	if err == nil && !r.slot.unit.IsTask {
		r.node.beginHistory(ctx, r.connector)
	}
	if err == nil || ctx.Err() != nil {
		return false
	}
	r.slot.watch.Note(err.Error())
	r.node.tellPlugins()
	return r.fail(ctx, r.lineage.add(r.node.Options.healing, began, err))
}

// report takes a failure with the state FAILED, and else nil.
func (r *run) report(state store.State, f *failure) {
	if !r.reported {
		r.node.chronicle.started(r.slot.unit, state)
	}
	r.reported = true
	r.put(state, f)
	r.release()
}

func (r *run) put(state store.State, f *failure) {
	trace := r.atWork.trouble
	if f != nil {
		trace = f.Error
	}
	s := r.node.supervisor
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == store.StateStopped && r.slot.failure != nil {
		s.keepLastError(r.slot)
	}
	if r.slot.failure = f; !r.forfeited.Load() {
		s.put(r.slot, state, trace)
	}
}

// define resolves the run's config, and keeps a description of it.
func (r *run) define(ctx context.Context, props map[string]string) (*catalog.Definition, *catalog.Report, error) {
	var waiting func()
	if r.slot.unit.IsTask {
		waiting = func() { r.reportAtWork() }
	}
	definition, report, err := r.node.defineForUse(ctx, props, waiting)
	s := r.node.supervisor
	if report != nil && !report.Readings.Empty() {
		readings := report.Readings
		s.running.Go(func() { r.reloadOnChange(ctx, readings) })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.slot.description = nil; err == nil {
		r.slot.description = describe(definition)
	}
	return definition, report, err
}

func (r *run) log() *slog.Logger {
	log := r.node.Log.With("connector", r.slot.unit.Connector)
	if r.slot.unit.IsTask {
		log = log.With("task", r.slot.unit.Task)
	}
	return log
}

func (r *run) release() {
	for _, waiter := range r.restarted {
		close(waiter)
	}
	r.restarted = nil
}

// startConnector does all that a connector does: it checks its config and makes that of its tasks.
func (r *run) startConnector(ctx context.Context) error {
	c, stale := r.connector, r.slot.staleTasks.Load()
	r.node.warnOfPassedAnnotations(c)
	if c.Target == store.Stopped {
		r.report(store.StateStopped, nil)
		return nil
	}
	definition, report, err := r.define(ctx, c.Config)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings() {
		r.node.Log.Warn(warning, "connector", c.Name)
	}
	if c.Target == store.Paused {
		r.report(store.StatePaused, nil)
		if stale > 0 && !outdated(c) {
			return r.node.publishTasks(ctx, c, c.Tasks, stale)
		}
		return nil
	}

	if definition.Plugin.InJava {
		defer r.node.Catalog.KeepFromJavaLog(definition.Secrets)()
		return definition.Secrets.ConcealError(r.hostConnector(ctx, definition, stale))
	}
	tasks, err := guard.Call(ctx, r.node.Tasks.Grace, func() ([]map[string]string, error) { return taskConfigs(ctx, definition, c.Config) })
	if err != nil {
		return fmt.Errorf("divide the work among tasks: %w", definition.Secrets.ConcealError(err))
	}
	r.report(store.StateRunning, nil)
	r.node.Log.Info("started", "connector", c.Name, "strategy", definition.Strategy.Name, "guarantee", definition.Promise().Guarantee)
	return r.node.publishTasks(ctx, c, tasks, stale)
}

func (r *run) runTask(ctx context.Context) error {
	n, sl := r.node, r.slot
	definition, _, err := r.define(ctx, r.taskProps())
	if err != nil {
		return err
	}
	if definition.UsesJava() {
		defer n.Catalog.KeepFromJavaLog(definition.Secrets)()
	}

	started := make(chan struct{})
	runtime := n.Tasks
	runtime.AwaitLease, runtime.UsesTopic = r.awaitLease, func(topic string) {
		if n.Options.trackTopics {
			n.store.Statuses.UseTopic(sl.unit, topic)
		}
	}
	runtime.HoldsLease = func() bool { return n.Healthy() && !r.forfeited.Load() }
	t := &task.Task{
		Runtime: &runtime, Definition: definition, Number: sl.unit.Task,
		Log:    definition.Secrets.ConcealLog(n.Levels.Named(n.Log, definition.Plugin.Class).With("connector", sl.unit.Connector, "task", sl.unit.Task)),
		Paused: &sl.paused, Counters: &sl.counters, Meter: &sl.meter,
		Started: sync.OnceFunc(func() { close(started) }),
		Removed: func(ctx context.Context, offsets connect.OffsetRange) error {
			return n.noteRemoved(ctx, sl.unit, offsets)
		},
		Returns: func() bool {
			c, exists := n.store.Configs.Connector(sl.unit.Connector)
			next, want := wanted(c, exists, sl.unit)
			return want && next == r.revision
		},
	}
	ctx, stop := retry.WithDestinations(sl.watch.Over(ctx, definition.Secrets.Conceal), t.Log)
	defer stop()
	troubled := sl.watch.Changed()
	before, began := sl.meter.Figures(), time.Now()
	done := make(chan error, 1)
	go func() { done <- guard.Run(func() error { return r.work(ctx, t) }) }()
	ended := func(err error) error {
		if definition.Plugin.InJava {
			r.lineage.countHostedRepeat(definition, time.Since(began) > 2*runtime.CommitInterval)
		} else {
			r.lineage.countRepeat(definition, before, sl.meter.Figures())
		}
		return definition.Secrets.ConcealError(err)
	}

	var recheck <-chan time.Time
	for changed := (<-chan struct{})(started); ; {
		select {
		case err := <-done:
			return ended(err)
		case <-changed:
		case <-troubled:
		case <-recheck:
		}
		if ctx.Err() != nil {
			return ended(<-done) // Its state is the supervisor's to say now.
		}
		troubled, recheck = sl.watch.Changed(), nil
		if changed = r.reportAtWork(); r.atWork.trouble != "" {
			recheck = time.After(troubleRecheck)
		}
	}
}

// reportAtWork returns a channel that is closed when the task is paused or resumed.
func (r *run) reportAtWork() <-chan struct{} {
	paused, changed := r.slot.paused.Get()
	now := atWork{store.StateRunning, r.slot.watch.Trouble()}
	if paused {
		now.state = store.StatePaused
	}
	if now != r.atWork {
		r.atWork = now
		r.report(now.state, nil)
	}
	return changed
}
