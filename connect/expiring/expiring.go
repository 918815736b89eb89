// Package expiring is for config providers whose values have a lifetime.
package expiring

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// Provider is a config provider that says when to ask it again. The worker asks
// every provider at intervals, and restarts what uses a value that has changed.
type Provider interface {
	connect.ConfigProvider
	// GetUntil is called in place of Get. It also returns when the values are due to be
	// replaced, which should be well before they stop working, or zero if they are not.
	GetUntil(ctx context.Context, path string, keys []string) (map[string]string, time.Time, error)
}

// Earlier returns the earlier of two times, of which zero is never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
