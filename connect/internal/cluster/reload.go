package cluster

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
)

// settleTime is how long a new value must stay the same, since a file may have been read half-written.
const settleTime = time.Second

// reloadOnChange restarts the run, failed or not, once its providers have other values than it was given.
// While one of them fails, the run goes on: its successor could not start.
func (r *run) reloadOnChange(ctx context.Context, given catalog.Readings) {
	n, log := r.node, r.log()
	interval := n.Options.reloadInterval
	settle := min(settleTime, interval)
	last, leastPause, trouble := given, settle, ""
	for {
		// All runs ask at the same moments, so that they share their calls.
		pause := time.Until(time.Now().Truncate(interval).Add(interval))
		expiry := last.Expiry()
		if !last.Equal(given) {
			pause = settle
		} else if !expiry.IsZero() {
			pause = min(pause, max(time.Until(expiry), leastPause))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}

		fresh, err := n.rereader.Reread(ctx, n.Defaults.Providers, given)
		switch expired := !expiry.IsZero() && !time.Now().Before(expiry); {
		case ctx.Err() != nil:
			return
		case err != nil:
			if err.Error() != trouble {
				log.Warn("keeping the values that config providers gave earlier", "reason", err)
			}
			last, leastPause, trouble = given, min(2*leastPause, interval), err.Error()
		case fresh.Equal(given):
			given, last, leastPause, trouble = fresh, fresh, settle, ""
		case expired || fresh.Equal(last):
			log.Info("restarting, since a config provider has a new value")
			n.supervisor.restartRun(r)
			return
		default:
			last = fresh
		}
	}
}

func (s *supervisor) restartRun(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.slot.run == r && r.endedAt.IsZero() {
		r.slot.restart()
	}
}
