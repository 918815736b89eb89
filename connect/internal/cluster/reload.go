package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// settleTime is how long a new value must stay the same, since a file may have been read half-written.
const settleTime = time.Second

var errUnsettled = errors.New("a provider has another value each time that it is asked; if it always does, set config.action.reload=none")

// reloadOnChange restarts the run, failed or not, once its providers have other values than it was given.
// While one of them fails, the run goes on: its successor could not start.
func (r *run) reloadOnChange(ctx context.Context, given catalog.Readings) {
	n, log := r.node, r.log()
	interval := n.Options.reloadInterval
	// soon is the pause before a second look. It grows while a provider fails, or has another value each time.
	first := min(settleTime, interval)
	last, soon, trouble := given, first, ""
	for {
		// All runs ask at the same moments, so that they share their calls.
		pause, expiry := time.Until(time.Now().Truncate(interval).Add(interval)), given.Expiry()
		if !last.Equal(given) {
			pause = soon
		}
		if !expiry.IsZero() {
			pause = min(pause, max(time.Until(expiry), soon))
		}
		if retry.Sleep(ctx, pause) != nil {
			return
		}

		fresh, err := n.rereader.Reread(ctx, n.Defaults.Providers, given)
		switch expired := !expiry.IsZero() && !time.Now().Before(expiry); {
		case ctx.Err() != nil:
			return
		case err != nil:
			last = given
		case fresh.Equal(given):
			given, last, soon, trouble = fresh, fresh, first, ""
		case expired || fresh.Equal(last):
			log.Info("restarting, since a config provider has a new value")
			n.supervisor.restartRun(r)
			return
		case last.Equal(given):
			last, soon = fresh, first
		default:
			last, err = fresh, errUnsettled
		}
		if err != nil {
			if err.Error() != trouble {
				log.Warn("keeping the values that config providers gave earlier", "reason", err)
			}
			soon, trouble = min(2*soon, interval), err.Error()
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
