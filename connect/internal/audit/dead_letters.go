package audit

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/letters"
)

// maxDeadLetters is how many fit in 16 MiB.
const maxDeadLetters = 2 << 20

// deadLetters knows a record by its place if its letter has context headers, and else by its key and value.
type deadLetters struct {
	// digests is sorted once all are read.
	digests   []uint64
	byContent bool
	// complete says that there is a queue, and that no letter is lacking.
	complete bool
}

func placeDigest(topic, topicID string, partition int32, offset int64) uint64 {
	return maphash.Comparable(seed, struct {
		topic, topicID string
		partition      int32
		offset         int64
	}{topic, topicID, partition, offset})
}

func contentDigest(r *kafka.Record) uint64 {
	return maphash.Comparable(seed, [...]uint64{maphash.Bytes(seed, r.Key), maphash.Bytes(seed, r.Value)})
}

func (d *deadLetters) add(connector string, letter *kafka.Record) {
	switch letters.Author(letter) {
	case "":
		d.digests, d.byContent = append(d.digests, contentDigest(letter)), true
	case connector:
		if o, topicID := letters.Subject(letter); o.TopicPartition != nil {
			d.digests = append(d.digests, placeDigest(o.Topic, topicID, o.Partition, o.Offset))
		}
	}
}

func (d *deadLetters) has(p *connect.TopicPartition, r *kafka.Record) bool {
	holds := func(digest uint64) bool {
		_, found := slices.BinarySearch(d.digests, digest)
		return found
	}
	return len(d.digests) > 0 && (holds(placeDigest(p.Topic, history.TopicID(p.TopicID), p.Partition, r.Offset)) ||
		holds(placeDigest(p.Topic, "", p.Partition, r.Offset)) || d.byContent && holds(contentDigest(r)))
}

// readDeadLetters must follow the reading of the offsets: a letter is written before its record is committed.
func (a *audit) readDeadLetters(ctx context.Context) error {
	topic := a.definition.Errors.DeadLetterTopic
	if topic == "" {
		return nil
	}
	a.Progress.Begin("Reading dead letters", 0)
	client := a.newClient(a.definition.Producer.Client)
	defer client.Close()
	held, err := inTime(ctx, a.Patience, func(ctx context.Context) ([]connect.OffsetRange, error) {
		return client.Held(ctx, kafka.Subscription{Topics: []string{topic}}, a.definition.Consumer.Fetch.Isolation)
	})
	var full bool
	a.deadLetters.complete = len(held) > 0
	for i := 0; i < len(held) && err == nil; i++ {
		if held[i].Start > 0 {
			a.deadLetters.complete = false
			a.caveat("Retention has removed dead letters from " + topic + ". Records that the destination refused then count as missing or stale.")
		}
		err = a.scan(ctx, client, held[i], func(letter *kafka.Record) error {
			if len(a.deadLetters.digests) < maxDeadLetters {
				a.deadLetters.add(a.definition.Name, letter)
			} else if !full {
				full, a.deadLetters.complete = true, false
				a.report.note(fmt.Sprintf("Only the first %d dead letters were taken into account.", maxDeadLetters))
			}
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("read the dead-letter queue %s: %w", topic, err)
	}
	slices.Sort(a.deadLetters.digests)
	return nil
}
