package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
)

// leasePoll paces waits for a lease, which may come with a heartbeat or with a new term.
const leasePoll = 100 * time.Millisecond

// term is one generation of the workers' group, as this worker sees it. It is read-only.
type term struct {
	rebalance.Verdict
	generation int32
	// leaseLeft returns for how long the group cannot go on without this worker.
	leaseLeft func() time.Duration
	// javaURL is that of a Java worker in the group. A follower knows only of its leader.
	javaURL string
	// besideJava is set if there is one. Every worker knows that.
	besideJava bool

	leads bool
	// plan is the leader's.
	plan rebalance.Plan

	// over is closed when the next term begins, and deposed when one begins under another leader.
	over, deposed chan struct{}
}

func (t *term) holdsLease() bool { return t.leaseLeft() > 0 }

// begin makes t the current term, and starts and stops units by its verdict.
func (n *Node) begin(t *term) {
	t.over, t.deposed = make(chan struct{}), make(chan struct{})
	last := n.term.Load()
	if last != nil && last.LeaderID == t.LeaderID {
		t.deposed = last.deposed
	}
	n.term.Store(t)
	n.supervisor.adapt(t.besideJava)
	if !t.LeaderBehind {
		n.supervisor.obey(t.Verdict)
	}
	if last == nil {
		close(n.ready)
		return
	}
	close(last.over)
	if last.deposed != t.deposed {
		close(last.deposed)
	}
}

// outdatedTerm reports whether connectors or tasks have come or gone since a term was planned.
func (n *Node) outdatedTerm(t *term) bool {
	return n.store.Configs.Position().Reshaped >= max(t.ConfigOffset, 0)
}

// lead returns the current term if this worker leads it. A rebalance is no obstacle:
// the coordinator keeps a group's leader for as long as that is a member.
func (n *Node) lead() (*term, error) {
	switch t := n.term.Load(); {
	case !t.holdsLease():
		return nil, refuse(Unsettled, "Cannot complete request momentarily due to no known leader URL, likely because a rebalance was underway.")
	case !t.leads:
		return nil, &Elsewhere{t.LeaderURL, t.deposed}
	default:
		return t, nil
	}
}

// Persist repeats a request while its error says that the cluster is in flux: for one
// session timeout in which to notice a dead leader, and another in which to replace it.
func (n *Node) Persist(ctx context.Context, attempt func() error) error {
	limit := time.After(2 * n.Group.SessionTimeout)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		over := n.term.Load().over
		err := attempt()
		if refused, ok := errors.AsType[*Error](err); !ok || (refused.Reason != Unsettled && refused.Reason != Unreachable) {
			return err
		}
		select {
		case <-over:
		case <-time.After(pause):
		case <-limit:
			return err
		case <-ctx.Done():
			return err
		}
	}
}
