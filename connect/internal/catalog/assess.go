package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

// Assessment is the verdict on a config, from a machine that need not have the worker's files and secrets.
type Assessment struct {
	// Report keeps only the errors that the worker would have too.
	*Report
	// Unchecked says, by key, why this machine cannot judge it.
	Unchecked map[string]string
	// Files are the keys that name one.
	Files []string
	// Strategy is as [Definition.Promise], or zero if the errors or the unchecked keys leave it open.
	Strategy connect.Strategy
	// Definition is whole only if there are no errors, and lacks what the unchecked keys would give it.
	Definition *Definition
}

// HiddenValue is why a key is unchecked whose value a cluster has masked.
const HiddenValue = "its value is hidden."

// Assess is like [Catalog.Resolve], but excuses what a missing file or an unresolved placeholder may have caused.
func (c *Catalog) Assess(props map[string]string, defaults Defaults) (*Assessment, error) {
	expansion, release := c.expandToJudge(props, defaults)
	defer release()
	defaults.JavaDepth = javahost.Declared
	a := &Assessment{Report: &Report{}, Unchecked: make(map[string]string)}
	for key, value := range props {
		if expansion.notes[key] != "" || expansion.faults[key] != nil {
			a.Unchecked[key] = "its ${...} cannot be resolved here."
		} else if strings.Contains(value, mask) {
			a.Unchecked[key] = HiddenValue
		}
	}
	clear(expansion.notes)
	clear(expansion.faults)

	x := excuses{unresolved: maps.Clone(a.Unchecked), props: props, defaults: defaults}
	err := guard.Run(func() (err error) {
		if a.Files, err = c.fileKeys(expansion.Props, defaults); err != nil {
			return err
		}
		x.files, x.curable, a.excused = a.Files, c.curableKeys(expansion.Props, defaults, x.unresolved), x.cover
		d, err := c.resolve(a.Report, expansion.Props, defaults)
		if err != nil {
			return err
		}
		a.Definition, d.Expansion = d, *expansion
		if a.find(KeyGuarantee).Err == nil {
			a.Strategy = d.Promise()
		}
		return nil
	})
	if err != nil {
		return nil, expansion.Secrets.ConcealError(err)
	}
	expansion.Finish(a.Report)
	for i := range a.Settings {
		if s := &a.Settings[i]; s.Err != nil && x.cover(*s) {
			if a.Unchecked[s.Key.Name] == "" {
				a.Unchecked[s.Key.Name] = "on this machine: " + s.Err.Error()
			}
			s.Err = nil
		}
	}
	return a, nil
}

// errNotAllowed is the refusal of a file outside file.allowed.paths.
var _, errNotAllowed = new(connect.ConfigDef).ResolveFile("any")

func isNotAllowed(s connect.Setting) bool {
	return s.Err != nil && strings.Contains(s.Err.Error(), errNotAllowed.Error())
}

// fileKeys finds the keys that name files by allowing none.
func (c *Catalog) fileKeys(props map[string]string, defaults Defaults) (keys []string, err error) {
	r := &Report{}
	defaults.Files = connect.FileAccess{}
	_, err = c.resolve(r, props, defaults)
	for _, s := range r.Settings {
		// JSON in place of a path is wrong on any machine.
		if isNotAllowed(s) && !strings.HasPrefix(strings.TrimSpace(props[s.Key.Name]), "{") {
			keys = append(keys, s.Key.Name)
		}
	}
	return keys, err
}

// curableKeys finds the keys whose errors go away under some value of an unresolved key.
func (c *Catalog) curableKeys(props map[string]string, defaults Defaults, unresolved map[string]string) (keys []string) {
	judge := func(props map[string]string) *Report {
		r := &Report{}
		_, _ = c.resolve(r, props, defaults) // The class is known by now.
		return r
	}
	asWritten := judge(props)
	for _, open := range asWritten.Settings {
		if unresolved[open.Key.Name] == "" {
			continue
		}
		for _, value := range ChoicesOf(open.Key) {
			guess := maps.Clone(props)
			guess[open.Key.Name] = value
			guessed := judge(guess)
			for _, s := range asWritten.Settings {
				if now := guessed.find(s.Key.Name); s.Err != nil && now != nil && now.Err == nil {
					keys = append(keys, s.Key.Name)
				}
			}
		}
	}
	return keys
}

// ChoicesOf returns all values of a key that has few, and otherwise none.
func ChoicesOf(key connect.KeyInfo) []string {
	if key.Type == connect.ConfigBoolean {
		return []string{"true", "false"}
	}
	return key.Choices
}

// excuses knows what this machine lacks.
type excuses struct {
	unresolved     map[string]string
	files, curable []string
	props          map[string]string
	defaults       Defaults
}

// cover reports whether a setting's error may be this machine's alone.
func (x *excuses) cover(s connect.Setting) bool {
	key := s.Key.Name
	switch {
	case strings.HasPrefix(s.Key.Doc, "Not supported:"):
		return false
	case x.unresolved[key] != "":
		return true
	case slices.Contains(x.files, key):
		return !isNotAllowed(s)
	case x.isInherited(key), slices.Contains(x.curable, key):
		return true
	}
	return slices.ContainsFunc(KeysIn(s.Err.Error()), func(other string) bool { return x.unresolved[other] != "" })
}

// isInherited reports whether a client's key has the worker's value, so that a fault in it is not the connector's.
func (x *excuses) isInherited(key string) bool {
	_, given := x.props[key]
	client, name, _ := strings.Cut(key, ".override.")
	inherited := map[string]map[string]string{"consumer": x.defaults.Consumer, "producer": x.defaults.Producer, "admin": x.defaults.Admin}
	return !given && inherited[client][name] != ""
}

var keyLike = regexp.MustCompile(`\w+(?:[.-]\w+)*`)

// KeysIn returns the words of a message that may be keys.
func KeysIn(message string) []string { return keyLike.FindAllString(message, -1) }

// HasProvider reports whether a config provider of that class is built in, or on plugin.path.
func (c *Catalog) HasProvider(class string) bool {
	_, found := c.providers[class]
	if !found {
		_, found, _ = c.Lookup(class, nil, provider)
	}
	return found
}
