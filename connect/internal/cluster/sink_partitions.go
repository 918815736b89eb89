package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink"
)

// SinkPartition is what a partition holds, and how far a sink has come in it.
type SinkPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Start     int64  `json:"start"`
	End       int64  `json:"end"`
	// Committed is nil if the sink has no offset there.
	Committed *int64 `json:"committed,omitempty"`
}

// Partitions returns those of the topics that a sink reads, in order.
func (n *Node) Partitions(ctx context.Context, name string) (partitions []SinkPartition, _ error) {
	c, err := n.Connector(name)
	if err != nil {
		return nil, err
	}
	if n.Kind(c) == catalog.Source {
		return nil, refuse(Invalid, "Only a sink reads Kafka's partitions, and %s is a source", name)
	}
	d, _, err := n.define(ctx, c.Config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, peekTimeout)
	defer cancel()
	err = n.withGroup(d, func(group sinkGroup) error {
		state, err := group.read(ctx)
		if err != nil {
			return err
		}
		held, err := group.client.Held(ctx, d.Subscription, kafka.ReadUncommitted)
		for _, r := range held {
			p := SinkPartition{Topic: r.Topic, Partition: r.Partition, Start: r.Start, End: r.End}
			if position, found := state.Positions[kafka.NameOf(r.TopicPartition)]; found {
				p.Committed = &position.Offset
			}
			partitions = append(partitions, p)
		}
		return err
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, refuse(Unavailable, "Kafka did not give the offsets within %v", peekTimeout)
	}
	return partitions, d.Secrets.ConcealError(err)
}

// checkEnds refuses a move forward to an offset that a partition has not reached. A task would take that for a lost position.
func (g sinkGroup) checkEnds(ctx context.Context, state sink.State, moves map[kafka.PartitionName]*int64) error {
	var advanced []*connect.TopicPartition
	var named kafka.Subscription // A topic need not be one that the sink reads.
	for p, offset := range moves {
		if offset != nil && *offset > state.Positions[p].Offset {
			advanced, named.Topics = append(advanced, &connect.TopicPartition{Topic: p.Topic, Partition: p.Partition}), append(named.Topics, p.Topic)
		}
	}
	if len(advanced) == 0 {
		return nil
	}
	named.Topics = slices.Compact(slices.Sorted(slices.Values(named.Topics)))
	shapes, err := g.client.Topics(ctx, named)
	if err != nil {
		return err
	}
	for _, p := range advanced {
		p.TopicID = shapes[p.Topic].ID
	}
	ends, err := g.client.EndOffsets(ctx, kafka.ReadUncommitted, advanced...)
	if err != nil {
		return err
	}
	for _, p := range advanced {
		if offset := *moves[kafka.NameOf(p)]; offset > ends[p] {
			return refuse(Invalid, "Offset %d is past the end of topic %s, partition %d, so no offset was changed. To skip all that it has, give %d",
				offset, p.Topic, p.Partition, ends[p])
		}
	}
	return nil
}
