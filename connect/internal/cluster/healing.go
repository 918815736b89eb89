package cluster

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

// maxRepeatingRestarts is how often, without a commit in between, a task is restarted whose every run may do harm:
// store a batch once more, or use up one of the attempts that a queue makes to deliver a message.
const maxRepeatingRestarts = 10

// healingOptions say what a worker does about tasks that fail or make no progress.
type healingOptions struct {
	enabled        bool
	first, longest time.Duration
	stallAfter     time.Duration
}

func (o *healingOptions) define(def *connect.ConfigDef) {
	def.Bool(&o.enabled, "task.restart.enable", "Restart a connector or task that has failed, unless a person has to act.").Default("true")
	def.Millis(&o.first, "task.restart.backoff.ms", "The pause before the first such restart. It doubles with each further failure.").
		Default("10000").AtLeast(1)
	def.Millis(&o.longest, "task.restart.backoff.max.ms", "The longest such pause.").Default("300000").AtLeast(1)
	def.Millis(&o.stallAfter, "task.stall.timeout.ms", "How long a task's attempts may fail, or go unanswered, before it is reported as stalled.").
		Default("30000").Between(1, (24 * time.Hour).Milliseconds())
}

// lineage is what the runs of a unit hand on, until a person restarts or changes it.
type lineage struct {
	// failingSince is zero before the first failure, and starts over with the pauses.
	failingSince time.Time
	pauses       backoff.ExponentialBackOff
	// repeats counts the runs since the last commit that may have done harm.
	repeats int
	// worked is set once a hosted task has started.
	worked bool
}

// failure is why a unit is not running.
type failure struct {
	// Incident has the last error, and the time of the first in a row.
	watch.Incident
	// restartAt is zero if the unit waits for a person.
	restartAt time.Time
}

// add takes the failure of a run that began at that time.
func (l *lineage) add(o healingOptions, began time.Time, cause error) *failure {
	now := time.Now()
	if l.failingSince.IsZero() || now.Sub(began) >= o.longest {
		l.failingSince, l.pauses = now, backoff.ExponentialBackOff{InitialInterval: min(o.first, o.longest), MaxInterval: o.longest, Multiplier: 2}
		l.pauses.Reset()
	}
	f := &failure{Incident: watch.Incident{Time: l.failingSince, Error: cause.Error()}}
	if o.enabled && !connect.IsLasting(cause) && l.repeats <= maxRepeatingRestarts {
		f.restartAt = now.Add(l.pauses.NextBackOff())
	}
	return f
}

// countRepeat takes a task's figures from before its run and after.
func (l *lineage) countRepeat(d *catalog.Definition, before, after meter.Figures) {
	grew := func(q meter.Quantity) bool { return after.Of[q].Count > before.Of[q].Count }
	if grew(meter.CommitTime) {
		l.repeats = 0
	}
	if (grew(meter.BatchRead) && d.Strategy.Guarantee != connect.ExactlyOnce) || (grew(meter.BatchReceived) && d.Source.Staging != nil) {
		l.repeats++
	}
}

// countHostedRepeat goes by whether the run lasted long enough to commit, since Java counts a commit that moves nothing too.
func (l *lineage) countHostedRepeat(d *catalog.Definition, lasted bool) {
	if lasted {
		l.repeats = 0
	}
	if !d.Source.Transactional && l.worked {
		l.repeats++
	}
	l.worked = false
}

// fail reports a failure, and then whether the next run came due before ctx ended. To
// the guarantee, that run is no different from one that any rebalance may bring.
func (r *run) fail(ctx context.Context, f *failure) (again bool) {
	log := r.log()
	var due <-chan time.Time
	if !f.restartAt.IsZero() {
		log, due = log.With("restart_at", f.restartAt), time.After(time.Until(f.restartAt))
	}
	log.Error("failed", "error", f.Error)
	r.report(store.StateFailed, f)
	select {
	case <-due:
		r.slot.restarts.Add(1)
		return true
	case <-ctx.Done():
		return false
	}
}
