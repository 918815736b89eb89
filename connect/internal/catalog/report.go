package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

const noEffectGroup = "Without effect"

// Report is the verdict on a config: a setting for each key that is declared or given.
type Report struct {
	connect.Settings
	// Readings are there for an invalid config too, which a provider's next value may mend.
	Readings Readings

	notes []string
	// javas are the keys that a Java plugin reads.
	javas []string
	// excused, which only [Catalog.Assess] sets, tells the errors that a worker need not have.
	excused func(connect.Setting) bool
}

func (r *Report) allExcused() bool {
	return r.excused != nil && !slices.ContainsFunc(r.Settings, func(s connect.Setting) bool { return s.Err != nil && !r.excused(s) })
}

// Warnings returns a sentence for each key that does nothing, or not what its author meant.
func (r *Report) Warnings() []string {
	warnings := slices.Clone(r.notes)
	for _, s := range r.Settings {
		if s.NoEffect {
			warnings = append(warnings, s.Key.Name+": "+s.Key.Doc)
		}
	}
	return warnings
}

// Add configures c from the keys under prefix, records the outcome, and reports
// whether all was well. Keys that the report already has keep their first entry.
func (r *Report) Add(group, prefix string, c connect.Configurable, props map[string]string, files connect.FileAccess) bool {
	settings := connect.Configure(embedded{group, prefix, c}, props, files)
	for _, s := range settings {
		r.merge(s)
	}
	return settings.Err() == nil
}

func (r *Report) merge(s connect.Setting) {
	if known := r.find(s.Key.Name); known == nil {
		r.Settings = append(r.Settings, s)
	} else if known.Err == nil {
		known.Err = s.Err
	}
}

// AddUndeclared records the given keys that nothing has declared. Their values
// stay out of the report, since nothing says which are secret.
func (r *Report) AddUndeclared(props map[string]string, why func(key string) string) {
	declared := make(map[string]bool, len(r.Settings))
	for _, s := range r.Settings {
		declared[s.Key.Name] = true
	}
	known := r.Settings
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if declared[key] {
			continue
		}
		doc := "No effect: " + why(key)
		if len(r.Settings)-len(known) < maxSpellChecks {
			if meant := meantKey(key, known, props); meant != "" {
				doc += " Did you mean " + meant + "?"
			}
		}
		r.Settings = append(r.Settings, connect.Setting{NoEffect: true, Key: connect.KeyInfo{
			Name: key, Type: connect.ConfigString, Group: noEffectGroup, Importance: connect.ImportanceLow, Doc: doc,
		}})
	}
}

// Notes returns the warnings that are not about a key without effect.
func (r *Report) Notes() []string { return r.notes }

// Note adds a warning.
func (r *Report) Note(warning string) { r.notes = append(r.notes, warning) }

// disregardGiven marks the valid keys under prefix that props gives as having no effect.
func (r *Report) disregardGiven(prefix, why string, props map[string]string) {
	for i := range r.Settings {
		s := &r.Settings[i]
		if _, given := props[s.Key.Name]; given && s.Err == nil && strings.HasPrefix(s.Key.Name, prefix) {
			s.NoEffect, s.Key.Doc = true, "No effect: "+why
		}
	}
}

// disregardOtherStrategies marks the keys that props gives and that the chosen strategy does not read.
func (r *Report) disregardOtherStrategies(chosen string, props map[string]string) {
	for i := range r.Settings {
		s := &r.Settings[i]
		if _, given := props[s.Key.Name]; given && len(s.Key.Strategies) > 0 && !slices.Contains(s.Key.Strategies, chosen) {
			s.NoEffect, s.Key.Doc = true, "No effect: the strategy is "+chosen+", and this key is for "+strings.Join(s.Key.Strategies, ", ")+"."
		}
	}
}

// fault puts an error on a declared key, unless it has one.
func (r *Report) fault(key string, err error) {
	if s := r.find(key); s.Err == nil {
		s.Err = invalidValue(s, err)
	}
}

// faultOverride is [Report.fault] for a client's key. If the config does not give that, the error goes on its name.
func (r *Report) faultOverride(key string, err error) {
	if r.find(key) == nil {
		key = KeyName
	}
	r.fault(key, err)
}

func invalidValue(s *connect.Setting, reason error) error {
	return verbatimError(errorPrefix(s) + reason.Error())
}

// reasonOf returns a setting's error without the start that repeats its value, and whether it has that.
func reasonOf(s *connect.Setting) (string, bool) {
	return strings.CutPrefix(s.Err.Error(), errorPrefix(s))
}

func errorPrefix(s *connect.Setting) string {
	return "Invalid value " + s.Value + " for configuration " + s.Key.Name + ": "
}

func (r *Report) find(key string) *connect.Setting {
	for i := range r.Settings {
		if r.Settings[i].Key.Name == key {
			return &r.Settings[i]
		}
	}
	return nil
}

// embedded declares a plugin's keys as they appear in a larger config.
type embedded struct {
	group, prefix string
	inner         connect.Configurable
}

func (e embedded) Define(def *connect.ConfigDef) {
	def.Group(e.group)
	def.Embed(e.prefix, e.inner)
}

// declarations makes a [connect.Configurable] of a function.
type declarations func(*connect.ConfigDef)

func (d declarations) Define(def *connect.ConfigDef) { d(def) }

// WithPrefix returns the keys of props under prefix, without it.
func WithPrefix(props map[string]string, prefix string) map[string]string {
	found := make(map[string]string)
	for key, value := range props {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value
		}
	}
	return found
}
