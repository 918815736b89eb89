// Package sieve decides which of the records that are asked for again a sink may be given: those that Kafka still
// has, and whose row no later record has set. It reads the topics through today's converters and transforms, and writes nothing.
package sieve

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Sieve holds the picks of one errand. It is for one goroutine, and lets a plugin's panic through.
type Sieve struct {
	definition *catalog.Definition
	client     *kafka.Client
	book       *history.Book
	kind       history.ErrandKind
	repeats    bool
	// describer is nil unless the sink is keyed. Other sinks' records do not bear on each other.
	describer *describer

	moves map[kafka.PartitionName]*history.Move
	found map[kafka.PartitionName][]*pick
	// rows leads from each name of a row to its picks, and inPlace from a table or index.
	rows, inPlace map[digest][]*pick
	// truncations holds the picks that are one, by place.
	truncations map[digest][]*pick
	// next holds how far each partition has been read for later records, and earliest the first timestamp of a pick.
	next     map[kafka.PartitionName]int64
	earliest int64
}

type pick struct {
	change
	// superseded says that a later record has set the row, and doubtful that one may have, or has set a part of it.
	superseded, doubtful bool
}

// Open reads an errand's picks. The sieve must be closed.
func Open(ctx context.Context, d *catalog.Definition, client *kafka.Client, book *history.Book, e *history.Errand, log *slog.Logger) (*Sieve, error) {
	s := &Sieve{
		definition: d, client: client, book: book, kind: e.Kind, repeats: e.Repeats, earliest: math.MaxInt64,
		moves: make(map[kafka.PartitionName]*history.Move), found: make(map[kafka.PartitionName][]*pick), next: make(map[kafka.PartitionName]int64),
		rows: make(map[digest][]*pick), inPlace: make(map[digest][]*pick), truncations: make(map[digest][]*pick),
	}
	for _, m := range e.Moves {
		s.moves[m.Name()] = &m
	}
	held, err := s.held(ctx)
	if err == nil && d.Strategy.Keyed {
		s.describer, err = openDescriber(ctx, d, book, log)
	}
	for i := 0; i < len(held) && err == nil; i++ {
		err = s.readPicks(ctx, held[i])
	}
	if err != nil {
		s.Close(ctx)
		return nil, err
	}
	return s, nil
}

// Close releases the plugin.
func (s *Sieve) Close(ctx context.Context) {
	if s.describer != nil {
		s.describer.close(ctx)
	}
}

func (s *Sieve) held(ctx context.Context) ([]connect.OffsetRange, error) {
	return s.client.Held(ctx, s.definition.Subscription, s.definition.Consumer.Fetch.Isolation)
}

func (s *Sieve) moveOf(p *connect.TopicPartition) *history.Move {
	if m := s.moves[kafka.NameOf(p)]; m != nil && m.TopicID == history.TopicID(p.TopicID) {
		return m
	}
	return new(history.Move)
}

func (s *Sieve) scan(ctx context.Context, r connect.OffsetRange, visit func(*kafka.Record) error) error {
	if err := s.client.Scan(ctx, s.definition.Consumer.Fetch, r, visit); err != nil {
		return fmt.Errorf("read topic %s, partition %d: %w", r.Topic, r.Partition, err)
	}
	return nil
}

func (s *Sieve) readPicks(ctx context.Context, r connect.OffsetRange) error {
	picks, name := s.moveOf(r.TopicPartition).Picks, kafka.NameOf(r.TopicPartition)
	if len(picks) == 0 {
		return nil
	}
	r.Start, r.End = max(r.Start, picks[0].Offset), min(r.End, picks[len(picks)-1].Offset+1)
	return s.scan(ctx, r, func(raw *kafka.Record) (err error) {
		if _, picked := picks.Find(raw.Offset); !picked {
			return nil
		}
		p := &pick{change: change{partition: name, offset: raw.Offset}}
		s.found[name] = append(s.found[name], p)
		if s.describer == nil {
			return nil
		}
		if p.change, err = s.describer.describe(ctx, r.TopicPartition, raw); err != nil {
			return err
		}
		s.earliest = min(s.earliest, raw.Timestamp)
		if p.effect == connect.EffectTruncate {
			s.truncations[p.place] = append(s.truncations[p.place], p)
			return nil
		}
		s.inPlace[p.place] = append(s.inPlace[p.place], p)
		for _, name := range p.names() {
			s.rows[name] = append(s.rows[name], p)
		}
		return nil
	})
}

