package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/expiring"
)

const (
	keyProviders    = "config.providers"
	providerTimeout = 30 * time.Second
	// A few placeholders can stand for a great deal.
	maxProvidedBytes = 4 << 20
	maxPlaceholders  = 1024
)

// ${alias:key} or ${alias:path:key}, cut where Java's ConfigTransformer cuts it.
var placeholder = regexp.MustCompile(`\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}`)

// Providers holds a worker's config providers by their aliases.
type Providers map[string]connect.ConfigProvider

// ResolveProviders returns the providers that a worker's config names, and adds them to the report.
func (c *Catalog) ResolveProviders(r *Report, props map[string]string) Providers {
	var aliases []string
	r.Add("", "", declarations(func(def *connect.ConfigDef) {
		def.List(&aliases, keyProviders, "Aliases of the config providers.")
	}), props, connect.FileAccess{})

	providers := make(Providers)
	for _, alias := range aliases {
		prefix := keyProviders + "." + alias + "."
		var provider connect.ConfigProvider
		found := r.Add("", prefix, declarations(func(def *connect.ConfigDef) {
			def.Func(connect.ConfigClass, "class", "The provider's class.", func(class string) (err error) {
				if plugin, found := c.providers[class]; found {
					provider = plugin.New()
				} else if provider, err = c.javaProvider(class, WithPrefix(props, prefix+"param.")); err == nil {
					r.leaveToJava("", prefix+"param.", props)
				}
				return err
			}).Required()
		}), props, connect.FileAccess{})
		if found && r.Add("", prefix+"param.", provider, props, connect.FilesAnywhere()) {
			providers[alias] = provider
		}
	}
	return providers
}

