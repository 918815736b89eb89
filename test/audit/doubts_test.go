//go:build e2e

package audit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// plain returns a record without schemas. An empty value makes a tombstone.
func plain(id int, value string) *kgo.Record {
	r := &kgo.Record{Partition: int32(id % partitions), Key: []byte(strconv.Itoa(id))}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

// TestDoubts has what could raise a false alarm, or give false comfort.
func TestDoubts(t *testing.T) {
	c := newCluster(t)
	tests := map[string]func(*testing.T){}
	for name, test := range map[string]func(*testing.T, *pipeline, *testbed.OpenSearch){
		"writes and an outage during the audit": writesDuringTheAudit,
		"dead letters with headers":             deadLetters(nil),
		"dead letters without headers":          deadLetters(props{"errors.deadletterqueue.context.headers.enable": "false"}),
		"letters that were delivered":           lettersThatWereDelivered,
		"filtered and tolerated records":        filteredAndTolerated,
		"retention and others' rows":            retentionAndStrangers,
		"retention ahead of the connector":      retentionAhead,
		"aborted transactions":                  abortedTransactions,
		"no right to refresh":                   noRefresh,
		"topics that share an index":            sharedIndex,
		"versions from a header":                headerVersions,
		"changed settings":                      changedSettings,
		"ways to name things":                   waysToNameThings,
	} {
		tests[name] = func(t *testing.T) {
			p := c.newPipeline(t)
			test(t, p, p.useOpenSearch(t))
		}
	}
	testbed.Together(t, tests)
}

func writesDuringTheAudit(t *testing.T, p *pipeline, search *testbed.OpenSearch) {
	const keys = 1200 // Several pages.
	p.configure(props{"behavior.on.null.values": "delete"})
	var records []*kgo.Record
	for id := range keys {
		records = append(records, plain(id, `{"n":1}`))
	}
	p.send(t, records...)
	p.deliver(t)

	forward := search.Forwarder(t)
	reached, resume := make(chan struct{}), make(chan struct{})
	var refreshes, pages atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch route := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/"+p.Name); route {
		case "POST /_refresh":
			if refreshes.Add(1) == 1 {
				close(reached)
				<-resume
			}
		case "POST /_search/scroll":
			if pages.Add(1) == 2 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
		case "POST /_search", "DELETE /_search/scroll":
		default:
			t.Errorf("the audit sent %s", route)
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	defer close(resume)

	command := auditCommand(t, "--json", "--config", writeProperties(t, p.config), writeProperties(t, p.Config.With(props{"connection.url": proxy.URL})))
	finished := make(chan result, 1)
	go func() { finished <- run(t, command) }()
	select {
	case <-reached:
	case early := <-finished:
		t.Fatalf("the audit did not reach the index: %+v", early)
	}
	p.send(t, plain(0, `{"n":2}`), plain(1, ""), plain(keys, `{"n":1}`))
	p.awaitCommitted(t)
	resume <- struct{}{}
	got := (<-finished).expect(t, counts{"judged": keys - 2, "overtaken": 2, "in_flight": 3, "late": 3})
	if got.Rows != keys || refreshes.Load() != 2 {
		t.Errorf("got %d rows in %d attempts, want %d in 2", got.Rows, refreshes.Load(), keys)
	}
}

func deadLetters(config props) func(*testing.T, *pipeline, *testbed.OpenSearch) {
	return func(t *testing.T, p *pipeline, search *testbed.OpenSearch) {
		p.kafka.DeleteAfter(t, p.Name+"-dead")
		p.configure(config, props{
			"errors.tolerance": "all", "errors.deadletterqueue.topic.name": p.Name + "-dead", "errors.deadletterqueue.topic.replication.factor": "1",
		})
		p.send(t, plain(1, `{"n":1}`), plain(2, `{"n":1}`))
		p.deliver(t)
		// Only OpenSearch knows that the first two do not fit its mapping.
		p.send(t, plain(2, `{"n":"text"}`), plain(3, `{"n":"text"}`), plain(1, `{no JSON`))
		p.awaitCommitted(t)
		p.expect(t, counts{"judged": 1, "overtaken": 1, "dead_lettered": 3})

		p.stop(t)
		p.send(t, plain(4, `{"n":"text"}`))
		p.lose(t)
		p.expect(t, counts{"judged": 2, "overtaken": 1, "dead_lettered": 3, "missing": 1})

		// A later letter of its key does not explain why a document is gone.
		must(t, search.Do(t.Context(), http.MethodDelete, "/"+p.Name+"-live/_doc/2", nil, nil))
		p.expect(t, counts{"judged": 3, "dead_lettered": 3, "missing": 2})

		// Had these been bad when they were read, the queue would have them.
		p.run(t, "--json", writeProperties(t, p.Config.With(withSchemas))).expect(t, counts{"unreadable": 3, "dead_lettered": 3})
	}
}

// The audit must find a row that came after all, as when the record that failed a task is delivered after a fix.
func lettersThatWereDelivered(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	p.kafka.DeleteAfter(t, p.Name+"-dead")
	p.configure(withSchemas, props{
		"key.converter": "StringConverter", "errors.deadletterqueue.topic.name": p.Name + "-dead", "errors.deadletterqueue.topic.replication.factor": "1",
	})
	p.send(t, &kgo.Record{Key: []byte("1"), Value: []byte(`{"n":1}`)})
	must(t, p.worker.CreateConnector(t.Context(), p.Connector))
	eventually(t, func(ctx context.Context) error {
		if status, err := p.worker.Status(ctx, p.Name); err != nil || status.Failure() == nil {
			return errors.Join(err, errors.New("the task has not failed"))
		}
		return nil
	})
	p.configure(props{"value.converter.schemas.enable": "false"})
	must(t, p.worker.Do(t.Context(), http.MethodPut, "/connectors/"+p.Name+"/config", p.Config, nil))
	eventually(t, func(ctx context.Context) error { return p.kafka.Committed(ctx, p.Group(), p.Name) })
	p.expect(t, counts{"judged": 1})
}

func filteredAndTolerated(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	p.configure(props{
		"errors.tolerance": "all", "behavior.on.malformed.documents": "report",
		"transforms": "drop", "transforms.drop.type": "org.apache.kafka.connect.transforms.Filter", "transforms.drop.predicate": "test",
		"predicates": "test", "predicates.test.type": "org.apache.kafka.connect.transforms.predicates.HasHeaderKey", "predicates.test.name": "test",
	})
	dropped := plain(1, `{"n":2}`)
	dropped.Headers = []kgo.RecordHeader{{Key: "test"}}
	p.send(t, plain(1, `{"n":1}`), dropped, plain(1, `{no JSON`), plain(2, `{}`))
	p.deliver(t)
	if got := p.expect(t, counts{"judged": 2, "filtered": 1, "bad": 1}); len(got.Notes) > 0 {
		t.Errorf("got the notes %q", got.Notes)
	}

	p.send(t, plain(3, `{"n":"text"}`))
	p.awaitCommitted(t)
	if got := p.expect(t, counts{"judged": 3, "filtered": 1, "bad": 1, "missing": 1}); !strings.Contains(fmt.Sprint(got.Notes), "errors.tolerance=all") {
		t.Errorf("the notes %q do not say what may have dropped the record", got.Notes)
	}
}

// removeBefore does to partition 0 what retention would.
func (p *pipeline) removeBefore(t *testing.T, offset int64) {
	t.Helper()
	var start kadm.Offsets
	start.AddOffset(p.Name, 0, offset, -1)
	deleted, err := kadm.NewClient(p.client).DeleteRecords(t.Context(), start)
	must(t, err)
	must(t, deleted.Error())
}

func retentionAhead(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	p.send(t, plain(0, `{"n":1}`), plain(1, `{"n":1}`))
	p.deliver(t)
	p.stop(t)
	p.send(t, plain(2, `{"n":1}`))
	p.removeBefore(t, 2)
	p.run(t, p.Name).mustFailWith(t, "inconclusive: retention has removed")
	p.run(t, "--json", "--since=24h", p.Name).expect(t, counts{"judged": 1, "unmatched": 1})
}

func retentionAndStrangers(t *testing.T, p *pipeline, search *testbed.OpenSearch) {
	p.configure(props{"key.ignore": "true"})
	p.send(t, plain(0, `{"n":1}`), plain(0, `{"n":2}`), plain(0, `{"n":3}`))
	p.deliver(t)
	p.removeBefore(t, 2)
	must(t, search.Do(t.Context(), http.MethodPost, "/"+p.Name+"/_doc", map[string]int{"n": 4}, nil))
	must(t, search.Do(t.Context(), http.MethodPost, "/"+p.Name+"/_update/"+p.Name+"%2B0%2B2", map[string]any{"doc": map[string]int{"added": 1}}, nil))
	notes := fmt.Sprint(p.expect(t, counts{"judged": 1, "unmatched": 3}).Notes)
	if !strings.Contains(notes, "Retention has removed") || !strings.Contains(notes, "such as added") {
		t.Errorf("got the notes %s", notes)
	}
}

func abortedTransactions(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	client, err := p.kafka.Client(kgo.TransactionalID(p.Name), kgo.DefaultProduceTopic(p.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, err)
	defer client.Close()
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(t.Context(), plain(0, `{"n":1}`)).FirstErr())
		must(t, client.EndTransaction(t.Context(), outcome))
	}
	p.send(t, plain(0, `{"n":1}`))
	p.configure(props{"key.ignore": "true"})
	committedOnly := p.Config.With(exactlyOnce)
	p.configure(props{"delivery.guarantee": "at_least_once", "consumer.override.isolation.level": "read_uncommitted"})
	p.deliver(t)
	p.expect(t, counts{"judged": 4}) // The connector reads aborted records, as Java's do by default.

	got := p.run(t, "--json", writeProperties(t, committedOnly)).expect(t, counts{"judged": 3, "stale": 1})
	if x := got.Stale.Examples[0]; x.Offset != 2 || !strings.Contains(x.Detail, "aborted") {
		t.Errorf("got the example %+v", x)
	}

	// Compaction leaves such holes too.
	compact := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}
	_, err = kadm.NewClient(p.client).AlterTopicConfigs(t.Context(), compact, p.Name)
	must(t, err)
	var again result
	eventually(t, func(context.Context) error {
		if again = p.run(t, "--json", writeProperties(t, committedOnly)); !strings.Contains(again.stdout, "is compacted") {
			return fmt.Errorf("no note tells of compaction: %+v", again)
		}
		return nil
	})
	again.expect(t, counts{"judged": 3, "unmatched": 1})
}

