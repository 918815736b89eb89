package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/guard"
)

// Intake is where a [Reader] delivers, and what holds it back. It is called
// from one goroutine for each broker.
type Intake interface {
	// Reserve waits for room, and returns how much of the wanted footprint it has set aside.
	Reserve(ctx context.Context, want int64) (int64, error)
	// Adjust corrects a reservation by n bytes, up or down.
	Adjust(n int64)
	// Deliver takes over the chunks and their footprint, unless it fails.
	Deliver(ctx context.Context, chunks []Chunk) error
	// OutOfRange returns where to go on when a partition does not hold the next
	// offset. Held is what it does hold.
	OutOfRange(next int64, held connect.OffsetRange) (int64, error)
}

// unbudgeted is part of an [Intake] that keeps nothing beyond a delivery.
type unbudgeted struct{}

func (unbudgeted) Reserve(_ context.Context, want int64) (int64, error) { return want, nil }

func (unbudgeted) Adjust(int64) {}

// Reader fetches a fixed set of partitions from their leaders, wherever those move.
type Reader struct {
	// SawEnd, if it is set before Run, is told where each fetch reply says that a partition ends.
	SawEnd func(p *connect.TopicPartition, end int64)
	// Epochs, if it is set before Run, has the leader epoch under which each start offset is
	// known to be good. For a partition without one, the current epoch is taken.
	Epochs Epochs
	// NewEpoch, if it is set before Run, is told when a partition's leader epoch differs from the
	// one it was fetched under: before any record fetched under the new one is delivered, and before
	// [Intake.OutOfRange]. Calls come one at a time. An error ends Run; otherwise reading goes on
	// at Next. Without NewEpoch, a change whose End is before Next ends Run with [ErrTruncated].
	NewEpoch func(ctx context.Context, change EpochChange) error
	// Sift, if it is set before Run, sees the chunks of each fetch before they are delivered.
	// Records that it turns back with [Chunk.EndAt] are fetched again a moment later.
	Sift func(ctx context.Context, chunks []Chunk) error

	client     *Client
	config     FetchConfig
	intake     Intake
	partitions []*connect.TopicPartition
	cursors    []*cursor
	// doubt is signalled by a fetcher that suspects the leaders have changed.
	doubt chan struct{}
	// newest has the last epochs that the cluster has shown.
	newest Epochs
	// announce passes on a change, with a context that outlasts the fetchers.
	announce func(EpochChange) error
	// accepted, if it is set, is told each epoch under which a partition's position has proved good.
	accepted func(p *connect.TopicPartition, epoch int32)
	// noRackUntil is the end of the last [followerPause].
	noRackUntil atomic.Pointer[time.Time]
}

// cursor is the position in one partition. One fetcher owns it at a time.
type cursor struct {
	partition *connect.TopicPartition
	next      int64
	// epoch is the one under which next is known to be good, or noEpoch.
	epoch int32
	// leaderEpoch is the one that requests name.
	leaderEpoch int32
	// writers are the epochs of the records that were read, in order.
	writers []epochStart
	// restUntil keeps a partition out of fetches: a failing one would cut them short, and a throttled one must wait.
	restUntil time.Time
	// atFollower is set while its fetcher's broker is not the leader.
	atFollower bool
	// nominated alone is shared with the goroutine that finds the leaders.
	nominated atomic.Pointer[nomination]
}

// NewReader returns a reader that starts at the given offsets.
func NewReader(client *Client, config FetchConfig, from Offsets, intake Intake) *Reader {
	r := &Reader{client: client, config: config, intake: intake, doubt: make(chan struct{}, 1)}
	for p, offset := range from {
		r.partitions = append(r.partitions, p)
		r.cursors = append(r.cursors, &cursor{partition: p, next: offset})
	}
	return r
}

// Run reads until ctx ends or a fault is there to stay, [ErrTopicReplaced] and [ErrTruncated]
// among them. Each partition's chunks arrive in order and without gaps between
// them, except where [Intake.OutOfRange] made one.
func (r *Reader) Run(ctx context.Context) error {
	if len(r.cursors) == 0 {
		<-ctx.Done()
		return ctx.Err()
	}
	r.newest = make(Epochs)
	for _, c := range r.cursors {
		c.epoch = noEpoch
		if epoch, known := r.Epochs[c.partition]; known && epoch >= 0 && hasID(c.partition) {
			c.epoch, r.newest[c.partition] = epoch, epoch
		}
	}
	// A refusal ends all fetchers, and cannot be taken for a passing fault or be lost to a move of the leaders.
	ctx, refuse := context.WithCancel(ctx)
	defer refuse()
	var announcing sync.Mutex
	var refusal error
	r.announce = func(change EpochChange) error {
		announcing.Lock()
		defer announcing.Unlock()
		if refusal == nil {
			refusal = r.judge(ctx, change)
		}
		if refusal != nil {
			refuse()
		}
		return ctx.Err()
	}

	leaders, err := r.findLeaders(ctx)
	for err == nil {
		leaders, err = r.fetchFrom(ctx, leaders)
	}
	return cmp.Or(refusal, err)
}

