package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// briefly is the longest that a worker holds up a rebalance for any one thing.
const briefly = time.Second

// membership is this worker's place in its group. It never waits long for a task or
// for the config topic, so neither can stall a rebalance. One goroutine uses it.
type membership struct {
	node   *Node
	member *kafka.Member
	// id is the one under which the worker was granted what it runs.
	id string
	// led is the last round that this worker led.
	led ledRound
	// stopWorking has the node wind up, and then end the membership.
	stopWorking func(cause error)
}

// run stays in the group until ctx ends.
func (m *membership) run(ctx context.Context) error {
	n := m.node
	protocol := kafka.Protocol{Type: rebalance.ProtocolType, Offers: m.offers, Assign: m.assign}
	// A generation's heartbeats go on until the next has begun, so a long rebalance costs no lease.
	stopBeating := func() {}
	defer func() { stopBeating() }()
	for {
		n.chronicle.beginRebalance()
		generation, err := m.member.Join(ctx, protocol)
		if errors.Is(err, kafka.ErrForeignGroup) {
			return fmt.Errorf("%w: consumers, or workers with connect.protocol=eager; stop them, or choose another group.id", err)
		}
		if err != nil {
			return err
		}
		t, err := m.termOf(generation)
		if err == nil {
			t.besideJava, err = m.seesJava(ctx, t)
		}
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			continue // What was granted and is not claimed is granted again.
		} else if err != nil {
			return err
		}
		stopBeating()
		m.id = generation.MemberID()
		n.chronicle.endRebalance()
		n.begin(t)
		n.Log.Debug("rebalanced", "generation", t.generation, "leader", t.LeaderURL, "granted", t.Granted, "revoked", t.Revoked, "delay", t.Delay)

		var expelled <-chan error
		expelled, stopBeating = m.beat(ctx, generation)
		if err := m.serve(ctx, t, generation, expelled); err != nil {
			return err
		}
		n.handOver(ctx)
		if err := m.holdIfOffsetsAreLost(ctx); err != nil {
			return err
		}
	}
}

// holdIfOffsetsAreLost keeps the group waiting until this worker has stored its stops.
// A source could otherwise go to a worker that has never seen what is lost.
func (m *membership) holdIfOffsetsAreLost(ctx context.Context) error {
	if !m.node.Defaults.Sources.Fences() {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, briefly)
	defer cancel()
	if err := m.node.store.Offsets.Verify(asking); errors.Is(err, kafka.ErrTruncated) {
		m.stopWorking(err)
		<-ctx.Done()
	}
	return ctx.Err()
}

func (m *membership) offers(memberID string) []kafka.Offer {
	n := m.node
	if memberID != m.id {
		n.supervisor.forfeit("the group went on without this worker")
	}
	claim := rebalance.Claim{URL: n.URL, ConfigOffset: n.store.Configs.Position().Agreed, Units: n.supervisor.claims(), Plugins: n.plugins()}
	n.claimedUnlisted.Store(claim.Plugins.Host == rebalance.Unlisted)
	var offers []kafka.Offer
	for _, protocol := range n.Options.protocols() {
		offers = append(offers, kafka.Offer{Name: string(protocol), Metadata: claim.Encode(protocol)})
	}
	return offers
}

func (m *membership) termOf(generation *kafka.Generation) (*term, error) {
	verdict, err := rebalance.DecodeVerdict(generation.Assignment)
	if err != nil {
		return nil, fmt.Errorf("read the assignment in group %s: %w", m.node.Group.ID, err)
	}
	t := &term{Verdict: verdict, generation: generation.ID, leaseLeft: generation.LeaseLeft, leads: verdict.LeaderID == generation.MemberID()}
	if t.leads {
		t.plan, t.javaURL = m.led.plan, m.led.javaURL
		return t, nil
	}
	m.led = ledRound{}
	if isJava(verdict.LeaderID) {
		t.javaURL = verdict.LeaderURL
	}
	return t, nil
}

// beat keeps up a generation's lease until stop is called, and stops all units if it lapses.
func (m *membership) beat(ctx context.Context, generation *kafka.Generation) (failure <-chan error, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	failed := make(chan error, 2)
	var helpers sync.WaitGroup
	helpers.Go(func() { failed <- generation.Heartbeat(ctx) })
	helpers.Go(func() {
		if generation.AwaitLapse(ctx) == nil {
			m.node.supervisor.forfeit("this worker has been out of touch with its group for session.timeout.ms")
			failed <- kafka.ErrFenced
		}
	})
	return failed, func() {
		cancel()
		helpers.Wait()
	}
}

// serve returns nil when it is time to join again.
func (m *membership) serve(ctx context.Context, t *term, generation *kafka.Generation, expelled <-chan error) error {
	n := m.node
	var due <-chan time.Time
	switch {
	case t.LeaderBehind:
		due = time.After(leasePoll)
	case t.Delay > 0:
		due = time.After(t.Delay)
	}
	changedOver := make(chan struct{})
	if t.leads && t.besideJava && !m.led.javaMayWork {
		waiting, cancel := context.WithCancel(ctx)
		var waiter sync.WaitGroup
		defer waiter.Wait()
		defer cancel()
		waiter.Go(func() {
			if n.awaitChangeover(waiting) == nil {
				close(changedOver)
			}
		})
	}
	// Every worker sees the change for itself, and so none waits for a heartbeat to hear of it.
	for t.LeaderBehind || !n.outdatedTerm(t) {
		select {
		case <-n.configChanged:
			continue
		case <-generation.Rebalancing():
		case <-n.supervisor.released:
		case <-due:
		case <-changedOver:
			m.led.javaMayWork = true
		case err := <-expelled:
			if !errors.Is(err, kafka.ErrFenced) {
				return err
			}
			n.supervisor.forfeit("the group went on without this worker")
		case <-ctx.Done():
		}
		break
	}
	return ctx.Err()
}

// handOver gives units that are stopping a moment to do so, which usually saves a
// round, and has their last statuses written before their next owners' first.
func (n *Node) handOver(ctx context.Context) {
	n.supervisor.awaitWindUps(ctx)
	ctx, cancel := context.WithTimeout(ctx, briefly)
	defer cancel()
	_ = n.store.Statuses.Flush(ctx) // A status that comes late is put right by the unit's owner.
}
