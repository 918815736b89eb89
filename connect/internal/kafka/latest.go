package kafka

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect"
)

const (
	// maxLookBack ends the search for a partition's records among transaction markers and compacted offsets.
	maxLookBack = 100_000
	// maxLatestBytes leaves out older records. One that passes it alone is [Record.Oversize].
	maxLatestBytes = 32 << 20
	// scansAtOnce bounds memory, since each may hold maxLatestBytes.
	scansAtOnce = 4
)

// Placed is a record and its partition.
type Placed struct {
	*connect.TopicPartition
	Record

	// rank is its timestamp, or a later record's if that is lower, so that ranks rise with offsets.
	rank int64
}

// Latest returns up to limit records from the ends of the ranges, the newest
// first: by offset within a partition, and by timestamp between partitions.
// Wanted chooses among them, unless it is nil.
func (c *Client) Latest(ctx context.Context, isolation Isolation, ranges []connect.OffsetRange, limit int, wanted func(*Record) bool) ([]Placed, error) {
	var mu sync.Mutex
	var latest []Placed
	scans, ctx := errgroup.WithContext(ctx)
	scans.SetLimit(scansAtOnce)
	for _, r := range ranges {
		scans.Go(func() error {
			tail, err := c.tail(ctx, isolation, r, limit, wanted)
			mu.Lock()
			defer mu.Unlock()
			latest = append(latest, tail...)
			slices.SortFunc(latest, func(a, b Placed) int {
				return cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(b.Offset, a.Offset), cmp.Compare(b.Topic, a.Topic), cmp.Compare(b.Partition, a.Partition))
			})
			latest = keepNewest(latest, limit)
			return err
		})
	}
	err := scans.Wait()
	return latest, err
}

// tail returns one range's last records, the newest first. It reads further and
// further back, since an offset need not have a record.
func (c *Client) tail(ctx context.Context, isolation Isolation, r connect.OffsetRange, limit int, wanted func(*Record) bool) ([]Placed, error) {
	config := FetchConfig{Isolation: isolation, MinBytes: 1, MaxBytes: 1 << 20, MaxPartitionBytes: 1 << 20, MaxRecordBytes: maxLatestBytes}
	var tail []Placed
	first, full := max(r.Start, r.End-maxLookBack), false
	for span := int64(limit); r.End > first && !full; span *= 4 {
		r.Start = max(first, r.End-span)
		newer := len(tail)
		err := c.Scan(ctx, config, r, func(record *Record) error {
			if wanted != nil && !wanted(record) {
				return nil
			}
			grown := slices.Insert(tail, newer, Placed{TopicPartition: r.TopicPartition, Record: record.clone(), rank: record.Timestamp})
			tail = keepNewest(grown, limit)
			full = full || len(tail) < len(grown) || len(tail) == limit
			return nil
		})
		if err != nil {
			return nil, err
		}
		r.End = r.Start
	}
	for i := 1; i < len(tail); i++ {
		tail[i].rank = min(tail[i].rank, tail[i-1].rank)
	}
	return tail, nil
}

func keepNewest(records []Placed, limit int) []Placed {
	size := 0
	for i := range records {
		if size += records[i].Weight(); i == limit || i > 0 && size > maxLatestBytes {
			return slices.Delete(records, i, len(records))
		}
	}
	return records
}

// clone lets go of the fetch reply, whose memory r shares.
func (r *Record) clone() Record {
	own := Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Oversize: r.Oversize}
	for _, h := range r.Headers {
		own.Headers = append(own.Headers, Header{bytes.Clone(h.Key), bytes.Clone(h.Value)})
	}
	return own
}
