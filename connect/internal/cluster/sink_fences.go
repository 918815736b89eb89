package cluster

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// rewindFences moves back the positions that a destination keeps itself, which would
// otherwise overrule the group's. Moves are as for moveSinkOffsets, and nil clears all.
//
// It comes before the change in Kafka, so that a request which fails between the two can
// be repeated. Until then, only records that the user asked for can be stored again.
func rewindFences(ctx context.Context, d *catalog.Definition, committed history.Positions, moves map[kafka.PartitionName]*int64) error {
	rewinder, ok := d.Connector.(connect.Rewinder)
	if !ok || (d.Guarantee != connect.ExactlyOnce && !d.YieldsToJava()) {
		return nil
	}
	to := func(topic string, partition int32) (int64, bool) {
		name := kafka.PartitionName{Topic: topic, Partition: partition}
		offset, moved := moves[name]
		if offset == nil {
			return 0, moved || moves == nil
		}
		// Only a rewind asks for records again. After any other move, those that the destination holds beyond the committed offset stay skipped.
		position, found := committed[name]
		return *offset, !found || *offset < position.Offset
	}
	if _, err := guard.Call(ctx, 0, func() (struct{}, error) { return struct{}{}, rewinder.Rewind(ctx, d.Consumer.Group.ID, to) }); err != nil {
		return fmt.Errorf("no offset was changed in Kafka, since the destination's own could not be: %w", d.Secrets.ConcealError(err))
	}
	return nil
}
