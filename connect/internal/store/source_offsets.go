package store

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// mirrorTimeout limits a copy to the worker's topic, which may be in another cluster.
const mirrorTimeout = 5 * time.Second

// SourceOffsets is one connector's offsets. If it has a topic of its own, that
// overrules the worker's, which is still read and kept up to date: so a connector can
// gain or lose such a topic without starting over (KIP-618).
type SourceOffsets struct {
	connector string
	worker    *Offsets
	// primary is worker, unless the connector has a topic of its own.
	primary *Offsets
	log     *slog.Logger
	stop    func()
	// truncated is set, once stop has returned, if the reader of the connector's own topic has met a loss.
	truncated bool
	// uncopied holds, by key, the offsets that the worker's topic did not take in time.
	uncopied map[string]kafka.Record

	// within is the primary topic as transactor writes to it.
	within     journal
	transactor *kafka.Transactor
}

// Of returns the offsets of a connector that has no topic of its own.
func (o *Offsets) Of(connector string, log *slog.Logger) *SourceOffsets {
	return &SourceOffsets{connector: connector, worker: o, primary: o, log: log, stop: func() {}, uncopied: make(map[string]kafka.Record)}
}

// Clients are those with which a topic is created, read and written.
type Clients struct {
	Admin, Consumer, Producer *kafka.Client
}

// UseTopic gives the connector a topic of its own, and follows that until Close. If it cannot go on, it calls fail.
func (s *SourceOffsets) UseTopic(ctx context.Context, clients Clients, spec kafka.TopicSpec, fail func(error)) error {
	own, t := newOffsets(), &topic{producer: kafka.NewProducer(clients.Producer, journalProducer), content: offsetContent}
	if err := t.prepare(ctx, clients.Admin, spec); err != nil {
		return err
	}
	t.read(clients.Consumer, own.apply, s.log)
	own.journal, s.primary = t, own

	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := t.follow(following)
		if s.truncated = errors.Is(err, kafka.ErrTruncated); following.Err() == nil {
			fail(err)
		}
	}()
	s.stop = func() {
		cancel()
		<-done
	}
	return nil
}

// Close stops following the connector's own topic.
func (s *SourceOffsets) Close() { s.stop() }

// Topic returns the name of the topic that offsets are committed to, or "" for a file.
func (s *SourceOffsets) Topic() string {
	if t, ok := s.primary.journal.(*topic); ok {
		return t.name
	}
	return ""
}

// layers returns the stores, the one that overrules first.
func (s *SourceOffsets) layers() []*Offsets { return slices.Compact([]*Offsets{s.primary, s.worker}) }

// CatchUp returns once all that is stored is known, and with it the bytes of each key. It waits for open transactions.
func (s *SourceOffsets) CatchUp(ctx context.Context) error {
	for _, layer := range s.layers() {
		if err := layer.journal.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Known returns a partition's offset as far as the topics have been read, or null.
func (s *SourceOffsets) Known(partition connect.Value) (connect.Value, error) {
	for _, layer := range s.layers() {
		if offset, err := layer.known(s.connector, partition); err != nil || !offset.IsNull() {
			return offset, err
		}
	}
	return connect.Value{}, nil
}

// Offset returns a partition's stored offset, or null.
func (s *SourceOffsets) Offset(ctx context.Context, partition connect.Value) (connect.Value, error) {
	if err := s.CatchUp(ctx); err != nil {
		return connect.Value{}, err
	}
	return s.Known(partition)
}

// List returns all offsets that can be read, in the order of their partitions' text.
func (s *SourceOffsets) List(ctx context.Context) ([]Stored, error) {
	if err := s.CatchUp(ctx); err != nil {
		return nil, err
	}
	var all []Stored
	for _, layer := range s.layers() {
		all = append(all, layer.of(s.connector)...)
	}
	slices.SortStableFunc(all, func(a, b Stored) int { return strings.Compare(a.id, b.id) })
	all = slices.CompactFunc(all, func(a, b Stored) bool { return a.id == b.id })
	return slices.DeleteFunc(all, func(s Stored) bool {
		_, err := DecodeFlat(s.Offset)
		return err != nil
	}), nil
}

// Store writes offsets. A null one removes what was stored. With a transactor,
// they are the last of its open transaction, which is then committed.
func (s *SourceOffsets) Store(ctx context.Context, t *kafka.Transactor, offsets []connect.SourceOffset) error {
	return s.write(ctx, t, func(o *Offsets) ([]kafka.Record, error) { return o.records(s.connector, offsets) })
}

// Reset removes all offsets, also those that cannot be read. The transactor may be nil.
func (s *SourceOffsets) Reset(ctx context.Context, t *kafka.Transactor) error {
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	return s.write(ctx, t, func(o *Offsets) (tombstones []kafka.Record, _ error) {
		for _, stored := range o.of(s.connector) {
			tombstones = append(tombstones, kafka.Record{Key: stored.key})
		}
		return tombstones, nil
	})
}

func (s *SourceOffsets) write(ctx context.Context, t *kafka.Transactor, recordsFor func(*Offsets) ([]kafka.Record, error)) error {
	records, err := recordsFor(s.primary)
	if err != nil {
		return err
	}
	if s.primary == s.worker {
		return s.writePrimary(ctx, t, records)
	}

	copies, err := recordsFor(s.worker)
	if err != nil {
		return err
	}
	// Removals come first, or a crash would bring the worker's copy back into force.
	removals := slices.DeleteFunc(slices.Clone(copies), func(r kafka.Record) bool { return r.Value != nil })
	if err := s.worker.journal.write(ctx, removals...); err != nil {
		return err
	}
	if err := s.writePrimary(ctx, t, records); err != nil {
		return err
	}
	s.mirror(ctx, copies)
	return nil
}

func (s *SourceOffsets) writePrimary(ctx context.Context, t *kafka.Transactor, records []kafka.Record) error {
	began := time.Now()
	err := s.primaryWithin(t).write(ctx, records...)
	if err == nil {
		s.primary.noteWritten(records, began)
	}
	return err
}

// mirror writes the copies, with those that failed before: a partition that has no more records gets no other.
func (s *SourceOffsets) mirror(ctx context.Context, copies []kafka.Record) {
	for _, r := range copies {
		s.uncopied[string(r.Key)] = r
	}
	ctx, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	if err := s.worker.journal.write(ctx, slices.Collect(maps.Values(s.uncopied))...); err == nil {
		clear(s.uncopied)
	} else if !errors.Is(err, context.Canceled) {
		s.log.Warn("the worker's offsets topic lags behind the connector's", "error", err)
	}
}

func (s *SourceOffsets) primaryWithin(t *kafka.Transactor) journal {
	if t == nil {
		return s.primary.journal
	}
	if s.transactor != t {
		s.transactor, s.within = t, committing{within(s.primary.journal, t), t}
	}
	return s.within
}
