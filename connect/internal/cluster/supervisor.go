package cluster

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// supervisor runs the units that the group has granted this worker, as the config
// topic says. Each has a slot with a goroutine of its own, so one that is slow to
// stop holds up no other connector, no request and no rebalance. None of its methods
// blocks, unless it says so.
type supervisor struct {
	node *Node
	// spawn runs a slot's goroutine.
	spawn   func(*slot)
	running sync.WaitGroup
	// released holds a signal once the worker's last claim is out of date: it has fewer units, or now knows its Java plugins.
	released chan struct{}

	mu sync.Mutex
	// changed wakes the slots that wait to run.
	changed  *sync.Cond
	stopping bool
	// settled is the config offset of the last verdict.
	settled int64
	slots   map[string]map[store.Unit]*slot
}

func newSupervisor(ctx context.Context, n *Node) *supervisor {
	s := &supervisor{node: n, released: make(chan struct{}, 1), slots: make(map[string]map[store.Unit]*slot)}
	s.changed = sync.NewCond(&s.mu)
	s.spawn = func(sl *slot) { s.running.Go(func() { s.occupy(ctx, sl) }) }
	return s
}

// all yields every slot. The caller holds the lock.
func (s *supervisor) all(yield func(*slot) bool) {
	for _, slots := range s.slots {
		for _, sl := range slots {
			if !yield(sl) {
				return
			}
		}
	}
}

// claims returns the units that no other worker may be granted.
func (s *supervisor) claims() (units []store.Unit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.released:
	default:
	}
	for sl := range s.all {
		if sl.hold != forfeited {
			units = append(units, sl.unit)
		}
	}
	return units
}

// obey starts and stops units as the leader says.
func (s *supervisor) obey(v rebalance.Verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return
	}
	defer s.changed.Broadcast()
	s.settled = v.ConfigOffset
	for _, unit := range v.Revoked {
		if sl := s.slots[unit.Connector][unit]; sl != nil {
			sl.revoke()
		}
	}
	for _, unit := range v.Granted {
		sl := s.slots[unit.Connector][unit]
		if sl == nil {
			if s.slots[unit.Connector] == nil {
				s.slots[unit.Connector] = make(map[store.Unit]*slot)
			}
			sl = &slot{unit: unit, states: newStateClock()}
			s.slots[unit.Connector][unit] = sl
			s.spawn(sl)
		}
		sl.hold, sl.grantedAt = granted, v.ConfigOffset
	}
}

// adapt starts anew what began before a Java worker came, or before the last one left.
func (s *supervisor) adapt(besideJava bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sl := range s.all {
		if sl.run != nil && sl.run.besideJava != besideJava {
			sl.endRun()
		}
	}
}

// forfeit stops every unit, since each may be another worker's by now.
func (s *supervisor) forfeit(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	count := 0
	for sl := range s.all {
		if sl.hold != forfeited {
			sl.forfeit()
			count++
		}
	}
	if count > 0 {
		s.node.Log.Warn("stopping every connector and task", "reason", reason, "count", count)
		signal(s.released)
	}
}

// stop ends every unit for good, and waits.
func (s *supervisor) stop() {
	s.mu.Lock()
	s.stopping = true
	for sl := range s.all {
		sl.revoke()
	}
	s.changed.Broadcast()
	s.mu.Unlock()
	s.running.Wait()
}

// awaitWindUps waits for the runs that are ending, but for none beyond a moment after it was told to.
func (s *supervisor) awaitWindUps(ctx context.Context) {
	deadlines := make(map[<-chan struct{}]time.Time)
	s.mu.Lock()
	for sl := range s.all {
		if sl.run != nil && !sl.run.endedAt.IsZero() {
			deadlines[sl.run.done] = sl.run.endedAt.Add(briefly)
		}
	}
	s.mu.Unlock()
	for done, deadline := range deadlines {
		select {
		case <-done:
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
		}
	}
}

// reconcile brings a connector's slots in line with its config.
func (s *supervisor) reconcile(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	c, exists := s.node.store.Configs.Connector(name)
	for unit, sl := range s.slots[name] {
		if rev, want := wanted(c, exists, unit); sl.run != nil && (!want || rev != sl.run.revision) {
			sl.endRun()
		} else {
			wasPaused, _ := sl.paused.Get()
			sl.paused.Set(c.Target == store.Paused || (wasPaused && outdated(c)))
		}
	}
}

// outdated reports whether a connector's tasks are about to be replaced. Such a
// task is not set going: it would write its backlog under the old config.
func outdated(c store.Connector) bool { return !maps.Equal(c.TasksBasis, c.Config) }

// restart ends a unit's run, if the unit is this worker's. The channel is closed once the next has a state.
func (s *supervisor) restart(unit store.Unit) (<-chan struct{}, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sl := s.slots[unit.Connector][unit]
	if sl == nil || sl.hold != granted {
		return nil, false
	}
	// Only a task's own worker knows what its providers gave it, so every task is taken to have an old secret.
	if c, _ := s.node.store.Configs.Connector(unit.Connector); !unit.IsTask && s.node.Defaults.Providers.Serve(c.Config) {
		sl.staleTasks.Store(c.TasksRevision)
	}
	return sl.restart(), true
}

// restartChosen restarts this worker's share of a request.
func (s *supervisor) restartChosen(request store.Restart) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for unit, sl := range s.slots[request.Connector] {
		if sl.hold == granted && chosen(request, unit, sl.status.State) {
			sl.restart()
		}
	}
}

// defendStatus writes a unit's status again if a former owner's, or the leader's
// word on one, has landed on top of it.
func (s *supervisor) defendStatus(unit store.Unit) {
	n := s.node
	s.mu.Lock()
	defer s.mu.Unlock()
	sl := s.slots[unit.Connector][unit]
	if sl == nil || sl.hold != granted || sl.run == nil || !sl.run.endedAt.IsZero() || sl.status.State == "" || !n.Healthy() {
		return
	}
	if stored, _ := n.store.Statuses.Get(unit); stored.WorkerID != n.WorkerID || stored.State == store.StateUnassigned {
		s.put(sl, sl.status.State, sl.status.Trace)
	}
}

// put writes a slot's status. The caller holds the lock.
func (s *supervisor) put(sl *slot, state store.State, trace string) {
	n := s.node
	sl.status = store.Status{State: state, Trace: trace, WorkerID: n.WorkerID, Generation: n.term.Load().generation, Version: n.Version}
	if d := sl.description; d != nil && d.Plugin.InJava {
		sl.status.Version = d.Plugin.Version
	}
	sl.status.BesideJava = sl.run != nil && sl.run.besideJava
	sl.states.enter(state)
	n.store.Statuses.Put(sl.unit, sl.status)
}

// counters returns those of a task, if it is on this worker.
func (s *supervisor) counters(unit store.Unit) (map[string]int64, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sl := s.slots[unit.Connector][unit]; sl != nil {
		return sl.counters.Snapshot(), true
	}
	return nil, false
}
