package javahost

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
)

// The host is our own program, but a plugin in it can write to the worker's socket.
func FuzzReadBatch(f *testing.F) {
	var w batchWriter
	w.reset()
	schema := &connect.Schema{Type: connect.TypeArray, Elem: &connect.Schema{Type: connect.TypeInt64, Name: connect.LogicalTimestamp}}
	record := connect.Record{Topic: "t", Value: connect.NewData(schema, connect.ArrayValue(connect.Int64Value(1).WithNanos(2)))}
	_ = w.item(func() error {
		w.tag(connect.Type(itemYes))
		return w.record(f.Context(), &record)
	})
	whole := w.finish(new(schemaCache))
	for end := range whole {
		f.Add(whole[:end+1])
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		in, err := newBatchReader(reply, new(schemaCache), new(arena.Arena))
		var got connect.Record
		if err == nil {
			in.nextItem()
			in.record(&got)
		}
		_, value, _ := got.Value.Decode(t.Context())
		if string(reply) == string(whole) && (err != nil || !in.Ok() || value.Elems()[0].Nanos() != 2) {
			t.Errorf("a whole batch gives %+v and %v", got, err)
		}
	})
}

func TestAValueThatWouldOverflowJavasStackIsRefused(t *testing.T) {
	var deep connect.Value
	for range maxDepth + 1 {
		deep = connect.ArrayValue(deep)
	}
	record := connect.Record{Value: connect.NewData(nil, deep)}
	if _, err := New(nil, slog.Default()).NewTransform(Spec{}).Apply(t.Context(), &record); err == nil || !strings.Contains(err.Error(), "500 levels") {
		t.Errorf("got %v", err)
	}
}

func TestPrintedSecretsAreConcealedHoweverTheyArrive(t *testing.T) {
	var log strings.Builder
	host := New(nil, slog.New(slog.NewTextHandler(&log, nil)))
	host.Conceal("one", strings.NewReplacer("hunter2", "[hidden]").Replace)()
	out := host.log.capture()
	for _, piece := range []string{"NOTE: Picked up JDK_JAVA_OPTIONS: -Dstore=swordfish\nlogin with hun", "ter2\nlast hunter2"} {
		_, _ = out.Write([]byte(piece))
	}
	if last := out.last(); last != "login with [hidden] last [hidden]" || strings.Contains(log.String(), "hunter2") || strings.Contains(log.String(), "swordfish") {
		t.Errorf("the last words are %q, and the log is %s", last, &log)
	}
}
