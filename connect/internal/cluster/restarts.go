package cluster

import (
	"context"

	"github.com/lockstep/lockstep/connect/internal/store"
)

// Restart starts a connector or a task anew, and returns once its status shows the outcome.
func (n *Node) Restart(ctx context.Context, unit store.Unit) error {
	if err := n.store.Configs.CatchUp(ctx); err != nil {
		return err
	}
	switch c, exists := n.store.Configs.Connector(unit.Connector); {
	case !exists:
		return refuse(NotFound, "Unknown connector: %s", unit.Connector)
	case !configured(c, exists, unit):
		return refuse(NotFound, "Unknown task: %s", unit)
	}
	restarted, here := n.supervisor.restart(unit)
	if !here {
		return n.ownerOf(unit)
	}
	select {
	case <-restarted:
		return n.store.Statuses.Flush(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ownerOf says where to go for a unit that is not on this worker. Only the leader knows.
func (n *Node) ownerOf(unit store.Unit) error {
	t, err := n.lead()
	if err != nil {
		return err
	}
	if absent, parked := t.plan.Parked[unit]; parked {
		return refuse(Conflict, "%s waits for the worker at %s to return, for at most scheduled.rebalance.max.delay.ms", unit, absent)
	}
	if owner := t.plan.Owners[unit]; owner != "" && owner != n.URL {
		return &Elsewhere{URL: owner}
	}
	return ErrRebalancing
}

// BeginRestart asks the workers to start the chosen units anew, and returns the status that shows them as restarting.
func (n *Node) BeginRestart(ctx context.Context, request store.Restart) (status Status, _ error) {
	err := n.change(ctx, subject{connector: request.Connector}, func() (none store.Edit, err error) {
		if _, exists := n.store.Configs.Connector(request.Connector); !exists {
			return none, refuse(NotFound, "Unknown connector: %s", request.Connector)
		}
		if status, err = n.Status(request.Connector); err != nil {
			return none, refuse(NotFound, "Status for connector %s not found", request.Connector)
		}
		return store.PutRestart(request), nil
	})
	for i := range status.Units {
		u := &status.Units[i]
		if chosen(request, u.Unit, u.State) {
			u.State = store.StateRestarting
		}
		// A Java 3.9 that has passed the request on refuses a reply with this field.
		if n.term.Load().javaURL != "" {
			u.Version = ""
		}
	}
	return status, err
}

func chosen(request store.Restart, unit store.Unit, state store.State) bool {
	return (!unit.IsTask || request.IncludeTasks) && (!request.OnlyFailed || state == store.StateFailed)
}
