package worker

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

type taskActivity struct {
	Counters    map[string]int64
	Lag         *int64
	Stalled     *watch.Incident
	LastError   *watch.Incident `json:"last_error"`
	Restarts    int
	NextRestart time.Time `json:"next_restart"`
}

type clusterOverview struct {
	Workers []struct {
		ID, Error string
		MovesAt   time.Time `json:"moves_at"`
	}
	Connectors []struct {
		Name, Guarantee string
		Tasks           []struct {
			WorkerID string `json:"worker_id"`
			Activity *taskActivity
		}
	}
}

func (w *testWorker) overview() clusterOverview {
	w.t.Helper()
	return decode[clusterOverview](w.t, w.expect(200, "GET", "/lockstep/overview", ""))
}

// awaitActivity waits until that of the first connector's first task is as wanted.
func (w *testWorker) awaitActivity(wanted func(taskActivity) bool) (a taskActivity) {
	w.t.Helper()
	eventually(w.t, func() error {
		o := w.overview()
		if len(o.Connectors) == 0 || len(o.Connectors[0].Tasks) == 0 || o.Connectors[0].Tasks[0].Activity == nil {
			return fmt.Errorf("no activity in %+v", o)
		}
		if a = *o.Connectors[0].Tasks[0].Activity; !wanted(a) {
			return fmt.Errorf("the activity is %+v, stalled by %v", a, a.Stalled)
		}
		return nil
	})
	return a
}

func (w *testWorker) awaitLag(want int64) {
	w.t.Helper()
	w.awaitActivity(func(a taskActivity) bool { return a.Lag != nil && *a.Lag == want })
}

func TestAnyWorkerHasTheOverviewOfAll(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 2)
	sink := &memorySink{}
	workers := []*testWorker{b.startWorker(nil, sink.plugin()), b.startWorker(nil, sink.plugin())}
	workers[0].create("c", with(sinkProps("in"), props{"tasks.max": "2"}))
	b.produce(slices.Concat(values("in", 0, "a", "b"), values("in", 1, "c"))...)

	for _, w := range workers {
		eventually(t, func() error {
			o := w.overview()
			var written int64
			owners := make(map[string]bool)
			for _, c := range o.Connectors {
				for _, task := range c.Tasks {
					if task.Activity != nil && c.Guarantee == "exactly_once" {
						written, owners[task.WorkerID] = written+task.Activity.Counters["records_written"], true
					}
				}
			}
			return equal([]any{len(o.Workers), len(owners), written}, []any{2, 2, 3})
		})
	}
	workers[0].expect(400, "GET", "/lockstep/overview?scope=galaxy", "")
}

func TestTheOverviewHasIdleWorkersAndThoseThatHaveLeft(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 3)
	sink, patient := &memorySink{}, props{"scheduled.rebalance.max.delay.ms": "3600000"}
	var workers []*testWorker
	for range 3 {
		workers = append(workers, b.startWorker(patient, sink.plugin()))
	}
	for _, w := range workers {
		eventually(t, func() error { return equal(len(w.overview().Workers), 3) })
	}
	workers[0].create("c", with(sinkProps("in"), props{"tasks.max": "3"}))
	workers[0].awaitStates("c", "RUNNING", "RUNNING", "RUNNING", "RUNNING")

	must(t, workers[2].stop())
	for _, w := range workers[:2] {
		eventually(t, func() error {
			awaited := make(map[string]bool)
			for _, worker := range w.overview().Workers {
				awaited[worker.ID] = time.Until(worker.MovesAt) > 30*time.Minute
			}
			return equal(awaited, map[string]bool{workers[0].id: false, workers[1].id: false, workers[2].id: true})
		})
	}
}

func TestLagGrowsWhileATaskFetchesNothing(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, numbers(0, 10)...)...)
	stall := newGate(t)
	sink := &memorySink{batching: connect.Batching{MaxRecords: 1}, before: func(ctx context.Context, batch *connect.Batch) error {
		if batch.Records[0].Origin.Offset < 3 {
			return nil
		}
		return stall.pass(ctx)
	}}
	// Lag is of what is stored, however long the commit is in coming.
	w := b.startWorker(props{"offset.flush.interval.ms": "3600000"}, sink.plugin())
	w.create("c", sinkProps("in"))
	w.awaitLag(7)

	// The first of these is fetched and waits, and the fetcher with it.
	for i := range int64(3) {
		b.produce(values("in", 0, "more")...)
		w.awaitLag(8 + i)
	}
	stall.open()
	w.awaitLag(0)
}
