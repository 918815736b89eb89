package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Generation is a member's term in a group, from one rebalance to the next.
// Its ID and its assignment never change apart.
type Generation struct {
	ID         int32
	Assignment []byte

	member   *Member
	memberID string

	rebalancing    chan struct{}
	startRebalance func()

	mu sync.Mutex
	// leaseEnd is the earliest moment at which the coordinator may evict this
	// member: a session timeout after the last answered heartbeat was sent.
	leaseEnd time.Time
	// renewed is closed and replaced whenever leaseEnd moves.
	renewed chan struct{}
}

func newGeneration(m *Member, id int32, assignment []byte, synced time.Time) *Generation {
	g := &Generation{
		ID: id, Assignment: assignment, member: m, memberID: m.id,
		rebalancing: make(chan struct{}),
		leaseEnd:    synced.Add(m.config.SessionTimeout),
		renewed:     make(chan struct{}),
	}
	g.startRebalance = sync.OnceFunc(func() { close(g.rebalancing) })
	return g
}

// Rebalancing is closed when the member should wind up its work and join
// again. Until it does, it may still commit.
func (g *Generation) Rebalancing() <-chan struct{} { return g.rebalancing }

// Heartbeat keeps the member in the group until ctx ends or it is [ErrFenced].
func (g *Generation) Heartbeat(ctx context.Context) error {
	m := g.member
	outage := outagePolicy.Outage(m.client.log, "reach the coordinator of group "+m.config.ID)
	g.mu.Lock()
	pause := time.Until(g.leaseEnd) - m.config.SessionTimeout + m.config.HeartbeatInterval
	g.mu.Unlock()
	for {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		switch err := g.beat(ctx); {
		case err == nil:
			outage.End()
			pause = m.config.HeartbeatInterval
		case isPassing(err):
			pause = outage.Failed(ctx, err)
		default:
			return fmt.Errorf("heartbeat in group %s: %w", m.config.ID, err)
		}
	}
}

// Confirm returns nil only if no later generation had begun when it was called.
func (g *Generation) Confirm(ctx context.Context) error {
	_, err := persist(ctx, g.member.client, "reach the coordinator of group "+g.member.config.ID, func() (struct{}, error) {
		return struct{}{}, g.beat(ctx)
	})
	return err
}

func (g *Generation) beat(ctx context.Context) error {
	m := g.member
	// A coordinator that went silent must be given up while there is time to find the next.
	ctx, cancel := context.WithTimeout(ctx, m.config.SessionTimeout/2)
	defer cancel()

	sent := time.Now()
	req := &sarama.HeartbeatRequest{Version: 3, GroupId: m.config.ID, GenerationId: g.ID, MemberId: g.memberID}
	err := askCoordinator(ctx, m, (*sarama.Broker).Heartbeat, req, func(res *sarama.HeartbeatResponse) error {
		if res.Err == sarama.ErrRebalanceInProgress {
			g.startRebalance()
			return nil
		}
		return fencedOr(brokerError(res.Err))
	})
	if err != nil {
		return err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if end := sent.Add(m.config.SessionTimeout); end.After(g.leaseEnd) {
		g.leaseEnd = end
	}
	close(g.renewed)
	g.renewed = make(chan struct{})
	return nil
}

// HoldsLease reports whether the member's session cannot have expired.
func (g *Generation) HoldsLease() bool {
	held, _ := g.lease(g.member.config.SessionTimeout)
	return held
}

// LeaseLeft returns for how long [Generation.HoldsLease] stays true without another heartbeat.
func (g *Generation) LeaseLeft() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return max(time.Until(g.leaseEnd), 0)
}

// AwaitLease returns once [Generation.HoldsLease] is true. It is what keeps a
// process that was frozen or cut off from writing before it learns its fate.
func (g *Generation) AwaitLease(ctx context.Context) error {
	return g.awaitLease(ctx, g.member.config.SessionTimeout)
}

// lease reports whether the last answered heartbeat was sent less than length ago.
func (g *Generation) lease(length time.Duration) (held bool, renewed <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.leaseEnd) > g.member.config.SessionTimeout-length, g.renewed
}

func (g *Generation) awaitLease(ctx context.Context, length time.Duration) error {
	for {
		held, renewed := g.lease(length)
		if held {
			return nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// AwaitLapse returns once [Generation.HoldsLease] is false.
func (g *Generation) AwaitLapse(ctx context.Context) error {
	return awaitMoment(ctx, func() time.Time {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.leaseEnd
	})
}

// MemberID returns the ID under which the member is in this generation.
func (g *Generation) MemberID() string { return g.memberID }

// fencedOr turns the coordinator's ways of disowning a member into [ErrFenced].
func fencedOr(err error) error {
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("%w: %w", ErrFenced, err)
	}
	return err
}
