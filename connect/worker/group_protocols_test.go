package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
)

// The consumers' sessions here outlast a test's patience, so no test passes by waiting one out.

func eachGroupProtocol(t *testing.T, test func(t *testing.T, b *broker, config props)) {
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			b := startBroker(t)
			b.topic("in", 4)
			timeout := kadm.AlterConfig{Name: "group.consumer.session.timeout.ms", Value: new("200000")}
			_, err := b.admin().AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{timeout})
			must(t, err)
			test(t, b, props{"consumer.group.protocol": protocol, "consumer.session.timeout.ms": "200000"})
		})
	}
}

// awaitOwners waits until that many members have all four partitions between them, and returns each one's by its ID.
func (b *broker) awaitOwners(n int) (owners map[string][]int32) {
	b.t.Helper()
	eventually(b.t, func() error {
		owners = make(map[string][]int32)
		total := 0
		if group := b.GroupInfo("connect-c"); group != nil && group.State == "Stable" {
			for _, member := range group.Members {
				if partitions := member.Assignment["in"]; len(partitions) > 0 {
					owners[member.MemberID], total = partitions, total+len(partitions)
				}
			}
		}
		return equal(fmt.Sprint(len(owners), total), fmt.Sprint(n, 4))
	})
	return owners
}

// feed gives each partition one record, and returns their texts.
func (b *broker) feed(wave int) (texts []string) {
	var records []*kgo.Record
	for p := range int32(4) {
		texts = append(texts, fmt.Sprintf("%03d-%d", wave, p))
		records = append(records, values("in", p, texts[p])...)
	}
	b.produce(records...)
	return texts
}

// The sink is at least once, so a hand-over that skipped the last commit would show as a repeat.
func TestTasksComeAndGoWithoutRepeatingARecord(t *testing.T) {
	eachGroupProtocol(t, func(_ *testing.T, b *broker, config props) {
		sink := &memorySink{}
		w := b.startWorker(with(config, props{"offset.flush.interval.ms": "200000"}), sink.plugin())
		w.create("c", tasks(3))
		var want []string
		for wave := range 9 {
			b.awaitOwners(3)
			want = append(want, b.feed(2*wave)...)
			w.expect(204, "POST", fmt.Sprintf("/connectors/c/tasks/%d/restart", wave%3), "")
			want = append(want, b.feed(2*wave+1)...)
			sink.await(b.t, want...)
		}
	})
}

func TestATaskWritesAndCommitsWhileARebalanceWaitsForAnother(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 4)
	sink := &memorySink{}
	w := b.startWorker(nil, sink.plugin())
	w.create("c", tasks(1))
	b.awaitOwners(1)
	silent := b.lose("silent", kmsg.Heartbeat, kmsg.JoinGroup)
	join := func(id string) {
		b.client(kgo.ClientID(id), kgo.ConsumerGroup("connect-c"), kgo.ConsumeTopics("other"), kgo.DisableAutoCommit(),
			kgo.SessionTimeout(200*time.Second), kgo.RebalanceTimeout(200*time.Second), kgo.HeartbeatInterval(100*time.Millisecond))
	}
	b.topic("other", 1)
	join("silent")
	_, err := b.WaitGroupStable(t.Context(), "connect-c", 2)
	must(t, err)
	silent.Store(true)
	defer silent.Store(false)
	var joins atomic.Int32
	b.ControlKey(kmsg.JoinGroup.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if b.KeepControl(); strings.Contains(req.(*kmsg.JoinGroupRequest).MemberID, "consumer-c-0") {
			joins.Add(1)
		}
		return nil, nil, false
	})
	join("late")
	eventually(t, func() error { return equal(joins.Load() > 0, true) })

	sink.await(t, b.feed(0)...)
	b.awaitCommitted("c", "in", 3, 1)
	must(t, equal(b.GroupInfo("connect-c").State, "PreparingRebalance"))
}

func TestATaskThatKeepsItsPartitionsKeepsItsSession(t *testing.T) {
	eachGroupProtocol(t, func(t *testing.T, b *broker, config props) {
		var generation atomic.Int32
		sink := &memorySink{before: func(_ context.Context, batch *connect.Batch) error { generation.Store(batch.Generation); return nil }}
		w := b.startWorker(config, sink.plugin())
		w.create("c", tasks(1))
		first := b.feed(0)
		sink.await(t, first...)
		began := generation.Load()

		b.topic("other", 1)
		w.create("neighbour", with(sinkProps("other"), props{"consumer.override.group.id": "connect-c"}))
		_, err := b.WaitGroupStable(t.Context(), "connect-c", 2)
		must(t, err)
		sink.await(t, append(first, b.feed(1)...)...)
		b.awaitCommitted("c", "in", 3, 2)
		must(t, equal(generation.Load(), began))
	})
}

