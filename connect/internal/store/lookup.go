package store

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// LookUp reads a config topic once, for one connector. Unlike [Open], it creates nothing.
func LookUp(ctx context.Context, client *kafka.Client, topic, name string) (Connector, error) {
	state := newConfigState()
	exists, err := scanFirstPartition(ctx, client, topic, kafka.ReadCommitted, func(r *kafka.Record) error {
		_, _ = state.apply(r) // A worker skips what it cannot read, too.
		return nil
	})
	if err != nil {
		return Connector{}, fmt.Errorf("look in the config topic: %w", err)
	}
	if !exists {
		return Connector{}, fmt.Errorf("the config topic %s does not exist", topic)
	}
	connector, found := state.connector(name)
	if !found {
		return Connector{}, fmt.Errorf("the config topic %s has no connector %q", topic, name)
	}
	return connector, nil
}

func lookUpFetch(isolation kafka.Isolation) kafka.FetchConfig {
	const maxBytes = 1 << 20
	return kafka.FetchConfig{Isolation: isolation, MinBytes: 1, MaxBytes: maxBytes, MaxPartitionBytes: maxBytes}
}

// scanFirstPartition passes visit the records of a topic's first partition, and reports whether the topic exists.
func scanFirstPartition(ctx context.Context, client *kafka.Client, topic string, isolation kafka.Isolation, visit func(*kafka.Record) error) (bool, error) {
	held, err := client.Held(ctx, kafka.Subscription{Topics: []string{topic}}, isolation)
	if err == nil && len(held) > 0 {
		err = client.Scan(ctx, lookUpFetch(isolation), held[0], visit)
	}
	if err != nil {
		return false, fmt.Errorf("read topic %s: %w", topic, err)
	}
	return len(held) > 0, nil
}
