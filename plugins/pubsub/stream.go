package pubsub

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
)

const (
	// pingInterval keeps the service from closing a stream as idle.
	pingInterval = 30 * time.Second
	// drainTimeout is how long a stopping task keeps reading, so that it can release the messages that were in flight.
	drainTimeout = time.Second
)

// keepStreaming opens one stream after another. It waits until each one's error is taken, which paces it.
func (s *subscriber) keepStreaming(ctx context.Context) {
	// With the same ID, a stream takes over the ordering keys of the one before.
	for clientID := rand.Text(); ctx.Err() == nil; {
		opened := time.Now()
		err := s.stream(ctx, clientID)
		// The service ends every stream sooner or later. On a quiet subscription, that would look like one long outage.
		if time.Since(opened) < pingInterval || !mayPass(err) {
			s.streamed.fail(ctx, err)
		}
	}
}

// stream delivers messages until it breaks.
func (s *subscriber) stream(ctx context.Context, clientID string) error {
	c := s.config
	call, cancel := context.WithCancel(toSubscription(context.WithoutCancel(ctx), c.path()))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, cancel) })()
	stream, err := s.client.StreamingPull(call)
	if err != nil {
		return err
	}
	lease := s.leases.shortest()
	err = stream.Send(&pubsubpb.StreamingPullRequest{
		Subscription: c.path(), ClientId: clientID, StreamAckDeadlineSeconds: int32(lease / time.Second),
		MaxOutstandingMessages: max(c.flowMessages/int64(c.streams), 1), MaxOutstandingBytes: max(c.flowBytes/int64(c.streams), 1),
	})
	if err != nil && !errors.Is(err, io.EOF) { // After EOF, Recv has the reason.
		return err
	}
	changed := make(chan struct{}, 1)
	s.running.Go(func() { s.ping(stream, changed, ctx.Done()) })

	for {
		res, err := stream.Recv()
		if err != nil {
			return err
		}
		if properties := res.GetSubscriptionProperties(); properties != nil {
			s.leases.exact.Store(properties.GetExactlyOnceDeliveryEnabled())
		}
		if wanted := s.leases.shortest(); wanted != lease && len(changed) == 0 {
			lease = wanted
			changed <- struct{}{}
		}
		s.streamed.put(ctx, s.leases.hold(res.GetReceivedMessages()))
	}
}

// ping repeats how long the stream's leases are to last, and at once if that has changed.
// On stop it closes the sending side, at which the service ends the stream.
func (s *subscriber) ping(stream pubsubpb.Subscriber_StreamingPullClient, changed, stop <-chan struct{}) {
	for tick := time.Tick(pingInterval); ; {
		select {
		case <-tick:
		case <-changed:
		case <-stop:
			_ = stream.CloseSend()
			return
		case <-stream.Context().Done():
			return
		}
		// Recv tells if the stream is broken.
		_ = stream.Send(&pubsubpb.StreamingPullRequest{StreamAckDeadlineSeconds: int32(s.leases.shortest() / time.Second)})
	}
}
