//go:build e2e

package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A crash and a new leader epoch count as a loss, and the edit's version is among the offsets that may have been lost.
func editAfterAssumedLoss(t *testing.T) {
	broker, err := bed.StartKafka(t.Context(), testbed.AnyPort)
	must(t, err)
	t.Cleanup(broker.Kill)
	p := newPipelineOn(t, broker.Kafka, 1, props{"consumer.override.session.timeout.ms": "10000"})
	p.produce(t, keyed("k", `{"n":0}`))
	p.deploy(t, p.worker, nil)
	p.await(t, p.worker, p.committed)

	p.worker.Kill()
	p.change(t, http.MethodPut, p.topic+"/_doc/k?version_type=external&version=1000000", `{"n":-1}`)
	p.produce(t, keyed("k", `{"n":1}`))
	broker.Kill()
	must(t, broker.Start(t.Context()))
	p.worker = bed.MustStartLockstep(t, p.workerConfig)
	p.expectRecovery(t, p.topic, map[string]string{"k": `{"n":1}`})
}

func lateWriteAfterDelete(t *testing.T) {
	p := newPipeline(t, 1, props{"behavior.on.null.values": "delete"})
	p.produce(t, keyed("k", `{"n":0}`), keyed("k", ""))
	p.deploy(t, p.worker, nil)
	p.expectDocuments(t, p.topic, nil)
	p.expectDeleteMemory(t, "10m")

	if testbed.Full() {
		writeLate := func(ctx context.Context, index string) error {
			p.change(t, http.MethodPost, index+"/_refresh", "")
			return p.search.Do(ctx, http.MethodPut, "/"+index+"/_doc/k?version_type=external&version=0", json.RawMessage(`{}`), nil)
		}
		// The control shows when an index with the default has forgotten a delete.
		control := p.topic + "-control"
		p.change(t, http.MethodPut, control+"/_doc/k", `{}`)
		p.change(t, http.MethodDelete, control+"/_doc/k", "")
		eventually(t, func(ctx context.Context) error { return writeLate(ctx, control) })
		if refusal, ok := errors.AsType[*testbed.StatusError](writeLate(t.Context(), p.topic)); !ok || refusal.Status != http.StatusConflict {
			t.Errorf("the late write was not refused as a conflict: %v", refusal)
		}
	}

	p.change(t, http.MethodPut, p.topic+"/_settings", `{"gc_deletes":"90s"}`)
	p.request(t, http.MethodPost, "/tasks/0/restart")
	p.produce(t, keyed("k", ""))
	p.expectDocuments(t, p.topic, nil)
	p.expectDeleteMemory(t, "90s")
}

func (p *pipeline) expectDeleteMemory(t *testing.T, want string) {
	t.Helper()
	var indexes map[string]struct{ Settings map[string]any }
	must(t, p.search.Do(t.Context(), http.MethodGet, "/"+p.topic+"/_settings?flat_settings=true", nil, &indexes))
	if got := indexes[p.topic].Settings["index.gc_deletes"]; got != want {
		t.Errorf("index.gc_deletes is %v, want %s", got, want)
	}
}
