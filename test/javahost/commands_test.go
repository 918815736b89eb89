//go:build e2e

package javahost

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// environ returns the variables that give a command the Java host and the site's config.
func (s *site) environ(t *testing.T) []string {
	host, err := testbed.BuildJavaHost(t.Context())
	must(t, err)
	return slices.Concat(host, s.config.Environ())
}

// invoke is [site.start] with arguments and variables of the test's own.
func (s *site) invoke(t *testing.T, args []string, environ ...string) {
	addr := cmp.Or(strings.TrimPrefix(s.config["listeners"], "http://"), testbed.MustFreeAddr(t))
	environ = slices.Concat(s.environ(t), props{"listeners": "http://" + addr}.Environ(), environ)
	w, err := bed.StartInvocation(t.Context(), testbed.Invocation{Args: args, Env: environ, Addr: addr})
	must(t, err)
	w.KillAfter(t)
	s.Worker = w
}

// command returns what a command of the worker's has printed, and its exit status.
func (s *site) command(t *testing.T, args ...string) string {
	binary, err := bed.LockstepBinary(t.Context())
	must(t, err)
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = append(os.Environ(), s.environ(t)...)
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return fmt.Sprint(string(printed), cmd.ProcessState)
}

func (s *site) connectorFile(t *testing.T, name string, config props) string {
	text, err := json.Marshal(config.With(props{"name": name}))
	must(t, err)
	path := filepath.Join(s.dir, name+".json")
	must(t, os.WriteFile(path, text, 0o600))
	return path
}

func (s *site) workerFile(t *testing.T) string {
	path := s.file()
	must(t, os.WriteFile(path, []byte(s.config.Lines()), 0o600))
	return path
}

func TestCheckJudgesJavaPlugins(t *testing.T) {
	s := newSite(t, props{"exactly.once.source.support": "enabled"})
	source := counting(s.dir).source("any")
	printed := s.command(t, "check", "--config", s.workerFile(t),
		s.connectorFile(t, "hosted", javaSink("any", s.file())),
		s.connectorFile(t, "shouting", nativeSink("any", s.file()).With(shout)),
		s.connectorFile(t, "required", source.With(props{"exactly.once.support": "required"})),
		s.connectorFile(t, "promised", source.With(props{"delivery.guarantee": "exactly_once"})),
		s.connectorFile(t, "incomplete", props{"connector.class": "example.Numbers"}))
	contains(t, printed, "hosted: runs unchanged", "at_least_once, by java.", "shouting: runs unchanged",
		"required: runs unchanged", "at_least_once, by java_transactions.", "It is met as on a Java worker",
		"delivery.guarantee: the connector writes with Java's producer", `Missing required configuration "folder"`, "exit status 1")
}

func TestAStandaloneWorkerRunsJavaPluginsAndIsAudited(t *testing.T) {
	testbed.NeedFull(t, "starts four JVMs")
	s := newSite(t, nil)
	delete(s.config, "group.id")
	s.config["offset.storage.file.filename"], s.config["listeners"] = s.file(), "http://"+testbed.MustFreeAddr(t)
	topic, folder, out := s.topic(t), counting(t.TempDir()), s.file()
	source := s.connectorFile(t, "source", folder.source(topic))
	sinkName := testbed.UniqueName("sink")
	sink := s.connectorFile(t, sinkName, nativeSink(topic, out).With(shout))

	for _, last := range []int{2, 4} {
		folder.upTo(t, "a", last)
		s.invoke(t, []string{"standalone", s.workerFile(t), source, sink})
		if got, want := awaitFile(t, out, fmt.Sprintf("A%d!\n", last)), strings.Join(numbered("A", last), "!\n")+"!\n"; got != want {
			t.Errorf("the file has %q", got)
		}
		terminate(t, s.Worker)
	}

	contains(t, s.command(t, "audit", "--config", s.workerFile(t), sink), "Judged 4 of 4", "exit status 0")
	must(t, os.WriteFile(out, []byte("A1!\nA2!\na3\nA4!\n"), 0o600))
	contains(t, s.command(t, "audit", "--config", s.workerFile(t), sink), "Missing: 1", "offset 2", "exit status 1")
}
