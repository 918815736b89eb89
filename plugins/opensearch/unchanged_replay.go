package opensearch

import (
	"context"
	"sync"

	"github.com/lockstep/lockstep/connect"
)

// removals remembers which documents the later records of a partition remove. In a replay, an
// update finds no document to take its unchanged columns from if its key was deleted afterwards.
type removals struct {
	mu         sync.Mutex
	partitions map[connect.TopicPartition]*partitionRemovals
}

// partitionRemovals covers the offsets from start up to end, which are thus read only once.
type partitionRemovals struct {
	start, end int64
	// last holds the offset of each document's last delete, and under removesAll that of the last truncation.
	last map[fingerprint]int64
}

const (
	// removalStep is how many offsets are read before the search may stop.
	removalStep = 16 * blockSize
	// maxRemovals keeps a partition's within some 32 MiB.
	maxRemovals = 1 << 20
)

// isRemovedLater reports whether a later record of the partition deletes a document.
func (t *task) isRemovedLater(ctx context.Context, b *bulk, batch *connect.Batch, origin connect.Origin, document fingerprint) (bool, error) {
	end, err := t.endOf(ctx, b, origin.TopicPartition)
	if err != nil {
		return false, err
	}
	t.removals.mu.Lock()
	defer t.removals.mu.Unlock()
	known := t.removals.from(origin)
	found := func() bool { return max(known.last[document], known.last[removesAll]) > origin.Offset }
	for !found() && known.end < end {
		if len(known.last) > maxRemovals {
			clear(known.last)
			known.start = known.end
		}
		next := connect.OffsetRange{TopicPartition: origin.TopicPartition, Start: known.end, End: min(known.end+removalStep, end)}
		err := batch.Read(ctx, next, func(record *connect.Record, kept bool) error {
			if !kept {
				return nil
			}
			removed, err := t.removedBy(ctx, b, record)
			if removed != writesNothing {
				known.last[removed] = record.Origin.Offset
			}
			return err
		})
		if err != nil {
			return false, err
		}
		known.end = next.End
	}
	return found(), nil
}

// from returns what is known of the offsets that follow a record.
func (r *removals) from(origin connect.Origin) *partitionRemovals {
	next := origin.Offset + 1
	known := r.partitions[*origin.TopicPartition]
	if known == nil || next < known.start || next > known.end {
		known = &partitionRemovals{start: next, end: next, last: make(map[fingerprint]int64)}
		if r.partitions == nil {
			r.partitions = make(map[connect.TopicPartition]*partitionRemovals)
		}
		r.partitions[*origin.TopicPartition] = known
	}
	return known
}

func (t *task) removedBy(ctx context.Context, b *bulk, record *connect.Record) (fingerprint, error) {
	value, err := t.targets.of(record).readValue(ctx, &record.Value)
	switch {
	case connect.IsPassing(err):
		return writesNothing, err
	case err != nil || !value.isTombstone():
		return writesNothing, nil
	default:
		return t.fingerprintOf(ctx, b, record)
	}
}
