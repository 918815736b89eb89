package opensearch

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// cluster is an OpenSearch in memory, as far as the sink can tell. It creates
// no index by itself, and refuses any document that has the field "refused".
type cluster struct {
	*httptest.Server
	t *testing.T

	mu      sync.Mutex
	indexes map[string]*storedIndex
	// requests has the method and path of each, and bulks the IDs in each bulk.
	requests []string
	bulks    [][]string
	// faults are applied to the next bulks, one each.
	faults []fault
	// refusals fail the next item that has a given ID.
	refusals  map[string]refusal
	maxBody   int
	writeOnly bool
	// mappingsFixed has it refuse every change of a mapping.
	mappingsFixed bool
	// mappingsHidden has it forbid the reading of mappings.
	mappingsHidden bool
	// settingsFixed has it forbid every change of a setting.
	settingsFixed bool
	// generated counts the IDs that it has made up.
	generated int
	// lastBulk is the body of the latest.
	lastBulk string
	// searchReplies answer the next searches, one each.
	searchReplies []string
	// needsRefresh keeps a document from searches until its index is refreshed.
	needsRefresh, failsRefresh bool
	// omitsNames leaves it out of a hit which queries it has matched.
	omitsNames bool
	// afterRefresh is called once, between the next refresh and its reply.
	afterRefresh func()
}

type storedIndex struct {
	uuid      string
	mappings  json.RawMessage
	documents map[string]document
	aliases   []string
}

// document has no source once it is deleted.
type document struct {
	source  string
	version int64
	stamp   storedStamp
	hidden  bool
}

// fault answers a bulk in the cluster's place. Calling apply does the work, and
// returns the reply that was due.
type fault func(w http.ResponseWriter, r *http.Request, apply func() []byte)

type refusal struct {
	status       int
	kind, reason string
}

func (r refusal) MarshalJSON() ([]byte, error) {
	if r.kind == "" {
		return fmt.Appendf(nil, `{"status":%d}`, r.status), nil
	}
	return json.Marshal(map[string]any{"status": r.status, "error": map[string]string{"type": r.kind, "reason": r.reason}})
}

func (r refusal) answer(w http.ResponseWriter, _ *http.Request, _ func() []byte) {
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r)
}

func dropReply(_ http.ResponseWriter, _ *http.Request, apply func() []byte) {
	apply()
	panic(http.ErrAbortHandler)
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, indexes: make(map[string]*storedIndex), refusals: make(map[string]refusal), maxBody: 100 << 20}
	c.Server = httptest.NewServer(c)
	t.Cleanup(c.Close)
	return c
}

// locked lets a test look at or change the cluster.
func (c *cluster) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) inject(faults ...fault) {
	c.locked(func() { c.faults = append(c.faults, faults...) })
}

func (c *cluster) refuse(id string, r refusal) { c.locked(func() { c.refusals[id] = r }) }

// sources returns the living documents of an index by their IDs.
func (c *cluster) sources(index string) map[string]string {
	sources := make(map[string]string)
	c.locked(func() {
		for name, stored := range c.indexes {
			for id, d := range stored.documents {
				if d.source != "" && (name == index || slices.Contains(stored.aliases, index)) {
					sources[id] = d.source
				}
			}
		}
	})
	return sources
}

func (c *cluster) expectIDs(index string, want ...string) {
	c.t.Helper()
	if got := slices.Sorted(maps.Keys(c.sources(index))); !slices.Equal(got, want) {
		c.t.Errorf("index %s holds %q, want %q", index, got, want)
	}
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	c.locked(func() { c.requests = append(c.requests, r.Method+" "+r.URL.EscapedPath()) })
	if r.Method == http.MethodPost && r.URL.Path == "/_bulk" {
		c.serveBulk(w, r, body)
		return
	}
	var after func()
	c.locked(func() {
		if c.serveIndex(w, r, body); strings.HasSuffix(r.URL.Path, "/_refresh") {
			after, c.afterRefresh = c.afterRefresh, nil
		}
	})
	if after != nil {
		after()
	}
}

