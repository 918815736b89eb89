package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

const (
	// fetchFootprint is what one fetch aims at when there is a backlog.
	fetchFootprint = 1 << 20
	// fetchRoom is what it reserves, so that a reply which turns out larger is seldom fetched in vain.
	fetchRoom = 4 * fetchFootprint
	// leastRoom is what a fetch may unpack, however little it has reserved.
	leastRoom = 4 * probeBytes
	// openBatchWait is how long an open batch is kept while its task takes no more.
	openBatchWait = 250 * time.Millisecond
	// probeBytes is what it asks for without a backlog. Such a fetch may wait long for
	// nothing, so it reserves no memory, and must be small.
	probeBytes = 64 << 10
	// fetchByID is the first version of a fetch that names topics by their IDs.
	fetchByID = 13
	// minFetchBytes keeps a tight budget from asking for less than is worth a round trip.
	minFetchBytes = 4 << 10
)

// fetcher reads the partitions that one broker leads.
type fetcher struct {
	*Reader
	addr   string
	led    []*cursor
	outage *retry.Outage

	// behind is set when the last reply showed more to read.
	behind bool
	// inflation is the footprint that a byte on the wire turns into. Brokers
	// limit compressed bytes, and the budget counts decompressed ones.
	inflation float64
	// open is the batch to go on with instead of a fetch, until a timer takes it.
	open atomic.Pointer[openBatch]
}

func newFetcher(r *Reader, addr string, led []*cursor) *fetcher {
	return &fetcher{Reader: r, addr: addr, led: led, inflation: 1, outage: outagePolicy.Outage(r.client.log, "fetch from "+addr)}
}

