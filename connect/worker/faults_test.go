package worker

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/connect"
)

var (
	schemalessJSON  = props{"value.converter": "JsonConverter", "value.converter.schemas.enable": "false"}
	withDeadLetters = props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}
)

func TestAPoisonRecordFailsItsTaskAndIsNotPassed(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 2)
	b.produce(values("in", 1, "1", "2", "{not json", "4")...)
	sink := &memorySink{batching: connect.Batching{MaxRecords: 1}}
	w := b.startWorker(nil, sink.plugin())
	config := with(sinkProps("in"), schemalessJSON)
	w.create("c", config)

	contains(t, w.awaitFailure("c"), "Tolerance exceeded in error handler", "topic in, partition 1, offset 2",
		"VALUE_CONVERTER", "org.apache.kafka.connect.json.JsonConverter", "worker connectors skip c")
	must(t, equal(b.committed("c", "in", 1), 2))

	w.expect(200, "PUT", "/connectors/c/config", jsonOf(with(config, props{"errors.tolerance": "all", "errors.log.enable": "true"})))
	sink.await(t, "1", "2", "4")
	contains(t, w.log.String(), `msg="bad record"`)
	if strings.Contains(w.log.String(), "{not json") {
		t.Error("the record is in the log, without errors.log.include.messages")
	}
}

func TestDeadLettersAreTheOriginalRecordsWithJavasHeaders(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	records := values("in", 0, `"good"`, `{not json`, `"untransformable"`, `"rejected"`, `"good too"`)
	written := time.UnixMilli(1_700_000_000_000)
	for _, r := range records {
		r.Key, r.Timestamp, r.Headers = []byte("k"), written, []kgo.RecordHeader{{Key: "own", Value: []byte("header")}}
	}
	b.produce(records...)

	sink := &memorySink{batching: connect.Batching{MaxRecords: 1}}
	sink.before = func(_ context.Context, batch *connect.Batch) error {
		if batch.Records[0].Origin.Offset == 3 {
			return connect.RecordErrors{{Index: 0, Err: errors.New("the destination's reason")}}
		}
		return nil
	}
	transform := funcTransform(func(_ context.Context, r *connect.Record) (bool, error) {
		if r.Origin.Offset == 2 {
			return false, errors.New("the transform's reason")
		}
		r.Topic, r.Key, r.Headers = "changed", connect.Data{}, nil
		return true, nil
	})
	w := b.startWorker(nil, sink.plugin(), transform.plugin())
	w.create("c", with(with(sinkProps("in"), schemalessJSON), with(withDeadLetters, transformProps)))
	b.awaitCommitted("c", "in", 0, 5)
	must(t, equal(sink.stored(), []string{"good", "good too"}))

	for i, want := range []struct{ offset, stage, class, message string }{
		{"1", "VALUE_CONVERTER", "org.apache.kafka.connect.json.JsonConverter", "serialization error"},
		{"2", "TRANSFORMATION", "test.Func", "the transform's reason"},
		{"3", "TASK_PUT", "test.MemorySinkTask", "the destination's reason"},
	} {
		letter := b.consume("dead", 3)[i]
		must(t, equal([]any{letter.Key, letter.Value, letter.Timestamp}, []any{[]byte("k"), records[i+1].Value, written}))
		headers := props{}
		for _, h := range letter.Headers {
			headers[strings.TrimPrefix(h.Key, "__connect.errors.")] = string(h.Value)
		}
		contains(t, headers["exception.message"], want.message)
		contains(t, headers["exception.stacktrace"], want.message)
		delete(headers, "exception.message")
		delete(headers, "__lockstep.log")
		delete(headers, "exception.stacktrace")
		must(t, equal(headers, props{
			"own": "header", "topic": "in", "partition": "0", "offset": want.offset, "connector.name": "c", "task.id": "0",
			"stage": want.stage, "class.name": want.class, "exception.class.name": "org.apache.kafka.connect.errors.DataException",
		}))
	}
}

func TestARefusedDeadLetterFailsTheTaskInsteadOfBeingLost(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "{"+strings.Repeat("x", 2000))...)
	w := b.startWorker(nil, (&memorySink{}).plugin())
	w.create("c", with(with(sinkProps("in"), schemalessJSON), with(withDeadLetters, props{"producer.override.max.request.size": "1024"})))

	contains(t, w.awaitFailure("c"), "topic in, partition 0, offset 0", "max.request.size")
	must(t, equal(b.committed("c", "in", 0), 0))
}

