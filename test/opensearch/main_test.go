//go:build e2e

// Package opensearch tests the OpenSearch and Elasticsearch sinks from outside the worker,
// on real Kafka, OpenSearch and Elasticsearch, with the Serverless stand-in in between where it matters.
package opensearch

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

// patience only ends a test that would hang. No test depends on being quick.
const patience = 3 * time.Minute

const sinkClass = "io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector"

type props = testbed.Properties

var (
	bed  *testbed.Bed
	must = testbed.Must
)

func TestMain(m *testing.M) { os.Exit(testbed.RunSuite(m, &bed)) }

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	// Some twenty tests wait at once, and would otherwise keep the servers busy with asking.
	pace := time.NewTicker(150 * time.Millisecond)
	defer pace.Stop()
	testbed.Polling{Patience: patience}.Eventually(t, func(ctx context.Context) error {
		err := check(ctx)
		if err != nil {
			<-pace.C
		}
		return err
	})
}
