package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/devbroker"
	"github.com/lockstep/lockstep/connect/internal/settings"
	"github.com/lockstep/lockstep/plugins/converter"
	"github.com/lockstep/lockstep/plugins/file"
	"github.com/lockstep/lockstep/plugins/transform"
)

// These tests run the whole worker in the process, on the embedded broker, with
// plugins that they script. franz-go is the outside client.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only ends a test that would hang.
const patience = time.Minute

type props = map[string]string

func with(base, overrides props) props {
	merged := maps.Clone(base)
	maps.Copy(merged, overrides)
	return merged
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.After(patience)
	for tick := time.Tick(5 * time.Millisecond); ; {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-tick:
		case <-deadline:
			t.Fatal(err)
		}
	}
}

func equal[T any](got, want T) error {
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		return fmt.Errorf("got %.2000s, want %.2000s", g, w)
	}
	return nil
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

type broker struct {
	*kfake.Cluster
	t *testing.T
}

func startBroker(t *testing.T) *broker {
	t.Parallel()
	return newBroker(t)
}

func newBroker(t *testing.T) *broker {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	cluster, err := devbroker.Start(listener)
	must(t, err)
	t.Cleanup(cluster.Close)
	return &broker{cluster, t}
}

func (b *broker) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) topic(name string, partitions int32) {
	must(b.t, b.CreateTopic(name, partitions, nil))
}

func (b *broker) produce(records ...*kgo.Record) {
	b.t.Helper()
	client := b.client()
	defer client.Close()
	must(b.t, client.ProduceSync(b.t.Context(), records...).FirstErr())
}

func values(topic string, partition int32, texts ...string) []*kgo.Record {
	records := make([]*kgo.Record, len(texts))
	for i, text := range texts {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(text)}
	}
	return records
}

// numbers returns the texts of from, from+1, ... up to but not including to.
func numbers(from, to int) []string {
	var texts []string
	for n := from; n < to; n++ {
		texts = append(texts, fmt.Sprintf("%05d", n))
	}
	return texts
}

// consume returns a topic's records once there are at least n.
func (b *broker) consume(topic string, n int) []*kgo.Record {
	b.t.Helper()
	client := b.client(kgo.ConsumeTopics(topic), kgo.MetadataMinAge(10*time.Millisecond))
	defer client.Close()
	ctx, cancel := context.WithTimeout(b.t.Context(), patience)
	defer cancel()
	var records []*kgo.Record
	for len(records) < n {
		records = append(records, client.PollFetches(ctx).Records()...)
		if ctx.Err() != nil {
			b.t.Fatalf("%s has %d records, want %d", topic, len(records), n)
		}
	}
	return records
}

// committed returns a sink's offset in one partition, or -1.
func (b *broker) committed(connector, topic string, partition int32) int64 {
	client := b.client()
	defer client.Close()
	offsets, _ := kadm.NewClient(client).FetchOffsets(b.t.Context(), "connect-"+connector)
	if offset, found := offsets.Lookup(topic, partition); found {
		return offset.At
	}
	return -1
}

func (b *broker) awaitCommitted(connector, topic string, partition int32, want int64) {
	b.t.Helper()
	eventually(b.t, func() error { return equal(b.committed(connector, topic, partition), want) })
}

func (b *broker) workerProps() props {
	return with(devDefaults, props{
		"bootstrap.servers":                 b.ListenAddrs()[0],
		"listeners":                         "http://127.0.0.1:0",
		"key.converter":                     "StringConverter",
		"value.converter":                   "StringConverter",
		"offset.storage.partitions":         "3",
		"offset.flush.interval.ms":          "10",
		"heartbeat.interval.ms":             "20",
		"consumer.heartbeat.interval.ms":    "20",
		"consumer.metadata.max.age.ms":      "50",
		"task.shutdown.graceful.timeout.ms": "5000",
	})
}

// testWorker is a running worker, and a client that holds its replies against the OpenAPI description.
type testWorker struct {
	t    *testing.T
	url  string
	id   string
	log  *logBuffer
	stop func() error
	node *cluster.Node
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newProcess(t *testing.T, plugins ...connect.Plugin) (*process, *logBuffer) {
	known, err := catalog.New(slices.Concat(plugins, converter.Plugins(), transform.Plugins(), file.Plugins()))
	must(t, err)
	log := &logBuffer{}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(log)
		}
	})
	return &process{plugins: known, log: slog.New(slog.NewTextHandler(log, nil))}, log
}

