package cluster

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// ledRound is what a leader remembers of a round.
type ledRound struct {
	plan    rebalance.Plan
	javaURL string
	// javaMayWork is set once all tasks have changed over. Until then a plan leaves Java's workers out.
	javaMayWork bool
}

// assign runs when this worker leads a round.
func (m *membership) assign(ctx context.Context, e kafka.Election) (map[string][]byte, error) {
	n := m.node
	claims := make(map[string]rebalance.Claim, len(e.Members))
	furthest := int64(-1)
	m.led.javaURL = ""
	for id, metadata := range e.Members {
		claim, err := rebalance.DecodeClaim(metadata)
		if err != nil {
			return nil, fmt.Errorf("read the metadata of member %s: %w", id, err)
		}
		claims[id], furthest = claim, max(furthest, claim.ConfigOffset)
		if isJava(id) {
			m.led.javaURL, m.led.javaMayWork = claim.URL, m.led.javaMayWork || len(claim.Units) > 0
		}
	}
	workers := maps.Clone(claims)
	if m.led.javaMayWork = m.led.javaMayWork && m.led.javaURL != ""; !m.led.javaMayWork {
		maps.DeleteFunc(workers, func(id string, _ rebalance.Claim) bool { return isJava(id) })
	}
	if n.store.Configs.Position().Next < furthest {
		ctx, cancel := context.WithTimeout(ctx, briefly)
		defer cancel()
		_ = n.store.Configs.CatchUp(ctx) // The position tells.
	}

	configured, position := n.store.Configs.Units()
	verdict := rebalance.Verdict{
		LeaderBehind: position.Next < furthest, LeaderID: e.Leader, LeaderURL: n.URL, ConfigOffset: max(position.Agreed, furthest),
	}
	if !verdict.LeaderBehind {
		m.led.plan = rebalance.Assign(rebalance.Round{
			Now: time.Now(), MaxDelay: n.Options.maxDelay, Configured: configured, Claims: workers, Runners: n.runners(workers), Last: m.led.plan,
		})
	}
	assignments := make(map[string][]byte, len(claims))
	for id := range claims {
		if plan := m.led.plan; !verdict.LeaderBehind {
			verdict.Granted, verdict.Revoked, verdict.Delay = plan.Granted[id], plan.Revoked[id], plan.Delay
		}
		assignments[id] = verdict.Encode(rebalance.Protocol(e.Offer))
	}
	return assignments, nil
}

// doLeadersChores tidies the status topic and renews the session key, in each term that this worker leads.
func (n *Node) doLeadersChores(ctx context.Context) {
	select {
	case <-n.ready:
	case <-ctx.Done():
	}
	var evictions sync.WaitGroup
	defer evictions.Wait()
	for led := false; ctx.Err() == nil; {
		t := n.term.Load()
		if t.leads && !led {
			signal(n.claimDue)
		}
		led = t.leads
		var keyDue <-chan time.Time
		if t.leads && n.store.CatchUp(ctx) == nil {
			n.tidyStatuses(t)
			n.evictParked(ctx, t, &evictions)
			keyDue = n.renewKey(ctx, t)
		}
		select {
		case <-t.over:
		case <-keyDue:
		case <-ctx.Done():
		}
	}
}

// tidyStatuses speaks for the workers that are gone.
func (n *Node) tidyStatuses(t *term) {
	configs, statuses := n.store.Configs, n.store.Statuses
	if t != n.term.Load() || !t.holdsLease() {
		return
	}
	for _, unit := range statuses.Units() {
		if c, exists := configs.Connector(unit.Connector); !configured(c, exists, unit) {
			statuses.Delete(unit)
		}
	}
	for _, name := range statuses.TopicUsers() {
		if _, exists := configs.Connector(name); !exists {
			statuses.ResetTopics(name)
		}
	}
	n.tidyNotices()
	for unit := range t.plan.Parked {
		if status, found := statuses.Get(unit); found && status.State != store.StateUnassigned {
			status.State, status.Trace, status.Generation = store.StateUnassigned, "", t.generation
			statuses.Put(unit, status)
		}
	}
}
