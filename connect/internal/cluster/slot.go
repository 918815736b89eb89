package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

// slot is the place of one unit on this worker, which is run again for each revision and restart.
type slot struct {
	unit     store.Unit
	paused   task.Switch
	counters task.Counters
	meter    meter.Task
	watch    watch.Watch
	backlog  backlog
	// restarts counts those that nobody asked for.
	restarts atomic.Int64
	// staleTasks is the last revision of a connector's tasks that a restart has asked to replace.
	staleTasks atomic.Int64

	// The supervisor's lock guards the rest.
	hold hold
	// grantedAt is the config offset at which the leader saw the unit.
	grantedAt int64
	// seen is set once this worker has found the unit in the config topic.
	seen bool
	// run is nil between runs.
	run    *run
	status store.Status
	states stateClock
	// description is that of the last run that had one, and failure is set until another run has a state.
	description *Description
	failure     *failure
	// restarted are closed when the next run has first reported its state.
	restarted []chan struct{}
}

// hold is the worker's right to a unit.
type hold int

const (
	granted hold = iota
	// revoked lasts until the unit has stopped. Nobody else is granted it before.
	revoked
	// forfeited is a unit that may be running elsewhere already.
	forfeited
)

func (sl *slot) endRun() {
	if r := sl.run; r != nil && r.endedAt.IsZero() {
		r.endedAt = time.Now()
		r.cancel()
	}
}

func (sl *slot) revoke() {
	sl.hold = max(sl.hold, revoked)
	sl.endRun()
}

func (sl *slot) forfeit() {
	sl.hold = forfeited
	if sl.endRun(); sl.run != nil {
		sl.run.forfeited.Store(true)
	}
}

func (sl *slot) restart() <-chan struct{} {
	restarted := make(chan struct{})
	sl.restarted = append(sl.restarted, restarted)
	sl.endRun()
	return restarted
}

// revision is what a run depends on. When it changes, the unit starts anew.
type revision struct {
	offset int64
	// target counts for a connector. A task is paused in place.
	target store.Target
}

func configured(c store.Connector, exists bool, unit store.Unit) bool {
	return exists && (!unit.IsTask || (unit.Task >= 0 && unit.Task < len(c.Tasks)))
}

// wanted returns the revision at which a unit should run, if it should.
func wanted(c store.Connector, exists bool, unit store.Unit) (revision, bool) {
	if !unit.IsTask {
		return revision{c.Revision, c.Target}, exists
	}
	return revision{offset: c.TasksRevision}, configured(c, exists, unit) && c.Target != store.Stopped
}

// occupy runs a slot's unit for as long as it is this worker's.
func (s *supervisor) occupy(ctx context.Context, sl *slot) {
	for line := new(lineage); ; {
		runCtx, cancel := context.WithCancel(ctx)
		r := s.next(sl, cancel)
		if r == nil {
			cancel()
			return
		}
		if r.lineage = line; !r.execute(runCtx) {
			<-runCtx.Done()
			line = &lineage{}
		}
		cancel()
	}
}

// next waits until the slot's unit may run and returns that run, or removes the slot and returns nil.
func (s *supervisor) next(sl *slot, cancel context.CancelFunc) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sl.run != nil {
		close(sl.run.done)
		sl.run, sl.status = nil, store.Status{}
		s.changed.Broadcast()
	}
	for configs := s.node.store.Configs; ; s.changed.Wait() {
		caughtUp := configs.Position().Next >= sl.grantedAt
		c, exists := configs.Connector(sl.unit.Connector)
		sl.seen = sl.seen || configured(c, exists, sl.unit)
		isConfigured := configured(c, exists, sl.unit) || !caughtUp
		// The leader may know a task that compaction has hidden from this worker. Given back, it would only be granted again.
		if sl.hold != granted || (!isConfigured && sl.seen) {
			s.release(sl, isConfigured)
			return nil
		}
		if rev, want := wanted(c, exists, sl.unit); want && caughtUp && (!sl.unit.IsTask || s.pastOldTasks(c)) {
			sl.run = &run{node: s.node, slot: sl, connector: c, revision: rev, restarted: sl.restarted, cancel: cancel, done: make(chan struct{})}
			sl.run.besideJava, sl.restarted = s.node.term.Load().besideJava, nil
			sl.paused.Set(c.Target == store.Paused || outdated(c))
			return sl.run
		}
	}
}

// pastOldTasks reports whether the tasks of an earlier config have wound up. New
// ones wait, as they may be given the same work, and need its last offsets. Other
// workers stop theirs before they join the next round.
func (s *supervisor) pastOldTasks(c store.Connector) bool {
	for unit, sl := range s.slots[c.Name] {
		if unit.IsTask && sl.run != nil && sl.run.revision.offset != c.TasksRevision {
			return false
		}
	}
	return c.TasksRevision < s.settled
}

func (s *supervisor) release(sl *slot, isConfigured bool) {
	name := sl.unit.Connector
	if delete(s.slots[name], sl.unit); len(s.slots[name]) == 0 {
		delete(s.slots, name)
	}
	for _, waiter := range sl.restarted {
		close(waiter)
	}
	switch {
	case sl.hold == forfeited:
		return
	case !s.node.Healthy(): // The status may be a successor's by now.
	case isConfigured:
		s.put(sl, store.StateUnassigned, "")
	default:
		s.keepLastError(sl)
		s.node.store.Statuses.Delete(sl.unit)
	}
	if !s.stopping {
		signal(s.released)
	}
}
