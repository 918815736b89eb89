package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lockstep/lockstep/connect"
)

// TopicSpec says how to create a topic. A count of -1 is the broker's default.
type TopicSpec struct {
	Name              string
	Partitions        int
	ReplicationFactor int16
	Configs           map[string]string
	// FewerReplicas allows as many as there are brokers, if those are too few.
	FewerReplicas bool
	// Group is one that must have a coordinator before that happens. Kafka has none until it
	// has the brokers that its own topics need, so a cluster that is still forming is not taken for a small one.
	Group string
	// Forbidden is returned in place of creating the topic, unless it is nil.
	Forbidden error
}

// EnsureTopic creates the topic unless it exists, and describes it. Whether it
// exists is asked first, since the permission to create may be lacking.
func (c *Client) EnsureTopic(ctx context.Context, spec TopicSpec) (topic Topic, created bool, err error) {
	created, err = persist(ctx, c, "create topic "+spec.Name, func() (bool, error) {
		l, err := c.layout(ctx, metadataQuery{topics: []string{spec.Name}})
		if err != nil {
			return false, err
		}
		if _, err := l.topic(spec.Name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return false, err
		}
		if spec.Forbidden != nil {
			return false, spec.Forbidden
		}
		return c.createFitting(ctx, l.controller, spec)
	})
	if err != nil {
		return Topic{}, false, err
	}
	topic, err = c.awaitTopic(ctx, spec.Name)
	return topic, created, err
}

func (c *Client) createFitting(ctx context.Context, controller string, spec TopicSpec) (bool, error) {
	wanted := spec.ReplicationFactor
	for {
		created, err := c.createTopic(ctx, controller, spec)
		switch {
		case !errors.Is(err, kerr.InvalidReplicationFactor) || !spec.FewerReplicas || spec.ReplicationFactor <= 1:
			if created && err == nil && spec.ReplicationFactor < wanted {
				c.log.Warn("created a topic with fewer replicas than usual, since Kafka has no more brokers", "topic", spec.Name, "replicas", spec.ReplicationFactor)
			}
			return created, err
		case spec.Group == "":
			spec.ReplicationFactor--
		default:
			if _, err := c.findCoordinator(ctx, sarama.CoordinatorGroup, spec.Group); err != nil {
				return false, fmt.Errorf("wait for enough brokers: %w", err)
			}
			spec.Group = ""
		}
	}
}

func (c *Client) createTopic(ctx context.Context, controller string, spec TopicSpec) (bool, error) {
	if controller == "" {
		return false, kerr.NotController
	}
	detail := &sarama.TopicDetail{
		NumPartitions:     int32(spec.Partitions),
		ReplicationFactor: spec.ReplicationFactor,
		ConfigEntries:     make(map[string]*string),
	}
	for key, value := range spec.Configs {
		detail.ConfigEntries[key] = &value
	}
	res, err := request(ctx, c, controller, 0, (*sarama.Broker).CreateTopics, &sarama.CreateTopicsRequest{
		Version:      5,
		Timeout:      c.config.RequestTimeout,
		TopicDetails: map[string]*sarama.TopicDetail{spec.Name: detail},
	})
	if err != nil {
		return false, err
	}
	outcome := res.TopicErrors[spec.Name]
	if outcome == nil || outcome.Err == sarama.ErrTopicAlreadyExists {
		return false, nil
	}
	return true, explained(outcome.Err, outcome.ErrMsg)
}

// ClusterID returns the ID of the Kafka cluster.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	return persist(ctx, c, "reach Kafka", func() (string, error) {
		l, err := c.layout(ctx, metadataQuery{topics: []string{}})
		if err != nil {
			return "", err
		}
		return l.clusterID, nil
	})
}

// DeleteBefore removes a partition's records below an offset.
func (c *Client) DeleteBefore(ctx context.Context, p *connect.TopicPartition, offset int64) error {
	_, err := persist(ctx, c, "delete old records", func() (none struct{}, _ error) {
		l, err := c.layout(ctx, metadataQuery{topics: []string{p.Topic}})
		if err != nil {
			return none, err
		}
		leader, err := l.leader(p)
		if err != nil {
			return none, err
		}
		res, err := request(ctx, c, leader, time.Second, (*sarama.Broker).DeleteRecords, &sarama.DeleteRecordsRequest{
			Version: 1, Timeout: c.config.RequestTimeout,
			Topics: map[string]*sarama.DeleteRecordsRequestTopic{p.Topic: {PartitionOffsets: map[int32]int64{p.Partition: offset}}},
		})
		if err != nil {
			return none, err
		}
		code := sarama.ErrUnknownTopicOrPartition
		if topic := res.Topics[p.Topic]; topic != nil && topic.Partitions[p.Partition] != nil {
			code = topic.Partitions[p.Partition].Err
		}
		if code != sarama.ErrNoError {
			return none, partitionError(p, brokerError(code))
		}
		return none, nil
	})
	return err
}
