package worker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/connect"
)

const keyAssignors = "partition.assignment.strategy"

func assignors(names ...string) string {
	return "org.apache.kafka.clients.consumer." + strings.Join(names, "Assignor, org.apache.kafka.clients.consumer.") + "Assignor"
}

// narrowTopics makes topics of one partition, and returns a config that reads them.
func (b *broker) narrowTopics(topics, tasks int) props {
	names := make([]string, topics)
	for i := range names {
		names[i] = fmt.Sprint("in-", i)
	}
	_, err := b.admin().CreateTopics(b.t.Context(), 1, 1, nil, names...)
	must(b.t, err)
	return with(sinkProps(strings.Join(names, ",")), props{"tasks.max": fmt.Sprint(tasks)})
}

// awaitSpread waits until the members of connector c's group have that many partitions, in rising order.
func (b *broker) awaitSpread(protocol string, want ...int) {
	b.t.Helper()
	admin := b.admin()
	eventually(b.t, func() error {
		groups, _ := admin.DescribeGroups(b.t.Context(), "connect-c")
		group := groups["connect-c"]
		var shares []int
		for _, member := range group.Members {
			one := kadm.DescribedGroup{Members: []kadm.DescribedGroupMember{member}}
			share := 0
			one.AssignedPartitions().Each(func(string, int32) { share++ })
			shares = append(shares, share)
		}
		slices.Sort(shares)
		return equal(fmt.Sprintln(group.State, group.Protocol, shares), fmt.Sprintln("Stable", protocol, want))
	})
}

func TestManyTopicsSpreadEvenlyOverTasks(t *testing.T) {
	b := startBroker(t)
	sink := &memorySink{}
	config := b.narrowTopics(300, 8)
	b.startWorker(nil, sink.plugin()).create("c", config)
	b.awaitSpread("cooperative-sticky", 37, 37, 37, 37, 38, 38, 38, 38)
	b.produce(values("in-299", 0, "a")...)
	sink.await(t, "a")
}

func TestJavasAssignorsCanBeChosen(t *testing.T) {
	for protocol, c := range map[string]struct {
		worker, connector string
		want              []int
	}{
		"range":              {assignors("Range"), "", []int{0, 4}},
		"roundrobin":         {assignors("Range"), assignors("RoundRobin"), []int{2, 2}},
		"sticky":             {assignors("Sticky", "Range"), "", []int{2, 2}},
		"cooperative-sticky": {assignors("Sticky"), assignors("CooperativeSticky", "RoundRobin"), []int{2, 2}},
	} {
		t.Run(protocol, func(t *testing.T) {
			b := startBroker(t)
			config := b.narrowTopics(4, 2)
			if c.connector != "" {
				config["consumer.override."+keyAssignors] = c.connector
			}
			b.startWorker(props{"consumer." + keyAssignors: c.worker}, new(memorySink).plugin()).create("c", config)
			b.awaitSpread(protocol, c.want...)
		})
	}
}

func TestAnUnknownAssignorIsRefused(t *testing.T) {
	w := startBroker(t).startWorker(nil, new(memorySink).plugin())
	config := with(sinkProps("in"), props{"consumer.override." + keyAssignors: assignors("Range") + ",com.example.MyAssignor"})
	contains(t, w.expect(400, "PUT", "/connectors/c/config", jsonOf(config)).body, "com.example.MyAssignor", "RoundRobinAssignor")
}

// The released worker offers nothing else, whatever the config says.
func TestTheGroupFormsWithAMemberThatOffersOnlyRange(t *testing.T) {
	b := startBroker(t)
	config := with(b.narrowTopics(4, 2), props{"consumer.override." + keyAssignors: assignors("Sticky")})
	old := b.client(kgo.ConsumerGroup("connect-c"), kgo.ConsumeTopics(strings.Split(config["topics"], ",")...),
		kgo.Balancers(kgo.RangeBalancer()), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))
	b.startWorker(nil, new(memorySink).plugin()).create("c", config)
	b.awaitSpread("range", 0, 0, 4)
	old.LeaveGroup()
	b.awaitSpread("sticky", 2, 2)
}

// A cooperative member reads on through a rebalance, and gives a partition up only after it.
func TestNobodyGetsAPartitionThatACooperativeMemberStillHas(t *testing.T) {
	b := startBroker(t)
	config := with(b.narrowTopics(6, 1), props{"topics": "in-0,in-1"})
	b.startWorker(nil, new(memorySink).plugin()).create("c", config)
	b.awaitSpread("cooperative-sticky", 2)

	var revoking atomic.Bool
	released, release := context.WithCancel(t.Context())
	defer release()
	join := func(options ...kgo.Opt) {
		b.client(append(options, kgo.ConsumerGroup("connect-c"), kgo.ConsumeTopics("in-2", "in-3", "in-4", "in-5"),
			kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))...)
	}
	join(kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		if len(lost) > 0 {
			revoking.Store(true)
			<-released.Done()
		}
	}))
	b.awaitSpread("cooperative-sticky", 2, 4)

	join()
	eventually(t, func() error { return equal(revoking.Load(), true) })
	b.awaitSpread("cooperative-sticky", 0, 2, 2)
	release()
	b.awaitSpread("cooperative-sticky", 2, 2, 2)
}

type comparingSink struct{ memorySink }

func (*comparingSink) ComparesTopics() bool { return true }

func TestTopicsMeetInOneTaskIfOnlyThatShowsWhereTheyGo(t *testing.T) {
	b := startBroker(t)
	w := b.startWorker(nil, connect.SinkPlugin{
		Class: "test.MemorySinkConnector", Strategies: []connect.Strategy{scripted},
		New: func() connect.SinkConnector { return new(comparingSink) },
	})
	config := with(b.narrowTopics(4, 2), props{"transforms": "day", "transforms.day.type": "TimestampRouter"})
	w.create("c", config)
	b.awaitSpread("range", 0, 4)
	config["transforms.day.topic.format"] = "${topic}-copy"
	w.expect(200, "PUT", "/connectors/c/config", jsonOf(config))
	b.awaitSpread("cooperative-sticky", 2, 2)
	config = with(config, props{"predicates": "gone", "predicates.gone.type": "RecordIsTombstone", "transforms.day.predicate": "gone"})
	w.expect(200, "PUT", "/connectors/c/config", jsonOf(config))
	b.awaitSpread("range", 0, 4)
}
