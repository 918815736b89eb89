//go:build e2e

// Package pubsub tests the Pub/Sub sink on Google's emulator: as a plugin, and from outside the worker on real Kafka.
package pubsub

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

// patience only ends a test that would hang.
const patience = 3 * time.Minute

type props = testbed.Properties

var (
	bed      *testbed.Bed
	emulator = sync.OnceValues(func() (*testbed.GoogleEmulator, error) { return bed.StartPubSub(context.Background()) })

	must       = testbed.Must
	eventually = testbed.Polling{Patience: patience, Pace: 20 * time.Millisecond}.Eventually
)

func TestMain(m *testing.M) { os.Exit(testbed.RunSuite(m, &bed)) }
