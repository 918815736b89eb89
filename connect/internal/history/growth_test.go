package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/order"
)

type partitioner func(key []byte, count int) int

// The partitioners are other libraries', so that they judge the hashes too.
var partitioners = map[string]partitioner{
	"murmur2": func(key []byte, count int) int {
		return kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, count)
	},
	"crc32": func(key []byte, count int) int { return int(crc32.ChecksumIEEE(key)) % count },
	"fnv1a": partitioner(kgo.SaramaCompatHasher(func(key []byte) uint32 {
		h := fnv.New32a()
		_, _ = h.Write(key)
		return h.Sum32()
	})),
}

func byNumber(key []byte, count int) int {
	n, _ := strconv.Atoi(string(key))
	return n % count
}

const producers, keys = 3, 120

// world is a topic, its producers, and a sink with a task for each partition. It has two
// destinations: one keeps each key's highest rank, and one whatever comes last.
type world struct {
	t      *testing.T
	random *rand.Rand
	place  partitioner
	clock  int64

	log [][]kafka.Record
	// views has the partition count that each producer knows.
	views  [producers]int
	latest map[string]int64

	lineage         *Lineage
	committed, next []int64
	delivered       map[int]int64
	gates           []*order.Gate
	// ungated and unranked switch off one half of the guarantee.
	ungated, unranked bool
	// rewinds has a user move offsets back now and then.
	rewinds bool
	// lookups counts the scans, and the questions for the partitions' ends.
	lookups atomic.Int64

	ranks          map[string]connect.Rank
	ranked, arrive map[string]int64
}

func newWorld(t *testing.T, seed uint64, place partitioner, count int) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), place: place, lineage: &Lineage{}, latest: map[string]int64{},
		delivered: map[int]int64{}, ranks: map[string]connect.Rank{}, ranked: map[string]int64{}, arrive: map[string]int64{},
	}
	w.grow(count)
	w.learn()
	return w
}

