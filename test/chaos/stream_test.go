//go:build e2e

package chaos

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
	"github.com/lockstep/lockstep/test/chaos/internal/audit"
)

const (
	abortEvery   = 6
	keysPerTopic = 10_000_000
	valueSchema  = `{"type":"struct","fields":[{"type":"int64","field":"id"},{"type":"int64","field":"n"}]}`
	// numberHeader tells which record a tombstone is.
	numberHeader = "n"
)

// A stream writes one topic in waves, and remembers what Kafka said of each record.
type stream struct {
	shape
	kafka    *brokers
	topic    string
	input    input
	place    partitioner
	numbered *atomic.Int64

	// turn is held for a wave, and for a fault that must come between two.
	turn     sync.Mutex
	dice     *rand.Rand
	producer *kgo.Client
	waves    int
	// Each key has one writer, or else its records would have no order.
	writers [3]writer

	mu sync.Mutex
	// partitions is 0 while the topic is deleted.
	partitions int32
	// nextKey is the first that may change again. Foreign writes spare those below spared.
	nextKey, spared int64
	// forged has the keys that met a foreign write, and revisits those that still lack a record after it.
	forged, revisits []int64
	entries          []*entry
	// ends is after each partition's last committed record, and reused after the last offset that once named another record.
	ends, reused positions
}

// A writer learns of new partitions after some waves.
type writer struct {
	partitions int32
	waves      int
}

func (s *stream) create(ctx context.Context) error {
	if err := s.kafka.createTopicOf(ctx, s.topic, s.fewest, s.replicas, s.config); err != nil {
		return err
	}
	for i := range s.writers {
		s.writers[i] = writer{partitions: s.fewest}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.partitions = s.fewest; s.ends == nil {
		s.ends, s.reused = make(positions), make(positions)
	}
	return nil
}

func (s *stream) size() int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.partitions
}

// grow adds partitions. One writer knows of them at once, and the others up to several seconds later.
func (s *stream) grow(ctx context.Context, partitions int32) error {
	if err := s.kafka.growTopic(ctx, s.topic, int(partitions)); err != nil {
		return err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	s.dropProducer()
	for i := range s.writers {
		s.writers[i].waves = i * (1 + s.dice.IntN(4))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions = partitions
	return nil
}

// invent changes the keys of the last wave for the last time, and brings in new ones. So no later wave heals what a fault did.
func (s *stream) invent() (wave []*entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.writers {
		if w := &s.writers[i]; w.waves > 0 {
			w.waves--
		} else {
			w.partitions = s.partitions
		}
	}
	add := func(key int64, tombstone bool) {
		partition := s.place(strconv.AppendInt(nil, key, 10), s.writers[key%int64(len(s.writers))].partitions)
		record := audit.Record{Row: audit.Row{Key: key, N: s.numbered.Add(1)}, Tombstone: tombstone}
		wave = append(wave, &entry{Record: record, place: place{s.topic, partition}})
	}
	if s.input == changes {
		for _, key := range s.revisits {
			add(key, false)
		}
		for i := range 2 * s.newKeys {
			add(s.nextKey+i, s.dice.IntN(5) == 0)
		}
	} else {
		for range s.newKeys {
			s.nextKey++
			add(s.nextKey, false)
		}
		for i := int64(0); i < firstPartitions && s.role == lasting; i++ {
			add(i, false) // Compaction leaves gaps where these were.
		}
	}
	s.entries = append(s.entries, wave...)
	return wave
}

func (e *entry) toKafka() *kgo.Record {
	record := &kgo.Record{
		Topic: e.topic, Partition: e.partition, Key: strconv.AppendInt(nil, e.Key, 10),
		Headers: []kgo.RecordHeader{{Key: numberHeader, Value: strconv.AppendInt(nil, e.N, 10)}},
	}
	if !e.Tombstone {
		record.Value = testbed.Envelope(valueSchema, rowJSON(e.Row))
	}
	return record
}

// send makes one attempt at a wave, and aborts some on purpose.
func (s *stream) send(ctx context.Context) (abort bool, err error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.size() == 0 {
		return false, nil
	}
	if err := s.connect(); err != nil {
		return false, err
	}
	s.waves++
	wave, abort := s.invent(), s.role == lasting && s.waves%abortEvery == 0
	records := make([]*kgo.Record, len(wave))
	for i, e := range wave {
		records[i] = e.toKafka()
	}
	if err = s.produce(ctx, records, abort); err != nil {
		s.dropProducer()
		return abort, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for i, e := range wave {
		if e.offset, e.answer = records[i].Offset, aborted; !abort {
			e.answer, s.ends[e.place] = committed, e.offset+1
			s.revisits = slices.DeleteFunc(s.revisits, func(key int64) bool { return key == e.Key })
		}
	}
	if !abort && s.input == changes {
		s.nextKey += s.newKeys
	}
	return abort, nil
}

func (s *stream) connect() (err error) {
	if s.producer != nil {
		return nil
	}
	options := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0)}
	if s.role == lasting { // A new producer ends the transaction that the last left open.
		options = append(options, kgo.TransactionalID(s.topic), kgo.TransactionTimeout(time.Minute))
	}
	s.producer, err = s.kafka.client(options...)
	return err
}

func (s *stream) produce(ctx context.Context, records []*kgo.Record, abort bool) error {
	// No context ends the wait for a record that has been sent, so a broker that stays away would hang the run.
	defer time.AfterFunc(patience, s.producer.Close).Stop()
	if s.role != lasting {
		return s.producer.ProduceSync(ctx, records...).FirstErr()
	}
	if err := s.producer.BeginTransaction(); err != nil {
		return err
	}
	if err := s.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return s.producer.EndTransaction(ctx, kgo.TransactionEndTry(!abort))
}

func (s *stream) dropProducer() {
	if s.producer != nil {
		s.producer.Close()
		s.producer = nil
	}
}

// vanish notes that partitions have lost their records from the given offsets on. Those that a sink had committed are still due to it.
func (s *stream) vanish(from positions, commits map[*pipeline]positions) {
	s.dropProducer()
	s.mu.Lock()
	defer s.mu.Unlock()
	reused := maps.Clone(s.reused)
	for _, e := range s.entries {
		first, hit := from[e.place]
		if !hit || e.Vanished || e.answer != committed || e.offset < first {
			continue
		}
		e.Vanished, s.reused[e.place] = true, max(s.reused[e.place], e.offset+1)
		s.ends[e.place] = min(s.ends[e.place], first)
		for p, at := range commits {
			// A lower commit may be of the records that had these offsets before.
			if at[e.place] > max(e.offset, reused[e.place]) {
				e.deliveredTo = append(e.deliveredTo, p)
			}
		}
	}
	maps.DeleteFunc(s.ends, func(_ place, end int64) bool { return end == 0 })
}
