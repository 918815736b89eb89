package opensearch

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
)

// A routing transform can produce any number of topic names.
const maxTargets = 4096

// route is a record's topic before and after transforms.
type route struct{ origin, topic string }

// target is all that the records of a route have in common.
type target struct {
	route   route
	renamed bool
	// name is what readers ask for, and index what is written to. They differ only under staging_alias.
	name, index string
	// invalid says why the topic cannot name an index, and unmapped why it has none.
	invalid, unmapped error

	ids idSource
	// idTopic is the first part of an [idPosition] ID.
	idTopic  string
	versions versionSource
	upserts  bool
	// lastWriteWins is set if only their order protects a key's newer record from an older one.
	lastWriteWins bool
	// indexAction and deleteAction are the openings of action lines.
	indexAction, deleteAction []byte

	routesByValue bool
	infersMapping bool
	maps          connect.MapFormat

	// placeholder is nil unless records replace or change their keys' documents.
	placeholder *changedata.Placeholder

	// exists says that the index has been prepared, and fields is its mapping once that has been read.
	exists atomic.Bool
	fields atomic.Pointer[indexFields]
	// warned is set once the log says that the mapping is out of the task's reach.
	warned atomic.Bool
	// plain says that it is no alias, and unshared that no other topic writes to it by key.
	plain, unshared atomic.Bool
	// prolonged is when it was last asked to remember deletes for longer, and forgetful is set once the log says that it would not.
	prolonged atomic.Pointer[time.Time]
	forgetful atomic.Bool
	// refreshedFor is the name of the alias's write index when it was last refreshed.
	refreshedFor atomic.Value
}

// versionSource is where a document's external version comes from.
type versionSource uint8

const (
	versionNone versionSource = iota
	versionRank
	versionHeader
)

// targets makes each route's target once.
type targets struct {
	config *config
	// aivensIDs has IDs made from the topic after transforms, as by a Java worker that takes
	// the task over. They would collide if a router merged topics.
	aivensIDs bool
	// withoutIDs is set by a strategy that sends none.
	withoutIDs bool
	// staged, if set, returns the index that stands in for a name.
	staged func(name string) string

	mu    sync.Mutex
	known map[route]*target
}

func (ts *targets) of(record *connect.Record) *target {
	return ts.get(route{record.Origin.Topic, record.Topic})
}

func (ts *targets) get(r route) *target {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.known[r]; t != nil {
		return t
	}
	if ts.known == nil || len(ts.known) >= maxTargets {
		ts.known = make(map[route]*target)
	}
	// The names belong to the batch.
	t := ts.build(route{strings.Clone(r.origin), strings.Clone(r.topic)})
	ts.known[t.route] = t
	return t
}

// forget has every target made anew.
func (ts *targets) forget() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.known = nil
}

// all returns those that are remembered.
func (ts *targets) all() []*target {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return slices.Collect(maps.Values(ts.known))
}

func (ts *targets) build(r route) *target {
	c := ts.config
	t := &target{route: r, renamed: r.origin != r.topic, ids: idNone}
	if t.name, t.invalid = c.resources.name(r.topic); errors.Is(t.invalid, errUnmapped) {
		t.unmapped = t.invalid
	}
	if t.index = t.name; ts.staged != nil && t.invalid == nil {
		t.index = ts.staged(t.name)
	}

	if !ts.withoutIDs {
		t.ids = c.idsOf(r.topic)
	}
	t.chooseActions(c)
	if t.ids == idKey && c.keepsUnchanged() {
		t.placeholder = &c.placeholder
	}
	if t.ids == idPosition {
		if t.idTopic = r.origin; ts.aivensIDs {
			t.idTopic = r.topic
		}
	}

	t.routesByValue = c.routing.by == routeByValue
	t.infersMapping = !c.ignoreSchema && !slices.Contains(c.ignoreSchemaOf, r.topic)
	if t.infersMapping {
		t.maps = connect.MapEntries
		if c.compactMaps {
			t.maps = connect.MapObjectOrEntries
		}
	}
	return t
}

func (t *target) chooseActions(c *config) {
	verb := "index"
	switch {
	case c.resources.streams():
		verb = "create"
	case t.ids != idKey:
	case c.writeMethod == methodUpsert:
		verb, t.upserts, t.lastWriteWins = "update", true, true
	case c.versionHeader != "":
		t.versions = versionHeader
	case c.versioned:
		t.versions = versionRank
	default:
		t.lastWriteWins = true
	}
	t.indexAction = appendString([]byte(`{"`+verb+`":{"_index":`), t.index)
	if t.upserts {
		t.indexAction = append(t.indexAction, `,"retry_on_conflict":3`...)
	}
	t.deleteAction = appendString([]byte(`{"delete":{"_index":`), t.index)
}

// otherIDTopic returns the name that the route's IDs begin with when they do not begin with idTopic.
func (t *target) otherIDTopic() string {
	if t.idTopic == t.route.origin {
		return t.route.topic
	}
	return t.route.origin
}
