//go:build e2e

package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
	"github.com/lockstep/lockstep/internal/testbed"
)

// A site is a connector with a worker of its own, and a destination that the test reads without the audit.
type site struct {
	*pipeline
	// keyed says that a key has one row, and rewrites that a rewind changes the rows that are there.
	keyed, rewrites, doubles bool
	read                     func(context.Context) ([]orderRow, error)
	// tamper damages the destination as a person might, and afterRewind deals with what that has left.
	tamper, afterRewind func()
	// want holds the rows that it should have.
	want []orderRow

	// trap has the reply to the next write that takes effect wait until the worker is dead. That write unsets it.
	trap atomic.Bool
}

type orderRow struct {
	ID, N int
	Label string
}

const firstLabel = "é <\"\n\u2028"

func TestRepairRewindAndSkipOutlastKills(t *testing.T) {
	sinks := map[string]func(*testing.T) *site{
		"OpenSearch keys": func(t *testing.T) *site { return searchSite(t, true) },
		"BigQuery append": func(t *testing.T) *site { return querySite(t, false) },
	}
	if testbed.Full() {
		sinks["OpenSearch reconcile"] = func(t *testing.T) *site { return searchSite(t, false) }
		sinks["BigQuery MERGE"] = func(t *testing.T) *site { return querySite(t, true) }
	}
	tests := map[string]func(*testing.T){}
	for name, start := range sinks {
		tests[name] = func(t *testing.T) {
			s := start(t)
			for id := range 6 {
				s.order(t, id, id, firstLabel)
			}
			s.order(t, 0, 100, firstLabel)
			s.deliver(t)
			s.repairs(t)
			s.rewinds(t)
			s.skips(t)
		}
	}
	testbed.Together(t, tests)
}

// Documents with generated IDs and no stamp are what Java's connector leaves too.
func TestDocumentsWithoutStampsAreNotDoubledUnasked(t *testing.T) {
	t.Parallel()
	s := searchSite(t, false)
	s.configure(props{"delivery.strategy": "auto", "key.ignore.id.strategy": "none", "delivery.guarantee": "at_least_once"})
	s.order(t, 1, 1, firstLabel)
	s.deliver(t)
	s.configure(props{"delivery.strategy": "reconcile", "delivery.guarantee": "exactly_once"})
	must(t, s.worker.Do(t.Context(), http.MethodPut, "/connectors/"+s.Name+"/config", s.Config, nil))

	if got := run(t, s.command(t, "audit", s.Name, "--repair", "--yes")); got.status != 1 || !strings.Contains(got.stdout, "1 more only with --allow-doubles") {
		t.Errorf("the repair gave %+v", got)
	}
	if got := run(t, s.command(t, "connectors", "rewind", s.Name, "--to", "earliest", "--yes")); got.status != 1 || !strings.Contains(got.stderr, "up to 1 rows would be there twice") {
		t.Errorf("the rewind gave %+v", got)
	}
	s.expectRows(t)
}

func TestARepairWritesNoOlderValueOverARecordThatTodaysConfigRefuses(t *testing.T) {
	t.Parallel()
	s := searchSite(t, true)
	s.order(t, 1, 1, firstLabel)
	s.order(t, 1, 1000, firstLabel)
	s.deliver(t)
	s.configure(props{"transforms": "id,narrow", "transforms.narrow.type": "org.apache.kafka.connect.transforms.Cast$Value", "transforms.narrow.spec": "n:int8"})
	must(t, s.worker.Do(t.Context(), http.MethodPut, "/connectors/"+s.Name+"/config", s.Config, nil))

	if got := run(t, s.command(t, "audit", s.Name, "--repair", "--yes")); got.status != 1 || !strings.Contains(got.stdout, "no safe way to mend 1 finding") {
		t.Errorf("the repair gave %+v", got)
	}
	s.expectRows(t)
}

func (s *site) repairs(t *testing.T) {
	s.stop(t)
	for _, lost := range [][2]int{{7, 7}, {1, 101}, {2, 102}} {
		s.order(t, lost[0], lost[1], firstLabel)
	}
	s.lose(t)
	s.order(t, 2, 202, firstLabel)
	s.resume(t)
	s.tamper()
	if got := run(t, s.command(t, "audit", s.Name, "--repair")); got.status != 1 || !strings.Contains(got.stderr, "nothing was changed") {
		t.Fatalf("without --yes, got %+v", got)
	}
	if got := s.despiteKills(t, true, "audit", s.Name, "--repair", "--yes"); !strings.Contains(got, "Verdict: passed") {
		t.Fatal(got)
	}
	s.expectRows(t)
}