func (b *broker) launch(overrides props, plugins ...connect.Plugin) (*testWorker, <-chan struct{}) {
	p, log := newProcess(b.t, plugins...)
	return b.launchProcess(p, log, overrides)
}

func (b *broker) launchProcess(p *process, log *logBuffer, overrides props) (*testWorker, <-chan struct{}) {
	t := b.t
	w, err := newWorker(t.Context(), p, settings.Parse, with(b.workerProps(), overrides))
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = w.run(ctx)
	}()
	stop := func() error {
		cancel()
		<-ended
		return err
	}
	t.Cleanup(func() { _ = stop() })
	select {
	case <-w.node.Ready():
	case <-ended:
	}
	return &testWorker{t, w.url(), w.node.WorkerID, log, stop, w.node}, ended
}

func (b *broker) startWorker(overrides props, plugins ...connect.Plugin) *testWorker {
	b.t.Helper()
	w, ended := b.launch(overrides, plugins...)
	select {
	case <-ended:
		b.t.Fatal(w.stop())
	default:
	}
	return w
}

var loadAPI = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromFile("../../api/openapi.yaml")
	if err != nil {
		return nil, err
	}
	return doc, doc.Validate(context.Background())
})

var loadRoutes = sync.OnceValues(func() (routers.Router, error) {
	doc, err := loadAPI()
	if err != nil {
		return nil, err
	}
	return gorillamux.NewRouter(doc)
})

type answer struct {
	status int
	header http.Header
	body   string
}

func decode[T any](t *testing.T, a answer) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(a.body), &value))
	return value
}

// send makes a request with a JSON body. Headers come in pairs.
func (w *testWorker) send(method, path, body string, headers ...string) answer {
	t := w.t
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, w.url+path, strings.NewReader(body))
	must(t, err)
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	res, err := http.DefaultClient.Do(req)
	must(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	must(t, err)

	routes, err := loadRoutes()
	must(t, err)
	if route, params, err := routes.FindRoute(req); err == nil {
		must(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route},
			Status:                 res.StatusCode, Header: res.Header, Body: io.NopCloser(bytes.NewReader(text)),
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		}))
	}
	return answer{res.StatusCode, res.Header, strings.TrimSpace(string(text))}
}

func (w *testWorker) expect(status int, method, path, body string) answer {
	w.t.Helper()
	a := w.send(method, path, body)
	if a.status != status {
		w.t.Fatalf("%s %s: status %d, want %d: %s", method, path, a.status, status, a.body)
	}
	return a
}

func jsonOf(config props) string {
	text, _ := json.Marshal(config)
	return string(text)
}

func (w *testWorker) create(name string, config props) {
	w.t.Helper()
	w.expect(http.StatusCreated, "PUT", "/connectors/"+name+"/config", jsonOf(config))
}

type unitStatus struct {
	State, Trace string
	WorkerID     string `json:"worker_id"`
}

type connectorStatus struct {
	Connector unitStatus
	Tasks     []unitStatus
}

// awaitStates waits for the connector's state, followed by those of its tasks.
func (w *testWorker) awaitStates(name string, want ...string) (status connectorStatus) {
	w.t.Helper()
	eventually(w.t, func() error {
		status = decode[connectorStatus](w.t, w.send("GET", "/connectors/"+name+"/status", ""))
		states := []string{status.Connector.State}
		for _, task := range status.Tasks {
			states = append(states, task.State)
		}
		if err := equal(states, want); err != nil {
			return fmt.Errorf("%w: %+v", err, status)
		}
		return nil
	})
	return status
}

// awaitFailure returns the trace of a connector's only task.
func (w *testWorker) awaitFailure(name string) string {
	w.t.Helper()
	return w.awaitStates(name, "RUNNING", "FAILED").Tasks[0].Trace
}

func (w *testWorker) counter(name, counter string) (sum int64) {
	type delivery struct {
		Tasks []struct{ Counters map[string]int64 }
	}
	for _, task := range decode[delivery](w.t, w.expect(200, "GET", "/lockstep/connectors/"+name+"/delivery", "")).Tasks {
		sum += task.Counters[counter]
	}
	return sum
}

func (w *testWorker) awaitCounter(name, counter string, want int64) { //nolint:unparam // As its siblings, it takes a name.
	w.t.Helper()
	eventually(w.t, func() error { return equal(w.counter(name, counter), want) })
}
