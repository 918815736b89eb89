//go:build e2e

// Package e2e tests the worker binary from outside, against real servers.
package e2e

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// patience only ends a test that would hang. No test depends on being quick.
const patience = 5 * time.Minute

var (
	bed        *testbed.Bed
	must       = testbed.Must
	eventually = testbed.Polling{Patience: patience}.Eventually
)

func TestMain(m *testing.M) { os.Exit(testbed.RunSuite(m, &bed)) }

func sharedKafka(t *testing.T) *testbed.Kafka {
	t.Helper()
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	return kafka
}

func sharedOpenSearch(t *testing.T) *testbed.OpenSearch {
	t.Helper()
	search, err := bed.OpenSearch(t.Context())
	must(t, err)
	return search
}

// privateOpenSearch starts a node that the test may harm.
func privateOpenSearch(t *testing.T) *testbed.OpenSearchServer {
	t.Helper()
	server, err := bed.StartOpenSearch(t.Context(), testbed.AnyPort)
	must(t, err)
	server.KillAfter(t)
	return server
}

// newTopic creates a topic that lasts as long as the test.
func newTopic(t *testing.T, kafka *testbed.Kafka, partitions int32) string {
	t.Helper()
	topic := testbed.UniqueName("e2e")
	must(t, kafka.CreateTopic(t.Context(), topic, partitions, nil))
	kafka.DeleteAfter(t, topic)
	return topic
}

// readTopic returns what a topic holds now.
func readTopic(t *testing.T, kafka *testbed.Kafka, topic string) (records []*kgo.Record) {
	t.Helper()
	size, err := kafka.Lag(t.Context(), testbed.UniqueName("unused"), topic)
	must(t, err)
	client, err := kafka.Client(kgo.ConsumeTopics(topic))
	must(t, err)
	defer client.Close()
	for int64(len(records)) < size {
		fetches := client.PollFetches(t.Context())
		must(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// startWorker starts the only worker of a new cluster. It commits often, and
// its groups soon forget it once it is killed.
func startWorker(t *testing.T, kafka *testbed.Kafka, overrides testbed.Properties) *testbed.Worker {
	t.Helper()
	config := testbed.WorkerProperties(kafka).With(testbed.Properties{
		"offset.flush.interval.ms":       "1000",
		"session.timeout.ms":             "3000",
		"heartbeat.interval.ms":          "500",
		"consumer.session.timeout.ms":    "3000",
		"consumer.heartbeat.interval.ms": "500",
	}).With(overrides)
	kafka.DeleteAfter(t, testbed.InternalTopics(config)...)
	return bed.MustStartLockstep(t, config)
}

// whileHealthy is [eventually], but fails the test as soon as the worker ends or
// shows the connector or one of its tasks as FAILED.
func whileHealthy(t *testing.T, worker *testbed.Worker, connector string, check func(context.Context) error) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		outcome := check(ctx)
		if !worker.Running() {
			return testbed.Permanent(errors.New("the worker has ended"))
		}
		status, err := worker.Status(ctx, connector)
		if err != nil {
			return err
		}
		if err := status.Failure(); err != nil {
			return testbed.Permanent(err)
		}
		return outcome
	})
}

// awaitCommitted waits until a sink connector has committed the whole topic.
func awaitCommitted(t *testing.T, kafka *testbed.Kafka, worker *testbed.Worker, connector testbed.Connector, topic string) {
	t.Helper()
	whileHealthy(t, worker, connector.Name, func(ctx context.Context) error { return kafka.Committed(ctx, connector.Group(), topic) })
}
