package cluster

import (
	"context"
	"sync"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/sink"
)

// evictParked has the partitions of an absent worker's sink tasks go to the connectors' other
// tasks now, and not when their consumers' sessions end.
func (n *Node) evictParked(ctx context.Context, t *term, evictions *sync.WaitGroup) {
	parked := make(map[string][]int)
	for unit := range t.plan.Parked {
		if unit.IsTask {
			parked[unit.Connector] = append(parked[unit.Connector], unit.Task)
		}
	}
	for name, numbers := range parked {
		c, exists := n.store.Configs.Connector(name)
		if !exists || n.Kind(c) != catalog.Sink || n.isHosted(c.Config) {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, n.Group.SessionTimeout)
		// A later term may have granted them.
		stillParked := func() []int {
			if t != n.term.Load() || !t.holdsLease() {
				return nil
			}
			return numbers
		}
		evictions.Go(func() {
			defer cancel()
			d, _, err := n.define(ctx, c.Config)
			if err == nil && d.ClientsErr == nil {
				err = n.withGroup(d, func(g sinkGroup) error { return sink.Evict(ctx, g.Member, &n.Tasks, name, stillParked) })
			}
			if err != nil {
				n.Log.Debug("an absent worker's tasks stay in their consumer group for now", "connector", name, "error", err)
			}
		})
	}
}
