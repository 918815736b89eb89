package opensearch

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter"
)

type props = map[string]string

var orders = &connect.TopicPartition{Topic: "orders"}

// sink is an open task, and the runtime around it. One goroutine uses it.
type sink struct {
	connect.SinkTask
	t            testing.TB
	keys, values *connect.Decoder
	// outranking is the answer to [connect.Batch.Outrank].
	outranking error

	log    bytes.Buffer
	counts map[string]int64
	// kafka holds the records that can be read again, in the order of their offsets.
	kafka      []connect.Record
	kafkaErr   error
	reread     int
	endQueries int

	generation int32
	frozen     bool
	decided    []connect.Token
}

func withDeadLetterQueue(env *connect.SinkEnv) { env.HasDeadLetterQueue = true }

func exactlyOnce(env *connect.SinkEnv) { env.Guarantee = connect.ExactlyOnce }

func reading(routes ...connect.Route) func(*connect.SinkEnv) {
	return func(env *connect.SinkEnv) {
		env.SingleTopic = len(routes) == 1
		env.Routes = func(context.Context) ([]connect.Route, error) { return routes, nil }
	}
}

func configure(url string, config props) (*connector, connect.Settings) {
	all := props{"connection.url": url}
	maps.Copy(all, config)
	c := new(connector)
	return c, connect.Configure(c, all, connect.FilesAnywhere())
}

func openSink(tb testing.TB, url string, config props, options ...func(*connect.SinkEnv)) *sink {
	tb.Helper()
	c, settings := configure(url, config)
	if err := settings.Err(); err != nil {
		tb.Fatal(err)
	}
	return openConfigured(tb, c, options...)
}

func openConfigured(tb testing.TB, c *connector, options ...func(*connect.SinkEnv)) *sink {
	tb.Helper()
	s := &sink{
		t:      tb,
		keys:   newDecoder(tb, "org.apache.kafka.connect.storage.StringConverter", connect.RoleKey),
		values: newDecoder(tb, "org.apache.kafka.connect.json.JsonConverter", connect.RoleValue),
		counts: make(map[string]int64),
	}
	env := connect.SinkEnv{
		TaskEnv: connect.TaskEnv{
			MaxTasks:  1,
			Guarantee: connect.AtLeastOnce,
			Log:       slog.New(slog.NewTextHandler(&s.log, nil)),
			Count:     func(name string, n int64) { s.counts[name] += n },
		},
		EndOffset: func(context.Context, *connect.TopicPartition) (int64, error) {
			s.endQueries++
			end := int64(0)
			for _, record := range s.kafka {
				end = max(end, record.Origin.Offset+1)
			}
			return end, s.kafkaErr
		},
		SingleTopic:   true,
		Group:         "connect-orders",
		DecidedTokens: func(context.Context) ([]connect.Token, error) { return s.decided, nil },
	}
	for _, option := range options {
		option(&env)
	}
	var err error
	if s.SinkTask, err = c.Open(tb.Context(), env); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := s.Close(tb.Context()); err != nil {
			tb.Error(err)
		}
	})
	return s
}

func newDecoder(tb testing.TB, class string, role connect.Role) *connect.Decoder {
	tb.Helper()
	for _, plugin := range converter.Plugins() {
		if p, ok := plugin.(connect.ConverterPlugin); ok && p.Class == class {
			c := p.New(role)
			if err := connect.Configure(c, props{"schemas.enable": "false"}, connect.FileAccess{}).Err(); err != nil {
				tb.Fatal(err)
			}
			return &connect.Decoder{Converter: c, Role: role, Topic: orders.Topic}
		}
	}
	tb.Fatalf("there is no converter %s", class)
	return nil
}

const tombstone = ""

// record returns one of topic "orders", with a JSON value.
func (s *sink) record(offset int64, key, value string) connect.Record {
	var raw []byte
	if value != tombstone {
		raw = []byte(value)
	}
	return connect.Record{
		Topic:  orders.Topic,
		Key:    s.keys.Defer([]byte(key)),
		Value:  s.values.Defer(raw),
		Origin: connect.Origin{TopicPartition: orders, Offset: offset},
	}
}

// records returns a record for each key, from offset 0.
func (s *sink) records(keys ...string) []connect.Record {
	records := make([]connect.Record, len(keys))
	for i, key := range keys {
		records[i] = s.record(int64(i), key, `{"n":1}`)
	}
	return records
}

func (s *sink) batch(records []connect.Record) *connect.Batch {
	first, last := records[0].Origin, records[len(records)-1].Origin
	return &connect.Batch{
		Records: slices.Clone(records),
		Ranges:  []connect.OffsetRange{{TopicPartition: first.TopicPartition, Start: first.Offset, End: last.Offset + 1}},

		Generation: s.generation,
		HoldsLease: func() bool { return !s.frozen },
		Read:       s.read,
		Horizon:    func(connect.Origin) connect.Horizon { return connect.Horizon{LastEra: 1, LostFrom: 1_000_000} },
		Outrank:    func(context.Context, connect.Origin) error { return s.outranking },
	}
}

func (s *sink) read(_ context.Context, r connect.OffsetRange, visit func(*connect.Record, bool) error) error {
	for _, record := range s.kafka {
		if at := record.Origin; *at.TopicPartition == *r.TopicPartition && r.Start <= at.Offset && at.Offset < r.End {
			s.reread++
			if err := visit(&record, true); err != nil {
				return err
			}
		}
	}
	return s.kafkaErr
}

func (s *sink) write(records ...connect.Record) error {
	return s.Write(s.t.Context(), s.batch(records))
}

func (s *sink) mustWrite(records ...connect.Record) {
	s.t.Helper()
	if err := s.write(records...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *sink) expectCounts(want map[string]int64) {
	s.t.Helper()
	if !maps.Equal(s.counts, want) {
		s.t.Errorf("the counters are %v, want %v", s.counts, want)
	}
}

func (s *sink) expectWarnings(want int) {
	s.t.Helper()
	if got := strings.Count(s.log.String(), "level=WARN"); got != want {
		s.t.Errorf("%d warnings were logged, want %d:\n%s", got, want, &s.log)
	}
}

// describe says what the runtime makes of Write's result for a batch of n:
// one word for the batch, or one for each record.
func describe(err error, n int) string {
	failures, ok := errors.AsType[connect.RecordErrors](err)
	if !ok {
		return kind(err, "fatal")
	}
	words := slices.Repeat([]string{"ok"}, n)
	for _, failure := range failures {
		if words[failure.Index] = kind(failure.Err, "refused"); connect.IsLasting(failure.Err) {
			words[failure.Index] = "lasting"
		}
	}
	return strings.Join(words, " ")
}

func kind(err error, otherwise string) string {
	switch {
	case err == nil:
		return "ok"
	case connect.IsRetriable(err):
		return "retriable"
	case connect.IsUnknown(err):
		return "unknown"
	default:
		return otherwise
	}
}

// result is there for the tests that look further into an expected error.
type result struct{ err error }

// expect writes the records, and compares the result in the words of [describe].
func (s *sink) expect(want string, records ...connect.Record) result {
	s.t.Helper()
	err := s.write(records...)
	if got := describe(err, len(records)); got != want {
		s.t.Fatalf("the write ended %q, want %q: %v", got, want, err)
	}
	return result{err}
}

func expectMention(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %v does not mention %q", err, phrase)
		}
	}
}
