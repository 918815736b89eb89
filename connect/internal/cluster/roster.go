package cluster

import (
	"net/url"
	"time"
)

// Roster returns the workers that this one knows of, by ID. The leader knows all, and the others know the leader.
// The time is zero for a member of the group. For one that has left, it is when its units go to the others.
func (n *Node) Roster() map[string]time.Time {
	t := n.term.Load()
	roster := map[string]time.Time{n.WorkerID: {}}
	add := func(workerURL string, moves time.Time) {
		if parsed, err := url.Parse(workerURL); err == nil && parsed.Host != "" && workerURL != n.URL {
			roster[parsed.Host] = moves
		}
	}
	for _, member := range append(t.plan.Present(), t.LeaderURL) {
		add(member, time.Time{})
	}
	for absent, deadline := range t.plan.Awaited() {
		add(absent, deadline)
	}
	return roster
}
