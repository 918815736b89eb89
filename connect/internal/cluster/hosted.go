package cluster

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/source"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// A hosted connector and its tasks run in the Java host. This worker is their herder:
// it has their configs, their statuses and their leases, and sees none of their records.

const figuresInterval = time.Second

// hostedUnit returns the run's connector, as the host takes it.
func (r *run) hostedUnit(d *catalog.Definition) javahost.Unit {
	return javahost.Unit{Name: d.Name, Props: d.Props, Lease: func() time.Duration {
		// In this order, since a run is forfeited before a new lease begins.
		if left := r.node.term.Load().leaseLeft(); !r.forfeited.Load() {
			return left
		}
		return 0
	}}
}

// hostConnector keeps the connector running until ctx ends, since it may ask for new tasks at any time.
func (r *run) hostConnector(ctx context.Context, d *catalog.Definition, stale int64) error {
	n := r.node
	hosted, err := n.Catalog.Java.Start(ctx, r.hostedUnit(d))
	if err != nil {
		return err
	}
	defer hosted.Stop(javaConnectorGrace)
	select {
	case <-hosted.Started:
	case <-hosted.Done():
		return hosted.Err()
	}
	r.report(store.StateRunning, nil)
	n.Log.Info("started", "connector", d.Name, "strategy", d.Strategy.Name, "guarantee", d.Promise().Guarantee)
	for {
		tasks, err := hosted.Split()
		if err != nil {
			return err
		}
		for i := range tasks {
			tasks[i] = d.Restore(tasks[i])
		}
		if err := n.publishTasks(ctx, r.connector, tasks, stale); err != nil {
			return err
		}
		select {
		case <-hosted.Reconfigure:
		case <-hosted.Done():
			return hosted.Err()
		}
	}
}

// javaConnectorGrace is how long Java waits for a connector to stop.
const javaConnectorGrace = 5 * time.Second

// isHosted reports whether a config is that of a Java connector.
func (n *Node) isHosted(config map[string]string) bool {
	plugin, _ := n.Catalog.ConnectorOf(config)
	return plugin.InJava
}

// taskProps returns the config from which a task is defined. Java keeps a task's own apart from its connector's.
func (r *run) taskProps() map[string]string {
	props := maps.Clone(r.connector.TasksBasis)
	if !r.node.isHosted(props) {
		maps.Copy(props, r.connector.Tasks[r.slot.unit.Task])
	}
	return props
}

// workHosted runs a task in the host. Like a native one, an exactly-once source fails if Kafka has lost its offsets.
func (r *run) workHosted(ctx context.Context, t *task.Task) error {
	d := t.Definition
	if d.Guarantee != connect.ExactlyOnce {
		if d.Plugin.Kind == catalog.Source {
			defer acceptLosses(ctx, t, r.node.store.Offsets.Of(d.Name, t.Log))()
		}
		return r.hostTask(ctx, t, r.awaitCurrent)
	}
	return r.node.withOffsets(ctx, d, fmt.Sprintf("%s-%d", d.Name, t.Number), t.Log, func(ctx context.Context, s *source.Runtime) error {
		return untilStopped(ctx, s.Offsets, func(ctx context.Context) error {
			return r.hostTask(ctx, t, func(ctx context.Context) error {
				if err := r.awaitCurrent(ctx); err != nil {
					return err
				}
				return s.Offsets.CheckStops(ctx)
			})
		})
	})
}

func (r *run) hostTask(ctx context.Context, t *task.Task, afterClaim func(context.Context) error) error {
	n, d := r.node, t.Definition
	own := n.Catalog.Expand(r.connector.Tasks[t.Number], n.Defaults)
	if err := own.Err(); err != nil {
		return err
	}
	defer n.Catalog.KeepFromJavaLog(own.Secrets)()
	paused, flipped := t.Paused.Get()
	unit := r.hostedUnit(d)
	unit.Task = &javahost.Task{
		Number: t.Number, Count: len(r.connector.Tasks), Props: own.Props, Sink: d.Plugin.Kind == catalog.Sink, Paused: paused,
		BeforeClaim: r.awaitTurnToClaim, AfterClaim: afterClaim,
	}
	hosted, err := n.Catalog.Java.Start(ctx, unit)
	if err != nil {
		return t.Result(ctx, err)
	}
	figures := &hostedFigures{task: t, run: hosted}
	defer hosted.Stop(t.Grace)
	defer figures.finish(ctx)

	ticks := time.Tick(figuresInterval)
	for started := hosted.Started; ; {
		select {
		case <-started:
			started, r.lineage.worked = nil, true
			t.Started()
		case <-flipped:
			paused, flipped = t.Paused.Get()
			if err := hosted.Pause(paused); err != nil && hosted.Err() == nil {
				return err
			}
		case <-ticks:
			figures.update(ctx)
		case <-hosted.Done():
			return t.Result(ctx, own.Secrets.ConcealError(hosted.Err()))
		}
	}
}
