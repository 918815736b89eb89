//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// An indexingCase has a topic of one partition, and the index of the same name.
type indexingCase struct {
	t      *testing.T
	kafka  *testbed.Kafka
	search *testbed.OpenSearch
	worker *testbed.Worker
	topic  string
}

func TestOpenSearchThroughWorker(t *testing.T) {
	kafka, search := sharedKafka(t), sharedOpenSearch(t)
	worker := startWorker(t, kafka, nil)
	for _, test := range []struct {
		name string
		run  func(indexingCase)
	}{
		{"the README's example", indexingCase.readmeExample},
		{"replay with defaults", indexingCase.replayWithDefaults},
		{"replay under warn", indexingCase.replayUnderWarn},
		{"malformed document", indexingCase.malformedDocument},
		{"report without tolerance", indexingCase.reportWithoutTolerance},
		{"routers", indexingCase.routers},
		{"another writer's version", indexingCase.foreignVersion},
		{"connection reset", indexingCase.connectionReset},
		{"tombstones", indexingCase.tombstones},
		{"inferred mapping", indexingCase.inferredMapping},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := indexingCase{t: t, kafka: kafka, search: search, worker: worker, topic: newTopic(t, kafka, 1)}
			c.ownIndex(c.topic)
			test.run(c)
		})
	}
}

// A second connector has a group of its own, so it meets records that are
// indexed but not committed, as a restarted task does.
func (c indexingCase) replayWithDefaults() {
	c.produce("a", `{"n":0}`, "a", `{"n":1}`, "a", `{"n":2}`, "a", `{"n":3}`)
	c.run(nil)
	c.run(nil)
	// Bulks of one record have to ask Kafka whether a later record explains the conflict.
	c.run(testbed.Properties{"batch.size": "1"})
	c.expectIndex(c.topic, map[string]string{"a": `{"n":3}`})
}

func (c indexingCase) replayUnderWarn() {
	c.produce("a", `{"n":0}`)
	c.run(nil)
	deadLetters := newTopic(c.t, c.kafka, 1)
	connector := c.run(tolerant(deadLetters).With(testbed.Properties{"behavior.on.version.conflict": "warn"}))
	if got := c.logLines(connector, "already stored"); got != 1 {
		c.t.Errorf("the replay was logged %d times, want once", got)
	}
	if got := readTopic(c.t, c.kafka, deadLetters); len(got) > 0 {
		c.t.Errorf("the replay made %d dead letters", len(got))
	}
}

func (c indexingCase) malformedDocument() {
	c.produceMalformed()
	deadLetters := newTopic(c.t, c.kafka, 1)
	c.run(tolerant(deadLetters))
	c.expectIndex(c.topic, map[string]string{"a": `{"n":1}`, "c": `{"n":3}`})

	letters := readTopic(c.t, c.kafka, deadLetters)
	if len(letters) != 1 || string(letters[0].Value) != `{"n":"x"}` {
		c.t.Fatalf("got %d dead letters, want the malformed record alone", len(letters))
	}
	if !slices.ContainsFunc(letters[0].Headers, func(h kgo.RecordHeader) bool {
		return h.Key == "__connect.errors.exception.message" && strings.Contains(string(h.Value), "failed to parse field [n]")
	}) {
		c.t.Errorf("the server's reason is not among the headers %q", letters[0].Headers)
	}
}

func (c indexingCase) reportWithoutTolerance() {
	c.produceMalformed()
	c.expectFailure(c.start(tolerant(newTopic(c.t, c.kafka, 1)).With(testbed.Properties{
		"errors.tolerance":                "none",
		"behavior.on.malformed.documents": "report",
	})), "worker connectors skip")
}

func (c indexingCase) routers() {
	record := &kgo.Record{Key: []byte("a"), Value: []byte(`{"n":1}`), Timestamp: time.Now().UTC()}
	must(c.t, c.kafka.Produce(c.t.Context(), c.topic, slices.Values([]*kgo.Record{record})))
	index := c.topic + "-renamed-" + record.Timestamp.UTC().Format("20060102")
	c.ownIndex(index)
	c.run(renaming(c.topic + "-renamed").With(testbed.Properties{
		"transforms":           "rename,date",
		"transforms.date.type": "org.apache.kafka.connect.transforms.TimestampRouter",
	}))
	c.expectIndex(index, map[string]string{"a": `{"n":1}`})
}

func (c indexingCase) foreignVersion() {
	c.put("/_doc/a?version=5000&version_type=external", `{"n":0}`)
	c.produce("a", `{"n":1}`, "b", `{"n":2}`)
	c.expectFailure(c.start(nil), "current version [5000]")

	connector := c.run(testbed.Properties{"behavior.on.version.conflict": "ignore"})
	if got := c.logLines(connector, "current version [5000]"); got != 1 {
		c.t.Errorf("the conflict was logged %d times, want once", got)
	}
	c.expectIndex(c.topic, map[string]string{"a": `{"n":0}`, "b": `{"n":2}`})
}

func (c indexingCase) connectionReset() {
	proxyURL, bulks := c.search.StartBreakingProxy(c.t)

	const records = 3000
	must(c.t, c.kafka.Produce(c.t.Context(), c.topic, testbed.NumberedRecords(records)))
	c.run(testbed.Properties{"connection.url": proxyURL, "key.ignore": "true"})
	if stored, err := c.search.Count(c.t.Context(), c.topic); stored != records || bulks.Load() < 3 {
		c.t.Errorf("%d bulks stored %d of %d records: %v", bulks.Load(), stored, records, err)
	}
}

