//go:build e2e

package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// countingProxy counts the requests to OpenSearch.
type countingProxy struct {
	bulks, refreshes, searches atomic.Int64
	// While holds is set, a bulk takes effect and gets no reply. Held counts those.
	holds atomic.Bool
	held  atomic.Int64
}

func (c *countingProxy) start(t *testing.T, proxy http.Handler) string {
	counters := map[string]*atomic.Int64{"_bulk": &c.bulks, "_refresh": &c.refreshes, "_search": &c.searches}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counter := counters[path.Base(r.URL.Path)]
		if counter != nil {
			counter.Add(1)
		}
		if counter != &c.bulks || !c.holds.Load() {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		c.held.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func TestReconcileMakesFewRequestsForManyPartitions(t *testing.T) {
	t.Parallel()
	count := 250
	if testbed.Full() {
		count = 2000
	}
	p := newPipeline(t, int32(count), props{
		"key.ignore": "true", "delivery.strategy": "reconcile", "batch.size": "250", "linger.ms": "500",
		"delivery.settle.ms": "1000", "delivery.watch.ms": "1000",
	})
	var proxy countingProxy
	p.connector.Config["connection.url"] = proxy.start(t, p.search.Forwarder(t))
	var y tally
	produce := func() {
		records := make([]*kgo.Record, count)
		for i := range records {
			records[i] = &kgo.Record{Topic: p.topic, Partition: int32(i), Value: fmt.Appendf(nil, `{"n":%d}`, len(y.fates))}
			y.fates = append(y.fates, due)
		}
		p.produce(t, records...)
	}
	expectFew := func(step string) {
		bulks, refreshes, searches := proxy.bulks.Swap(0), proxy.refreshes.Swap(0), proxy.searches.Swap(0)
		t.Logf("%s: %d bulks, %d refreshes, %d searches", step, bulks, refreshes, searches)
		if refreshes == 0 || refreshes+searches > int64(count/4) {
			t.Errorf("%s takes %d refreshes and %d searches for %d partitions", step, refreshes, searches, count)
		}
	}

	produce()
	p.deploy(t, p.worker, nil)
	p.await(t, p.worker, p.committed)
	expectFew("the first start")

	proxy.holds.Store(true)
	produce()
	eventually(t, func(context.Context) error {
		if proxy.held.Load() == 0 {
			return errors.New("no bulk is held")
		}
		return nil
	})
	p.worker.Kill()
	proxy.holds.Store(false)
	produce()
	must(t, p.worker.Start(t.Context()))
	p.await(t, p.worker, p.committed)
	// One refresh is for all looks, and the next for a sweep.
	p.await(t, p.worker, func(context.Context) error {
		if proxy.refreshes.Load() < 2 {
			return errors.New("no sweep has begun")
		}
		return nil
	})
	p.mustBeExact(t, &y, p.topic)
	if p.counter(t, "duplicates_avoided") == 0 {
		t.Error("no look has found a record")
	}
	expectFew("the recovery")
}
