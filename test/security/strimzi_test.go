//go:build e2e

package security

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/testbed"
)

// strimziPod is a worker that is started as Strimzi's operator starts one.
type strimziPod struct {
	*worker
	metrics testbed.API
}

// serveSecrets stands in for Kubernetes' API server, and returns the variables that lead to it.
func serveSecrets(t *testing.T, secrets map[string]map[string][]byte) []string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data := secrets[strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/kafka/secrets/")]
		if data == nil || r.Header.Get("Authorization") != "Bearer account-secret" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
	}))
	t.Cleanup(server.Close)
	return []string{
		"KUBERNETES_MASTER=" + server.URL, "KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN=" + tempFile(t, "account-secret"),
		"KUBERNETES_CERTS_CA_FILE=" + tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
	}
}

func (b *broker) startStrimziPod(t *testing.T) *strimziPod {
	home, addr, metrics := t.TempDir(), testbed.MustFreeAddr(t), testbed.MustFreeAddr(t)
	p := &strimziPod{&worker{broker: b, dir: home}, testbed.API{URL: "http://" + metrics}}
	var config strings.Builder
	for line := range strings.Lines(readFile(t, "testdata/strimzi.properties")) {
		line, forEach := strings.CutPrefix(line, "EACH.")
		if config.WriteString(line); forEach {
			config.WriteString("producer." + line + "consumer." + line + "admin." + line)
		}
	}
	_, port, _ := net.SplitHostPort(addr)
	p.mount(t, "custom-config/kafka-connect.properties", strings.NewReplacer(
		"BOOTSTRAP", b.addrs["LASTING"], "CLUSTER", testbed.UniqueName("strimzi"), "KAFKA_HOME", home, "REST_PORT", port, "METRICS_ADDR", metrics,
	).Replace(config.String()))
	p.mount(t, "custom-config/log4j2.properties", "rootLogger.level=INFO\nlogger.reflections.name=org.reflections\nlogger.reflections.level=ERROR\nmonitorInterval=30\n")
	p.mount(t, "init/rack.id", "zone-a")

	b.addScramUser(t, kadm.ScramSha512, "my-user", "scram-secret")
	env := serveSecrets(t, map[string]map[string][]byte{
		"my-user": {"password": []byte("scram-secret")}, "my-connect-connect-tls-trusted-certs": {"ca.crt": []byte(readFile(t, store("ca.pem")))},
	})
	started, err := bed.StartInvocation(t.Context(), testbed.Invocation{
		Args: []string{filepath.Join(home, "kafka_connect_run.sh")}, Addr: addr,
		Env: append(env, "ADVERTISED_HOSTNAME=127.0.0.1", "KAFKA_CONNECT_JMX_EXPORTER_ENABLED=false", "STRIMZI_KAFKA_GC_LOG_ENABLED=false", "KAFKA_HEAP_OPTS=-Xms128M"),
	})
	must(t, err)
	t.Cleanup(started.Kill)
	p.Process, p.Connect = started.Process, started.Connect
	return p
}

