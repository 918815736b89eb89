package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	pollInterval = 250 * time.Millisecond
	// steadyFor is how long a state must last to be believed, since a task that cannot work is often RUNNING for a moment.
	steadyFor = 2 * time.Second
	// javaSteadyFor is longer, because Java does not say whether a state is from before a change.
	javaSteadyFor = 5 * time.Second
)

// AnyState is for [Cluster.Await]: whichever of running, paused and stopped a connector is meant to be in.
const AnyState State = ""

// Await returns the named connectors once they and their tasks are in a state, or have failed. It gives an error for
// a failure, and if patience ends first. Progress is told how many have arrived.
func (c *Cluster) Await(ctx context.Context, names []string, want State, patience time.Duration, progress func(done int64)) ([]Connector, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	steady := javaSteadyFor
	if c.Lockstep {
		steady = steadyFor
	}
	var last standing
	var since time.Time
	for tick := time.Tick(pollInterval); ; {
		all, err := c.Connectors(waiting)
		now := standingOf(all, names, want)
		if err != nil {
			now = standing{connectors: last.connectors, pending: []error{err}} // A worker that restarts is waited for too.
		}
		if waiting.Err() == nil || since.IsZero() {
			if now.String() != last.String() || since.IsZero() {
				since = time.Now()
			}
			last = now
		}
		if progress(int64(len(names) - len(last.pending))); len(last.pending) == 0 && time.Since(since) >= steady {
			return last.connectors, errors.Join(last.failures...)
		}
		select {
		case <-tick:
		case <-waiting.Done():
			if ctx.Err() != nil {
				return last.connectors, ctx.Err()
			}
			if len(last.pending) > 0 {
				last.failures = append(last.failures, fmt.Errorf("the change is made, but after %v, %w", patience, errors.Join(last.pending...)))
			}
			return last.connectors, errors.Join(last.failures...)
		}
	}
}

// standing is how some connectors are doing at one moment.
type standing struct {
	connectors []Connector
	// Each has at most one error for a connector.
	pending, failures []error
}

func (s standing) String() string { return fmt.Sprint(s.pending, s.failures) }

func standingOf(all []Connector, names []string, want State) standing {
	s := standing{connectors: []Connector{}}
	for _, name := range names {
		i := slices.IndexFunc(all, func(c Connector) bool { return c.Name == name })
		if i < 0 {
			s.pending = append(s.pending, errors.New(name+" has no status"))
			continue
		}
		s.connectors = append(s.connectors, all[i])
		if failed, err := all[i].shortfall(want); failed {
			s.failures = append(s.failures, err)
		} else if err != nil {
			s.pending = append(s.pending, err)
		}
	}
	return s
}

// shortfall returns why a connector is not in a state, and whether that is because it has failed.
func (c *Connector) shortfall(want State) (failed bool, _ error) {
	if want == AnyState {
		if want = Running; c.State == Paused || c.State == Stopped {
			want = c.State
		}
	}
	if failed, err := c.Unit.shortfall(c.Name, want); err != nil {
		return failed, err
	}
	switch {
	case want == Stopped && len(c.Tasks) > 0:
		return false, errors.New(c.Name + " still has tasks")
	case want == Running && len(c.Tasks) == 0:
		return false, errors.New(c.Name + " has no tasks")
	}
	var failure error
	for _, t := range c.Tasks {
		switch failed, err := t.shortfall(fmt.Sprintf("task %d of %s", t.ID, c.Name), want); {
		case failed && want == Paused: // It writes nothing, which is what was asked for.
		case failed:
			failure = cmp.Or(failure, err)
		case err != nil:
			return false, err
		}
	}
	return failure != nil, failure
}

func (u *Unit) shortfall(what string, want State) (failed bool, _ error) {
	switch {
	case u.Outdated:
		return false, errors.New(what + " has not taken up the change")
	case u.State == Failed:
		return true, fmt.Errorf("%s has failed: %s", what, Cause(u.Trace))
	case u.State != want:
		return false, fmt.Errorf("%s is %s", what, u.State)
	case u.Trace != "" && want == Running:
		return false, fmt.Errorf("%s is waiting: %s", what, Cause(u.Trace))
	}
	return false, nil
}

// Cause returns a trace without the lines of Java's stack.
func Cause(trace string) string {
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(trace), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "\tat ") || strings.HasPrefix(line, "\t... ")
	})
	return strings.Join(lines, "\n")
}
