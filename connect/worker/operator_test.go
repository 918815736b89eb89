package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

// outcome is what a command printed as its result, what it said beside that, and how it ended.
type outcome struct {
	out, said string
	err       error
}

// operate runs `worker connectors` with args. Answers is its standard input.
func operate(t *testing.T, environ []string, answers io.Reader, args ...string) outcome {
	p, _ := newProcess(t)
	p.environ = environ
	var out, said strings.Builder
	line := commandLine(p, append([]string{"connectors"}, args...))
	line.SetIn(answers)
	line.SetOut(&out)
	line.SetErr(&said)
	err := line.ExecuteContext(t.Context())
	return outcome{out.String(), said.String(), err}
}

// connectors runs `worker connectors` on this worker, with nobody to answer a question.
func (w *testWorker) connectors(args ...string) outcome {
	return operate(w.t, []string{urlVariable + "=" + w.url}, strings.NewReader(""), args...)
}

func TestAChangeNeedsAYes(t *testing.T) {
	w := startBroker(t).startWorker(nil)
	w.expect(201, "POST", "/connectors", `{"name": "a/b", "initial_state": "STOPPED", "config": {"connector.class": "FileStreamSink", "topics": "in"}}`)
	pipe, into, err := os.Pipe()
	must(t, err)
	defer pipe.Close()
	_, err = into.WriteString("y\n")
	must(t, errors.Join(err, into.Close()))

	for _, answers := range []io.Reader{strings.NewReader(""), strings.NewReader("\n"), strings.NewReader("no\n"), pipe} {
		got := operate(t, nil, answers, "delete", "a/b", "--url", w.url)
		contains(t, fmt.Sprint(got.err, got.said), "nothing was changed", "This deletes the connector a/b")
	}
	contains(t, fmt.Sprint(w.connectors("delete", "a/b", "--yes", "--url=").err), "name a worker with --url")
	w.expect(200, "GET", "/connectors/a%2Fb", "")

	must(t, equal(operate(t, nil, strings.NewReader("Y\n"), "delete", "a/b", "--url", w.url).out, "Deleted a/b.\n"))
	w.expect(404, "GET", "/connectors/a%2Fb", "")
	again := w.connectors("delete", "a/b", "--yes", "--json")
	must(t, again.err)
	contains(t, again.out, `"deleted": false`)
}
