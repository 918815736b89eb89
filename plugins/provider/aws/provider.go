package aws

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/expiring"
	"github.com/lockstep/lockstep/plugins/provider/internal/fields"
	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

// provider takes a secret's name, and a key in its JSON.
type provider struct {
	// define is that of one Java class, and may replace the three functions below.
	define  func(*provider, *connect.ConfigDef)
	locate  func(path string) (location, error)
	cutKey  func(written string) (key string, lifetime time.Duration, _ error)
	reading fields.Reading

	service        service
	lifetime       time.Duration
	missingIsEmpty bool
}

// location is what a placeholder's path stands for.
type location struct {
	id, version string
	// wholeKey is set if the secret is one value, and is then its key.
	wholeKey string
}

var escapedColons = strings.NewReplacer("%3A", ":", "%3a", ":")

var _ expiring.Provider = (*provider)(nil)

func newProvider(define func(*provider, *connect.ConfigDef)) *provider {
	p := &provider{define: define, reading: fields.Plain}
	p.locate = func(path string) (location, error) { return location{id: path}, nil }
	p.cutKey = func(key string) (string, time.Duration, error) { return key, p.lifetime, nil }
	return p
}

func (p *provider) Define(def *connect.ConfigDef) { p.define(p, def) }

func (p *provider) Get(ctx context.Context, path string, keys []string) (map[string]string, error) {
	values, _, err := p.GetUntil(ctx, path, keys)
	return values, err
}

func (p *provider) GetUntil(ctx context.Context, path string, keys []string) (values map[string]string, expiry time.Time, _ error) {
	all, err := p.read(ctx, path)
	if err == nil {
		values, err = all.Pick(keys, func(all fields.Fields, written string) (string, error) {
			key, lifetime, err := p.cutKey(written)
			if err != nil {
				return "", err
			}
			expiry = expiring.Earlier(expiry, remote.After(lifetime))
			value, err := p.reading(all, key)
			if p.missingIsEmpty && errors.Is(err, fields.ErrNoKey) {
				return "", nil
			}
			return value, err
		})
	}
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("the secret %q: %w", path, err)
	}
	return values, expiry, nil
}

func (p *provider) read(ctx context.Context, path string) (fields.Fields, error) {
	if path == "" {
		return nil, errors.New("it needs a name: write ${alias:NAME:KEY}")
	}
	at, err := p.locate(path)
	if err != nil {
		return nil, err
	}
	// Another account's secret goes by its ARN, whose colons a placeholder cannot have. No name has a percent sign.
	secret, err := p.service.secretValue(ctx, escapedColons.Replace(at.id), at.version)
	switch {
	case p.missingIsEmpty && errors.Is(err, errNoSecret):
		return fields.Fields{}, nil
	case err != nil:
		return nil, err
	case at.wholeKey != "":
		return fields.Whole(at.wholeKey, secret)
	}
	return fields.Parse(secret)
}
