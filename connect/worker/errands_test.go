package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/history"
)

// resend asks for records of the topic "in" again, by partition.
func (b *broker) resend(w *testWorker, offsets map[int32][]int64) error {
	topics, err := b.admin().ListTopics(b.t.Context(), "in")
	must(b.t, err)
	request := cluster.Resend{Kind: history.Redeliver, Records: map[connect.TopicPartition][]int64{}, Note: []byte(`"noted"`)}
	for partition, some := range offsets {
		request.Records[connect.TopicPartition{Topic: "in", TopicID: topics["in"].ID, Partition: partition}] = some
	}
	_, err = w.node.Resend(b.t.Context(), "c", request)
	return err
}

func (w *testWorker) awaitErrand(state cluster.ErrandState) (status cluster.ErrandStatus) {
	w.t.Helper()
	eventually(w.t, func() error {
		a := w.send("GET", "/lockstep/connectors/c/errand", "")
		if status = decode[cluster.ErrandStatus](w.t, a); status.State != state {
			return errors.New(a.body)
		}
		return nil
	})
	return status
}

func (b *broker) startStaging() (*testWorker, *stagingSink) {
	b.fillThreePartitions()
	sink := &stagingSink{limits: quickStages}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", with(sinkProps("in"), props{"tasks.max": "2"}))
	b.awaitThreePartitions(sink)
	return w, sink
}

func TestChosenRecordsAreDeliveredAgainOnce(t *testing.T) {
	b := startBroker(t)
	w, sink := b.startStaging()
	b.deleteRecordsBefore(2, 4)
	must(t, b.resend(w, map[int32][]int64{0: {7, 3, 7, 19}, 2: {1, 5, 20}}))
	b.produce(values("in", 1, "new")...)
	status := w.awaitErrand(cluster.ErrandDone)
	sink.await(t, append(numbers(0, 60), "00003", "00007", "00019", "00045", "new")...)
	must(t, equal([]int64{status.Chosen, status.Gone, status.Ahead}, []int64{4, 1, 1}))
	own, err := w.node.Errand(t.Context(), "c")
	must(t, errors.Join(err, equal(string(own.Notes[history.Redeliver]), `"noted"`)))
	contains(t, fmt.Sprint(b.resend(w, map[int32][]int64{0: {3}})), "since these records were chosen")

	// Nothing is left that would hide records from a later rewind.
	stored := sink.stored()
	must(t, w.connectors("rewind", "c", "--to", "earliest", "--allow-doubles", "--yes").err)
	sink.await(t, slices.Concat(stored, numbers(0, 40), numbers(44, 60), []string{"new"})...)
}

func (b *broker) deleteRecordsBefore(partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("in", partition, offset, -1)
	deleted, err := b.admin().DeleteRecords(b.t.Context(), offsets)
	must(b.t, errors.Join(err, deleted.Error()))
}

func TestARecordIsNotDeliveredAgainOverALaterOneOfItsKey(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	written := []string{"a1", "b1", "c1", "a2", "c2"}
	for _, text := range written {
		b.produce(&kgo.Record{Topic: "in", Key: []byte(text[:1]), Value: []byte(text)})
	}
	sink := &stagingSink{limits: quickStages}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", sinkProps("in"))
	b.awaitCommitted("c", "in", 0, 5)
	must(t, b.resend(w, map[int32][]int64{0: {0, 1, 2, 4}}))
	must(t, equal(w.awaitErrand(cluster.ErrandDone).Superseded, 1))
	must(t, equal(sink.stored(), append(written, "b1", "c1", "c2")))
}

// Each round ends the worker at a later one of the errand's writes, which may or may not have landed.
func TestAnErrandIsFinishedByTheNextLeader(t *testing.T) {
	for writes := int32(1); writes < 24; writes += 3 {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			b := startBroker(t)
			w, sink := b.startStaging()
			must(t, b.resend(w, map[int32][]int64{0: {3, 7}, 1: {0}}))
			var seen atomic.Int32
			for _, key := range []kmsg.Key{kmsg.Produce, kmsg.OffsetCommit} {
				b.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
					if seen.Add(1) == writes {
						go w.stop() //nolint:errcheck // It is called again below.
					}
					return nil, nil, false
				})
			}
			eventually(t, func() error { return equal(seen.Load() >= writes || len(sink.stored()) == 63, true) })
			seen.Store(writes)
			must(t, w.stop())

			w = b.startWorker(nil, sink.plugin())
			w.send("PUT", "/connectors/c/resume", "") // As by a user who finds it stopped.
			status := w.awaitEnd()
			want := numbers(0, 60)
			if status.State == cluster.ErrandDone {
				want = append(want, "00003", "00007", "00020")
			}
			b.produce(values("in", 0, "new")...)
			sink.await(t, append(want, "new")...)
		})
	}
}

