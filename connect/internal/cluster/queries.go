package cluster

import (
	"context"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Names returns the connectors' names, sorted.
func (n *Node) Names() []string { return n.store.Configs.Names() }

// Connector returns a connector's config and that of its tasks.
func (n *Node) Connector(name string) (store.Connector, error) {
	c, exists := n.store.Configs.Connector(name)
	if !exists {
		return c, refuse(NotFound, "Connector %s not found", name)
	}
	return c, nil
}

// freshConnector is [Node.Connector] with all that any worker has written so far.
func (n *Node) freshConnector(ctx context.Context, name string) (store.Connector, error) {
	if err := n.store.Configs.CatchUp(ctx); err != nil {
		return store.Connector{}, err
	}
	return n.Connector(name)
}

// Kind returns whether a connector is a sink or a source.
func (n *Node) Kind(c store.Connector) catalog.Kind {
	plugin, _ := n.Catalog.ConnectorOf(c.Config)
	return plugin.Kind
}

// Status is how a connector and its tasks are doing.
type Status struct {
	Kind catalog.Kind
	// Units holds the connector, and then the tasks that have a status, in order.
	Units []store.UnitStatus
}

// Status returns the status of a connector and its tasks.
func (n *Node) Status(name string) (Status, error) {
	c, exists := n.store.Configs.Connector(name)
	status := Status{Kind: n.Kind(c), Units: make([]store.UnitStatus, 0, 1+len(c.Tasks))}
	for _, unit := range c.Units() {
		if s, found := n.store.Statuses.Get(unit); found && exists {
			status.Units = append(status.Units, n.unitStatus(c, unit, s))
		} else if !unit.IsTask {
			return Status{}, refuse(NotFound, "No status found for connector %s", name)
		}
	}
	return status, nil
}

// TaskStatus returns the status of one task.
func (n *Node) TaskStatus(unit store.Unit) (store.UnitStatus, error) {
	c, _ := n.store.Configs.Connector(unit.Connector)
	status, found := n.store.Statuses.Get(unit)
	if !found || unit.Task >= len(c.Tasks) {
		return store.UnitStatus{}, refuse(NotFound, "No status found for task %s", unit)
	}
	return n.unitStatus(c, unit, status), nil
}

// unitStatus conceals the connector's passwords, which a Java worker leaves in its traces.
func (n *Node) unitStatus(c store.Connector, unit store.Unit, status store.Status) store.UnitStatus {
	if status.Trace != "" {
		status.Trace = n.Catalog.Passwords(c.Config).Conceal(status.Trace)
	}
	return store.UnitStatus{Unit: unit, Status: status}
}

var errNoTracking = refuse(Forbidden, "Topic tracking is disabled.")

// UsedTopics returns those that a connector has used.
func (n *Node) UsedTopics(name string) ([]string, error) {
	if !n.Options.trackTopics {
		return nil, errNoTracking
	}
	return n.store.Statuses.Topics(name), nil
}

// Validate judges a config, and changes nothing.
func (n *Node) Validate(ctx context.Context, config map[string]string) (*catalog.Report, error) {
	edit, err := n.unmask(ctx, config)
	if err != nil {
		return nil, err
	}
	_, report, err := n.resolveEdit(ctx, edit)
	return report, err
}

// Delivery is what a connector promises, and what its tasks on this worker have done.
type Delivery struct {
	Strategy connect.Strategy
	// Counters is keyed by the number of each task that is on this worker.
	Counters map[int]map[string]int64
}

// Delivery returns a connector's guarantee and its tasks' counters.
func (n *Node) Delivery(ctx context.Context, name string) (Delivery, error) {
	c, err := n.Connector(name)
	if err != nil {
		return Delivery{}, err
	}
	definition, _, err := n.defineForUse(ctx, c.Config, nil)
	if err != nil {
		return Delivery{}, err
	}
	delivery := Delivery{Strategy: definition.Promise(), Counters: make(map[int]map[string]int64)}
	for i := range c.Tasks {
		if counters, here := n.supervisor.counters(store.TaskUnit(name, i)); here {
			delivery.Counters[i] = counters
		}
	}
	return delivery, nil
}

// Foresee returns what a client's config would promise, and its [catalog.Definition.Stops]. It changes nothing.
func (n *Node) Foresee(ctx context.Context, config map[string]string) (connect.Strategy, []string, error) {
	edit, err := n.unmask(ctx, config)
	if err != nil {
		return connect.Strategy{}, nil, err
	}
	d, _, err := valid(n.resolveEdit(ctx, edit))
	if err != nil {
		return connect.Strategy{}, nil, err
	}
	return d.Promise(), d.Stops(), nil
}
