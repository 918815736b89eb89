package pubsub

import (
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.Prober = (*sink)(nil)

var errNoTopic = errors.New("the topic does not exist. Create it, or correct cps.project and cps.topic")

// Probe publishes nothing, since subscribers would get it.
func (s *sink) Probe(_ context.Context, env connect.ProbeEnv) {
	path := s.path()
	var refusal error
	conn := reach(env, &s.access, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, refusal = pubsubpb.NewPublisherClient(conn).GetTopic(toTopic(ctx, path), &pubsubpb.GetTopicRequest{Topic: path})
		return refusal
	})
	if conn == nil {
		return
	}
	defer conn.Close()

	missing := status.Code(refusal) == codes.NotFound
	env.Try("Topic "+path+" exists", func(context.Context) error {
		switch {
		case missing:
			return errNoTopic
		case refusal != nil:
			return connect.Untried(fmt.Errorf("that takes pubsub.topics.get, which a task does not need: %w", refusal))
		}
		return nil
	})
	if !missing {
		env.Try("The credentials may publish to it", func(ctx context.Context) error {
			return tryPermission(ctx, conn, path, mayPublish, "roles/pubsub.publisher", errNoTopic)
		})
	}
}
