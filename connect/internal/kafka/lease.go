package kafka

import (
	"context"
	"sync"
	"time"
)

// lease is what keeps a process that was frozen or cut off from writing before it learns
// its fate. It counts from the sending of the last request that the coordinator has answered.
type lease struct {
	config GroupConfig

	mu   sync.Mutex
	sent time.Time
	// renewed is closed and replaced by each answer.
	renewed chan struct{}
}

func newLease(config GroupConfig, sent time.Time) *lease {
	return &lease{config: config, sent: sent, renewed: make(chan struct{})}
}

func (l *lease) renew(sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent.After(l.sent) {
		l.sent = sent
	}
	close(l.renewed)
	l.renewed = make(chan struct{})
}

func (l *lease) lastRenewal() (sent time.Time, renewed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sent, l.renewed
}

// end returns the earliest moment at which the coordinator may evict the member.
func (l *lease) end() time.Time {
	sent, _ := l.lastRenewal()
	return sent.Add(l.config.SessionTimeout)
}

// HoldsLease reports whether the member's session cannot have expired.
func (l *lease) HoldsLease() bool { return l.LeaseLeft() > 0 }

// LeaseLeft returns for how long HoldsLease stays true without another heartbeat.
func (l *lease) LeaseLeft() time.Duration { return max(time.Until(l.end()), 0) }

// AwaitLease returns once HoldsLease is true.
func (l *lease) AwaitLease(ctx context.Context) error { return l.await(ctx, l.config.SessionTimeout) }

// AwaitLapse returns once HoldsLease is false.
func (l *lease) AwaitLapse(ctx context.Context) error { return awaitMoment(ctx, l.end) }

// ShortLease is for writes that a successor has to wait out, and so cannot last a whole
// session timeout. It ends no later than this long after the member has lost its place.
func (l *lease) ShortLease() time.Duration {
	return min(l.config.SessionTimeout, 3*l.config.HeartbeatInterval)
}

// HoldsShortLease reports whether the ShortLease is running.
func (l *lease) HoldsShortLease() bool {
	sent, _ := l.lastRenewal()
	return time.Since(sent) < l.ShortLease()
}

// AwaitShortLease returns once HoldsShortLease is true.
func (l *lease) AwaitShortLease(ctx context.Context) error { return l.await(ctx, l.ShortLease()) }

func (l *lease) await(ctx context.Context, length time.Duration) error {
	for {
		sent, renewed := l.lastRenewal()
		if time.Since(sent) < length {
			return nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
