package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
)

// This file is the consumer protocol of KIP-848. The coordinator assigns, and one kind of request does all: it
// says which partitions the member still has, and is told which it should have. A tenure is one member ID's life.

// The epochs with which a member leaves.
const (
	leavingEpoch   = -1
	suspendedEpoch = -2
)

func (c *Consumer) keepByHeartbeats(ctx context.Context) error {
	for {
		if err := c.serveTenure(ctx); !errors.Is(err, ErrFenced) {
			return err
		}
		if err := c.holdings.recall(ctx); err != nil {
			return err
		}
		c.Member.Leave(ctx)
	}
}

// serveTenure joins as a new member, and returns why that has ended.
func (c *Consumer) serveTenure(ctx context.Context) (err error) {
	t := newTenure(newLease(c.config.Group, time.Time{}))
	defer func() { c.holdings.lose(t, err) }()
	if _, err := persist(ctx, c.client, "join group "+c.config.Group.ID, func() (struct{}, error) { return struct{}{}, c.sweep(ctx) }); err != nil {
		return err
	}
	c.id = c.idPrefix() + rand.Text()
	var (
		basis    TopicShapes
		assigned []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic
		epoch    int32
		pause    time.Duration
		// cleared is set once no member on the classic protocol can be reading what this one is given.
		cleared bool
	)
	for understood := false; ; {
		if c.holdings.takeStale() || !understood {
			if basis, err = c.subscribedTopics(ctx); err != nil {
				return err
			}
		}
		res, sent, err := c.heartbeat(ctx, epoch, basis)
		if err != nil {
			return err
		}
		if res.Assignment != nil {
			assigned = res.Assignment.Topics
		}
		if res.MemberEpoch != epoch {
			pause = 0
		}
		var partitions []connect.TopicPartition
		partitions, understood = basis.name(assigned)
		epoch = res.MemberEpoch
		if !cleared {
			if cleared, err = c.classicMembersHaveReached(ctx, epoch); err != nil {
				return err
			}
		}
		if cleared {
			c.holdings.give(&grant{t, partitions, basis}, ticket{c.id, epoch})
		}
		t.renew(sent)

		asked := time.Duration(res.HeartbeatIntervalMillis) * time.Millisecond
		pause = min(max(2*pause, firstPause), t.config.HeartbeatInterval, max(asked, firstPause))
		if err := t.pause(ctx, pause); err != nil {
			return err
		}
	}
}

// classicMembersHaveReached guards the moment at which a group changes its protocol. The coordinator then takes a partition
// that the last leader has withheld for free, though its owner may still commit it. That owner joins again only once it has.
func (c *Consumer) classicMembersHaveReached(ctx context.Context, epoch int32) (bool, error) {
	occupants, err := persist(ctx, c.client, "describe group "+c.config.Group.ID, func() ([]occupant, error) { return c.describeConsumers(ctx) })
	return err == nil && !slices.ContainsFunc(occupants, func(o occupant) bool { return !o.serverAssigns && o.epoch < epoch }), err
}

// name returns the assigned partitions that are in these topics, and whether that is all of them.
func (s TopicShapes) name(assigned []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) (partitions []connect.TopicPartition, all bool) {
	names := make(map[[16]byte]string, len(s))
	for name, shape := range s {
		names[shape.ID] = name
	}
	all = true
	for _, t := range assigned {
		for _, partition := range t.Partitions {
			if name := names[t.TopicID]; int(partition) < s[name].Partitions {
				partitions = append(partitions, connect.TopicPartition{Topic: name, TopicID: t.TopicID, Partition: partition})
			} else {
				all = false
			}
		}
	}
	return partitions, all
}

// heartbeat says everything each time, so that a lost request or reply loses nothing.
func (c *Consumer) heartbeat(ctx context.Context, epoch int32, basis TopicShapes) (res *kmsg.ConsumerGroupHeartbeatResponse, sent time.Time, err error) {
	req := c.heartbeatOf(c.self(), epoch)
	req.RebalanceTimeoutMillis = millis(c.config.Group.RebalanceTimeout)
	req.SubscribedTopicNames = slices.AppendSeq([]string{}, maps.Keys(basis))
	req.ServerAssignor, req.RackID = optional(c.config.RemoteAssignor), optional(c.config.Fetch.Rack)
	owned := make(map[[16]byte][]int32)
	for _, p := range c.holdings.claims() {
		owned[p.TopicID] = append(owned[p.TopicID], p.Partition)
	}
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for id, partitions := range owned {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: partitions})
	}
	attempts := 0
	sent, err = c.reach(ctx, func(ctx context.Context) (err error) {
		attempts++
		res, err = c.sendHeartbeat(ctx, req)
		return err
	})
	switch {
	case errors.Is(err, sarama.ErrUnsupportedVersion), errors.Is(err, kerr.UnsupportedVersion):
		err = fmt.Errorf("%s=%s needs brokers of Kafka 4.0 or later that have it enabled: %w", KeyProtocol, ConsumerProtocol, err)
	case attempts > 1 && errors.Is(err, kerr.UnreleasedInstanceID):
		err = fmt.Errorf("%w: an earlier attempt to join may have taken the instance's place", ErrFenced)
	case epoch == 0 && errors.Is(err, kerr.GroupIDNotFound):
		err = fmt.Errorf("%w: %w", ErrForeignGroup, err)
	default:
		err = fencedOr(err)
	}
	return res, sent, err
}

func (m *Member) heartbeatOf(who occupant, epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Version, req.Group, req.MemberID, req.InstanceID, req.MemberEpoch = 1, m.config.ID, who.id, who.instance, epoch
	return req
}

func (m *Member) sendHeartbeat(ctx context.Context, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	addr, err := m.findCoordinator(ctx)
	if err != nil {
		return nil, err
	}
	res, err := ask[*kmsg.ConsumerGroupHeartbeatResponse](ctx, m.client, addr, req)
	if err == nil {
		err = explained(sarama.KError(res.ErrorCode), res.ErrorMessage)
	}
	return res, m.noted(err)
}

// signOff makes one attempt to take a member out of the group. A refusal is no error: it is out already, or soon will be.
func (m *Member) signOff(ctx context.Context, who occupant, epoch int32) error {
	_, err := m.sendHeartbeat(ctx, m.heartbeatOf(who, epoch))
	if isPassing(err) {
		return err
	}
	return ctx.Err()
}

// optional returns nil for an empty string.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