func (r *Reader) judge(ctx context.Context, change EpochChange) error {
	switch {
	case r.NewEpoch != nil:
		return r.NewEpoch(ctx, change)
	case change.End < change.Next:
		return truncation(change.TopicPartition, change.End, change.Next)
	}
	return nil
}

// leaders has the leader of each partition that has one.
type leaders map[*cursor]leader

type leader struct {
	addr  string
	epoch int32
	// isFollower is set if addr is that of a follower, which answers in the leader's place.
	isFollower bool
}

// fetchFrom runs a fetcher for each leader until the leaders change, and returns the new ones.
func (r *Reader) fetchFrom(ctx context.Context, current leaders) (leaders, error) {
	byLeader := make(map[string][]*cursor)
	for c, leader := range current {
		if leader.isFollower && !c.atFollower {
			r.client.log.Info("reading from a follower", "topic", c.partition.Topic, "partition", c.partition.Partition, "broker", leader.addr)
		}
		c.leaderEpoch, c.atFollower = leader.epoch, leader.isFollower
		byLeader[leader.addr] = append(byLeader[leader.addr], c)
	}

	errMoved := errors.New("leaders moved")
	var next leaders
	group, ctx := errgroup.WithContext(ctx)
	for addr, cursors := range byLeader {
		f := newFetcher(r, addr, cursors)
		group.Go(func() error { return guard.Run(func() error { return f.run(ctx) }) })
	}
	group.Go(func() (err error) {
		if next, err = r.awaitMove(ctx, current); err != nil {
			return err
		}
		return errMoved
	})
	if err := group.Wait(); !errors.Is(err, errMoved) {
		return nil, err
	}
	return next, nil
}

// awaitMove returns the leaders once they differ from the current ones. The
// fetchers carry on meanwhile, so one dead broker does not slow the others.
func (r *Reader) awaitMove(ctx context.Context, current leaders) (leaders, error) {
	outage := outagePolicy.Outage(r.client.log, "find a leader for every partition")
	defer outage.Abandon()
	refresh := time.NewTicker(r.client.refreshInterval())
	defer refresh.Stop()
	for {
		var recheck <-chan time.Time
		if missing := len(r.cursors) - len(current); missing > 0 {
			recheck = time.After(outage.Failed(ctx, errors.New("a partition is offline")))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-r.doubt:
		case <-recheck:
		case <-refresh.C:
			if !r.client.poll(ctx, topicsOf(r.partitions), func(l *layout) bool { return r.isNews(l, current) }) {
				continue
			}
		}
		next, err := r.findLeaders(ctx)
		if err != nil || !maps.Equal(next, current) {
			return next, err
		}
	}
}

func (r *Reader) isNews(l *layout, current leaders) bool {
	shown, err := r.leadersIn(l)
	return err != nil || !maps.Equal(shown, current)
}

func (r *Reader) findLeaders(ctx context.Context) (leaders, error) {
	l, err := persist(ctx, r.client, "find partition leaders", func() (*layout, error) {
		return r.client.locate(ctx, r.partitions, r.newest)
	})
	if err != nil {
		return nil, err
	}
	found, err := r.leadersIn(l)
	for c, leader := range found {
		r.newest[c.partition] = leader.epoch
	}
	return found, err
}

func (r *Reader) leadersIn(l *layout) (leaders, error) {
	found := make(leaders, len(r.cursors))
	for _, c := range r.cursors {
		addr, err := l.leader(c.partition)
		switch {
		case err == nil:
			found[c] = r.sourceFor(c, leader{addr: addr, epoch: l.epoch(c.partition)}, l)
		case !isPassing(err):
			return nil, err
		}
	}
	return found, nil
}

func (r *Reader) doubtLeaders() {
	select {
	case r.doubt <- struct{}{}:
	default:
	}
}
