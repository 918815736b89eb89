//go:build e2e

// Package ui tests the operators' page in Chromium, against the worker binary on its embedded broker or on real Kafka.
package ui

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

// patience only ends a test that would hang.
const patience = 2 * time.Minute

const stringConverter = "org.apache.kafka.connect.storage.StringConverter"

type props = testbed.Properties

var (
	bed      *testbed.Bed
	chromium *browser

	must       = testbed.Must
	eventually = testbed.Polling{Patience: patience}.Eventually
)

func TestMain(m *testing.M) {
	var err error
	if chromium, err = startBrowser(context.Background()); testbed.LeaveOut(err, "") {
		return
	} else if err != nil {
		log.Fatal(err)
	}
	exitCode := testbed.RunSuite(m, &bed)
	chromium.close()
	os.Exit(exitCode)
}

func equal(got, want any) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
