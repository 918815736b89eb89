//go:build e2e

package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// allTasks counts those of the load, and that of the paused connector.
const allTasks = sources + sinkTasks + 1

// addIdlers creates a paused sink and a stopped source with an offset.
func (c *cluster) addIdlers(w *testbed.Worker) {
	c.t.Helper()
	c.do(w, http.MethodPut, c.path("paused")+"/config", c.sink(filepath.Join(c.dir, "unread"), 1))
	c.awaitSpread(allTasks, w)
	c.do(w, http.MethodPut, c.path("paused")+"/pause", nil)
	c.do(w, http.MethodPost, "/connectors", map[string]any{"name": c.name + "-stopped", "config": c.source(0), "initial_state": "STOPPED"})
	c.moveStopped(w, 1)
}

func (c *cluster) moveStopped(w *testbed.Worker, position int) {
	c.t.Helper()
	c.do(w, http.MethodPatch, c.path("stopped")+"/offsets",
		json.RawMessage(fmt.Sprintf(`{"offsets":[{"partition":{"filename":"<é>"},"offset":{"position":%d}}]}`, position)))
}

// describe returns all that a user can see of the connectors and that the load does not change.
func (c *cluster) describe(ctx context.Context, w *testbed.Worker) (string, error) {
	var seen struct {
		Connectors map[string]struct {
			Info   any
			Status struct {
				Connector struct{ State string }
				Tasks     []struct{ State string }
			}
		}
		Offsets, Topics any
	}
	for path, into := range map[string]any{
		"/connectors?expand=info&expand=status": &seen.Connectors, c.path("stopped") + "/offsets": &seen.Offsets, c.path("sink") + "/topics": &seen.Topics,
	} {
		if err := w.Do(ctx, http.MethodGet, path, nil, into); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%+v", seen), nil
}

// snapshot returns a check that workers carry the load, and show the connectors as w does now.
func (c *cluster) snapshot(w *testbed.Worker) func(...*testbed.Worker) {
	c.t.Helper()
	c.expectOnceSince(0)
	eventually(c.t, func(ctx context.Context) error {
		paused, _ := w.Status(ctx, c.name+"-paused")
		stopped, _ := w.Status(ctx, c.name+"-stopped")
		if paused.Connector.State != "PAUSED" || len(paused.Tasks) == 0 || paused.Tasks[0].State != "PAUSED" || stopped.Connector.State != "STOPPED" {
			return fmt.Errorf("the idle connectors are %v and %v", paused, stopped)
		}
		return nil
	})
	want, err := c.describe(c.t.Context(), w)
	must(c.t, err)
	return func(workers ...*testbed.Worker) {
		c.t.Helper()
		c.awaitSpread(allTasks, workers...)
		for _, w := range workers {
			eventually(c.t, func(ctx context.Context) error {
				got, err := c.describe(ctx, w)
				if err == nil && got != want {
					err = fmt.Errorf("%s shows\n%s\nnot\n%s", idOf(w), got, want)
				}
				return err
			})
		}
		c.expectOnceSince(0)
	}
}

const openSearchSink = "io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector"

// withJavaPlugins gives the cluster's Java workers the plugins in testdata.
func (c *cluster) withJavaPlugins() {
	in, err := testbed.Install(c.t.Context())
	must(c.t, err)
	c.config["plugin.path"] = c.t.TempDir()
	classes := filepath.Join(c.config["plugin.path"], "examples")
	services := filepath.Join(classes, "META-INF", "services")
	must(c.t, os.MkdirAll(services, 0o755))
	for service, class := range map[string]string{
		"transforms.Transformation": "example.Untouched", "sink.SinkConnector": openSearchSink + "\n" + bigQuerySink, "source.SourceConnector": pubSubSource,
	} {
		must(c.t, os.WriteFile(filepath.Join(services, "org.apache.kafka.connect."+service), []byte(class), 0o644))
	}
	files, err := filepath.Glob("testdata/*.java")
	must(c.t, err)
	must(c.t, in.CompileJava(c.t.Context(), classes, files...))
}

func (c *cluster) expectRefusalToStart() {
	c.t.Helper()
	_, err := bed.StartLockstep(c.t.Context(), c.config)
	contains(c.t, fmt.Sprint(err), "cannot run these connectors", c.name+"-foreign", "example.Untouched")
}

func TestAStoppedClusterGoesToLockstepAndBack(t *testing.T) {
	testbed.NeedFull(t, "starts a Java worker twice")
	c := newCluster(t, nil)
	c.withJavaPlugins()
	java := c.startJava()
	c.connect(java)
	c.addIdlers(java)
	unchanged := c.snapshot(java)

	foreign := c.sink(filepath.Join(c.dir, "foreign"), 1).With(testbed.Properties{"transforms": "t", "transforms.t.type": "example.Untouched"})
	c.do(java, http.MethodPut, c.path("foreign")+"/config", foreign)
	c.awaitSpread(allTasks+1, java)
	c.expectRefusalToStart()
	c.stop(java)
	c.expectRefusalToStart()

	c.config["migration.force"] = "true"
	lockstep := c.startLockstep()
	eventually(t, func(ctx context.Context) error {
		status, err := lockstep.Status(ctx, c.name+"-foreign")
		if err != nil || status.Connector.State != "FAILED" {
			return fmt.Errorf("got %v, %w", status, err)
		}
		contains(t, status.Connector.Trace, "example.Untouched could not be found")
		return nil
	})
	c.expectOnceSince(0)
	c.stop(lockstep)

	// Java finds that connector as it left it.
	must(t, java.Start(t.Context()))
	eventually(t, func(ctx context.Context) error {
		status, err := java.Status(ctx, c.name+"-foreign")
		if err != nil || status.Connector.State != "RUNNING" || len(status.Tasks) == 0 || status.Tasks[0].State != "RUNNING" {
			return fmt.Errorf("got %v, %w", status, err)
		}
		return nil
	})
	c.do(java, http.MethodDelete, c.path("foreign"), nil)
	unchanged(java)
	c.stop(java)

	delete(c.config, "migration.force")
	unchanged(c.startLockstep())
}

func TestARunningClusterGoesToLockstepAndBack(t *testing.T) {
	c := newCluster(t, nil)
	c.needsAllPlugins = true
	c.withJavaPlugins()
	java := c.startJava()
	c.connect(java)
	c.addIdlers(java)
	unchanged := c.snapshot(java)

	t.Log("Lockstep follows Java")
	c.corruptConfigs()
	first := c.startLockstep()
	unchanged(java, first)
	c.workTogether(java, first)
	unchanged(java, first)

	t.Log("Lockstep alone")
	c.stop(java)
	second := c.startLockstep()
	unchanged(first, second)
	c.do(second, http.MethodPost, "/connectors", map[string]any{"name": c.name + "-own", "config": c.ownSettings(), "initial_state": "STOPPED"})
	c.do(second, http.MethodDelete, c.path("own"), nil)
	c.moveStopped(second, 2)
	unchanged = c.snapshot(second)

	t.Log("Java follows Lockstep")
	c.stop(second)
	c.corruptConfigs()
	must(t, java.Start(t.Context()))
	unchanged(first, java)
	c.workTogether(first, java)
	unchanged(first, java)

	t.Log("Java alone")
	c.stop(first)
	unchanged(java)
}

// corruptConfigs ends the config topic with a record that Java does not count. Workers that disagreed on it would rebalance for ever.
func (c *cluster) corruptConfigs() {
	garbage := []*kgo.Record{{Key: []byte("connector-garbage"), Value: []byte("{not JSON")}}
	must(c.t, c.kafka.Produce(c.t.Context(), c.config["config.storage.topic"], slices.Values(garbage)))
}

// ownSettings is a config that Java's connector would run without its guarantee. No test starts it.
func (c *cluster) ownSettings() testbed.Properties {
	return testbed.Properties{
		"connector.class": openSearchSink, "topics": c.name, "connection.url": "http://127.0.0.1:1", "delivery.guarantee": "exactly_once",
	}
}

// workTogether has each of the two workers ask the other for all that workers ask.
func (c *cluster) workTogether(leader, follower *testbed.Worker) {
	c.t.Helper()
	if c.leader(leader, follower) != leader {
		c.t.Fatal("the other worker leads")
	}
	// At least one of these is placed on the follower, which then signs its task configs.
	extras := []string{"extra0", "extra1", "extra2"}
	for _, name := range extras {
		c.do(follower, http.MethodPut, c.path(name)+"/config", c.sink(filepath.Join(c.dir, name), 2))
	}
	c.awaitSpread(allTasks+2*len(extras), leader, follower)
	for _, w := range []*testbed.Worker{leader, follower} {
		for _, name := range extras {
			c.do(w, http.MethodPost, c.path(name)+"/restart", nil)
			c.do(w, http.MethodPost, c.path(name)+"/tasks/1/restart", nil)
		}
		c.do(w, http.MethodPost, c.path("extra0")+"/restart?includeTasks=true", nil)
		if !c.java[w] {
			contains(c.t, c.refusal(w, http.MethodPut, c.path("own")+"/config", c.ownSettings()), "would ignore delivery.guarantee.")
			c.expectOnlyJavasTransforms(w)
		}
	}
	logger := "/admin/loggers/example." + testbed.UniqueName("logger")
	c.do(follower, http.MethodPut, logger+"?scope=cluster", testbed.Properties{"level": "DEBUG"})
	eventually(c.t, func(ctx context.Context) error { return leader.Do(ctx, http.MethodGet, logger, nil, nil) })

	for _, name := range extras {
		c.do(follower, http.MethodDelete, c.path(name), nil)
	}
	c.awaitSpread(allTasks, leader, follower)
}

func (c *cluster) expectOnlyJavasTransforms(w *testbed.Worker) {
	c.t.Helper()
	masked := c.sink(filepath.Join(c.dir, "masked"), 1).With(testbed.Properties{
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
		"transforms": "t", "transforms.t.type": "org.apache.kafka.connect.transforms.MaskField$Value", "transforms.t.fields": "a", "transforms.t.predicate": "p",
		"predicates": "p", "predicates.p.type": "org.apache.kafka.connect.transforms.predicates.HasHeaderKey", "predicates.p.name": "h",
	})
	c.do(w, http.MethodPost, "/connectors", map[string]any{"name": c.name + "-masked", "config": masked, "initial_state": "STOPPED"})
	path := c.path("masked") + "/config"
	contains(c.t, c.refusal(w, http.MethodPatch, path, testbed.Properties{"transforms.t.field.syntax.version": "V2"}),
		"would ignore transforms.t.field.syntax.version.")
	contains(c.t, c.refusal(w, http.MethodPatch, path, testbed.Properties{"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": "http://127.0.0.1:1"}),
		"lacks the plugin io.confluent.connect.avro.AvroConverter")
	c.do(w, http.MethodDelete, c.path("masked"), nil)
}
