//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
	"github.com/lockstep/lockstep/test/internal/destination"
)

// In the topic, each row's number is its offset.
const undecodableAt, misfitAt, badTopicEnd = 50, 70, 90

func TestSkippingABadRecordLosesAndDoublesNothing(t *testing.T) {
	kafka := sharedKafka(t)
	worker := startWorker(t, kafka, testbed.Properties{
		"value.converter.schemas.enable": "true", "offset.storage.partitions": "1", "status.storage.partitions": "1",
		"session.timeout.ms": "30000", "consumer.session.timeout.ms": "30000",
	})
	tests := make(map[string]func(*testing.T))
	for name, mode := range map[string]struct {
		open   destination.Opener
		config testbed.Properties
	}{
		"BigQuery append":      {destination.BigQuery, testbed.Properties{"useStorageWriteApi": "true", "stageIntervalMs": "1000"}},
		"BigQuery batch load":  {destination.BigQueryLoad, nil},
		"OpenSearch IDs":       {destination.OpenSearch, testbed.Properties{"key.ignore": "true", "batch.size": "15"}},
		"OpenSearch versions":  {destination.OpenSearch, testbed.Properties{"batch.size": "15"}},
		"OpenSearch reconcile": {destination.OpenSearch, testbed.Properties{"key.ignore": "true", "delivery.strategy": "reconcile", "delivery.settle.ms": "1000", "batch.size": "15"}},
		"OpenSearch staging":   {destination.OpenSearch, testbed.Properties{"key.ignore": "true", "delivery.strategy": "staging_alias", "delivery.staging.interval.ms": "1000"}},
		"Spanner":              {destination.SpannerJournal, nil},
	} {
		tests[name] = func(t *testing.T) {
			topic := newTopic(t, kafka, 1)
			sink := badRecordSink{kafka, worker, topic, mode.open(t, bed, topic)}
			must(t, kafka.Produce(t.Context(), topic, slices.Values(recordsWithBadOnes())))
			connector := testbed.Connector{Name: topic, Config: sink.Config.With(exactlyOnce).With(mode.config).With(testbed.Properties{"topics": topic})}
			must(t, worker.CreateConnector(t.Context(), connector))
			testbed.CleanUp(t, func(ctx context.Context) error { return worker.DeleteConnector(ctx, topic) })

			for _, bad := range []int64{undecodableAt, misfitAt} {
				sink.expectFailureAt(t, bad)
				sink.resumeAt(t, bad+1)
			}
			awaitCommitted(t, kafka, worker, connector, topic)
			if got, want := sink.numbersBelow(t, badTopicEnd), goodNumbersBelow(badTopicEnd); !slices.Equal(got, want) {
				t.Errorf("in the end it holds %v, want %v", got, want)
			}
		}
	}
	testbed.Together(t, tests)
}

func recordsWithBadOnes() (records []*kgo.Record) {
	for n := range int64(badTopicEnd) {
		records = append(records, &kgo.Record{Key: strconv.AppendInt(nil, n, 10), Value: destination.Row{ID: n, N: n}.Envelope()})
	}
	records[undecodableAt].Value = []byte("{not json")
	records[misfitAt].Value = testbed.Envelope(
		`{"type":"struct","fields":[{"type":"int64","field":"id"},{"type":"string","field":"n"}]}`, []byte(`{"id":70,"n":"no number"}`))
	return records
}

func goodNumbersBelow(end int64) (numbers []int64) {
	for n := range end {
		if n != undecodableAt && n != misfitAt {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// A badRecordSink is a connector that is named after its topic.
type badRecordSink struct {
	kafka  *testbed.Kafka
	worker *testbed.Worker
	topic  string
	destination.Destination
}

func (s badRecordSink) numbersBelow(t *testing.T, end int64) (numbers []int64) {
	t.Helper()
	rows, err := s.Read(t.Context())
	must(t, err)
	for _, row := range rows {
		if row.N < end {
			numbers = append(numbers, row.N)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (s badRecordSink) awaitStatus(t *testing.T, check func(testbed.ConnectorStatus) error) {
	t.Helper()
	testbed.Polling{Patience: patience, Pace: 100 * time.Millisecond}.Eventually(t, func(ctx context.Context) error {
		status, err := s.worker.Status(ctx, s.topic)
		if err != nil {
			return err
		}
		return check(status)
	})
}

func (s badRecordSink) expectFailureAt(t *testing.T, offset int64) {
	t.Helper()
	s.awaitStatus(t, func(status testbed.ConnectorStatus) error {
		switch failure := status.Failure(); {
		case failure == nil:
			return errors.New("the task has not failed")
		case !strings.Contains(failure.Error(), fmt.Sprintf("partition 0, offset %d", offset)):
			return testbed.Permanent(fmt.Errorf("the failure does not name offset %d: %w", offset, failure))
		}
		return nil
	})
	lag, err := s.kafka.Lag(t.Context(), testbed.Connector{Name: s.topic}.Group(), s.topic)
	must(t, err)
	if committed := badTopicEnd - lag; committed != offset {
		t.Fatalf("the task has failed at offset %d, and committed %d", offset, committed)
	}
	if got, want := s.numbersBelow(t, offset), goodNumbersBelow(offset); !slices.Equal(got, want) {
		t.Fatalf("before offset %d it holds %v, want %v", offset, got, want)
	}
}

func (s badRecordSink) resumeAt(t *testing.T, offset int64) {
	t.Helper()
	path := "/connectors/" + s.topic
	must(t, s.worker.Do(t.Context(), http.MethodPut, path+"/stop", nil, nil))
	s.awaitStatus(t, func(status testbed.ConnectorStatus) error {
		if status.Connector.State != "STOPPED" || len(status.Tasks) > 0 {
			return fmt.Errorf("it has not stopped: %+v", status)
		}
		return nil
	})
	must(t, s.worker.Do(t.Context(), http.MethodPatch, path+"/offsets", testbed.SinkOffset(s.topic, 0, offset), nil))
	must(t, s.worker.Do(t.Context(), http.MethodPut, path+"/resume", nil, nil))
}
