//go:build e2e

package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/standin/serverless"
	"github.com/lockstep/lockstep/internal/testbed"
)

// addIndex puts an index that is never refreshed by itself behind an alias.
func addIndex(t *testing.T, search *testbed.OpenSearch, alias, suffix string) {
	t.Helper()
	must(t, search.Do(t.Context(), http.MethodPut, "/"+alias+suffix, map[string]any{
		"settings": map[string]any{"refresh_interval": "-1", "number_of_replicas": 0},
		"aliases":  map[string]any{alias: map[string]bool{"is_write_index": suffix == "-live"}},
	}, nil))
	t.Cleanup(func() { _ = search.DeleteIndex(context.WithoutCancel(t.Context()), alias+suffix) })
}

// useOpenSearch has the pipeline write to an alias, behind which a second index can hold copies.
func (p *pipeline) useOpenSearch(t *testing.T) *testbed.OpenSearch {
	t.Helper()
	search, err := bed.OpenSearch(t.Context())
	must(t, err)
	addIndex(t, search, p.Name, "-live")
	p.configure(props{
		"connector.class": "io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector", "connection.url": search.URL,
		"read.timeout.ms": "0", "connection.timeout.ms": "0",
	})
	return search
}

func TestOpenSearch(t *testing.T) {
	c := newCluster(t)
	mode := func(s sink, config props, collection *serverless.Config) func(*testing.T) {
		return func(t *testing.T) {
			p := c.newPipeline(t)
			search := p.useOpenSearch(t)
			addIndex(t, search, p.Name, "-old")
			p.configure(withSchemas, config, props{
				"transforms": "id", "transforms.id.type": "org.apache.kafka.connect.transforms.ExtractField$Key", "transforms.id.field": "id",
			})
			if collection != nil {
				p.useCollection(t, search, *collection)
			}
			s.clone = func(t *testing.T, n int, as *kgo.Record) { cloneDocument(t, search, p.Name, n, as) }
			s.findsWhatIsPlanted(t, p)
		}
	}
	keyed, deleting, keyless := sink{replaces: true, deletes: true}, props{"behavior.on.null.values": "delete"}, props{"key.ignore": "true"}
	strategy := func(name string) props { return keyless.With(props{"delivery.strategy": name}) }
	tests := map[string]func(*testing.T){
		"keys":                   mode(keyed, deleting, nil),
		"upserts":                mode(keyed, deleting.With(props{"index.write.method": "upsert"}), nil),
		"offsets":                mode(sink{}, keyless, nil),
		"reconcile":              mode(sink{}, strategy("reconcile"), nil),
		"search collection":      mode(keyed, deleting, &serverless.Config{TakesIDs: true}),
		"time-series collection": mode(sink{}, keyless.With(exactlyOnce), &serverless.Config{}),
		"data stream": func(t *testing.T) {
			p := c.newPipeline(t)
			search, stream := p.useOpenSearch(t), "stream-"+p.Name
			t.Cleanup(func() {
				for _, path := range []string{"/_data_stream/" + stream, "/_index_template/" + stream + "-*"} {
					_ = search.Do(context.WithoutCancel(t.Context()), http.MethodDelete, path, nil, nil)
				}
			})
			p.configure(keyless, exactlyOnce, props{"data.stream.enabled": "true", "data.stream.prefix": "stream"})
			p.send(t, plain(1, `{"n":1}`))
			p.deliver(t)
			must(t, search.Do(t.Context(), http.MethodPost, "/"+stream+"/_rollover", nil, nil))
			p.send(t, plain(1, `{"n":2}`))
			p.awaitCommitted(t)
			p.expect(t, counts{"judged": 2})
		},
		"by content": func(t *testing.T) {
			p := c.newPipeline(t)
			search := p.useOpenSearch(t)
			addIndex(t, search, p.Name, "-old")
			p.configure(withSchemas, keyless, props{"key.ignore.id.strategy": "none", "delivery.guarantee": "at_least_once"})
			p.countsByContent(t, func(n int) { cloneDocument(t, search, p.Name, n, nil) })
		},
	}
	if testbed.Full() {
		for _, name := range []string{"batch_cleanup", "bulk_checkpoint", "query_dedup"} {
			tests[name] = mode(sink{}, strategy(name), nil)
		}
	}
	testbed.Together(t, tests)
}

// useCollection puts the Serverless stand-in in between, which hides each document for the whole settle time.
func (p *pipeline) useCollection(t *testing.T, search *testbed.OpenSearch, config serverless.Config) {
	config.Delay = 2 * time.Second
	p.configure(search.StartCollection(t, config), props{"delivery.settle.ms": "2000"})
}

func cloneDocument(t *testing.T, search *testbed.OpenSearch, alias string, n int, as *kgo.Record) {
	t.Helper()
	must(t, search.Scan(t.Context(), alias+"-live", func(d testbed.Document) error {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(d.Source, &fields); err != nil || string(fields["n"]) != fmt.Sprint(n) {
			return err
		}
		if as != nil && fields["lockstep_offset"] != nil {
			fields["lockstep_offset"] = fmt.Append(nil, as.Offset)
		} else if as != nil {
			d.ID = fmt.Sprintf("%s+%d+%d", as.Topic, as.Partition, as.Offset)
		}
		return search.Do(t.Context(), http.MethodPut, "/"+alias+"-old/_doc/"+strings.ReplaceAll(d.ID, "+", "%2B"), fields, nil)
	}))
}
