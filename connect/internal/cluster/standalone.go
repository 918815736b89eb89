package cluster

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
)

// workAlone stands in for the membership of a standalone worker, which leads a group of one.
func (n *Node) workAlone(ctx context.Context) error {
	for generation := int32(0); ctx.Err() == nil; generation++ {
		configured, position := n.store.Configs.Units()
		plan := rebalance.Assign(rebalance.Round{
			Now: time.Now(), Configured: configured,
			Claims: map[string]rebalance.Claim{n.WorkerID: {URL: n.URL, Units: n.supervisor.claims()}},
		})
		t := &term{
			// Sessioned, so that the internal routes need a key that nobody else has.
			Verdict: rebalance.Verdict{
				Protocol: rebalance.Sessioned, LeaderID: n.WorkerID, LeaderURL: n.URL, ConfigOffset: position.Next,
				Granted: plan.Granted[n.WorkerID], Revoked: plan.Revoked[n.WorkerID],
			},
			generation: generation, leaseLeft: func() time.Duration { return time.Hour }, leads: true, plan: plan,
		}
		n.begin(t)

		select {
		case <-n.configChanged:
		case <-n.supervisor.released:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
