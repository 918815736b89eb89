package testbed

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Kafka is a client of a cluster, through one of its brokers.
type Kafka struct {
	Addr string
}

// Client returns a franz-go client, which the caller closes.
func (k *Kafka) Client(options ...kgo.Opt) (*kgo.Client, error) {
	defaults := []kgo.Opt{kgo.SeedBrokers(k.Addr), kgo.MetadataMinAge(50 * time.Millisecond)}
	return kgo.NewClient(append(defaults, options...)...)
}

// Admin calls use with an admin client.
func (k *Kafka) Admin(use func(*kadm.Client) error) error {
	client, err := k.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return use(kadm.NewClient(client))
}

// Ready returns nil if the broker answers and can coordinate groups.
func (k *Kafka) Ready(ctx context.Context) error {
	return k.Admin(func(admin *kadm.Client) error {
		_, err := admin.FetchOffsets(ctx, "testbed-probe")
		return err
	})
}

// CreateTopic creates a topic and waits until every partition has a leader.
func (k *Kafka) CreateTopic(ctx context.Context, topic string, partitions int32, config Properties) error {
	values := make(map[string]*string, len(config))
	for key, value := range config {
		values[key] = &value
	}
	return k.Admin(func(admin *kadm.Client) error {
		if _, err := admin.CreateTopic(ctx, partitions, 1, values, topic); err != nil {
			return fmt.Errorf("create topic %s: %w", topic, err)
		}
		return WaitFor(ctx, func() error {
			_, err := endOffsets(ctx, admin, topic)
			return err
		})
	})
}

// DeleteTopics deletes those of the topics that exist.
func (k *Kafka) DeleteTopics(ctx context.Context, topics ...string) error {
	return k.Admin(func(admin *kadm.Client) error {
		results, err := admin.DeleteTopics(ctx, topics...)
		for _, result := range results {
			if result.Err != nil && !errors.Is(result.Err, kerr.UnknownTopicOrPartition) {
				err = errors.Join(err, fmt.Errorf("delete topic %s: %w", result.Topic, result.Err))
			}
		}
		return err
	})
}

// Produce writes the records to topic, each once, in lz4 batches of up to
// 256 KB, and returns when the broker has them all.
func (k *Kafka) Produce(ctx context.Context, topic string, records iter.Seq[*kgo.Record], options ...kgo.Opt) error {
	defaults := []kgo.Opt{
		kgo.DefaultProduceTopic(topic),
		kgo.WithCompressor(javaLZ4{}),
		kgo.ProducerBatchMaxBytes(256 << 10),
		kgo.ProducerLinger(50 * time.Millisecond),
	}
	client, err := k.Client(append(defaults, options...)...)
	if err != nil {
		return err
	}
	defer client.Close()

	outcome := kgo.AbortingFirstErrPromise(client)
	for record := range records {
		if ctx.Err() != nil {
			break
		}
		client.Produce(ctx, record, outcome.Promise())
	}
	if err := errors.Join(client.Flush(ctx), outcome.Err(), ctx.Err()); err != nil {
		return fmt.Errorf("produce to %s: %w", topic, err)
	}
	return nil
}

// ReadAll returns a topic's records, and the markers of its transactions, up to at least its present end.
func (k *Kafka) ReadAll(ctx context.Context, topic string, isolation kgo.IsolationLevel) (records []*kgo.Record, _ error) {
	client, err := k.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ends, err := endOffsets(ctx, kadm.NewClient(client), topic)
	if err != nil {
		return nil, err
	}
	next := make(map[int32]int64)
	for partition, end := range ends {
		for next[partition] < end.Offset {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return nil, fmt.Errorf("read %s: %w", topic, err)
			}
			for record := range fetches.RecordsAll() {
				next[record.Partition], records = record.Offset+1, append(records, record)
			}
		}
	}
	return records, nil
}

// Lag returns how many of topic's offsets lie beyond what group has committed.
func (k *Kafka) Lag(ctx context.Context, group, topic string) (int64, error) {
	var lag int64
	err := k.Admin(func(admin *kadm.Client) error {
		ends, err := endOffsets(ctx, admin, topic)
		if err != nil {
			return err
		}
		commits, err := admin.FetchOffsets(ctx, group)
		if err != nil {
			return fmt.Errorf("fetch offsets of %s: %w", group, err)
		}
		for partition, end := range ends {
			commit, _ := commits.Lookup(topic, partition)
			lag += end.Offset - max(commit.At, 0)
		}
		return commits.Error()
	})
	return lag, err
}

// Committed returns nil if group has committed the whole topic.
func (k *Kafka) Committed(ctx context.Context, group, topic string) error {
	lag, err := k.Lag(ctx, group, topic)
	if err == nil && lag != 0 {
		return fmt.Errorf("%s has not committed %d offsets of %s", group, lag, topic)
	}
	return err
}

func endOffsets(ctx context.Context, admin *kadm.Client, topic string) (map[int32]kadm.ListedOffset, error) {
	ends, err := admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, fmt.Errorf("list end offsets of %s: %w", topic, err)
	}
	return ends[topic], nil
}
