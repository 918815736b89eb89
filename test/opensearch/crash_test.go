//go:build e2e

package opensearch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/standin/kafkaproxy"
	"github.com/lockstep/lockstep/internal/standin/serverless"
	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	settleTime = 1500 * time.Millisecond
	// visibilityDelay leaves the rest of the settle time for a request to arrive in.
	visibilityDelay = 700 * time.Millisecond
	batchSize       = 20
)

// A promise is what a strategy's documentation says of the index after any fault.
type promise uint8

const (
	// exact is that no extra copy is ever made.
	exact promise = iota
	// exactIfTimely is the same, except that a request beyond the settle time is mended by a sweep.
	exactIfTimely
	exactOnceSwept
	exactToQueries
	oneBulkAPartition
	// nothingLost is all that the control can promise.
	nothingLost
)

type mode struct {
	promise promise
	config  props
	steps   []step
}

var modes = map[string]mode{
	"reconcile":       {exactIfTimely, props{}, []step{bound, bulk, commit, look}},
	"batch_cleanup":   {exactOnceSwept, props{"delivery.strategy": "batch_cleanup"}, []step{bound, bulk, commit, deleteCopy}},
	"bulk_checkpoint": {exactIfTimely, props{"delivery.strategy": "bulk_checkpoint"}, []step{bound, bulk, commit, look}},
	"bulk_checkpoint without look-up": {
		oneBulkAPartition, props{"delivery.strategy": "bulk_checkpoint", "delivery.checkpoint.lookup": "false"}, []step{bound, bulk, commit},
	},
	"query_dedup": {exactToQueries, props{"delivery.strategy": "query_dedup"}, []step{bulk, commit}},
	"staging_alias": {
		exact, props{"delivery.strategy": "staging_alias", "delivery.staging.interval.ms": "300"},
		[]step{createIndex, bulk, intent, decision, publish, commit, deleteIndex},
	},
	"document_id": {exact, props{"delivery.strategy": "document_id"}, []step{bulk, commit}},
	"control":     {nothingLost, props{"key.ignore.id.strategy": "none", "delivery.guarantee": "at_least_once"}, []step{bulk, commit}},
}

func TestCrashMatrix(t *testing.T) {
	t.Parallel()
	tests := make(map[string]func(*testing.T))
	for name, m := range modes {
		tests[name] = func(t *testing.T) { startOrdeal(t, m).endure(t) }
	}
	testbed.Together(t, tests)
}

// An ordeal is a pipeline whose every request passes a tripwire.
type ordeal struct {
	*pipeline
	tally
	mode mode
	wire *watcher
	// rival is a cluster of its own. A connector of the same name on it shares the consumer group.
	rival *testbed.Worker

	// tardy is set when the current fault has delivered a bulk later than the settle time allows.
	tardy bool
	// last is the audit after the fault before.
	last audit
}

func startOrdeal(t *testing.T, m mode) *ordeal {
	t.Helper()
	o := &ordeal{mode: m, wire: &watcher{ended: t.Context().Done()}}
	o.pipeline = newPipeline(t, partitions, props{
		"tasks.max": "2", "key.ignore": "true", "batch.size": strconv.Itoa(batchSize), "retry.backoff.ms": "20",
		"delivery.settle.ms": strconv.FormatInt(settleTime.Milliseconds(), 10), "delivery.watch.ms": "0",
		"consumer.override.session.timeout.ms": "3000", "consumer.override.isolation.level": "read_committed",
	}.With(m.config))
	o.rival = o.startWorker(t)
	if o.takes(createIndex) {
		o.addTemplate(t)
	}
	if onElasticsearch(t) {
		if len(m.config) == 0 {
			o.connector.Config["delivery.strategy"] = "reconcile" // It is the default only where IDs are refused.
		}
		o.connector.Config = o.connector.Config.With(o.search.StartFaultyProxy(t, o.wire.interceptRequest)).With(props{"elastic.security.protocol": "PLAINTEXT"})
	} else {
		o.useCollection(t, serverless.Config{Delay: visibilityDelay, TakesIDs: m.config["delivery.strategy"] == "document_id", Intercept: o.wire.interceptRequest})
	}
	proxy, err := kafkaproxy.Start(t.Context(), o.kafka.Addr, o.wire.interceptCommit)
	must(t, err)
	t.Cleanup(func() { must(t, proxy.Close()) })
	o.connector.Config["consumer.override.bootstrap.servers"] = proxy.Addr()

	o.deploy(t, o.worker, nil)
	o.awaitMembers(t, o.worker, 2)
	o.flowWave(t, o.worker)
	return o
}

