package javahost

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect/expiring"
)

// longestLifetime keeps Long.MAX_VALUE, which some providers give for "never", within a [time.Duration].
const longestLifetime = 365 * 24 * time.Hour

// Provider is a Java config provider.
type Provider struct{ *instance }

var _ expiring.Provider = Provider{}

// NewProvider does not reach the host yet.
func (h *Host) NewProvider(spec Spec) Provider { return Provider{h.newInstance(spec)} }

// Get implements [connect.ConfigProvider].
func (pr Provider) Get(ctx context.Context, path string, keys []string) (map[string]string, error) {
	values, _, err := pr.GetUntil(ctx, path, keys)
	return values, err
}

// GetUntil implements [expiring.Provider].
func (pr Provider) GetUntil(ctx context.Context, path string, keys []string) (_ map[string]string, expiry time.Time, _ error) {
	var given struct {
		Values map[string]*string
		TTLMS  int64
	}
	asked := time.Now()
	err := pr.use(ctx, func(p *process, id int32) error {
		return p.call(ctx, "provide", map[string]any{"id": id, "path": path, "keys": keys}, &given)
	})
	if given.TTLMS > 0 {
		expiry = asked.Add(time.Duration(min(given.TTLMS, longestLifetime.Milliseconds())) * time.Millisecond)
	}
	return withoutNulls(given.Values), expiry, err
}

// withoutNulls takes Java's null for a key that is not set.
func withoutNulls(given map[string]*string) map[string]string {
	values := make(map[string]string, len(given))
	for key, value := range given {
		if value != nil {
			values[key] = *value
		}
	}
	return values
}
