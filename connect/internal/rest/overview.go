package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

// peerTimeout keeps a frozen worker from holding up the overview of the others.
const peerTimeout = 4 * time.Second

type overview struct {
	WorkerID   string              `json:"worker_id"`
	Time       time.Time           `json:"time"`
	Workers    []workerOverview    `json:"workers"`
	Connectors []connectorOverview `json:"connectors"`
}

type workerOverview struct {
	ID    string `json:"id"`
	Error string `json:"error,omitempty"`
	// Silent is set if no answer came at all.
	Silent bool `json:"silent,omitempty"`
	// MovesAt is set if it has left the group, and its units wait for it.
	MovesAt time.Time `json:"moves_at,omitzero"`
}

type connectorOverview struct {
	Name      string            `json:"name"`
	Type      catalog.Kind      `json:"type"`
	Class     string            `json:"class"`
	State     store.State       `json:"state"`
	WorkerID  string            `json:"worker_id,omitempty"`
	Trace     string            `json:"trace,omitempty"`
	Guarantee connect.Guarantee `json:"guarantee,omitempty"`
	Strategy  string            `json:"strategy,omitempty"`
	Lag       *int64            `json:"lag,omitempty"`
	Outdated  bool              `json:"outdated,omitempty"`
	Tasks     []taskOverview    `json:"tasks"`
	Notices   []notice          `json:"notices,omitempty"`
}

type taskOverview struct {
	ID       int         `json:"id"`
	State    store.State `json:"state"`
	WorkerID string      `json:"worker_id"`
	Trace    string      `json:"trace,omitempty"`
	Activity *activity   `json:"activity,omitempty"`
}

type activity struct {
	Counters    map[string]int64 `json:"counters"`
	Lag         *int64           `json:"lag,omitempty"`
	Stalled     *watch.Incident  `json:"stalled,omitempty"`
	LastError   *watch.Incident  `json:"last_error,omitempty"`
	Restarts    int64            `json:"restarts"`
	NextRestart time.Time        `json:"next_restart,omitzero"`
	Outdated    bool             `json:"outdated,omitempty"`
}

func (a *api) getOverview(r *http.Request) (reply, error) {
	switch r.URL.Query().Get("scope") {
	case "", "cluster":
		o := a.ownOverview(r.Context())
		a.askPeers(r.Context(), o)
		return ok(o)
	case "worker":
		o := a.ownOverview(r.Context())
		o.Connectors = slices.DeleteFunc(o.Connectors, func(c connectorOverview) bool { return !slices.Contains(c.workers(), o.WorkerID) })
		return ok(o)
	}
	return reply{}, badRequest("scope is cluster or worker")
}

// ownOverview has every connector's states, and what this worker knows beyond them.
func (a *api) ownOverview(ctx context.Context) *overview {
	here := make(map[store.Unit]*cluster.Activity)
	activities := a.node.Activities(ctx)
	for i := range activities {
		here[activities[i].Unit] = &activities[i]
	}
	o := &overview{a.node.WorkerID, time.Now(), nil, []connectorOverview{}}
	for id, movesAt := range a.node.Roster() {
		o.addWorker(workerOverview{ID: id, MovesAt: movesAt})
	}
	for _, name := range a.node.Names() {
		stored, err := a.node.Connector(name)
		if err != nil {
			continue // It has just been deleted.
		}
		c := connectorOverview{
			Name: name, Type: a.node.Kind(stored), Class: stored.Config[catalog.KeyClass], State: store.StateUnassigned, Tasks: []taskOverview{},
			Notices: a.notices(stored),
		}
		status, _ := a.node.Status(name) // A new connector has none yet.
		for _, unit := range status.Units {
			c.add(unit, here[unit.Unit])
		}
		c.Outdated = c.Outdated || len(c.Tasks) < len(stored.Tasks)
		o.Connectors = append(o.Connectors, c)
	}
	return o
}

// addWorker keeps the workers in order. Of two words on one worker, the first counts.
func (o *overview) addWorker(w workerOverview) {
	if i, found := slices.BinarySearchFunc(o.Workers, w.ID, func(w workerOverview, id string) int { return cmp.Compare(w.ID, id) }); !found {
		o.Workers = slices.Insert(o.Workers, i, w)
	}
}

