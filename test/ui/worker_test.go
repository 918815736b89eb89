//go:build e2e

package ui

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A worker runs for one test.
type worker struct {
	*testbed.Worker
	t     *testing.T
	kafka *testbed.Kafka
}

// startWorker takes CONNECT_* variables.
func startWorker(t *testing.T, env ...string) *worker {
	addr, kafka := testbed.MustFreeAddr(t), testbed.MustFreeAddr(t)
	started, err := bed.StartInvocation(t.Context(), testbed.Invocation{
		Args: []string{"dev", "--listen", addr, "--kafka-listen", kafka}, Addr: addr,
		Env: append(env, "CONNECT_KEY_CONVERTER="+stringConverter, "CONNECT_VALUE_CONVERTER_SCHEMAS_ENABLE=false"),
	})
	must(t, err)
	started.KillAfter(t)
	return &worker{started, t, &testbed.Kafka{Addr: kafka}}
}

// A cluster is the settings of some workers on real Kafka, and a topic for them to read.
type cluster struct {
	t      *testing.T
	kafka  *testbed.Kafka
	config props
	topic  string
}

func newCluster(t *testing.T, partitions int32, config props) *cluster {
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	c := &cluster{t, kafka, testbed.SmallCluster(kafka).With(config), testbed.UniqueName("ui")}
	kafka.DeleteAfter(t, append(testbed.InternalTopics(c.config), c.config["offset.storage.topic"]+"-history", c.topic)...)
	must(t, kafka.CreateTopic(t.Context(), c.topic, partitions, nil))
	return c
}

func (c *cluster) start() *worker { return &worker{bed.MustStartLockstep(c.t, c.config), c.t, c.kafka} }

func (c *cluster) produce(values ...string) {
	c.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	must(c.t, c.kafka.Produce(c.t.Context(), c.topic, slices.Values(records)))
}

// sink returns the config of a sink that prints the topic.
func (c *cluster) sink() props { return props{"connector.class": "FileStreamSink", "topics": c.topic} }

func connectorPath(name string) string { return "/connectors/" + url.PathEscape(name) }

// page returns the address of a connector's tab.
func (w *worker) page(name, tab string) string {
	return w.URL + "/ui/#" + connectorPath(name) + "/" + tab
}

// fileSink returns the config of a sink that reads JSON from a topic.
func (w *worker) fileSink(topic string) props {
	return props{"connector.class": "FileStreamSink", "topics": topic, "file": filepath.Join(w.Dir(), topic+".txt")}
}

func (w *worker) create(name string, config props) {
	w.t.Helper()
	must(w.t, w.CreateConnector(w.t.Context(), testbed.Connector{Name: name, Config: config}))
}

func (w *worker) createStopped(name string, config props) {
	w.t.Helper()
	must(w.t, w.Do(w.t.Context(), "POST", "/connectors", object{"name": name, "config": config, "initial_state": "STOPPED"}, nil))
}

func (w *worker) config(name string) (config props) {
	w.t.Helper()
	must(w.t, w.Do(w.t.Context(), "GET", connectorPath(name)+"/config", nil, &config))
	return config
}

func (w *worker) names() (names []string) {
	w.t.Helper()
	must(w.t, w.Do(w.t.Context(), "GET", "/connectors", nil, &names))
	return names
}

func (w *worker) awaitState(name, want string) {
	w.t.Helper()
	eventually(w.t, func(ctx context.Context) error {
		var status testbed.ConnectorStatus
		if err := w.Do(ctx, "GET", connectorPath(name)+"/status", nil, &status); err != nil {
			return err
		}
		return equal(status.Connector.State, want)
	})
}

// produce creates the topic "in" with the records.
func (w *worker) produce(records ...*kgo.Record) {
	w.t.Helper()
	must(w.t, w.kafka.CreateTopic(w.t.Context(), "in", 1, nil))
	must(w.t, w.kafka.Produce(w.t.Context(), "in", slices.Values(records)))
}
