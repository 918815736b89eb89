//go:build e2e

package pubsub

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lockstep/lockstep/internal/testbed"
)

const project = "shop"

// A topic is one on the emulator, with a subscription of its name for the test to read.
type topic struct {
	name, addr string
	pubsubpb.PublisherClient
	subscriber pubsubpb.SubscriberClient

	mu   sync.Mutex
	read map[string]*pubsubpb.PubsubMessage
}

func newTopic(t *testing.T) *topic {
	server, err := emulator()
	must(t, err)
	conn, err := grpc.NewClient(server.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	p := &topic{
		name: testbed.UniqueName("topic"), addr: server.Addr, read: make(map[string]*pubsubpb.PubsubMessage),
		PublisherClient: pubsubpb.NewPublisherClient(conn), subscriber: pubsubpb.NewSubscriberClient(conn),
	}
	_, err = p.CreateTopic(t.Context(), &pubsubpb.Topic{Name: p.path()})
	must(t, err)
	p.subscribe(t, p.name)
	return p
}

func (p *topic) path() string { return "projects/" + project + "/topics/" + p.name }

func subscriptionPath(name string) string { return "projects/" + project + "/subscriptions/" + name }

func (p *topic) subscribe(t *testing.T, name string) {
	_, err := p.subscriber.CreateSubscription(t.Context(), &pubsubpb.Subscription{Name: subscriptionPath(name), Topic: p.path(), AckDeadlineSeconds: 600})
	must(t, err)
}

func (p *topic) sinkConfig(addr string) props {
	return props{
		"connector.class": "com.google.pubsub.kafka.sink.CloudPubSubSinkConnector",
		"cps.project":     project, "cps.topic": p.name, "cps.endpoint": "http://" + addr, "delayThresholdMs": "1",
	}
}

// messages returns all that were published so far, in the order of their IDs, which the emulator counts up. It does not wait for any.
func (p *topic) messages(ctx context.Context) (all []*pubsubpb.PubsubMessage, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		// Nothing else tells that a subscription has no more.
		reply, err := p.subscriber.Pull(ctx, &pubsubpb.PullRequest{Subscription: subscriptionPath(p.name), MaxMessages: 1000, ReturnImmediately: true})
		if err != nil {
			return nil, err
		}
		if len(reply.GetReceivedMessages()) == 0 {
			break
		}
		for _, received := range reply.GetReceivedMessages() {
			p.read[received.GetMessage().GetMessageId()] = received.GetMessage()
		}
	}
	for _, message := range p.read {
		all = append(all, message)
	}
	number := func(m *pubsubpb.PubsubMessage) int {
		n, notNumber := strconv.Atoi(m.GetMessageId())
		err = cmp.Or(err, notNumber)
		return n
	}
	slices.SortFunc(all, func(a, b *pubsubpb.PubsubMessage) int { return number(a) - number(b) })
	return all, err
}
