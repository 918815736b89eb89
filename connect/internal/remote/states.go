package remote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
)

// State is that of a connector or a task.
type State string

// The states that a unit stays in. A worker may also say UNASSIGNED or RESTARTING.
const (
	Running State = "RUNNING"
	Paused  State = "PAUSED"
	Stopped State = "STOPPED"
	Failed  State = "FAILED"
)

// Unit is how a connector or a task is doing. Java tells only the first three.
type Unit struct {
	State    State  `json:"state"`
	WorkerID string `json:"worker_id,omitempty"`
	Trace    string `json:"trace,omitempty"`
	Lag      *int64 `json:"lag,omitempty"`
	// Outdated says that the state is still that of an earlier config, or from before a restart.
	Outdated    bool      `json:"outdated,omitempty"`
	NextRestart time.Time `json:"next_restart,omitzero"`
}

// Task is one of a connector's.
type Task struct {
	ID int `json:"id"`
	Unit
}

// Connector is how one is doing. Its lag is that of all its partitions.
type Connector struct {
	Name  string       `json:"name"`
	Type  catalog.Kind `json:"type"`
	Class string       `json:"class"`
	Unit
	Guarantee string `json:"guarantee,omitempty"`
	Strategy  string `json:"strategy,omitempty"`
	Tasks     []Task `json:"tasks"`
}

// Cluster is a [Client] that knows what it is talking to.
type Cluster struct {
	*Client
	Lockstep bool
	KafkaID  string
	// Plugins tells the passwords in what Java answers.
	Plugins *catalog.Catalog
}

// Connectors returns all, by name.
func (c *Cluster) Connectors(ctx context.Context) ([]Connector, error) {
	if c.Lockstep {
		return c.overview(ctx)
	}
	var all map[string]struct {
		Info struct {
			Config Config
			Tasks  []struct{ Task int }
		}
		Status struct {
			Connector Unit
			Tasks     []Task
			Type      catalog.Kind
		}
	}
	err := c.Get(ctx, "/connectors?expand=status&expand=info", &all)
	connectors := []Connector{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		info, status := all[name].Info, all[name].Status
		one := Connector{Name: name, Type: status.Type, Class: info.Config[catalog.KeyClass], Unit: status.Connector, Tasks: append([]Task{}, status.Tasks...)}
		passwords := c.Plugins.Passwords(info.Config)
		one.Trace, one.Outdated = passwords.Conceal(one.Trace), len(info.Tasks) != len(status.Tasks)
		for i := range one.Tasks {
			one.Tasks[i].Trace = passwords.Conceal(one.Tasks[i].Trace)
		}
		slices.SortFunc(one.Tasks, func(a, b Task) int { return cmp.Compare(a.ID, b.ID) })
		connectors = append(connectors, one)
	}
	return connectors, err
}

func (c *Cluster) overview(ctx context.Context) ([]Connector, error) {
	var overview struct {
		Connectors []struct {
			Connector
			Tasks []struct {
				Task
				Activity Unit
			} `json:"tasks"`
		}
	}
	err := c.Get(ctx, "/lockstep/overview", &overview)
	connectors := []Connector{}
	for _, listed := range overview.Connectors {
		one := listed.Connector
		one.Tasks = []Task{}
		for _, t := range listed.Tasks {
			if t.Lag, t.Outdated, t.NextRestart = t.Activity.Lag, t.Activity.Outdated, t.Activity.NextRestart; t.Lag != nil {
				one.Lag = new(*t.Lag + *cmp.Or(one.Lag, new(int64)))
			}
			one.Tasks = append(one.Tasks, t.Task)
		}
		connectors = append(connectors, one)
	}
	return connectors, err
}

// Connector returns one, or an error that says there is none.
func (c *Cluster) Connector(ctx context.Context, name string) (Connector, error) {
	all, err := c.Connectors(ctx)
	if err != nil {
		return Connector{}, err
	}
	if i := slices.IndexFunc(all, func(c Connector) bool { return c.Name == name }); i >= 0 {
		return all[i], nil
	}
	return Connector{}, fmt.Errorf("%s has no connector %s", c.base, name)
}
