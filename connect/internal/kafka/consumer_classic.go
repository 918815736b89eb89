package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
)

// classicSeat keeps a consumer in its group on the classic protocol, in the encoding of Java's consumer.
//
// Under the cooperative assignor it joins while the task reads on, and claims what that may be reading. The
// leader gives a claimed partition to nobody else. If one is to move, the task gives it up, and a second round hands it out.
// Under any other assignor the task winds up before the consumer joins, and a tenure is one generation.
type classicSeat struct {
	*Consumer
	// generation and tenure are nil until the first join.
	generation *Generation
	tenure     *tenure
	// previous is the last assignment, which a sticky assignor tries to keep.
	previous kmsg.StickyMemberMetadata

	// joining is set while a refused heartbeat may only mean that the next generation has begun.
	joining     atomic.Bool
	stopBeating func()
}

func (s *classicSeat) keep(ctx context.Context) error {
	s.stopBeating = func() {}
	defer func() { s.stopBeating() }()
	for {
		if err := s.prepare(ctx); err != nil {
			return err
		}
		owes, err := s.join(ctx)
		if err == nil && !owes {
			err = s.awaitRebalance(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// prepare returns nil once the task reads only what the next generation will leave to it, or take only with its consent.
func (s *classicSeat) prepare(ctx context.Context) error {
	if s.tenure == nil {
		return nil
	}
	if streak := s.generation.streak; s.tenure.life.Err() == nil && !s.config.Eager && streak.offer == string(CooperativeSticky) && !streak.leaderless {
		return s.holdings.awaitWindUp(ctx)
	}
	err := s.holdings.recall(ctx)
	s.holdings.lose(s.tenure, ErrFenced)
	return err
}

// join enters the next generation, and reports whether another must follow at once.
func (s *classicSeat) join(ctx context.Context) (owes bool, _ error) {
	s.holdings.takeStale()
	basis, err := s.subscribedTopics(ctx)
	if err != nil {
		return false, err
	}
	s.joining.Store(true)
	var said stance
	generation, err := s.Join(ctx, Protocol{
		Type: "consumer",
		Offers: func(memberID string) []Offer {
			if s.tenure != nil && s.generation.memberID != memberID {
				s.holdings.lose(s.tenure, ErrFenced)
			}
			said = stance{topics: basis, previous: s.previous, claims: s.holdings.claims(), nameless: memberID == ""}
			return said.offers(s.config.Assignors)
		},
		Assign: func(ctx context.Context, e Election) (map[string][]byte, error) { return s.assign(ctx, e, basis) },
	})
	if err != nil {
		return false, fencedOr(err)
	}
	partitions, err := s.read(generation, basis)
	if err != nil {
		return false, err
	}
	s.enter(generation)
	// A static member may have been let into its predecessor's generation, with partitions that were dealt for other topics.
	if said.nameless {
		return true, nil
	}
	s.holdings.give(&grant{s.tenure, partitions, basis}, ticket{generation.memberID, generation.ID})
	s.beat(ctx)
	kept := make(map[PartitionName]bool, len(partitions))
	for _, p := range partitions {
		kept[NameOf(&p)] = true
	}
	return slices.ContainsFunc(said.claims, func(p connect.TopicPartition) bool { return !kept[NameOf(&p)] }), nil
}

// enter has the tenure go on in a new generation, or begins another.
func (s *classicSeat) enter(g *Generation) {
	s.stopBeating()
	s.joining.Store(false)
	if s.tenure != nil && g.streak != s.generation.streak {
		s.holdings.lose(s.tenure, ErrFenced)
	}
	if s.tenure == nil || s.tenure.life.Err() != nil {
		s.tenure = newTenure(g.lease)
	}
	s.generation, g.lease = g, s.tenure.lease
}

// beat starts the generation's heartbeats. The first is sent at once, since the task may have waited for one during the join.
func (s *classicSeat) beat(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	g, t := s.generation, s.tenure
	beating.Go(func() {
		for pause := firstPause; ; pause = min(2*pause, t.config.HeartbeatInterval) {
			err := g.beat(ctx)
			if err == nil {
				err = t.pause(ctx, min(pause, t.config.HeartbeatInterval))
			}
			if ctx.Err() != nil || (s.joining.Load() && errors.Is(err, ErrFenced)) {
				return
			} else if err != nil {
				s.holdings.lose(t, err)
				return
			}
		}
	})
	s.stopBeating = func() {
		cancel()
		beating.Wait()
	}
}

func (s *classicSeat) awaitRebalance(ctx context.Context) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	g, h := s.generation, s.holdings
	go func() {
		if h.await(waiting, func() bool { return h.stale }) == nil {
			g.startRebalance()
		}
	}()
	select {
	case <-g.rebalancing:
	case <-s.tenure.life.Done():
	case <-ctx.Done():
	}
	if cause := context.Cause(s.tenure.life); !errors.Is(cause, ErrFenced) {
		return cmp.Or(ctx.Err(), cause)
	}
	return ctx.Err()
}

func (s *classicSeat) read(g *Generation, basis TopicShapes) (partitions []connect.TopicPartition, _ error) {
	var assigned kmsg.ConsumerMemberAssignment
	if len(g.Assignment) > 0 {
		if err := assigned.ReadFrom(g.Assignment); err != nil {
			return nil, fmt.Errorf("read the assignment in group %s: %w", s.config.Group.ID, err)
		}
	}
	s.previous = kmsg.StickyMemberMetadata{Generation: g.ID}
	for _, t := range assigned.Topics {
		s.previous.CurrentAssignment = append(s.previous.CurrentAssignment, kmsg.StickyMemberMetadataCurrentAssignment(t))
		for _, partition := range t.Partitions {
			partitions = append(partitions, connect.TopicPartition{Topic: t.Topic, TopicID: basis[t.Topic].ID, Partition: partition})
		}
	}
	return partitions, nil
}

func (s *classicSeat) assign(ctx context.Context, e Election, basis TopicShapes) (map[string][]byte, error) {
	members, err := subscribersOf(e)
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int)
	for _, m := range members {
		for topic := range m.topics {
			counts[topic] = 0
		}
	}
	if len(counts) > 0 {
		l, err := s.client.layout(ctx, metadataQuery{topics: slices.Collect(maps.Keys(counts))})
		if err != nil {
			return nil, err
		}
		for topic := range counts {
			// A broker that lags must not hide what the basis has, or nobody would notice a change later.
			counts[topic] = max(len(l.topics[topic].leaders), basis[topic].Partitions)
		}
	}

	if err := Assignor(e.Offer).share(members, counts); err != nil {
		return nil, err
	}
	assignments := make(map[string][]byte, len(members))
	for _, m := range members {
		assignments[m.id] = m.assignment()
	}
	return assignments, nil
}