func (f *fetcher) run(ctx context.Context) error {
	defer f.outage.Abandon()
	defer f.closeBatch()
	for {
		err := f.checkEpochs(ctx)
		if err == nil {
			err = f.fetchAndDeliver(ctx)
		}
		if err != nil && isPassing(err) {
			for _, c := range f.led {
				if c.atFollower {
					f.leaveFollower(c, err)
				}
			}
			f.doubtLeaders()
			err = f.outage.Wait(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

func (f *fetcher) rest(ctx context.Context, failed []*cursor, failure error) {
	f.doubtLeaders()
	restUntil := time.Now().Add(f.outage.Failed(ctx, failure))
	for _, c := range failed {
		c.restUntil = restUntil
	}
}

func (f *fetcher) fetchAndDeliver(ctx context.Context) error {
	var want int64
	if f.behind || f.open.Load() != nil {
		want = fetchRoom
	}
	stopWaiting := f.limitWait()
	reserved, err := f.intake.Reserve(ctx, want)
	if stopWaiting(); err != nil {
		return err
	}
	wireBytes := probeBytes
	if want > 0 {
		wireBytes = max(int(float64(min(reserved/2, fetchFootprint))/f.inflation), minFetchBytes)
	}
	wireBytes = min(wireBytes, max(f.config.MaxBytes, 1))

	empty := unpacker{room: max(reserved, leastRoom), recordLimit: f.config.MaxRecordBytes}
	u := new(empty)
	chunks, cursors, resumed := f.resume(u)
	if !resumed {
		u = new(empty)
		chunks, cursors, err = f.fetch(ctx, u, wireBytes)
	}
	f.open.Store(u.open)
	if err == nil {
		chunks, cursors, err = f.sift(ctx, chunks, cursors)
	}
	var footprint int64
	for i := range chunks {
		footprint += chunks[i].Footprint()
	}
	f.intake.Adjust(footprint - reserved)
	if err != nil || len(chunks) == 0 {
		return err
	}
	if u.full {
		wireBytes = u.wireBytes
	}
	if f.behind && !resumed && wireBytes > 0 {
		// A short reply understates it, so it falls slowly and rises at once.
		f.inflation = max(float64(footprint)/float64(wireBytes), f.inflation*0.8, 1)
	}

	ends := make([]int64, len(chunks))
	for i := range chunks {
		ends[i] = chunks[i].End
	}
	defer f.limitWait()()
	if err := f.intake.Deliver(ctx, chunks); err != nil {
		f.intake.Adjust(-footprint)
		return err
	}
	// Only now: the fetcher that takes over after a cancelled delivery reads these again.
	for i, c := range cursors {
		c.next = ends[i]
	}
	return nil
}

// limitWait gives up the open batch unless stop is called soon. It is then fetched again, and inflated from its start.
func (f *fetcher) limitWait() (stop func() bool) {
	b := f.open.Load()
	if b == nil {
		return func() bool { return false }
	}
	// The longer it took to get this far, the longer it is worth keeping.
	return time.AfterFunc(openBatchWait+4*b.spent, f.closeBatch).Stop
}

func (f *fetcher) closeBatch() { f.open.Swap(nil).close() }

// resume returns the next records of the open batch, if there is one and its partition has not moved.
func (f *fetcher) resume(u *unpacker) (_ []Chunk, _ []*cursor, resumed bool) {
	b := f.open.Swap(nil)
	if b == nil || b.cursor.next != b.next || b.cursor.unchecked() {
		b.close()
		return nil, nil, false
	}
	chunk, err := u.resume(b.cursor.partition, b)
	if err != nil {
		return nil, nil, false // The fetch meets the same fault, and reports it.
	}
	chunk.LeaderEpoch = b.cursor.epoch
	return []Chunk{chunk}, []*cursor{b.cursor}, true
}

// fetch makes one request, and returns a chunk and its cursor for each partition that moved.
func (f *fetcher) fetch(ctx context.Context, u *unpacker, wireBytes int) ([]Chunk, []*cursor, error) {
	asked, wait := f.due(time.Now())
	if len(asked) == 0 {
		select {
		case <-time.After(wait):
			return nil, nil, nil
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}

	wait = min(wait, f.config.MaxWait)
	req := f.request(asked, wait, wireBytes)
	reply, err := exchange(ctx, f.client, f.addr, wait, func(conn *connection) (reply, error) { return conn.carry(req) })
	if err != nil {
		return nil, nil, fmt.Errorf("fetch: %w", err)
	}
	defer reply.release()
	res := reply.Response.(*kmsg.FetchResponse)
	defer f.throttle(time.Now().Add(time.Duration(res.ThrottleMillis) * time.Millisecond))
	if err := kerr.ErrorForCode(res.ErrorCode); err != nil {
		return nil, nil, fmt.Errorf("fetch: %w", err)
	}
	if res.Version < fetchByID {
		if err := f.client.confirmTopics(ctx, f.addr, partitionsOf(asked)); err != nil {
			return nil, nil, err
		}
	}
	return f.read(ctx, u, asked, res)
}

func (f *fetcher) request(asked []*cursor, wait time.Duration, wireBytes int) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.SessionEpoch = fetchByID, consumerReplica, -1 // No fetch session.
	req.MaxWaitMillis, req.IsolationLevel = millis(wait), int8(f.config.Isolation.level())
	req.MinBytes, req.MaxBytes = int32(min(f.config.MinBytes, wireBytes)), int32(wireBytes)
	req.Rack = f.rackFor(asked)

	// The first partition may fill the reply. In random order, all get their turn.
	rand.Shuffle(len(asked), func(i, j int) { asked[i], asked[j] = asked[j], asked[i] })
	at := make(map[string]int)
	for _, c := range asked {
		p := c.partition
		if _, found := at[p.Topic]; !found {
			at[p.Topic], req.Topics = len(req.Topics), append(req.Topics, kmsg.FetchRequestTopic{Topic: p.Topic, TopicID: p.TopicID})
		}
		if !hasID(p) {
			req.Version = fetchByID - 1
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.CurrentLeaderEpoch, part.FetchOffset = p.Partition, c.leaderEpoch, c.next
		part.PartitionMaxBytes = int32(min(wireBytes, f.config.MaxPartitionBytes))
		topic := &req.Topics[at[p.Topic]]
		topic.Partitions = append(topic.Partitions, part)
	}
	return req
}

// throttle keeps the fetcher quiet for as long as the broker has asked.
func (f *fetcher) throttle(until time.Time) {
	for _, c := range f.led {
		if until.After(c.restUntil) {
			c.restUntil = until
		}
	}
}

func partitionsOf(cursors []*cursor) []*connect.TopicPartition {
	partitions := make([]*connect.TopicPartition, len(cursors))
	for i, c := range cursors {
		partitions[i] = c.partition
	}
	return partitions
}

// due returns the partitions that are not resting, and how soon the next of the others wakes.
func (f *fetcher) due(now time.Time) (due []*cursor, wake time.Duration) {
	wake = math.MaxInt64
	for _, c := range f.led {
		if rest := c.restUntil.Sub(now); rest > 0 || c.unchecked() {
			wake = min(wake, max(rest, 0))
		} else {
			due = append(due, c)
		}
	}
	return due, wake
}

// fetchedName is how a reply names a partition: by its topic's name or ID, but not both.
type fetchedName struct {
	topic     string
	id        [16]byte
	partition int32
}

func nameIn(res *kmsg.FetchResponse, p *connect.TopicPartition) fetchedName {
	if res.Version < fetchByID {
		return fetchedName{topic: p.Topic, partition: p.Partition}
	}
	return fetchedName{id: p.TopicID, partition: p.Partition}
}

func (f *fetcher) read(ctx context.Context, u *unpacker, asked []*cursor, res *kmsg.FetchResponse) (chunks []Chunk, moved []*cursor, _ error) {
	parts := make(map[fetchedName]*kmsg.FetchResponseTopicPartition, len(asked))
	for _, topic := range res.Topics {
		for i := range topic.Partitions {
			parts[fetchedName{topic.Topic, topic.TopicID, topic.Partitions[i].Partition}] = &topic.Partitions[i]
		}
	}
	var failed []*cursor
	var failure error
	f.behind = false
	for _, c := range asked {
		part := parts[nameIn(res, c.partition)]
		// A throttled reply lists nothing.
		if part == nil || f.redirects(c, part) {
			continue
		}
		var chunk Chunk
		err := kerr.ErrorForCode(part.ErrorCode)
		if err == nil {
			chunk, err = u.readChunk(c.partition, c.next, part)
		}
		switch {
		case err == nil:
			c.noteWriters(part.RecordBatches)
			end, fetched := f.readableEnd(part), chunk.End
			if b := u.open; b != nil && b.cursor == nil {
				b.cursor, fetched = c, endOf(&b.header)
			}
			if f.behind = f.behind || fetched < end; f.SawEnd != nil {
				f.SawEnd(c.partition, end)
			}
		case errors.Is(err, kerr.OffsetOutOfRange):
			if chunk, err = f.jump(ctx, c); err != nil {
				return nil, nil, err
			}
		case isPassing(err):
			failed, failure = append(failed, c), partitionError(c.partition, err)
			continue
		default:
			return nil, nil, partitionError(c.partition, err)
		}
		// Not before the leader has accepted it: the epoch may have come from a broker that lags.
		f.accept(c)
		if chunk.End != c.next {
			chunk.LeaderEpoch = c.epoch
			chunks, moved = append(chunks, chunk), append(moved, c)
		}
	}

	if failure != nil {
		f.rest(ctx, failed, failure)
	} else if len(asked) == len(f.led) {
		f.outage.End()
	}
	return chunks, moved, nil
}

func (f *fetcher) readableEnd(part *kmsg.FetchResponseTopicPartition) int64 {
	if f.config.Isolation == ReadCommitted {
		return part.LastStableOffset
	}
	return part.HighWatermark
}

// jump returns an empty chunk at the offset where an out-of-range partition goes on.
func (f *fetcher) jump(ctx context.Context, c *cursor) (Chunk, error) {
	one := Epochs{c.partition: c.leaderEpoch}
	starts, err := f.client.listOffsetsAt(ctx, f.addr, one, sarama.OffsetOldest, ReadUncommitted)
	if err != nil {
		return Chunk{}, err
	}
	ends, err := f.client.listOffsetsAt(ctx, f.addr, one, sarama.OffsetNewest, ReadUncommitted)
	if err != nil {
		return Chunk{}, err
	}
	if err := f.client.confirmTopics(ctx, f.addr, []*connect.TopicPartition{c.partition}); err != nil {
		return Chunk{}, err
	}
	held := connect.OffsetRange{TopicPartition: c.partition, Start: starts[c.partition], End: ends[c.partition]}

	next := c.next
	if next < held.Start || next > held.End {
		if next, err = f.intake.OutOfRange(next, held); err != nil {
			return Chunk{}, err
		}
	}
	return Chunk{OffsetRange: connect.OffsetRange{TopicPartition: c.partition, Start: next, End: next}}, nil
}

func millis(d time.Duration) int32 { return int32(min(d.Milliseconds(), math.MaxInt32)) }
