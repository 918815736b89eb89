package connecttest_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/connecttest"
	"github.com/lockstep/lockstep/connect/internal/sink/sinktest/destination"
)

// The suite can only be seen to fail from outside, so TestFlawsAreFound runs the
// other tests in a child process, with this variable naming the flaw.
const flawVariable = "CONNECTTEST_FLAW"

func eachGuarantee(t *testing.T, test func(t *testing.T, fresh func() *memory)) {
	chosen := flawless
	if name, ok := os.LookupEnv(flawVariable); ok {
		chosen = flaw(name)
	}
	for _, guarantee := range []connect.Guarantee{connect.AtLeastOnce, connect.ExactlyOnce} {
		t.Run(string(guarantee), func(t *testing.T) {
			test(t, func() *memory { return newMemory(guarantee, chosen) })
		})
	}
}

func TestSink(t *testing.T) {
	eachGuarantee(t, func(t *testing.T, fresh func() *memory) {
		connecttest.TestSink(t, func(*testing.T) connecttest.Sink { return fresh().sink() })
	})
}

// hidesProtocol is a flaw of a tableSink itself.
const hidesProtocol flaw = "hides its protocol in a wrapper"

// tableSink is a connector for a table of any protocol.
type tableSink struct{ table *destination.Table }

func (tableSink) Define(*connect.ConfigDef) {}

func (s tableSink) Strategy(connect.Guarantee) (connect.Strategy, error) {
	return s.table.Strategy(), nil
}

func (s tableSink) Open(context.Context, connect.SinkEnv) (connect.SinkTask, error) {
	if flaw(s.table.Flaw) == hidesProtocol {
		return struct{ connect.SinkTask }{s.table.Open()}, nil
	}
	return s.table.Open(), nil
}

func TestProtocol(t *testing.T) {
	for _, protocol := range []connect.Protocol{connect.TwoPhase, connect.Reconcile, connect.Fenced} {
		t.Run(string(protocol), func(t *testing.T) {
			connecttest.TestSink(t, func(*testing.T) connecttest.Sink {
				table := &destination.Table{Protocol: protocol, Flaw: destination.Flaw(os.Getenv(flawVariable))}
				return connecttest.Sink{
					Plugin: connect.SinkPlugin{
						Class: "Sink", TaskClass: "SinkTask", Strategies: []connect.Strategy{table.Strategy()},
						New: func() connect.SinkConnector { return tableSink{table} },
					},
					Spoil: func(record *connect.Record) { record.Value = connect.Data{} },
					Read: func(context.Context, string) (texts []string, _ error) {
						for _, row := range table.Rows() {
							texts = append(texts, row.Text)
						}
						return texts, nil
					},
				}
			})
		})
	}
}

// topicSink needs no setting but its topic.
type topicSink struct{ memorySink }

func (topicSink) Define(def *connect.ConfigDef) { def.String(new(string), "topic", "What it writes.") }

func TestASinkNeedsNoConfigBesideItsTopic(t *testing.T) {
	connecttest.TestSink(t, func(*testing.T) connecttest.Sink {
		m := newMemory(connect.AtLeastOnce, flawless)
		sink := m.sink()
		sink.Plugin.New = func() connect.SinkConnector { return topicSink{memorySink{m}} }
		sink.Config, sink.TopicKey = nil, "topic"
		return sink
	})
}

func TestSource(t *testing.T) {
	eachGuarantee(t, func(t *testing.T, fresh func() *memory) {
		connecttest.TestSource(t, func(*testing.T) connecttest.Source { return fresh().source() })
	})
}

func TestFlawsAreFound(t *testing.T) {
	for _, c := range []struct {
		flaw          flaw
		test, verdict string
	}{
		{appendsReplays, "TestSink/exactly_once/LostAcknowledgement", "20 records are repeated"},
		{appendsReplays, "TestSink/exactly_once/StaleTask", "40 records are repeated"},
		{ignoresVersions, "TestSink/exactly_once/StaleTask", "40 replaced or refused records are stored"},
		{losesRecords, "TestSink/at_least_once/RoundTrip", "2 records are lost"},
		{keepsMemory, "TestSink/at_least_once/RoundTrip", "stored values were never written"},
		{hidesInterrupts, "TestSink/at_least_once/InterruptedWrite", "records are lost"},
		{hidesBadRecords, "TestSink/at_least_once/RefusedRecord", "the bad record was not reported"},
		{hidesBadRecords, "TestSink/at_least_once/UndecodableRecord", "the bad record was not reported"},
		{stopsForGood, "TestSink/at_least_once/RefusedRecord", "whatever errors.tolerance says"},
		{leaksGoroutine, "TestSink/at_least_once/Shutdown", "unexpected goroutines"},
		{promisesAnything, "TestSink/at_least_once/Declarations", "it must be refused"},
		{hidesProtocol, "TestProtocol/two-phase/RoundTrip", "declares the protocol two-phase"},
		{flaw(destination.PublishesTwice), "TestProtocol/two-phase/TokenPublishedByMany", "20 records are repeated"},
		{flaw(destination.KeepsDiscarded), "TestProtocol/two-phase/UndecidedStagesStayHidden", "20 records are repeated"},
		{flaw(destination.FindsEverything), "TestProtocol/reconcile/LostAcknowledgement", "records are lost"},
		{flaw(destination.SweepsNothing), "TestProtocol/reconcile/StaleTask", "40 records are repeated"},
		{flaw(destination.IgnoresLease), "TestProtocol/reconcile/LapsedLease", "a write without the lease took effect"},
		{flaw(destination.IgnoresPosition), "TestProtocol/fenced/LostAcknowledgement", "20 records are repeated"},
		{flaw(destination.IgnoresFence), "TestProtocol/fenced/StaleTask", "40 records are repeated"},
		{flaw(destination.ClaimsTooMuch), "TestProtocol/fenced/Restart", "2 records are lost"},
		{leaksGoroutine, "TestSource/at_least_once/Shutdown", "unexpected goroutines"},
		{ignoresOffset, "TestSource/at_least_once/Resume", "not at its stored offset"},
		{expectsInt32, "TestSource/at_least_once/Resume", "not at its stored offset"},
		{ignoresOffset, "TestSource/exactly_once/LostBatch", "20 records are repeated"},
	} {
		t.Run(string(c.flaw), func(t *testing.T) {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+c.test+"$")
			child.Env = append(os.Environ(), flawVariable+"="+string(c.flaw))
			output, err := child.CombinedOutput()
			if err == nil || !strings.Contains(string(output), c.verdict) {
				t.Errorf("%s ended with error %v, want a failure that says %q:\n%s", c.test, err, c.verdict, output)
			}
		})
	}
}
