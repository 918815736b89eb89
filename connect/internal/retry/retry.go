// Package retry waits out outages, the same way everywhere in the runtime.
package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/lockstep/lockstep/connect/internal/watch"
)

const (
	// Most faults are a leader election or a stale connection, and not worth a line.
	quietPeriod = time.Second
	// The line does not wait for an attempt that is this far off.
	longPause   = 3 * time.Second
	logInterval = 30 * time.Second
)

// Policy says how long to pause between attempts.
type Policy struct {
	First, Longest time.Duration
}

// Outage paces the attempts at one operation, and reports on it without
// flooding the log. It is for one goroutine.
type Outage struct {
	log     *slog.Logger
	what    string
	backoff backoff.ExponentialBackOff

	began, logged time.Time
	wait          *watch.Wait
}

// Outage returns the state for one operation. What completes "cannot ...".
func (p Policy) Outage(log *slog.Logger, what string) *Outage {
	return &Outage{log: log, what: what, backoff: backoff.ExponentialBackOff{
		InitialInterval:     p.First,
		MaxInterval:         max(p.First, p.Longest),
		Multiplier:          2,
		RandomizationFactor: 0.2,
	}}
}

// Failed notes a failed attempt, and returns the pause before the next.
func (o *Outage) Failed(ctx context.Context, cause error) time.Duration {
	now := time.Now()
	if o.began.IsZero() {
		o.began, o.wait = now, watch.Outage(ctx, o.what, cause)
		o.backoff.Reset()
	} else {
		o.wait.FailedAgain(cause)
	}
	pause := o.backoff.NextBackOff()
	if (now.Sub(o.began) >= quietPeriod || pause >= longPause) && now.Sub(o.logged) >= logInterval {
		o.logged = now
		o.log.Warn("cannot "+o.what+"; still trying", "since", o.began, "error", cause)
		o.wait.Announce()
	}
	return pause
}

// Wait notes a failed attempt, and returns when the next is due or ctx ends.
func (o *Outage) Wait(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return Sleep(ctx, o.Failed(ctx, cause))
}

// Lasted returns the time since the first failure, or zero before it.
func (o *Outage) Lasted() time.Duration {
	if o.began.IsZero() {
		return 0
	}
	return time.Since(o.began)
}

// End notes a success.
func (o *Outage) End() {
	if !o.logged.IsZero() {
		o.log.Info("able to "+o.what+" again", "after", o.Lasted().Round(time.Millisecond))
	}
	o.Abandon()
}

// Abandon notes that no attempt follows.
func (o *Outage) Abandon() {
	o.wait.End()
	o.began, o.logged, o.wait = time.Time{}, time.Time{}, nil
}

// Do calls attempt until it succeeds, its error is not passing, or ctx ends.
func Do[T any](ctx context.Context, o *Outage, passing func(error) bool, attempt func() (T, error)) (T, error) {
	defer o.Abandon()
	for {
		result, err := attempt()
		if err == nil {
			o.End()
			return result, nil
		}
		if !passing(err) {
			return result, err
		}
		if err := o.Wait(ctx, err); err != nil {
			return result, err
		}
	}
}
