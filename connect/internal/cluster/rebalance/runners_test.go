package rebalance

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/connect/internal/store"
)

// Whoever holds a unit at first, it ends with a worker that can run it, and is never granted while another claims it.
func TestUnitsGoOnlyToTheirRunners(t *testing.T) {
	members := []string{"a", "b", "c", "d"}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := Round{Claims: make(map[string]Claim), Runners: make(map[string][]string)}
		for _, id := range members {
			r.Claims[id] = Claim{URL: id}
		}
		for _, name := range []string{"x", "y", "z"} {
			r.Configured = append(r.Configured, store.Connector{Name: name, Tasks: make([]map[string]string, random.IntN(6))}.Units()...)
			r.Runners[name] = slices.DeleteFunc(slices.Clone(members), func(string) bool { return random.IntN(2) == 0 })
		}
		holders := make(map[store.Unit]string)
		for _, unit := range r.Configured {
			holders[unit] = members[random.IntN(len(members))]
		}
		for range 3 {
			playWith(t, &r, holders)
		}
		for _, unit := range r.Configured {
			if runners, holder := r.Runners[unit.Connector], holders[unit]; holder == "" || (len(runners) > 0 && !slices.Contains(runners, holder)) {
				t.Fatalf("seed %d: %v is with %q, and its runners are %v", seed, unit, holder, runners)
			}
		}
		if len(r.Last.Granted)+len(r.Last.Revoked) > 0 {
			t.Fatalf("seed %d: the third round still moves units: %+v", seed, r.Last)
		}
	}
}

func playWith(t *testing.T, r *Round, holders map[store.Unit]string) {
	for id := range r.Claims {
		r.Claims[id] = Claim{URL: id, Units: slices.DeleteFunc(slices.Clone(r.Configured), func(u store.Unit) bool { return holders[u] != id })}
	}
	r.Last = Assign(*r)
	for id, units := range r.Last.Granted {
		for _, unit := range units {
			if holders[unit] != "" {
				t.Fatalf("%v is granted to %s while %s has it", unit, id, holders[unit])
			}
			holders[unit] = id
		}
	}
	for _, units := range r.Last.Revoked {
		for _, unit := range units {
			delete(holders, unit)
		}
	}
}

func TestAClaimCarriesItsPlugins(t *testing.T) {
	plugins := &Plugins{Native: []string{"a.B"}, Host: Listed, Java: map[string][]string{"c.D": {"1.0", "2.0"}, "e.F": {"3"}}}
	got, err := DecodeClaim(Claim{URL: "http://a/", Plugins: plugins}.Encode(Sessioned))
	if err != nil || !reflect.DeepEqual(got.Plugins, plugins) {
		t.Errorf("got %+v and %v", got.Plugins, err)
	}
}
