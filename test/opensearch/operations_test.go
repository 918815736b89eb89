//go:build e2e

package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// These run under default settings, but for the keys that make each case, and those that a failure names as the way on.
func TestOperations(t *testing.T) {
	t.Parallel()
	testbed.Together(t, map[string]func(*testing.T){
		"topics share an index":           topicsShareAnIndex,
		"topics share keys":               topicsShareKeys,
		"aborted transaction":             abortedTransaction,
		"document deleted by hand":        changedByHand(http.MethodDelete, "/_doc/k", ""),
		"document updated by hand":        changedByHand(http.MethodPost, "/_update/k", `{"doc":{"n":-1}}`),
		"edit after an assumed loss":      editAfterAssumedLoss,
		"late write after a delete":       lateWriteAfterDelete,
		"malformed document":              malformedWithoutDeadLetters,
		"replay after a rollover":         replayAfterRollover,
		"key after a rollover":            keyAfterRollover,
		"documents with renamed IDs":      renamedIDs,
		"stream with IDs and not a stamp": unstampedStream,
	})
}

func (p *pipeline) change(t *testing.T, method, path, body string) {
	t.Helper()
	var content any
	if body != "" {
		content = json.RawMessage(body)
	}
	must(t, p.search.Do(t.Context(), method, "/"+path, content, nil))
}

// merge has the pipeline read a second topic, and route both to the index of the first's name and "-all".
func (p *pipeline) merge(t *testing.T) (second *pipeline, index string) {
	second = &pipeline{kafka: p.kafka, search: p.search, worker: p.worker, topic: p.topic + "-us"}
	must(t, p.kafka.CreateTopic(t.Context(), second.topic, 1, nil))
	p.kafka.DeleteAfter(t, second.topic)
	index = p.topic + "-all"
	p.connector.Config = p.connector.Config.With(props{
		"topics": p.topic + "," + second.topic, "transforms": "all", "transforms.all.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.all.regex": ".+", "transforms.all.replacement": index,
	})
	second.connector = p.connector
	return second, index
}

// hundred returns records with the keys 0 to 99, numbered on from the tally's last.
func (y *tally) hundred() (records []*kgo.Record) {
	for key := range 100 {
		records = append(records, keyed(fmt.Sprint(key), fmt.Sprintf(`{"n":%d}`, len(y.fates))))
		y.fates = append(y.fates, due)
	}
	return records
}

func (p *pipeline) expectFailure(t *testing.T, phrases ...string) {
	t.Helper()
	var trace string
	eventually(t, func(ctx context.Context) error {
		status, err := p.worker.Status(ctx, p.connector.Name)
		switch {
		case err == nil && status.Failure() != nil:
			trace = status.Failure().Error()
			return nil
		case p.committed(ctx) == nil:
			return testbed.Permanent(errors.New("every record was committed, and no task has failed"))
		default:
			return errors.Join(err, errors.New("no task has failed"))
		}
	})
	for _, phrase := range phrases {
		if !strings.Contains(trace, phrase) {
			t.Fatalf("the trace does not mention %q: %s", phrase, trace)
		}
	}
}

// expectRecovery is expectDocuments for a task whose status may still be that of its failure.
func (p *pipeline) expectRecovery(t *testing.T, index string, want map[string]string) {
	t.Helper()
	eventually(t, p.committed)
	if got, err := p.search.Sources(t.Context(), index); !maps.Equal(got, want) {
		t.Errorf("%s holds %v, want %v: %v", index, got, want, err)
	}
}

func topicsShareAnIndex(t *testing.T) {
	eu, y := newPipeline(t, 1, props{"key.ignore": "true"}), new(tally)
	us, index := eu.merge(t)
	eu.produce(t, y.hundred()...)
	us.produce(t, y.hundred()...)
	eu.deploy(t, eu.worker, nil)
	eu.await(t, eu.worker, eu.committed)
	us.await(t, eu.worker, us.committed)
	eu.mustBeExact(t, y, index)
}

