//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// codeBlocks returns the fenced blocks of a Markdown file that name this language.
func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text := repositoryFile(t, page)
	for _, match := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(string(text), -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no blocks in %q", page, language)
	}
	return blocks
}

// The commands run as they are written, but on free ports, and on binaries that are built with the tests' tags.
func TestTutorialPrintsWhatItSays(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		must(t, &testbed.MissingError{What: "curl", Remedy: "run `apt-get install curl`"})
	}
	const page = "docs/tutorial.md"
	blocks := codeBlocks(t, page, "sh")
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "bash", "-c", strings.Replace(blocks[0], "bin/", dir+"/bin/", 1))
	build.Dir = repositoryRoot
	build.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -tags="+testbed.BuildTags+" -ldflags=-s")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	script := strings.Replace(strings.Join(blocks[1:], "\n"), "devstack >", "devstack --records 10 --listen 127.0.0.1:8083 --kafka-listen 127.0.0.1:9092 "+
		"--bigquery-listen 127.0.0.1:9050 --storage-listen 127.0.0.1:9060 --gcs-listen 127.0.0.1:9070 --pubsub-listen 127.0.0.1:8085 >", 1)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-c", onFreePorts(t, script)+"wait\n")
	shell.Dir, shell.Env = dir, append(os.Environ(), "TMPDIR="+dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// A pipe would make Run wait for the background jobs of a script that has failed.
	log, err := os.Create(filepath.Join(dir, "output"))
	must(t, err)
	defer log.Close()
	shell.Stdout, shell.Stderr = log, log
	must(t, shell.Start())
	defer syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) //nolint:errcheck // Nothing is left after a success.
	failure := shell.Wait()
	output, err := os.ReadFile(log.Name())
	must(t, err)
	if failure != nil {
		t.Fatalf("%v\n%s", failure, output)
	}
	for _, promised := range codeBlocks(t, page, "") {
		if !strings.Contains("\n"+string(output), "\n"+promised) {
			t.Errorf("the output lacks:\n%s\nIt is:\n%s", promised, output)
		}
	}
}

func onFreePorts(t *testing.T, script string) string {
	t.Helper()
	free := map[string]string{}
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(script, func(addr string) string {
		if free[addr] == "" {
			free[addr] = testbed.MustFreeAddr(t)
		}
		return free[addr]
	})
}

func (c indexingCase) readmeExample() {
	_, body, _ := strings.Cut(strings.Join(codeBlocks(c.t, "README.md", "sh"), ""), "-d '")
	var config testbed.Properties
	must(c.t, json.NewDecoder(strings.NewReader(body)).Decode(&config))
	c.produce("a", `{"n":0}`, "a", `{"n":1}`)
	connector := c.run(config.With(testbed.Properties{"topics": c.topic, "connection.url": c.search.URL}))
	c.expectIndex(c.topic, map[string]string{c.topic + "+0+0": `{"n":0}`, c.topic + "+0+1": `{"n":1}`})

	var delivery struct{ Guarantee string }
	must(c.t, c.worker.Do(c.t.Context(), http.MethodGet, "/lockstep/connectors/"+connector.Name+"/delivery", nil, &delivery))
	if delivery.Guarantee != "exactly_once" {
		c.t.Errorf("the guarantee is %q", delivery.Guarantee)
	}
}