// addTemplate makes new indexes cheap, since staging needs scores of them.
func (o *ordeal) addTemplate(t *testing.T) {
	path := "/_index_template/" + o.topic
	template := `{"index_patterns":["lockstep-` + o.topic + `-*"],"template":{
		"settings":{"number_of_replicas":0,"refresh_interval":-1,"translog.durability":"async"},
		"mappings":{"properties":{"n":{"type":"long"},"customer":{"type":"long"}}}}}`
	must(t, o.search.Do(t.Context(), http.MethodPut, path, json.RawMessage(template), nil))
	testbed.CleanUp(t, func(ctx context.Context) error { return o.search.Do(ctx, http.MethodDelete, path, nil, nil) })
}

func (o *ordeal) endure(t *testing.T) {
	faults := o.faults()
	for _, f := range faults {
		survived := t.Run(f.name, func(t *testing.T) {
			o.tardy = false
			deletions := o.wire.deletions.Load()
			f.strike(t)
			o.await(t, o.worker, o.committed)
			o.check(t)
			if o.mode.promise == exactIfTimely && !o.tardy && o.wire.deletions.Load() > deletions {
				t.Error("a sweep had to delete copies, although every request was timely")
			}
		})
		if !survived {
			return // Damage stays in the index, and would be blamed on every later fault.
		}
	}
	deletions := o.wire.deletions.Load()
	t.Logf("%d faults, %d records: %+v, and %d bulks of deletes", len(faults), len(o.fates), o.last, deletions)
	switch p := o.mode.promise; {
	case p >= exactToQueries && o.last.extra == 0:
		t.Error("no record was stored twice, so the faults prove nothing")
	case (p == exactIfTimely || p == exactOnceSwept) != (deletions > 0):
		t.Errorf("%d bulks deleted copies", deletions)
	case p == exactToQueries:
		o.checkLatestByKey(t)
	}
}

// check holds the index to the mode's promise.
func (o *ordeal) check(t *testing.T) {
	t.Helper()
	promise := o.mode.promise
	sweeps := promise == exactOnceSwept || promise == exactIfTimely && o.tardy
	var got audit
	o.await(t, o.worker, func(ctx context.Context) error {
		numbers, err := o.numbers(ctx, o.topic)
		if got = o.audit(numbers); err == nil && sweeps && got.missing == 0 && got.extra > 0 {
			return fmt.Errorf("%d extra copies have not been swept", got.extra)
		}
		return err
	})
	allowed := 0
	switch promise {
	case oneBulkAPartition:
		allowed = o.last.extra + partitions*batchSize
	case exactToQueries, nothingLost:
		allowed = got.extra
	default:
	}
	if o.last = got; got.missing+got.aborted > 0 || got.extra > allowed {
		t.Fatalf("the index has %+v, want at most %d extra copies and none of the rest", got, allowed)
	}
	if promise == exactToQueries {
		o.checkQueriesByRecord(t)
	}
}

func (o *ordeal) takes(s step) bool { return slices.Contains(o.mode.steps, s) }

func (o *ordeal) sendWave(t *testing.T) { o.produce(t, o.wave(o.topic, due)...) }

func (o *ordeal) flowWave(t *testing.T, worker *testbed.Worker) {
	t.Helper()
	o.sendWave(t)
	o.await(t, worker, o.committed)
}

// trap sends waves until a request is held at the point, which proves that the fault to come lands there.
func (o *ordeal) trap(t *testing.T, at point) catch {
	t.Helper()
	caught := o.wire.Arm(at)
	if at.Step == look || at.Step == deleteCopy || at.Step == deleteIndex {
		o.loseReply(t, after(bulk)) // These steps follow a doubt.
	} else {
		o.sendWave(t)
	}
	o.await(t, o.worker, func(ctx context.Context) error {
		if len(caught) > 0 {
			return nil
		}
		// Copies are deleted, and a bound is withdrawn, without further records.
		if needsRecords := at.Step != deleteCopy && (at.Step != commit || !o.takes(bound)); needsRecords && o.committed(ctx) == nil {
			o.sendWave(t)
		}
		return fmt.Errorf("no request has come %v", at)
	})
	return <-caught
}
