package rest

import (
	"maps"
	"net/http"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// unitState holds only strings, since several tools read it as a map of them.
type unitState struct {
	State    store.State `json:"state"`
	WorkerID string      `json:"worker_id"`
	Trace    string      `json:"trace,omitempty"`
	Version  string      `json:"version,omitempty"`
}

type taskStatus struct {
	ID int `json:"id"`
	unitState
}

type connectorStatus struct {
	Name      string       `json:"name"`
	Connector unitState    `json:"connector"`
	Tasks     []taskStatus `json:"tasks"`
	Type      catalog.Kind `json:"type"`
}

func newTaskStatus(u store.UnitStatus) taskStatus {
	return taskStatus{u.Task, unitState{u.State, u.WorkerID, u.Trace, u.Version}}
}

func newConnectorStatus(status cluster.Status) *connectorStatus {
	body := &connectorStatus{Tasks: []taskStatus{}, Type: status.Kind}
	for _, u := range status.Units {
		if u.IsTask {
			body.Tasks = append(body.Tasks, newTaskStatus(u))
		} else {
			body.Name, body.Connector = u.Connector, newTaskStatus(u).unitState
		}
	}
	return body
}

func (a *api) status(name string) (*connectorStatus, error) {
	status, err := a.node.Status(name)
	return newConnectorStatus(status), err
}

func (a *api) getStatus(r *http.Request) (reply, error) {
	status, err := a.status(nameParam(r))
	return reply{status: http.StatusOK, body: status}, err
}

func (a *api) getTaskStatus(r *http.Request) (reply, error) {
	unit, err := taskParam(r)
	if err != nil {
		return reply{}, err
	}
	status, err := a.node.TaskStatus(unit)
	return reply{status: http.StatusOK, body: newTaskStatus(status)}, err
}

type delivery struct {
	Name      string            `json:"name"`
	Strategy  string            `json:"strategy"`
	Guarantee connect.Guarantee `json:"guarantee"`
	How       string            `json:"how"`
	Tasks     []taskCounters    `json:"tasks"`
}

type taskCounters struct {
	ID       int              `json:"id"`
	Counters map[string]int64 `json:"counters"`
}

func (a *api) getDelivery(r *http.Request) (reply, error) {
	name := nameParam(r)
	d, err := a.node.Delivery(r.Context(), name)
	body := delivery{name, d.Strategy.Name, d.Strategy.Guarantee, d.Strategy.Doc, []taskCounters{}}
	for _, i := range slices.Sorted(maps.Keys(d.Counters)) {
		body.Tasks = append(body.Tasks, taskCounters{i, d.Counters[i]})
	}
	return reply{status: http.StatusOK, body: body}, err
}

func (a *api) foreseeDelivery(r *http.Request) (reply, error) {
	config, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	strategy, stops, err := a.node.Foresee(r.Context(), config)
	return reply{status: http.StatusOK, body: struct {
		Strategy  string            `json:"strategy"`
		Guarantee connect.Guarantee `json:"guarantee"`
		How       string            `json:"how"`
		Stops     []string          `json:"stops"`
	}{strategy.Name, strategy.Guarantee, strategy.Doc, append([]string{}, stops...)}}, err
}
