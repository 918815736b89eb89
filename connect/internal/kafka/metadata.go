package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lockstep/lockstep/connect"
)

// layout is the cluster as one metadata reply shows it.
type layout struct {
	clusterID  string
	controller string
	brokers    []string
	// addrs is by the brokers' IDs.
	addrs  map[int32]string
	topics map[string]topicLayout
}

type topicLayout struct {
	err      error
	id       [16]byte
	internal bool
	// leaders has an address for each partition, or "" while it has no leader.
	leaders []string
	// epochs has the leader epoch of each partition.
	epochs []int32
	// inSync has the IDs of each partition's replicas that are in sync.
	inSync [][]int32
}

type metadataQuery struct {
	// topics names those of interest; nil means all.
	topics     []string
	autoCreate bool
}

func (q metadataQuery) request() *sarama.MetadataRequest {
	return &sarama.MetadataRequest{Version: 11, Topics: q.topics, AllowAutoTopicCreation: q.autoCreate}
}

// layout makes one attempt.
func (c *Client) layout(ctx context.Context, query metadataQuery) (*layout, error) {
	res, err := requestAny(ctx, c, (*sarama.Broker).GetMetadata, query.request())
	if err != nil {
		return nil, err
	}
	return c.learn(res)
}

// layoutAt makes one attempt at one broker.
func (c *Client) layoutAt(ctx context.Context, addr string, query metadataQuery) (*layout, error) {
	res, err := request(ctx, c, addr, 0, (*sarama.Broker).GetMetadata, query.request())
	if err != nil {
		return nil, err
	}
	return c.learn(res)
}

func (c *Client) learn(res *sarama.MetadataResponse) (*layout, error) {
	if len(res.Brokers) == 0 {
		return nil, fmt.Errorf("the cluster lists no brokers: %w", kerr.LeaderNotAvailable)
	}

	addrs := make(map[int32]string, len(res.Brokers))
	var discovered []string
	for _, broker := range res.Brokers {
		addrs[broker.ID()] = broker.Addr()
		discovered = append(discovered, broker.Addr())
	}
	slices.Sort(discovered)
	c.mu.Lock()
	c.discovered = discovered
	c.mu.Unlock()

	l := &layout{controller: addrs[res.ControllerID], brokers: discovered, addrs: addrs, topics: make(map[string]topicLayout, len(res.Topics))}
	if res.ClusterID != nil {
		l.clusterID = *res.ClusterID
	}
	for _, t := range res.Topics {
		topic := topicLayout{
			err: brokerError(t.Err), id: t.Uuid, internal: t.IsInternal,
			leaders: make([]string, len(t.Partitions)), epochs: make([]int32, len(t.Partitions)), inSync: make([][]int32, len(t.Partitions)),
		}
		for _, p := range t.Partitions {
			if p.ID >= 0 && int(p.ID) < len(topic.leaders) {
				topic.leaders[p.ID], topic.epochs[p.ID], topic.inSync[p.ID] = addrs[p.Leader], p.LeaderEpoch, p.Isr
			}
		}
		l.topics[t.Name] = topic
	}
	return l, nil
}

func (l *layout) topic(name string) (topicLayout, error) {
	topic, found := l.topics[name]
	if !found {
		topic.err = kerr.UnknownTopicOrPartition
	}
	if topic.err != nil {
		return topic, fmt.Errorf("topic %s: %w", name, topic.err)
	}
	return topic, nil
}

// leader returns the address of a partition's leader, or [ErrTopicReplaced] if
// the topic's name now belongs to another.
func (l *layout) leader(p *connect.TopicPartition) (string, error) {
	topic, err := l.topic(p.Topic)
	switch {
	case err != nil:
		return "", err
	case topic.id != p.TopicID:
		return "", fmt.Errorf("topic %s: %w", p.Topic, ErrTopicReplaced)
	case int(p.Partition) >= len(topic.leaders) || topic.leaders[p.Partition] == "":
		return "", partitionError(p, kerr.LeaderNotAvailable)
	}
	return topic.leaders[p.Partition], nil
}

// lacks reports whether p's topic is gone, or has been created anew.
func (l *layout) lacks(p *connect.TopicPartition) bool {
	_, err := l.leader(p)
	return errors.Is(err, ErrTopicReplaced) || errors.Is(err, kerr.UnknownTopicOrPartition)
}

// Survey is what one metadata reply says of some partitions.
type Survey struct {
	// Topics has those of their topics that exist.
	Topics TopicShapes
	// Leaderless has those of the partitions that exist, and have no leader.
	Leaderless []*connect.TopicPartition
}

// Survey looks at partitions without waiting for them to have leaders.
func (c *Client) Survey(ctx context.Context, partitions []*connect.TopicPartition) (Survey, error) {
	if len(partitions) == 0 {
		return Survey{}, nil
	}
	query := topicsOf(partitions)
	l, err := persist(ctx, c, "find partition leaders", func() (*layout, error) { return c.layout(ctx, query) })
	if err != nil {
		return Survey{}, err
	}
	topics, err := l.shapes(Subscription{Topics: query.topics})
	return Survey{topics, slices.DeleteFunc(slices.Clone(partitions), func(p *connect.TopicPartition) bool {
		_, err := l.leader(p)
		return !errors.Is(err, kerr.LeaderNotAvailable)
	})}, err
}

func partitionError(p *connect.TopicPartition, err error) error { return blame(NameOf(p), err) }

func blame(p PartitionName, err error) error {
	return fmt.Errorf("topic %s, partition %d: %w", p.Topic, p.Partition, err)
}

func topicsOf(partitions []*connect.TopicPartition) metadataQuery {
	var query metadataQuery
	seen := make(map[string]bool)
	for _, p := range partitions {
		if !seen[p.Topic] {
			seen[p.Topic] = true
			query.topics = append(query.topics, p.Topic)
		}
	}
	return query
}

// findCoordinator makes one attempt.
func (c *Client) findCoordinator(ctx context.Context, of sarama.CoordinatorType, id string) (string, error) {
	res, err := requestAny(ctx, c, (*sarama.Broker).FindCoordinator, &sarama.FindCoordinatorRequest{Version: 2, CoordinatorType: of, CoordinatorKey: id})
	if err != nil {
		return "", err
	}
	if err := brokerError(res.Err); err != nil {
		return "", err
	}
	if res.Coordinator == nil {
		return "", kerr.CoordinatorNotAvailable
	}
	return res.Coordinator.Addr(), nil
}

// Topic is a topic that exists.
type Topic struct {
	ClusterID  string
	Partitions []*connect.TopicPartition
}

// awaitTopic describes a topic as soon as the cluster knows it.
func (c *Client) awaitTopic(ctx context.Context, name string) (Topic, error) {
	return persist(ctx, c, "find topic "+name, func() (Topic, error) {
		l, err := c.layout(ctx, metadataQuery{topics: []string{name}})
		if err != nil {
			return Topic{}, err
		}
		t, err := l.topic(name)
		topic := Topic{ClusterID: l.clusterID}
		for i := range t.leaders {
			topic.Partitions = append(topic.Partitions, &connect.TopicPartition{Topic: name, TopicID: t.id, Partition: int32(i)})
		}
		return topic, err
	})
}