func (c *cluster) serveIndex(w http.ResponseWriter, r *http.Request, body []byte) {
	name, rest, _ := strings.Cut(r.URL.Path[1:], "/")
	stored := c.indexes[name]
	switch route := r.Method + " " + rest; {
	case name == "_alias" && rest != "":
		w.WriteHeader(http.StatusNotFound)
	case name == "_search":
		fmt.Fprint(w, `{"timed_out":false,"_shards":{}}`) // A scroll's first page has everything.
	case name == "_alias":
		c.listAliases(w)
	case name == "_aliases":
		c.addAliases(w, body)
	case route == "PUT " && stored != nil:
		refusal{400, "resource_already_exists_exception", name}.answer(w, r, nil)
	case route == "PUT ":
		definition := struct{ Mappings json.RawMessage }{json.RawMessage("{}")}
		if err := json.Unmarshal(body, &definition); err != nil {
			c.t.Errorf("create index %s: %v", name, err)
		}
		c.indexes[name] = &storedIndex{uuid: rand.Text(), mappings: definition.Mappings, documents: make(map[string]document)}
	case stored == nil:
		refusal{404, "index_not_found_exception", name}.answer(w, r, nil)
	case route == "GET _mapping" && c.mappingsHidden, route == "PUT _settings" && c.settingsFixed:
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"error":{"type":"security_exception","reason":"no permissions"},"status":403}`)
	case route == "GET _mapping":
		fmt.Fprintf(w, `{%q:{"mappings":%s}}`, name, cmp.Or(string(stored.mappings), "{}"))
	case route == "GET _settings":
		fmt.Fprintf(w, `{%q:{"settings":{"index":{"uuid":%q}}}}`, name, stored.uuid)
	case route == "PUT _settings":
	case route == "PUT _mapping":
		c.putMapping(w, stored, body)
	case route == "DELETE ":
		delete(c.indexes, name)
	case route == "POST _refresh":
		c.refresh(w, stored)
	case route == "POST _mget" && c.writeOnly:
		refusal{403, "security_exception", "no permissions"}.answer(w, r, nil)
	case route == "POST _mget":
		c.get(w, stored, body)
	case route == "POST _search" && r.URL.Query().Has("scroll"):
		c.listDocuments(w, name)
	case route == "POST _search":
		c.search(w, name, body)
	case route != "HEAD ":
		c.t.Errorf("unexpected request %s %s", r.Method, r.URL)
	}
}

type action struct {
	Index       string  `json:"_index"`
	ID          *string `json:"_id"`
	Version     int64   `json:"version"`
	VersionType string  `json:"version_type"`
	verb        string
	source      string
}

func (c *cluster) serveBulk(w http.ResponseWriter, r *http.Request, body []byte) {
	actions, err := parseActions(body)
	if err != nil {
		c.t.Errorf("%v in the bulk:\n%s", err, body)
	}
	ids := make([]string, len(actions))
	for i, a := range actions {
		if a.ID != nil {
			ids[i] = *a.ID
		}
	}

	answer := func(w http.ResponseWriter, _ *http.Request, apply func() []byte) { _, _ = w.Write(apply()) }
	c.locked(func() {
		c.bulks, c.lastBulk = append(c.bulks, ids), string(body)
		switch {
		case len(body) > c.maxBody:
			answer = refusal{status: 413}.answer
		case slices.Contains(ids, "sinks-the-bulk"):
			answer = refusal{400, "action_request_validation_exception", "Validation Failed"}.answer
		case len(c.faults) > 0:
			answer, c.faults = c.faults[0], c.faults[1:]
		}
	})
	answer(w, r, func() (reply []byte) {
		c.locked(func() { reply = c.apply(actions) })
		return reply
	})
}

func parseActions(body []byte) ([]action, error) {
	var actions []action
	for lines := bytes.NewBuffer(body); lines.Len() > 0; {
		var line map[string]action
		text, err := lines.ReadBytes('\n')
		if err != nil || json.Unmarshal(text, &line) != nil || len(line) != 1 {
			return nil, fmt.Errorf("bad action line %q", text)
		}
		for verb, a := range line {
			if a.verb = verb; verb != "delete" {
				if text, err = lines.ReadBytes('\n'); err != nil || !json.Valid(text) {
					return nil, fmt.Errorf("bad document %q", text)
				}
				a.source = string(bytes.TrimSpace(text))
			}
			actions = append(actions, a)
		}
	}
	return actions, nil
}

func (c *cluster) apply(actions []action) []byte {
	var reply struct {
		Errors bool                 `json:"errors"`
		Items  []map[string]refusal `json:"items"`
	}
	for _, a := range actions {
		result := c.applyOne(a)
		reply.Errors = reply.Errors || result.kind != ""
		reply.Items = append(reply.Items, map[string]refusal{a.verb: result})
	}
	text, err := json.Marshal(reply)
	if err != nil {
		c.t.Error(err)
	}
	return text
}

func (c *cluster) applyOne(a action) refusal {
	stored := c.indexes[a.Index]
	if stored == nil {
		return refusal{404, "index_not_found_exception", a.Index}
	}
	id := fmt.Sprint("generated-", c.generated)
	c.generated++
	if a.ID != nil {
		id = *a.ID
	}
	if r, ok := c.refusals[id]; ok {
		delete(c.refusals, id)
		return r
	}
	old, found := stored.documents[id]
	switch {
	case strings.Contains(a.source, `"refused"`):
		return refusal{400, "mapper_parsing_exception", "failed to parse field [refused]"}
	case a.VersionType == "external_gte" && old.version == a.Version:
	case a.VersionType == "":
		a.Version = old.version + 1
	case found && old.version >= a.Version:
		return refusal{409, "version_conflict_engine_exception", fmt.Sprintf(
			"[%s]: version conflict, current version [%d] is higher or equal to the one provided [%d]", id, old.version, a.Version)}
	}
	if a.verb == "update" {
		var update struct{ Doc json.RawMessage }
		_ = json.Unmarshal([]byte(a.source), &update) // parseActions has checked it.
		a.source = string(merge(json.RawMessage(old.source), update.Doc))
	}
	stored.documents[id] = document{a.source, a.Version, stampOf(a.source), c.needsRefresh}
	if a.verb == "delete" && old.source == "" {
		return refusal{status: 404}
	}
	return refusal{status: 200}
}
