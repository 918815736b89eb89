//go:build e2e

package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
	"github.com/lockstep/lockstep/test/internal/destination"
)

// A site is a sink, its destination, and two clusters that can run it.
type site struct {
	*operator
	testbed.Connector
	kafka         *testbed.Kafka
	first, second *testbed.Worker
	folder        string

	keyed bool
	read  func(context.Context) ([]destination.Row, error)
	// sent has every row so far, and want those that the destination should have.
	sent, want []destination.Row
}

// narrow makes a bad record of each row whose N is above 127.
var narrow = props{"transforms": "narrow", "transforms.narrow.type": "org.apache.kafka.connect.transforms.Cast$Value", "transforms.narrow.spec": "n:int8"}

func TestEachCommandOutlastsKillsOfItselfAndItsWorker(t *testing.T) {
	t.Parallel()
	test := func(open destination.Opener, keyed bool) func(*testing.T) {
		return func(t *testing.T) {
			s := newSite(t, open, keyed)
			s.applies()
			s.pausesAndResumes()
			s.moves()
			s.redelivers()
			s.deletes()
		}
	}
	testbed.Together(t, map[string]func(*testing.T){"OpenSearch keys": test(destination.OpenSearch, true), "BigQuery append": test(destination.BigQuery, false)})
}

func newSite(t *testing.T, open destination.Opener, keyed bool) *site {
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	name := testbed.UniqueName("orders")
	must(t, kafka.CreateTopic(t.Context(), name, 2, nil))
	kafka.DeleteAfter(t, name, name+"-dead")
	d := open(t, bed, name)
	s := &site{
		Connector: testbed.Connector{Name: name, Config: d.Config.With(props{
			"topics": name, "value.converter": "org.apache.kafka.connect.json.JsonConverter", "errors.tolerance": "all",
			"errors.deadletterqueue.topic.name": name + "-dead", "errors.deadletterqueue.topic.replication.factor": "1",
		})},
		kafka: kafka, first: bed.MustStartLockstep(t, clusterOn(t, kafka)), second: bed.MustStartLockstep(t, clusterOn(t, kafka)),
		folder: t.TempDir(), keyed: keyed, read: d.Read,
	}
	s.operator = newOperator(t, s.first, s.second)
	return s
}

func (s *site) applies() {
	// Key 1 ends on a bad record, key 2 has a good one after it, and key 3 has no other.
	s.send(destination.Row{ID: 1, N: 1}, destination.Row{ID: 1, N: 1001}, destination.Row{ID: 2, N: 1002}, destination.Row{ID: 2, N: 2}, destination.Row{ID: 3, N: 1003})
	write(s.t, s.folder, "orders.yaml", testbed.Connector{Name: s.Name, Config: s.Config.With(narrow)})
	s.expect(1, "is new", s.first, "diff", s.folder)
	s.despiteKills(anyChange, s.crash, s.first, "apply", "--wait", s.folder)
	s.expect(0, "1 of 1", s.first, "diff", s.folder)
	s.expect(2, "no such file", s.first, "diff", s.folder+"/absent.json")
	s.expectRows(isNarrow)
	s.expect(0, "exactly_once", s.first, "list")
}

func isNarrow(r destination.Row) bool { return r.N <= 127 }

func (s *site) pausesAndResumes() {
	s.despiteKills(anyChange, s.crash, s.first, "pause", s.Name)
	before := s.want
	s.sendNew()
	s.expect(0, "is PAUSED", s.first, "status", s.Name)
	must(s.t, s.has(s.t.Context(), before))

	for _, command := range []string{"resume", "restart"} {
		s.despiteKills(anyChange, s.crash, s.first, command, s.Name)
		s.sendNew()
	}
	s.expectRows(isNarrow)
}

func (s *site) moves() {
	s.sendNew()
	s.despiteKills(stepsOfAMove, s.crash, s.second, "move", s.Name, "--from", s.urls[s.first])
	s.expect(1, "has no connector", s.first, "status", s.Name)
	s.expect(0, "1 of 1", s.second, "diff", s.folder)
	s.sendNew()
	s.expectRows(isNarrow)
}

// redelivers has the second cluster deliver the letters of the first.
func (s *site) redelivers() {
	write(s.t, s.folder, "orders.yaml", s.Connector)
	s.despiteKills(anyChange, s.crash, s.second, "apply", s.folder)
	s.despiteKills(anyChange, func(w *testbed.Worker) {
		s.crash(w)
		eventually(s.t, func(ctx context.Context) error {
			var errand struct{ State string }
			err := w.Do(ctx, http.MethodGet, "/lockstep/connectors/"+s.Name+"/errand", nil, &errand)
			if errand.State == "preparing" {
				return errors.New("the offsets are not moved yet")
			}
			return err
		})
		s.crash(w)
	}, s.second, "redeliver", s.Name)
	s.expectRows(func(destination.Row) bool { return true })

	if testbed.Full() {
		s.despiteKills(stepsOfAMove, s.crash, s.first, "move", s.Name, "--from", s.urls[s.second])
		s.first, s.second = s.second, s.first
	}
	s.expect(0, "has no dead letters to deliver", s.second, "redeliver", s.Name)
	s.sendNew()
	s.expectRows(func(destination.Row) bool { return true })
}

func (s *site) deletes() {
	s.despiteKills(anyChange, func(w *testbed.Worker) { must(s.t, w.Restart(s.t.Context())) }, s.second, "delete", s.Name)
	s.expect(1, "has no connector", s.second, "status", s.Name)
	must(s.t, s.has(s.t.Context(), s.want))
}

// crash sends a worker SIGKILL, while records keep coming.
func (s *site) crash(w *testbed.Worker) {
	w.Kill()
	s.sendNew()
	must(s.t, w.Start(s.t.Context()))
}

func (s *site) sendNew() {
	n := int64(len(s.sent))
	s.send(destination.Row{ID: 10 + n%7, N: n}, destination.Row{ID: 100 + n, N: n + 1})
}

func (s *site) send(rows ...destination.Row) {
	var records []*kgo.Record
	for _, r := range rows {
		records = append(records, &kgo.Record{Key: fmt.Append(nil, r.ID), Value: r.Envelope()})
	}
	must(s.t, s.kafka.Produce(s.t.Context(), s.Name, slices.Values(records)))
	s.sent = append(s.sent, rows...)
}

// expectRows waits until the destination has those of the sent rows that the config lets through, and no others.
func (s *site) expectRows(passes func(destination.Row) bool) {
	s.t.Helper()
	s.want = nil
	for _, r := range s.sent {
		if passes(r) {
			s.want = append(slices.DeleteFunc(s.want, func(earlier destination.Row) bool { return s.keyed && earlier.ID == r.ID }), r)
		}
	}
	eventually(s.t, func(ctx context.Context) error { return s.has(ctx, s.want) })
}

func (s *site) has(ctx context.Context, want []destination.Row) error {
	got, err := s.read(ctx)
	sorted := func(rows []destination.Row) []destination.Row {
		return slices.SortedFunc(slices.Values(rows), func(a, b destination.Row) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.N, b.N)) })
	}
	if got, want = sorted(got), sorted(want); err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("the destination has %v, want %v", got, want)
	}
	return err
}
