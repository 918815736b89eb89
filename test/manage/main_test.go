//go:build e2e

// Package manage runs the commands of `worker connectors` on real clusters, kills them half-way, and reads the destinations.
package manage

import (
	"os"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

// patience only ends a test that would hang.
const patience = 3 * time.Minute

type props = testbed.Properties

var (
	bed        *testbed.Bed
	must       = testbed.Must
	eventually = testbed.Polling{Patience: patience, Pace: 100 * time.Millisecond}.Eventually
)

func TestMain(m *testing.M) { os.Exit(testbed.RunSuite(m, &bed)) }
