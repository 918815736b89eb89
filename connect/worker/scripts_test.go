package worker

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func execute(t *testing.T, environ []string, args ...string) error {
	p, _ := newProcess(t)
	p.environ = environ
	line := commandLine(p, args)
	line.SetOut(io.Discard)
	return line.ExecuteContext(t.Context())
}

func TestOtherImagesCommandsChooseTheirVariables(t *testing.T) {
	for command, want := range map[string]string{
		"/etc/confluent/docker/run":   "configuration \"group.id\"",
		"start":                       "BOOTSTRAP_SERVERS must name",
		"/docker-entrypoint.sh start": "BOOTSTRAP_SERVERS must name",
		"/bin/bash -c install":        "a shell's command",
	} {
		contains(t, fmt.Sprint(execute(t, nil, strings.Fields(command)...)), want)
	}
}

func TestHealthFindsItsWorkerAndCanWait(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= 3 {
			res.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	environ := []string{"CONNECT_LISTENERS=" + server.URL}
	contains(t, fmt.Sprint(execute(t, environ, "/etc/confluent/docker/healthcheck.sh")), "503")
	contains(t, fmt.Sprint(execute(t, environ, "health", "--wait=1ns")), "503")
	must(t, errors.Join(execute(t, nil, "health", "--wait=1h", server.URL), equal(requests.Load(), 4)))
}
