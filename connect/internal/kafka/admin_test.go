package kafka

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (b *readBed) replicas(topic string) int {
	res, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(b.ctx, b.outsider())
	b.must(err)
	return len(res.Topics[0].Partitions[0].Replicas)
}

func TestOnlyADefaultFactorIsLoweredToTheBrokers(t *testing.T) {
	b := newReadBed(t)
	spec := TopicSpec{Name: "new", Partitions: 1, ReplicationFactor: 3}
	_, _, err := b.client.EnsureTopic(b.ctx, spec)
	b.same(errors.Is(err, kerr.InvalidReplicationFactor), true)
	spec.FewerReplicas, spec.Group = true, "workers"
	_, _, err = b.client.EnsureTopic(b.ctx, spec)
	b.must(err)
	b.same(b.replicas("new"), 2)
}

func TestAClusterThatIsFormingIsNotTakenForASmallOne(t *testing.T) {
	b := newReadBed(t)
	var formed atomic.Bool
	asked := make(chan struct{})
	b.ControlKey(kmsg.FindCoordinator.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		select {
		case <-asked:
		default:
			close(asked)
		}
		res := req.ResponseKind().(*kmsg.FindCoordinatorResponse)
		res.ErrorCode = kerr.CoordinatorNotAvailable.Code
		return res, nil, !formed.Load()
	})
	done := make(chan error, 1)
	go func() {
		_, _, err := b.client.EnsureTopic(b.ctx, TopicSpec{Name: "new", Partitions: 1, ReplicationFactor: 3, FewerReplicas: true, Group: "workers"})
		done <- err
	}()
	select {
	case err := <-done:
		t.Fatalf("it did not wait for a coordinator: %v", err)
	case <-asked:
	}
	_, _, err := b.AddNode(-1, 0)
	b.must(err)
	formed.Store(true)
	b.must(<-done)
	b.same(b.replicas("new"), 3)
}
