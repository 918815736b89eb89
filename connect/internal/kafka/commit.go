package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
)

// Committed returns all of the group's positions, as of one moment.
func (m *Member) Committed(ctx context.Context) (map[PartitionName]Position, error) {
	return persist(ctx, m.client, "read the offsets of group "+m.config.ID, func() (map[PartitionName]Position, error) {
		positions := make(map[PartitionName]Position)
		req := &sarama.OffsetFetchRequest{Version: 5, ConsumerGroup: m.config.ID}
		return positions, askCoordinator(ctx, m, (*sarama.Broker).FetchOffset, req, func(res *sarama.OffsetFetchResponse) error {
			if res.Err != sarama.ErrNoError && res.Err != sarama.ErrGroupIDNotFound {
				return brokerError(res.Err)
			}
			for topic, blocks := range res.Blocks {
				for partition, block := range blocks {
					if err := brokerError(block.Err); err != nil {
						return blame(PartitionName{Topic: topic, Partition: partition}, err)
					}
					if block.Offset >= 0 {
						positions[PartitionName{Topic: topic, Partition: partition}] = Position{
							Offset: block.Offset, Metadata: block.Metadata, Epoch: max(block.LeaderEpoch, 0), HasEpoch: block.LeaderEpoch >= 0,
						}
					}
				}
			}
			return nil
		})
	})
}

// Commit stores positions, and is the fence: once another consumer may have one of the
// partitions, it fails with [ErrFenced]. The broker does not check who owns
// a partition, so the keys must come from this assignment's Partitions.
// After any error, some of the positions may have been stored, or may still be.
//
// An attempt that gets no reply is sent again, and the first may still land on
// top of a later commit. That can only repeat records.
//
// A topic that was deleted is left out, and a rebalance is started: a commit
// names topics, so it would put the old topic's offset on its successor.
func (a *Assignment) Commit(ctx context.Context, positions Positions) error {
	return a.commit(ctx, positions, func(present Positions) error {
		if len(present) < len(positions) {
			a.holdings.refresh(a.tenure)
		}
		return a.sendCommit(ctx, present)
	})
}

// CommitStrictly is [Assignment.Commit] for checkpoints, which must land whole
// and in order. A deleted topic gives [ErrTopicReplaced], and an attempt without
// a reply [ErrCommitInDoubt], after which the member has to [Consumer.Leave].
func (a *Assignment) CommitStrictly(ctx context.Context, positions Positions) error {
	return a.commit(ctx, positions, func(present Positions) error {
		if len(present) < len(positions) {
			return ErrTopicReplaced
		}
		err := a.sendCommit(ctx, present)
		if lost, ok := errors.AsType[transportError](err); ok && lost.sent {
			return fmt.Errorf("%w: %s", ErrCommitInDoubt, lost.Error())
		}
		return err
	})
}

// commit calls send, with the positions whose topics exist, until it has a lasting outcome.
func (a *Assignment) commit(ctx context.Context, positions Positions, send func(present Positions) error) error {
	m := a.consumer.Member
	_, err := persist(ctx, m.client, "commit offsets in group "+m.config.ID, func() (struct{}, error) {
		l, err := m.client.layout(ctx, topicsOf(slices.Collect(maps.Keys(positions))))
		if err != nil {
			return struct{}{}, err
		}
		present := maps.Clone(positions)
		maps.DeleteFunc(present, func(p *connect.TopicPartition, _ Position) bool { return l.lacks(p) })
		return struct{}{}, send(present)
	})
	return err
}

// sendCommit follows the tenure into a generation that begins meanwhile. A refused commit has had no effect.
func (a *Assignment) sendCommit(ctx context.Context, positions Positions) error {
	if len(positions) == 0 {
		return nil
	}
	var refused ticket
	var refusal error
	for {
		current, err := a.holdings.ticketOf(a)
		if err != nil {
			return err
		}
		if current == refused {
			a.holdings.lose(a.tenure, refusal)
			return refusal
		}
		if refused, refusal = current, a.consumer.commitUnder(ctx, current, positions); !errors.Is(refusal, ErrFenced) {
			return refusal
		}
		if err := a.Confirm(ctx); err != nil {
			return err
		}
	}
}

func (m *Member) commitUnder(ctx context.Context, t ticket, positions Positions) error {
	addr, err := m.findCoordinator(ctx)
	if err != nil {
		return err
	}
	// Version 9 is the first that takes a member's epoch, and the last that names topics.
	req := &kmsg.OffsetCommitRequest{Version: 9, Group: m.config.ID, Generation: t.generation, MemberID: t.memberID, InstanceID: m.config.instance()}
	byTopic := make(map[string][]kmsg.OffsetCommitRequestTopicPartition)
	for p, position := range positions {
		byTopic[p.Topic] = append(byTopic[p.Topic], kmsg.OffsetCommitRequestTopicPartition{
			Partition: p.Partition, Offset: position.Offset, LeaderEpoch: leaderEpochOf(position), Metadata: &position.Metadata,
		})
	}
	for topic, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: partitions})
	}
	res, err := ask[*kmsg.OffsetCommitResponse](ctx, m.client, addr, req)
	if err == nil {
		err = commitError(res, positions)
	}
	return m.noted(err)
}

func commitError(res *kmsg.OffsetCommitResponse, positions Positions) error {
	codes := make(map[PartitionName]sarama.KError, len(positions))
	for _, t := range res.Topics {
		for _, p := range t.Partitions {
			codes[PartitionName{Topic: t.Topic, Partition: p.Partition}] = sarama.KError(p.ErrorCode)
		}
	}
	for p, position := range positions {
		code, answered := codes[NameOf(p)]
		if !answered {
			code = sarama.ErrUnknownTopicOrPartition
		}
		if code == sarama.ErrOffsetMetadataTooLarge {
			return partitionError(p, fmt.Errorf("its checkpoint needs %d bytes, which the broker refuses; "+
				"to go on with nothing lost or doubled, raise offset.metadata.max.bytes on the brokers", len(position.Metadata)))
		}
		if err := fencedOr(brokerError(code)); err != nil {
			return partitionError(p, err)
		}
	}
	return nil
}

func leaderEpochOf(p Position) int32 {
	if p.HasEpoch {
		return p.Epoch
	}
	return noEpoch
}
