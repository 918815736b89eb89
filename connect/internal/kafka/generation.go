package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lockstep/lockstep/connect/internal/retry"
)

// Generation is a member's term in a group, from one rebalance to the next.
// Its ID and its assignment never change apart.
type Generation struct {
	*lease
	ID         int32
	Assignment []byte

	member   *Member
	memberID string
	streak   *streak

	rebalancing    chan struct{}
	startRebalance func()
}

func newGeneration(m *Member, id int32, assignment []byte, synced time.Time) *Generation {
	g := &Generation{
		lease: newLease(m.config, synced), ID: id, Assignment: assignment,
		member: m, memberID: m.id, streak: m.streak, rebalancing: make(chan struct{}),
	}
	g.startRebalance = sync.OnceFunc(func() { close(g.rebalancing) })
	return g
}

// Rebalancing is closed when the member should join again. Until the next generation begins, it may still commit.
func (g *Generation) Rebalancing() <-chan struct{} { return g.rebalancing }

// Heartbeat keeps the member in the group until ctx ends or it is [ErrFenced].
func (g *Generation) Heartbeat(ctx context.Context) error {
	for {
		sent, _ := g.lastRenewal()
		if err := retry.Sleep(ctx, time.Until(sent.Add(g.config.HeartbeatInterval))); err != nil {
			return err
		}
		if err := g.beat(ctx); err != nil {
			return err
		}
	}
}

// beat has one heartbeat answered.
func (g *Generation) beat(ctx context.Context) error {
	m := g.member
	req := &sarama.HeartbeatRequest{Version: 3, GroupId: m.config.ID, GenerationId: g.ID, MemberId: g.memberID, GroupInstanceId: m.config.instance()}
	sent, err := m.reach(ctx, func(ctx context.Context) error {
		return askCoordinator(ctx, m, (*sarama.Broker).Heartbeat, req, func(res *sarama.HeartbeatResponse) error {
			if res.Err == sarama.ErrRebalanceInProgress {
				g.startRebalance()
				return nil
			}
			return fencedOr(brokerError(res.Err))
		})
	})
	if err == nil {
		g.renew(sent)
	}
	return err
}

// reach repeats a heartbeat through an outage, and returns when the one that got an answer was sent.
func (m *Member) reach(ctx context.Context, heartbeat func(context.Context) error) (time.Time, error) {
	return persist(ctx, m.client, "reach the coordinator of group "+m.config.ID, func() (time.Time, error) {
		// A coordinator that went silent must be given up while there is time to find the next.
		ctx, cancel := context.WithTimeout(ctx, m.config.SessionTimeout/2)
		defer cancel()
		sent := time.Now()
		return sent, heartbeat(ctx)
	})
}

// MemberID returns the ID under which the member is in this generation.
func (g *Generation) MemberID() string { return g.memberID }

// fencedOr turns the coordinator's ways of disowning a member into [ErrFenced].
func fencedOr(err error) error {
	for _, code := range []error{
		kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.GroupIDNotFound,
	} {
		if errors.Is(err, code) {
			return fmt.Errorf("%w: %w", ErrFenced, err)
		}
	}
	// To join again would shut the other out, which would do the same.
	if errors.Is(err, kerr.FencedInstanceID) || errors.Is(err, kerr.UnreleasedInstanceID) {
		return fmt.Errorf("another consumer has this one's %s: %w", keyInstance, err)
	}
	return err
}
