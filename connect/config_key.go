package connect

import "math"

// Importance is how prominently forms show a key.
type Importance string

// The levels of importance. A key's is low unless it is required or says otherwise.
const (
	ImportanceHigh   Importance = "HIGH"
	ImportanceMedium Importance = "MEDIUM"
	ImportanceLow    Importance = "LOW"
)

// KeyInfo describes a declared key.
type KeyInfo struct {
	Name       string
	Type       ConfigType
	Doc        string
	Group      string
	Importance Importance
	Required   bool
	// Default counts only if HasDefault is set.
	Default    string
	HasDefault bool
	// Choices are the values of an [Enum].
	Choices []string
	// Strategies, if there are any, names the only ones under which the key has an effect.
	Strategies []string
}

// ConfigKey refines a declaration. Its methods return it, for chaining.
type ConfigKey struct {
	info        KeyInfo
	parse       func(text string) error
	checks      []func() error
	least, most int64
	noEffect    bool
	given       *bool
	overruled   func() bool
	overruledBy string
}

// Default sets the text that is parsed when the key is absent.
func (k *ConfigKey) Default(text string) *ConfigKey {
	k.info.Default, k.info.HasDefault = text, true
	return k
}

// Given has p say whether the config sets the key, where that differs from leaving it to its default.
func (k *ConfigKey) Given(p *bool) *ConfigKey {
	k.given = p
	return k
}

// Required makes the key's absence an error.
func (k *ConfigKey) Required() *ConfigKey {
	k.info.Required = true
	return k.Importance(ImportanceHigh)
}

// Importance sets how prominently forms show the key.
func (k *ConfigKey) Importance(level Importance) *ConfigKey {
	k.info.Importance = level
	return k
}

// OnlyFor says that no other strategy reads the key. Under one of those, validation reports that it has no effect.
func (k *ConfigKey) OnlyFor(strategies ...Strategy) *ConfigKey {
	for _, s := range strategies {
		k.info.Strategies = append(k.info.Strategies, s.Name)
	}
	return k
}

// NoEffectIf has validation report a given key as having no effect, for that reason, if
// overruled returns true. Like a [ConfigKey.Check], it is called after all keys are parsed.
func (k *ConfigKey) NoEffectIf(overruled func() bool, why string) *ConfigKey {
	k.overruled, k.overruledBy = overruled, why
	return k
}

// AtLeast bounds an integer key from below.
func (k *ConfigKey) AtLeast(least int64) *ConfigKey { return k.Between(least, math.MaxInt64) }

// Between bounds an integer key, inclusively.
func (k *ConfigKey) Between(least, most int64) *ConfigKey {
	k.least, k.most = least, most
	return k
}

// Check adds a rule whose error is reported under this key, set or not. It
// runs after all keys are parsed, so it can compare them, and is skipped if
// this key is already at fault. Another key at fault has left its field unset.
func (k *ConfigKey) Check(rule func() error) *ConfigKey {
	k.checks = append(k.checks, rule)
	return k
}
