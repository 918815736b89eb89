// Package kubernetes has Strimzi's config providers, which read Secrets and ConfigMaps from the API server.
package kubernetes

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

// Plugins returns the providers under their Java class names.
func Plugins() []connect.Plugin {
	return []connect.Plugin{
		connect.ProviderPlugin{Class: "io.strimzi.kafka.KubernetesSecretConfigProvider", New: func() connect.ConfigProvider {
			return &provider{kind: "Secret", resource: "secrets", encoded: true}
		}},
		connect.ProviderPlugin{Class: "io.strimzi.kafka.KubernetesConfigMapConfigProvider", New: func() connect.ConfigProvider {
			return &provider{kind: "ConfigMap", resource: "configmaps"}
		}},
	}
}

const namePattern = `[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?`

var objectPath = regexp.MustCompile(`^(?:(` + namePattern + `)/)?(` + namePattern + `)$`)

// provider takes [NAMESPACE/]NAME, and a key or a pattern of keys.
type provider struct {
	kind, resource string
	// encoded says that the values are in base64.
	encoded   bool
	separator string
}

func (p *provider) Define(def *connect.ConfigDef) {
	def.String(&p.separator, "separator", "What to put between the values that a pattern matches. By default it is a newline.")
}

func (p *provider) Get(ctx context.Context, object string, keys []string) (map[string]string, error) {
	match := objectPath.FindStringSubmatch(object)
	if match == nil {
		return nil, fmt.Errorf("%q names no %s: write ${alias:NAMESPACE/NAME:KEY} or ${alias:NAME:KEY}", object, p.kind)
	}
	data, err := read(ctx, match[1], p.resource, match[2])
	if err != nil {
		return nil, fmt.Errorf("read the %s %s: %w", p.kind, object, err)
	}
	values := make(map[string]string, len(keys))
	for _, key := range keys {
		if values[key], err = p.join(data, key); err != nil {
			return nil, fmt.Errorf("the key %s of the %s %s: %w", key, p.kind, object, err)
		}
	}
	return values, nil
}

// join returns the values of the keys that a pattern matches, in the order of those keys.
func (p *provider) join(data map[string]string, pattern string) (string, error) {
	pattern = strings.ReplaceAll(pattern, "[!", "[^") // Java's spelling, and Go's.
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(data)) {
		matches, err := path.Match(pattern, key)
		if err != nil {
			return "", err
		}
		if matches {
			text, err := p.decode(data[key])
			if err != nil {
				return "", err
			}
			parts = append(parts, text)
		}
	}
	if len(parts) == 0 {
		return "", errors.New("there is no such key")
	}
	return strings.Join(parts, cmp.Or(p.separator, "\n")), nil
}

func (p *provider) decode(value string) (string, error) {
	if !p.encoded {
		return value, nil
	}
	text, err := base64.StdEncoding.DecodeString(value)
	switch {
	case err != nil:
		return "", remote.ErrUnreadable
	case !utf8.Valid(text):
		return "", errors.New("its value is not text: mount it as a file")
	}
	return string(text), nil
}
