//go:build e2e

package cluster

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestTheChangesOfADeploymentShareTransactionsButNotTheirFates(t *testing.T) {
	const sinks, rivals = 24, 6
	c := newCluster(t, testbed.Properties{"exactly.once.source.support": "enabled", "config.storage.max.message.bytes": "20000"})
	w := c.startLockstep()

	var mu sync.Mutex
	var requests sync.WaitGroup
	answers := make(map[string]int)
	create := func(kind, name, state string, extra testbed.Properties) {
		requests.Go(func() {
			status := http.StatusCreated
			config := c.sink(filepath.Join(c.dir, name), 1).With(extra)
			err := w.Do(t.Context(), http.MethodPost, "/connectors", map[string]any{"name": c.name + name, "config": config, "initial_state": state}, nil)
			if refusal, ok := errors.AsType[*testbed.StatusError](err); ok {
				status = refusal.Status
			} else if err != nil {
				t.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			answers[fmt.Sprint(kind, " ", status)]++
		})
	}
	for i := range sinks {
		create("sink", fmt.Sprint("sink", i), "RUNNING", nil)
		if i < rivals {
			create("rival", "rival", "RUNNING", nil)
			// The state is a record of its own, which fits even if the config does not.
			create("huge", fmt.Sprint("huge", i), "STOPPED", testbed.Properties{"note": strings.Repeat("x", 30_000)})
		}
	}
	requests.Wait()
	if want := map[string]int{"sink 201": sinks, "rival 201": 1, "rival 409": rivals - 1, "huge 413": rivals}; !maps.Equal(answers, want) {
		t.Fatalf("got %v, want %v", answers, want)
	}
	c.awaitSpread(sinks+1, w)

	// Each connector has had two changes: its config, and its tasks.
	keys, transactions := c.readConfigTopic()
	if t.Logf("%d transactions", transactions); transactions > sinks {
		t.Errorf("%d connectors took %d transactions", sinks+1, transactions)
	}
	if i := slices.IndexFunc(keys, func(key string) bool { return strings.Contains(key, "huge") }); i >= 0 {
		t.Errorf("a refused change has left the record %s", keys[i])
	}
}

// readConfigTopic returns the keys of its committed records, and counts its markers.
func (c *cluster) readConfigTopic() (keys []string, markers int) {
	c.t.Helper()
	records, err := c.kafka.ReadAll(c.t.Context(), c.config["config.storage.topic"], kgo.ReadCommitted())
	must(c.t, err)
	for _, r := range records {
		if r.Attrs.IsControl() {
			markers++
		} else {
			keys = append(keys, string(r.Key))
		}
	}
	return keys, markers
}
