package opensearch

import (
	"slices"
	"testing"
)

func TestFirstDeleteMakesADeletedIndexAgain(t *testing.T) {
	cluster := newCluster(t)
	s := openSink(t, cluster.URL, props{"behavior.on.null.values": "delete"})
	s.mustWrite(s.record(0, "a", `{}`))
	cluster.locked(func() { clear(cluster.indexes) })

	s.expect("retriable", s.record(1, "a", tombstone), s.record(2, "b", `{}`))
	s.mustWrite(s.record(1, "a", tombstone), s.record(2, "b", `{}`))
	cluster.expectIDs("orders", "b")
}

func TestTruncationHasItsDeletesRememberedForLonger(t *testing.T) {
	cluster := newCluster(t)
	s := openSink(t, cluster.URL, nil)
	s.mustWrite(s.record(0, "a", `{}`))
	cluster.locked(func() { cluster.requests = nil })

	s.mustWrite(truncation(1))
	cluster.locked(func() {
		if set := slices.Index(cluster.requests, "PUT /orders/_settings"); set < 0 || set > slices.Index(cluster.requests, "POST /_bulk") {
			t.Errorf("index.gc_deletes is not set before the deletes: %q", cluster.requests)
		}
	})
}
