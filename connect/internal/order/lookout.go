package order

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// scansAtOnce is how many of a gate's lookouts read at the same time.
const scansAtOnce = 8

// watch has a segment's lookouts: one for each partition that keys may have left.
type watch struct {
	lookouts []lookout
	// round is the last in which they read on. They know of all that was written before its records.
	round int
}

// lookout reads ahead of a partition's owner, for the outdated records that are not committed yet.
type lookout struct {
	// latest has each key's last such record.
	latest map[keyID]sighting
	next   int64
	// full says that it stopped early, so that any key may have one further on.
	full bool
}

type sighting struct {
	offset int64
	level  int
}

// blocker returns a partition that has yet to commit an earlier record of the same key, or -1.
// The record is one of segment i, and was in Kafka by the round since.
func (g *Gate) blocker(ctx context.Context, i, p int, key []byte, since int) (int, error) {
	segment := &g.segments[i]
	level := segment.Level(key, p)
	for _, home := range segment.formerHomes(key, p, level) {
		w, err := g.lookAhead(ctx, i, since)
		if err != nil {
			return -1, err
		}
		if w.lookouts[home].full {
			return home, nil
		}
		if seen, found := w.lookouts[home].latest[idOf(key)]; found && seen.level < level {
			if committed, err := g.committed(ctx); err != nil || seen.offset >= committed[home] {
				return home, err
			}
		}
	}
	return -1, nil
}

// lookAhead returns a segment's watch, once it knows of all that was written before the records of the round since.
func (g *Gate) lookAhead(ctx context.Context, i, since int) (*watch, error) {
	segment, w := &g.segments[i], g.watches[i]
	if w == nil {
		w = new(watch)
		for _, start := range segment.Start[:segment.Counts[len(segment.Counts)-2]] {
			w.lookouts = append(w.lookouts, lookout{latest: make(map[keyID]sighting), next: start})
		}
		g.watches[i] = w
	}
	if w.round == g.round.number || (w.round >= since && !slices.ContainsFunc(w.lookouts, func(l lookout) bool { return l.full })) {
		return w, nil
	}
	ends, err := g.horizon(ctx, i)
	if err != nil {
		return nil, err
	}
	var busy []int
	for p, l := range w.lookouts {
		if l.next < ends[p] || len(l.latest) > 0 {
			busy = append(busy, p)
		}
	}
	if len(busy) > 0 {
		if err := g.readOn(ctx, segment, w, busy, ends); err != nil {
			return nil, err
		}
	}
	w.round = g.round.number
	return w, nil
}

// readOn has some lookouts forget what is committed, and read up to their partitions' ends.
func (g *Gate) readOn(ctx context.Context, segment *Segment, w *watch, partitions []int, ends []int64) error {
	committed, err := g.committed(ctx)
	if err != nil {
		return err
	}
	scans, ctx := errgroup.WithContext(ctx)
	scans.SetLimit(scansAtOnce)
	for _, p := range partitions {
		l, end := &w.lookouts[p], ends[p]
		maps.DeleteFunc(l.latest, func(_ keyID, s sighting) bool { return s.offset < committed[p] })
		scans.Go(func() error {
			err := g.log.Scan(ctx, p, max(l.next, committed[p]), end, func(r *kafka.Record) error {
				if len(l.latest) >= keysInMind {
					end = r.Offset
					return errEnough
				}
				if place := segment.place(r.Key, p); place.outdated {
					l.latest[idOf(r.Key)] = sighting{r.Offset, place.level}
				}
				return nil
			})
			if err != nil && !errors.Is(err, errEnough) {
				return err
			}
			l.next, l.full = end, err != nil
			return nil
		})
	}
	return scans.Wait()
}

// horizon returns the offsets beyond which a segment has no outdated record that matters.
func (g *Gate) horizon(ctx context.Context, i int) (_ []int64, err error) {
	if i+1 < len(g.segments) {
		return g.segments[i+1].Start, nil
	}
	segment := &g.segments[i]
	if segment.Calm != nil {
		return segment.Calm, nil
	}
	calm := g.now().After(time.UnixMilli(segment.Since).Add(calmAfter))
	// An open transaction may hold a record that came first.
	ends, err := g.log.Ends(ctx, kafka.ReadUncommitted)
	if err != nil || !calm {
		return ends, err
	}
	segment.Calm = ends
	return ends, g.SawCalm(ctx, ends)
}

// checkCycle follows who waits for whom, from a record that waits for another partition.
func (g *Gate) checkCycle(ctx context.Context, i, p int, offset int64, blocker int) error {
	committed, err := g.committed(ctx)
	if err != nil || committed[p] != offset {
		return err
	}
	for waiting := []int{p}; blocker >= 0; {
		if slices.Contains(waiting, blocker) {
			return ErrTangled
		}
		q := blocker
		waiting, blocker = append(waiting, q), -1
		var stuck []byte
		err := g.log.Scan(ctx, q, committed[q], committed[q]+1, func(r *kafka.Record) error {
			stuck = slices.Clone(r.Key)
			return nil
		})
		if err == nil && stuck != nil {
			blocker, err = g.blocker(ctx, i, q, stuck, g.round.number)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
