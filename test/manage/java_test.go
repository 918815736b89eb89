//go:build e2e

package manage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A source reads a file into a topic, and a sink writes that to another file.
func TestConnectorsAreManagedOnJavaAndMovedFromThereAndBack(t *testing.T) {
	t.Parallel()
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	data, folder, topic := t.TempDir(), t.TempDir(), testbed.UniqueName("lines")
	must(t, kafka.CreateTopic(t.Context(), topic, 1, nil))
	kafka.DeleteAfter(t, topic)
	java, err := bed.StartQuickJavaConnect(t.Context(), clusterOn(t, kafka))
	must(t, err)
	java.KillAfter(t)
	lockstep := bed.MustStartLockstep(t, clusterOn(t, kafka).With(props{"file.allowed.paths": data}))
	o := newOperator(t, java, lockstep)

	in, out := filepath.Join(data, "in"), filepath.Join(data, "out")
	var lines string
	addLine := func() {
		line := fmt.Sprintf("line %d\n", strings.Count(lines, "\n"))
		file, err := os.OpenFile(in, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		must(t, err)
		_, err = file.WriteString(line)
		must(t, errors.Join(err, file.Close()))
		lines += line
	}
	expectLines := func() {
		t.Helper()
		addLine()
		eventually(t, func(context.Context) error {
			got, err := os.ReadFile(out)
			if err == nil && string(got) != lines {
				err = fmt.Errorf("the sink has written %q, want %q", got, lines)
			}
			return err
		})
	}
	const (
		files    = "org.apache.kafka.connect.file.FileStream"
		password = "hunter2-hunter2"
	)
	asText := props{"value.converter": "org.apache.kafka.connect.storage.StringConverter"}
	source := testbed.Connector{Name: topic + "-in", Config: asText.With(props{"connector.class": files + "SourceConnector", "file": in, "topic": topic})}
	sink := testbed.Connector{Name: topic + "-out", Config: asText.With(props{"connector.class": files + "SinkConnector", "file": out, "topics": topic, "db.password": password})}
	write(t, folder, "source.json", source)
	write(t, folder, "sink.yaml", testbed.Connector{Name: sink.Name, Config: sink.Config.With(props{"tasks.max": "many"})})
	addLine()

	o.expect(1, "tasks.max", java, "apply", folder)
	write(t, folder, "sink.yaml", sink)
	if said := o.expect(1, "0 of 2", java, "diff", folder); strings.Contains(said, password) {
		t.Errorf("the password is in %s", said)
	}
	o.despiteKills(anyChange, func(*testbed.Worker) {}, java, "apply", "--wait", folder)
	o.expect(0, "2 of 2", java, "diff", folder)
	o.expect(0, "1 running", java, "list")
	o.expect(1, "is not a Lockstep worker", java, "redeliver", sink.Name)
	expectLines()
	if testbed.Full() {
		for _, step := range [][2]string{{"pause", "Task 0 is PAUSED"}, {"stop", "is STOPPED"}, {"resume", "Task 0 is RUNNING"}, {"restart", "Task 0 is RUNNING"}} {
			o.expect(0, step[1], java, step[0], sink.Name)
		}
		write(t, folder, "sink.yaml", testbed.Connector{Name: sink.Name, Config: sink.Config.With(props{"file": data, "db.password": "[hidden]"})})
		o.expect(1, "has failed: org.apache.kafka", java, "apply", "--wait", folder)
		write(t, folder, "sink.yaml", sink)
		if said := o.expect(0, "Updated", java, "apply", "--wait", folder); strings.Contains(said, "db.password") {
			t.Errorf("[hidden] has taken the password's place: %s", said)
		}
		expectLines()
	}

	for _, way := range [][2]*testbed.Worker{{java, lockstep}, {lockstep, java}} {
		from, to := way[0], way[1]
		o.despiteKills(stepsOfAMove, func(*testbed.Worker) { addLine() }, to, "move", source.Name, "--from", o.urls[from], "--wait=false")
		o.expect(0, "Moved", to, "move", sink.Name, "--from", o.urls[from], "--wait=false", "--file", filepath.Join(folder, "sink.yaml"))
		expectLines()
		o.expect(0, "2 of 2", to, "diff", folder)
		o.expect(1, "0 of 2", from, "diff", folder)
	}
	o.expect(0, "Deleted", java, "delete", sink.Name)
	o.expect(1, "1 of 2", java, "diff", folder)
}
