package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// tenure is a stretch of time in which the group gives none of a consumer's partitions to another
// before the consumer has given it up. It may span many generations. An [Assignment] lives within
// one tenure, and commits only under its ticket. That is the fence, under either group protocol.
type tenure struct {
	*lease
	// life ends with the tenure, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// hurried holds a signal while someone waits for a heartbeat.
	hurried chan struct{}

	// ticket is under the lock of the holdings.
	ticket ticket
}

// ticket is what the coordinator checks a commit by. Under the consumer protocol, the generation is the member's epoch.
type ticket struct {
	memberID   string
	generation int32
}

func newTenure(l *lease) *tenure {
	t := &tenure{lease: l, hurried: make(chan struct{}, 1)}
	t.life, t.end = context.WithCancelCause(context.Background())
	return t
}

func (t *tenure) hurry() {
	select {
	case t.hurried <- struct{}{}:
	default:
	}
}

// firstPause follows a change in the group. Another change is likely then, so heartbeats start close together.
const firstPause = 50 * time.Millisecond

// pause returns nil when the next heartbeat is due.
func (t *tenure) pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-t.hurried:
	case <-t.life.Done():
	case <-ctx.Done():
	}
	return cmp.Or(ctx.Err(), context.Cause(t.life))
}

// grant is what the group has last given a consumer.
type grant struct {
	tenure     *tenure
	partitions []connect.TopicPartition
	topics     TopicShapes
}

func (g *grant) equals(other *grant) bool {
	return other != nil && g.tenure == other.tenure && slices.Equal(g.partitions, other.partitions) && maps.Equal(g.topics, other.topics)
}

// holdings lies between a task and the goroutine that keeps it in its group. It does no I/O.
type holdings struct {
	mu sync.Mutex
	// changed is closed and replaced by each change.
	changed chan struct{}
	// granted is nil while the task has to wait for the group.
	granted *grant
	// held is what the task may be reading.
	held *Assignment
	// stale asks for the topics to be looked up again.
	stale bool
	// failure is why the consumer cannot stay in the group.
	failure error
}

func newHoldings() *holdings { return &holdings{changed: make(chan struct{})} }

// change calls f with the lock held. It tells the task to wind up if what it holds is no longer what it is granted.
func (h *holdings) change(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f(); h.held != nil && !h.held.grant.equals(h.granted) {
		h.held.supersede()
	}
	close(h.changed)
	h.changed = make(chan struct{})
}

// await returns nil once ready, which is called with the lock held, returns true.
func (h *holdings) await(ctx context.Context, ready func() bool) error {
	for {
		h.mu.Lock()
		done, changed := ready(), h.changed
		h.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// release says that the task has stopped reading. If nobody told it to, it has found that the topics have changed.
func (h *holdings) release() {
	h.change(func() {
		if h.held == nil {
			return
		}
		if !h.held.superseded {
			h.granted, h.stale = nil, true
		}
		h.held.hurry()
		h.held = nil
	})
}

// take waits for a grant, and has the task hold it.
func (h *holdings) take(ctx context.Context, c *Consumer) (a *Assignment, _ error) {
	var failure error
	err := h.await(ctx, func() bool {
		if failure = h.failure; failure == nil && h.granted != nil {
			a = newAssignment(c, h.granted)
			h.held = a
		}
		return failure != nil || a != nil
	})
	return a, cmp.Or(err, failure)
}

// give passes on what the group has granted under a ticket, unless the tenure is over.
func (h *holdings) give(g *grant, t ticket) {
	slices.SortFunc(g.partitions, func(a, b connect.TopicPartition) int { return NameOf(&a).Compare(NameOf(&b)) })
	h.change(func() {
		if g.tenure.life.Err() == nil {
			h.granted, g.tenure.ticket = g, t
		}
	})
}

// lose ends a tenure at once. The task can commit nothing more.
func (h *holdings) lose(t *tenure, cause error) {
	h.change(func() {
		if t.end(cause); h.granted != nil && h.granted.tenure == t {
			h.granted = nil
		}
	})
}

// recall has the task wind up, and waits until it has.
func (h *holdings) recall(ctx context.Context) error {
	h.change(func() { h.granted = nil })
	return h.await(ctx, func() bool { return h.held == nil })
}

// awaitWindUp returns nil once the task reads nothing that it was told to stop reading.
func (h *holdings) awaitWindUp(ctx context.Context) error {
	return h.await(ctx, func() bool { return h.held == nil || !h.held.superseded })
}

// claims returns the partitions that the task may be reading, or may begin to at any moment.
func (h *holdings) claims() (claimed []connect.TopicPartition) {
	h.mu.Lock()
	defer h.mu.Unlock()
	set := make(map[connect.TopicPartition]bool)
	add := func(g *grant) {
		for _, p := range g.partitions {
			if !set[p] && g.tenure.life.Err() == nil {
				set[p], claimed = true, append(claimed, p)
			}
		}
	}
	if h.granted != nil {
		add(h.granted)
	}
	if h.held != nil {
		add(h.held.grant)
	}
	return claimed
}

// refresh asks for the topics to be looked up again. The task reads on meanwhile.
func (h *holdings) refresh(t *tenure) {
	h.change(func() { h.stale = true })
	t.hurry()
}

// takeStale reports whether the topics are to be looked up again, which the caller then does.
func (h *holdings) takeStale() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	stale := h.stale
	h.stale = false
	return stale
}

// ticketOf returns what an assignment may commit under now.
func (h *holdings) ticketOf(a *Assignment) (ticket, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := context.Cause(a.life); err != nil || h.held != a {
		return ticket{}, cmp.Or(err, ErrFenced)
	}
	return a.ticket, nil
}
