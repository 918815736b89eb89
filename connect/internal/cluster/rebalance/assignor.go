// Package rebalance is how a cluster's leader shares out connectors and tasks, and
// how workers say so to each other: incrementally and cooperatively (KIP-415), in
// Java's encoding. It does no I/O and reads no clock.
//
// A unit is granted only in a round in which nobody claims it. So a move takes two:
// the first revokes, and the worker claims the unit until it has stopped.
package rebalance

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect/internal/store"
)

// Round is what a leader knows when the workers have joined.
type Round struct {
	Now time.Time
	// MaxDelay is how long the units of a worker that has left wait for it.
	MaxDelay time.Duration
	// Configured is all that should run.
	Configured []store.Unit
	// Claims is keyed by member ID.
	Claims map[string]Claim
	// Runners holds, for a connector that not every member can run, the IDs of those that can. If there are none, any will do.
	Runners map[string][]string
	// Last is the plan of the round before, or the zero value if this worker did not lead it.
	Last Plan
}

// Plan is the outcome of a round. Workers are known by URL, which outlasts a restart.
type Plan struct {
	// Granted and Revoked are keyed by member ID.
	Granted, Revoked map[string][]store.Unit
	// Owners holds the URL of the worker that each unit stays with or is granted to.
	Owners map[store.Unit]string
	// Parked holds the URL of the absent worker that a unit waits for.
	Parked map[store.Unit]string
	// Delay is the time until the first of those waits ends, or zero.
	Delay time.Duration

	// leaving holds the revoked units.
	leaving map[store.Unit]bool
	// deadlines holds the end of the wait for each absent worker.
	deadlines map[string]time.Time
	present   map[string]bool
}

// Claimed reports whether a task of the connector may be running anywhere.
func (p Plan) Claimed(connector string) bool {
	isTask := func(unit store.Unit) bool { return unit.IsTask && unit.Connector == connector }
	return slices.ContainsFunc(slices.Collect(maps.Keys(p.Owners)), isTask) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(p.leaving)), isTask)
}

// Present returns the URLs of the round's workers.
func (p Plan) Present() []string { return slices.Collect(maps.Keys(p.present)) }

// Awaited returns, by URL, until when the units of each absent worker wait for it.
func (p Plan) Awaited() map[string]time.Time { return maps.Clone(p.deadlines) }

// worker is one member's share of either the connectors or the tasks.
type worker struct {
	id, url string
	kept    []store.Unit
	// returning are the unclaimed units that were its own.
	returning []store.Unit
	// room is how many more it should have. It is negative for too many.
	room int
}

// Assign plans a round. Connectors and tasks are each spread evenly, by count, with
// the fewest moves. Those that only some members can run are spread among these, apart from the others.
func Assign(r Round) Plan {
	p := Plan{
		Granted: make(map[string][]store.Unit), Revoked: make(map[string][]store.Unit),
		Owners: make(map[store.Unit]string), Parked: make(map[store.Unit]string),
		leaving: make(map[store.Unit]bool), deadlines: make(map[string]time.Time), present: make(map[string]bool),
	}
	claimants := make(map[store.Unit][]string)
	for _, id := range slices.Sorted(maps.Keys(r.Claims)) {
		p.present[r.Claims[id].URL] = true
		for _, unit := range r.Claims[id].Units {
			claimants[unit] = append(claimants[unit], id)
		}
	}
	configured := make(map[store.Unit]bool, len(r.Configured))
	for _, unit := range r.Configured {
		configured[unit] = true
	}
	for unit, ids := range claimants {
		if !configured[unit] || len(ids) > 1 {
			for _, id := range ids {
				p.revoke(id, unit)
			}
		}
	}

	var connectors, tasks []store.Unit
	homes := p.park(r, claimants)
	for _, unit := range slices.SortedFunc(slices.Values(r.Configured), store.Unit.Compare) {
		switch _, parked := p.Parked[unit]; {
		case parked:
		case unit.IsTask:
			tasks = append(tasks, unit)
		default:
			connectors = append(connectors, unit)
		}
	}
	for _, units := range [][]store.Unit{connectors, tasks} {
		for _, pool := range r.pools(units) {
			p.spread(r, pool, claimants, homes)
		}
	}
	return p
}

// pool is the units that the same members can run. Both are sorted.
type pool struct {
	members []string
	units   []store.Unit
}

func (r Round) pools(units []store.Unit) (pools []*pool) {
	everyone := &pool{members: slices.Sorted(maps.Keys(r.Claims))}
	byMembers := map[string]*pool{"": everyone, strings.Join(everyone.members, "\x00"): everyone}
	pools = append(pools, everyone)
	for _, unit := range units {
		members := slices.Sorted(slices.Values(r.Runners[unit.Connector]))
		key := strings.Join(members, "\x00")
		if byMembers[key] == nil {
			byMembers[key] = &pool{members: members}
			pools = append(pools, byMembers[key])
		}
		byMembers[key].units = append(byMembers[key].units, unit)
	}
	return pools
}

