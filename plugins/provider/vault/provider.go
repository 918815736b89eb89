package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/expiring"
	"github.com/lockstep/lockstep/plugins/provider/internal/fields"
	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

// provider takes a secret's path, and one of its keys.
type provider struct {
	// define is that of one Java class, and may replace locate.
	define  func(*provider, *connect.ConfigDef)
	locate  func(path string) (name, version string, _ error)
	reading fields.Reading

	engineVersion, mountDepth int
	lifetime                  time.Duration

	// turn is a lock on the rest that a cancelled request can stop waiting for.
	turn   chan struct{}
	server server
	// leases is by path. Each read of such a secret would make a new user in a database.
	leases map[string]*lease
}

// lease is a secret that Vault has made for this worker, and revokes when the lease or its token ends.
type lease struct {
	term
	id     string
	token  *token
	fields fields.Fields
}

func (l *lease) isOver() bool { return l.isDue() || l.token.isDue() }

var _ expiring.Provider = (*provider)(nil)

func newProvider(define func(*provider, *connect.ConfigDef), reading fields.Reading) *provider {
	return &provider{
		define: define, reading: reading, mountDepth: 1, turn: make(chan struct{}, 1), leases: make(map[string]*lease),
		locate: func(path string) (string, string, error) { return path, "", nil },
	}
}

func (p *provider) Define(def *connect.ConfigDef) { p.define(p, def) }

func (p *provider) Get(ctx context.Context, path string, keys []string) (map[string]string, error) {
	values, _, err := p.GetUntil(ctx, path, keys)
	return values, err
}

func (p *provider) GetUntil(ctx context.Context, path string, keys []string) (values map[string]string, _ time.Time, _ error) {
	all, expiry, err := p.read(ctx, path)
	if err == nil {
		values, err = all.Pick(keys, p.reading)
	}
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("the secret %q: %w", path, err)
	}
	return values, expiry, nil
}

func (p *provider) read(ctx context.Context, path string) (fields.Fields, time.Time, error) {
	route, versioned, err := p.route(path)
	if err != nil {
		return nil, time.Time{}, err
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, time.Time{}, ctx.Err()
	}
	if err := p.server.keepToken(ctx); err != nil {
		return nil, time.Time{}, err
	}
	l, err := p.renew(ctx, route)
	if l == nil && err == nil {
		l, err = p.fetch(ctx, route, versioned)
	}
	if err != nil {
		return nil, time.Time{}, err
	}
	expiry := l.due()
	if expiry.IsZero() {
		expiry = remote.After(p.lifetime)
	}
	return l.fields, expiring.Earlier(expiry, l.token.due()), nil
}

// route returns where the API has a secret, and whether that is in a key-value engine with versions.
func (p *provider) route(path string) (route string, versioned bool, _ error) {
	name, version, err := p.locate(path)
	if err != nil {
		return "", false, err
	}
	parts := strings.Split(strings.Trim(name, "/"), "/")
	for i, part := range parts {
		if part == "" || part == "." || part == ".." {
			return "", false, errors.New("that is no path in Vault: write ${alias:ENGINE/PATH:KEY}")
		}
		parts[i] = url.PathEscape(part)
	}
	if versioned = p.engineVersion == 2 && !strings.HasPrefix(name, "database/creds/"); versioned {
		parts = slices.Insert(parts, min(p.mountDepth, len(parts)), "data")
	}
	route = strings.Join(parts, "/")
	switch {
	case version == "":
		return route, versioned, nil
	case !versioned:
		return "", false, errors.New("only version 2 of the key-value engine keeps versions")
	}
	return route + "?version=" + url.QueryEscape(version), true, nil
}

// renew returns the lease that the worker has for a route, or nil if that cannot be used for long enough.
func (p *provider) renew(ctx context.Context, route string) (*lease, error) {
	l := p.leases[route]
	if l == nil {
		return nil, nil
	}
	a, err := p.server.call(ctx, "sys/leases/renew", map[string]string{"lease_id": l.id, "increment": strconv.Itoa(int(l.whole.Seconds()))})
	switch {
	case err == nil:
		l.extend(a.Seconds)
	case statusOf(err) == http.StatusBadRequest && !strings.Contains(err.Error(), "not renewable"):
		l.extend(0) // It has been revoked.
	case statusOf(err) == 0 && l.isOver():
		return nil, fmt.Errorf("renew its lease: %w", err)
	}
	if l.isOver() {
		return nil, nil
	}
	return l, nil
}

// fetch reads a secret. One without a lease gets a term only if the engine says when to read it again.
func (p *provider) fetch(ctx context.Context, route string, versioned bool) (*lease, error) {
	a, err := p.server.call(ctx, route, nil)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", route, err)
	}
	if versioned {
		var version struct{ Data json.RawMessage }
		if json.Unmarshal(a.Data, &version) != nil {
			return nil, remote.ErrUnreadable
		}
		a.Data = version.Data
	}
	l := &lease{term: newTerm(a.Seconds), id: a.Lease, token: p.server.token}
	if l.fields, err = fields.Parse(a.Data); err != nil {
		return nil, err
	}
	maps.DeleteFunc(p.leases, func(_ string, old *lease) bool { return !old.end.IsZero() && time.Now().After(old.end) })
	if delete(p.leases, route); l.id != "" {
		p.leases[route] = l
	}
	return l, nil
}