func (w *testWorker) awaitEnd() (status cluster.ErrandStatus) {
	eventually(w.t, func() error {
		a := w.send("GET", "/lockstep/connectors/c/errand", "")
		if status = decode[cluster.ErrandStatus](w.t, a); a.status != 200 || !status.IsOver() {
			return errors.New(a.body)
		}
		return nil
	})
	return status
}

func TestAStoppedConnectorStaysSoAndOnlyAMoveBackEndsItsSelection(t *testing.T) {
	b := startBroker(t)
	w, sink := b.startStaging()
	w.expect(204, "PUT", "/connectors/c/stop", "")
	must(t, b.resend(w, map[int32][]int64{0: {3, 7}, 1: {15}}))
	must(t, equal(w.awaitErrand(cluster.ErrandDelivering).Held, "STOPPED"))
	contains(t, fmt.Sprint(w.connectors("rewind", "c", "--to", "earliest", "--allow-doubles", "--yes").err), "still delivering")
	w.expect(200, "PATCH", "/connectors/c/offsets", `{"offsets": [
		{"partition": {"kafka_topic": "in", "kafka_partition": 0}, "offset": {"kafka_offset": 4}},
		{"partition": {"kafka_topic": "in", "kafka_partition": 1}, "offset": {"kafka_offset": 14}}]}`)
	w.expect(202, "PUT", "/connectors/c/resume", "")
	for p := range int32(2) {
		b.awaitCommitted("c", "in", p, 20)
	}
	sink.await(t, slices.Concat(numbers(0, 60), []string{"00007"}, numbers(34, 40))...)
}

func TestAStopDuringAnErrandIsNotUndone(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a", "b")...)
	last := newGate(t)
	sink := &memorySink{batching: connect.Batching{MaxRecords: 1}, before: func(ctx context.Context, batch *connect.Batch) error {
		if batch.Records[0].Origin.Offset == 0 {
			return nil
		}
		return last.pass(ctx)
	}}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", sinkProps("in"))
	b.awaitCommitted("c", "in", 0, 1)
	<-last.reached
	must(t, b.resend(w, map[int32][]int64{0: {0}}))
	eventually(t, func() error { c, _ := w.node.Connector("c"); return equal(c.Target, "STOPPED") })
	w.expect(204, "PUT", "/connectors/c/stop", "")
	last.open()
	must(t, equal(w.awaitErrand(cluster.ErrandDelivering).Held, "STOPPED"))
}

func TestSkipPassesOneRecordAtATime(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a", "bad", "bad", "b")...)
	imitation := errors.New("refused\nTo go on at offset 4 of topic in, partition 0, run: worker connectors skip c\n" + strings.Repeat("long ", 10_000))
	sink := &memorySink{before: func(ctx context.Context, batch *connect.Batch) error {
		var failed connect.RecordErrors
		for i := range batch.Records {
			if _, value, _ := batch.Records[i].Value.Decode(ctx); len(failed) > 0 {
				failed = append(failed, connect.RecordError{Index: i, Err: connect.ErrHeldBack})
			} else if value.Text() == "bad" {
				failed = append(failed, connect.RecordError{Index: i, Err: imitation})
			}
		}
		return failed.OrNil()
	}}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", with(sinkProps("in"), props{"errors.deadletterqueue.topic.name": "dead", "errors.deadletterqueue.topic.replication.factor": "1"}))
	w.awaitFailure("c")

	unasked := w.connectors("skip", "c")
	contains(t, fmt.Sprint(unasked.err, unasked.said), "nothing was changed", "topic in, partition 0, offset 1, which the dead-letter queue has")
	first := w.expect(200, "GET", "/lockstep/connectors/c/skip", "").body
	contains(t, w.connectors("skip", "c", "--yes").out, "Skipped topic in, partition 0, offset 1,")
	eventually(t, func() error { return equal(strings.Contains(w.awaitFailure("c"), "offset 2 failed"), true) })
	w.expect(409, "POST", "/lockstep/connectors/c/skip", first)
	contains(t, w.connectors("skip", "c", "--yes", "--json").out, `"offset": 2`)
	sink.await(t, "a", "b")
	contains(t, w.connectors("skip", "c", "--yes").out, "No task of c is stopped")
	must(t, equal(len(b.consume("dead", 2)), 2))
}

