package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/cluster"
)

const asText = `{"value.converter": "StringConverter"}`

// startAppending has a sink that appends read JSON strings from the topic "in".
func (b *broker) startAppending(config props, texts ...string) (*testWorker, *pickySink) {
	b.topic("in", 1)
	b.produce(values("in", 0, texts...)...)
	sink := newPickySink("two-phase")
	sink.opens.Store(1) // The first task's stage would never end.
	w := b.startWorker(nil, sink.plugin())
	w.create("c", with(with(sinkProps("in"), schemalessJSON), config))
	return w, sink
}

func TestDeadLettersAreDeliveredOnceThroughTodaysConfig(t *testing.T) {
	b := startBroker(t)
	w, sink := b.startAppending(withDeadLetters, `"a"`, "{b", `"c"`, "{d")
	b.awaitCommitted("c", "in", 0, 4)
	b.produce(&kgo.Record{Topic: "dead", Value: []byte("another's"), Headers: []kgo.RecordHeader{{Key: "__connect.errors.connector.name", Value: []byte("other")}}})

	got := w.connectors("redeliver", "c")
	contains(t, fmt.Sprint(got.said, got.err), "gives connector c 2 records again", "nothing was changed")
	contains(t, fmt.Sprint(w.connectors("redeliver", "c", "--yes").err), "bad still, or have gone bad meanwhile: 2")
	must(t, equal(sink.stored(), []string{"a", "c"}))

	w.expect(200, "PATCH", "/connectors/c/config", asText)
	contains(t, w.expect(200, "GET", "/lockstep/connectors/c/redeliver", "").body, `"records":2`)
	contains(t, w.mustRun("redeliver", "c", "--yes").out, "was given again: 2")
	must(t, equal(sink.stored(), []string{"a", "c", "{b", "{d"}))

	contains(t, w.mustRun("redeliver", "c", "--yes").out, "has no dead letters to deliver")
	contains(t, w.expect(202, "POST", "/lockstep/connectors/c/redeliver", "{}").body, `"records":0`, `"serial":2`)
}

// The stop for a redelivery commits past the record, which is then never read again in the usual way.
func TestALetterWhoseRecordIsNotCommittedYetIsDeliveredToo(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a", "b")...)
	sink := newPickySink("two-phase")
	sink.batching = connect.Batching{MaxRecords: 1}
	var refused atomic.Bool
	sink.before = func(_ context.Context, batch *connect.Batch) error {
		if batch.Records[0].Origin.Offset == 1 && !refused.Swap(true) {
			return connect.RecordErrors{{Index: 0, Err: errors.New("not yet")}}
		}
		return nil
	}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", with(sinkProps("in"), withDeadLetters))
	b.consume("dead", 1)
	must(t, equal(b.committed("c", "in", 0), 0))
	w.mustRun("redeliver", "c", "--yes")
	sink.await(t, "a", "b")
}

func TestASkippedRecordIsDeliveredAgainAndOneThatGotThroughIsNot(t *testing.T) {
	b := startBroker(t)
	w, sink := b.startAppending(with(withDeadLetters, props{"errors.tolerance": "none"}), "{skipped", `"a"`, "{mended")
	w.awaitFailure("c")
	_ = w.connectors("skip", "c", "--yes") // The task fails at the next.
	eventually(t, func() error { return equal(len(b.consume("dead", 2)) >= 2 && b.committed("c", "in", 0) == 2, true) })
	w.expect(200, "PATCH", "/connectors/c/config", asText)
	b.awaitCommitted("c", "in", 0, 3)

	contains(t, w.mustRun("redeliver", "c", "--yes").out, "was given again: 1", "may have been delivered after their letters: 1")
	must(t, equal(sink.stored(), []string{"a", "{mended", "{skipped"}))

	// The one that was left out is not forgotten, and the other is not given again with it.
	contains(t, w.mustRun("redeliver", "c", "--yes").out, "may have been delivered after their letters: 1")
	contains(t, w.mustRun("redeliver", "c", "--yes", "--allow-doubles").out, "was given again: 1")
	contains(t, w.mustRun("redeliver", "c", "--yes", "--allow-doubles").out, "has no dead letters to deliver")
	must(t, equal(sink.stored(), []string{"a", "{mended", "{skipped", "{mended"}))
}

