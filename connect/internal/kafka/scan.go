package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

// Held returns the offsets that each partition of a subscription holds for a reader
// with that isolation, by topic and partition. It creates no topic.
func (c *Client) Held(ctx context.Context, subscription Subscription, isolation Isolation) ([]connect.OffsetRange, error) {
	shapes, err := c.Topics(ctx, subscription)
	if err != nil {
		return nil, err
	}
	var partitions []*connect.TopicPartition
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		for i := range shapes[name].Partitions {
			partitions = append(partitions, &connect.TopicPartition{Topic: name, TopicID: shapes[name].ID, Partition: int32(i)})
		}
	}
	starts, err := c.StartOffsets(ctx, partitions...)
	if err != nil {
		return nil, err
	}
	ends, err := c.EndOffsets(ctx, isolation, partitions...)
	if err != nil {
		return nil, err
	}
	held := make([]connect.OffsetRange, len(partitions))
	for i, p := range partitions {
		held[i] = connect.OffsetRange{TopicPartition: p, Start: starts[p], End: ends[p]}
	}
	return held, nil
}

// Scan passes visit the records of a range in order, until it returns an error. It
// joins no group, and passes over offsets that retention has removed. If the
// partition loses the range's end, it gives [ErrTruncated].
func (c *Client) Scan(ctx context.Context, config FetchConfig, r connect.OffsetRange, visit func(*Record) error) error {
	if r.Start >= r.End {
		return nil
	}
	config.Rack = "" // The range is the leader's, and a follower may not have its end.
	s := &scan{end: r.End, visit: visit}
	reader := NewReader(c, config, Offsets{r.TopicPartition: r.Start}, s)
	reader.NewEpoch = func(ctx context.Context, change EpochChange) error {
		end := change.End
		if end == change.Next { // Or the broker cannot say.
			ends, err := c.EndOffsets(ctx, ReadUncommitted, r.TopicPartition)
			if err != nil {
				return err
			}
			end = ends[r.TopicPartition]
		}
		if end < r.End {
			return truncation(r.TopicPartition, end, r.End)
		}
		return nil
	}
	if err := reader.Run(ctx); !errors.Is(err, errScanEnded) {
		return err
	}
	return s.err
}

var errScanEnded = errors.New("the scan has ended")

// scan keeps visit's error from the reader, which would retry one that looks passing.
type scan struct {
	unbudgeted
	end   int64
	visit func(*Record) error
	err   error
}

func (s *scan) OutOfRange(next int64, held connect.OffsetRange) (int64, error) {
	if next > held.End {
		return 0, truncation(held.TopicPartition, held.End, s.end)
	}
	return held.Start, nil
}

func (s *scan) Deliver(_ context.Context, chunks []Chunk) error {
	for _, chunk := range chunks {
		for i := 0; i < len(chunk.Records) && chunk.Records[i].Offset < s.end && s.err == nil; i++ {
			s.err = s.visit(&chunk.Records[i])
		}
		if s.err != nil || chunk.End >= s.end {
			return errScanEnded
		}
	}
	return nil
}