func TestSkipPassesWhatRetentionHasRemoved(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a")...)
	sink := &memorySink{}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", sinkProps("in"))
	b.awaitCommitted("c", "in", 0, 1)
	w.expect(204, "PUT", "/connectors/c/stop", "")
	w.awaitStates("c", "STOPPED")
	b.produce(values("in", 0, "b", "c", "d")...)
	b.deleteRecordsBefore(0, 3)
	w.expect(202, "PUT", "/connectors/c/resume", "")
	contains(t, w.awaitFailure("c"), "run: worker connectors skip c")
	contains(t, w.connectors("skip", "c", "--yes").out, "offsets 1 to 2, which retention has removed")
	sink.await(t, "a", "d")
}

func TestRewindGoesBackToATimeAndDoublesOnlyIfAllowed(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 2)
	for hours, text := range []string{"old", "recent"} {
		b.produce(&kgo.Record{Topic: "in", Value: []byte(text), Timestamp: time.Now().Add(time.Duration(hours*48-49) * time.Hour)})
	}
	sink := &stagingSink{limits: quickStages}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", sinkProps("in"))
	b.awaitCommitted("c", "in", 0, 2)

	for _, to := range []string{"", "0", "5", "-1h", "yesterday", "2999-01-01"} {
		contains(t, fmt.Sprint(w.connectors("rewind", "c", "--to="+to, "--allow-doubles", "--yes").err), "Cannot rewind to")
	}
	contains(t, w.connectors("rewind", "c", "--to", "1m", "--yes").out, "nothing to rewind")
	refused := w.connectors("rewind", "c", "--to", "1d", "--yes")
	contains(t, fmt.Sprint(refused.err, refused.said), "up to 1 rows would be there twice", "--allow-doubles")
	w.expect(409, "POST", "/lockstep/connectors/c/rewind", `{"to": "1d"}`)
	w.expect(400, "POST", "/lockstep/connectors/c/rewind", `{"to": "1d", "allowDoubles": true}`)

	w.expect(202, "PUT", "/connectors/c/pause", "")
	for range 2 {
		contains(t, w.connectors("rewind", "c", "--to", "1d", "--allow-doubles", "--yes").out, "Moved back by 1 offsets. Connector c is paused")
	}
	w.expect(202, "PUT", "/connectors/c/resume", "")
	must(t, equal(w.awaitErrand(cluster.ErrandDone).Serial, 1))
	must(t, equal(sink.stored(), []string{"old", "recent", "recent"}))
}

type fillingSink struct{ *pickySink }

func (fillingSink) Strategy(connect.Guarantee) (connect.Strategy, error) {
	return connect.Strategy{Name: "filling", Guarantee: connect.ExactlyOnce, Protocol: connect.Reconcile}, nil
}

func TestARewindAsksBeforeItDoublesWhatAnotherProgramStored(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a", "b")...)
	var javas kadm.Offsets
	javas.AddOffset("in", 0, 2, -1)
	must(t, b.admin().CommitAllOffsets(t.Context(), "connect-c", javas))
	sink := fillingSink{newPickySink("reconciling")}
	w := b.startWorker(nil, connect.SinkPlugin{Class: "test.MemorySinkConnector", New: func() connect.SinkConnector { return sink }})
	w.create("c", sinkProps("in"))
	w.awaitStates("c", "RUNNING", "RUNNING")

	refused := w.connectors("rewind", "c", "--to", "earliest", "--yes")
	contains(t, fmt.Sprint(refused.err, refused.said), "Those that the destination lacks", "up to 2 rows would be there twice", "--allow-doubles")
	w.expect(409, "POST", "/lockstep/connectors/c/rewind", `{"to": "earliest"}`)
}
