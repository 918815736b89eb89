package pubsub

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/connecttest"
)

const testTopic = "projects/p/topics/t"

type props = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type service struct {
	*pstest.Server
	stop func() error
}

// startService returns a stand-in with one subscription, and a config that reads it.
func startService(t *testing.T, extra props, options ...pstest.ServerReactorOption) (service, props) {
	server := pstest.NewServerWithAddress("127.0.0.1:0", options...)
	stop := sync.OnceValue(server.Close)
	t.Cleanup(func() { _ = stop() })
	_, err := server.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: testTopic})
	must(t, err)
	_, err = server.GServer.CreateSubscription(t.Context(), &pubsubpb.Subscription{Name: "projects/p/subscriptions/s", Topic: testTopic, AckDeadlineSeconds: 10})
	must(t, err)
	config := props{"cps.project": "p", "cps.subscription": "s", "cps.endpoint": "http://" + server.Addr, "kafka.topic": "out"}
	maps.Copy(config, extra)
	return service{server, stop}, config
}

func configure(t *testing.T, config props) *connector {
	c := &connector{}
	must(t, connect.Configure(c, config, connect.FileAccess{}).Err())
	return c
}

func open(t *testing.T, config props) (connect.SourceTask, error) {
	env := connect.TaskEnv{Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Count: func(string, int64) {}}
	return configure(t, config).Open(t.Context(), connect.SourceEnv{TaskEnv: env})
}

func TestAcceptance(t *testing.T) {
	for _, guarantee := range []string{"at_least_once", "exactly_once"} {
		t.Run(guarantee, func(t *testing.T) {
			connecttest.TestSource(t, func(t *testing.T) connecttest.Source {
				server, config := startService(t, props{"cps.maxBatchSize": "1000", "delivery.guarantee": guarantee})
				return connecttest.Source{
					Plugin: Plugins()[0].(connect.SourcePlugin), Config: config,
					Feed: func(_ context.Context, texts []string) error {
						for _, text := range texts {
							server.Publish(testTopic, []byte(text), nil)
						}
						return nil
					},
				}
			})
		})
	}
}

// The stand-in streams too slowly for the acceptance suite.
func TestStreamsAcknowledgeOnlyWhatIsInKafka(t *testing.T) {
	server, config := startService(t, props{"cps.streamingPull.enabled": "true", "cps.streamingPull.parallelStreams": "2"})
	task, err := open(t, config)
	must(t, err)
	var ids []string
	for _, text := range []string{"stored", "lost"} {
		ids = append(ids, server.Publish(testTopic, []byte(text), nil))
		batch, err := task.Poll(t.Context())
		if must(t, err); text == "stored" {
			batch.Ack()
		}
	}
	must(t, task.Close(t.Context()))
	if stored, lost := server.Message(ids[0]), server.Message(ids[1]); stored.Acks != 1 || lost.Acks != 0 || len(lost.Modacks) == 0 {
		t.Errorf("got %+v and %+v", stored, lost)
	}
}

func TestAHeldMessageIsRenewedAndNotAcknowledged(t *testing.T) {
	t.Parallel()
	server, config := startService(t, props{"cps.streamingPull.maxMsPerAckExtension": "45000"})
	id := server.Publish(testTopic, []byte("a"), nil)
	task, err := open(t, config)
	must(t, err)
	_, err = task.Poll(t.Context())
	must(t, err)
	for deadline := time.Now().Add(time.Minute); len(server.Message(id).Modacks) == 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	must(t, task.Close(t.Context()))

	m := server.Message(id)
	if m.Acks != 0 || len(m.Modacks) != 2 || m.Modacks[0].AckDeadline != 45 || m.Modacks[1].AckDeadline != 0 {
		t.Errorf("want a renewal and then a hand-back, got %d acknowledgements and %+v", m.Acks, m.Modacks)
	}
}

// failingOnce refuses the first request that it sees.
type failingOnce struct{ struck atomic.Bool }

func (f *failingOnce) React(any) (handled bool, _ any, _ error) {
	if f.struck.Swap(true) {
		return false, nil, nil
	}
	return true, &emptypb.Empty{}, status.Error(codes.Unavailable, "try again")
}

