package order

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

var (
	// ErrGrown means that the topic has more partitions than its segments know of.
	ErrGrown = errors.New("the topic has gained partitions")
	// ErrMisplaced means that a record has no level in its segment, and calls for a new plan.
	ErrMisplaced = errors.New("a record is not where the known partition counts put its key")
	// ErrTangled means that partitions wait for each other, and calls for a plan without levels.
	ErrTangled = errors.New("producers with different partition counts have written the same keys in turn")
)

const (
	// calmAfter is twice the time for which producers keep a partition count by default.
	calmAfter = 10 * time.Minute
	// lull is how long a partition has no outdated record before a commit is worth hurrying.
	lull = time.Second
	// cycleCheck is how often a record is turned back between two looks for a cycle, each of which costs scans.
	cycleCheck = 8
)

// Gate holds back one task's records of one topic until their turn. It is safe for concurrent use.
type Gate struct {
	// Delivered has the end of what each partition had delivered before a rewind.
	Delivered map[int]int64
	// SawCalm is told the last segment's Calm, to store it.
	SawCalm func(ctx context.Context, calm []int64) error

	log      Log
	segments Segments
	now      func() time.Time

	mu sync.Mutex
	// plausible holds the hashes that have explained every record so far. While the
	// records are where all of these put them, no partition can have been added.
	plausible []Hash
	// opened is the last segment that all partitions are known to have reached.
	opened int
	// watches are by segment, and fronts by partition.
	watches map[int]*watch
	fronts  map[int]*front
	replay  *replay
	// round is what has been asked of Kafka since the records at hand were fetched.
	round round

	hurryMu sync.Mutex
	awaited map[int]awaited
}

type round struct {
	number    int
	committed []int64
	counted   bool
}

// front is the oldest fetch of a partition that still has records to pass. Those that
// are turned back come again, and need no newer look at other partitions than they had.
type front struct {
	end   int64
	epoch int32
	round int
	// refusals counts how often a record had to wait for another of its key.
	refusals int
}

// awaited is a position whose commit other partitions may wait for.
type awaited struct {
	offset int64
	from   time.Time
}

// NewGate returns the gate for a session. There must be a segment.
func NewGate(log Log, segments Segments, now func() time.Time) *Gate {
	return &Gate{
		log: log, segments: slices.Clone(segments), now: now, plausible: slices.Clone(knownHashes),
		Delivered: make(map[int]int64), watches: make(map[int]*watch), fronts: make(map[int]*front), awaited: make(map[int]awaited),
	}
}

// Idle reports whether the gate can never hold a record back.
func (g *Gate) Idle() bool { return len(g.segments) == 1 && len(g.segments[0].Counts) == 0 }

// Sift takes chunks that were just fetched, and ends each before its first record that must wait.
func (g *Gate) Sift(ctx context.Context, chunks []*kafka.Chunk) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.round = round{number: g.round.number + 1}
	for _, c := range chunks {
		if err := g.checkCount(ctx, c); err != nil {
			return err
		}
		if g.Idle() {
			continue
		}
		if err := g.sift(ctx, c); err != nil {
			return err
		}
		if err := g.dropSuperseded(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// checkCount makes sure that no record was placed under a count that the segments lack.
func (g *Gate) checkCount(ctx context.Context, c *kafka.Chunk) error {
	last := &g.segments[len(g.segments)-1]
	count, p := len(last.Start), int(c.Partition)
	if count == 1 {
		return nil // Keys can only leave this partition.
	}
	suspicious := false
	for i := range c.Records {
		key := c.Records[i].Key
		suspicious = suspicious || len(key) == 0 || len(g.plausible) == 0
		for j := len(g.plausible) - 1; j >= 0 && len(key) > 0; j-- {
			if hashed := g.plausible[j].of(key); hashed.among(count) != p {
				suspicious = true
				if c.Records[i].Offset >= last.Start[p] && placeAmong(last.Counts, hashed, p).unexplained {
					g.plausible = slices.Delete(g.plausible, j, j+1)
				}
			}
		}
	}
	if !suspicious || g.round.counted {
		return nil
	}
	g.round.counted = true
	now, err := g.log.Partitions(ctx)
	if err == nil && now > count {
		return ErrGrown
	}
	return err
}

func (g *Gate) sift(ctx context.Context, c *kafka.Chunk) error {
	p := int(c.Partition)
	if f := g.fronts[p]; f == nil || c.Start >= f.end || c.LeaderEpoch != f.epoch {
		g.fronts[p] = &front{end: c.End, epoch: c.LeaderEpoch, round: g.round.number}
	}
	for i := range c.Records {
		waits, err := g.mustWait(ctx, p, &c.Records[i])
		if err != nil {
			return err
		}
		if waits {
			c.EndAt(c.Records[i].Offset)
			g.await(p, c.End, g.now())
			return nil
		}
	}
	if i := g.segments.Find(p, c.End); i > g.segments.Find(p, c.Start) {
		g.await(p, g.segments[i].Start[p], g.now())
	}
	return nil
}

func (g *Gate) mustWait(ctx context.Context, p int, r *kafka.Record) (bool, error) {
	i := g.segments.Find(p, r.Offset)
	if i < 0 {
		return false, nil
	}
	segment := &g.segments[i]
	if i > g.opened {
		committed, err := g.committed(ctx)
		if err != nil || !passed(committed, segment.Start) {
			return true, err
		}
		g.opened = i
	}

	place := segment.place(r.Key, p)
	if place.unexplained && i == len(g.segments)-1 {
		return true, ErrMisplaced
	}
	if place.level > 0 {
		if blocked, err := g.isBlocked(ctx, i, p, r); blocked || err != nil {
			return true, err
		}
	}
	if place.outdated {
		g.await(p, r.Offset+1, g.now().Add(lull))
	}
	return false, nil
}

// isBlocked reports whether a record of segment i has to wait for another of its key.
func (g *Gate) isBlocked(ctx context.Context, i, p int, r *kafka.Record) (bool, error) {
	f, since := g.fronts[p], g.round.number
	if r.Offset < f.end {
		since = f.round
	}
	blocker, err := g.blocker(ctx, i, p, r.Key, since)
	if err != nil || blocker < 0 {
		return false, err
	}
	if f.refusals++; f.refusals%cycleCheck == 0 {
		err = g.checkCycle(ctx, i, p, r.Offset, blocker)
	}
	return true, err
}

func (g *Gate) committed(ctx context.Context) (_ []int64, err error) {
	if g.round.committed == nil {
		g.round.committed, err = g.log.Committed(ctx)
	}
	return g.round.committed, err
}

func (g *Gate) await(p int, offset int64, from time.Time) {
	g.hurryMu.Lock()
	defer g.hurryMu.Unlock()
	g.awaited[p] = awaited{offset, from}
}

// Awaits reports whether a partition's position should be committed now, since others may wait for it.
func (g *Gate) Awaits(p int, reached int64) bool {
	g.hurryMu.Lock()
	defer g.hurryMu.Unlock()
	a, found := g.awaited[p]
	if !found || reached < a.offset || g.now().Before(a.from) {
		return false
	}
	delete(g.awaited, p)
	return true
}
