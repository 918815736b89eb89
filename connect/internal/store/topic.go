package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// ErrTooLarge means that Kafka refused a record.
var ErrTooLarge = errors.New("it does not fit in a record of the internal topic")

// refusalsError is an [ErrTooLarge] that lists the records of a write which Kafka refused. The others are stored.
type refusalsError []kafka.Refusal

func (e refusalsError) Error() string { return fmt.Sprintf("%v: %v", ErrTooLarge, e[0].Err) }

func (e refusalsError) Unwrap() []error { return []error{ErrTooLarge, e[0].Err} }

// signature is a header on all that Lockstep writes to the topics. Java reads no headers there.
const signature = "lockstep"

func byJava(r *kafka.Record) bool {
	return !slices.ContainsFunc(r.Headers, func(h kafka.Header) bool { return string(h.Key) == signature })
}

var journalProducer = kafka.ProducerConfig{Compression: "none", MaxRequestBytes: 1 << 20}

// topic is a journal in Kafka.
type topic struct {
	name      string
	producer  *kafka.Producer
	described kafka.Topic
	reader    *kafka.Log
	content   content
	log       *slog.Logger
	// firstOnly puts all records in the first partition, and so in one order.
	firstOnly bool
}

func (t *topic) open(ctx context.Context, client *kafka.Client, spec kafka.TopicSpec, apply func(*kafka.Record) error, log *slog.Logger) error {
	if err := t.prepare(ctx, client, spec); err != nil {
		return err
	}
	t.read(client, apply, log)
	return nil
}

// prepare creates or checks the topic.
func (t *topic) prepare(ctx context.Context, client *kafka.Client, spec kafka.TopicSpec) error {
	configs := map[string]string{}
	maps.Copy(configs, spec.Configs)
	configs["cleanup.policy"] = "compact"
	spec.Configs, t.name = configs, spec.Name

	described, created, err := client.EnsureTopic(ctx, spec)
	if err != nil {
		return err
	}
	if !created {
		actual, err := client.TopicConfigs(ctx, t.name, "cleanup.policy")
		if err != nil {
			return err
		}
		if policy := actual["cleanup.policy"]; policy != "" && policy != "compact" {
			return fmt.Errorf("topic %s has cleanup.policy=%s; it must be compact, or retention deletes the worker's state", t.name, policy)
		}
	}
	t.described = described
	return nil
}

func (t *topic) read(client *kafka.Client, apply func(*kafka.Record) error, log *slog.Logger) {
	t.log = log
	t.reader = kafka.NewLog(client, t.described, func(r *kafka.Record) {
		if err := apply(r); err != nil {
			log.Warn("skipped a record of an internal topic",
				"topic", t.name, "offset", r.Offset, "key", fmt.Sprintf("%.200s", r.Key), "reason", err)
		}
	})
	t.reader.Subject = t.content.subjectOf
}

func (t *topic) write(ctx context.Context, records ...kafka.Record) error {
	headers := []kafka.Header{{Key: []byte(signature), Value: []byte{}}}
	messages := make([]kafka.Message, len(records))
	for i, r := range records {
		r.Timestamp, r.Headers = kafka.NoTimestamp, headers
		messages[i] = kafka.Message{Topic: t.name, HasPartition: t.firstOnly, Record: r}
	}
	refusals, err := t.producer.Produce(ctx, messages)
	if len(refusals) > 0 {
		return refusalsError(refusals)
	}
	return err
}

func (t *topic) catchUp(ctx context.Context) error { return t.reader.CatchUp(ctx) }

func (t *topic) follow(ctx context.Context) error {
	err := t.reader.Run(ctx)
	// A broker that has lost the tail of one topic has often lost those of the others too.
	if errors.Is(err, kafka.ErrTruncated) || errors.Is(context.Cause(ctx), kafka.ErrTruncated) {
		t.reportLosses(context.WithoutCancel(ctx))
	}
	return fmt.Errorf("read topic %s: %w", t.name, err)
}
