//go:build e2e

package pubsub

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/internal/standin/kafkaproxy"
	"github.com/lockstep/lockstep/internal/testbed"
	"github.com/lockstep/lockstep/test/internal/tripwire"
)

const (
	partitions, keys, waveRecords = 4, 8, 96
	stamp                         = "record"

	publish tripwire.Step = "the publishing"
)

var asText = props{"value.converter": "org.apache.kafka.connect.storage.StringConverter"}

// A pipeline is a sink on a worker of its own, whose requests to Kafka and Pub/Sub pass a gate. Its records' values count up from 1.
type pipeline struct {
	*topic
	gate      *tripwire.Gate
	kafka     *testbed.Kafka
	client    *kgo.Client
	worker    *testbed.Worker
	connector testbed.Connector
	sent      int
}

// front passes the sink's calls on to the emulator.
type front struct {
	pubsubpb.UnimplementedPublisherServer
	p *pipeline
}

func (f front) GetTopic(ctx context.Context, request *pubsubpb.GetTopicRequest) (*pubsubpb.Topic, error) {
	return f.p.GetTopic(ctx, request)
}

func (f front) Publish(ctx context.Context, request *pubsubpb.PublishRequest) (reply *pubsubpb.PublishResponse, _ error) {
	delivered, err := f.p.gate.Pass(publish, func() (err error) {
		// A call that is on its way arrives, whatever has become of its sender.
		reply, err = f.p.Publish(context.WithoutCancel(ctx), request)
		return err
	})
	if !delivered {
		return nil, status.Error(codes.Unavailable, "the connection was lost")
	}
	return reply, err
}

func newPipeline(t *testing.T, config props) *pipeline {
	p := &pipeline{topic: newTopic(t), gate: tripwire.NewGate(t.Context())}
	var err error
	p.kafka, err = bed.Kafka(t.Context())
	must(t, err)
	p.client, err = p.kafka.Client(kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(p.client.Close)
	must(t, p.kafka.CreateTopic(t.Context(), p.name, partitions, nil))
	p.kafka.DeleteAfter(t, p.name, p.name+"-history")

	broker, err := kafkaproxy.Start(t.Context(), p.kafka.Addr, p.gate.InterceptCommit)
	must(t, err)
	t.Cleanup(func() { _ = broker.Close() })
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer()
	pubsubpb.RegisterPublisherServer(server, front{p: p})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	p.connector = testbed.Connector{Name: p.name, Config: p.sinkConfig(listener.Addr().String()).With(asText).With(props{
		"topics": p.name, "tasks.max": "2", "dedup.attribute": stamp, "maxBufferSize": "5",
		"consumer.override.bootstrap.servers": broker.Addr(),
	}).With(config)}
	p.worker = p.startWorker(t, nil)
	p.deploy(t, p.worker, nil)
	return p
}

// startWorker starts a cluster of one. All share the sink's history, as the workers of one cluster do, since that names the records.
func (p *pipeline) startWorker(t *testing.T, extra props) *testbed.Worker {
	config := testbed.SmallCluster(p.kafka).With(props{
		"offset.storage.partitions": "1", "status.storage.partitions": "1", "history.storage.topic": p.name + "-history",
	}).With(extra)
	p.kafka.DeleteAfter(t, testbed.InternalTopics(config)...)
	return bed.MustStartLockstep(t, config)
}

func (p *pipeline) deploy(t *testing.T, worker *testbed.Worker, overrides props) {
	must(t, worker.Do(t.Context(), http.MethodPut, "/connectors/"+p.name+"/config", p.connector.Config.With(overrides), nil))
}

func keyOf(n int) string { return "key-" + strconv.Itoa(n%keys) }

func (p *pipeline) sendWave(t *testing.T) {
	records := make([]*kgo.Record, waveRecords)
	for i := range records {
		p.sent++
		records[i] = &kgo.Record{Topic: p.name, Key: []byte(keyOf(p.sent)), Value: []byte(strconv.Itoa(p.sent))}
	}
	must(t, p.client.ProduceSync(t.Context(), records...).FirstErr())
}

// await fails at once if a task of the connector does.
func await(t *testing.T, worker *testbed.Worker, connector string, check func(context.Context) error) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		if err := worker.Failed(ctx, connector); err != nil {
			return err
		}
		return check(ctx)
	})
}

func (p *pipeline) awaitMembers(t *testing.T, worker *testbed.Worker, want int) {
	t.Helper()
	await(t, worker, p.name, func(ctx context.Context) error {
		groups, err := kadm.NewClient(p.client).DescribeGroups(ctx, p.connector.Group())
		if group := groups[p.connector.Group()]; err == nil && (len(group.Members) != want || group.State != "Stable") {
			return fmt.Errorf("the group is %s with %d members, and not settled with %d", group.State, len(group.Members), want)
		}
		return err
	})
}

// catch sends a wave, and holds the first request that then reaches the point.
func (p *pipeline) catch(t *testing.T, at tripwire.Point) (held tripwire.Held) {
	t.Helper()
	caught := p.gate.Arm(at)
	p.sendWave(t)
	select {
	case held = <-caught:
	case <-time.After(patience):
		t.Fatalf("no request came %v", at)
	}
	return held
}

// settle waits for the offsets and then reads the topic once: what is committed has to be there. It returns how many messages are copies.
func (p *pipeline) settle(t *testing.T, worker *testbed.Worker, when string) (copies int) {
	t.Helper()
	await(t, worker, p.name, func(ctx context.Context) error { return p.kafka.Committed(ctx, p.connector.Group(), p.name) })
	messages, err := p.messages(t.Context())
	must(t, err)
	ordered := p.connector.Config["orderingKeySource"] != ""
	stamps, numbers, latest := map[int]string{}, map[string]int{}, map[string]int{}
	for _, m := range messages {
		n, _ := strconv.Atoi(string(m.GetData()))
		key, id := m.GetAttributes()["key"], m.GetAttributes()[stamp]
		switch earlier, isCopy := stamps[n]; {
		case n < 1 || n > p.sent || key != keyOf(n) || ordered != (m.GetOrderingKey() != ""):
			t.Fatalf("%s: no record gives %v", when, m)
		case isCopy && earlier != id, !isCopy && numbers[id] != 0:
			t.Fatalf("%s: record %d has the stamp %s, which is that of record %d, and had %q", when, n, id, numbers[id], earlier)
		case isCopy:
			copies++
		case ordered && latest[key] > n:
			t.Fatalf("%s: record %d was published after record %d of its key", when, n, latest[key])
		default:
			stamps[n], numbers[id], latest[key] = id, n, n
		}
	}
	if len(stamps) != p.sent {
		t.Fatalf("%s: %d of %d records were published", when, len(stamps), p.sent)
	}
	return copies
}
