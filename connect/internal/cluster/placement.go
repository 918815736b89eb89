package cluster

import (
	"math"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
)

// plugins returns what this worker tells its leader that it can run. It starts no Java host.
func (n *Node) plugins() *rebalance.Plugins {
	p := &rebalance.Plugins{}
	for _, e := range n.Catalog.Entries() {
		p.Native = append(p.Native, e.Class)
	}
	slices.Sort(p.Native)
	p.Native = slices.Compact(p.Native)

	switch host := n.Catalog.Java; {
	case n.Catalog.JavaAbsence() != nil:
	case host.IsUntried():
		p.Host = rebalance.Unlisted
	default:
		p.Host, p.Java = rebalance.Listed, host.Listed().Versions()
	}
	return p
}

// tellPlugins has the worker join again if it was given work on trust, and now knows its Java plugins.
func (n *Node) tellPlugins() {
	if n.claimedUnlisted.Load() && !n.Catalog.Java.IsUntried() {
		signal(n.supervisor.released)
	}
}

// runners returns the members that can run each connector which needs more than this worker's built-in plugins.
// If none can, those that come nearest are the likeliest to say why.
func (n *Node) runners(claims map[string]rebalance.Claim) map[string][]string {
	runners := make(map[string][]string)
	for _, name := range n.Names() {
		c, _ := n.store.Configs.Connector(name)
		if len(n.Catalog.Foreign(c.Config)) == 0 {
			continue
		}
		least := math.MaxInt
		for id, claim := range claims {
			switch d := distance(id, claim.Plugins, c.Config); {
			case d < least:
				least, runners[name] = d, []string{id}
			case d == least:
				runners[name] = append(runners[name], id)
			}
		}
	}
	return runners
}

// distance is zero for a member that can run a config. One that has not listed its Java plugins is trusted, since only a task should start its host.
func distance(memberID string, p *rebalance.Plugins, config map[string]string) int {
	switch {
	case isJava(memberID), p != nil && p.Host == rebalance.Unlisted:
		return 0
	case p == nil:
		return math.MaxInt
	}
	lacking := catalog.Lacking(config, p.Native, p.Java)
	if lacking > 0 && p.Host == rebalance.NoHost {
		return math.MaxInt
	}
	return lacking
}
