//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/standin/kafkaproxy"
	"github.com/lockstep/lockstep/internal/testbed"
)

// modesByDefault returns the exact modes as a config gets them that names neither a guarantee nor an API.
func modesByDefault() []bigQueryMode {
	modes := []bigQueryMode{bufferedMode, upsertMode, deleteOnlyMode, cdcMode, loadMode}
	for i := range modes {
		modes[i].settings = modes[i].settings.With(nil)
		delete(modes[i].settings, "delivery.guarantee")
		delete(modes[i].settings, "useStorageWriteApi")
	}
	return modes
}

func TestBigQueryByDefault(t *testing.T) {
	forEachMode(t, modesByDefault(), func(t *testing.T, mode bigQueryMode) {
		sink := newBigQuerySink(t, mode)
		sink.useStandIn(t)
		t.Run("a kill before the offset commit doubles nothing", sink.testKillBeforeTheCommit)
		t.Run("an aborted transaction leaves nothing", sink.testAbortedTransaction)
	})
}

// testKillBeforeTheCommit lets no commit through once the table has rows, whatever the strategy is.
func (s *bigQuerySink) testKillBeforeTheCommit(t *testing.T) {
	stored, killed := make(chan struct{}), make(chan struct{})
	reached := sync.OnceFunc(func() { close(stored) })
	proxy, err := kafkaproxy.Start(t.Context(), s.kafka.Addr, func(commit *kafkaproxy.Commit) {
		if rows, _ := s.read(t.Context()); len(rows) == 0 { // There may be no table yet.
			_ = commit.Deliver() // The worker gets the broker's answer.
			return
		}
		reached()
		select {
		case <-killed:
		case <-t.Context().Done():
		}
		commit.HangUp()
	})
	must(t, err)
	t.Cleanup(func() { _ = proxy.Close() })
	s.sendWave(t)
	s.deploy(t, s.worker, testbed.Properties{"consumer.override.bootstrap.servers": proxy.Addr()})
	s.await(t, s.worker, func(context.Context) error {
		select {
		case <-stored:
			return nil
		default:
			return fmt.Errorf("no commit has come since table %s had rows", s.table)
		}
	})
	s.worker.Kill()
	close(killed)
	must(t, s.worker.Start(t.Context()))
	s.deploy(t, s.worker, nil)
	s.await(t, s.worker, s.committed)
	s.mustBeExact(t)
}

func (s *bigQuerySink) testAbortedTransaction(t *testing.T) {
	producer, err := s.kafka.Client(kgo.TransactionalID(testbed.UniqueName("txn")))
	must(t, err)
	defer producer.Close()
	s.sendWave(t)
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(t.Context(), recordsOf(s.topic, s.ledger.nextWave())...).FirstErr())
	must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	s.await(t, s.worker, s.committed)
	s.mustBeExact(t)
}

// Without a dead-letter queue, a row that does not fit fails the task. The operator then skips it.
func TestBigQueryDeliversAllBeforeARowThatDoesNotFit(t *testing.T) {
	forEachMode(t, modesByDefault(), func(t *testing.T, mode bigQueryMode) {
		sink := newBigQuerySink(t, mode)
		sink.useStandIn(t)
		sink.topic = newTopic(t, sink.kafka, 1)
		sink.configure(mode.config(sink.table).With(routeTo(sink.table)).With(testbed.Properties{"topics": sink.topic, "tasks.max": "1"}))
		good := sink.ledger.nextWave()
		sink.send(t, good...)
		bad := change{id: -1}.record()
		bad.Topic, bad.Value = sink.topic, testbed.Envelope(`{"type":"struct","fields":[{"type":"int64","field":"other"}]}`, []byte(`{"other":1}`))
		must(t, sink.client.ProduceSync(t.Context(), bad).FirstErr())
		rest := sink.ledger.nextWave()
		must(t, sink.client.ProduceSync(t.Context(), recordsOf(sink.topic, rest)...).FirstErr())

		sink.deploy(t, sink.worker, nil)
		sink.awaitFailure(t, fmt.Sprint("offset ", len(good)), nil)
		if got := sink.audit(t); mode.twoPhase() && got != (audit{}) {
			t.Fatalf("at the failure the table has %+v, want none of each", got)
		}

		path := "/connectors/" + sink.connector.Name
		must(t, sink.worker.Do(t.Context(), http.MethodPut, path+"/stop", nil, nil))
		skip := testbed.SinkOffset(sink.topic, 0, int64(len(good)+1))
		eventually(t, func(ctx context.Context) error {
			return sink.worker.Do(ctx, http.MethodPatch, path+"/offsets", skip, nil)
		})
		must(t, sink.worker.Do(t.Context(), http.MethodPut, path+"/resume", nil, nil))
		eventually(t, sink.committed)
		sink.ledger.enter(rest...)
		sink.mustBeExact(t)
	})
}

// awaitFailure waits until a task has failed for a reason that mentions why. If harm is set and finds some, the test ends.
func (s *bigQuerySink) awaitFailure(t *testing.T, why string, harm func(context.Context) error) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		if harm != nil {
			if err := harm(ctx); err != nil {
				return testbed.Permanent(err)
			}
		}
		status, err := s.worker.Status(ctx, s.connector.Name)
		if err == nil && !strings.Contains(fmt.Sprint(status.Failure()), why) {
			return fmt.Errorf("no task has failed with %q: %+v", why, status)
		}
		return err
	})
}

// Each topic has a task of its own, and key 1. The way on is a table for each.
func TestBigQueryStopsAtASecondTopicInAKeyedTable(t *testing.T) {
	keyed := slices.DeleteFunc(modesByDefault(), func(mode bigQueryMode) bool { return !mode.deletes })
	forEachMode(t, keyed, func(t *testing.T, mode bigQueryMode) {
		sink := newBigQuerySink(t, mode)
		sink.useStandIn(t)
		first, second := newTopic(t, sink.kafka, 1), newTopic(t, sink.kafka, 1)
		send := func(topic string, changes ...change) {
			must(t, sink.client.ProduceSync(t.Context(), recordsOf(topic, changes)...).FirstErr())
		}
		sink.configure(testbed.Properties{
			"topics": first + "," + second, "consumer.override.partition.assignment.strategy": "org.apache.kafka.clients.consumer.RoundRobinAssignor",
		})
		sink.deploy(t, sink.worker, routeTo(sink.table))
		send(first, change{id: 1, n: 1})
		sink.ledger.enter(change{id: 1, n: 1})
		awaitCommitted(t, sink.kafka, sink.worker, sink.connector, first)

		others := []change{{id: 1, tombstone: true}, {id: 1, n: 2}}
		send(second, others...)
		sink.awaitFailure(t, "a table of its own", func(ctx context.Context) error {
			if sink.kafka.Committed(ctx, sink.connector.Group(), second) == nil {
				return fmt.Errorf("the second topic was delivered, and the table has %+v", sink.audit(t))
			}
			return nil
		})
		sink.mustBeExact(t)

		sink.deploy(t, sink.worker, testbed.Properties{"topic2TableMap": first + ":" + sink.table + "," + second + ":others"})
		eventually(t, func(ctx context.Context) error { return sink.kafka.Committed(ctx, sink.connector.Group(), second) })
		sink.mustBeExact(t)
		sink.table, sink.ledger = "others", newLedger(mode.semantics)
		sink.ledger.enter(others...)
		sink.mustBeExact(t)
	})
}
