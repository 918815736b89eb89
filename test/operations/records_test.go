//go:build e2e

package operations

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestAbortsCrashesAndABadRecordLeaveEachGoodOneOnce(t *testing.T) {
	t.Parallel()
	// No commit comes by itself, so the kill is sure to strike before one.
	s := newSite(t, layout{worker: props{"offset.flush.interval.ms": "3600000"}})
	defer s.report(t)
	s.send(s.topic, keys(0, 1000))
	s.abort(keys(990, 20))
	s.send(s.topic, keys(2000, 1))
	s.awaitStored("before the kill")
	s.worker.Kill()
	s.startWorker()

	s.send(s.topic, keys(3000, 50))
	bad := s.ends[s.topic][0]
	must(t, s.kafka.Produce(t.Context(), s.topic, slices.Values([]*kgo.Record{{Key: []byte("1"), Value: []byte("no JSON")}})))
	s.send(s.topic, keys(3025, 50))
	s.await("the bad record", func(ctx context.Context, n *sink) error {
		status, err := s.worker.Status(ctx, n.Name)
		if failure := status.Failure(); failure == nil || !strings.Contains(failure.Error(), fmt.Sprint("offset ", bad, " ")) {
			return errors.Join(errors.New("it has not failed there"), failure, err)
		}
		return nil
	})
	s.stopSinks()
	s.each("skipping it", func(ctx context.Context, n *sink) error {
		return s.worker.Do(ctx, http.MethodPatch, "/connectors/"+n.Name+"/offsets", testbed.SinkOffset(s.topic, 0, bad+1), nil)
	})
	s.send(s.topic, keys(4000, 1))
	s.resumeSinks()
	s.awaitStored("behind it")
	s.put("pause")
	s.expectDelivered("the commit")
}

func TestTopicsThatShareADestinationKeepAllTheirRecords(t *testing.T) {
	t.Parallel()
	s := newSite(t, layout{topics: 2, shared: true})
	defer s.report(t)
	s.sendToAll(100)
	s.expectDelivered("both topics")
}

// abort writes records for the keys in a transaction that is aborted.
func (s *site) abort(ids []int64) {
	s.t.Helper()
	client, err := s.kafka.Client(kgo.TransactionalID(s.topic), kgo.DefaultProduceTopic(s.topic))
	must(s.t, err)
	defer client.Close()
	var records []*kgo.Record
	for _, id := range ids {
		records = append(records, &kgo.Record{Key: fmt.Append(nil, id), Value: row{ID: id, N: -1 - id}.Envelope()})
	}
	must(s.t, client.BeginTransaction())
	must(s.t, client.ProduceSync(s.t.Context(), records...).FirstErr())
	must(s.t, client.EndTransaction(s.t.Context(), kgo.TryAbort))
	s.ends[s.topic][0] += int64(len(ids)) + 1
	s.awaitEnds(s.topic)
}

// awaitStored waits until no destination lacks a record, whatever is committed.
func (s *site) awaitStored(step string) {
	s.await(step, func(ctx context.Context, n *sink) error {
		rows, err := n.far.Read(ctx)
		if err != nil {
			return err
		}
		found := check(s.sent, n.keyed, rows)
		if len(found.missing) == 0 && found.err() != nil {
			return testbed.Permanent(found.err())
		}
		return found.err()
	})
}