func (s *site) rewinds(t *testing.T) {
	s.configure(props{
		"transforms": strings.TrimPrefix(s.Config["transforms"]+",mask", ","), "transforms.mask.fields": "label", "transforms.mask.replacement": "masked",
		"transforms.mask.type": "org.apache.kafka.connect.transforms.MaskField$Value",
	})
	must(t, s.worker.Do(t.Context(), http.MethodPut, "/connectors/"+s.Name+"/config", s.Config, nil))
	args := []string{"connectors", "rewind", s.Name, "--to", "earliest", "--yes"}
	masked := slices.Clone(s.want)
	for i := range masked {
		masked[i].Label = "masked"
	}
	switch {
	case s.doubles:
		if got := run(t, s.command(t, args...)); got.status != 1 || !strings.Contains(got.stderr, fmt.Sprintf("up to %d rows would be there twice", len(s.want))) {
			t.Fatalf("without --allow-doubles, got %+v", got)
		}
		s.despiteKills(t, true, append(args, "--allow-doubles")...)
		s.want = append(s.want, masked...)
	case s.rewrites:
		s.despiteKills(t, true, args...)
		s.want = masked
		s.afterRewind()
	default:
		if got := run(t, s.command(t, args...)); got.status != 0 || !strings.Contains(got.stderr, "Those that the destination lacks") {
			t.Fatalf("got %+v", got)
		}
	}
	s.expectRows(t)
}

