package opensearch

import (
	"slices"
	"strings"
	"testing"
	"time"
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

func TestDeleteMemoryIsRenewedEachMinuteWithOneWarning(t *testing.T) {
	for refused, warnings := range map[bool]int{false: 0, true: 1} {
		cluster := newCluster(t)
		cluster.locked(func() { cluster.settingsFixed = refused })
		s := openSink(t, cluster.URL, props{"behavior.on.null.values": "delete"})
		s.mustWrite(s.record(0, "a", `{}`))
		s.mustWrite(s.record(1, "a", tombstone))
		s.mustWrite(s.record(2, "b", tombstone))
		for _, to := range s.SinkTask.(*task).targets.known {
			to.prolonged.Store(new(time.Now().Add(-time.Minute)))
		}
		s.mustWrite(s.record(3, "c", tombstone))
		s.mustWrite(s.record(4, "d", tombstone))

		cluster.locked(func() {
			if strings.Count(strings.Join(cluster.requests, " "), "PUT /orders/_settings") != 2 {
				t.Errorf("index.gc_deletes is not set twice: %q", cluster.requests)
			}
		})
		if got := strings.Count(s.log.String(), "cannot raise"); got != warnings {
			t.Errorf("got %d warnings, want %d", got, warnings)
		}
	}
}
