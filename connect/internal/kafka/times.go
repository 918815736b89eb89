package kafka

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// OffsetsAt returns the first offset in each range whose record has that timestamp or a later one, or else the range's end.
func (c *Client) OffsetsAt(ctx context.Context, at time.Time, held []connect.OffsetRange) (Offsets, error) {
	partitions := make([]*connect.TopicPartition, len(held))
	for i, r := range held {
		partitions[i] = r.TopicPartition
	}
	found, err := persist(ctx, c, "look up offsets by time", func() (Offsets, error) {
		return c.listOffsets(ctx, partitions, max(at.UnixMilli(), 0), ReadUncommitted)
	})
	if err != nil {
		return nil, err
	}
	for _, r := range held {
		if offset := found[r.TopicPartition]; offset < 0 || offset > r.End {
			found[r.TopicPartition] = r.End
		}
	}
	return found, nil
}