func (p *strimziPod) mount(t *testing.T, name, text string) string {
	path := filepath.Join(p.dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	return writeFile(t, path, text)
}

// ask sends a request as the operator's client does, which offers to change to HTTP/2.
func (p *strimziPod) ask(ctx context.Context, want int, method, path string, body, reply any) error {
	var payload []byte
	if body != nil {
		payload, _ = json.Marshal(body)
	}
	req, err := http.NewRequestWithContext(ctx, method, p.URL+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Accept": {"application/json"}, "Connection": {"Upgrade, HTTP2-Settings"}, "Upgrade": {"h2c"}, "Http2-Settings": {"AAEAAEAA"}}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	switch {
	case err != nil || res.StatusCode != want:
		return fmt.Errorf("%s %s: status %d and %s, want %d: %w", method, path, res.StatusCode, text, want, err)
	case reply != nil:
		return json.Unmarshal(text, reply)
	}
	return nil
}

func (p *strimziPod) awaitState(t *testing.T, name, want string) {
	eventually(t, func(ctx context.Context) error {
		var status struct {
			Connector struct{ State string }
			Tasks     []struct{ State string }
		}
		err := p.ask(ctx, http.StatusOK, "GET", "/connectors/"+name+"/status", nil, &status)
		if status.Connector.State != want || want == "STOPPED" && len(status.Tasks) > 0 || want != "STOPPED" && (len(status.Tasks) != 1 || status.Tasks[0].State != want) {
			return fmt.Errorf("got %+v and %w, want %s", status, err, want)
		}
		return nil
	})
}

// taskStarts scrapes the metrics port.
func (p *strimziPod) taskStarts(t *testing.T) string {
	var scraped []byte
	must(t, p.metrics.Do(t.Context(), "GET", "/metrics", nil, &scraped))
	_, rest, found := strings.Cut(string(scraped), "\nkafka_connect_connect_worker_metrics_task_startup_attempts ")
	if !found || !bytes.Contains(scraped, []byte("\nkafka_connect_connector_task_metrics_status_info{")) {
		t.Fatalf("the reporter's names are missing from:\n%s", scraped)
	}
	count, _, _ := strings.Cut(rest, "\n")
	return count
}

func (b *broker) testStrimzi(t *testing.T) {
	p := b.startStrimziPod(t)
	ask := func(want int, method, path string, body, reply any) {
		t.Helper()
		must(t, p.ask(t.Context(), want, method, path, body, reply))
	}
	check := func(got, want any) {
		t.Helper()
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	ask(http.StatusOK, "GET", "/health", nil, nil)
	var plugins []struct{ Class, Type, Version string }
	ask(http.StatusOK, "GET", "/connector-plugins", nil, &plugins)
	const files = "org.apache.kafka.connect.file.FileStream"
	check(slices.ContainsFunc(plugins, func(p struct{ Class, Type, Version string }) bool { return p.Class == files+"SinkConnector" }), true)

	topic := testbed.UniqueName("lines")
	must(t, b.CreateTopic(t.Context(), topic, 1, nil))
	lines := &pipe{worker: p.worker, source: "in", sink: topic, in: p.mount(t, "in", ""), out: p.mount(t, "out", "")}
	resources := map[string]map[string]any{
		lines.source: {"connector.class": files + "SourceConnector", "tasks.max": 1, "file": lines.in, "topic": topic},
		lines.sink:   {"connector.class": files + "SinkConnector", "tasks.max": 1, "file": lines.out, "topics": topic, "connection.password": "resource-secret"},
	}
	for name, config := range resources {
		ask(http.StatusNotFound, "GET", "/connectors/"+name+"/config", nil, nil)
		ask(http.StatusCreated, "POST", "/connectors", map[string]any{"name": name, "config": config, "initial_state": "RUNNING"}, nil)
		p.awaitState(t, name, "RUNNING")
	}
	lines.pass(t, "one")

	// The operator sends a config again unless it is the same to the letter, and so one with a masked password each time.
	starts := p.taskStarts(t)
	for name, config := range resources {
		desired, actual := props{"name": name}, props{}
		for key, value := range config {
			desired[key] = strings.ReplaceAll(fmt.Sprint(value), "resource-secret", "[hidden]")
		}
		ask(http.StatusOK, "GET", "/connectors/"+name+"/config", nil, &actual)
		check(actual, desired)
		ask(http.StatusOK, "PUT", "/connectors/"+name+"/config", config, nil)
		ask(http.StatusOK, "GET", "/connectors/"+name+"/topics", nil, &map[string]map[string][]string{})
	}
	lines.pass(t, "two")
	check(p.taskStarts(t), starts)

	sink := "/connectors/" + lines.sink
	ask(http.StatusAccepted, "PUT", sink+"/pause", nil, nil)
	p.awaitState(t, lines.sink, "PAUSED")
	ask(http.StatusNoContent, "PUT", sink+"/stop", nil, nil)
	p.awaitState(t, lines.sink, "STOPPED")
	var offsets any
	ask(http.StatusOK, "GET", sink+"/offsets", nil, &offsets)
	ask(http.StatusOK, "DELETE", sink+"/offsets", nil, &props{})
	ask(http.StatusOK, "PATCH", sink+"/offsets", offsets, &props{})
	ask(http.StatusAccepted, "PUT", sink+"/resume", nil, nil)
	p.awaitState(t, lines.sink, "RUNNING")
	ask(http.StatusNoContent, "POST", sink+"/restart?includeTasks=false&onlyFailed=false", nil, nil)
	ask(http.StatusAccepted, "POST", sink+"/restart?includeTasks=true&onlyFailed=true", nil, &map[string]any{})
	ask(http.StatusNoContent, "POST", sink+"/tasks/0/restart", nil, nil)
	lines.pass(t, "three")

	var names []string
	ask(http.StatusOK, "GET", "/connectors", nil, &names)
	check(slices.Sorted(slices.Values(names)), slices.Sorted(maps.Keys(resources)))
	ask(http.StatusNoContent, "DELETE", sink, nil, nil)
	eventually(t, func(ctx context.Context) error {
		return p.ask(ctx, http.StatusNotFound, "GET", sink+"/status", nil, nil)
	})
	check(p.metrics.Do(t.Context(), "GET", "/connectors", nil, nil) != nil, true)

	p.mount(t, "custom-config/log4j2.properties", "rootLogger.level=DEBUG\n")
	eventually(t, func(ctx context.Context) error {
		var root struct{ Level string }
		if err := p.ask(ctx, http.StatusOK, "GET", "/admin/loggers/root", nil, &root); root.Level != "DEBUG" {
			return fmt.Errorf("got the level %s and %w", root.Level, err)
		}
		return nil
	})
	status, err := p.Terminate(t.Context())
	must(t, err)
	check(status, 0)
	p.checkLog(t)
	for line := range strings.Lines(readFile(t, p.LogPath())) {
		if strings.Contains(line, "No effect") && !strings.Contains(line, "plugin.path") && !strings.Contains(line, "connection.password") {
			t.Errorf("one of the operator's keys is not understood: %s", line)
		}
	}
}