func topicsShareKeys(t *testing.T) {
	eu, y := newPipeline(t, 1, nil), new(tally)
	us, index := eu.merge(t)
	eu.produce(t, y.hundred()...)
	us.produce(t, y.hundred()...)
	eu.deploy(t, eu.worker, nil)
	eu.expectFailure(t, eu.topic, us.topic, "set key.ignore=true")

	eu.deploy(t, eu.worker, props{"key.ignore": "true"})
	eventually(t, eu.committed)
	eventually(t, us.committed)
	eu.mustBeExact(t, y, index)
}

func abortedTransaction(t *testing.T) {
	p := newPipeline(t, 1, nil)
	producer, err := p.kafka.Client(kgo.TransactionalID(p.topic), kgo.DefaultProduceTopic(p.topic))
	must(t, err)
	defer producer.Close()
	for n, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), keyed("a", fmt.Sprintf(`{"n":%d}`, n+1))).FirstErr())
		must(t, producer.EndTransaction(t.Context(), end))
	}
	p.produce(t, keyed("b", `{"n":3}`))
	p.deploy(t, p.worker, nil)
	p.expectDocuments(t, p.topic, map[string]string{"a": `{"n":1}`, "b": `{"n":3}`})
}

// Each change by hand adds one to the version. After one, the key's next record meets its own; after more, another key's.
func changedByHand(method, path, body string) func(*testing.T) {
	return func(t *testing.T) {
		p := newPipeline(t, 1, nil)
		p.produce(t, keyed("k", `{"n":0}`))
		p.deploy(t, p.worker, nil)
		p.await(t, p.worker, p.committed)

		p.change(t, method, p.topic+path, body)
		p.produce(t, keyed("k", `{"n":1}`))
		p.expectFailure(t, "offset 1", "current version [1]", "delete the document, wait for index.gc_deletes, and restart the task")
		if got := p.counter(t, "duplicates_avoided"); got > 0 {
			t.Errorf("%d duplicates are said to have been avoided", got)
		}
		p.change(t, http.MethodPut, p.topic+"/_settings", `{"gc_deletes":"0s"}`)
		if method != http.MethodDelete {
			p.change(t, http.MethodDelete, p.topic+"/_doc/k", "")
		}
		p.change(t, http.MethodPost, p.topic+"/_refresh", "")
		p.request(t, http.MethodPost, "/tasks/0/restart")
		p.expectRecovery(t, p.topic, map[string]string{"k": `{"n":1}`})

		for range 3 {
			p.change(t, http.MethodPut, p.topic+"/_doc/k", `{"n":-1}`)
		}
		p.produce(t, keyed("before", `{"n":2}`), keyed("k", `{"n":3}`), keyed("after", `{"n":4}`))
		p.expectFailure(t, "offset 3", "current version [4]", "set external.version.enabled=false")
		p.deploy(t, p.worker, props{"external.version.enabled": "false"})
		p.expectRecovery(t, p.topic, map[string]string{"before": `{"n":2}`, "k": `{"n":3}`, "after": `{"n":4}`})
	}
}

// The record is not tolerated while nothing would keep it, and all before it is committed.
func malformedWithoutDeadLetters(t *testing.T) {
	p := newPipeline(t, 1, props{"errors.tolerance": "all"})
	p.change(t, http.MethodPut, p.topic, `{"mappings":{"properties":{"n":{"type":"long"}}}}`)
	p.produce(t, keyed("a", `{"n":0}`), keyed("b", `{"n":"x"}`), keyed("c", `{"n":2}`))
	p.deploy(t, p.worker, nil)
	p.expectFailure(t, "offset 1", "worker connectors skip")
	if lag, err := p.kafka.Lag(t.Context(), p.connector.Group(), p.topic); lag != 2 {
		t.Errorf("%d offsets are not committed, want the bad record's and the next: %v", lag, err)
	}

	deadLetters := p.topic + "-dead"
	p.kafka.DeleteAfter(t, deadLetters)
	p.deploy(t, p.worker, props{"errors.deadletterqueue.topic.name": deadLetters, "errors.deadletterqueue.topic.replication.factor": "1"})
	p.expectRecovery(t, p.topic, map[string]string{"a": `{"n":0}`, "c": `{"n":2}`})
	if kept, err := p.kafka.Lag(t.Context(), "nobody-"+p.topic, deadLetters); kept != 1 {
		t.Errorf("there are %d dead letters: %v", kept, err)
	}
}

