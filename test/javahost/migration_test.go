//go:build e2e

package javahost

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A depot is the pipeline of examples/java: a table, Debezium, and a sink into OpenSearch.
type depot struct {
	*site
	postgres *testbed.Postgres
	search   *testbed.OpenSearch
	// name takes the place of "depot" in the examples.
	name string
	// round is in each row that is written.
	round atomic.Int64
}

// openSearchPlugin returns a plugin.path with Aiven's connector, from PEER_PLUGINS, or else with a stand-in for it.
func openSearchPlugin(t *testing.T) string {
	if peer := os.Getenv("PEER_PLUGINS"); peer != "" {
		return peer
	}
	in, err := testbed.Install(t.Context())
	must(t, err)
	dir := t.TempDir()
	sources, _ := filepath.Glob("testdata/opensearch/*.java")
	must(t, in.CompileJava(t.Context(), filepath.Join(dir, "opensearch"), sources...))
	must(t, writeFiles(dir, map[string]string{
		"opensearch/META-INF/services/org.apache.kafka.connect.sink.SinkConnector": "io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector",
	}))
	return dir
}

func startPostgres(t *testing.T) *testbed.Postgres {
	postgres, err := bed.StartPostgres(t.Context())
	must(t, err)
	testbed.CleanUp(t, func(ctx context.Context) error {
		_, err := postgres.Terminate(ctx)
		return err
	})
	return postgres
}

func newDepot(t *testing.T) *depot {
	debezium, err := testbed.InstallJavaPlugin(t.Context(), "io.debezium", "debezium-connector-postgres", testbed.DebeziumVersion)
	must(t, err)
	d := &depot{site: newSite(t, props{"plugin.path": debezium + "," + openSearchPlugin(t)}), postgres: startPostgres(t), name: testbed.UniqueName("depot")}
	d.search, err = bed.OpenSearch(t.Context())
	must(t, err)
	d.kafka.DeleteAfter(t, d.name+".public.stock")
	must(t, d.kafka.CreateTopic(t.Context(), d.name+".public.stock", 2, nil))
	testbed.CleanUp(t, func(ctx context.Context) error { return d.search.DeleteIndex(ctx, d.name+"-stock") })
	_, err = d.postgres.Run(t.Context(), d.example(t, "depot.sql"))
	must(t, err)
	return d
}

func (d *depot) example(t *testing.T, file string) string {
	text, err := os.ReadFile("../../examples/java/" + file)
	must(t, err)
	return strings.NewReplacer("depot", d.name, `hostname": "postgres"`, `hostname": "127.0.0.1"`, "5432", d.postgres.Port,
		"http://opensearch:9200", d.search.URL).Replace(string(text))
}

func (s *site) startJava(t *testing.T) *testbed.Worker {
	w, err := bed.StartQuickJavaConnect(t.Context(), s.config)
	must(t, err)
	w.KillAfter(t)
	s.Worker = w
	return w
}

