//go:build e2e

package javahost

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A site is a cluster, and the worker that a test talks to.
type site struct {
	*testbed.Worker
	kafka  *testbed.Kafka
	config props
	dir    string
}

// newSite starts no worker.
func newSite(t *testing.T, overrides props) *site {
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	s := &site{kafka: kafka, dir: t.TempDir()}
	s.config = testbed.SmallCluster(kafka).With(testbed.QuickJavaHost()).With(props{
		"file.allowed.paths": s.dir, "value.converter": "org.apache.kafka.connect.storage.StringConverter",
		"session.timeout.ms": "30000", "task.restart.backoff.ms": "500", "scheduled.rebalance.max.delay.ms": "0",
		"heartbeat.interval.ms": "1000", "consumer.heartbeat.interval.ms": "1000", "offset.flush.interval.ms": "1000",
		// The group waits this long for the consumer of a host that was killed.
		"consumer.session.timeout.ms": "10000",
	}).With(overrides)
	if s.config["plugin.path"] == "" {
		s.config["plugin.path"], err = examplePlugins()
		must(t, err)
	}
	kafka.DeleteAfter(t, testbed.InternalTopics(s.config)...)
	return s
}

// start adds a worker with the Java host, and talks to that one from now on.
func (s *site) start(t *testing.T) *testbed.Worker {
	t.Helper()
	w, err := bed.StartWithJavaHost(t.Context(), "", s.config)
	must(t, err)
	w.KillAfter(t)
	s.Worker = w
	return w
}

func (s *site) topic(t *testing.T, values ...string) string {
	t.Helper()
	topic := testbed.UniqueName("java.host")
	must(t, s.kafka.CreateTopic(t.Context(), topic, 1, nil))
	s.kafka.DeleteAfter(t, topic)
	s.produce(t, topic, values...)
	return topic
}

func (s *site) produce(t *testing.T, topic string, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Value: []byte(value)})
	}
	must(t, s.kafka.Produce(t.Context(), topic, slices.Values(records)))
}

// consume returns a topic's committed values, up to and with the first record after which done holds.
func (s *site) consume(t *testing.T, topic string, done func([]string) bool) (values []string) {
	t.Helper()
	client, err := s.kafka.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(t, err)
	defer client.Close()
	eventually(t, func(ctx context.Context) error {
		for record := range client.PollFetches(ctx).RecordsAll() {
			values = append(values, string(record.Value))
		}
		if !done(values) {
			return fmt.Errorf("%s has %.500q", topic, values)
		}
		return nil
	})
	return values
}

func atLeast(count int) func([]string) bool {
	return func(values []string) bool { return len(values) >= count }
}

// ask returns the body of a reply that must be a success.
func (s *site) ask(t *testing.T, method, path string, body any) string {
	t.Helper()
	var reply json.RawMessage
	if method == http.MethodDelete || (body == nil && method != http.MethodGet) {
		must(t, s.Do(t.Context(), method, path, nil, nil))
		return ""
	}
	must(t, s.Do(t.Context(), method, path, body, &reply))
	return string(reply)
}

// put creates a connector, and returns its name once so many tasks run.
func (s *site) put(t *testing.T, config props, tasks int) string {
	t.Helper()
	name := testbed.UniqueName("c")
	s.ask(t, http.MethodPut, "/connectors/"+name+"/config", config)
	s.await(t, name, "RUNNING", tasks)
	return name
}

func (s *site) refusal(t *testing.T, config props) string {
	return fmt.Sprint(s.Do(t.Context(), http.MethodPut, "/connectors/"+testbed.UniqueName("refused")+"/config", config, nil))
}

// await returns the status once the connector has so many tasks, all in the state.
func (s *site) await(t *testing.T, name, state string, tasks int) (status testbed.ConnectorStatus) {
	t.Helper()
	eventually(t, func(ctx context.Context) (err error) {
		status, err = s.Status(ctx, name)
		differs := func(task testbed.InstanceStatus) bool { return task.State != state }
		if err == nil && (len(status.Tasks) != tasks || slices.ContainsFunc(status.Tasks, differs) || (tasks == 0 && differs(status.Connector))) {
			err = fmt.Errorf("%s is %+v", name, status)
		}
		return err
	})
	return status
}

// awaitText waits until the reply to a GET has all the parts.
func (s *site) awaitText(t *testing.T, path string, parts ...string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer res.Body.Close()
		body, _ := io.ReadAll(res.Body)
		return lacking(string(body), parts)
	})
}

func lacking(text string, parts []string) error {
	if i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); i >= 0 {
		return fmt.Errorf("%q is not in ...%s", parts[i], text[max(len(text)-2000, 0):])
	}
	return nil
}

// awaitFile returns a file once it has all the parts.
func awaitFile(t *testing.T, path string, parts ...string) (text string) {
	t.Helper()
	eventually(t, func(context.Context) error {
		content, _ := os.ReadFile(path)
		text = string(content)
		return lacking(text, parts)
	})
	return text
}

func (s *site) file() string { return filepath.Join(s.dir, testbed.UniqueName("file")) }

// A counting is a folder that example.Numbers reads.
type counting string

func (c counting) upTo(t *testing.T, file string, last int) {
	must(t, writeFiles(string(c), map[string]string{file: strconv.Itoa(last)}))
}

func (c counting) source(topic string) props {
	return props{"connector.class": "example.Numbers", "folder": string(c), "topic": topic, "tasks.max": "3"}
}

func numbered(prefix string, last int) (values []string) {
	for n := range last {
		values = append(values, prefix+strconv.Itoa(n+1))
	}
	return values
}

func javaSink(topic, file string) props {
	return props{"connector.class": "example.Lines", "topics": topic, "file": file}
}

func nativeSink(topic, file string) props {
	return props{"connector.class": "FileStreamSink", "topics": topic, "file": file}
}

var shout = props{"transforms": "shout", "transforms.shout.type": "example.Shout", "transforms.shout.suffix": "!"}

func deadLettersTo(topic string) props {
	return props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": topic, "errors.deadletterqueue.topic.replication.factor": "1"}
}

// hostOf returns the process ID of a worker's Java host, once it has one other than not.
func hostOf(t *testing.T, w *testbed.Worker, not int) (pid int) {
	t.Helper()
	eventually(t, func(context.Context) error {
		children := w.Children()
		if len(children) != 1 || children[0] == not {
			return fmt.Errorf("the worker's children are %v", children)
		}
		pid = children[0]
		return nil
	})
	return pid
}

// signalHost returns the process ID of the host that it has signalled.
func signalHost(t *testing.T, w *testbed.Worker, signal syscall.Signal) int {
	t.Helper()
	pid := hostOf(t, w, 0)
	must(t, syscall.Kill(pid, signal))
	return pid
}

func awaitGone(t *testing.T, pid int) {
	t.Helper()
	eventually(t, func(context.Context) error {
		// An orphan that nobody has reaped has no command line.
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(line) > 0 {
			return fmt.Errorf("the host %d still runs", pid)
		}
		return nil
	})
}
