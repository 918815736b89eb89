//go:build e2e

package live

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

func dial(t *testing.T, addr string) *grpc.ClientConn {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// serveGRPC returns the URL of a server that gives every call to handle.
func serveGRPC(t *testing.T, handle func(method string, call grpc.ServerStream) error) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, call grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(call)
		return handle(method, call)
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

// withIAM puts permissions before an emulator, which has none. It denies the methods and permissions that it is given.
func withIAM(t *testing.T, addr string, denied ...string) string {
	emulator := dial(t, addr)
	return serveGRPC(t, func(method string, call grpc.ServerStream) error {
		switch name := method[strings.LastIndex(method, "/")+1:]; {
		case slices.Contains(denied, name):
			return status.Error(codes.PermissionDenied, "User not authorized to perform this action.")
		case name == "TestIamPermissions":
			var request iampb.TestIamPermissionsRequest
			if err := call.RecvMsg(&request); err != nil {
				return err
			}
			granted := slices.DeleteFunc(request.Permissions, func(permission string) bool { return slices.Contains(denied, permission) })
			return call.SendMsg(&iampb.TestIamPermissionsResponse{Permissions: granted})
		}
		var request, reply emptypb.Empty // Unknown fields are kept.
		if err := call.RecvMsg(&request); err != nil {
			return err
		}
		if err := emulator.Invoke(call.Context(), method, &request, &reply); err != nil {
			return err
		}
		return call.SendMsg(&reply)
	})
}

func TestSpanner(t *testing.T) {
	emulator, err := bed.StartSpanner(t.Context())
	must(t, err)
	emulator.KillAfter(t)
	db, err := emulator.CreateSpannerDatabase(t.Context(), "CREATE TABLE t (id INT64) PRIMARY KEY (id)", `CREATE TABLE lockstep_fences (
		consumer_group STRING(MAX), topic STRING(MAX), topic_id STRING(MAX), kafka_partition INT64, epoch INT64, next_offset INT64
	) PRIMARY KEY (consumer_group, topic, topic_id, kafka_partition)`)
	must(t, err)
	must(t, db.Update(t.Context(), "INSERT INTO t (id) VALUES (7)"))
	state := func() (all string) {
		for _, sql := range []string{"SELECT * FROM t", "SELECT * FROM lockstep_fences", "SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES ORDER BY 1"} {
			rows, err := db.Query(t.Context(), sql)
			must(t, err)
			all += fmt.Sprint(rows)
		}
		return all
	}
	sink := db.SinkConfig().With(props{"topics": "t", "delivery.guarantee": "at_least_once"})
	exact := sink.With(props{"delivery.guarantee": "exactly_once"})
	denying := func(denied ...string) props {
		return props{"gcp.spanner.endpoint": withIAM(t, emulator.Addr, denied...)}
	}
	const race, newFences = "untried Of two transactions", "untried The fence table absent.*would create it"
	unchangedBy(t, state, func() {
		checkLive(t, map[string]liveCase{
			"plain":      expect(sink, "passed The credentials may write", "passed Table t exists"),
			"fenced":     expect(exact, "passed A read-write transaction", race),
			"database":   expect(sink.With(props{"gcp.spanner.database.id": "absent"}), "failed Database absent.*Create it"),
			"table":      expect(sink.With(props{"topics": "absent"}), "failed Table absent.*auto.create=true"),
			"column":     expect(sink.With(props{"pk.fields": "other"}), "failed Table t.*no column other"),
			"shared":     expect(exact.With(props{"topics": "a,b", "table.name.format": "t"}), "failed Table t has one topic", race),
			"fences":     expect(exact.With(props{"fence.table": "t"}), "failed The fence table t.*no column consumer_group"),
			"no IAM":     expect(sink.With(props{"topics": "new", "auto.create": "true"}), "untried Table new", "untried .*would not test permissions"),
			"new fences": expect(exact.With(props{"fence.table": "absent"}).With(denying()), newFences, "passed The credentials may create"),
			"no DDL": expect(exact.With(props{"fence.table": "absent"}).With(denying("spanner.databases.updateDdl")),
				newFences, "failed .*lack spanner.databases.updateDdl"),
			"no writes":   expect(sink.With(denying("Commit")), "failed .*Grant spanner.databases.write"),
			"no reads":    expect(exact.With(denying("Read")), "failed .*Grant spanner.databases.read", race),
			"no sessions": expect(sink.With(denying("CreateSession")), "failed .*Grant spanner.sessions.create"),
		})
	})
}

func TestPubSub(t *testing.T) {
	emulator, err := bed.StartPubSub(t.Context())
	must(t, err)
	emulator.KillAfter(t)
	const topic, subscriptions = "projects/p/topics/topic", "projects/p/subscriptions/"
	conn := dial(t, emulator.Addr)
	publisher, subscriber := pubsubpb.NewPublisherClient(conn), pubsubpb.NewSubscriberClient(conn)
	_, err = publisher.CreateTopic(t.Context(), &pubsubpb.Topic{Name: topic})
	must(t, err)
	// A message that the check had pulled would stay away for longer than the test waits.
	_, err = subscriber.CreateSubscription(t.Context(), &pubsubpb.Subscription{Name: subscriptions + "pull", Topic: topic, AckDeadlineSeconds: 600})
	must(t, err)
	_, err = publisher.Publish(t.Context(), &pubsubpb.PublishRequest{Topic: topic, Messages: []*pubsubpb.PubsubMessage{{Data: []byte("a")}}})
	must(t, err)
	_, err = subscriber.CreateSubscription(t.Context(), &pubsubpb.Subscription{
		Name: subscriptions + "push", Topic: topic, PushConfig: &pubsubpb.PushConfig{PushEndpoint: serveGRPC(t, nil)},
	})
	must(t, err)

	source := func(subscription, endpoint string) props {
		return props{"connector.class": "CloudPubSubSource", "kafka.topic": "t", "cps.project": "p", "cps.subscription": subscription, "cps.endpoint": endpoint}
	}
	sink := func(topic, endpoint string) props {
		return props{"connector.class": "CloudPubSubSink", "topics": "t", "cps.project": "p", "cps.topic": topic, "cps.endpoint": endpoint}
	}
	open := withIAM(t, emulator.Addr)
	checkLive(t, map[string]liveCase{
		"sink":       expect(sink("topic", open), "passed Topic", "passed The credentials may publish"),
		"no topic":   expect(sink("absent", open), "failed Topic.*Create it"),
		"publisher":  expect(sink("topic", withIAM(t, emulator.Addr, "GetTopic")), "untried Topic", "passed The credentials may publish"),
		"no right":   expect(sink("topic", withIAM(t, emulator.Addr, "pubsub.topics.publish")), "failed .*lack pubsub.topics.publish"),
		"direct":     expect(source("pull", open), "passed Subscription", "passed The credentials may consume"),
		"staged":     expect(source("pull", open).With(props{"delivery.guarantee": "exactly_once", "dedup.attribute": "id"}), "untried Messages have"),
		"no IAM":     expect(source("pull", "http://"+emulator.Addr), "passed Subscription", "untried .*would not test permissions"),
		"missing":    expect(source("absent", open), "failed Subscription.*Create it"),
		"push":       expect(source("push", open), "failed Subscription.*Name a pull subscription"),
		"subscriber": expect(source("pull", withIAM(t, emulator.Addr, "GetSubscription")), "untried Subscription", "passed The credentials may consume"),
		"viewer":     expect(source("pull", withIAM(t, emulator.Addr, "pubsub.subscriptions.consume")), "failed .*lack pubsub.subscriptions.consume"),
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if reply, err := subscriber.Pull(ctx, &pubsubpb.PullRequest{Subscription: subscriptions + "pull", MaxMessages: 5}); len(reply.GetReceivedMessages()) != 1 {
		t.Errorf("the subscription then gives %v, %v", reply, err)
	}
}
