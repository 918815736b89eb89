//go:build e2e

package cluster

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestCheckJudgesAJavaClusterAndLeavesItAlone(t *testing.T) {
	testbed.NeedFull(t, "starts a Java worker")
	c := newCluster(t, nil)
	c.withJavaPlugins()
	java := c.startJava()
	sink := c.sink(filepath.Join(c.dir, "checked"), 1)
	for name, config := range map[string]testbed.Properties{
		"plain, with/signs": sink.With(testbed.Properties{"flush.size": "3"}),
		"foreign":           sink.With(testbed.Properties{"transforms": "t", "transforms.t.type": "example.Untouched"}),
		"source":            {"connector.class": "FileStreamSource", "topic": c.name, "file": "${env:INPUT}"},
	} {
		c.do(java, http.MethodPost, "/connectors", map[string]any{"name": name, "config": config, "initial_state": "STOPPED"})
	}
	configTopicEnd := func() (end string) {
		must(t, c.kafka.Admin(func(admin *kadm.Client) error {
			ends, err := admin.ListEndOffsets(t.Context(), c.config["config.storage.topic"])
			end = fmt.Sprint(ends.KOffsets())
			return err
		}))
		return end
	}
	binary, err := bed.LockstepBinary(t.Context())
	must(t, err)

	before := configTopicEnd()
	out, err := exec.CommandContext(t.Context(), binary, "check", java.URL).Output()
	contains(t, fmt.Sprint(err), "exit status 1")
	contains(t, string(out), "foreign: WOULD NOT RUN", "example.Untouched could not be found",
		"plain, with/signs: runs unchanged\n", "no effect  flush.size",
		"source: runs unchanged, as far as", "exactly.once.source.support=enabled on every worker", "2 of 3 connectors")
	if after := configTopicEnd(); after != before {
		t.Errorf("the config topic went from %s to %s", before, after)
	}
}
