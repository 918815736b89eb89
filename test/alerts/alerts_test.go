//go:build e2e

// Package alerts runs the alert rules in Prometheus's own engine.
package alerts

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	rules = "../../deploy/prometheus/alerts.yaml"
	cases = "testdata/cases.yaml"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	testbed.Must(t, err)
	return string(text)
}

func TestAlertsFireWhenTheyShouldAndNotOtherwise(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		testbed.Must(t, &testbed.MissingError{What: "promtool", Remedy: "run `apt-get install prometheus`"})
	}
	for _, args := range [][]string{{"check", "config", "../../deploy/prometheus/prometheus.yml"}, {"test", "rules", cases}} {
		if output, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}

func TestEachAlertHasACaseInWhichItFires(t *testing.T) {
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, rules), -1)
	if len(alerts) == 0 {
		t.Fatal("found no alert")
	}
	for _, alert := range alerts {
		if name := alert[1]; !strings.Contains(read(t, cases), "runbook: docs/runbook.md#"+strings.ToLower(name)+"\n") {
			t.Errorf("no case expects %s", name)
		}
	}
}
