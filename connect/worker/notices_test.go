package worker

import (
	"fmt"
	"net/url"
	"testing"
	"time"
)

type shownNotice struct {
	Kind, Error string
	Time        time.Time
	Counters    map[string]int64
}

// awaitNotices waits until the only connector has notices of these kinds.
func (w *testWorker) awaitNotices(kinds ...string) (notices []shownNotice) {
	w.t.Helper()
	eventually(w.t, func() error {
		notices = decode[struct {
			Connectors []struct{ Notices []shownNotice }
		}](w.t, w.expect(200, "GET", "/lockstep/overview", "")).Connectors[0].Notices
		var got []string
		for _, notice := range notices {
			got = append(got, notice.Kind)
		}
		return equal(fmt.Sprint(got), fmt.Sprint(kinds))
	})
	return notices
}

func TestRemovedRecordsAreNoticedUntilAcknowledged(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, numbers(0, 2)...)...)
	sink := &memorySink{}
	w := b.startWorker(nil, sink.plugin())
	config := with(sinkProps("in"), props{"delivery.guarantee": "at_least_once"})
	w.create("c", config)
	b.awaitCommitted("c", "in", 0, 2)
	end := 2
	// Of ten more records, the first five go while the worker is away.
	lose := func() {
		must(t, w.stop())
		b.produce(values("in", 0, numbers(end, end+10)...)...)
		must(t, b.DeleteRecords("in", 0, int64(end+5)))
		end += 10
		w = b.startWorker(nil, sink.plugin())
		b.awaitCommitted("c", "in", 0, int64(end))
	}
	const path = "/lockstep/connectors/c/notices"
	through := func(n shownNotice) string {
		return path + "?through=" + url.QueryEscape(n.Time.Format(time.RFC3339Nano))
	}

	lose()
	first := w.awaitNotices("removed_unread")[0]
	contains(t, first.Error, "removed 5 of the offsets 2 to 6 of topic in, partition 0")
	lose()
	w.expect(204, "DELETE", through(first), "")
	second := w.awaitNotices("removed_unread")[0]
	contains(t, second.Error, "removed 10 of the offsets 2 to 16")
	w.expect(400, "DELETE", path+"?through=now", "")
	w.expect(204, "DELETE", through(second), "")
	w.awaitNotices()

	// A rewind to before the start is no loss of what has been delivered.
	w.stopConnector()
	w.setOffset("c", 0)
	w.expect(202, "PUT", "/connectors/c/resume", "")
	b.awaitCommitted("c", "in", 0, int64(end))
	w.awaitNotices()

	lose()
	w.awaitNotices("removed_unread")
	w.expect(204, "DELETE", "/connectors/c", "")
	w.expect(404, "DELETE", path, "")
	w.create("c", config)
	w.awaitStates("c", "RUNNING", "RUNNING")
	w.awaitNotices()
}

func TestAStopKeepsTheLastErrorsUntilTheResume(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "1", "not JSON")...)
	sink := &memorySink{}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", with(jsonToFile, props{"connector.class": "MemorySink"}))
	trace := w.awaitFailure("c")
	w.stopConnector()
	must(t, equal(w.awaitNotices("failure")[0].Error, trace))

	must(t, w.stop())
	w = b.startWorker(nil, sink.plugin())
	w.awaitNotices("failure")
	w.expect(200, "PATCH", "/connectors/c/config", `{"errors.tolerance":"all"}`)
	w.expect(202, "PUT", "/connectors/c/resume", "")
	b.awaitCommitted("c", "in", 0, 2)
	w.awaitNotices()
	w.stopConnector()
	must(t, equal(w.awaitNotices("last_error")[0].Counters["records_skipped"], 1))

	w.expect(202, "PUT", "/connectors/c/resume", "")
	b.produce(values("in", 0, "2")...)
	b.awaitCommitted("c", "in", 0, 3)
	w.stopConnector()
	w.awaitNotices()
}
