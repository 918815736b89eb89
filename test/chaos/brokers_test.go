//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

const brokerCount = 3

// brokers is the Kafka cluster of all rounds. The harness reaches it past the workers' proxies.
type brokers struct {
	servers []*testbed.KafkaServer
	admin   *kadm.Client
}

func startBrokers(t *testing.T, changes props) *brokers {
	servers, err := bed.StartKafkaCluster(t.Context(), brokerCount, testbed.KafkaOptions{
		Version: *kafkaVersion, JVMFlags: []string{"-Xms128m", "-Xmx384m"},
		Properties: props{
			"auto.create.topics.enable": "false",
			// Each broker coordinates some groups and some transactions, and gets them back after a restart.
			"offsets.topic.num.partitions":            "3",
			"transaction.state.log.num.partitions":    "3",
			"leader.imbalance.check.interval.seconds": "5",

			// Under the consumer protocol, these are the brokers' to say.
			"group.consumer.session.timeout.ms": millis(sessionTimeout), "group.consumer.min.session.timeout.ms": millis(sessionTimeout),
			"group.consumer.heartbeat.interval.ms": "600", "group.consumer.min.heartbeat.interval.ms": "600",

			"broker.session.timeout.ms":                                   "3000",
			"replica.fetch.backoff.ms":                                    "200",
			"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
			"log.cleaner.backoff.ms":                                      "500",
			"log.cleaner.dedupe.buffer.size":                              "4194304",
			"log.index.size.max.bytes":                                    "65536",
			"log.segment.delete.delay.ms":                                 "1000",
		}.With(changes),
	})
	must(t, err)
	for _, server := range servers {
		t.Cleanup(server.Kill)
	}
	b := &brokers{servers: servers}
	client, err := b.client(kgo.RetryTimeout(time.Second))
	must(t, err)
	t.Cleanup(client.Close)
	b.admin = kadm.NewClient(client)
	return b
}

func (b *brokers) client(options ...kgo.Opt) (*kgo.Client, error) {
	var addrs []string
	for _, server := range b.servers {
		addrs = append(addrs, server.Addr)
	}
	return b.servers[0].Client(append(options, kgo.SeedBrokers(addrs...))...)
}

func (b *brokers) createTopic(ctx context.Context, topic string, config map[string]*string) error {
	return b.createTopicOf(ctx, topic, firstPartitions, brokerCount, config)
}

func (b *brokers) createTopicOf(ctx context.Context, topic string, partitions int32, replicas int16, config map[string]*string) error {
	return await(ctx, func(ctx context.Context) error {
		if _, err := b.admin.CreateTopic(ctx, partitions, replicas, config, topic); !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		return nil
	})
}

func (b *brokers) deleteTopic(ctx context.Context, topic string) error {
	return await(ctx, func(ctx context.Context) error {
		if _, err := b.admin.DeleteTopic(ctx, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		return nil
	})
}

func (b *brokers) growTopic(ctx context.Context, topic string, partitions int) error {
	return await(ctx, func(ctx context.Context) error {
		replies, err := b.admin.UpdatePartitions(ctx, partitions, topic)
		if refusal := replies[topic].Err; !errors.Is(refusal, kerr.InvalidPartitions) { // It has that many already.
			return errors.Join(err, refusal)
		}
		return nil
	})
}

// inSync returns nil if every replica is up to date.
func (b *brokers) inSync(ctx context.Context) error {
	metadata, err := b.admin.Metadata(ctx)
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
				return fmt.Errorf("%s-%d is in sync on %v alone", p.Topic, p.Partition, p.ISR)
			}
		}
	}
	return err
}

func (b *brokers) ends(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	ends, err := b.admin.ListEndOffsets(ctx, topics...)
	return ends, errors.Join(err, ends.Error())
}

// readAll returns what a read_committed consumer sees of a topic, once no transaction is open below its present end.
func (b *brokers) readAll(ctx context.Context, topic string) (records []*kgo.Record, err error) {
	ends, err := b.ends(ctx, topic)
	if err != nil {
		return nil, err
	}
	client, err := b.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	next := make(map[int32]int64)
	for partition, end := range ends[topic] {
		for next[partition] < end.Offset {
			for record := range client.PollFetches(ctx).RecordsAll() {
				next[record.Partition], records = record.Offset+1, append(records, record)
			}
			if ctx.Err() != nil {
				return nil, fmt.Errorf("%s-%d is read up to %d of %d: %w", topic, partition, next[partition], end.Offset, ctx.Err())
			}
		}
	}
	return slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsControl() }), nil
}
