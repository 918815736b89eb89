package session

import (
	"context"
	"math"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/budget"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// A job is cut by what its records take in Kafka. What they take once they are decoded and transformed shows only
// to its writer, which delivers it in several batches if that is too much for one. The protocol still sees one job.

const (
	// leastPortion is what a batch may weigh, however little room there is.
	leastPortion = 128 << 10
	// heavyRecord is the weight beyond which a record waits for its memory, instead of overdrawing the account.
	heavyRecord = 1 << 20
)

// portion is the memory of the batch that a writer makes.
type portion struct {
	claim *budget.Claim
	// weight is that of the records so far, and most is where the batch ends.
	weight, most int64
}

// openPortion waits until the task may have another batch.
func (s *session) openPortion(ctx context.Context, of load) (*portion, error) {
	p := &portion{most: 4 * int64(min(max(s.Batching.MaxBytes, 4<<20), 16<<20))}
	var err error
	// Asking for all that it is likely to need keeps writers from sharing what one of them could use.
	p.claim, err = s.batchAccount.Claim(ctx, min(2*kafka.Footprint(of.records, of.bytes), p.most))
	return p, err
}

// await waits until there is room for a heavy record, and for the copy by which a buffer of that size grows.
func (p *portion) await(ctx context.Context, weight int) error {
	if weight <= heavyRecord {
		return nil
	}
	return p.claim.Await(ctx, p.weight+2*int64(weight))
}

// add counts a record, and reports whether another may follow.
func (p *portion) add(ctx context.Context, weight int) (more bool, err error) {
	var spare int64
	if weight > heavyRecord {
		err = p.await(ctx, weight)
		weight *= 2
		spare = int64(weight) // Without room for another like it, the batch would wait for the tasks that have overdrawn.
	}
	p.weight += int64(weight)
	return (p.claim.Cover(p.weight+spare) || p.weight < leastPortion) && p.weight < p.most, err
}

// split returns a job's first records, and the others unless there are none.
func (j *job) split(records int) (head, rest *job) {
	if records == j.load.records {
		return j, nil
	}
	b := backlogOf(j.chunks, records)
	head = b.cut()
	b.limits.MaxRecords = math.MaxInt
	rest = b.cut()
	rest.counted = max(j.counted-records, 0)
	return head, rest
}

func backlogOf(chunks []kafka.Chunk, maxRecords int) *backlog {
	b := newBacklog(connect.Batching{MaxRecords: maxRecords, MaxBytes: math.MaxInt})
	for _, chunk := range chunks {
		b.add(chunk)
	}
	return b
}

// takeBackRest shortens a job to what its writer has stored, and has the rest offered next.
func (s *session) takeBackRest(j *job) {
	s.putOff(j, j.rest)
	stored := backlogOf(j.stored, math.MaxInt).cut()
	j.chunks, j.ranges, j.load = stored.chunks, stored.ranges, stored.load
	s.progress.begin(j)
}