func noRefresh(t *testing.T, p *pipeline, search *testbed.OpenSearch) {
	p.send(t, plain(1, `{"n":1}`))
	p.deliver(t)
	routes := http.NewServeMux()
	routes.Handle("/", search.Forwarder(t))
	routes.HandleFunc("/"+p.Name+"/_refresh", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	proxy := httptest.NewServer(routes)
	defer proxy.Close()
	limited := p.Config.With(props{"connection.url": proxy.URL, "delivery.settle.ms": "1"})
	if got := p.run(t, "--json", writeProperties(t, limited)).expect(t, counts{"judged": 1, "missing": 1}); !strings.Contains(fmt.Sprint(got.Notes), "refreshed") {
		t.Errorf("the notes %q do not say why the document may not show", got.Notes)
	}
	p.expect(t, counts{"judged": 1})
}

func sharedIndex(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	other := p.newPipeline(t)
	p.configure(props{
		"topics": p.Name + "," + other.Name, "key.ignore": "true",
		"transforms": "one", "transforms.one.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.one.regex": ".+", "transforms.one.replacement": p.Name,
	})
	other.send(t, plain(0, `{"n":1}`), plain(0, `{"n":2}`))
	p.send(t, plain(0, `{"n":3}`), plain(1, `{"n":4}`))
	p.deliver(t)
	eventually(t, func(ctx context.Context) error { return p.kafka.Committed(ctx, p.Group(), other.Name) })
	p.expect(t, counts{"judged": 4})
}

func headerVersions(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	p.configure(props{"external.version.header": "v"})
	versioned := func(partition int32, version string) *kgo.Record {
		r := plain(0, `{"n":`+version+`}`)
		r.Partition, r.Headers = partition, []kgo.RecordHeader{{Key: "v", Value: []byte(version)}}
		return r
	}
	p.send(t, versioned(0, "9"), versioned(0, "3"), versioned(1, "5"))
	p.deliver(t)
	p.expect(t, counts{"judged": 3})
	p.stop(t)
	highest := versioned(0, "10")
	p.send(t, highest, versioned(0, "4"))
	p.lose(t)
	p.expect(t, counts{"judged": 5, "stale": 1}).Stale.mustName(t, highest)
}

func changedSettings(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	old := plain(1, `{"n":1}`)
	old.Timestamp = time.Now().Add(-48 * time.Hour)
	p.send(t, old, plain(2, `{"n":1}`))
	p.deliver(t)
	changed := func(config props, flags ...string) result {
		return p.run(t, append(flags, "--json", writeProperties(t, p.Config.With(config)))...)
	}
	inserting := props{
		"transforms": "add", "transforms.add.type": "org.apache.kafka.connect.transforms.InsertField$Value", "transforms.add.topic.field": "from",
	}
	changed(inserting).expect(t, counts{"judged": 2, "stale": 2})
	changed(inserting, "--since", "24h").expect(t, counts{"judged": 1, "stale": 1, "before_since": 1})
	changed(inserting, "--ignore-field", "from").expect(t, counts{"judged": 2})
	changed(withSchemas).expect(t, counts{"unreadable": 2})
	changed(props{"consumer.override.group.id": p.Name + "-typo"}).expect(t, counts{"in_flight": 2})
}

func waysToNameThings(t *testing.T, p *pipeline, _ *testbed.OpenSearch) {
	p.send(t, plain(1, `{"n":1}`))
	p.deliver(t)

	command := auditCommand(t, p.Name)
	command.Env = append(os.Environ(), p.config.Environ()...)
	if got := run(t, command); got.status != 0 || !strings.Contains(got.stdout, "Judged 1 of 1 record against 1 row of "+p.Name) {
		t.Errorf("with variables, got %+v", got)
	}

	standalone := p.config.With(props{"config.storage.topic": "", "offset.storage.file.filename": "unused"})
	auditWith := func(worker props, args ...string) result {
		return run(t, auditCommand(t, append([]string{"--config", writeProperties(t, worker)}, args...)...))
	}
	auditWith(standalone, "--json", writeProperties(t, p.Config)).expect(t, counts{"judged": 1})
	auditWith(standalone, p.Name).mustFailWith(t, "name the connector's file")
	auditWith(p.config, "nobody").mustFailWith(t, `has no connector "nobody"`)
	source := props{"name": "lines", "connector.class": "FileStreamSource", "topic": p.Name}
	auditWith(p.config, writeProperties(t, source)).mustFailWith(t, "cannot be audited")

	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	for _, connector := range []string{p.Name, writeProperties(t, p.Config)} {
		auditWith(p.config.With(props{"bootstrap.servers": silent.Addr().String()}), "--timeout=100ms", connector).mustFailWith(t, "within --timeout")
	}

	// The broker would create each of these topics if it were asked to.
	absent := p.Name + "-absent"
	auditWith(p.config.With(props{"config.storage.topic": absent + "-configs"}), p.Name).mustFailWith(t, "does not exist")
	unborn := p.Config.With(props{"name": absent, "topics": absent, "errors.deadletterqueue.topic.name": absent + "-dead"})
	auditWith(p.config, "--json", writeProperties(t, unborn)).expect(t, nil)
	admin := kadm.NewClient(p.client)
	topics, err := admin.ListTopics(t.Context())
	must(t, err)
	groups, err := admin.ListGroups(t.Context())
	must(t, err)
	if slices.ContainsFunc(append(topics.Names(), groups.Groups()...), func(name string) bool { return strings.Contains(name, absent) }) {
		t.Errorf("the audit has created a topic or a group of the name %s", absent)
	}
}
