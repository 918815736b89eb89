package opensearch

import (
	"context"
	"hash/maphash"
	"maps"
	"sync"

	"github.com/lockstep/lockstep/connect"
)

// fingerprint stands for the document that a record writes.
type fingerprint uint64

const (
	notHeld fingerprint = iota
	writesNothing
	// removesAll is a truncation's fingerprint. Any document may have been deleted with its rank.
	removesAll
)

var fingerprintSeed = maphash.MakeSeed()

// fingerprintOf fails only if a converter cannot read the record just now.
func (t *task) fingerprintOf(ctx context.Context, b *bulk, record *connect.Record) (fingerprint, error) {
	if record.Truncation {
		return removesAll, nil
	}
	if _, _, err := record.Key.Decode(ctx); connect.IsPassing(err) {
		return notHeld, err
	}
	to := t.targets.of(record)
	id, writes := t.keyOf(ctx, b, to, record)
	if !writes {
		return writesNothing, nil
	}
	return fingerprintFor(to, id), nil
}

func fingerprintFor(to *target, id string) fingerprint {
	return max(fingerprint(maphash.Comparable(fingerprintSeed, [2]string{to.name, id})), removesAll+1)
}

const (
	// blockSize is about what one fetch brings of small records.
	blockSize = 4096
	// maxBlocks keeps the cache within 32 MiB.
	maxBlocks = 1024
)

// authors remembers which document the record at an offset writes. During a replay,
// each batch conflicts with versions from all later parts of the replay. The cache reads those only once.
type authors struct {
	mu     sync.Mutex
	blocks map[blockKey][]fingerprint
}

type blockKey struct {
	partition connect.TopicPartition
	start     int64
}

// at returns the fingerprint of the record at an offset.
func (a *authors) at(ctx context.Context, batch *connect.Batch, p *connect.TopicPartition, offset int64,
	identify func(*connect.Record) (fingerprint, error),
) (fingerprint, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := blockKey{*p, offset - offset%blockSize}
	block := a.blocks[key]
	if unread := key.start + int64(len(block)); offset >= unread {
		err := batch.Read(ctx, connect.OffsetRange{TopicPartition: p, Start: unread, End: key.start + blockSize}, func(record *connect.Record, kept bool) (err error) {
			written := writesNothing
			if kept {
				written, err = identify(record)
			}
			block = append(append(block, make([]fingerprint, record.Origin.Offset-key.start-int64(len(block)))...), written)
			return err
		})
		if err != nil {
			return notHeld, err
		}
		a.keep(key, block)
	}
	if offset-key.start >= int64(len(block)) {
		return notHeld, nil
	}
	return block[offset-key.start], nil
}

// holds reports whether an offset has been read.
func (a *authors) holds(p *connect.TopicPartition, offset int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return offset%blockSize < int64(len(a.blocks[blockKey{*p, offset - offset%blockSize}]))
}

func (a *authors) keep(key blockKey, block []fingerprint) {
	if a.blocks == nil {
		a.blocks = make(map[blockKey][]fingerprint)
	}
	for victim := range a.blocks {
		if len(a.blocks) < maxBlocks {
			break
		}
		delete(a.blocks, victim)
	}
	a.blocks[key] = block
}

// forgetBehind drops the blocks more than a margin before the ranges. It does nothing while the cache is in use.
func (a *authors) forgetBehind(ranges []connect.OffsetRange, margin int64) {
	if !a.mu.TryLock() {
		return
	}
	defer a.mu.Unlock()
	if len(a.blocks) == 0 {
		return
	}
	starts := make(map[connect.TopicPartition]int64, len(ranges))
	for _, r := range ranges {
		starts[*r.TopicPartition] = r.Start
	}
	maps.DeleteFunc(a.blocks, func(key blockKey, _ []fingerprint) bool { return key.start+blockSize+margin < starts[key.partition] })
}
