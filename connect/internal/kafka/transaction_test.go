package kafka

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFencingLeavesTheCoordinatorTimeToReplicate(t *testing.T) {
	const replicationMillis = 50
	for _, maxMillis := range []int32{900_000, 1000} {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
		if err != nil {
			t.Fatal(err)
		}
		defer cluster.Close()
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		cluster.ControlKey(kmsg.InitProducerID.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			claim, _ := req.(*kmsg.InitProducerIDRequest)
			res, _ := req.ResponseKind().(*kmsg.InitProducerIDResponse)
			switch {
			case claim.TransactionTimeoutMillis > maxMillis:
				res.ErrorCode = kerr.InvalidTransactionTimeout.Code
			case claim.TransactionTimeoutMillis < replicationMillis:
				res.ErrorCode = kerr.CoordinatorNotAvailable.Code
				giveUp() // It would be asked for ever.
			}
			return res, nil, true
		})

		client := NewClient(ClientConfig{Bootstrap: cluster.ListenAddrs(), ID: "test", RequestTimeout: 30 * time.Second}, slog.New(slog.DiscardHandler))
		defer client.Close()
		if err := client.Fence(ctx, "task-0", Seal{}); err != nil {
			t.Errorf("with transaction.max.timeout.ms=%d: %v", maxMillis, err)
		}
	}
}

func TestACommitThatMeetsAClaimInProgressIsLostAndNoFailure(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	for _, answer := range []*kerr.Error{kerr.UnknownServerError, kerr.ProducerFenced} {
		cluster.ControlKey(kmsg.EndTxn.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			res, _ := req.ResponseKind().(*kmsg.EndTxnResponse)
			res.ErrorCode = answer.Code
			return res, nil, true
		})
	}
	client := NewClient(ClientConfig{Bootstrap: cluster.ListenAddrs(), ID: "test", RequestTimeout: 30 * time.Second}, slog.New(slog.DiscardHandler))
	defer client.Close()
	holder, err := client.Claim(t.Context(), "task-0", time.Minute, Reach{})
	if err == nil {
		err = holder.add(t.Context(), []PartitionName{{Topic: "out"}})
	}
	if err == nil {
		err = holder.Commit(t.Context())
	}
	if !errors.Is(err, ErrTransactionLost) {
		t.Errorf("got %v", err)
	}
}
