package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/letters"
	"github.com/lockstep/lockstep/connect/internal/task"
)

const (
	// The name under which Java reports a bad record; consumers of dead letters filter on it.
	javaExceptionClass = "org.apache.kafka.connect.errors.DataException"
	// A long cause must not make the letter too large for its topic.
	maxCauseBytes = 4096
)

// deadLetterTopic keeps bad records in a topic, at least once.
type deadLetterTopic struct {
	task     *task.Task
	client   *kafka.Client
	producer *kafka.Producer
}

func openDeadLetterTopic(ctx context.Context, t *task.Task) (*deadLetterTopic, error) {
	policy := t.Definition.Errors
	admin := t.NewClient(t.Definition.Admin, "dlq-adminclient")
	defer admin.Close()
	_, _, err := admin.EnsureTopic(ctx, kafka.TopicSpec{
		Name: policy.DeadLetterTopic, Partitions: 1, ReplicationFactor: policy.DeadLetterReplicationFactor, FewerReplicas: !policy.DeadLetterFactorGiven,
	})
	if err != nil {
		return nil, fmt.Errorf("prepare the dead-letter queue (see errors.deadletterqueue.topic.replication.factor): %w", err)
	}
	client := t.NewClient(t.Definition.Producer.Client, "dlq-producer")
	return &deadLetterTopic{t, client, kafka.NewProducer(client, t.Definition.Producer)}, nil
}

func (d *deadLetterTopic) Close() { d.client.Close() }

// Send marks a fault as unkept if its letter is refused. Java only logs that, and loses the record.
func (d *deadLetterTopic) Send(ctx context.Context, faults []Fault) error {
	policy := d.task.Definition.Errors
	messages := make([]kafka.Message, len(faults))
	for i := range faults {
		messages[i] = kafka.Message{Topic: policy.DeadLetterTopic, Record: *faults[i].record()}
		// A letter without its content is of use only if it says where that is.
		if policy.DeadLetterHeaders || messages[i].Oversize > 0 {
			messages[i].Headers = slices.Concat(messages[i].Headers, d.contextHeaders(&faults[i]))
		}
	}
	refusals, err := d.producer.Produce(ctx, messages)
	if err != nil {
		return fmt.Errorf("write dead letters: %w", err)
	}
	for _, refusal := range refusals {
		if err := d.sendPlainer(ctx, &faults[refusal.Index], messages[refusal.Index], refusal.Err); err != nil {
			return err
		}
	}
	return nil
}

// sendPlainer sends a refused letter again, without the timestamp or the context headers that may be to blame.
func (d *deadLetterTopic) sendPlainer(ctx context.Context, f *Fault, letter kafka.Message, refusal error) error {
	d.task.Counters.Add(task.CountLettersRefused, 1)
	switch own := f.record().Headers; {
	case errors.Is(refusal, kafka.ErrTimestamp) && letter.Timestamp != kafka.NoTimestamp:
		d.task.Log.Warn("a dead letter cannot keep its timestamp", "record", f.place(), "timestamp", letter.Timestamp)
		letter.Timestamp = kafka.NoTimestamp
	case len(letter.Headers) > len(own) && letter.Oversize == 0:
		d.task.Log.Warn("a dead letter has no room for its context headers", "record", f.place(), "stage", f.Site, "error", f.Err)
		letter.Headers = own
	default:
		f.Unkept = connect.Lasting(fmt.Errorf("%s is bad (%s), and the dead-letter queue refuses it: %w", f.place(), f.Err.Error(), refusal))
		return nil
	}
	refusals, err := d.producer.Produce(ctx, []kafka.Message{letter})
	switch {
	case err != nil:
		return fmt.Errorf("write a dead letter: %w", err)
	case len(refusals) > 0:
		return d.sendPlainer(ctx, f, letter, refusals[0].Err)
	}
	return nil
}

func (d *deadLetterTopic) contextHeaders(f *Fault) []kafka.Header {
	cause := strings.ToValidUTF8(string(head([]byte(d.task.Definition.Secrets.Conceal(f.Err.Error())), maxCauseBytes)), "")
	pairs := append(placeHeaders(f), [][2]string{
		{"connector.name", d.task.Definition.Name},
		{"task.id", strconv.Itoa(d.task.Number)},
		{"stage", string(f.Site)},
		{"class.name", f.Class},
		{"exception.class.name", javaExceptionClass},
		{"exception.message", cause},
		{"exception.stacktrace", javaExceptionClass + ": " + cause + "\n"},
	}...)
	headers := make([]kafka.Header, 0, len(pairs)+2)
	for _, pair := range pairs {
		headers = append(headers, kafka.Header{Key: []byte(letters.ContextPrefix + pair[0]), Value: []byte(pair[1])})
	}
	if f.Outgoing == nil {
		headers = append(headers, kafka.Header{Key: []byte(letters.LogHeader), Value: []byte(letters.LogAndPass(f.Raw.Partition, f.Pass))})
	}
	if f.stops {
		headers = append(headers, kafka.Header{Key: []byte(letters.StoppedHeader), Value: []byte("true")})
	}
	return headers
}

// placeHeaders say where a sink's record was read, or where a source's was bound.
func placeHeaders(f *Fault) [][2]string {
	switch m := f.Outgoing; {
	case m == nil:
		return [][2]string{
			{"topic", f.Raw.Partition.Topic},
			{"partition", strconv.Itoa(int(f.Raw.Partition.Partition))},
			{"offset", strconv.FormatInt(f.Raw.Offset, 10)},
		}
	case m.HasPartition:
		return [][2]string{{"topic", m.Topic}, {"partition", strconv.Itoa(int(m.Partition))}}
	default:
		return [][2]string{{"topic", m.Topic}}
	}
}