// CatchUp reads the records that may supersede a pick, as far as the topics reach now. A second call reads only what they have gained.
func (s *Sieve) CatchUp(ctx context.Context) error {
	if s.describer == nil || len(s.found) == 0 {
		return nil
	}
	held, err := s.held(ctx)
	if err != nil {
		return err
	}
	since, err := s.client.OffsetsAt(ctx, time.UnixMilli(s.earliest), held)
	if err != nil {
		return err
	}
	for _, r := range held {
		name, m := kafka.NameOf(r.TopicPartition), s.moveOf(r.TopicPartition)
		// Where keys have moved between partitions, their order is not that of their timestamps.
		if !s.hasGrown(r.TopicPartition) {
			r.Start = since[r.TopicPartition]
			if own := s.found[name]; len(own) > 0 {
				r.Start = min(r.Start, own[0].offset)
			}
		}
		r.Start, s.next[name] = max(r.Start, m.Judged, s.next[name]), r.End
		err := s.scan(ctx, r, func(raw *kafka.Record) error {
			_, picked := m.Picks.Find(raw.Offset)
			if picked && !s.repeats {
				return nil
			}
			later, err := s.describer.describe(ctx, r.TopicPartition, raw)
			// A pick follows the earlier ones again, if today's config lets it.
			if !picked || later.unplaced || later.refused {
				s.supersede(&later)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Sieve) hasGrown(p *connect.TopicPartition) bool {
	l := s.book.Of(p)
	return l != nil && slices.ContainsFunc(l.Segments, func(segment history.Segment) bool {
		return len(segment.Counts) > 0 || len(segment.Start) != len(l.Segments[0].Start)
	})
}

func (s *Sieve) supersede(later *change) {
	certain := !later.refused && !later.unplaced && !later.partial
	among := func(picks map[digest][]*pick, key digest) {
		if candidates, found := picks[key]; found {
			picks[key] = slices.DeleteFunc(candidates, func(p *pick) bool {
				if later.overrules(&p.change) {
					p.superseded, p.doubtful = p.superseded || certain, true
				}
				return p.superseded || p.doubtful && later.unplaced
			})
		}
	}
	switch {
	case later.effect == connect.EffectTruncate:
		among(s.inPlace, later.place)
	case later.effect != connect.EffectNone:
		among(s.rows, later.row)
	case later.unplaced && (later.refused || s.kind != history.Repair):
		// An earlier config may have stored it, and only its key says where. A repair reads only records that today's config has had.
		among(s.rows, later.key)
	}
	if later.effect != connect.EffectNone {
		among(s.truncations, later.place)
	}
}

// Result returns the picks of a move that may be delivered again, if its partition is committed at that offset. It counts the others.
func (s *Sieve) Result(m *history.Move, committed int64, left *history.Omissions) (picks history.Picks) {
	below, _ := m.Picks.Find(committed)
	left.Ahead += int64(len(m.Picks) - below)
	left.Gone += int64(below)
	for _, p := range s.found[m.Name()] {
		if p.offset >= committed {
			break
		}
		switch left.Gone--; {
		case p.superseded:
			left.Superseded++
		case p.doubtful:
			left.Doubtful++
		default:
			picks = append(picks, history.Pick{Offset: p.offset, Last: s.isLast(p)})
		}
	}
	return picks
}

func (s *Sieve) isLast(p *pick) bool {
	// From the end, since a follower is most likely there.
	for _, other := range slices.Backward(s.rows[p.row]) {
		if other != p && other.overrules(&p.change) {
			return false
		}
	}
	return true
}
