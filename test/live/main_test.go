//go:build e2e

// Package live tests what a worker says about destinations that are missing, closed or out of
// reach: before a connector runs, through `worker check --live`, and while it does.
package live

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect/worker"
	"github.com/lockstep/lockstep/internal/builtin"
	"github.com/lockstep/lockstep/internal/testbed"
)

// patience only ends a test that would hang. No test depends on being quick.
const patience = 3 * time.Minute

// secret is in every password, and must be in no output.
const secret = "hunter2-s3cret"

type props = testbed.Properties

var (
	bed        *testbed.Bed
	must       = testbed.Must
	eventually = testbed.Polling{Patience: patience, Pace: 200 * time.Millisecond}.Eventually
)

// TestMain makes the test's binary a worker too: one that knows no host name, and so stays on loopback.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "check" || os.Args[1] == "distributed") {
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: dialDenyingResolver}
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
			_ = os.Unsetenv(name)
		}
		worker.Main(builtin.Plugins()...)
	}
	os.Exit(testbed.RunSuite(m, &bed))
}

// dialDenyingResolver returns a stream to a DNS server in memory, which answers that no name exists.
func dialDenyingResolver(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		message := make([]byte, 2)
		if _, err := io.ReadFull(server, message); err != nil {
			return
		}
		message = slices.Concat(message, make([]byte, int(message[0])<<8|int(message[1])))
		if _, err := io.ReadFull(server, message[2:]); err == nil {
			message[4], message[5] = 0x85, 0x83 // an authoritative NXDOMAIN
			_, _ = server.Write(message)
		}
	}()
	return client, nil
}

func serviceAccountKey(t *testing.T, tokenURL string) string {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	key, _ := json.Marshal(props{
		"type": "service_account", "client_email": "sink@example.com", "token_uri": tokenURL, "private_key_id": secret,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
	})
	return string(key)
}

type trial struct{ Claim, Outcome, Message string }

func (t trial) String() string { return t.Outcome + " " + t.Claim + ": " + t.Message + "\n" }

// A liveCase is a config, and patterns for trials that it must have, each as "OUTCOME CLAIM: MESSAGE".
// Every trial that does not pass must match one.
type liveCase struct {
	config props
	want   []string
}

func expect(config props, want ...string) liveCase { return liveCase{config, want} }

func saved(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// runCheck returns the standard output and the exit status of `worker check --live`.
func runCheck(t *testing.T, args ...string) (string, int) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	var out, errOut strings.Builder
	command := exec.CommandContext(t.Context(), self, append([]string{"check", "--live"}, args...)...)
	command.Stdout, command.Stderr = &out, &errOut
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	if all := out.String() + errOut.String(); strings.Contains(all, secret) {
		t.Errorf("a secret is in %s", all)
	}
	return out.String(), command.ProcessState.ExitCode()
}

// checkLive tries all configs in one run.
func checkLive(t *testing.T, cases map[string]liveCase, flags ...string) {
	t.Helper()
	args := append([]string{"--json"}, flags...)
	for name, c := range cases {
		text, _ := json.Marshal(c.config.With(props{"name": name}))
		args = append(args, saved(t, "connector.json", string(text)))
	}
	out, status := runCheck(t, args...)
	var result struct {
		Connectors []struct {
			Name   string
			Runs   bool
			Errors []struct{ Message string }
			Live   []trial
		}
	}
	if err := json.Unmarshal([]byte(out), &result); err != nil || len(result.Connectors) != len(cases) {
		t.Fatalf("status %d, %v: %s", status, err, out)
	}
	wantStatus := 0
	for _, v := range result.Connectors {
		want := cases[v.Name].want
		fails := slices.ContainsFunc(want, func(pattern string) bool { return strings.HasPrefix(pattern, "failed") })
		if fails {
			wantStatus = 1
		}
		if fault := compare(v.Live, want); fault != "" || v.Runs == fails {
			t.Errorf("%s: %s; runs: %v, errors: %v\n%v", v.Name, fault, v.Runs, v.Errors, v.Live)
		}
	}
	if status != wantStatus {
		t.Errorf("the exit status is %d, want %d", status, wantStatus)
	}
}

func compare(trials []trial, want []string) (fault string) {
	matches := func(t trial, pattern string) bool {
		return regexp.MustCompile("(?s)^" + pattern).MatchString(t.String())
	}
	for _, pattern := range want {
		if !slices.ContainsFunc(trials, func(t trial) bool { return matches(t, pattern) }) {
			return fmt.Sprintf("no trial matches %q", pattern)
		}
	}
	for _, t := range trials {
		if t.Outcome != "passed" && !slices.ContainsFunc(want, func(pattern string) bool { return matches(t, pattern) }) {
			return fmt.Sprintf("%q is not expected", t)
		}
	}
	return ""
}

// unchangedBy fails the test if the state is another after do.
func unchangedBy(t *testing.T, state func() string, do func()) {
	t.Helper()
	before := state()
	do()
	if after := state(); after != before {
		t.Errorf("the destination has changed from\n%s\nto\n%s", before, after)
	}
}
