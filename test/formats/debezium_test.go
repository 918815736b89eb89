//go:build e2e

package formats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
	"github.com/lockstep/lockstep/internal/testbed"
)

// A mirror is the Debezium example at work: two tables, each into BigQuery and OpenSearch.
type mirror struct {
	kafka      *testbed.Kafka
	search     *testbed.OpenSearch
	bigQuery   *bqstandin.Server
	registry   *srfake.Registry
	worker     *testbed.Worker
	tables     []*table
	connectors []testbed.Connector
	dlq        string
}

func TestDebeziumExample(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	o, m := startOracle(t), startMirror(ctx, t)
	for _, tb := range m.tables {
		must(t, m.kafka.Produce(ctx, tb.topic(), slices.Values(tb.wave(t, o, m.registry.URL()))))
	}
	m.createConnector(ctx, t, "debezium-bigquery.json", testbed.Properties{
		"bigQueryEndpoint": m.bigQuery.Endpoint(), "bigQueryStorageEndpoint": m.bigQuery.StorageEndpoint(),
	})
	m.createConnector(ctx, t, "debezium-opensearch.json", testbed.Properties{"connection.url": m.search.URL})
	m.check(ctx, t)

	// The tables gain a column, whose schema cannot be had at first. One message is not Avro at all.
	waves := make(map[string][]*kgo.Record)
	for _, tb := range m.tables {
		tb.hasTier = true
		waves[tb.topic()] = tb.wave(t, o, m.registry.URL())
	}
	waves[m.tables[0].topic()] = slices.Insert(waves[m.tables[0].topic()], changesPerWave/2, kgo.StringRecord(`{"id":1}`))
	var refused atomic.Int64
	m.registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := refused.Add(1) <= 20
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	for topic, records := range waves {
		must(t, m.kafka.Produce(ctx, topic, slices.Values(records)))
	}
	m.check(ctx, t)
	m.checkDeadLetters(ctx, t)
}

func startMirror(ctx context.Context, t *testing.T) *mirror {
	m := &mirror{registry: srfake.New(), dlq: testbed.UniqueName("dlq")}
	t.Cleanup(m.registry.Close)
	var err error
	m.kafka, err = bed.Kafka(ctx)
	must(t, err)
	m.search, err = bed.OpenSearch(ctx)
	must(t, err)
	m.bigQuery, err = bqstandin.Start(bqstandin.Options{Project: "dev", Datasets: []string{"shop"}})
	must(t, err)
	t.Cleanup(m.bigQuery.Close)

	for i, name := range []string{"customers", "suppliers"} {
		tb := &table{
			name:   strings.ReplaceAll(testbed.UniqueName(name), "-", "_"),
			random: rand.New(rand.NewPCG(uint64(i), 0)), rows: map[int64]row{}, idInHeaders: i == 1,
		}
		must(t, m.kafka.CreateTopic(ctx, tb.topic(), 3, nil))
		m.kafka.DeleteAfter(t, tb.topic())
		t.Cleanup(func() { must(t, m.search.DeleteIndex(context.WithoutCancel(ctx), tb.name)) })
		m.tables = append(m.tables, tb)
	}
	config := testbed.SmallCluster(m.kafka)
	m.kafka.DeleteAfter(t, append(testbed.InternalTopics(config), m.dlq)...)
	m.worker, err = bed.StartLockstep(ctx, config)
	must(t, err)
	m.worker.KillAfter(t)
	return m
}

// createConnector changes an example's names and addresses, and gives it a dead-letter queue.
func (m *mirror) createConnector(ctx context.Context, t *testing.T, example string, addresses testbed.Properties) {
	var c testbed.Connector
	must(t, json.Unmarshal([]byte(readFile(t, "..", "..", "examples", example)), &c))
	c.Name = testbed.UniqueName(c.Name)
	c.Config = c.Config.With(addresses).With(testbed.Properties{
		"topics.regex":                        strings.Replace(c.Config["topics.regex"], ".*", "("+m.tables[0].name+"|"+m.tables[1].name+")", 1),
		"key.converter.schema.registry.url":   m.registry.URL(),
		"value.converter.schema.registry.url": m.registry.URL(),
		"key.converter.retries.max.wait.ms":   "50",
		"value.converter.retries.wait.ms":     "10",
		"value.converter.retries.max.wait.ms": "50",

		"errors.tolerance":                                "all",
		"errors.deadletterqueue.topic.name":               m.dlq,
		"errors.deadletterqueue.topic.replication.factor": "1",
		"errors.deadletterqueue.context.headers.enable":   "true",
	})
	must(t, m.worker.CreateConnector(ctx, c))
	m.connectors = append(m.connectors, c)
}

