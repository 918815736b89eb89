package connect

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Setting is the outcome of [Configure] for one declared key.
type Setting struct {
	Key KeyInfo
	// Value is the text in force, given or by default, with secrets hidden. It
	// counts only if HasValue is set.
	Value    string
	HasValue bool
	// NoEffect is set if the config gives a key that does nothing. Key.Doc says why.
	NoEffect bool
	// Err names the key and says what is wrong, in the words Kafka uses.
	Err error
}

// Settings holds a [Setting] for each declared key, in their order.
type Settings []Setting

// Err returns every problem together, or nil.
func (s Settings) Err() error {
	errs := make([]error, len(s))
	for i, setting := range s {
		errs[i] = setting.Err
	}
	return errors.Join(errs...)
}

// Configure sets c's fields from props, and passes over keys that c does not
// declare. The runtime calls it; plugins need it only in their tests. Use c
// afterwards only if [Settings.Err] is nil.
func Configure(c Configurable, props map[string]string, files FileAccess) Settings {
	def := ConfigDef{files: files}
	c.Define(&def)

	settings := make(Settings, len(def.keys))
	for i, key := range def.keys {
		settings[i] = key.apply(props)
	}
	for i, key := range def.keys {
		if _, given := props[key.info.Name]; given && key.overruled != nil && key.overruled() {
			settings[i].NoEffect, settings[i].Key.Doc = true, "No effect: "+key.overruledBy
		}
		for _, rule := range key.checks {
			if settings[i].Err == nil {
				settings[i].fault(rule())
			}
		}
	}
	return settings
}

func (k *ConfigKey) apply(props map[string]string) Setting {
	text, given := props[k.info.Name]
	setting := Setting{Key: k.info, HasValue: given || k.info.HasDefault, NoEffect: given && k.noEffect}
	if k.given != nil {
		*k.given = given
	}
	if !given {
		text = k.info.Default
	}
	switch {
	case setting.HasValue:
		text = strings.TrimSpace(text)
		setting.Value = displayed(k.info.Type, text)
		setting.fault(k.parse(text))
	case k.info.Required:
		setting.Err = reason(`Missing required configuration "` + k.info.Name + `" which has no default value.`)
	}
	return setting
}

func (s *Setting) fault(err error) {
	if err == nil {
		return
	}
	value := s.Value
	if !s.HasValue {
		value = "null"
	}
	s.Err = reason(fmt.Sprintf("Invalid value %s for configuration %s: %v", value, s.Key.Name, err))
}

// The parts of a URL that may hold a secret, also of one that is mistyped. The
// first reaches to the last "@", since a password may hold any character.
var (
	urlCredentials = regexp.MustCompile(`(?s)^[^\s"{]*:.*@|\w+://.*@`)
	urlQuery       = regexp.MustCompile(`(?s)((?:://|@)[^\s"?]*\?).*`)
)

func displayed(typ ConfigType, text string) string {
	if typ == ConfigPassword {
		return hidden
	}
	return urlQuery.ReplaceAllString(urlCredentials.ReplaceAllLiteralString(text, hidden+"@"), "${1}"+hidden)
}
