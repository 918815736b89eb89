package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

const (
	keyVersion = "plugin.version"
	// KeyJavaClasses lists the built-in classes that a connector takes from plugin.path instead.
	KeyJavaClasses = "java.plugin.classes"

	// provider is the Java host's word. The REST API does not list these.
	provider Kind = "configprovider"
)

// JavaAbsence returns why the worker cannot run Java plugins, or nil.
func (c *Catalog) JavaAbsence() error {
	if c.Java == nil {
		return javahost.ErrNotInstalled
	}
	return c.Java.Absence()
}

// listJava starts the Java host, unless that has been done before.
func (c *Catalog) listJava() (*javahost.Listing, error) {
	if c.Java == nil {
		return nil, javahost.ErrNotInstalled
	}
	ctx, cancel := context.WithTimeout(context.Background(), javahost.Patience)
	defer cancel()
	return c.Java.List(ctx)
}

func entriesOf(listing *javahost.Listing) (entries []Entry) {
	for _, p := range listing.Plugins {
		entries = append(entries, Entry{Class: p.Class, Kind: Kind(p.Kind), Version: p.Version, InJava: true})
	}
	return entries
}

// Installed is [Catalog.Entries] with the plugins of plugin.path, of which a built-in class hides all versions.
// Its error says why those are missing.
func (c *Catalog) Installed(wanted ...Kind) ([]Entry, error) {
	entries := c.Entries(wanted...)
	if c.Java == nil || (!c.Java.HasPluginPath() && c.Java.Listed() == nil) {
		return entries, nil
	}
	listing, err := c.listJava()
	if err != nil {
		return entries, err
	}
	if len(wanted) == 0 {
		wanted = kinds
	}
	for _, e := range entriesOf(listing) {
		if _, builtIn := c.Find(e.Class); slices.Contains(wanted, e.Kind) && !builtIn {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, compareEntries)
	return entries, nil
}

// Lookup is [Catalog.Find] for a name in a connector's config, which may be that of a Java plugin.
// If there is none, it may say more about why.
func (c *Catalog) Lookup(name string, props map[string]string, wanted ...Kind) (_ Entry, found bool, why string) {
	builtIn, isBuiltIn := c.Find(name, wanted...)
	if isBuiltIn && !prefersJava(props, name, builtIn.Class) {
		return builtIn, true, ""
	}
	listing, err := c.listJava()
	switch {
	case errors.Is(err, javahost.ErrNotInstalled) && !isBuiltIn && (c.Java == nil || !c.Java.HasPluginPath()):
		return Entry{}, false, ""
	case err != nil:
		return Entry{}, false, " Java plugins are not available: " + err.Error()
	}
	entries := entriesOf(listing)
	slices.Reverse(entries) // The newest version comes first.
	if entry, found := findIn(entries, name, wanted); found || len(listing.Problems) == 0 {
		return entry, found, ""
	}
	return Entry{}, false, " Some Java plugins could not be loaded: " + strings.Join(listing.Problems, "; ")
}

func prefersJava(props map[string]string, names ...string) bool {
	return slices.ContainsFunc(splitList(props[KeyJavaClasses]), func(listed string) bool { return slices.Contains(names, listed) })
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r <= ' ' })
}

// passwordKeysFor adds those of Java plugins. It starts the host only if one of the configs needs it.
func (c *Catalog) passwordKeysFor(configs ...map[string]string) passwordKeys {
	keys := c.passwordKeys()
	if c.Java == nil {
		return keys
	}
	listing := c.Java.Listed()
	// Only a Java connector makes task configs that lack its class.
	needsJava := func(props map[string]string) bool {
		return len(c.Foreign(props)) > 0 || (props[KeyTaskClass] != "" && props[KeyClass] == "")
	}
	if listing == nil && slices.ContainsFunc(configs, needsJava) {
		listing, _ = c.listJava() // Without it, as on a worker that lacks the plugin, the keys' names have to do.
	}
	if listing == nil {
		return keys
	}
	keys = passwordKeys{slices.Clone(keys.ofConnectors), slices.Clone(keys.ofOthers)}
	for _, p := range listing.Plugins {
		for _, name := range p.Passwords {
			keys.add(Kind(p.Kind), name)
		}
	}
	return keys
}

// KeepFromJavaLog has secrets concealed in the Java host's log, until some time after release.
func (c *Catalog) KeepFromJavaLog(s Secrets) (release func()) {
	if c.Java == nil || s.loose == nil {
		return func() {}
	}
	id := sha256.Sum256(fmt.Append(nil, s.placeholders, s.passwords))
	return c.Java.Conceal(string(id[:]), s.withLines().Conceal)
}