// check waits until every record is committed, and then looks once.
func (m *mirror) check(ctx context.Context, t *testing.T) {
	for _, tb := range m.tables {
		for _, c := range m.connectors {
			must(t, testbed.WaitFor(ctx, func() error { return m.caughtUp(ctx, c, tb.topic()) }))
		}
		wantRows, wantDocuments := map[string]string{}, map[string]string{}
		for id, r := range tb.rows {
			updated := time.UnixMicro(r.updatedMicros).UTC()
			want := object{"id": id, "name": r.name, "balance": float64(r.cents) / 100, "updated": updated, "__lsn": r.lsn, "tier": r.tier}
			wantDocuments[strconv.FormatInt(id, 10)] = withoutNulls(t, want)
			want["balance"], want["__key"] = big.NewRat(r.cents, 100), object{"id": id}
			wantRows[strconv.FormatInt(id, 10)] = withoutNulls(t, want)
		}
		compare(t, "table "+tb.name, m.rows(ctx, t, tb), wantRows)
		compare(t, "index "+tb.name, m.documents(ctx, t, tb), wantDocuments)
	}
}

func (m *mirror) caughtUp(ctx context.Context, c testbed.Connector, topic string) error {
	if err := m.worker.Failed(ctx, c.Name); err != nil {
		return err
	}
	return m.kafka.Committed(ctx, c.Group(), topic)
}

func (m *mirror) rows(ctx context.Context, t *testing.T, tb *table) map[string]string {
	rows, err := m.bigQuery.Query(ctx, "SELECT * FROM shop."+tb.name)
	must(t, err)
	byID := map[string]string{}
	for _, r := range rows {
		byID[fmt.Sprint(r["id"])] += withoutNulls(t, r)
	}
	return byID
}

func (m *mirror) documents(ctx context.Context, t *testing.T, tb *table) map[string]string {
	byID := map[string]string{}
	must(t, m.search.Scan(ctx, tb.name, func(d testbed.Document) error {
		var source object
		var times struct{ Updated time.Time }
		if err := errors.Join(json.Unmarshal(d.Source, &source), json.Unmarshal(d.Source, &times)); err != nil {
			return err
		}
		source["updated"] = times.Updated
		byID[d.ID] = withoutNulls(t, source)
		return nil
	}))
	return byID
}

func withoutNulls(t *testing.T, fields object) string {
	fields = maps.Clone(fields)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	return canonical(t, fields)
}

func compare(t *testing.T, what string, got, want map[string]string) {
	t.Helper()
	if len(got) != len(want) || len(want) == keysPerTable {
		t.Fatalf("%s has %d rows, and the database %d of its %d keys", what, len(got), len(want), keysPerTable)
	}
	for id := range want {
		if got[id] != want[id] {
			t.Fatalf("%s:\n got %s\nwant %s", what, got[id], want[id])
		}
	}
}

// checkDeadLetters wants the one bad message from each connector, and nothing from the outage.
func (m *mirror) checkDeadLetters(ctx context.Context, t *testing.T) {
	client, err := m.kafka.Client(kgo.ConsumeTopics(m.dlq))
	must(t, err)
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, m.dlq)
	must(t, errors.Join(err, ends.Error()))
	if end, _ := ends.Lookup(m.dlq, 0); end.Offset != int64(len(m.connectors)) {
		t.Fatalf("there are %d dead letters", end.Offset)
	}
	fetches := client.PollRecords(ctx, 1)
	must(t, fetches.Err())
	letter := fetches.Records()[0]
	if !slices.ContainsFunc(letter.Headers, func(h kgo.RecordHeader) bool {
		return strings.Contains(string(h.Value), "Unknown magic byte! The bytes look like plain JSON")
	}) {
		t.Errorf("the dead letter %q has the headers %q", letter.Value, letter.Headers)
	}
}
