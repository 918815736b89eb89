package history

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/order"
)

// Order returns the segments without their ranks.
func (l *Lineage) Order() order.Segments {
	segments := make(order.Segments, len(l.Segments))
	for i := range l.Segments {
		segments[i] = l.Segments[i].Segment
	}
	return segments
}

// Planned returns the end of a partition's records that a plan has read, and cut into segments.
func (l *Lineage) Planned(partition int32) int64 {
	if len(l.Segments) == 0 || int(partition) >= len(l.last().Start) {
		return 0
	}
	return l.last().Start[partition]
}

// AsksForPlan reports whether the lineage itself keeps a keyed sink from going on, so that all of its tasks know.
func (l *Lineage) AsksForPlan() bool {
	return len(l.Segments) == 0 || l.Replan || l.Due > 0 || l.Stop != ""
}

// NeedsPlan reports whether a keyed sink must not go on from these offsets, one
// for each partition, until the lineage has adopted a plan.
func (l *Lineage) NeedsPlan(committed []int64) bool {
	return l.AsksForPlan() || len(l.last().Start) < len(committed) || l.rewoundBeyond(committed)
}

// rewoundBeyond reports whether there are records to deliver that no plan has looked at, in a topic
// that has not been seen to change. It may have grown before the group first read it.
func (l *Lineage) rewoundBeyond(committed []int64) bool {
	if len(l.Segments) != 1 || l.last().Levels() > 1 || len(l.last().Start) != len(committed) {
		return false
	}
	for p, start := range l.last().Start {
		if start > 0 && committed[p] < start {
			return true
		}
	}
	return false
}

// Request returns what the next plan starts from. Records that a user has rewound to keep the
// ranks that they were delivered with: higher ones would put them above those that stay committed.
func (l *Lineage) Request(committed []int64, delivered map[int]int64, now time.Time) order.Request {
	r := order.Request{Start: slices.Clone(committed), Had: l.Had, Tangled: l.Tangled, Trusting: l.Trusting, Now: now}
	if len(l.Segments) > 0 && (l.Replan || !l.rewoundBeyond(committed)) {
		for p := range r.Start {
			r.Start[p] = max(r.Start[p], delivered[p])
		}
	}
	if len(l.Segments) > 0 {
		r.Before = &l.last().Segment
	}
	return r
}

// Adopt has a plan take over from its start on, with ranks above all so far.
func (l *Lineage) Adopt(plan order.Segments) error {
	start := plan[0].Start
	changed := l.Replan || len(plan) > 1 || plan[0].Levels() > 1
	rewound := l.rewoundBeyond(start)
	l.Replan, l.Due, l.Tangled, l.Trusting, l.Stop, l.Had = false, 0, false, false, "", 0
	if rewound && !changed {
		lower(l.last().Start, start)
		return nil
	}

	next := l.LastEra() + 1
	if len(l.Segments) == 0 && len(l.Losses) == 0 && (!changed || len(plan) > 1 || plan[0].Levels() > 1) {
		next = int(l.Era) // Nothing has happened, so ranks stay what they have been.
	}
	for i := range l.Segments {
		lower(l.Segments[i].Start, start)
	}
	for _, planned := range plan {
		s := Segment{Segment: planned, Era: connect.Era(next)}
		s.Start = slices.Clone(s.Start)
		for partition := range l.Losses {
			if int(partition) >= len(s.Start) {
				continue // It is newer than this plan, and the next will count its losses.
			}
			if count, _ := l.lossesAt(partition, s.Start[partition]); count > 0 {
				if s.Losses == nil {
					s.Losses = make(map[int32]int32)
				}
				s.Losses[partition] = count
			}
		}
		l.Segments, next = append(l.Segments, s), l.lastEraOf(&s)+1
		if err := l.checkEras(); err != nil {
			return err
		}
	}
	l.prune()
	return nil
}

func lower(offsets, to []int64) {
	for p := range offsets {
		offsets[p] = min(offsets[p], to[p])
	}
}

// prune forgets the oldest segments of a lineage that has too many. Their records then rank below all others.
func (l *Lineage) prune() {
	if room := max(maxSegmentOffsets/len(l.last().Start), 1); len(l.Segments) > room {
		l.Segments = l.Segments[len(l.Segments)-room:]
	}
}

// Revision returns the number of a topic's lineage, which rises with each change.
func (b *Book) Revision(topic string) int { return b.revisions[topic].number }

// Awaited returns how far each of a topic's partitions has been delivered, and whether all their owners wait
// for the plan that the lineage asks for. They then read nothing until it is made, and move no partition back.
func (b *Book) Awaited(partitions []*connect.TopicPartition) (delivered map[int]int64, all bool) {
	delivered, all = make(map[int]int64), true
	for _, p := range partitions {
		mark, marked := b.Mark(p)
		// A topic's first plan cannot wait for a worker that keeps no history.
		excused := len(b.Of(p).Segments) == 0 && (!marked || mark.Foreign)
		delivered[int(p.Partition)], all = mark.Delivered, all && (excused || (mark.Open && mark.Awaits == b.Revision(p.Topic)))
	}
	return delivered, all
}
