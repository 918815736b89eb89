package catalog

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/expiring"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

const (
	keyReload     = "config.action.reload"
	reloadNone    = "none"
	reloadRestart = "restart"
)

func defineReload(def *connect.ConfigDef) {
	connect.Enum(def, new(string), keyReload, "What happens when a config provider has a new value for one of the placeholders.",
		reloadNone, reloadRestart).Default(reloadRestart)
}

// Readings is what providers have answered for the placeholders of one config.
type Readings struct{ answers map[source]answer }

// toReload returns the readings whose change restarts a config's connector and tasks.
func toReload(answers map[source]answer, props map[string]string) Readings {
	if strings.EqualFold(strings.TrimSpace(props[keyReload]), reloadNone) {
		return Readings{}
	}
	return Readings{answers}
}

// Empty reports whether there is nothing to read again.
func (r Readings) Empty() bool { return len(r.answers) == 0 }

// Expiry returns when the first of the values is due to be replaced, or zero.
func (r Readings) Expiry() (first time.Time) {
	for _, a := range r.answers {
		first = expiring.Earlier(first, a.expiry)
	}
	return first
}

// Equal reports whether two readings have the same values, and the same providers have failed.
func (r Readings) Equal(other Readings) bool {
	return maps.EqualFunc(r.answers, other.answers, func(a, b answer) bool {
		return (a.err == nil) == (b.err == nil) && maps.Equal(a.values, b.values)
	})
}

// Rereader asks providers again. Those who want the same at the same time share one call.
type Rereader struct{ calls singleflight.Group }

// Reread returns today's answers in place of earlier ones. It fails if a provider does, or has lost a key.
func (r *Rereader) Reread(ctx context.Context, providers Providers, earlier Readings) (Readings, error) {
	calls := make(map[source]<-chan singleflight.Result, len(earlier.answers))
	fresh := Readings{maps.Clone(earlier.answers)}
	for from, was := range earlier.answers {
		// Java asks only when a lifetime ends, so its providers may make a new login at each call.
		if _, inJava := providers[from.alias].(javahost.Provider); inJava && was.stands() {
			continue
		}
		calls[from] = r.calls.DoChan(fmt.Sprintf("%q %q", from, was.keys), func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), providerTimeout)
			defer cancel()
			return guard.Call(ctx, time.Second, func() (answer, error) { return providers.get(ctx, from, was.keys), nil })
		})
	}
	for from, call := range calls {
		select {
		case <-ctx.Done():
			return Readings{}, ctx.Err()
		case result := <-call:
			if result.Err != nil {
				return Readings{}, providerFailed(from, result.Err)
			}
			fresh.answers[from], _ = result.Val.(answer)
		}
		if err := fresh.answers[from].covers(earlier.answers[from], from); err != nil {
			return Readings{}, err
		}
	}
	return fresh, nil
}

func (a answer) stands() bool {
	return a.err == nil && (a.expiry.IsZero() || time.Now().Before(a.expiry))
}

func (a answer) covers(earlier answer, from source) error {
	if a.err != nil {
		return a.err
	}
	for _, key := range a.keys {
		_, had := earlier.values[key]
		if _, has := a.values[key]; had && !has {
			return fmt.Errorf("the config provider %s no longer has the key %s under %q", from.alias, key, from.path)
		}
	}
	return nil
}
