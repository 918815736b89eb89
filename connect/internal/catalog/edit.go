package catalog

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

var (
	errNothingHidden = errors.New(mask + " stands for a stored password, and no connector of this name has one under this key; send the password itself")
	errChangedAround = errors.New(mask + " stands for a stored password only while the rest of the value is as the worker showed it; send the password itself")
	errKeptIsRefused = errors.New("the stored value is refused, for a reason that might give part of it away; send the value itself to see the reason")
)

// Edit is a config from a client, which may have [hidden] where a reply had it.
type Edit struct {
	// Config has the stored values in those places.
	Config map[string]string
	// Kept are the keys that have them.
	Kept []string

	keys    passwordKeys
	sent    map[string]string
	refused map[string]error
}

// HasMask reports whether a config may depend on the stored one.
func HasMask(props map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(props)), func(value string) bool { return strings.Contains(value, mask) })
}

// Unmask returns the edit that sent makes to stored, which is nil for a new connector. It does so
// on a worker that masks nothing too, since the client may have read from another.
//
// A stored value comes back whole and under its own key, or not at all. Nothing can thus move a password to where it shows.
func (c *Catalog) Unmask(sent, stored map[string]string) *Edit {
	e := &Edit{Config: maps.Clone(sent), keys: c.passwordKeysFor(sent, stored), sent: sent, refused: make(map[string]error)}
	for key, value := range sent {
		if !strings.Contains(value, mask) {
			continue
		}
		old, exists := stored[key]
		// Validation shows a declared password as the mask even if it is empty or a placeholder.
		switch shown := e.keys.hide(key, old); {
		case exists && value == old:
		case exists && (value == shown || value == mask && e.keys.has(key)):
			e.Config[key], e.Kept = old, append(e.Kept, key)
		case shown != old:
			e.refused[key] = errChangedAround
		case e.keys.hasMaskAsSecret(key, value):
			e.refused[key] = errNothingHidden
		}
	}
	return e
}

// hasMaskAsSecret is for a value that has the mask. It leaves the word to other uses, such as a transform's replacement for a field.
func (k passwordKeys) hasMaskAsSecret(key, value string) bool {
	return strings.Contains(value, "://") || strings.Contains(value, mask+"@") ||
		slices.ContainsFunc(k.secretsOf(key, value), func(s span) bool { return strings.Contains(value[s.start:s.end], mask) })
}

// Finish completes the outcome of [Catalog.Resolve] for Config. It returns the definition, or nil if the report has errors.
func (e *Edit) Finish(d *Definition, r *Report) *Definition {
	public := textOf(e.keys.hideAll(e.sent))
	for i := range r.Settings {
		s := &r.Settings[i]
		key := s.Key.Name
		if refusal := e.refused[key]; refusal != nil {
			s.Err = invalidValue(s, refusal)
		} else if s.Err != nil && slices.Contains(e.Kept, key) && e.quotesSecret(s, public) {
			s.Err = invalidValue(s, errKeptIsRefused)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(e.refused)) {
		if r.find(key) == nil {
			s := connect.Setting{Key: connect.KeyInfo{Name: key, Type: connect.ConfigString, Importance: connect.ImportanceLow}}
			s.Err = invalidValue(&s, e.refused[key])
			r.Settings = append(r.Settings, s)
		}
	}
	if r.Err() != nil {
		return nil
	}
	// What a preview's transforms get. See [Definition.WithBlindTransforms].
	d.written = e.sent
	return d
}

// quotesSecret passes over what the client has sent. If that counted, it could find a password by trying piece after piece.
func (e *Edit) quotesSecret(s *connect.Setting, public string) bool {
	value := e.Config[s.Key.Name]
	reason, _ := reasonOf(s)
	return slices.ContainsFunc(e.keys.secretsOf(s.Key.Name, value), func(secret span) bool {
		return quotes(reason, value[secret.start:secret.end], public)
	})
}