// write inserts, updates and deletes rows until stop is called. Most rows are never touched again, so a lost change stays lost.
func (d *depot) write(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for id, ticks := 10, time.Tick(300*time.Millisecond); ctx.Err() == nil; id += 3 {
			_, err := d.postgres.Run(context.WithoutCancel(ctx), fmt.Sprintf(`
				INSERT INTO stock SELECT n, 'round %[2]d', 0 FROM generate_series(%[1]d, %[1]d + 2) n;
				UPDATE stock SET count = count + 1 WHERE id IN (1, %[1]d - 2);
				DELETE FROM stock WHERE id = %[1]d - 3;`, id, d.round.Load()))
			if err != nil {
				t.Error(err)
				return
			}
			<-ticks
		}
	})
	stop = func() {
		cancel()
		writer.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// documents returns the index as psql prints the table.
func (d *depot) documents(ctx context.Context) (map[string]bool, error) {
	sources, err := d.search.Sources(ctx, d.name+"-stock")
	rows := make(map[string]bool, len(sources))
	for id, source := range sources {
		var row struct {
			Item  string
			Count int
		}
		if err := json.Unmarshal([]byte(source), &row); err != nil {
			return nil, err
		}
		rows[fmt.Sprintf("%s|%s|%d", id, row.Item, row.Count)] = true
	}
	return rows, err
}

// awaitFlow returns once a row that is written from now on is in the index.
func (d *depot) awaitFlow(t *testing.T, after string) {
	t.Helper()
	item := fmt.Sprintf("|round %d|", d.round.Add(1))
	testbed.Polling{Patience: 10 * time.Minute, Pace: 2 * time.Second}.Eventually(t, func(ctx context.Context) error {
		rows, err := d.documents(ctx)
		for row := range rows {
			if strings.Contains(row, item) {
				return nil
			}
		}
		source, _ := d.Status(ctx, d.name+"-from-postgres")
		sink, _ := d.Status(ctx, d.name+"-to-opensearch")
		return fmt.Errorf("nothing flows after %s (%w): the source is %+v, and the sink %+v", after, err, source, sink)
	})
	t.Log("rows flow after", after)
}

func (d *depot) awaitEqual(t *testing.T) {
	printed, err := d.postgres.Run(t.Context(), "SELECT id, item, count FROM stock")
	must(t, err)
	table := make(map[string]bool)
	for line := range strings.Lines(string(printed)) {
		table[strings.TrimSpace(line)] = true
	}
	eventually(t, func(ctx context.Context) error {
		index, err := d.documents(ctx)
		if err == nil && !maps.Equal(index, table) {
			err = fmt.Errorf("the index's %d documents differ from the table's %d rows", len(index), len(table))
		}
		return err
	})
	t.Logf("the index equals the table, with %d rows", len(table))
}

// sourcesWorker returns which of the two runs Debezium's task, and the other.
func (d *depot) sourcesWorker(t *testing.T, a, b *testbed.Worker) (owner, other *testbed.Worker) {
	if status := d.await(t, d.name+"-from-postgres", "RUNNING", 1); strings.HasSuffix(a.URL, status.Tasks[0].WorkerID) {
		return a, b
	}
	return b, a
}

func terminate(t *testing.T, w *testbed.Worker) {
	_, err := w.Terminate(t.Context())
	must(t, err)
}

func TestAClusterWithDebeziumMovesToLockstepAndBack(t *testing.T) {
	testbed.NeedFull(t, "starts six JVMs")
	d := newDepot(t)
	javas := []*testbed.Worker{d.startJava(t), d.startJava(t)}
	for _, file := range []string{"source.json", "sink.json"} {
		eventually(t, func(ctx context.Context) error {
			return d.Do(ctx, http.MethodPost, "/connectors", json.RawMessage(d.example(t, file)), nil)
		})
	}
	stopWriting := d.write(t)
	d.awaitFlow(t, "the start on Java")

	_, err := bed.StartLockstep(t.Context(), d.config)
	contains(t, fmt.Sprint(err), "cannot run these connectors", "PostgresConnector", "make java-host")

	var ours []*testbed.Worker
	for i, java := range javas {
		terminate(t, java)
		ours = append(ours, d.start(t))
		d.awaitFlow(t, fmt.Sprintf("Java worker %d was replaced", i+1))
	}
	d.awaitText(t, "/lockstep/connectors/"+d.name+"-to-opensearch/delivery", `"guarantee":"exactly_once"`)

	owner, _ := d.sourcesWorker(t, ours[0], ours[1])
	awaitGone(t, signalHost(t, owner, syscall.SIGKILL))
	d.awaitFlow(t, "the host was killed")

	owner, d.Worker = d.sourcesWorker(t, ours[0], ours[1])
	host := hostOf(t, owner, 0)
	owner.Kill()
	awaitGone(t, host)
	d.awaitFlow(t, "the worker was killed")

	last := d.Worker
	d.startJava(t)
	terminate(t, last)
	d.awaitFlow(t, "the cluster was handed back")
	stopWriting()
	d.awaitEqual(t)
}

func TestAStoppedClusterIsTakenOverAndHandedBack(t *testing.T) {
	testbed.NeedFull(t, "starts three JVMs")
	// A Java worker would not start with the broken ones.
	all, err := examplePlugins()
	must(t, err)
	sound := t.TempDir()
	must(t, os.CopyFS(filepath.Join(sound, "new"), os.DirFS(filepath.Join(all, "new"))))
	must(t, writeFiles(sound, map[string]string{"new/META-INF/services/org.apache.kafka.connect.sink.SinkConnector": "example.Lines"}))
	s := newSite(t, props{"plugin.path": sound})
	topic, folder, out := s.topic(t), counting(t.TempDir()), s.file()

	for i, start := range []func(*testing.T) *testbed.Worker{s.startJava, s.start, s.startJava} {
		last := 3 * (i + 1)
		folder.upTo(t, "a", last)
		w := start(t)
		if i == 0 {
			for name, config := range map[string]props{"source": folder.source(topic), testbed.UniqueName("sink"): javaSink(topic, out).With(shout)} {
				eventually(t, func(ctx context.Context) error {
					return s.Do(ctx, http.MethodPut, "/connectors/"+name+"/config", config, nil)
				})
			}
		}
		if got := strings.Fields(strings.ReplaceAll(awaitFile(t, out, fmt.Sprintf("A%d!\n", last)), "!", "")); !slices.Equal(got, numbered("A", last)) {
			t.Errorf("after worker %d, the file has %q", i+1, got)
		}
		terminate(t, w)
		if i == 0 {
			_, err := bed.StartLockstep(t.Context(), s.config)
			contains(t, fmt.Sprint(err), "cannot run these connectors", "example.Numbers", "make java-host")
		}
	}
}
