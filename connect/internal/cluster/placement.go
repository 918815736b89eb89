package cluster

import (
	"slices"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
)

// plugins returns what this worker tells its leader that it can run. It starts no Java host.
func (n *Node) plugins() *rebalance.Plugins {
	p := &rebalance.Plugins{Native: catalog.Classes(n.Catalog.Entries())}
	p.Java, p.Unlisted = n.Catalog.JavaClasses()
	return p
}

// tellPlugins has the worker join again if it was given work on trust, and now knows its Java plugins.
func (n *Node) tellPlugins() {
	if n.claimedUnlisted.Load() && !n.plugins().Unlisted {
		signal(n.supervisor.released)
	}
}

// runners returns the members that can run each connector which needs more than this worker's built-in plugins.
// If none can, those with a Java host are the likeliest to say why.
func (n *Node) runners(claims map[string]rebalance.Claim) map[string][]string {
	runners := make(map[string][]string)
	for _, name := range n.Names() {
		c, _ := n.store.Configs.Connector(name)
		foreign := n.Catalog.Foreign(c.Config)
		if len(foreign) == 0 {
			continue
		}
		var able, hosts []string
		for id, claim := range claims {
			switch p := claim.Plugins; {
			case isJava(id), p != nil && canRun(p, c.Config, foreign):
				able = append(able, id)
			case p != nil && len(p.Java) > 0:
				hosts = append(hosts, id)
			}
		}
		if runners[name] = able; len(able) == 0 {
			runners[name] = hosts
		}
	}
	return runners
}

// canRun trusts a worker that has not listed its Java plugins, since only a task should start its host.
func canRun(p *rebalance.Plugins, config map[string]string, classes []string) bool {
	return p.Unlisted || !slices.ContainsFunc(classes, func(name string) bool {
		return !catalog.HasClass(p.Java, name) && (catalog.AsksForJava(config, name) || !catalog.HasClass(p.Native, name))
	})
}
