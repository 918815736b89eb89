package kafka

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"
)

// Subscription names a consumer's topics, or matches them.
type Subscription struct {
	Topics []string
	// Matches is used when Topics is empty. It never sees Kafka's own topics.
	Matches func(topic string) bool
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

// WatchTopics asks for a new assignment when subscribed topics or their partitions come or go, until ctx ends.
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
			a.holdings.refresh(a.tenure)
		}
	}
}