// Missing returns the aliases that a config's placeholders use and no provider has.
func (p Providers) Missing(props map[string]string) []string {
	missing := make(map[string]bool)
	for _, value := range props {
		for _, match := range placeholder.FindAllStringSubmatch(value, -1) {
			if p[match[1]] == nil {
				missing[match[1]] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(missing))
}

// Serve reports whether a config has a placeholder for one of the providers.
func (p Providers) Serve(props map[string]string) bool {
	_, count := p.wanted(props)
	return count > 0
}

// Expansion is a config with its placeholders replaced.
type Expansion struct {
	Props   map[string]string
	Secrets Secrets

	written map[string]string
	keys    passwordKeys
	// faults and notes are by key.
	faults map[string]error
	notes  map[string]string

	readings Readings
}

// Expand replaces the placeholders in props. Its secrets are their values, its passwords, and the worker's secrets.
func (c *Catalog) Expand(props map[string]string, defaults Defaults) *Expansion {
	e := &Expansion{Props: maps.Clone(props), written: props, keys: c.passwordKeysFor(props), faults: make(map[string]error), notes: make(map[string]string)}
	answers := defaults.Providers.ask(props)
	provided, size := make(map[string]string), 0
	for key, value := range props {
		if !expandable(key) {
			continue
		}
		e.Props[key] = placeholder.ReplaceAllStringFunc(value, func(text string) string {
			match := placeholder.FindStringSubmatch(text)
			answer, asked := answers[source{match[1], match[2]}]
			value, found := answer.values[match[3]]
			size += len(value)
			switch {
			case !asked:
				e.notes[key] = "its ${...} is taken as it is written, since the worker's config.providers has no such alias."
			case answer.err != nil:
				e.faults[key] = answer.err
			case !found:
				e.notes[key] = "its ${...} is taken as it is written, since the provider has no such key, or may not read it."
			case size > maxProvidedBytes:
				e.faults[key] = fmt.Errorf("the placeholders of one config may stand for at most %d bytes", maxProvidedBytes)
			default:
				provided[value] = text
				return value
			}
			return text
		})
	}
	if _, count := defaults.Providers.wanted(props); count <= maxPlaceholders {
		e.readings = toReload(answers, e.Props)
	}
	e.Secrets = e.keys.addTo(defaults.Secrets.with(provided), props)
	return e
}

// Err returns the failures of its providers. It is for a config that gets no report.
func (e *Expansion) Err() error {
	return e.Secrets.ConcealError(errors.Join(slices.Collect(maps.Values(e.faults))...))
}

// A connector's name and class are needed where no provider is asked.
func expandable(key string) bool {
	return key != KeyName && key != KeyClass && !strings.HasPrefix(key, keyProviders)
}

type source struct{ alias, path string }

type answer struct {
	// keys are those that were asked for.
	keys   []string
	values map[string]string
	// expiry is zero if the values have none.
	expiry time.Time
	err    error
}

// wanted returns the keys that a config's placeholders name, and how many those are.
func (p Providers) wanted(props map[string]string) (keys map[source][]string, count int) {
	keys = make(map[source][]string)
	for key, value := range props {
		for _, match := range placeholder.FindAllStringSubmatch(value, -1) {
			if from := (source{match[1], match[2]}); expandable(key) && p[from.alias] != nil {
				keys[from] = append(keys[from], match[3])
				count++
			}
		}
	}
	return keys, count
}

// ask calls a provider once for each path, so that a user name and a password come from one version of a file.
func (p Providers) ask(props map[string]string) map[source]answer {
	keys, count := p.wanted(props)
	ctx, cancel := context.WithTimeout(context.Background(), providerTimeout)
	defer cancel()
	answers := make(map[source]answer, len(keys))
	for from, wanted := range keys {
		if count > maxPlaceholders {
			answers[from] = answer{err: fmt.Errorf("a config has at most %d placeholders", maxPlaceholders)}
			continue
		}
		answers[from] = p.get(ctx, from, slices.Compact(slices.Sorted(slices.Values(wanted))))
	}
	return answers
}

func (p Providers) get(ctx context.Context, from source, keys []string) answer {
	a := answer{keys: keys}
	if provider, expires := p[from.alias].(expiring.Provider); expires {
		a.values, a.expiry, a.err = provider.GetUntil(ctx, from.path, keys)
	} else {
		a.values, a.err = p[from.alias].Get(ctx, from.path, keys)
	}
	if a.err != nil {
		return answer{keys: keys, err: providerFailed(from, a.err)}
	}
	return a
}

func providerFailed(from source, err error) error {
	return fmt.Errorf("the config provider %s failed: %w", from.alias, err)
}

// Finish turns a report on the expanded config into one that may be shown: it has
// no passwords, has placeholders for what they stand for, and says which were not replaced.
func (e *Expansion) Finish(r *Report) {
	r.Readings = e.readings
	for i := range r.Settings {
		s := &r.Settings[i]
		key := s.Key.Name
		written, given := e.written[key]
		provided := written != e.Props[key]
		fault := e.faults[key]
		if fault == nil && s.Err != nil {
			if reason, found := reasonOf(s); found && provided {
				fault = verbatimError(e.Secrets.concealReason(reason, e.Props[key]))
			} else if found {
				fault = verbatimError(e.Secrets.Conceal(reason))
			}
		}
		switch {
		case !given:
			s.Value = e.Secrets.Conceal(e.keys.hide("", s.Value))
		case !s.HasValue || s.Key.Type == connect.ConfigPassword:
		case provided:
			s.Value = e.keys.hide(key, written)
		default:
			s.Value = e.keys.hide(key, s.Value)
		}
		if s.Err = e.Secrets.ConcealError(s.Err); fault != nil {
			s.Err = invalidValue(s, fault)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(e.notes)) {
		r.Note(key + ": " + e.notes[key])
	}
}

// Restore puts the placeholders back into settings that a plugin derived from the expanded config.
func (e *Expansion) Restore(derived map[string]string) map[string]string {
	restored := make(map[string]string, len(derived))
	for key, value := range derived {
		if expanded, found := e.Props[key]; found && strings.TrimSpace(expanded) == strings.TrimSpace(value) {
			restored[key] = e.written[key]
		} else {
			restored[key] = replace(e.Secrets.exact, value)
		}
	}
	return restored
}
