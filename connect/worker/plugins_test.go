package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/javatext"
)

var scripted = connect.Strategy{Name: "scripted", Guarantee: connect.ExactlyOnce, Doc: "The test decides."}

// memorySink stores the text of each value, in the order of its writes.
type memorySink struct {
	class    string
	batching connect.Batching
	// before runs ahead of each write. RecordErrors from it hold back those records, and any other error all.
	before func(ctx context.Context, batch *connect.Batch) error
	open   func(ctx context.Context) error
	closes atomic.Int32

	mu     sync.Mutex
	texts  []string
	topics []string
}

func sinkProps(topics string) props { return props{"connector.class": "MemorySink", "topics": topics} }

func (s *memorySink) plugin() connect.Plugin {
	if s.class == "" {
		s.class = "test.MemorySinkConnector"
	}
	return connect.SinkPlugin{
		Class: s.class, TaskClass: "test.MemorySinkTask", Strategies: []connect.Strategy{scripted},
		New: func() connect.SinkConnector { return s },
	}
}

func (*memorySink) Define(def *connect.ConfigDef) {
	def.Password(new(connect.Secret), "password", "A secret.")
	def.NoEffect(connect.ConfigString, "type.name", "it is a relic.")
	def.String(new(string), "script", "For this strategy.").OnlyFor(scripted)
	def.String(new(string), "whim", "For another.").OnlyFor(connect.Strategy{Name: "improvised"})
	def.Func(connect.ConfigString, "explode", "Panics.", func(string) error { panic("in validation") })
}

func (*memorySink) Strategy(connect.Guarantee) (connect.Strategy, error) { return scripted, nil }

func (s *memorySink) Open(ctx context.Context, _ connect.SinkEnv) (connect.SinkTask, error) {
	if s.open != nil {
		return s, s.open(ctx)
	}
	return s, nil
}

func (s *memorySink) Batching() connect.Batching { return s.batching }

func (s *memorySink) Write(ctx context.Context, batch *connect.Batch) error {
	var failed connect.RecordErrors
	if s.before != nil {
		if err := s.before(ctx, batch); err != nil && !errors.As(err, &failed) {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range batch.Records {
		if slices.ContainsFunc(failed, func(e connect.RecordError) bool { return e.Index == i }) {
			continue
		}
		schema, value, err := batch.Records[i].Value.Decode(ctx)
		if err != nil {
			failed = append(failed, connect.RecordError{Index: i, Err: err})
			continue
		}
		s.texts = append(s.texts, string(javatext.Append(nil, schema, value)))
		s.topics = append(s.topics, strings.Clone(batch.Records[i].Topic))
	}
	return failed.OrNil()
}

func (s *memorySink) Close(context.Context) error {
	s.closes.Add(1)
	return nil
}

func (s *memorySink) stored() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.texts)
}

// await waits until the sink holds exactly these texts, in any order.
func (s *memorySink) await(t *testing.T, want ...string) {
	t.Helper()
	want = slices.Sorted(slices.Values(want))
	eventually(t, func() error { return equal(slices.Sorted(slices.Values(s.stored())), want) })
}

// gate holds up whoever passes until it is opened.
type gate struct {
	reached chan struct{}
	opened  chan struct{}
	reach   func()
	open    func()
}

func newGate(t *testing.T) *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach = sync.OnceFunc(func() { close(g.reached) })
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) pass(ctx context.Context) error {
	g.reach()
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// queueSource returns what the test sends, and reports the offset it was opened at.
type queueSource struct {
	batches  chan connect.SourceBatch
	openedAt chan connect.Value
}

var sourceProps = props{"connector.class": "QueueSource"}

func newQueueSource() *queueSource {
	return &queueSource{make(chan connect.SourceBatch), make(chan connect.Value, 10)}
}

func (s *queueSource) plugin() connect.Plugin {
	return connect.SourcePlugin{
		Class: "test.QueueSourceConnector", TaskClass: "test.QueueSourceTask", Strategies: []connect.Strategy{scripted},
		New: func() connect.SourceConnector { return s },
	}
}

func (*queueSource) Define(*connect.ConfigDef) {}

func (*queueSource) Strategy(connect.Guarantee) (connect.Strategy, error) { return scripted, nil }

func (*queueSource) Split(context.Context, int) ([]map[string]string, error) {
	return []map[string]string{{"share": "all"}}, nil
}

var queuePartition = connect.MapValue(
	connect.Entry{Key: connect.StringValue("queue"), Value: connect.StringValue("<é>")},
	connect.Entry{Key: connect.StringValue("lane"), Value: connect.Int32Value(1)},
)

func (s *queueSource) Open(ctx context.Context, env connect.SourceEnv) (connect.SourceTask, error) {
	offset, err := env.Offset(ctx, queuePartition)
	if err == nil { // A task that is stopped while it opens has read no offset.
		s.openedAt <- offset
	}
	return s, err
}

func (s *queueSource) Poll(ctx context.Context) (connect.SourceBatch, error) {
	select {
	case batch := <-s.batches:
		return batch, nil
	case <-ctx.Done():
		return connect.SourceBatch{}, ctx.Err()
	}
}

func (*queueSource) Close(context.Context) error { return nil }

func (s *queueSource) emit(position int64, records ...connect.Record) {
	offset := connect.MapValue(connect.Entry{Key: connect.StringValue("position"), Value: connect.Int64Value(position)})
	s.batches <- connect.SourceBatch{Records: records, Offsets: []connect.SourceOffset{{Partition: queuePartition, Offset: offset}}}
}

func textRecords(topic string, texts ...string) []connect.Record {
	records := make([]connect.Record, len(texts))
	for i, text := range texts {
		records[i] = connect.Record{Topic: topic, Value: connect.NewData(nil, connect.StringValue(text))}
	}
	return records
}

// funcTransform is a transform made of a function.
type funcTransform func(context.Context, *connect.Record) (bool, error)

var transformProps = props{"transforms": "f", "transforms.f.type": "test.Func"}

func (f funcTransform) plugin() connect.Plugin {
	return connect.TransformPlugin{Class: "test.Func", New: func() connect.Transform { return f }}
}

func (funcTransform) Define(*connect.ConfigDef) {}

func (f funcTransform) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	return f(ctx, record)
}
