package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"
)

// opening is a partition in which a transaction is open.
type opening struct {
	PartitionName
	leaderEpoch int32
	// isOurs is set if it is the producer's that was asked about. Without Read on the topic, it only may be.
	isOurs bool
	// from is its first offset, and epoch the producer's latest there.
	from  int64
	epoch int16
}

func (o opening) unmendable(id string) error {
	return fmt.Errorf("topic %[1]s, partition %[2]d: Kafka has left a transaction of the ID %[4]s open from offset %[3]d, and no longer knows how it ended. "+
		"Abort it with `kafka-transactions.sh abort --topic %[1]s --partition %[2]d --start-offset %[3]d`. "+
		"If the stored offsets do not match what read_committed consumers then see, correct them. Then start again", o.Topic, o.Partition, o.from, id)
}

// within lists the partitions to look at.
func (t *Transactor) within(ctx context.Context, reach Reach) (partitions []PartitionName, _ error) {
	query := metadataQuery{topics: reach.Topics}
	if reach.Anywhere {
		query.topics = nil
	} else if len(reach.Topics) == 0 {
		return nil, nil
	}
	l, err := persist(ctx, t.client, "list topics", func() (*layout, error) { return t.client.layout(ctx, query) })
	if err != nil {
		return nil, err
	}
	for name, topic := range l.topics {
		for i := 0; i < len(topic.leaders) && !topic.internal; i++ {
			partitions = append(partitions, PartitionName{Topic: name, Partition: int32(i)})
		}
	}
	return partitions, nil
}

// checkUnseen refuses to write where an earlier holder's records are open. Their outcome is gone by now.
func (t *Transactor) checkUnseen(ctx context.Context, partitions []PartitionName) error {
	unseen := slices.DeleteFunc(slices.Clone(partitions), func(p PartitionName) bool { return !t.unseen[p] })
	open, err := t.findOpen(ctx, t.producerID, unseen, nil)
	if err != nil {
		return err
	}
	for _, o := range open {
		if o.isOurs {
			return o.unmendable(t.id)
		}
	}
	for _, p := range unseen {
		delete(t.unseen, p)
	}
	return nil
}

// findOpen returns those of the partitions in which a producer has a transaction open, or may have.
// It waits for those without a leader, unless passOver is set and takes them.
func (t *Transactor) findOpen(ctx context.Context, producerID int64, partitions []PartitionName, passOver func(PartitionName) bool) ([]opening, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	open, err := persist(ctx, t.client, "look for the markers of transactional ID "+t.id, func() (open []opening, err error) {
		byLeader, err := t.byLeader(ctx, partitions, passOver)
		if err != nil {
			return nil, err
		}
		var mu sync.Mutex
		var leaders errgroup.Group
		for leader, led := range byLeader {
			leaders.Go(func() error {
				found, err := t.client.findOpenAt(ctx, leader, producerID, led)
				mu.Lock()
				defer mu.Unlock()
				open = append(open, found...)
				return err
			})
		}
		if err = leaders.Wait(); err != nil {
			clear(t.leaders)
		}
		return open, err
	})
	// A partition that has had one leader since before the transaction ended cannot have been skipped.
	return slices.DeleteFunc(open, func(o opening) bool {
		since, found := t.marked[o.PartitionName]
		return !o.isOurs && found && since == o.leaderEpoch
	}), err
}

// byLeader makes one attempt. It leaves out the partitions that are deleted.
func (t *Transactor) byLeader(ctx context.Context, partitions []PartitionName, passOver func(PartitionName) bool) (map[string][]PartitionName, error) {
	var topics []string
	for _, p := range partitions {
		if t.leaders[p] == "" {
			topics = append(topics, p.Topic)
		}
	}
	var l *layout
	if len(topics) > 0 {
		var err error
		if l, err = t.client.layout(ctx, metadataQuery{topics: slices.Compact(slices.Sorted(slices.Values(topics)))}); err != nil {
			return nil, err
		}
	}
	byLeader := make(map[string][]PartitionName)
	for _, p := range partitions {
		leader := t.leaders[p]
		if leader == "" {
			topic, err := l.topic(p.Topic)
			switch {
			case errors.Is(err, kerr.UnknownTopicOrPartition), err == nil && int(p.Partition) >= len(topic.leaders):
				continue
			case err != nil:
				return nil, err
			case topic.leaders[p.Partition] == "" && passOver != nil && passOver(p):
				continue
			case topic.leaders[p.Partition] == "":
				return nil, blame(p, kerr.LeaderNotAvailable)
			}
			leader = topic.leaders[p.Partition]
		}
		if byLeader[leader] = append(byLeader[leader], p); t.sequences[p] != nil {
			t.leaders[p] = leader
		}
	}
	return byLeader, nil
}