// park sets aside the units whose worker may yet return, and returns the URL that
// each other unclaimed unit would best go back to. A worker that joins meanwhile,
// under a URL of its own, is taken for an absent one's replacement.
func (p *Plan) park(r Round, claimants map[store.Unit][]string) (homes map[store.Unit]string) {
	var newcomers []string
	for _, url := range slices.Sorted(maps.Keys(p.present)) {
		if _, awaited := r.Last.deadlines[url]; !awaited && !r.Last.present[url] {
			newcomers = append(newcomers, url)
		}
	}
	homes = make(map[store.Unit]string)
	heirs := make(map[string]string)
	for _, unit := range slices.SortedFunc(slices.Values(r.Configured), store.Unit.Compare) {
		url := cmp.Or(r.Last.Owners[unit], r.Last.Parked[unit])
		if url == "" || len(claimants[unit]) > 0 {
			continue
		}
		if !p.present[url] && heirs[url] == "" && len(newcomers) > 0 {
			heirs[url], newcomers = newcomers[0], newcomers[1:]
		}
		if home := cmp.Or(heirs[url], url); p.present[home] {
			homes[unit] = home
			continue
		}
		deadline, awaited := r.Last.deadlines[url]
		if !awaited {
			deadline = r.Now.Add(r.MaxDelay)
		}
		if left := deadline.Sub(r.Now); left > 0 {
			p.Parked[unit], p.deadlines[url] = url, deadline
			p.Delay = min(cmp.Or(p.Delay, left), left)
		}
	}
	return homes
}

// spread shares out a pool of units of one kind.
func (p *Plan) spread(r Round, of *pool, claimants map[store.Unit][]string, homes map[store.Unit]string) {
	units := of.units
	var workers []*worker
	byID, byURL := make(map[string]*worker), make(map[string]*worker)
	for _, id := range of.members {
		w := &worker{id: id, url: r.Claims[id].URL}
		workers, byID[id], byURL[w.url] = append(workers, w), w, w
	}
	var free []store.Unit
	for _, unit := range units {
		switch ids := claimants[unit]; {
		case len(ids) > 1:
		case len(ids) == 1 && byID[ids[0]] == nil:
			p.revoke(ids[0], unit)
		case len(ids) == 1:
			byID[ids[0]].kept = append(byID[ids[0]].kept, unit)
		case homes[unit] != "" && byURL[homes[unit]] != nil:
			byURL[homes[unit]].returning = append(byURL[homes[unit]].returning, unit)
		default:
			free = append(free, unit)
		}
	}

	// What does not divide evenly stays with those who have the most.
	slices.SortStableFunc(workers, func(a, b *worker) int {
		return cmp.Or(len(b.kept)+len(b.returning)-len(a.kept)-len(a.returning), len(b.kept)-len(a.kept))
	})
	for i, w := range workers {
		w.room = (len(units)+len(workers)-1-i)/len(workers) - len(w.kept)
		// While a worker is awaited the shares are provisional, and nothing moves for their sake.
		if w.room < 0 && len(p.Parked) == 0 {
			p.shed(w, r.Last.leaving)
		}
		for _, unit := range w.kept {
			p.Owners[unit] = w.url
		}
		for _, unit := range w.returning {
			if w.room > 0 {
				p.grant(w, unit)
			} else {
				free = append(free, unit)
			}
		}
	}

	// In turn, so that the tasks of one connector land on different workers.
	next := 0
	for _, unit := range free {
		for workers[next%len(workers)].room <= 0 {
			next++
		}
		p.grant(workers[next%len(workers)], unit)
		next++
	}
}

// shed revokes a worker's surplus: first what it is already stopping, then each connector's last tasks.
func (p *Plan) shed(w *worker, stopping map[store.Unit]bool) {
	rank := func(unit store.Unit) int {
		if stopping[unit] {
			return 1 << 30
		}
		return unit.Task
	}
	slices.SortStableFunc(w.kept, func(a, b store.Unit) int { return cmp.Compare(rank(b), rank(a)) })
	for _, unit := range w.kept[:-w.room] {
		p.revoke(w.id, unit)
	}
	w.kept, w.room = w.kept[-w.room:], 0
}

func (p *Plan) grant(w *worker, unit store.Unit) {
	p.Granted[w.id] = append(p.Granted[w.id], unit)
	p.Owners[unit] = w.url
	w.room--
}

func (p *Plan) revoke(memberID string, unit store.Unit) {
	p.Revoked[memberID] = append(p.Revoked[memberID], unit)
	p.leaving[unit] = true
}