func (c indexingCase) tombstones() {
	c.produce("a", `{"n":1}`, "b", `{"n":2}`, "a", "", "never stored", "")
	for range 2 {
		c.run(testbed.Properties{"behavior.on.null.values": "delete"})
		c.expectIndex(c.topic, map[string]string{"b": `{"n":2}`})
	}
}

func (c indexingCase) inferredMapping() {
	c.produce("a", `{"schema":{"type":"struct","fields":[
		{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp","default":0},
		{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"},
		{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"default":"AQ=="},
		{"field":"stock","type":"map","keys":{"type":"string"},"values":{"type":"int32"}},
		{"field":"paid","type":"boolean","default":true},
		{"field":"nothing","type":"struct","fields":[]},
		{"field":"name","type":"string"}]},
		"payload":{"at":2024,"day":19000,"price":"fQ==","stock":{"key":3},"nothing":{},"name":"A b"}}`)
	c.run(testbed.Properties{
		"value.converter":                "org.apache.kafka.connect.json.JsonConverter",
		"value.converter.schemas.enable": "true",
	})
	c.expectIndex(c.topic, map[string]string{
		"a": `{"at":2024,"day":"2022-01-08","price":1.25,"stock":{"key":3},"paid":true,"nothing":{},"name":"A b"}`,
	})
	for _, query := range []string{
		`{"range":{"at":{"gte":"1970-01-01T00:00:02Z","lt":"1970-01-01T00:00:03Z"}}}`,
		`{"term":{"day":"2022-01-08"}}`, `{"term":{"price":1.25}}`, `{"range":{"stock.key":{"lt":10}}}`, `{"term":{"name.keyword":"A b"}}`,
	} {
		var found struct{ Count int }
		must(c.t, c.search.Do(c.t.Context(), http.MethodPost, "/"+c.topic+"/_count", json.RawMessage(`{"query":`+query+`}`), &found))
		if found.Count != 1 {
			c.t.Errorf("%s finds %d documents, want 1", query, found.Count)
		}
	}
}

func tolerant(deadLetters string) testbed.Properties {
	return testbed.Properties{
		"errors.tolerance":                                "all",
		"errors.deadletterqueue.topic.name":               deadLetters,
		"errors.deadletterqueue.topic.replication.factor": "1",
		"errors.deadletterqueue.context.headers.enable":   "true",
	}
}

func renaming(to string) testbed.Properties {
	return testbed.Properties{
		"transforms":                    "rename",
		"transforms.rename.type":        "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.rename.regex":       ".+",
		"transforms.rename.replacement": to,
	}
}

func (c indexingCase) ownIndex(index string) {
	testbed.CleanUp(c.t, func(ctx context.Context) error { return c.search.DeleteIndex(ctx, index) })
}

func (c indexingCase) put(path, body string) {
	c.t.Helper()
	must(c.t, c.search.Do(c.t.Context(), http.MethodPut, "/"+c.topic+path, json.RawMessage(body), nil))
}

// produce takes keys and values in turn. An empty value is a tombstone.
func (c indexingCase) produce(texts ...string) {
	c.t.Helper()
	var records []*kgo.Record
	for pair := range slices.Chunk(texts, 2) {
		record := &kgo.Record{Key: []byte(pair[0])}
		if pair[1] != "" {
			record.Value = []byte(pair[1])
		}
		records = append(records, record)
	}
	must(c.t, c.kafka.Produce(c.t.Context(), c.topic, slices.Values(records)))
}

func (c indexingCase) produceMalformed() {
	c.put("", `{"mappings":{"properties":{"n":{"type":"long"}}}}`)
	c.produce("a", `{"n":1}`, "b", `{"n":"x"}`, "c", `{"n":3}`)
}

func (c indexingCase) start(config testbed.Properties) testbed.Connector {
	c.t.Helper()
	connector := testbed.Connector{Name: testbed.UniqueName("sink"), Config: testbed.Properties{
		"connector.class": "io.aiven.kafka.connect.opensearch.OpensearchSinkConnector",
		"connection.url":  c.search.URL,
		"topics":          c.topic,
	}.With(config)}
	must(c.t, c.worker.CreateConnector(c.t.Context(), connector))
	testbed.CleanUp(c.t, func(ctx context.Context) error { return c.worker.DeleteConnector(ctx, connector.Name) })
	return connector
}

// run starts a connector, and waits until it has committed the whole topic.
func (c indexingCase) run(config testbed.Properties) testbed.Connector {
	c.t.Helper()
	connector := c.start(config)
	awaitCommitted(c.t, c.kafka, c.worker, connector, c.topic)
	return connector
}

func (c indexingCase) expectFailure(connector testbed.Connector, mention string) {
	c.t.Helper()
	eventually(c.t, func(ctx context.Context) error {
		status, err := c.worker.Status(ctx, connector.Name)
		switch failure := status.Failure(); {
		case err != nil:
			return err
		case failure == nil:
			return errors.New("no task has failed")
		case !strings.Contains(failure.Error(), mention):
			return testbed.Permanent(fmt.Errorf("the trace does not mention %q: %w", mention, failure))
		}
		return nil
	})
}

func (c indexingCase) expectIndex(index string, want map[string]string) {
	c.t.Helper()
	got, err := c.search.Sources(c.t.Context(), index)
	must(c.t, err)
	if !maps.Equal(got, want) {
		c.t.Errorf("index %s holds %v, want %v", index, got, want)
	}
}

// logLines counts the worker's log lines that name the connector and hold the phrase.
func (c indexingCase) logLines(connector testbed.Connector, phrase string) (n int) {
	c.t.Helper()
	log, err := os.ReadFile(c.worker.LogPath())
	must(c.t, err)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, connector.Name) && strings.Contains(line, phrase) {
			n++
		}
	}
	return n
}
