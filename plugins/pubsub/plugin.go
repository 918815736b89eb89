// Package pubsub holds a source and a sink for Google Cloud Pub/Sub, under the class names
// and the config keys of Google's own connectors.
package pubsub

import (
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/protobuf/proto"

	"github.com/lockstep/lockstep/connect"
)

const javaPackage = "com.google.pubsub.kafka."

var (
	direct = connect.Strategy{
		Name:      "direct",
		Guarantee: connect.AtLeastOnce,
		Doc:       "A message is acknowledged once its record is in Kafka. A redelivery becomes another record.",
	}
	staged = connect.Strategy{
		Name:      "staged",
		Guarantee: connect.ExactlyOnce,
		Doc:       "Messages pass through a staging topic, from which the first copy of each is emitted in a Kafka transaction.",
	}
)

// Plugins returns the source and the sink.
func Plugins() []connect.Plugin {
	return []connect.Plugin{connect.SourcePlugin{
		Class:      javaPackage + "source.CloudPubSubSourceConnector",
		TaskClass:  javaPackage + "source.CloudPubSubSourceTask",
		Strategies: []connect.Strategy{direct, staged},
		New:        func() connect.SourceConnector { return &connector{} },
	}, connect.SinkPlugin{
		Class:      javaPackage + "sink.CloudPubSubSinkConnector",
		TaskClass:  javaPackage + "sink.CloudPubSubSinkTask",
		Strategies: []connect.Strategy{publishing},
		New:        func() connect.SinkConnector { return new(sink) },
	}}
}

type connector struct {
	subscription subscriptionConfig
	mapping      mapping
	// idAttribute is "" if copies of a message are known by its message ID.
	idAttribute string
}

var (
	_ connect.QueueConnector = (*connector)(nil)
	_ connect.OffsetChecker  = (*connector)(nil)
)

func (c *connector) Define(def *connect.ConfigDef) {
	c.subscription.Define(def)
	c.mapping.Define(def)
	def.Group("Staging")
	def.String(&c.idAttribute, "dedup.attribute", "An attribute that has the same value in all copies of a message. "+
		"Without it, and for a message that lacks it, exactly_once uses the message ID.").Importance(connect.ImportanceMedium)
}

func (c *connector) Strategy(want connect.Guarantee) (connect.Strategy, error) {
	switch {
	case want == connect.ExactlyOnce:
		return staged, nil
	case c.idAttribute != "":
		return connect.Strategy{}, errors.New("dedup.attribute is set, and only exactly_once drops duplicates")
	}
	return direct, nil
}

func (*connector) Split(_ context.Context, maxTasks int) ([]map[string]string, error) {
	return make([]map[string]string, maxTasks), nil
}

func (*connector) CheckOffset(connect.SourceOffset) error {
	return errors.New("a subscription has no offsets, and moving those of the staging topic could pass over acknowledged messages; they can only be reset")
}

func (c *connector) Open(ctx context.Context, env connect.SourceEnv) (connect.SourceTask, error) {
	s, err := subscribe(ctx, &c.subscription, env.TaskEnv)
	if err != nil {
		return nil, err
	}
	return task{s, c}, nil
}

func (c *connector) OpenQueue(ctx context.Context, env connect.TaskEnv) (connect.Queue, error) {
	s, err := subscribe(ctx, &c.subscription, env)
	if err != nil {
		return nil, err
	}
	return task{s, c}, nil
}

// Record reads a message from the staging topic, which holds each as a google.pubsub.v1.PubsubMessage.
func (c *connector) Record(body []byte) (connect.Record, error) {
	var message pubsubpb.PubsubMessage
	if err := proto.Unmarshal(body, &message); err != nil {
		return connect.Record{}, fmt.Errorf("it is not a Pub/Sub message: %w", err)
	}
	return c.mapping.record(&message), nil
}

// id keeps attribute values and message IDs apart. Message IDs are unique only in their topic, and a connector may be moved to another.
func (c *connector) id(message *pubsubpb.PubsubMessage) string {
	if value := message.GetAttributes()[c.idAttribute]; value != "" {
		return "attribute/" + value
	}
	return c.subscription.path() + "/" + message.GetMessageId()
}

// task is the source task of the direct strategy, and the queue of the staged one.
type task struct {
	*subscriber
	connector *connector
}

func (t task) Poll(ctx context.Context) (connect.SourceBatch, error) {
	messages, ack, err := t.receive(ctx)
	batch := connect.SourceBatch{Records: make([]connect.Record, len(messages)), Ack: ack}
	for i, m := range messages {
		batch.Records[i] = t.connector.mapping.record(m.GetMessage())
	}
	return batch, err
}

func (t task) Receive(ctx context.Context) (connect.QueueBatch, error) {
	messages, ack, err := t.receive(ctx)
	batch := connect.QueueBatch{Items: make([]connect.QueueItem, len(messages)), Ack: ack}
	for i, m := range messages {
		body, err := proto.Marshal(m.GetMessage())
		if err != nil {
			return connect.QueueBatch{}, fmt.Errorf("encode message %s: %w", m.GetMessage().GetMessageId(), err)
		}
		batch.Items[i] = connect.QueueItem{ID: t.connector.id(m.GetMessage()), OrderingKey: m.GetMessage().GetOrderingKey(), Body: body}
	}
	return batch, err
}
