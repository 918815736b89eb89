package connect

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Configurable is anything that takes settings.
type Configurable interface {
	// Define declares each key and binds it to a field of the receiver, in the
	// manner of package flag. The fields are set before any other method is
	// called. Validation replies and the masking of secrets come from the same
	// declarations.
	Define(def *ConfigDef)
}

// ConfigType is the type of a key, by Kafka's name for it.
type ConfigType string

// The types of keys.
const (
	ConfigBoolean  ConfigType = "BOOLEAN"
	ConfigString   ConfigType = "STRING"
	ConfigShort    ConfigType = "SHORT"
	ConfigInt      ConfigType = "INT"
	ConfigLong     ConfigType = "LONG"
	ConfigDouble   ConfigType = "DOUBLE"
	ConfigList     ConfigType = "LIST"
	ConfigClass    ConfigType = "CLASS"
	ConfigPassword ConfigType = "PASSWORD"
)

// ConfigDef collects the declarations of [Configurable.Define]. A key that is
// not set and has no default leaves its field alone.
type ConfigDef struct {
	keys   []*ConfigKey
	group  string
	prefix string
	files  FileAccess
}

// Group names the section in which forms show the keys declared after it.
func (d *ConfigDef) Group(name string) { d.group = name }

// Embed declares the keys of c, each with prefix before its name.
func (d *ConfigDef) Embed(prefix string, c Configurable) {
	outerPrefix, outerGroup := d.prefix, d.group
	d.prefix += prefix
	c.Define(d)
	d.prefix, d.group = outerPrefix, outerGroup
}

// NoEffectIf is [ConfigKey.NoEffectIf] for each key that declare adds.
func (d *ConfigDef) NoEffectIf(overruled func() bool, why string, declare func()) {
	first := len(d.keys)
	declare()
	for _, key := range d.keys[first:] {
		key.NoEffectIf(overruled, why)
	}
}

// Func declares a key that parse turns into whatever the plugin needs. The
// text has no surrounding white space.
func (d *ConfigDef) Func(typ ConfigType, name, doc string, parse func(text string) error) *ConfigKey {
	key := &ConfigKey{
		info:  KeyInfo{Name: d.prefix + name, Type: typ, Doc: doc, Group: d.group, Importance: ImportanceLow},
		parse: parse,
	}
	d.keys = append(d.keys, key)
	return key
}

// String declares a key that holds any text.
func (d *ConfigDef) String(p *string, name, doc string) *ConfigKey {
	return d.Func(ConfigString, name, doc, func(text string) error {
		*p = text
		return nil
	})
}

// Password declares a key whose value is hidden in validation replies and errors.
func (d *ConfigDef) Password(p *Secret, name, doc string) *ConfigKey {
	return d.Func(ConfigPassword, name, doc, func(text string) error {
		*p = Secret{&text}
		return nil
	})
}

// Bool declares a key that is true or false, in any letter case.
func (d *ConfigDef) Bool(p *bool, name, doc string) *ConfigKey {
	return d.Func(ConfigBoolean, name, doc, func(text string) error {
		*p = strings.EqualFold(text, "true")
		if !*p && !strings.EqualFold(text, "false") {
			return reason("Expected value to be either true or false")
		}
		return nil
	})
}

// Short declares a key that holds a 16-bit integer.
func (d *ConfigDef) Short(p *int16, name, doc string) *ConfigKey {
	return d.integer(ConfigShort, 16, name, doc, func(n int64) { *p = int16(n) })
}

// Int declares a key that holds a 32-bit integer.
func (d *ConfigDef) Int(p *int, name, doc string) *ConfigKey {
	return d.integer(ConfigInt, 32, name, doc, func(n int64) { *p = int(n) })
}

// Long declares a key that holds a 64-bit integer.
func (d *ConfigDef) Long(p *int64, name, doc string) *ConfigKey {
	return d.integer(ConfigLong, 64, name, doc, func(n int64) { *p = n })
}

// Millis declares a key that holds a number of milliseconds, by default not
// negative. Java's way to say "for ever", a huge number, gives about a century.
func (d *ConfigDef) Millis(p *time.Duration, name, doc string) *ConfigKey {
	const century = int64(100 * 365 * 24 * time.Hour / time.Millisecond)
	return d.integer(ConfigLong, 64, name, doc, func(n int64) {
		*p = time.Duration(min(n, century)) * time.Millisecond
	}).AtLeast(0)
}

func (d *ConfigDef) integer(typ ConfigType, bits int, name, doc string, set func(int64)) *ConfigKey {
	key := d.Func(typ, name, doc, nil).Between(math.MinInt64, math.MaxInt64)
	key.parse = func(text string) error {
		n, err := strconv.ParseInt(text, 10, bits)
		switch {
		case err != nil:
			return reason("Not a number of type " + typ)
		case n < key.least:
			return reason(fmt.Sprintf("Value must be at least %d", key.least))
		case n > key.most:
			return reason(fmt.Sprintf("Value must be no more than %d", key.most))
		}
		set(n)
		return nil
	}
	return key
}

// List declares a key that holds comma-separated items. Empty items are dropped.
func (d *ConfigDef) List(p *[]string, name, doc string) *ConfigKey {
	return d.Func(ConfigList, name, doc, func(text string) error {
		*p = nil
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*p = append(*p, item)
			}
		}
		return nil
	})
}

// Enum declares a key that holds one of the choices, in any letter case.
func Enum[T ~string](d *ConfigDef, p *T, name, doc string, choices ...T) *ConfigKey {
	key := d.Func(ConfigString, name, doc, nil)
	for _, choice := range choices {
		key.info.Choices = append(key.info.Choices, string(choice))
	}
	key.parse = func(text string) error {
		for _, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				*p = choice
				return nil
			}
		}
		return reason("String must be one of: " + strings.Join(key.info.Choices, ", "))
	}
	return key
}

// File declares a key that names a file on the worker. Validation refuses a
// path that the worker does not allow. An empty value leaves p alone.
func (d *ConfigDef) File(p *File, name, doc string) *ConfigKey {
	return d.Func(ConfigString, name, doc, func(text string) (err error) {
		if text != "" {
			*p, err = d.files.resolve(text)
		}
		return err
	})
}

// ResolveFile applies the rules of [ConfigDef.File] to a path. It is for the
// [ConfigKey.Check] of a key that names a file only at times, or is a secret.
func (d *ConfigDef) ResolveFile(name string) (File, error) { return d.files.resolve(name) }

// Files returns what the config may name, for a key whose value holds a config of its own.
func (d *ConfigDef) Files() FileAccess { return d.files }

// NoEffect declares a key that configs carry for Java's sake and that is
// harmless to pass over. Validation accepts it and says why it does nothing.
func (d *ConfigDef) NoEffect(typ ConfigType, name, why string) *ConfigKey {
	key := d.Func(typ, name, "No effect: "+why, func(string) error { return nil })
	key.noEffect = true
	return key
}

// Unsupported declares a key that asks for something the plugin cannot do.
// Validation refuses every value but the default and the empty one.
func (d *ConfigDef) Unsupported(typ ConfigType, name, why string) *ConfigKey {
	key := d.Func(typ, name, "Not supported: "+why, nil)
	key.parse = func(text string) error {
		if text == "" || strings.EqualFold(text, key.info.Default) {
			return nil
		}
		return errors.New(key.info.Doc)
	}
	return key
}
