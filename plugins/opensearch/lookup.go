package opensearch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
)

// address is what a document is fetched by.
type address struct {
	ID      string `json:"_id"`
	Routing string `json:"routing,omitempty"`
}

// aliasIndexes holds the indexes of an alias, and says of each whether it is written to.
type aliasIndexes map[string]bool

func (a aliasIndexes) rolledOver() bool { return len(a) > 1 }

// indexesOf returns none unless the target is an alias. Once a name is known to be an index, it is not asked about again.
func (t *task) indexesOf(ctx context.Context, to *target) (aliasIndexes, error) {
	if to.plain.Load() || t.config.resources.streams() {
		return nil, nil
	}
	var reply map[string]struct {
		Aliases map[string]struct {
			Written bool `json:"is_write_index"`
		} `json:"aliases"`
	}
	err := t.client.call(ctx, http.MethodGet, "/_alias/"+to.index, nil, &reply)
	// A user who may only write, or whose proxy refuses this route, has to say that the name is an alias.
	declared := t.config.resources.existing == resourceAlias
	refused := answered(err, func(e *serverError) bool { return e.notFound() || !declared && !connect.IsPassing(e.marked()) })
	if err != nil && !refused {
		return nil, harmless(fmt.Errorf("list the indexes of %s: %w", to.index, err))
	}
	indexes := make(aliasIndexes)
	for name, index := range reply {
		if alias, has := index.Aliases[to.index]; has {
			indexes[name] = alias.Written || len(reply) == 1
		}
	}
	to.plain.Store(len(indexes) == 0)
	return indexes, nil
}

// lookUp returns the documents that have some IDs, with all that the target has taken so far.
func (t *task) lookUp(ctx context.Context, to *target, wanted []address) (map[string][]hit, error) {
	routed := t.config.routing.by != routeNone && wanted[0].Routing == ""
	if to.plain.Load() && !routed && !t.config.connection.aws.serverless() {
		return t.fetchEach(ctx, to, wanted, t.getFrom(to.index))
	}
	if err := t.refreshIfAllowed(ctx, to); err != nil {
		return nil, err
	}
	return t.fetchEach(ctx, to, wanted, t.searchIDs)
}

func (t *task) refreshIfAllowed(ctx context.Context, to *target) error {
	err := t.refresh(ctx, to.index)
	if answered(err, (*serverError).forbidsRequest) || answered(err, (*serverError).indexIsMissing) {
		return nil
	}
	return harmless(err)
}

type fetcher func(context.Context, *target, []address) ([]hit, error)

func (t *task) fetchEach(ctx context.Context, to *target, wanted []address, fetch fetcher) (map[string][]hit, error) {
	found := make(map[string][]hit)
	for some := range slices.Chunk(wanted, documentPageSize) {
		hits, err := fetch(ctx, to, some)
		if err != nil && !answered(err, (*serverError).indexIsMissing) {
			return nil, harmless(fmt.Errorf("look for documents in %s: %w", to.index, err))
		}
		for _, h := range hits {
			found[h.ID] = append(found[h.ID], h)
		}
	}
	return found, nil
}

// getFrom needs no refresh, and works on one index only.
func (t *task) getFrom(index string) fetcher {
	return func(ctx context.Context, to *target, wanted []address) ([]hit, error) {
		return t.get(ctx, to, index, wanted)
	}
}

func (t *task) get(ctx context.Context, to *target, index string, wanted []address) (hits []hit, err error) {
	var reply struct {
		Docs []struct {
			hit
			Found bool   `json:"found"`
			Error *cause `json:"error"`
		} `json:"docs"`
	}
	if err := t.client.call(ctx, http.MethodPost, "/"+index+"/_mget", map[string][]address{"docs": wanted}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Docs) != len(wanted) {
		return nil, errPartialReply
	}
	for _, d := range reply.Docs {
		switch {
		case d.Found:
			hits = append(hits, d.hit)
		case d.Error == nil, d.Error.Type == "index_not_found_exception":
		case d.Error.Type == "security_exception":
			return nil, &serverError{status: http.StatusForbidden, cause: *d.Error}
		default:
			to.plain.Store(false) // An alias may have taken its name.
			return nil, connect.Retriable(errors.New(d.Error.Type + ": " + d.Error.Reason))
		}
	}
	return hits, nil
}

const idSearch = `{"size":%d,"version":true,"track_total_hits":false,"query":{"ids":{"values":%s}}}`

func (t *task) searchIDs(ctx context.Context, to *target, wanted []address) ([]hit, error) {
	ids := make([]string, len(wanted))
	for i, a := range wanted {
		ids[i] = a.ID
	}
	list, err := marshal(ids)
	if err != nil {
		return nil, err
	}
	var reply searchReply[hit]
	err = reply.fetch(ctx, t.client, "/"+to.index+"/_search?"+wholeReply, jsontext.Value(fmt.Appendf(nil, idSearch, pageSize, list)))
	if err != nil || len(reply.Hits.Hits) < pageSize || len(wanted) == 1 {
		return reply.Hits.Hits, err
	}
	// So many indexes have these IDs that the page may lack some.
	first, err := t.searchIDs(ctx, to, wanted[:len(wanted)/2])
	if err != nil {
		return nil, err
	}
	second, err := t.searchIDs(ctx, to, wanted[len(wanted)/2:])
	return append(first, second...), err
}

// membersOf returns nil unless the document is an object. Fractions are compared as floats,
// since an ingest pipeline or Aiven's connector may have rounded those of the very same record.
func membersOf(document []byte) map[string]string {
	var raw map[string]jsontext.Value
	if unmarshal(document, &raw) != nil {
		return nil
	}
	members := make(map[string]string, len(raw))
	for name, value := range raw {
		_ = value.Canonicalize(jsontext.CanonicalizeRawInts(false)) // What has no canonical form is compared as it is.
		members[name] = string(value)
	}
	return members
}

// is reports whether the document is the one that was sent.
func (h *hit) is(document []byte) bool {
	stored := membersOf(h.Content)
	return stored != nil && maps.Equal(stored, membersOf(document))
}

// covers is like is, but allows for the members that an ingest pipeline or a stream adds.
func (h *hit) covers(document []byte) bool {
	stored, sent := membersOf(h.Content), membersOf(document)
	for name, want := range sent {
		if got, has := stored[name]; !has || got != want {
			return false
		}
	}
	return stored != nil && sent != nil
}
