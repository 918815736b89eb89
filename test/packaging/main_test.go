//go:build e2e

// Package packaging tests what leaves the repository: the archives, the images, the chart and the
// manifests, the module as `go install` fetches it, and the module as a plugin's author depends on it.
package packaging

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	modulePath = "github.com/lockstep/lockstep"
	patience   = 5 * time.Minute
	// kubectlPace spares the machine, since each question is a process.
	kubectlPace = 500 * time.Millisecond
)

var (
	bed        *testbed.Bed
	must       = testbed.Must
	eventually = testbed.Polling{Patience: patience}.Eventually
)

func TestMain(m *testing.M) { os.Exit(testbed.RunSuite(m, &bed)) }

func checkout(t *testing.T) string {
	root, err := filepath.Abs("../..")
	must(t, err)
	return root
}

// run returns what a command that succeeds has printed.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	command.Dir, command.Stderr = dir, t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

// runPipeline runs `worker dev` in dir, with the file source and that sink, until check passes.
func runPipeline(t *testing.T, binary, dir, sink string, check func() error) {
	t.Helper()
	rest := testbed.MustFreeAddr(t)
	kafka := testbed.MustFreeAddr(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	worker := exec.CommandContext(ctx, binary, "dev", "--listen", rest, "--kafka-listen", kafka, "examples/file-source.json", sink)
	worker.Dir, worker.Stderr = dir, t.Output()
	worker.Cancel = func() error { return worker.Process.Signal(os.Interrupt) }
	must(t, worker.Start())
	ended := make(chan struct{})
	go func() {
		_ = worker.Wait() // The outcome is in ProcessState.
		cancel()
		close(ended)
	}()
	err := testbed.WaitFor(ctx, check)
	cancel()
	if <-ended; err != nil || !worker.ProcessState.Success() {
		t.Errorf("the pipeline ended with %v, and the worker with %v", err, worker.ProcessState)
	}
}

// runFileExamples has the examples in dir copy lines.txt through Kafka.
func runFileExamples(t *testing.T, binary, dir string) {
	t.Helper()
	want, err := os.ReadFile(filepath.Join(dir, "examples", "lines.txt"))
	must(t, err)
	runPipeline(t, binary, dir, "examples/file-sink.json", func() error {
		if got, err := os.ReadFile(filepath.Join(dir, "lines.out")); err != nil || string(got) != string(want) {
			return errors.Join(err, fmt.Errorf("lines.out has %q", got))
		}
		return nil
	})
}

// besideExamples returns a new folder that has a copy of examples.
func besideExamples(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(checkout(t), "examples"))))
	return dir
}

func mustReportVersion(t *testing.T, binary, want string) {
	t.Helper()
	if got := run(t, "", binary, "version"); !strings.HasPrefix(got, want) {
		t.Errorf("the version is %q, want it to start with %q", got, want)
	}
}
