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

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/connect"
)

// pickySink is a destination of any protocol that refuses some values. Its memorySink holds what is visible.
type pickySink struct {
	stagingSink
	protocol string
	// next holds a fenced destination's positions.
	next  [2]int64
	opens atomic.Int32
}

var protocols = []string{"repeatable", "two-phase", "reconciling", "fenced"}

func newPickySink(protocol string) *pickySink {
	s := &pickySink{protocol: protocol}
	s.batching = connect.Batching{MaxRecords: 8, Concurrency: 3}
	return s
}

func (s *pickySink) plugin() connect.Plugin {
	return connect.SinkPlugin{Class: "test.MemorySinkConnector", New: func() connect.SinkConnector { return s }}
}

func (s *pickySink) Open(context.Context, connect.SinkEnv) (connect.SinkTask, error) {
	switch s.protocol {
	case "two-phase":
		return pickyStages{&stagingTask{stagingSink: &s.stagingSink}, s.opens.Add(1) == 1}, nil
	case "reconciling":
		return pickyReconciler{s}, nil
	case "fenced":
		return pickyFence{s}, nil
	}
	return pickyRepeater{s}, nil
}

func pickyText(ctx context.Context, r *connect.Record) (string, error) {
	_, value, err := r.Value.Decode(ctx)
	if err != nil {
		return "", err
	}
	switch text := strings.Clone(value.Text()); {
	case strings.HasPrefix(text, "refused"):
		return "", errors.New("the destination's reason")
	case text == "lasting":
		return "", connect.Lasting(errors.New("the destination's reason"))
	default:
		return text, nil
	}
}

