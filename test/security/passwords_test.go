//go:build e2e

package security

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

const plainPassword = "Zq7-hunter2"

// plainCluster is a new Connect cluster on the shared broker, with a topic for its sinks.
type plainCluster struct {
	t      *testing.T
	kafka  *testbed.Kafka
	config props
	topic  string
}

func newPlainCluster(t *testing.T) plainCluster {
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	c := plainCluster{t, kafka, testbed.SmallCluster(kafka), testbed.UniqueName("passwords")}
	must(t, kafka.CreateTopic(t.Context(), c.topic, 1, nil))
	kafka.DeleteAfter(t, append(testbed.InternalTopics(c.config), c.topic)...)
	return c
}

// discreet returns a reply's body, which must have the status and lack the password.
func (c plainCluster) discreet(status int, method, url string, body props) string {
	c.t.Helper()
	got, err := send(c.t.Context(), nil, request{method: method, url: url, body: body})
	must(c.t, err)
	if got.status != status || strings.Contains(fmt.Sprint(got), plainPassword) {
		c.t.Errorf("%s %s: want %d and no password, got %v", method, url, status, got)
	}
	return got.body
}

// expectWrites compares the records that have stored the connector, or asked for its restart, with the wanted number.
func (c plainCluster) expectWrites(want int) {
	c.t.Helper()
	records, err := c.kafka.ReadAll(c.t.Context(), c.config["config.storage.topic"], kgo.ReadUncommitted())
	must(c.t, err)
	var writes []string
	for _, record := range records {
		if strings.HasSuffix(string(record.Key), "connector-"+c.topic) {
			writes = append(writes, string(record.Value))
		}
	}
	if len(writes) != want || slices.ContainsFunc(writes, func(value string) bool { return !strings.Contains(value, plainPassword) }) {
		c.t.Errorf("want %d records, each with the password; got %q", want, writes)
	}
}

// readAndWriteBack acts as a tool does that keeps a connector's config, and then changes one key by each method.
func (c plainCluster) readAndWriteBack(url string) (shown props) {
	path := url + "/connectors/" + c.topic + "/config"
	must(c.t, json.Unmarshal([]byte(c.discreet(200, "GET", path, nil)), &shown))
	c.discreet(200, "PUT", path, shown)
	c.expectWrites(1)
	c.discreet(200, "PUT", path, shown.With(props{"errors.log.enable": "true"}))
	c.discreet(200, "PATCH", path, shown.With(props{"errors.log.enable": "false"}))
	c.expectWrites(3)
	return shown
}

