package worker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect/internal/audit"
	"github.com/lockstep/lockstep/connect/internal/cluster"
)

func (w *testWorker) audit(args ...string) outcome {
	p, _ := newProcess(w.t)
	var out, said strings.Builder
	line := commandLine(p, append([]string{"audit", "c", "--url", w.url}, args...))
	line.SetIn(strings.NewReader(""))
	line.SetOut(&out)
	line.SetErr(&said)
	err := line.ExecuteContext(w.t.Context())
	return outcome{out.String(), said.String(), err}
}

// startLines delivers some values to a file, through a follower.
func (b *broker) startLines(config props, texts ...string) (w *testWorker, file string) {
	b.topic("in", 1)
	b.produce(values("in", 0, texts...)...)
	dir := b.t.TempDir()
	b.startWorker(props{"file.allowed.paths": dir})
	w, file = b.startWorker(props{"file.allowed.paths": dir}), filepath.Join(dir, "out")
	w.create("c", with(props{"connector.class": "FileStreamSink", "topics": "in", "file": file}, config))
	return w, file
}

func TestAnAuditPassesOnlyIfAllIsDelivered(t *testing.T) {
	b := startBroker(t)
	w, _ := b.startLines(props{"value.converter": "JsonConverter", "value.converter.schemas.enable": "false"}, "1")
	b.awaitCommitted("c", "in", 0, 1)
	passed := w.audit()
	must(t, passed.err)
	contains(t, passed.out, "topic in, partition 0: offsets 0 to 0\n")

	w.expect(202, "PUT", "/connectors/c/pause", "")
	w.awaitStates("c", "PAUSED", "PAUSED")
	b.produce(values("in", 0, "2", "{", "3")...)
	contains(t, fmt.Sprint(w.audit().err), "inconclusive: the connector has yet to deliver 3 records")

	w.expect(202, "PUT", "/connectors/c/resume", "")
	w.awaitFailure("c")
	failed := w.audit()
	must(t, equal(errors.Is(failed.err, audit.ErrFindings), true))
	contains(t, failed.out, "Task 0 has failed: Tolerance exceeded", "Not delivered yet: 2")

	must(t, w.connectors("skip", "c", "--yes").err)
	b.awaitCommitted("c", "in", 0, 4)
	contains(t, w.audit("--json").out, `"verdict": "failed"`, `"reason": "skipped"`, `"undelivered": 1`)
}

func TestARepairIsMadeOnceAndDoublesOnlyIfAllowed(t *testing.T) {
	b := startBroker(t)
	w, file := b.startLines(nil, "a", "two\nlines", "two", "", "a")
	b.awaitCommitted("c", "in", 0, 5)
	must(t, w.audit().err)
	expectFile := func(want string) {
		t.Helper()
		text, err := os.ReadFile(file)
		must(t, errors.Join(err, equal(string(text), want)))
	}

	must(t, os.WriteFile(file, []byte("a\ntwo\n\nedited\n"), 0o600))
	contains(t, w.audit("--repair", "--yes").out, "Missing: 2", "It writes 2 more only with --allow-doubles")
	expectFile("a\ntwo\n\nedited\n")

	const path = "/lockstep/connectors/c/"
	w.expect(400, "POST", path+"audit", `{"since": "soon"}`)
	request := fmt.Sprintf(`{"audit": %q, "allow_doubles": true}`, decode[cluster.AuditStatus](t, w.expect(200, "GET", path+"audit", "")).ID)
	w.expect(202, "POST", path+"repair", request)
	w.awaitErrand(cluster.ErrandDone)
	w.expect(409, "POST", path+"repair", request)
	must(t, w.audit("--repair", "--yes").err)
	expectFile("a\ntwo\n\nedited\ntwo\nlines\na\n")

	w.expect(204, "DELETE", path+"audit", "")
	contains(t, w.expect(200, "GET", path+"audit", "").body, `"none"`)
}
