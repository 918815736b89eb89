package pubsub

import (
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

var _ connect.Prober = (*connector)(nil)

// Probe pulls nothing, since a delivery holds a message back from others and counts towards its dead-lettering.
func (c *connector) Probe(_ context.Context, env connect.ProbeEnv) {
	path := c.subscription.path()
	var found *pubsubpb.Subscription
	var refusal error
	conn := reach(env, &c.subscription.access, func(ctx context.Context, conn *grpc.ClientConn) error {
		found, refusal = pubsubpb.NewSubscriberClient(conn).GetSubscription(toSubscription(ctx, path), &pubsubpb.GetSubscriptionRequest{Subscription: path})
		return refusal
	})
	if conn == nil {
		return
	}
	defer conn.Close()

	env.Try("Subscription "+path+" exists, and can be pulled from", func(context.Context) error { return judgeSubscription(found, refusal) })
	if status.Code(refusal) == codes.NotFound {
		return
	}
	if found.GetDeadLetterPolicy() != nil {
		env.Note("The subscription has a dead-letter policy, which diverts good messages when restarts or an outage of Kafka have them delivered often enough.")
	}
	env.Try("The credentials may consume from it", func(ctx context.Context) error {
		return tryPermission(ctx, conn, path, mayConsume, "roles/pubsub.subscriber", errNoSubscription)
	})
	if c.idAttribute != "" {
		env.Skip("Messages have the attribute "+c.idAttribute, "that would take a pull")
	}
}

// reach returns a connection for the caller to close, or nil if a look-up on it did not get as far as its resource.
func reach(env connect.ProbeEnv, access *gcp.Access, lookUp func(context.Context, *grpc.ClientConn) error) (conn *grpc.ClientConn) {
	reached := env.Try("Pub/Sub answers, and accepts the credentials", func(ctx context.Context) (err error) {
		if conn, err = access.Dial(); err != nil {
			return err
		}
		return gcp.Reached(lookUp(ctx, conn), "cps.endpoint")
	})
	if !reached && conn != nil {
		_ = conn.Close()
		return nil
	}
	return conn
}

// tryPermission returns missing if the resource does not exist. The role is one that has the permission.
func tryPermission(ctx context.Context, conn *grpc.ClientConn, resource, permission, role string, missing error) error {
	wanted := []string{permission}
	ctx = gcp.Routed(ctx, "resource", resource)
	reply, err := iampb.NewIAMPolicyClient(conn).TestIamPermissions(ctx, &iampb.TestIamPermissionsRequest{Resource: resource, Permissions: wanted})
	if status.Code(err) == codes.NotFound {
		return missing
	}
	return gcp.Granted(wanted, reply.GetPermissions(), err, role)
}

var errNoSubscription = errors.New("the subscription does not exist. Create it, or correct cps.project and cps.subscription")

func judgeSubscription(s *pubsubpb.Subscription, refusal error) error {
	switch {
	case status.Code(refusal) == codes.NotFound:
		return errNoSubscription
	case refusal != nil:
		return connect.Untried(fmt.Errorf("that takes pubsub.subscriptions.get, which a task does not need: %w", refusal))
	case s.GetPushConfig().GetPushEndpoint() != "", s.GetBigqueryConfig().GetTable() != "", s.GetCloudStorageConfig().GetBucket() != "":
		return errors.New("it pushes or exports its messages. Name a pull subscription in cps.subscription")
	case s.GetDetached():
		return errors.New("it is detached from its topic. Create another")
	case s.GetTopic() == "_deleted-topic_":
		return errors.New("its topic is deleted, so it gets no new messages. Create another")
	}
	return nil
}
