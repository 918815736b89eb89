//go:build e2e

package parity

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/internal/testbed"
)

const leastRequests = 200

type starter func(context.Context, testbed.Properties) (*testbed.Worker, error)

// newSide prepares what the script expects, and starts a cluster whose last worker gets the requests.
func newSide(t *testing.T, name string, starters ...starter) side {
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	w := side{name: name, prefix: testbed.UniqueName("parity") + "-", dir: t.TempDir()}
	must(t, os.WriteFile(filepath.Join(w.dir, "lines"), []byte("one\ntwo\nthree\n"), 0o600))
	must(t, kafka.CreateTopic(t.Context(), w.prefix+"in", 2, nil))
	var records []*kgo.Record
	for i := range 5 {
		records = append(records, &kgo.Record{Partition: int32(i % 2), Value: []byte("not JSON")})
	}
	must(t, kafka.Produce(t.Context(), w.prefix+"in", slices.Values(records), kgo.RecordPartitioner(kgo.ManualPartitioner())))

	config := testbed.SmallCluster(kafka).With(testbed.Properties{
		"group.id": w.prefix + "cluster", "file.allowed.paths": w.dir, "value.converter": "org.apache.kafka.connect.storage.StringConverter",
	})
	kafka.DeleteAfter(t, append(testbed.InternalTopics(config), w.prefix+"in", w.prefix+"out", w.prefix+"routed")...)
	for _, start := range starters {
		worker, err := start(t.Context(), config)
		must(t, err)
		t.Cleanup(worker.Kill)
		w.url = worker.URL
	}
	return w
}

// playAll returns each side's answers.
func playAll(t *testing.T, sides []side, steps []step) [][]answer {
	answers := make([][]answer, len(sides))
	var players errgroup.Group
	for i, w := range sides {
		players.Go(func() error {
			for _, s := range steps {
				a, err := w.play(t.Context(), s)
				if err != nil {
					t.Errorf("%v\n%s: %v", s, w.name, err)
					return err
				}
				answers[i] = append(answers[i], a)
			}
			return nil
		})
	}
	must(t, players.Wait())
	return answers
}

func TestTheSameRequestsGetTheSameAnswers(t *testing.T) {
	t.Parallel()
	steps, err := readScript("testdata/script.txt")
	must(t, err)
	if len(steps) < leastRequests {
		t.Fatalf("the script has %d requests", len(steps))
	}
	manual, err := os.ReadFile("../../docs/compatibility.md")
	must(t, err)

	java := newSide(t, "Java", bed.StartQuickJavaConnect)
	java.isJava = true
	sides := []side{java, newSide(t, "Lockstep", bed.StartLockstep), newSide(t, "a Lockstep follower", bed.StartLockstep, bed.StartLockstep)}
	answers := playAll(t, sides, steps)

	differing := 0
	for j, s := range steps {
		want := render(answers[0][j], s.view)
		if s.tag != "" {
			differing++
			if !strings.Contains(string(manual), "`"+s.tag+"`") {
				t.Errorf("%v\ndocs/compatibility.md does not explain %s", s, s.tag)
			}
		}
		for i := 1; i < len(sides); i++ {
			got := render(answers[i][j], s.view)
			if meant := s.tag != ""; meant == (got == want) || (meant && answers[i][j].status != s.status) {
				t.Errorf("%v\nJava: %.1500s\n%s: %.1500s", s, want, sides[i].name, got)
				break
			}
		}
	}
	t.Logf("%d requests, of which %d are meant to differ", len(steps), differing)
}