func (s *site) skips(t *testing.T) {
	s.order(t, 8, 8, "masked")
	poison := order(8, 0)
	poison.Value = []byte("not JSON")
	s.send(t, poison)
	s.order(t, 10, 10, "masked")
	eventually(t, func(ctx context.Context) error {
		status, err := s.worker.Status(ctx, s.Name)
		if err == nil && !strings.Contains(fmt.Sprint(status.Failure()), "run: worker connectors skip "+s.Name) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	if got := s.run(t, s.Name); got.status != 1 || !strings.Contains(got.stdout, "Task 0 has failed") || !strings.Contains(got.stdout, "Not delivered yet: 2") {
		t.Errorf("beside a failed task, the audit gave %+v", got)
	}
	s.despiteKills(t, false, "connectors", "skip", s.Name, "--yes")
	s.awaitCommitted(t)
	s.expectRows(t)
	if got := run(t, s.command(t, "audit", s.Name)); got.status != 1 || !strings.Contains(got.stderr, "1 record in the dead-letter queue") {
		t.Errorf("after the skip, the audit gave %+v", got)
	}
}

// order sends one, and expects its row to have that label.
func (s *site) order(t *testing.T, id, n int, label string) {
	s.send(t, order(id, n))
	s.want = append(slices.DeleteFunc(s.want, func(r orderRow) bool { return s.keyed && r.ID == id }), orderRow{id, n, label})
}

func (s *site) expectRows(t *testing.T) {
	t.Helper()
	got, err := s.read(t.Context())
	must(t, err)
	want := slices.Clone(s.want)
	for _, rows := range [][]orderRow{got, want} {
		slices.SortFunc(rows, func(a, b orderRow) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the destination has\n%#v, want\n%#v", got, want)
	}
}

func (s *site) command(t *testing.T, args ...string) *exec.Cmd {
	binary, err := bed.LockstepBinary(t.Context())
	must(t, err)
	command := exec.CommandContext(t.Context(), binary, args...)
	command.Env = append(os.Environ(), "LOCKSTEP_URL="+s.worker.URL)
	return command
}

func (s *site) lastErrand(ctx context.Context) (serial int, _ error) {
	var status struct{ Serial int }
	err := s.worker.Do(ctx, http.MethodGet, "/lockstep/connectors/"+s.Name+"/errand", nil, &status)
	return status.Serial, err
}

// despiteKills kills a command and its worker once its errand is stored, and the worker again within the errand's
// first write. It returns the output of the same command run again, which may have to join what is under way.
func (s *site) despiteKills(t *testing.T, joins bool, args ...string) string {
	t.Helper()
	before, err := s.lastErrand(t.Context())
	must(t, err)
	s.trap.Store(true)
	first := s.command(t, args...)
	var said bytes.Buffer
	first.Stderr = &said
	must(t, first.Start())
	ended := make(chan error, 1)
	go func() { ended <- first.Wait() }()
	eventually(t, func(ctx context.Context) error {
		over := len(ended) > 0
		serial, err := s.lastErrand(ctx)
		if err == nil && serial == before && over {
			return testbed.Permanent(fmt.Errorf("the command has begun no errand: %s", &said))
		} else if err == nil && serial == before {
			err = errors.New("no errand has begun")
		}
		return err
	})
	_ = first.Process.Kill() // A skip may be done.
	<-ended
	// With the trap set anew, the errand cannot end before the second command has joined it.
	s.worker.Kill()
	s.trap.Store(true)
	must(t, s.worker.Start(t.Context()))
	eventually(t, func(context.Context) error {
		if s.trap.Load() {
			return errors.New("the errand has written nothing")
		}
		return nil
	})

	var out bytes.Buffer
	second := s.command(t, args...)
	second.Stdout = &out
	stderr, err := second.StderrPipe()
	must(t, err)
	lines := bufio.NewReader(stderr)
	if joins {
		must(t, second.Start())
		if line, _ := lines.ReadString('\n'); !strings.Contains(line, "under way") {
			t.Fatalf("the repeated command says %q", line)
		}
	}
	s.worker.Kill()
	must(t, s.worker.Start(t.Context()))
	if !joins {
		must(t, second.Start())
	}
	rest, _ := io.ReadAll(lines)
	if err := second.Wait(); err != nil {
		t.Fatalf("%v: %s%s", err, &out, rest)
	}
	if serial, err := s.lastErrand(t.Context()); err != nil || serial != before+1 {
		t.Fatalf("the errands went from %d to %d: %v", before, serial, err)
	}
	return out.String()
}

// wrote is called after each write that has taken effect, with its request's context.
func (s *site) wrote(ctx context.Context) {
	if s.trap.Swap(false) {
		<-ctx.Done()
	}
}

func newSite(t *testing.T) *site {
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	c := &cluster{kafka: kafka, config: testbed.SmallCluster(kafka).With(props{"session.timeout.ms": "6000", "consumer.session.timeout.ms": "6000"})}
	kafka.DeleteAfter(t, testbed.InternalTopics(c.config)...)
	c.worker = bed.MustStartLockstep(t, c.config)
	s := &site{pipeline: c.newPipeline(t), tamper: func() {}, afterRewind: func() {}}
	kafka.DeleteAfter(t, s.Name+"-dead")
	s.configure(withSchemas, props{"errors.deadletterqueue.topic.name": s.Name + "-dead", "errors.deadletterqueue.topic.replication.factor": "1"})
	return s
}

func searchSite(t *testing.T, keyed bool) *site {
	s := newSite(t)
	search := s.useOpenSearch(t)
	forward := search.Forwarder(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		forward.ServeHTTP(reply, r)
		// The leader's removal of rows comes before the errand.
		if strings.HasSuffix(r.URL.Path, "/_bulk") && !bytes.HasPrefix(body, []byte(`{"delete"`)) {
			s.wrote(r.Context())
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })
	s.configure(props{
		"connection.url": proxy.URL, "connection.compression": "false",
		"transforms": "id", "transforms.id.type": "org.apache.kafka.connect.transforms.ExtractField$Key", "transforms.id.field": "id",
	})
	if s.keyed, s.rewrites = keyed, keyed; !keyed {
		s.configure(props{"key.ignore": "true", "delivery.strategy": "reconcile", "delivery.settle.ms": "500"})
	}
	s.read = func(ctx context.Context) (rows []orderRow, _ error) {
		err := search.Scan(ctx, s.Name, func(d testbed.Document) error {
			rows = append(rows, orderRow{})
			return json.Unmarshal(d.Source, &rows[len(rows)-1])
		})
		return rows, err
	}
	// A document that was changed by hand keeps a version above its record's, and so only a repair writes it.
	s.afterRewind = func() {
		if got := run(t, s.command(t, "audit", s.Name, "--repair", "--yes")); got.status != 0 || !regexp.MustCompile(`write [12] records`).MatchString(got.stderr) {
			t.Fatalf("after the rewind, the repair gave %+v", got)
		}
	}
	s.tamper = func() {
		index := "/" + s.Name + "-live"
		must(t, search.Scan(t.Context(), s.Name, func(d testbed.Document) error {
			var row orderRow
			switch err := json.Unmarshal(d.Source, &row); {
			case err != nil:
				return err
			case row.ID == 3:
				return search.Do(t.Context(), http.MethodPost, index+"/_update/"+d.ID, map[string]any{"doc": map[string]int{"n": -1}}, nil)
			case row.ID == 4:
				return search.Do(t.Context(), http.MethodDelete, index+"/_doc/"+d.ID, nil, nil)
			case row.ID == 5 && !keyed:
				return search.Do(t.Context(), http.MethodPost, index+"/_doc", d.Source, nil)
			}
			return nil
		}))
	}
	return s
}

func querySite(t *testing.T, keyed bool) *site {
	server, base := startBigQuery(t)
	s := newSite(t)
	s.configure(base, props{"stageIntervalMs": "100"})
	last := bqstandin.Flush
	if s.keyed, s.rewrites, s.doubles = keyed, keyed, !keyed; keyed {
		s.configure(props{"upsertEnabled": "true", "kafkaKeyFieldName": "k", "mergeIntervalMs": "100"})
		last = bqstandin.InsertJob
	}
	server.Intercept(func(ctx context.Context, op bqstandin.Op) bqstandin.Fault {
		if op.Kind == last && op.Phase == bqstandin.After && (!keyed || strings.HasPrefix(op.SQL, "MERGE")) {
			s.wrote(ctx)
		}
		return bqstandin.Fault{}
	})
	s.read = func(ctx context.Context) (rows []orderRow, _ error) {
		found, err := server.Query(ctx, "SELECT id, n, label FROM shop."+s.Name)
		text, _ := json.Marshal(found)
		err = errors.Join(err, json.Unmarshal(text, &rows))
		return rows, err
	}
	return s
}
