//go:build e2e

package manage

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// An operator runs commands, and reaches the workers through proxies that can hold back a reply.
type operator struct {
	t    *testing.T
	urls map[*testbed.Worker]string
	// sprung gets the worker that has made a change, and whose reply is held back.
	sprung chan *testbed.Worker

	mu sync.Mutex
	// traps chooses among the requests, each of which is trapped once. It is nil while none is to be.
	traps   func(request string) bool
	trapped map[string]bool
}

func newOperator(t *testing.T, workers ...*testbed.Worker) *operator {
	o := &operator{t: t, urls: make(map[*testbed.Worker]string), sprung: make(chan *testbed.Worker)}
	for _, w := range workers {
		target, err := url.Parse(w.URL)
		must(t, err)
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			(&httputil.ReverseProxy{
				Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) }, Transport: &http.Transport{DisableKeepAlives: true},
				ErrorHandler: func(out http.ResponseWriter, _ *http.Request, _ error) { out.WriteHeader(http.StatusBadGateway) },
				ModifyResponse: func(res *http.Response) error {
					if res.StatusCode/100 == 2 && o.springs(r.Method+" "+w.URL+r.URL.Path+" "+string(body)) {
						o.sprung <- w
						<-r.Context().Done()
					}
					return nil
				},
			}).ServeHTTP(out, r)
		}))
		t.Cleanup(server.Close)
		o.urls[w] = server.URL
	}
	return o
}

func (o *operator) springs(request string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.traps == nil || o.trapped[request] || !o.traps(request) {
		return false
	}
	o.trapped[request] = true
	return true
}

func (o *operator) setTraps(traps func(string) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.traps, o.trapped = traps, make(map[string]bool)
}

// anyChange leaves out the requests that only ask.
func anyChange(request string) bool {
	return !strings.HasPrefix(request, "GET") && !strings.Contains(request, "/validate ") && !strings.Contains(request, "/diff ") && !strings.Contains(request, `"dry_run":true`)
}

// stepsOfAMove chooses two of them, or all in a full run.
func stepsOfAMove(request string) bool {
	return anyChange(request) && (testbed.Full() || strings.Contains(request, "/stop ") || strings.HasPrefix(request, "DELETE"))
}

func (o *operator) command(on *testbed.Worker, args ...string) (_ *exec.Cmd, output *bytes.Buffer) {
	binary, err := bed.LockstepBinary(o.t.Context())
	must(o.t, err)
	command := exec.CommandContext(o.t.Context(), binary, append([]string{"connectors", "--yes"}, args...)...)
	output = new(bytes.Buffer)
	command.Env, command.Stdout, command.Stderr = []string{"LOCKSTEP_URL=" + o.urls[on]}, output, output
	return command, output
}

// expect runs a command, which must exit with a status and say some words.
func (o *operator) expect(status int, words string, on *testbed.Worker, args ...string) string {
	o.t.Helper()
	command, output := o.command(on, args...)
	if err := command.Run(); command.ProcessState.ExitCode() != status || !strings.Contains(output.String(), words) {
		o.t.Fatalf("%s: got %v, want status %d and %q:\n%s", args, err, status, words, output)
	}
	return output.String()
}

// despiteKills sends a command SIGKILL each time that a trapped request has taken effect, calls after with that worker, and repeats the command until it succeeds.
func (o *operator) despiteKills(traps func(string) bool, after func(*testbed.Worker), on *testbed.Worker, args ...string) {
	o.t.Helper()
	o.setTraps(traps)
	defer o.setTraps(nil)
	for kills := 0; ; kills++ {
		command, output := o.command(on, args...)
		must(o.t, command.Start())
		ended := make(chan error, 1)
		go func() { ended <- command.Wait() }()
		select {
		case w := <-o.sprung:
			must(o.t, command.Process.Kill())
			<-ended
			after(w)
		case err := <-ended:
			if err != nil || kills == 0 {
				o.t.Fatalf("%s, after %d kills: %v\n%s", args, kills, err, output)
			}
			return
		}
	}
}

// write puts a connector's file into a folder. JSON is YAML too, so the name chooses the parser.
func write(t *testing.T, folder, file string, c testbed.Connector) {
	text, err := json.Marshal(c)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(folder, file), text, 0o600)))
}

func clusterOn(t *testing.T, kafka *testbed.Kafka) props {
	config := testbed.SmallCluster(kafka).With(props{"consumer.session.timeout.ms": "10000"})
	kafka.DeleteAfter(t, append(testbed.InternalTopics(config), config["offset.storage.topic"]+"-history")...)
	return config
}
