package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

const (
	// lagTimeout keeps a scrape within Prometheus's limit while Kafka is away.
	lagTimeout  = 2 * time.Second
	lagMeasures = 8
)

// Description is what a run has made of its config.
type Description struct {
	Plugin     catalog.Entry
	Strategy   connect.Strategy
	Converters map[connect.Role]string
}

func describe(d *catalog.Definition) *Description {
	description := &Description{d.Plugin, d.Promise(), make(map[connect.Role]string)}
	for role, converter := range d.Converters {
		description.Converters[role] = converter.Class
	}
	return description
}

// Activity is what a connector or task has done since it came to this worker.
type Activity struct {
	store.Unit
	State store.State
	// Outdated says that the state is still that of an earlier config, or from before a restart.
	Outdated bool
	// Description is nil until a run has found its config valid.
	*Description
	// Running and Paused are the shares of its time here that it has spent in those states.
	Running, Paused float64

	Counters map[string]int64
	meter.Figures
	// Lag is that of a task's partitions. A connector has that of all, while none of its tasks holds any.
	Lag map[kafka.PartitionName]int64

	// Stalled says since when and why it cannot progress. Either may be nil.
	Stalled, LastError *watch.Incident
	Restarts           int64
	// NextRestart is zero unless one is planned.
	NextRestart time.Time
}

// Halted reports whether it has failed, and is not restarted until a person acts.
func (a *Activity) Halted() bool { return a.State == store.StateFailed && a.NextRestart.IsZero() }

// Activities returns those of all connectors and tasks on this worker.
func (n *Node) Activities(ctx context.Context) []Activity {
	activities, slots := n.supervisor.activities()
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	var measuring sync.WaitGroup
	for first := range lagMeasures {
		measuring.Go(func() {
			for i := first; i < len(slots); i += lagMeasures {
				n.measure(ctx, slots[i], &activities[i])
			}
		})
		// Apart from the rest, since each needs a connection of its own.
		measuring.Go(func() {
			for i := first; i < len(slots); i += lagMeasures {
				if !slots[i].unit.IsTask {
					activities[i].Lag = n.backlogOf(ctx, slots[i])
				}
			}
		})
	}
	measuring.Wait()
	return activities
}

// activities fills in what the supervisor's lock guards.
func (s *supervisor) activities() (activities []Activity, slots []*slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sl := range s.all {
		if sl.hold == forfeited {
			continue
		}
		a := Activity{Unit: sl.unit, State: sl.states.current, Description: sl.description}
		a.Running, a.Paused = sl.states.share(store.StateRunning), sl.states.share(store.StatePaused)
		a.Outdated = sl.run == nil || !sl.run.endedAt.IsZero() || sl.status.State == ""
		if f := sl.failure; f != nil {
			a.Stalled, a.NextRestart = &f.Incident, f.restartAt
		}
		activities, slots = append(activities, a), append(slots, sl)
	}
	return activities, slots
}

func (n *Node) measure(ctx context.Context, sl *slot, a *Activity) {
	a.Restarts, a.LastError = sl.restarts.Load(), sl.watch.Last()
	if a.Stalled == nil {
		a.Stalled = sl.watch.Stall(n.Options.healing.stallAfter)
	}
	if sl.unit.IsTask {
		c, _ := n.store.Configs.Connector(sl.unit.Connector)
		a.Outdated = a.Outdated || c.Target == store.Started && outdated(c)
		a.Counters, a.Figures, a.Lag = sl.counters.Snapshot(), sl.meter.Figures(), sl.meter.Lag.Measure(ctx)
	}
}

// stateClock keeps the time that a unit has spent in each state.
type stateClock struct {
	current      store.State
	began, since time.Time
	spent        map[store.State]time.Duration
}

func newStateClock() stateClock {
	now := time.Now()
	return stateClock{store.StateUnassigned, now, now, make(map[store.State]time.Duration)}
}

func (c *stateClock) enter(state store.State) {
	now := time.Now()
	c.spent[c.current] += now.Sub(c.since)
	c.current, c.since = state, now
}

func (c *stateClock) share(state store.State) float64 {
	c.enter(c.current)
	return float64(c.spent[state]) / float64(max(c.since.Sub(c.began), 1))
}
