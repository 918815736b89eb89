package pubsub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

// callTimeout ends a request that hangs, and a pull that has found nothing.
const callTimeout = time.Minute

// The permissions that the source's task and the sink's need.
const (
	mayConsume = "pubsub.subscriptions.consume"
	mayPublish = "pubsub.topics.publish"
)

func dial(access *gcp.Access) (*grpc.ClientConn, error) {
	conn, err := access.Dial(gcp.PingAfter(5 * time.Minute))
	if err != nil {
		return nil, fmt.Errorf("connect to Pub/Sub: %w", err)
	}
	return conn, nil
}

func toSubscription(ctx context.Context, path string) context.Context {
	return gcp.Routed(ctx, "subscription", path)
}

func toTopic(ctx context.Context, path string) context.Context { return gcp.Routed(ctx, "topic", path) }

// explain adds the name of a topic or subscription to a call's error, and has passing mark a temporary one.
func explain(err error, kind, path, permission string, passing func(error) error) error {
	switch code := status.Code(err); {
	case err == nil:
		return nil
	case code == codes.NotFound:
		return fmt.Errorf("the %s %s does not exist: %w", kind, path, err)
	case code == codes.PermissionDenied:
		return fmt.Errorf("the permission %s is needed on %s: %w", permission, path, err)
	case mayPass(err):
		return passing(fmt.Errorf("%s %s: %w", kind, path, err))
	}
	return fmt.Errorf("%s %s: %w", kind, path, err)
}

func mayPass(err error) bool { return errors.Is(err, io.EOF) || gcp.MayPass(status.Convert(err)) }