// crash stops a worker whose consumer's farewell is lost.
func (b *broker) crash(w *testWorker) {
	var lost atomic.Bool
	b.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		var leaves bool
		switch r := req.(type) {
		case *kmsg.LeaveGroupRequest:
			leaves = r.Group == "connect-c"
		case *kmsg.ConsumerGroupHeartbeatRequest:
			leaves = r.MemberEpoch < 0
		}
		return nil, kerr.NetworkException, leaves && lost.CompareAndSwap(false, true)
	})
	must(b.t, w.stop())
	must(b.t, equal(lost.Load(), true))
}

func TestADeadWorkersPartitionsDoNotWaitForItsConsumers(t *testing.T) {
	for name, delay := range map[string]string{"its tasks move": "0", "its tasks wait for it": "200000"} {
		t.Run(name, func(t *testing.T) {
			eachGroupProtocol(t, func(t *testing.T, b *broker, config props) {
				sink := &memorySink{}
				config = with(config, props{"scheduled.rebalance.max.delay.ms": delay})
				leader, doomed := b.startWorker(config, sink.plugin()), b.startWorker(config, sink.plugin())
				leader.create("c", tasks(2))
				leader.awaitShares("c", map[*testWorker]int{leader: 1, doomed: 1})
				b.awaitOwners(2)
				b.crash(doomed)
				sink.await(t, b.feed(0)...)
			})
		})
	}
}

func TestAStaticTasksPartitionsWaitForIt(t *testing.T) {
	eachGroupProtocol(t, func(t *testing.T, b *broker, config props) {
		var holding atomic.Bool
		opening := newGate(t)
		sink := &memorySink{open: func(ctx context.Context) error {
			if holding.Load() {
				return opening.pass(ctx)
			}
			return nil
		}}
		w := b.startWorker(config, sink.plugin())
		w.create("c", with(tasks(2), props{"consumer.override.group.instance.id": "seat"}))
		shares := func() []string {
			var texts []string
			for partitions := range maps.Values(b.awaitOwners(2)) {
				texts = append(texts, fmt.Sprint(slices.Sorted(slices.Values(partitions))))
			}
			return slices.Sorted(slices.Values(texts))
		}
		before := shares()

		holding.Store(true)
		go w.send("POST", "/connectors/c/tasks/1/restart", "")
		<-opening.reached
		must(t, equal(len(b.GroupInfo("connect-c").Members), 2))
		opening.open()
		sink.await(t, b.feed(0)...)
		must(t, equal(shares(), before))

		// Nothing waits for the tasks of a connector that is stopped, so its offsets can be changed at once.
		w.expect(204, "PUT", "/connectors/c/stop", "")
		eventually(t, func() error { return equal(len(b.GroupInfo("connect-c").Members), 0) })
	})
}

func TestAFencedTaskCommitsNothingUnderTheConsumerProtocol(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a")...)
	writing := newGate(t)
	sink := &memorySink{before: func(context.Context, *connect.Batch) error { return writing.pass(t.Context()) }}
	b.startWorker(props{"consumer.group.protocol": "consumer"}, sink.plugin()).create("c", sinkProps("in"))
	<-writing.reached

	evict := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	evict.Group, evict.MemberID, evict.MemberEpoch = "connect-c", b.GroupInfo("connect-c").Members[0].MemberID, -1
	_, err := evict.RequestWith(t.Context(), b.client())
	must(t, err)
	writing.open()

	b.awaitCommitted("c", "in", 0, 1)
	must(t, equal(sink.stored(), []string{"a", "a"}))
}

type eagerSink struct{ memorySink }

var eager = connect.Strategy{Name: "eager", Guarantee: connect.AtLeastOnce, Protocol: connect.Repeatable, Eager: true}

func (*eagerSink) Strategy(connect.Guarantee) (connect.Strategy, error) { return eager, nil }

func TestAnEagerStrategyStopsAtEachRebalance(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 4)
	b.topic("other", 1)
	var generation atomic.Int32
	sink := &eagerSink{memorySink{before: func(_ context.Context, batch *connect.Batch) error { generation.Store(batch.Generation); return nil }}}
	w := b.startWorker(nil, connect.SinkPlugin{
		Class: "test.MemorySinkConnector", Strategies: []connect.Strategy{eager}, New: func() connect.SinkConnector { return sink },
	})
	refused := with(tasks(1), props{"consumer.override.group.protocol": "consumer"})
	contains(t, w.expect(400, "PUT", "/connectors/c/config", jsonOf(refused)).body, "group.protocol=classic")
	w.create("c", tasks(1))
	first := b.feed(0)
	sink.await(t, first...)
	began := generation.Load()

	w.create("neighbour", with(sinkProps("other"), props{"consumer.override.group.id": "connect-c"}))
	_, err := b.WaitGroupStable(t.Context(), "connect-c", 2)
	must(t, err)
	sink.await(t, append(first, b.feed(1)...)...)
	must(t, equal(generation.Load() > began, true))
}
