package kafka

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
)

// Subscription names a consumer's topics, or matches them.
type Subscription struct {
	Topics []string
	// Matches is used when Topics is empty. It never sees Kafka's own topics.
	Matches func(topic string) bool
}

// Consumer is a member of a consumer group, in the encoding of Java's consumer,
// so that the two can share one. Under any assignor it gives up all its partitions
// before it joins, which keeps each assignment tied to one generation.
type Consumer struct {
	*Member
	config       ConsumerConfig
	subscription Subscription
	// previous is the last assignment, which a sticky assignor tries to keep.
	previous kmsg.StickyMemberMetadata
}

// NewConsumer returns a consumer that has not joined. See [NewMember] for seat.
func NewConsumer(client *Client, config ConsumerConfig, subscription Subscription, seat string) *Consumer {
	return &Consumer{Member: NewMember(client, config.Group, seat), config: config, subscription: subscription}
}

// Assignment is the partitions that a consumer owns in one generation.
type Assignment struct {
	*Generation
	Partitions []*connect.TopicPartition

	// Topics is the subscribed ones as they were before the consumer joined.
	Topics TopicShapes

	consumer *Consumer
}

// TopicShapes holds what, if it changes, calls for a new assignment.
type TopicShapes map[string]TopicShape

// TopicShape is a topic's identity and size.
type TopicShape struct {
	ID         [16]byte
	Partitions int
	// Cluster is the ID of the one that has it.
	Cluster string
}

// Join enters the group's next generation.
func (c *Consumer) Join(ctx context.Context) (*Assignment, error) {
	basis, err := c.subscribedTopics(ctx)
	if err != nil {
		return nil, err
	}
	offers := offersOf(c.config.Assignors, basis, c.previous)
	generation, err := c.Member.Join(ctx, Protocol{
		Type:   "consumer",
		Offers: func(string) []Offer { return offers },
		Assign: func(ctx context.Context, e Election) (map[string][]byte, error) {
			return c.assign(ctx, e, basis)
		},
	})
	if err != nil {
		return nil, err
	}

	a := &Assignment{Generation: generation, consumer: c, Topics: basis}
	var assigned kmsg.ConsumerMemberAssignment
	if len(generation.Assignment) > 0 {
		if err := assigned.ReadFrom(generation.Assignment); err != nil {
			return nil, fmt.Errorf("read the assignment in group %s: %w", c.config.Group.ID, err)
		}
	}
	c.previous = kmsg.StickyMemberMetadata{Generation: generation.ID}
	for _, t := range assigned.Topics {
		c.previous.CurrentAssignment = append(c.previous.CurrentAssignment, kmsg.StickyMemberMetadataCurrentAssignment(t))
		for _, partition := range t.Partitions {
			a.Partitions = append(a.Partitions, &connect.TopicPartition{Topic: t.Topic, TopicID: basis[t.Topic].ID, Partition: partition})
		}
	}
	return a, nil
}

func (c *Consumer) assign(ctx context.Context, e Election, basis TopicShapes) (map[string][]byte, error) {
	members, err := subscribersOf(e)
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int)
	for _, m := range members {
		for topic := range m.topics {
			counts[topic] = 0
		}
	}
	if len(counts) > 0 {
		l, err := c.client.layout(ctx, metadataQuery{topics: slices.Collect(maps.Keys(counts))})
		if err != nil {
			return nil, err
		}
		for topic := range counts {
			// A broker that lags must not hide what the basis has, or nobody would notice a change later.
			counts[topic] = max(len(l.topics[topic].leaders), basis[topic].Partitions)
		}
	}

	if err := Assignor(e.Offer).share(members, counts); err != nil {
		return nil, err
	}
	assignments := make(map[string][]byte, len(members))
	for _, m := range members {
		assignments[m.id] = m.assignment()
	}
	return assignments, nil
}

// subscribedTopics returns those of the subscription that exist.
func (c *Consumer) subscribedTopics(ctx context.Context) (TopicShapes, error) {
	named := c.subscription.Topics
	return c.client.subscribed(ctx, c.subscription, metadataQuery{topics: named, autoCreate: len(named) > 0 && c.config.AutoCreateTopics})
}

// Topics returns those of a subscription that exist. It creates none.
func (c *Client) Topics(ctx context.Context, s Subscription) (TopicShapes, error) {
	return c.subscribed(ctx, s, metadataQuery{topics: s.Topics})
}

func (c *Client) subscribed(ctx context.Context, s Subscription, query metadataQuery) (TopicShapes, error) {
	return persist(ctx, c, "look up the subscribed topics", func() (TopicShapes, error) {
		l, err := c.layout(ctx, query)
		if err != nil {
			return nil, err
		}
		return l.shapes(s)
	})
}

// shapes returns those of a layout's topics that exist, and are in a subscription.
func (l *layout) shapes(s Subscription) (TopicShapes, error) {
	shapes := make(TopicShapes)
	for name, topic := range l.topics {
		switch {
		case len(s.Topics) == 0 && (topic.internal || !s.Matches(name)):
		case topic.err == nil:
			shapes[name] = TopicShape{topic.id, len(topic.leaders), l.clusterID}
		case !isPassing(topic.err):
			return nil, fmt.Errorf("topic %s: %w", name, topic.err)
		}
	}
	return shapes, nil
}

// outdatedBy reports whether one of a layout's topics has come, gone, grown or been replaced.
func (s TopicShapes) outdatedBy(l *layout) bool {
	for name, topic := range l.topics {
		shape, had := s[name]
		if has := topic.err == nil; has != had || has && (topic.id != shape.ID || len(topic.leaders) > shape.Partitions) {
			return true
		}
	}
	return false
}

func (s TopicShapes) digest() []byte {
	hash := fnv.New64a()
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintln(hash, name, s[name])
	}
	return hash.Sum(nil)
}

// WatchTopics starts a rebalance when subscribed topics or their partitions come
// or go. It returns when it has, or when ctx ends.
func (a *Assignment) WatchTopics(ctx context.Context) error {
	c := a.consumer
	interval := c.config.Client.MetadataMaxAge
	if len(a.Topics) < max(len(c.subscription.Topics), 1) {
		// Someone is about to create a topic that is named, or the first that matches.
		interval = min(interval, time.Second)
	}
	// Only a list of all topics shows new ones that match. Those that are known cost little to look at.
	known := metadataQuery{topics: slices.Collect(maps.Keys(a.Topics))}
	if len(c.subscription.Topics) > 0 {
		known.topics = c.subscription.Topics
	}
	all, refresh := time.NewTicker(interval), time.NewTicker(c.client.refreshInterval())
	defer all.Stop()
	defer refresh.Stop()
	for {
		select {
		case <-all.C:
		case <-refresh.C:
			if len(known.topics) == 0 || !c.client.poll(ctx, known, a.Topics.outdatedBy) {
				continue
			}
		case <-ctx.Done():
			return ctx.Err()
		}
		current, err := c.subscribedTopics(ctx)
		if err != nil {
			return err
		}
		if !maps.Equal(current, a.Topics) {
			a.startRebalance()
			return nil
		}
	}
}
