package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
)

// This file is what an administrator does to a group, for a [Member] that has not joined it.

var (
	// ErrGroupInUse means that a group has members, and so refuses an outsider's change.
	ErrGroupInUse = errors.New("the group has members")

	// ErrNoSuchPartition means that a change names a partition that the cluster lacks.
	ErrNoSuchPartition = errors.New("there is no such partition")
)

// Overwrite stores positions, and removes those of the partitions in forget.
func (m *Member) Overwrite(ctx context.Context, positions map[PartitionName]Position, forget []PartitionName) error {
	_, err := persist(ctx, m.client, "change the offsets of group "+m.config.ID, func() (struct{}, error) {
		if err := m.client.checkExist(ctx, slices.AppendSeq(slices.Clone(forget), maps.Keys(positions))); err != nil {
			return struct{}{}, err
		}
		if err := m.commitFromOutside(ctx, positions); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, m.deleteOffsets(ctx, forget)
	})
	return err
}

// CheckExist returns the [ErrNoSuchPartition] with which [Member.Overwrite] would refuse these partitions.
func (m *Member) CheckExist(ctx context.Context, partitions []PartitionName) error {
	_, err := persist(ctx, m.client, "change the offsets of group "+m.config.ID, func() (struct{}, error) {
		return struct{}{}, m.client.checkExist(ctx, partitions)
	})
	return err
}

// checkExist keeps a mistyped name from being waited for, as an outage is.
func (c *Client) checkExist(ctx context.Context, partitions []PartitionName) error {
	query := metadataQuery{topics: []string{}}
	for _, p := range partitions {
		query.topics = append(query.topics, p.Topic)
	}
	query.topics = slices.Compact(slices.Sorted(slices.Values(query.topics)))
	l, err := c.layout(ctx, query)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		topic, err := l.topic(p.Topic)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		if p.Partition < 0 || int(p.Partition) >= len(topic.leaders) {
			return blame(p, ErrNoSuchPartition)
		}
	}
	return nil
}

func (m *Member) commitFromOutside(ctx context.Context, positions map[PartitionName]Position) error {
	if len(positions) == 0 {
		return nil
	}
	req := &sarama.OffsetCommitRequest{Version: 7, ConsumerGroup: m.config.ID, ConsumerGroupGeneration: sarama.GroupGenerationUndefined}
	for p, position := range positions {
		req.AddBlockWithLeaderEpoch(p.Topic, p.Partition, position.Offset, -1, 0, position.Metadata)
	}
	return askCoordinator(ctx, m, (*sarama.Broker).CommitOffset, req, func(res *sarama.OffsetCommitResponse) error {
		return firstError(res.Errors)
	})
}

func (m *Member) deleteOffsets(ctx context.Context, partitions []PartitionName) error {
	if len(partitions) == 0 {
		return nil
	}
	req := &sarama.DeleteOffsetsRequest{Group: m.config.ID}
	for _, p := range partitions {
		req.AddPartition(p.Topic, p.Partition)
	}
	return askCoordinator(ctx, m, (*sarama.Broker).DeleteOffsets, req, func(res *sarama.DeleteOffsetsResponse) error {
		if err := groupError(res.ErrorCode); err != nil {
			return err
		}
		return firstError(res.Errors)
	})
}

// DeleteGroup removes the group with all its positions, if it exists.
func (m *Member) DeleteGroup(ctx context.Context) error {
	req := &sarama.DeleteGroupsRequest{Version: 1, Groups: []string{m.config.ID}}
	_, err := persist(ctx, m.client, "delete group "+m.config.ID, func() (struct{}, error) {
		return struct{}{}, askCoordinator(ctx, m, (*sarama.Broker).DeleteGroups, req, func(res *sarama.DeleteGroupsResponse) error {
			return groupError(res.GroupErrorCodes[m.config.ID])
		})
	})
	return err
}

func firstError(codes map[string]map[int32]sarama.KError) error {
	for topic, partitions := range codes {
		for partition, code := range partitions {
			if err := groupError(code); err != nil {
				return blame(PartitionName{Topic: topic, Partition: partition}, err)
			}
		}
	}
	return nil
}

// groupError takes a missing group for an empty one.
func groupError(code sarama.KError) error {
	switch err := brokerError(code); {
	case errors.Is(err, kerr.GroupIDNotFound):
		return nil
	case errors.Is(fencedOr(err), ErrFenced), errors.Is(err, kerr.NonEmptyGroup), errors.Is(err, kerr.GroupSubscribedToTopic):
		return ErrGroupInUse
	default:
		return err
	}
}
