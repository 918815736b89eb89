// Package providertest has what the tests of providers share.
package providertest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

// Values is a provider's parameters, or its answer.
type Values = map[string]string

// Secret is in every value that no error may show.
const Secret = "s3cr3t"

// Configure returns the provider of a class, and what is wrong with its parameters.
func Configure(t *testing.T, plugins []connect.Plugin, class string, params Values) (connect.ConfigProvider, error) {
	t.Helper()
	for _, plugin := range plugins {
		if p, ok := plugin.(connect.ProviderPlugin); ok && p.Class == class {
			provider := p.New()
			return provider, connect.Configure(provider, params, connect.FilesAnywhere()).Err()
		}
	}
	t.Fatalf("no provider has the class %s", class)
	return nil, nil
}

// New is [Configure] for parameters that are right.
func New(t *testing.T, plugins []connect.Plugin, class string, params Values) connect.ConfigProvider {
	t.Helper()
	provider, err := Configure(t, plugins, class, params)
	if err != nil {
		t.Fatal(err)
	}
	return provider
}

// Gives checks that a provider has these values under path.
func Gives(t *testing.T, provider connect.ConfigProvider, path string, want Values) {
	t.Helper()
	if got, err := provider.Get(t.Context(), path, slices.Sorted(maps.Keys(want))); err != nil || !maps.Equal(got, want) {
		t.Errorf("%s: got %q and %v, want %q", path, got, err, want)
	}
}

// Refuses checks that a provider fails for a key, as [Names] says.
func Refuses(t *testing.T, provider connect.ConfigProvider, path, key string, parts ...string) {
	t.Helper()
	_, err := provider.Get(t.Context(), path, []string{key})
	Names(t, err, parts...)
}

// Names checks that an error has all the parts, and no [Secret].
func Names(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), Secret) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got %v, want an error with %q and no secret", err, parts)
	}
}

// File returns the path of a new file.
func File(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
