package audit

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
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

func placeDigest(topic, partition, offset string) uint64 {
	return maphash.Comparable(seed, [...]string{topic, partition, offset})
}

func contentDigest(r *kafka.Record) uint64 {
	return maphash.Comparable(seed, [...]uint64{maphash.Bytes(seed, r.Key), maphash.Bytes(seed, r.Value)})
}

func (d *deadLetters) add(connector string, letter *kafka.Record) {
	// A record that was a dead letter before has two sets of headers, and the last is ours.
	header := func(name string) (string, bool) {
		for _, h := range slices.Backward(letter.Headers) {
			if string(h.Key) == "__connect.errors."+name {
				return string(h.Value), true
			}
		}
		return "", false
	}
	switch author, signed := header("connector.name"); {
	case !signed:
		d.digests, d.byContent = append(d.digests, contentDigest(letter)), true
	case author == connector:
		topic, _ := header("topic")
		partition, _ := header("partition")
		offset, _ := header("offset")
		d.digests = append(d.digests, placeDigest(topic, partition, offset))
	}
}

func (d *deadLetters) has(p *connect.TopicPartition, r *kafka.Record) bool {
	if len(d.digests) == 0 {
		return false
	}
	_, found := slices.BinarySearch(d.digests, placeDigest(p.Topic, strconv.Itoa(int(p.Partition)), strconv.FormatInt(r.Offset, 10)))
	if !found && d.byContent {
		_, found = slices.BinarySearch(d.digests, contentDigest(r))
	}
	return found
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