// sift gives each good record to store, also those behind a bad one.
func (s *memorySink) sift(ctx context.Context, batch *connect.Batch, store func(text string)) error {
	if s.before != nil {
		if err := s.before(ctx, batch); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var failed connect.RecordErrors
	for i := range batch.Records {
		if text, err := pickyText(ctx, &batch.Records[i]); err != nil {
			failed = append(failed, connect.RecordError{Index: i, Err: err})
		} else {
			store(text)
		}
	}
	return failed.OrNil()
}

type pickyRepeater struct{ *pickySink }

func (t pickyRepeater) Write(ctx context.Context, batch *connect.Batch) error {
	return t.sift(ctx, batch, func(text string) {
		if !slices.Contains(t.texts, text) {
			t.texts = append(t.texts, text)
		}
	})
}

type pickyStages struct {
	*stagingTask
	first bool
}

// Staging lets nothing but its failure end the first task's stage.
func (t pickyStages) Staging() connect.Staging {
	if t.first {
		return connect.Staging{Interval: time.Hour}
	}
	return quickStages
}

func (t pickyStages) Write(ctx context.Context, batch *connect.Batch) error {
	return t.sift(ctx, batch, func(text string) { t.staged = append(t.staged, text) })
}

type pickyReconciler struct{ *pickySink }

func (t pickyReconciler) Write(ctx context.Context, batch *connect.Batch) error {
	return t.sift(ctx, batch, func(text string) { t.texts = append(t.texts, text) })
}

func (pickyReconciler) Reconciling() connect.Reconciling {
	return connect.Reconciling{Settle: time.Millisecond, Waits: true, Reach: 100}
}

func (t pickyReconciler) Look(ctx context.Context, batch *connect.Batch, _ time.Time) (found connect.Findings, _ error) {
	for i := range batch.Records {
		if text, _ := pickyText(ctx, &batch.Records[i]); slices.Contains(t.stored(), text) {
			found.Stored = append(found.Stored, i)
		}
	}
	return found, nil
}

func (pickyReconciler) Sweep(context.Context, connect.Suspect) error { return nil }

type pickyFence struct{ *pickySink }

func (t pickyFence) Claim(_ context.Context, partitions []*connect.TopicPartition) (positions []int64, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range partitions {
		positions = append(positions, t.next[p.Partition])
	}
	return positions, nil
}

// Write stores nothing of a batch with a bad record, and otherwise moves the fences to the ends of its ranges.
func (t pickyFence) Write(ctx context.Context, batch *connect.Batch) error {
	var texts []string
	err := t.sift(ctx, batch, func(text string) { texts = append(texts, text) })
	if failed, partial := errors.AsType[connect.RecordErrors](err); partial {
		for i := range batch.Records {
			if !slices.ContainsFunc(failed, func(e connect.RecordError) bool { return e.Index == i }) {
				failed = append(failed, connect.RecordError{Index: i, Err: connect.ErrHeldBack})
			}
		}
		return failed
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, text := range texts {
		if origin := batch.Records[i].Origin; origin.Offset >= t.next[origin.Partition] {
			t.texts = append(t.texts, text)
		}
	}
	for _, r := range batch.Ranges {
		t.next[r.Partition] = max(t.next[r.Partition], r.End)
	}
	return err
}

func quoted(texts []string) []string {
	for i, text := range texts {
		texts[i] = `"` + text + `"`
	}
	return texts
}

// startPicky starts a connector that commits only when it must, and whose transform refuses a record with a header.
func (b *broker) startPicky(sink *pickySink, config props) *testWorker {
	transform := funcTransform(func(_ context.Context, r *connect.Record) (bool, error) {
		if len(r.Headers) > 0 {
			return false, errors.New("the transform's reason")
		}
		return true, nil
	})
	w := b.startWorker(props{"offset.flush.interval.ms": "3600000"}, sink.plugin(), transform.plugin())
	w.create("c", with(with(sinkProps("in"), schemalessJSON), with(transformProps, config)))
	return w
}

// expectStop waits for the task to fail at a record of partition 0.
func (b *broker) expectStop(w *testWorker, sink *pickySink, offset int64, before []string) string {
	b.t.Helper()
	trace := w.awaitFailure("c")
	contains(b.t, trace, fmt.Sprintf("topic in, partition 0, offset %d ", offset), fmt.Sprintf("To go on at offset %d ", offset+1))
	must(b.t, equal(b.committed("c", "in", 0), offset))
	stored := sink.stored()
	must(b.t, equal(slices.DeleteFunc(before, func(text string) bool { return slices.Contains(stored, text) }), nil))
	return trace
}

func (w *testWorker) resumeAt(offset int64) {
	w.expect(204, "PUT", "/connectors/c/stop", "")
	w.awaitStates("c", "STOPPED")
	w.expect(200, "PATCH", "/connectors/c/offsets",
		fmt.Sprintf(`{"offsets":[{"partition":{"kafka_topic":"in","kafka_partition":0},"offset":{"kafka_offset":%d}}]}`, offset))
	w.expect(202, "PUT", "/connectors/c/resume", "")
}

func TestSkippingTheRecordThatFailedATaskLosesAndDoublesNothing(t *testing.T) {
	for _, protocol := range protocols {
		for name, c := range map[string]struct {
			value, reason string
			config        props
		}{
			"converter": {`{not json`, "VALUE_CONVERTER", nil},
			"transform": {`"with a header"`, "the transform's reason", nil},
			"plugin":    {`"refused"`, "run: worker connectors skip c", nil},
			"lasting":   {`"lasting"`, "whatever errors.tolerance says", props{"errors.tolerance": "all"}},
			"dead letter": {
				`"refused` + strings.Repeat("x", 2000) + `"`, "the dead-letter queue refuses it",
				with(withDeadLetters, props{"producer.override.max.request.size": "1024"}),
			},
		} {
			t.Run(protocol+"/"+name, func(t *testing.T) {
				b := startBroker(t)
				b.topic("in", 2)
				records := values("in", 0, slices.Insert(quoted(numbers(0, 40)), 19, c.value)...)
				if name == "transform" {
					records[19].Headers = []kgo.RecordHeader{{Key: "h"}}
				}
				b.produce(append(records, values("in", 1, quoted(numbers(40, 70))...)...)...)
				sink := newPickySink(protocol)
				w := b.startPicky(sink, c.config)

				contains(t, b.expectStop(w, sink, 19, numbers(0, 19)), c.reason)
				w.resumeAt(20)
				sink.await(t, numbers(0, 70)...)
			})
		}
	}
}

func TestATaskFailsAtTheFirstBadRecordThoughALaterOneIsFoundSooner(t *testing.T) {
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			b := startBroker(t)
			b.topic("in", 1)
			records := values("in", 0, `"a"`, `"b"`, `"refused"`, `"c"`, `"with a header"`, `"d"`)
			records[4].Headers = []kgo.RecordHeader{{Key: "h"}}
			b.produce(records...)
			sink := newPickySink(protocol)
			w := b.startPicky(sink, with(withDeadLetters, props{"errors.tolerance": "none"}))

			b.expectStop(w, sink, 2, []string{"a", "b"})
			must(t, equal(string(b.consume("dead", 1)[0].Value), `"refused"`))
			must(t, equal(w.counter("c", "records_dead_lettered"), 1))
			w.resumeAt(3)
			eventually(t, func() error { return equal(b.committed("c", "in", 0), 4) })
			b.expectStop(w, sink, 4, []string{"c"})
			w.resumeAt(5)
			sink.await(t, "a", "b", "c", "d")
		})
	}
}

func TestABatchBeforeABadRecordIsRetriedUntilItIsStored(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, append(quoted(numbers(0, 10)), `"refused"`)...)...)
	sink := newPickySink("repeatable")
	sink.batching.RetryBackoff = time.Millisecond
	var attempts atomic.Int32
	sink.before = func(_ context.Context, batch *connect.Batch) error {
		// The first batch fails a few more times once the second has been written.
		if batch.Records[0].Origin.Offset == 0 && (len(sink.stored()) == 0 || attempts.Add(1) < 4) {
			return connect.Retriable(errors.New("not yet"))
		}
		return nil
	}
	b.expectStop(b.startPicky(sink, nil), sink, 10, numbers(0, 10))
}
