package catalog

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/guard"
)

const mask = "[hidden]"

// Shown returns a stored config as replies have it.
func (c *Catalog) Shown(props map[string]string, defaults Defaults) map[string]string {
	if !defaults.MaskPasswords {
		return props
	}
	return c.passwordKeysFor(props).hideAll(props)
}

// Passwords returns those that a config has in plain text.
func (c *Catalog) Passwords(props map[string]string) Secrets {
	return c.passwordKeysFor(props).addTo(Secrets{}, props)
}

// passwordKeys tells the keys whose whole values are secret. The zero value goes by their names alone.
//
// What any plugin declares counts for all, or a change of class would uncover a stored password.
type passwordKeys struct {
	ofConnectors []string
	// ofOthers start with the dot that ends a converter's, a transform's or a predicate's prefix.
	ofOthers []string
}

func (c *Catalog) findPasswordKeys() (keys passwordKeys) {
	for _, e := range c.Entries(Sink, Source, Transform, Predicate, Converter) {
		// A plugin that panics here does so for every config too, and that is where it is reported.
		_ = guard.Run(func() error {
			for _, key := range e.Keys() {
				if key.Type == connect.ConfigPassword {
					keys.add(e.Kind, key.Name)
				}
			}
			return nil
		})
	}
	return keys
}

func (k *passwordKeys) add(of Kind, name string) {
	if of == Sink || of == Source {
		k.ofConnectors = append(k.ofConnectors, name)
	} else {
		k.ofOthers = append(k.ofOthers, "."+name)
	}
}

func (k passwordKeys) has(key string) bool {
	nested := isOfTransform(key) || strings.Contains(key, ".converter.")
	return secretName.MatchString(key) || slices.Contains(k.ofConnectors, key) ||
		nested && slices.ContainsFunc(k.ofOthers, func(name string) bool { return strings.HasSuffix(key, name) })
}

func isOfTransform(key string) bool {
	return strings.HasPrefix(key, "transforms.") || strings.HasPrefix(key, "predicates.")
}

func (k passwordKeys) hideAll(props map[string]string) map[string]string {
	shown := make(map[string]string, len(props))
	for key, value := range props {
		shown[key] = k.hide(key, value)
	}
	return shown
}

func (k passwordKeys) hide(key, value string) string {
	var shown strings.Builder
	end := 0
	for _, secret := range k.secretsOf(key, value) {
		shown.WriteString(value[end:secret.start] + mask)
		end = secret.end
	}
	return shown.String() + value[end:]
}

// addTo returns known and a config's passwords, each also by the parts that a message may quote alone.
func (k passwordKeys) addTo(known Secrets, props map[string]string) Secrets {
	passwords := slices.Clone(known.passwords)
	for key, value := range props {
		for _, part := range slices.Concat(k.secretsOf(key, value), secretsWithin(key, value)) {
			password := value[part.start:part.end]
			unescaped, _ := url.PathUnescape(password)
			passwords = append(passwords, password, unescaped)
		}
		if _, password, found := strings.Cut(value, ":"); found && strings.HasSuffix(key, "user.info") && !isBlank(blankPlaceholders(value)) {
			passwords = append(passwords, password)
		}
	}
	if len(passwords) == 0 {
		return known
	}
	return newSecrets(known.placeholders, absentFrom(textOf(k.hideAll(props)), passwords))
}

func textOf(props map[string]string) string {
	var text strings.Builder
	for key, value := range props {
		text.WriteString(key + "\x00" + value + "\x00")
	}
	return text.String()
}

// secretsOf returns them in order, and apart.
func (k passwordKeys) secretsOf(key, value string) []span {
	switch {
	case key == KeyName || isBlank(blankPlaceholders(value)):
		return nil
	case k.has(key):
		return []span{{0, len(value)}}
	}
	return secretsWithin(key, value)
}
