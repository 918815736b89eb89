//go:build e2e

package parity

import (
	"context"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

var lifecycle = []string{
	"A sink's life", "Internal routes", "A sink's offsets", "A source's life and offsets",
	"Initial states, and offsets that outlast their connector", "A failed task",
}

func startHosting(ctx context.Context, config testbed.Properties) (*testbed.Worker, error) {
	in, err := testbed.Install(ctx)
	if err != nil {
		return nil, err
	}
	config = config.With(testbed.QuickJavaHost()).With(testbed.Properties{"plugin.path": in.KafkaJar("connect-file"), "task.restart.enable": "false"})
	return bed.StartWithJavaHost(ctx, "github.com/lockstep/lockstep/test/parity/worker", config)
}

func TestAHostedConnectorGetsJavasAnswers(t *testing.T) {
	testbed.NeedFull(t, "builds another worker, and starts two JVMs")
	steps, err := readScript("testdata/script.txt")
	must(t, err)
	if steps = slices.DeleteFunc(steps, func(s step) bool { return !slices.Contains(lifecycle, s.section) }); len(steps) < leastRequests/2 {
		t.Fatalf("the script has %d requests about a lifecycle", len(steps))
	}
	java := newSide(t, "Java", bed.StartQuickJavaConnect)
	java.isJava = true
	answers := playAll(t, []side{java, newSide(t, "the Java host", startHosting)}, steps)
	for j, s := range steps {
		// Where Lockstep itself means to differ, it does so for a hosted connector too.
		if want, got := render(answers[0][j], s.view), render(answers[1][j], s.view); got != want && (s.tag == "" || answers[1][j].status != s.status) {
			t.Errorf("%v\nJava: %.1500s\nthe Java host: %.1500s", s, want, got)
		}
	}
	t.Logf("%d requests", len(steps))
}