func TestByDefaultNoReplyHasAPasswordAndWritingBackKeepsIt(t *testing.T) {
	t.Parallel()
	c := newPlainCluster(t)
	search, err := bed.OpenSearch(t.Context())
	must(t, err)
	forward := search.Forwarder(t)
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, got, _ := r.BasicAuth(); got != plainPassword {
			http.Error(w, "wrong password", http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(locked.Close)
	testbed.CleanUp(t, func(ctx context.Context) error { return search.DeleteIndex(ctx, c.topic) })
	w := bed.MustStartLockstep(t, c.config)
	deliver := func(key string, total int) {
		must(t, c.kafka.Produce(t.Context(), c.topic, slices.Values([]*kgo.Record{kgo.KeyStringRecord(key, `{"n":1}`)})))
		eventually(t, func(ctx context.Context) error {
			if err := w.Failed(ctx, c.topic); err != nil {
				return err
			}
			if count, err := search.Count(ctx, c.topic); count != total {
				return fmt.Errorf("the index has %d documents: %w", count, err)
			}
			return nil
		})
	}

	const class = "io.aiven.kafka.connect.opensearch.OpensearchSinkConnector"
	connector, validation := w.URL+"/connectors/"+c.topic, w.URL+"/connector-plugins/"+class+"/config/validate"
	config := props{
		"name": c.topic, "connector.class": class, "topics": c.topic,
		"connection.url": locked.URL, "connection.username": "app", "connection.password": plainPassword,
	}
	c.discreet(201, "PUT", connector+"/config", config)
	deliver("a", 1)
	for _, url := range []string{connector, connector + "/tasks", w.URL + "/connectors?expand=info&expand=status"} {
		if body := c.discreet(200, "GET", url, nil); !strings.Contains(body, `"connection.password":"[hidden]"`) {
			t.Errorf("%s: got %s", url, body)
		}
	}
	c.discreet(200, "PUT", connector+"/config", config)
	shown := c.readAndWriteBack(w.URL)
	if body := c.discreet(200, "PUT", validation, shown); !strings.Contains(body, `"error_count":0`) {
		t.Errorf("the validation of what was shown: %s", body)
	}
	c.discreet(400, "PUT", w.URL+"/connectors/copy/config", shown.With(props{"name": "copy"}))

	// The next task has only what is stored.
	w.Kill()
	must(t, w.Start(t.Context()))
	deliver("b", 2)
}

func TestAJavaLeaderGetsThePasswordAndGivesNoneAway(t *testing.T) {
	t.Parallel()
	c, dir := newPlainCluster(t), t.TempDir()
	java, err := bed.StartQuickJavaConnect(t.Context(), c.config)
	must(t, err)
	t.Cleanup(java.Kill)
	// Java's trace quotes the path that it cannot open.
	must(t, java.CreateConnector(t.Context(), testbed.Connector{Name: c.topic, Config: props{
		"connector.class": "FileStreamSink", "topics": c.topic, "file": filepath.Join(dir, "absent", "out;password="+plainPassword), "db.password": plainPassword,
	}}))
	eventually(t, func(ctx context.Context) error {
		if status, err := java.Status(ctx, c.topic); !strings.Contains(fmt.Sprint(status), plainPassword) {
			return fmt.Errorf("got %v and %w, want a trace with the password", status, err)
		}
		return nil
	})

	follower := bed.MustStartLockstep(t, c.config.With(props{"file.allowed.paths": dir}))
	for _, path := range []string{"/connectors/" + c.topic + "/status", "/connectors/" + c.topic + "/tasks/0/status", "/lockstep/overview"} {
		if body := c.discreet(200, "GET", follower.URL+path, nil); !strings.Contains(body, "password=[hidden]") {
			t.Errorf("%s: got %s", path, body)
		}
	}
	c.readAndWriteBack(follower.URL)
	// Java's answer has the trace of the task that it leaves alone.
	eventually(t, func(context.Context) error {
		if body := c.discreet(202, "POST", follower.URL+"/connectors/"+c.topic+"/restart?onlyFailed=true", nil); !strings.Contains(body, "password=[hidden]") {
			return fmt.Errorf("got %s, want a trace", body)
		}
		return nil
	})
	var stored props
	must(t, java.Do(t.Context(), "GET", "/connectors/"+c.topic+"/config", nil, &stored))
	if stored["db.password"] != plainPassword || !strings.HasSuffix(stored["file"], plainPassword) {
		t.Errorf("Java has %v", stored)
	}
}

func TestByDefaultABrowserChangesNothingUnderAnotherName(t *testing.T) {
	t.Parallel()
	c := newPlainCluster(t)
	w := bed.MustStartLockstep(t, c.config.With(props{"rest.advertised.host.name": "worker.test"}))
	for name, try := range map[string]struct {
		headers props
		want    int
	}{
		"foreign": {props{"Host": "other.test", "Origin": "http://other.test"}, 403},
		"own":     {props{"Host": "worker.test", "Origin": "http://worker.test"}, 201},
		"tool":    {props{"Host": "other.test"}, 201},
	} {
		config := props{"connector.class": "FileStreamSink", "topics": c.topic}
		got, err := send(t.Context(), nil, request{method: "PUT", url: w.URL + "/connectors/" + c.topic + name + "/config", headers: try.headers, body: config})
		if must(t, err); got.status != try.want || got.status == 403 && !strings.Contains(got.body, "rest.allowed.hosts") {
			t.Errorf("%s: got %v, want %d", name, got, try.want)
		}
	}
	c.discreet(404, "GET", w.URL+"/connectors/"+c.topic+"foreign", nil)
}