// findOpenAt makes one attempt. Only where readers are held up does it ask by whom, since that reply lists every producer.
func (c *Client) findOpenAt(ctx context.Context, leader string, producerID int64, led []PartitionName) ([]opening, error) {
	ends, err := c.endsAt(ctx, leader, led, ReadUncommitted)
	if err != nil {
		return nil, err
	}
	stable, err := c.endsAt(ctx, leader, led, ReadCommitted)
	if err != nil {
		return nil, err
	}
	var heldUp []opening
	for i, p := range led {
		if stable[i].Offset < ends[i].Offset {
			heldUp = append(heldUp, opening{PartitionName: p, leaderEpoch: stable[i].LeaderEpoch})
		}
	}
	if len(heldUp) == 0 {
		return nil, nil
	}
	return c.attribute(ctx, leader, producerID, heldUp)
}

func (c *Client) endsAt(ctx context.Context, leader string, led []PartitionName, isolation Isolation) ([]*sarama.OffsetResponseBlock, error) {
	req := &sarama.OffsetRequest{Version: 5, IsolationLevel: isolation.level()}
	for _, p := range led {
		req.AddBlock(p.Topic, p.Partition, sarama.OffsetNewest, 1)
	}
	res, err := request(ctx, c, leader, 0, (*sarama.Broker).GetAvailableOffsets, req)
	if err != nil {
		return nil, err
	}
	ends := make([]*sarama.OffsetResponseBlock, len(led))
	for i, p := range led {
		if ends[i] = res.GetBlock(p.Topic, p.Partition); ends[i] == nil {
			return nil, blame(p, kerr.UnknownTopicOrPartition)
		}
		if err := brokerError(ends[i].Err); err != nil {
			return nil, blame(p, err)
		}
	}
	return ends, nil
}

// attribute leaves out the partitions that only other producers hold up.
func (c *Client) attribute(ctx context.Context, leader string, producerID int64, heldUp []opening) (open []opening, _ error) {
	partitions := make([]PartitionName, len(heldUp))
	for i, o := range heldUp {
		partitions[i] = o.PartitionName
	}
	answers, err := c.producersAt(ctx, leader, partitions)
	if errors.Is(err, sarama.ErrUnsupportedVersion) {
		return heldUp, nil
	} else if err != nil {
		return nil, err
	}
	for i, o := range heldUp {
		if err := explained(answers[i].ErrorCode, answers[i].ErrorMessage); errors.Is(err, kerr.TopicAuthorizationFailed) {
			open = append(open, o)
		} else if err != nil {
			return nil, blame(o.PartitionName, err)
		}
		for _, producer := range answers[i].ActiveProducers {
			if producer.ProducerID == producerID && producer.CurrentTxnStartOffset >= 0 {
				o.isOurs, o.from, o.epoch = true, producer.CurrentTxnStartOffset, int16(producer.ProducerEpoch)
				open = append(open, o)
			}
		}
	}
	return open, nil
}

// producersAt makes one attempt, and returns an answer for each partition.
func (c *Client) producersAt(ctx context.Context, leader string, led []PartitionName) ([]sarama.DescribeProducersResponsePartition, error) {
	req := new(sarama.DescribeProducersRequest)
	for _, p := range led {
		req.Topics = append(req.Topics, sarama.DescribeProducersRequestTopic{Name: p.Topic, PartitionIndexes: []int32{p.Partition}})
	}
	res, err := request(ctx, c, leader, 0, (*sarama.Broker).DescribeProducers, req)
	if err != nil {
		return nil, err
	}
	byName := make(map[PartitionName]sarama.DescribeProducersResponsePartition)
	for _, topic := range res.Topics {
		for _, p := range topic.Partitions {
			byName[PartitionName{Topic: topic.Name, Partition: p.PartitionIndex}] = p
		}
	}
	answers := make([]sarama.DescribeProducersResponsePartition, len(led))
	for i, p := range led {
		var found bool
		if answers[i], found = byName[p]; !found {
			return nil, blame(p, kerr.UnknownTopicOrPartition)
		}
	}
	return answers, nil
}
