//go:build e2e

package security

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

type worker struct {
	*testbed.Process
	*testbed.Connect
	broker *broker
	dir    string
}

func (b *broker) startWorker(t *testing.T, config props, awsSecret string) (*worker, error) {
	w := &worker{Connect: &testbed.Connect{API: testbed.API{URL: "http://" + testbed.MustFreeAddr(t)}}, broker: b, dir: t.TempDir()}
	var err error
	w.Process, err = bed.StartSecured(t.Context(), testbed.SecuredWorker{
		Config: config.With(props{"listeners": w.URL, "file.allowed.paths": w.dir}), Env: b.awsEnv(awsSecret), Ready: w.Ready,
	})
	if w.Process != nil {
		t.Cleanup(w.Kill)
	}
	return w, err
}

// Every password of these tests ends in "secret".
func (w *worker) checkLog(t *testing.T) {
	if leak := regexp.MustCompile(`.*[-+"]secret.*`).FindString(readFile(t, w.LogPath())); leak != "" {
		t.Errorf("the log has a password: %s", leak)
	}
}

func (w *worker) awaitFailure(t *testing.T, connector, want string) {
	eventually(t, func(ctx context.Context) error {
		status, err := w.Status(ctx, connector)
		if failure := status.Failure(); failure == nil || !strings.Contains(failure.Error(), want) {
			return fmt.Errorf("got %+v and %w, want a failure with %q", status, err, want)
		}
		return nil
	})
}

// pipe is a file source, a topic and a file sink.
type pipe struct {
	worker       *worker
	source, sink string
	in, out      string
	written      string
}

func (w *worker) startPipe(t *testing.T, sinkSettings props) *pipe {
	topic := testbed.UniqueName("lines")
	p := &pipe{worker: w, source: topic + "-in", sink: topic + "-out"}
	p.in, p.out = writeFile(t, filepath.Join(w.dir, p.source), ""), writeFile(t, filepath.Join(w.dir, p.sink), "")
	must(t, w.broker.CreateTopic(t.Context(), topic, 1, nil))
	for name, config := range map[string]props{
		p.source: {"connector.class": "FileStreamSource", "file": p.in, "topic": topic},
		p.sink:   sinkSettings.With(props{"connector.class": "FileStreamSink", "file": p.out, "topics": topic}),
	} {
		must(t, w.CreateConnector(t.Context(), testbed.Connector{Name: name, Config: config}))
	}
	return p
}

func (p *pipe) write(t *testing.T, line string) {
	file, err := os.OpenFile(p.in, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = fmt.Fprintln(file, line)
	must(t, errors.Join(err, file.Close()))
	p.written += line + "\n"
}

// pass writes a line, and waits until the sink's file has all that was written.
func (p *pipe) pass(t *testing.T, line string) {
	p.write(t, line)
	eventually(t, func(ctx context.Context) error {
		for _, name := range []string{p.source, p.sink} {
			if err := p.worker.Failed(ctx, name); err != nil {
				return err
			}
		}
		if got := readFile(t, p.out); got != p.written {
			return fmt.Errorf("the sink has %q, want %q", got, p.written)
		}
		return nil
	})
}
