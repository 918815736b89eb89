package testbed

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
)

// StartBento runs a Bento binary of the caller's on a config, in which each ${NAME} is a variable of env.
// It returns once the input and the output are connected. Bento has none of Connect's API.
func (b *Bed) StartBento(ctx context.Context, binary string, config []byte, env ...string) (*Process, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("bento")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(p.dir, "bento.yaml")
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return nil, err
	}
	p.argv, p.env = []string{binary, "--config", path, "--set", "http.address=" + addr}, env
	api := API{URL: "http://" + addr}
	p.ready = func(ctx context.Context) error { return api.Do(ctx, http.MethodGet, "/ready", nil, nil) }
	return p, p.Start(ctx)
}