func (w *world) Scan(_ context.Context, p int, start, end int64, visit func(*kafka.Record) error) error {
	w.lookups.Add(1)
	for offset := start; offset < end; offset++ {
		if err := visit(&w.log[p][offset]); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) Ends(context.Context, kafka.Isolation) (ends []int64, _ error) {
	w.lookups.Add(1)
	for _, records := range w.log {
		ends = append(ends, int64(len(records)))
	}
	return ends, nil
}

func (w *world) Committed(context.Context) ([]int64, error) { return slices.Clone(w.committed), nil }

func (w *world) Partitions(context.Context) (int, error) { return len(w.log), nil }

func (w *world) now() time.Time { return time.UnixMilli(w.clock) }

func (w *world) grow(by int) {
	w.log, w.committed = append(w.log, make([][]kafka.Record, by)...), append(w.committed, make([]int64, by)...)
}

func (w *world) learn() {
	for i := range w.views {
		w.views[i] = len(w.log)
	}
}

func (w *world) produce(n int) {
	for range n {
		// Keys retire, so that no later record heals what went wrong.
		key := int(w.clock/4) + w.random.IntN(keys)
		w.write(strconv.Itoa(key), w.views[key%producers])
	}
}

func (w *world) write(key string, count int) {
	w.clock++
	p := w.place([]byte(key), count)
	w.log[p], w.latest[key] = append(w.log[p], kafka.Record{Offset: int64(len(w.log[p])), Timestamp: w.clock, Key: []byte(key)}), w.clock
}

// restart is a rebalance after a crash: all that is not committed is read again.
func (w *world) restart() error {
	if w.lineage.NeedsPlan(w.committed) {
		plan, err := order.Plan(w.t.Context(), w, w.lineage.Request(w.committed, w.delivered, w.now()))
		if err != nil {
			return err
		}
		if err := w.lineage.Adopt(plan); err != nil {
			return err
		}
		stored, _ := json.Marshal(w.lineage)
		w.lineage = &Lineage{}
		if err := json.Unmarshal(stored, w.lineage); err != nil {
			return err
		}
	}
	w.next, w.gates = slices.Clone(w.committed), nil
	for p := range w.log {
		gate := order.NewGate(w, w.lineage.Order(), w.now)
		gate.Delivered[p] = w.delivered[p]
		gate.SawCalm = func(_ context.Context, calm []int64) error { w.lineage.last().Calm = calm; return nil }
		w.gates = append(w.gates, gate)
	}
	return nil
}

// fetch delivers a few records of one partition.
func (w *world) fetch(p int) error {
	end := min(w.next[p]+1+w.random.Int64N(20), int64(len(w.log[p])))
	partition := &connect.TopicPartition{Partition: int32(p)}
	chunk := &kafka.Chunk{
		OffsetRange: connect.OffsetRange{TopicPartition: partition, Start: w.next[p], End: end},
		Records:     slices.Clone(w.log[p][w.next[p]:end]),
	}
	var err error
	if !w.ungated {
		err = w.gates[p].Sift(w.t.Context(), []*kafka.Chunk{chunk})
	}
	if errors.Is(err, order.ErrMisplaced) || errors.Is(err, order.ErrTangled) {
		w.lineage.Replan, w.lineage.Tangled = true, errors.Is(err, order.ErrTangled)
	}
	if w.lineage.Replan || errors.Is(err, order.ErrGrown) {
		return w.restart()
	}
	for _, r := range chunk.Records {
		origin, key := connect.Origin{Offset: r.Offset}, string(r.Key)
		if !w.unranked {
			origin.Era = w.lineage.EraOf(partition, r.Offset, r.Key)
		}
		if rank, stored := w.ranks[key]; !stored || origin.Rank() > rank {
			w.ranks[key], w.ranked[key] = origin.Rank(), r.Timestamp
		}
		w.arrive[key] = r.Timestamp
	}
	w.next[p] = chunk.End
	return err
}

func (w *world) commit(p int) {
	w.committed[p], w.delivered[p] = w.next[p], max(w.delivered[p], w.next[p])
}

// rewind moves the partitions back by different amounts, and sometimes has a new plan made before the sink has caught up.
func (w *world) rewind() error {
	for p := range w.next {
		w.commit(p)
		w.committed[p] = max(w.committed[p]-w.random.Int64N(80), 0)
	}
	if w.random.IntN(4) == 0 {
		w.lineage.Replan = true
	}
	return w.restart()
}

func (w *world) drain() error {
	if err := w.restart(); err != nil {
		return err
	}
	for range 5000 {
		ends, _ := w.Ends(w.t.Context(), kafka.ReadCommitted)
		if slices.Equal(ends, w.committed) {
			return w.check()
		}
		p := w.random.IntN(len(w.next))
		if err := w.fetch(p); err != nil {
			return err
		}
		w.commit(p)
	}
	return fmt.Errorf("stuck at %v", w.committed)
}

var errStale = errors.New("stale")

func (w *world) check() error {
	for key, want := range w.latest {
		if w.ranked[key] != want || w.arrive[key] != want {
			return fmt.Errorf("key %s is %w: by rank %d, by arrival %d, want %d", key, errStale, w.ranked[key], w.arrive[key], want)
		}
	}
	return nil
}

// live runs producers and the sink side by side. The topic grows three times, and producers learn of it late.
func (w *world) live() error {
	w.produce(300)
	err := w.restart()
	// A sink that lags sees several growths at once.
	lagging := w.random.IntN(3) == 0
	for step := 0; step < 800 && err == nil; step++ {
		switch dice := w.random.IntN(100); {
		case step%200 == 100 && step < 600:
			w.learn()
			w.produce(100)
			w.grow(1 + w.random.IntN(2))
		case lagging && step == 450:
			err = w.restart() // By now it has looked at the topic.
		case dice < 25:
			w.produce(w.random.IntN(12))
		case dice < 28:
			w.views[w.random.IntN(producers)] = len(w.log)
		case dice < 29 && w.rewinds:
			err = w.rewind()
		case lagging && step > 50 && step < 450:
		case dice < 30:
			err = w.restart()
		case dice < 50:
			w.commit(w.random.IntN(len(w.next)))
		default:
			err = w.fetch(w.random.IntN(len(w.next)))
		}
	}
	if err != nil {
		return err
	}
	return w.drain()
}

func TestEachKeyEndsAsItsLatestRecordWhileTheTopicGrows(t *testing.T) {
	for name, place := range partitioners {
		for seed := range uint64(40) {
			w := newWorld(t, seed, place, 1+int(seed%4))
			w.rewinds = seed%3 == 0
			if err := w.live(); err != nil {
				t.Errorf("%s, seed %d: %v", name, seed, err)
			}
		}
	}
}

func TestWithoutTheGateOrTheRanksKeysGoStale(t *testing.T) {
	for name, weaken := range map[string]func(*world){"gate": func(w *world) { w.ungated = true }, "ranks": func(w *world) { w.unranked = true }} {
		w := newWorld(t, 1, partitioners["murmur2"], 2)
		weaken(w)
		if err := w.live(); !errors.Is(err, errStale) {
			t.Errorf("without the %s: %v", name, err)
		}
	}
}

func TestATopicThatGrewBeforeItWasFirstReadIsOrdered(t *testing.T) {
	for name, place := range partitioners {
		w := newWorld(t, 1, place, 2)
		for range 3 {
			w.produce(200)
			w.grow(1)
			w.learn()
		}
		w.produce(50)
		if err := w.drain(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnUnchangedTopicRanksByOffsetWhateverPlacesItsKeys(t *testing.T) {
	for _, place := range []partitioner{partitioners["murmur2"], partitioners["crc32"], byNumber} {
		w := newWorld(t, 1, place, 3)
		w.produce(500)
		if err := w.drain(); err != nil || w.lineage.LastEra() != 0 {
			t.Errorf("era %d, error %v", w.lineage.LastEra(), err)
		}
	}
}

func TestAnUnknownPartitionerStopsTheSinkUntilTimestampsAreTrusted(t *testing.T) {
	w := newWorld(t, 1, byNumber, 2)
	w.produce(300)
	if err := w.drain(); err != nil {
		t.Fatal(err)
	}
	w.produce(100)
	w.grow(1)
	w.learn()
	w.produce(100)
	if err := w.drain(); !errors.Is(err, order.ErrUnprovable) {
		t.Fatal(err)
	}
	w.lineage.Trusting = true
	if err := w.drain(); err != nil {
		t.Fatal(err)
	}
}

func TestKeysThatGoBackAndForthStopTheSinkInsteadOfStallingIt(t *testing.T) {
	w := newWorld(t, 1, partitioners["murmur2"], 2)
	w.produce(300)
	if err := w.drain(); err != nil {
		t.Fatal(err)
	}
	w.grow(1)
	for range 300 {
		w.write(strconv.Itoa(w.random.IntN(keys)), 2+w.random.IntN(2))
	}
	if err := w.drain(); !errors.Is(err, order.ErrUnprovable) {
		t.Fatal(err)
	}
	w.lineage.Trusting = true
	if err := w.drain(); err != nil {
		t.Fatal(err)
	}
}

func TestRewindingSomePartitionsBringsNoOldValueBack(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, partitioners["murmur2"], 2)
		if err := w.live(); err != nil {
			t.Fatal(err)
		}
		w.clock += time.Hour.Milliseconds()
		for p := range w.committed {
			if p == 0 || w.random.IntN(2) == 0 {
				w.committed[p] = w.random.Int64N(w.committed[p] + 1)
			}
		}
		if seed%2 == 0 {
			w.lineage.Replan = true // A plan must not give those records new ranks.
		}
		if err := w.drain(); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestAGrowthDuringAPlanIsNoReasonToStop(t *testing.T) {
	w := newWorld(t, 1, partitioners["murmur2"], 2)
	if err := w.drain(); err != nil {
		t.Fatal(err)
	}
	w.grow(1)
	request := w.lineage.Request(w.committed, w.delivered, w.now())
	w.grow(1)
	w.learn()
	w.produce(300)
	if _, err := order.Plan(t.Context(), w, request); !errors.Is(err, order.ErrGrown) {
		t.Fatal(err)
	}
}

func TestARecordThatWaitsCostsNoFurtherScans(t *testing.T) {
	w := newWorld(t, 1, partitioners["murmur2"], 1)
	if err := w.drain(); err != nil {
		t.Fatal(err)
	}
	w.grow(1)
	for _, count := range []int{1, 2} {
		for key := range keys {
			w.write(strconv.Itoa(key), count)
		}
	}
	w.learn()
	if err := errors.Join(w.restart(), w.fetch(1)); err != nil {
		t.Fatal(err)
	}
	before := w.lookups.Load()
	for range 5 {
		w.produce(10)
		if err := w.fetch(1); err != nil || w.next[1] != 0 {
			t.Fatalf("%d records have passed the old ones of their keys; error %v", w.next[1], err)
		}
	}
	if more := w.lookups.Load() - before; more != 0 {
		t.Errorf("%d more lookups", more)
	}
	if err := w.drain(); err != nil {
		t.Fatal(err)
	}
}