// expandToJudge is [Catalog.Expand] for a config that the Java host may be about to see.
func (c *Catalog) expandToJudge(props map[string]string, defaults Defaults) (_ *Expansion, release func()) {
	e := c.Expand(props, defaults)
	if len(c.Foreign(e.Props)) == 0 {
		return e, func() {}
	}
	return e, c.KeepFromJavaLog(e.Secrets)
}

// javaSpec returns what the host makes a factory's instances from.
func (f Factory[T]) javaSpec() javahost.Spec {
	props := WithPrefix(f.props, f.prefix)
	spec := javahost.Spec{Class: f.Class, Version: strings.TrimSpace(props[keyVersion]), Role: f.role, Props: props}
	switch delete(props, keyVersion); f.entry.Kind {
	case Converter, HeaderConverter:
		props["converter.type"] = string(f.role)
	case Transform:
		delete(props, "predicate")
		delete(props, "negate")
	default:
	}
	return spec
}

func (f Factory[T]) newInJava() connect.Configurable {
	switch f.entry.Kind {
	case Transform:
		return f.java.NewTransform(f.javaSpec())
	case Predicate:
		return f.java.NewPredicate(f.javaSpec())
	default:
		return f.java.NewConverter(f.javaSpec())
	}
}

// judgeInJava adds the keys of a factory's Java plugin to the report, and reports whether all is well with them.
func judgeInJava[T connect.Configurable](r *Report, f *Factory[T], classKey, group string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), javahost.Patience)
	defer cancel()
	settings, err := f.java.Judge(ctx, f.javaSpec())
	if err != nil {
		r.fault(classKey, err)
		return false
	}
	valid := r.addFromJava(group, f.prefix, settings)
	r.leaveToJava(group, f.prefix, f.props)
	return valid
}

// addFromJava is [Report.Add] for Java's verdicts.
func (r *Report) addFromJava(group, prefix string, verdicts []javahost.Setting) (valid bool) {
	valid = true
	for _, verdict := range verdicts {
		s := settingOf(verdict)
		if s.Key.Name = prefix + s.Key.Name; group != "" {
			s.Key.Group = group
		}
		r.merge(s)
		r.javas, valid = append(r.javas, s.Key.Name), valid && s.Err == nil
	}
	return valid
}

func settingOf(verdict javahost.Setting) connect.Setting {
	s := connect.Setting{Key: connect.KeyInfo{Type: connect.ConfigString, Importance: connect.ImportanceLow}}
	if d := verdict.Definition; d != nil {
		s.Key = connect.KeyInfo{
			Name: d.Name, Type: connect.ConfigType(d.Type), Doc: d.Documentation, Group: d.Group, Importance: connect.Importance(d.Importance), Required: d.Required,
		}
		if d.Default != nil {
			s.Key.Default, s.Key.HasDefault = *d.Default, true
		}
	}
	if v := verdict.Value; v != nil {
		if s.Key.Name, s.Key.Choices = v.Name, v.Recommended; v.Value != nil {
			s.Value, s.HasValue = *v.Value, true
		}
		if len(v.Errors) > 0 {
			s.Err = verbatimError(strings.Join(v.Errors, "\n"))
		}
	}
	return s
}

// leaveToJava declares the other keys under prefix, without their values. A Java plugin may read keys that it does not list.
func (r *Report) leaveToJava(group, prefix string, props map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if strings.HasPrefix(key, prefix) && r.find(key) == nil {
			r.javas = append(r.javas, key)
			r.merge(connect.Setting{Key: connect.KeyInfo{
				Name: key, Type: connect.ConfigString, Group: group, Importance: connect.ImportanceLow, Doc: "The Java plugin is given this key, and does not list it.",
			}})
		}
	}
}

// IsJavas reports whether a key is read by a Java plugin, or asks for one. A Java worker does the same with it.
func (r *Report) IsJavas(key string) bool {
	return key == KeyJavaClasses || slices.Contains(r.javas, key)
}

// javaProvider returns the config provider of that class on plugin.path.
func (c *Catalog) javaProvider(class string, params map[string]string) (connect.ConfigProvider, error) {
	entry, found, why := c.Lookup(class, nil, provider)
	if !found {
		return nil, verbatimError(fmt.Sprintf("Class %s could not be found.%s", class, why))
	}
	return c.Java.NewProvider(javahost.Spec{Class: entry.Class, Props: params}), nil
}

// UsesJava reports whether the connector, or any plugin around it, runs in the Java host.
func (d *Definition) UsesJava() bool {
	return d.Plugin.InJava || slices.ContainsFunc(roles, func(role connect.Role) bool { return d.Converters[role].InJava() }) ||
		slices.ContainsFunc(d.Transforms, TransformStep.UsesJava)
}

// UsesJava reports whether the transform or its predicate runs in the Java host.
func (s TransformStep) UsesJava() bool {
	return s.InJava() || (s.Predicate != nil && s.Predicate.InJava())
}