func (c *connectorOverview) add(unit store.UnitStatus, own *cluster.Activity) {
	if unit.IsTask {
		c.Tasks = append(c.Tasks, taskOverview{unit.Task, unit.State, unit.WorkerID, unit.Trace, activityOf(own)})
		return
	}
	c.State, c.WorkerID, c.Trace = unit.State, unit.WorkerID, unit.Trace
	if own == nil {
		return
	}
	if c.Lag, c.Outdated = totalLag(own), own.Outdated; own.Description != nil {
		c.Guarantee, c.Strategy = own.Strategy.Guarantee, own.Strategy.Name
	}
}

func activityOf(own *cluster.Activity) *activity {
	if own == nil {
		return nil
	}
	return &activity{own.Counters, totalLag(own), own.Stalled, own.LastError, own.Restarts, own.NextRestart, own.Outdated}
}

func totalLag(own *cluster.Activity) *int64 {
	if len(own.Lag) == 0 {
		return nil
	}
	var total int64
	for _, lag := range own.Lag {
		total += lag
	}
	return &total
}

// workers leaves out those that have let go of their units: they may be gone, and their addresses someone else's.
func (c *connectorOverview) workers() (ids []string) {
	if c.State != store.StateUnassigned {
		ids = append(ids, c.WorkerID)
	}
	for _, t := range c.Tasks {
		if t.State != store.StateUnassigned {
			ids = append(ids, t.WorkerID)
		}
	}
	return ids
}

// askPeers adds what the other workers know.
func (a *api) askPeers(ctx context.Context, o *overview) {
	byName := make(map[string]*connectorOverview)
	for i := range o.Connectors {
		c := &o.Connectors[i]
		byName[c.Name] = c
		for _, id := range c.workers() {
			o.addWorker(workerOverview{ID: id})
		}
	}

	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	answers := make([]overview, len(o.Workers))
	var asking sync.WaitGroup
	for i := range o.Workers {
		if w := &o.Workers[i]; w.ID != o.WorkerID && w.MovesAt.IsZero() {
			asking.Go(func() {
				var err error
				if answers[i], err = a.askPeer(ctx, w.ID); err != nil {
					_, w.Silent = errors.AsType[*cluster.Error](err)
					w.Error = strings.TrimPrefix(err.Error(), cluster.ForwardFailure)
				}
			})
		}
	}
	asking.Wait()

	for i, asked := range slices.Clone(o.Workers) {
		for _, theirs := range answers[i].Workers {
			o.addWorker(theirs)
		}
		for _, theirs := range answers[i].Connectors {
			if c := byName[theirs.Name]; c != nil {
				c.learn(asked.ID, theirs)
			}
		}
	}
}

// askPeer takes the other worker's scheme for this one's, since only the leader knows URLs.
func (a *api) askPeer(ctx context.Context, id string) (o overview, _ error) {
	peer, err := url.Parse(a.node.URL)
	if err != nil {
		return o, err
	}
	peer.Host = id
	res, err := a.node.Send(ctx, &cluster.Elsewhere{URL: peer.String()},
		cluster.Request{Method: http.MethodGet, Target: "/lockstep/overview?scope=worker", Header: cluster.OnBehalf(ctx)})
	switch {
	case err != nil:
		return o, err
	case res.Status == http.StatusNotFound:
		return o, fmt.Errorf("it answers %d, as a Java worker does", res.Status)
	case res.Status != http.StatusOK:
		return o, fmt.Errorf("it answers %d", res.Status)
	}
	err = json.Unmarshal(res.Body, &o)
	return o, err
}

// learn takes from a worker's view what concerns the units that it runs.
func (c *connectorOverview) learn(worker string, theirs connectorOverview) {
	if c.WorkerID == worker {
		c.Guarantee, c.Strategy, c.Lag = theirs.Guarantee, theirs.Strategy, theirs.Lag
		c.Outdated = c.Outdated || theirs.Outdated
	}
	activities := make(map[int]*activity, len(theirs.Tasks))
	for _, t := range theirs.Tasks {
		activities[t.ID] = t.Activity
	}
	for i := range c.Tasks {
		if t := &c.Tasks[i]; t.WorkerID == worker {
			t.Activity = activities[t.ID]
		}
	}
}