func TestAnAcknowledgementThatFailsIsSentAgain(t *testing.T) {
	t.Parallel()
	fault := &failingOnce{}
	server, config := startService(t, nil, pstest.ServerReactorOption{FuncName: "Acknowledge", Reactor: fault})
	id := server.Publish(testTopic, []byte("a"), nil)
	task, err := open(t, config)
	must(t, err)
	defer task.Close(t.Context())
	batch, err := task.Poll(t.Context())
	must(t, err)
	batch.Ack()
	for deadline := time.Now().Add(time.Minute); server.Message(id).Acks == 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if acks := server.Message(id).Acks; acks != 1 || !fault.struck.Load() {
		t.Errorf("got %d acknowledgements", acks)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	_, config := startService(t, props{"cps.subscription": "absent"})
	if _, err := open(t, config); err == nil || connect.IsRetriable(err) || !strings.Contains(err.Error(), "projects/p/subscriptions/absent does not exist") {
		t.Errorf("got %v", err)
	}

	deny := func(method string) pstest.ServerReactorOption {
		return pstest.WithErrorInjection(method, codes.PermissionDenied, "no")
	}
	_, config = startService(t, nil, deny("GetSubscription"), deny("Pull"))
	task, err := open(t, config)
	must(t, err)
	defer task.Close(t.Context())
	if _, err := task.Poll(t.Context()); err == nil || connect.IsRetriable(err) || !strings.Contains(err.Error(), "pubsub.subscriptions.consume") {
		t.Errorf("got %v", err)
	}
}

func TestAnOutageIsRetried(t *testing.T) {
	for _, streaming := range []string{"false", "true"} {
		server, config := startService(t, props{"cps.streamingPull.enabled": streaming})
		task, err := open(t, config)
		must(t, err)
		must(t, server.stop())
		if _, err := task.Poll(t.Context()); !connect.IsRetriable(err) {
			t.Errorf("streaming %s: got %v", streaming, err)
		}
		must(t, task.Close(t.Context()))
	}
}

func TestCopiesAreKnownByAttributeOrElseByMessageID(t *testing.T) {
	c := configure(t, props{"cps.project": "p", "cps.subscription": "s", "kafka.topic": "out", "dedup.attribute": "order"})
	id := func(messageID, order string) string {
		return c.id(&pubsubpb.PubsubMessage{MessageId: messageID, Attributes: props{"order": order}})
	}
	if id("1", "7") != id("2", "7") || id("1", "") == id("2", "") || id("7", "") == id("1", "7") {
		t.Error("the IDs do not tell copies from other messages")
	}
	if _, err := c.Strategy(connect.AtLeastOnce); err == nil {
		t.Error("dedup.attribute is accepted where it has no effect")
	}
}

func TestOverruledKeysHaveNoEffect(t *testing.T) {
	const flow = "cps.streamingPull.flowControlMessages cps.streamingPull.flowControlBytes cps.streamingPull.parallelStreams"
	for _, c := range []struct{ streaming, scheme, want string }{
		{"false", "round_robin", flow},
		{"true", "hash_key", "cps.maxBatchSize"},
		{"true", "kafka_partitioner", "cps.maxBatchSize kafka.partition.count"},
	} {
		config := props{
			"cps.project": "p", "cps.subscription": "s", "kafka.topic": "out",
			"cps.streamingPull.enabled": c.streaming, "kafka.partition.scheme": c.scheme,
			"cps.maxBatchSize": "5", "kafka.partition.count": "5",
			"cps.streamingPull.maxAckExtensionMs": "60000", "cps.streamingPull.maxMsPerAckExtension": "10000",
		}
		for key := range strings.FieldsSeq(flow) {
			config[key] = "5"
		}
		settings := connect.Configure(new(connector), config, connect.FileAccess{})
		must(t, settings.Err())
		var idle []string
		for _, setting := range settings {
			if setting.NoEffect {
				idle = append(idle, setting.Key.Name)
			}
		}
		if strings.Join(idle, " ") != c.want {
			t.Errorf("streaming %s, %s: %q have no effect, want %q", c.streaming, c.scheme, idle, c.want)
		}
	}
}