// The record gets a new letter, and the task fails before it commits. So the next task reads it again, and delivers it.
func TestALetterOfATaskThatFailedHalfWayDoublesNothing(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a", "b")...)
	sink := newPickySink("two-phase")
	sink.opens.Store(1)
	var failing, mended atomic.Bool
	sink.before = func(_ context.Context, batch *connect.Batch) error {
		switch {
		case mended.Load():
			return nil
		case !failing.Load():
			return connect.RecordErrors{{Index: 0, Err: errors.New("not yet")}, {Index: 1, Err: errors.New("not yet")}}
		case batch.Records[0].Origin.Offset == 0:
			return connect.RecordErrors{{Index: 0, Err: errors.New("not yet")}, {Index: 1, Err: connect.ErrHeldBack}}
		}
		return connect.Lasting(errors.New("the table is gone"))
	}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", with(sinkProps("in"), withDeadLetters))
	b.awaitCommitted("c", "in", 0, 2)
	failing.Store(true)
	contains(t, fmt.Sprint(w.connectors("redeliver", "c", "--yes").err), "the table is gone")
	b.consume("dead", 3)

	mended.Store(true)
	w.expect(204, "POST", "/connectors/c/tasks/0/restart", "")
	w.awaitErrand(cluster.ErrandDone)
	contains(t, w.mustRun("redeliver", "c", "--yes").out, "may have been delivered after their letters: 1")
	must(t, equal(sink.stored(), []string{"a", "b"}))
}

func TestALetterIsNotDeliveredOverARecordThatTodaysConfigDrops(t *testing.T) {
	dropping := `{"value.converter": "StringConverter", "transforms": "drop", "transforms.drop.type": "org.apache.kafka.connect.transforms.Filter",
		"transforms.drop.predicate": "marked", "predicates": "marked", "predicates.marked.name": "marked",
		"predicates.marked.type": "org.apache.kafka.connect.transforms.predicates.HasHeaderKey"}`
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(&kgo.Record{Topic: "in", Key: []byte("k"), Value: []byte("{old")}, &kgo.Record{Topic: "in", Key: []byte("other"), Value: []byte("{other")},
		&kgo.Record{Topic: "in", Key: []byte("k"), Value: []byte(`"new"`), Headers: []kgo.RecordHeader{{Key: "marked"}}})
	sink := &replacingSink{}
	w := b.startWorker(nil, connect.SinkPlugin{Class: "test.MemorySinkConnector", New: func() connect.SinkConnector { return sink }})
	w.create("c", with(with(sinkProps("in"), schemalessJSON), withDeadLetters))
	b.awaitCommitted("c", "in", 0, 3)
	w.expect(200, "PATCH", "/connectors/c/config", dropping)

	got := w.connectors("redeliver", "c", "--yes")
	contains(t, fmt.Sprint(got.out, got.err), "a later record may have set their row, or has set a part of it: 1", "cannot be delivered: 1")
	must(t, equal(sink.stored(), []string{"new", "{other"}))
}

type replacingSink struct{ memorySink }

func (*replacingSink) Strategy(connect.Guarantee) (connect.Strategy, error) {
	return connect.Strategy{Name: "keyed", Guarantee: connect.ExactlyOnce, Keyed: true}, nil
}

func TestALetterFromBeforeARewindDoublesNothing(t *testing.T) {
	for name, reread := range map[string]func(*testWorker){
		"rewind": func(w *testWorker) { w.mustRun("rewind", "c", "--to", "earliest", "--allow-doubles", "--yes") },
		"reset": func(w *testWorker) {
			w.stopConnector()
			w.expect(200, "DELETE", "/connectors/c/offsets", "")
			w.expect(202, "PUT", "/connectors/c/resume", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t)
			w, sink := b.startAppending(withDeadLetters, "{a")
			b.awaitCommitted("c", "in", 0, 1)
			w.expect(200, "PATCH", "/connectors/c/config", asText)
			reread(w)
			sink.await(t, "{a")
			b.awaitCommitted("c", "in", 0, 1)

			contains(t, w.mustRun("redeliver", "c", "--yes").out, "may have been delivered after their letters: 1")
			must(t, equal(sink.stored(), []string{"{a"}))
			w.mustRun("redeliver", "c", "--yes", "--allow-doubles")
			must(t, equal(sink.stored(), []string{"{a", "{a"}))
		})
	}
}

func TestALetterOfAnEarlierTopicBringsNoOtherRecordBack(t *testing.T) {
	b := startBroker(t)
	w, sink := b.startAppending(with(withDeadLetters, noNewTopics), "{a")
	b.awaitCommitted("c", "in", 0, 1)
	w.stopConnector()
	_, err := b.admin().DeleteTopic(t.Context(), "in")
	must(t, err)
	b.topic("in", 1)
	b.produce(values("in", 0, `"new"`)...)
	w.expect(202, "PUT", "/connectors/c/resume", "")
	sink.await(t, "new")

	got := w.connectors("redeliver", "c", "--yes")
	contains(t, fmt.Sprint(got.out, got.err), "its topics no longer have them: 1", "cannot be delivered: 1")
	must(t, equal(sink.stored(), []string{"new"}))
}
