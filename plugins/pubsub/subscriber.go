package pubsub

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
)

// subscriber receives a subscription's messages in the order in which the service sends them.
//
// It makes the API's calls itself. The client library's Receive only streams, starts goroutines
// for each message, and drops one whose lease it cannot confirm while it passes on later ones of the same key.
type subscriber struct {
	config *subscriptionConfig
	conn   *grpc.ClientConn
	client pubsubpb.SubscriberClient
	leases *leases

	streamed *streamed
	stop     context.CancelFunc
	running  sync.WaitGroup
}

func subscribe(ctx context.Context, config *subscriptionConfig, env connect.TaskEnv) (*subscriber, error) {
	conn, err := dial(&config.access)
	if err != nil {
		return nil, err
	}
	client := pubsubpb.NewSubscriberClient(conn)
	s := &subscriber{config: config, conn: conn, client: client, leases: newLeases(client, config, env), streamed: newStreamed(config.flowMessages)}
	if err := s.inspect(ctx, env.Log); err != nil {
		return nil, errors.Join(err, conn.Close())
	}

	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() { s.leases.keep(ctx) })
	if config.streaming {
		for range config.streams {
			s.running.Go(func() { s.keepStreaming(ctx) })
		}
	}
	return s, nil
}

func (s *subscriber) inspect(ctx context.Context, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(toSubscription(ctx, s.config.path()), callTimeout)
	defer cancel()
	subscription, err := s.client.GetSubscription(ctx, &pubsubpb.GetSubscriptionRequest{Subscription: s.config.path()})
	if status.Code(err) == codes.PermissionDenied {
		return nil // The role of a subscriber does not include this. If more is lacking, the first pull says so.
	}
	s.leases.exact.Store(subscription.GetEnableExactlyOnceDelivery())
	if subscription.GetDeadLetterPolicy() != nil {
		log.Warn("the subscription has a dead-letter policy, which diverts good messages when restarts or an outage of Kafka have them delivered often enough")
	}
	return s.explain(err)
}

// receive returns some messages, whose leases are kept until ack or Close is called.
func (s *subscriber) receive(ctx context.Context) (messages []*pubsubpb.ReceivedMessage, ack func(), err error) {
	next := s.pull
	if s.config.streaming {
		next = s.streamed.take
	}
	var held *lease
	for held == nil && err == nil {
		var a arrival
		a, err = next(ctx)
		messages, held = a.messages, a.lease
	}
	switch {
	case err == nil:
		return messages, func() { s.leases.acknowledge(held) }, nil
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	}
	return nil, nil, s.explain(err)
}

func (s *subscriber) pull(ctx context.Context) (arrival, error) {
	limited, cancel := context.WithTimeout(toSubscription(ctx, s.config.path()), callTimeout)
	defer cancel()
	res, err := s.client.Pull(limited, &pubsubpb.PullRequest{Subscription: s.config.path(), MaxMessages: int32(s.config.pullSize)})
	if status.Code(err) == codes.DeadlineExceeded && ctx.Err() == nil {
		return arrival{}, nil
	}
	return s.leases.hold(res.GetReceivedMessages()), err
}

func (s *subscriber) explain(err error) error {
	return explain(err, "subscription", s.config.path(), mayConsume, connect.Retriable)
}

// Close sends the last acknowledgements, and hands back all other messages.
func (s *subscriber) Close(ctx context.Context) error {
	s.stop()
	s.running.Wait()
	s.leases.release(ctx)
	return s.conn.Close()
}