func (p *pipeline) useAlias(t *testing.T) {
	p.change(t, http.MethodPut, p.topic+"-000001", `{"aliases":{"`+p.topic+`":{"is_write_index":true}}}`)
}

// replay has a connector of another name read the topic, to which every record is in doubt.
func (p *pipeline) replay(t *testing.T) {
	t.Helper()
	p.request(t, http.MethodDelete, "")
	p.connector.Name += "-again"
	p.deploy(t, p.worker, nil)
	p.await(t, p.worker, p.committed)
}

func replayAfterRollover(t *testing.T) {
	p, y := newPipeline(t, partitions, props{"key.ignore": "true"}), new(tally)
	p.useAlias(t)
	p.deploy(t, p.worker, nil)
	p.flow(t, y)
	p.change(t, http.MethodPost, p.topic+"/_rollover", "")
	p.flow(t, y)
	p.replay(t)
	p.mustBeExact(t, y, p.topic)
}

func keyAfterRollover(t *testing.T) {
	p := newPipeline(t, 1, nil)
	p.useAlias(t)
	p.produce(t, keyed("a", `{"n":0}`), keyed("a", `{"n":1}`))
	p.deploy(t, p.worker, nil)
	p.await(t, p.worker, p.committed)
	p.change(t, http.MethodPost, p.topic+"/_rollover", "")
	p.produce(t, keyed("b", `{"n":2}`))
	p.replay(t)
	p.expectDocuments(t, p.topic+"-000002", map[string]string{"b": `{"n":2}`})

	p.produce(t, keyed("a", `{"n":3}`))
	p.expectFailure(t, "offset 3", p.topic+"-000001", "delete that document and restart the task")
	p.change(t, http.MethodDelete, p.topic+"-000001/_doc/a", "")
	p.request(t, http.MethodPost, "/tasks/0/restart")
	p.expectRecovery(t, p.topic, map[string]string{"a": `{"n":3}`, "b": `{"n":2}`})
}

// The documents are as Aiven's connector leaves them: at each offset, one topic's record has overwritten the other's.
func renamedIDs(t *testing.T) {
	eu, y := newPipeline(t, 1, props{"key.ignore": "true"}), new(tally)
	us, index := eu.merge(t)
	records := [][]*kgo.Record{y.hundred(), y.hundred()}
	for offset := range 10 {
		eu.change(t, http.MethodPut, index+"/_doc/"+url.QueryEscape(fmt.Sprintf("%s+0+%d", index, offset)), string(records[offset%2][offset].Value))
	}
	eu.produce(t, records[0]...)
	us.produce(t, records[1]...)
	eu.deploy(t, eu.worker, nil)
	eu.await(t, eu.worker, eu.committed)
	us.await(t, eu.worker, us.committed)
	eu.mustBeExact(t, y, index)
}

func unstampedStream(t *testing.T) {
	p, y := newPipeline(t, partitions, props{"key.ignore": "true", "data.stream.enabled": "true", "delivery.settle.ms": "1000"}), new(tally)
	p.ownStream(t, p.topic)
	p.deploy(t, p.worker, props{"delivery.guarantee": "at_least_once"})
	p.flow(t, y)
	p.change(t, http.MethodPost, p.topic+"/_rollover", "")
	p.replay(t)
	p.flow(t, y)
	p.mustBeExact(t, y, p.topic)
	if documents, err := p.search.Sources(t.Context(), p.topic); !slices.ContainsFunc(slices.Collect(maps.Values(documents)), isStamped) {
		t.Errorf("no document has a stamp, so the strategy has not changed: %v", err)
	}
}

func isStamped(source string) bool { return strings.Contains(source, "lockstep_source") }
