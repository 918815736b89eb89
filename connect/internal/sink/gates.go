package sink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/order"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
)

const (
	// gatePoll is how often a session that may hold records back looks whether a commit would free some.
	gatePoll = 100 * time.Millisecond
	// limitWait is how long a partition at its limit waits for the others to reach theirs.
	limitWait = 2 * time.Second
)

// gateState is how a session holds records back: those that have another identity
// than their partition has in this session, and those whose key is not ready.
type gateState struct {
	// byTopic is empty unless the sink keeps keys in order.
	byTopic map[string]*order.Gate
	// short holds the partitions that have a limit and are not there yet, and limited says since when one has been.
	short   map[*connect.TopicPartition]bool
	limited time.Time
}

// Begin opens the gates. They need no polling if nothing can be held back.
func (o *owner) Begin() <-chan time.Time {
	g := &o.gates
	g.byTopic, g.short = make(map[string]*order.Gate), make(map[*connect.TopicPartition]bool)
	idle := !o.beginSelections()
	for topic, first := range o.topics() {
		if o.orders() {
			g.byTopic[topic] = o.newGate(first)
			idle = idle && g.byTopic[topic].Idle()
		}
	}
	for p, limit := range o.until {
		if limit < math.MaxInt64 {
			g.short[p], idle = true, false
		}
		if gate := g.byTopic[p.Topic]; gate != nil && !o.Definition.OptsOut() {
			gate.Delivered[int(p.Partition)] = o.marks.Of(p).Delivered
		}
	}
	if idle {
		return nil
	}
	return time.Tick(gatePoll)
}

func (o *owner) newGate(p *connect.TopicPartition) *order.Gate {
	segments := o.lineages[p.Topic].Order()
	gate := order.NewGate(o.logOf(p), segments, time.Now)
	gate.SawCalm = func(ctx context.Context, calm []int64) error {
		return o.reviseTopic(ctx, p, func(l *history.Lineage) {
			if len(l.Segments) == len(segments) && l.Segments[len(segments)-1].Calm == nil {
				l.Segments[len(segments)-1].Calm = calm
			}
		})
	}
	return gate
}

// sift is [kafka.Reader.Sift].
func (o *owner) sift(ctx context.Context, chunks []kafka.Chunk) error {
	for i := range chunks {
		c := &chunks[i]
		if c.End > connect.MaxRankedOffset {
			return connect.Lasting(fmt.Errorf("topic %s, partition %d has offsets beyond %d, which cannot be ranked", c.Topic, c.Partition, connect.MaxRankedOffset))
		}
		c.EndAt(o.until[c.TopicPartition])
		o.dropUnselected(c)
	}
	if len(o.gates.byTopic) == 0 {
		return nil
	}
	byTopic := make(map[string][]*kafka.Chunk)
	for i := range chunks {
		byTopic[chunks[i].Topic] = append(byTopic[chunks[i].Topic], &chunks[i])
	}
	for topic, of := range byTopic {
		switch err := o.gates.byTopic[topic].Sift(ctx, of); {
		case errors.Is(err, order.ErrGrown):
			return session.ErrRebalance
		case errors.Is(err, order.ErrMisplaced), errors.Is(err, order.ErrTangled):
			o.Log.Warn("the order of a topic's keys has to be planned anew", "topic", topic, "reason", err)
			return o.askForPlan(ctx, of[0].TopicPartition, errors.Is(err, order.ErrTangled))
		case errors.Is(err, order.ErrUnprovable):
			return connect.Lasting(fmt.Errorf("topic %s: %w", topic, err))
		case err != nil:
			return err
		}
	}
	return nil
}

// Reached notes the partitions that have come to their limit.
func (o *owner) Reached(reached kafka.Offsets) {
	for p := range o.gates.short {
		if offset, moved := reached[p]; moved && offset >= o.until[p] {
			if delete(o.gates.short, p); o.gates.limited.IsZero() {
				o.gates.limited = time.Now()
			}
		}
	}
}

// Poll has positions committed that others wait for, and ends a session that has reached its limits.
func (o *owner) Poll(reached kafka.Offsets) (commit bool, _ error) {
	g := &o.gates
	for p, offset := range reached {
		if gate := g.byTopic[p.Topic]; gate != nil && gate.Awaits(int(p.Partition), offset) {
			commit = true
		}
		commit = o.completesSelection(p, offset) || commit
	}
	if !g.limited.IsZero() && (len(g.short) == 0 || time.Since(g.limited) > limitWait) {
		return commit, session.ErrAgain
	}
	return commit, nil
}
