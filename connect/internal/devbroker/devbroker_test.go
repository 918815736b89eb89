package devbroker

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *kfake.Cluster {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	broker, err := Start(listener)
	check(t, err)
	t.Cleanup(broker.Close)
	return broker
}

func TestAbortedRecordsStayHiddenInAFullReply(t *testing.T) {
	ctx, broker := t.Context(), start(t)
	check(t, broker.CreateTopic("orders", 1, nil))

	seeds := kgo.SeedBrokers(broker.ListenAddrs()...)
	producer, err := kgo.NewClient(seeds, kgo.TransactionalID("producer"), kgo.DefaultProduceTopic("orders"))
	check(t, err)
	defer producer.Close()
	write := func(value string, end kgo.TransactionEndTry) {
		check(t, producer.BeginTransaction())
		check(t, producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		check(t, producer.EndTransaction(ctx, end))
	}
	write("aborted", kgo.TryAbort)
	write("committed", kgo.TryCommit)

	consumer, err := kgo.NewClient(seeds, kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(1))
	check(t, err)
	defer consumer.Close()
	fetches := consumer.PollRecords(ctx, 1)
	check(t, fetches.Err())
	if got := string(fetches.Records()[0].Value); got != "committed" {
		t.Errorf("the first record is %q", got)
	}
}

func TestAGroupOutlivesAMemberThatLeavesWhileItAwaitsItsAssignment(t *testing.T) {
	broker := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// Each request has a connection of its own, so that none waits behind another.
	ask := func(req kmsg.Request) (kmsg.Response, error) {
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
		if err != nil {
			return nil, err
		}
		defer client.Close()
		return client.SeedBrokers()[0].Request(ctx, req)
	}
	joining := func(id string) kmsg.Request {
		return &kmsg.JoinGroupRequest{
			Group: "g", MemberID: id, SessionTimeoutMillis: 120_000, RebalanceTimeoutMillis: 300_000,
			ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "only"}},
		}
	}
	join := func(id string) *kmsg.JoinGroupResponse {
		res, err := ask(joining(id))
		check(t, err)
		return res.(*kmsg.JoinGroupResponse)
	}
	leaveWaiting := func(req kmsg.Request) {
		arrived := make(chan struct{})
		broker.ControlKey(req.Key(), func(kmsg.Request) (kmsg.Response, error, bool) {
			broker.DropControl()
			close(arrived)
			return nil, nil, false
		})
		go func() { _, _ = ask(req) }()
		<-arrived
	}

	leader, follower := join("").MemberID, join("").MemberID
	join(leader)
	leaveWaiting(joining(follower))
	generation := join(leader).Generation
	leaveWaiting(&kmsg.SyncGroupRequest{Group: "g", MemberID: follower, Generation: generation})
	_, err := ask(&kmsg.LeaveGroupRequest{Group: "g", Members: []kmsg.LeaveGroupRequestMember{{MemberID: follower}}})
	check(t, err)

	alone := join(leader)
	if check(t, kerr.ErrorForCode(alone.ErrorCode)); len(alone.Members) != 1 {
		t.Errorf("the group has %d members", len(alone.Members))
	}
}
