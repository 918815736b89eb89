//go:build e2e

package pubsub

import (
	"context"
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
	"github.com/lockstep/lockstep/test/internal/tripwire"
)

func TestCrashes(t *testing.T) {
	tests := make(map[string]func(*testing.T))
	for name, config := range map[string]props{"unordered": nil, "by key": {"orderingKeySource": "key"}, "by partition": {"orderingKeySource": "partition"}} {
		if name == "by key" || testbed.Full() {
			tests[name] = func(t *testing.T) { testCrashes(t, newPipeline(t, config)) }
		}
	}
	testbed.Together(t, tests)
}

func testCrashes(t *testing.T, p *pipeline) {
	back := p.name + "-back"
	p.subscribe(t, back)
	p.sendWave(t)
	p.awaitMembers(t, p.worker, 2)
	copies := p.settle(t, p.worker, "the start")
	settle := func(when string, doubles bool) {
		t.Helper()
		before := copies
		if copies = p.settle(t, p.worker, when); doubles && copies == before {
			t.Fatalf("%s: no message was doubled, so the fault did not strike", when)
		}
	}

	for _, step := range []tripwire.Step{publish, tripwire.OffsetCommit} {
		for _, at := range []tripwire.Point{tripwire.Before(step), tripwire.After(step)} {
			held := p.catch(t, at)
			p.worker.Kill()
			held.Lose()
			must(t, p.worker.Start(t.Context()))
			settle(fmt.Sprint("SIGKILL ", at), at == tripwire.After(publish))
			p.awaitMembers(t, p.worker, 2)

			p.catch(t, at).Lose()
			settle(fmt.Sprint("a connection lost ", at), at == tripwire.After(publish))
		}
	}

	held := p.catch(t, tripwire.After(publish))
	p.deploy(t, p.worker, props{"tasks.max": "1", "consumer.override.session.timeout.ms": "6000"}) // So that the group soon drops the zombie.
	held.Lose()
	p.awaitMembers(t, p.worker, 1)
	settle("a change of tasks.max", true)

	// A zombie's request lands after a rival cluster has published those records and later ones.
	rival := p.startWorker(t, props{"exactly.once.source.support": "enabled"})
	held = p.catch(t, tripwire.Before(publish))
	must(t, p.worker.Signal(syscall.SIGSTOP))
	p.deploy(t, rival, props{"tasks.max": "3"})
	p.awaitMembers(t, rival, 3)
	p.sendWave(t)
	copies = p.settle(t, rival, "a rival")
	held.Release()
	must(t, p.worker.Signal(syscall.SIGCONT))
	p.awaitMembers(t, p.worker, 4)
	must(t, rival.DeleteConnector(t.Context(), p.name))
	p.sendWave(t)
	settle("a zombie", true)

	t.Logf("%d records, and %d copies of them", p.sent, copies)
	p.expectOnceThroughSource(t, rival, back, copies)
}

// expectOnceThroughSource has the source bring a subscription back to Kafka, where the stamp must leave one record of each.
func (p *pipeline) expectOnceThroughSource(t *testing.T, worker *testbed.Worker, name string, copies int) {
	must(t, p.kafka.CreateTopic(t.Context(), name, 1, nil))
	p.kafka.DeleteAfter(t, name, name+"-staging")
	must(t, worker.Do(t.Context(), http.MethodPut, "/connectors/"+name+"/config", props{
		"connector.class": "com.google.pubsub.kafka.source.CloudPubSubSourceConnector", "delivery.guarantee": "exactly_once",
		"cps.project": project, "cps.subscription": name, "cps.endpoint": "http://" + p.addr, "cps.maxBatchSize": "1000",
		"dedup.attribute": stamp, "staging.topic": name + "-staging", "staging.partitions": "2",
		"kafka.topic": name, "kafka.key.attribute": "key", "kafka.record.headers": "true",
		"value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
	}, nil))
	await(t, worker, name, func(ctx context.Context) error {
		dropped, err := worker.Counter(ctx, name, "duplicates_dropped")
		if err == nil && dropped < int64(copies) {
			return fmt.Errorf("the source has dropped %d of %d copies", dropped, copies)
		}
		return err
	})

	reader, err := p.kafka.Client(kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for seen := make(map[string]bool); len(seen) < p.sent; {
		fetches := reader.PollFetches(ctx)
		if ctx.Err() != nil {
			t.Fatalf("%d of %d records came back", len(seen), p.sent)
		}
		for record := range fetches.RecordsAll() {
			if seen[string(record.Value)] {
				t.Fatalf("record %s came back twice", record.Value)
			}
			seen[string(record.Value)] = true
		}
	}
}