func TestErrorsRetryTimeoutCoversTransforms(t *testing.T) {
	for timeout, want := range map[string][]string{"0": nil, "-1": {"a"}} {
		t.Run(timeout, func(t *testing.T) {
			b := startBroker(t)
			b.topic("in", 1)
			b.produce(values("in", 0, "a")...)
			var calls atomic.Int32
			flaky := funcTransform(func(context.Context, *connect.Record) (bool, error) {
				if calls.Add(1) < 3 {
					return false, connect.Retriable(errors.New("look-up failed"))
				}
				return true, nil
			})
			sink := &memorySink{}
			b.startWorker(nil, sink.plugin(), flaky.plugin()).create("c", with(with(sinkProps("in"), transformProps),
				props{"errors.tolerance": "all", "errors.retry.timeout": timeout, "errors.retry.delay.max.ms": "1"}))
			b.awaitCommitted("c", "in", 0, 1)
			must(t, equal(sink.stored(), want))
		})
	}
}

func TestAPanicFailsOnlyItsTask(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a")...)
	var mended atomic.Bool
	inWrite := &memorySink{class: "InWrite", before: func(context.Context, *connect.Batch) error {
		if !mended.Load() {
			panic("in a write")
		}
		return nil
	}}
	inOpen := &memorySink{class: "InOpen", open: func(context.Context) error { panic("in open") }}
	inTransform := funcTransform(func(context.Context, *connect.Record) (bool, error) { panic("in a transform") })
	healthy := &memorySink{}
	w := b.startWorker(nil, inWrite.plugin(), inOpen.plugin(), inTransform.plugin(), healthy.plugin())

	tolerant := with(sinkProps("in"), props{"errors.tolerance": "all"})
	w.create("write", with(tolerant, props{"connector.class": "InWrite"}))
	w.create("open", with(tolerant, props{"connector.class": "InOpen"}))
	w.create("transform", with(tolerant, transformProps))
	contains(t, w.awaitFailure("write"), "panic: in a write", "faults_test.go")
	contains(t, w.awaitFailure("open"), "panic: in open")
	contains(t, w.awaitFailure("transform"), "panic: in a transform")
	contains(t, w.expect(500, "PUT", "/connectors/v/config", jsonOf(with(tolerant, props{"explode": "now"}))).body, "in validation")

	w.create("healthy", sinkProps("in"))
	healthy.await(t, "a")
	mended.Store(true)
	restarting := w.expect(202, "POST", "/connectors/write/restart?includeTasks=True&onlyFailed=true", "")
	planned := decode[connectorStatus](t, restarting)
	must(t, equal([]string{planned.Connector.State, planned.Tasks[0].State}, []string{"RUNNING", "RESTARTING"}))
	inWrite.await(t, "a")
	w.awaitStates("write", "RUNNING", "RUNNING")
}

func TestAHungPluginHoldsUpNothingElse(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a")...)
	writeHang, openHang := newGate(t), newGate(t)
	never := context.WithoutCancel(t.Context())
	inWrite := &memorySink{class: "InWrite", before: func(context.Context, *connect.Batch) error { return writeHang.pass(never) }}
	inOpen := &memorySink{class: "InOpen", open: func(context.Context) error { return openHang.pass(never) }}
	healthy := &memorySink{}
	w := b.startWorker(props{"task.shutdown.graceful.timeout.ms": "20"}, inWrite.plugin(), inOpen.plugin(), healthy.plugin())
	w.create("write", with(sinkProps("in"), props{"connector.class": "InWrite"}))
	w.create("open", with(sinkProps("in"), props{"connector.class": "InOpen"}))
	<-writeHang.reached
	<-openHang.reached

	w.create("healthy", sinkProps("in"))
	healthy.await(t, "a")
	w.expect(204, "POST", "/connectors/write/tasks/0/restart", "")
	w.expect(204, "DELETE", "/connectors/write", "")
	must(t, w.stop())
	must(t, equal(b.committed("write", "in", 0), 0))
}

func TestADeadLetterWithoutRoomForItsHeadersGoesWithout(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "{"+strings.Repeat("x", 900))...)
	w := b.startWorker(nil, (&memorySink{}).plugin())
	w.create("c", with(with(sinkProps("in"), schemalessJSON), with(withDeadLetters, props{"producer.override.max.request.size": "1024"})))

	b.awaitCommitted("c", "in", 0, 1)
	must(t, equal(len(b.consume("dead", 1)[0].Value), 901))
	contains(t, w.log.String(), "no room for its context headers", "topic in, partition 0, offset 0")
}
