package javahost

import (
	"context"

	"github.com/lockstep/lockstep/connect"
)

type provider struct{ *instance }

// NewProvider returns a Java config provider. It does not reach the host yet.
func (h *Host) NewProvider(spec Spec) connect.ConfigProvider { return provider{h.newInstance(spec)} }

func (pr provider) Get(ctx context.Context, path string, keys []string) (map[string]string, error) {
	var given map[string]*string
	err := pr.use(ctx, func(p *process, id int32) error {
		return p.call(ctx, "provide", map[string]any{"id": id, "path": path, "keys": keys}, &given)
	})
	return withoutNulls(given), err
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
