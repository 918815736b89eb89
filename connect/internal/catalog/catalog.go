// Package catalog knows the worker's plugins, and turns a connector's config
// into a [Definition] that a task can run, or into the reasons why not.
//
// All of it calls into plugins, so callers guard it against panics and hangs.
package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/dedup"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

// Kind is a type of plugin, as the REST API spells it.
type Kind string

// The kinds of plugins.
const (
	Sink            Kind = "sink"
	Source          Kind = "source"
	Transform       Kind = "transformation"
	Predicate       Kind = "predicate"
	Converter       Kind = "converter"
	HeaderConverter Kind = "header_converter"
	// Unknown is the kind of a stored connector whose class this worker lacks.
	Unknown Kind = "unknown"
)

// The order in which Java lists them.
var kinds = []Kind{Sink, Source, Transform, Predicate, Converter, HeaderConverter}

// Entry is one plugin.
type Entry struct {
	Class string
	Kind  Kind
	// InJava is set for a plugin that runs in the Java host. Only that has a Version.
	InJava  bool
	Version string

	plugin connect.Plugin
	// taskClass is that of a Java connector.
	taskClass string
}

// Catalog is a worker's plugins.
type Catalog struct {
	// Java has the plugins that are not built in. It may be nil.
	Java *javahost.Host

	entries []Entry
	// providers is by class. The REST API does not list them.
	providers map[string]connect.ProviderPlugin

	passwordKeys func() passwordKeys
}

// New returns a catalog of the plugins, whose classes must differ.
func New(plugins []connect.Plugin) (*Catalog, error) {
	c := &Catalog{providers: make(map[string]connect.ProviderPlugin)}
	c.passwordKeys = sync.OnceValue(c.findPasswordKeys)
	classes := make(map[string]bool)
	for _, plugin := range plugins {
		entry, complete := describe(plugin)
		switch {
		case entry.Class == "" || !complete:
			return nil, fmt.Errorf("plugin %q (%T) must be a value with a Class and a New function", entry.Class, plugin)
		case classes[entry.Class]:
			return nil, fmt.Errorf("two plugins have the class %s", entry.Class)
		}
		classes[entry.Class] = true
		if provider, ok := plugin.(connect.ProviderPlugin); ok {
			c.providers[provider.Class] = provider
			continue
		}
		c.entries = append(c.entries, entry)
		if entry.Kind == Converter {
			c.entries = append(c.entries, Entry{Class: entry.Class, Kind: HeaderConverter, plugin: plugin})
		}
	}
	slices.SortFunc(c.entries, compareEntries)
	return c, nil
}

func compareEntries(a, b Entry) int {
	return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.Class, b.Class))
}

func describe(plugin connect.Plugin) (entry Entry, complete bool) {
	switch p := plugin.(type) {
	case connect.SinkPlugin:
		return Entry{Class: p.Class, Kind: Sink, plugin: p}, p.New != nil
	case connect.SourcePlugin:
		return Entry{Class: p.Class, Kind: Source, plugin: p}, p.New != nil
	case connect.TransformPlugin:
		return Entry{Class: p.Class, Kind: Transform, plugin: p}, p.New != nil
	case connect.PredicatePlugin:
		return Entry{Class: p.Class, Kind: Predicate, plugin: p}, p.New != nil
	case connect.ConverterPlugin:
		return Entry{Class: p.Class, Kind: Converter, plugin: p}, p.New != nil
	case connect.ProviderPlugin:
		return Entry{Class: p.Class}, p.New != nil
	}
	return Entry{}, false
}

// Entries returns the built-in plugins of the given kinds, or of all.
func (c *Catalog) Entries(wanted ...Kind) []Entry {
	return slices.DeleteFunc(slices.Clone(c.entries), func(e Entry) bool {
		return len(wanted) > 0 && !slices.Contains(wanted, e.Kind)
	})
}

// Find returns the built-in plugin of one of the kinds that name stands for: its class,
// or else an alias that no other has.
func (c *Catalog) Find(name string, wanted ...Kind) (Entry, bool) {
	return findIn(c.entries, name, wanted)
}

func findIn(entries []Entry, name string, wanted []Kind) (Entry, bool) {
	isWanted := func(e Entry) bool { return len(wanted) == 0 || slices.Contains(wanted, e.Kind) }
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Class == name && isWanted(e) }); i >= 0 {
		return entries[i], true
	}
	var aliased []Entry
	for _, e := range entries {
		if isWanted(e) && e.hasAlias(name) && (len(aliased) == 0 || aliased[0].Class != e.Class) {
			aliased = append(aliased, e)
		}
	}
	if len(aliased) != 1 {
		return Entry{}, false
	}
	return aliased[0], true
}

// hasAlias accepts the simple class name, with or without its interface's name at the end.
func (e Entry) hasAlias(name string) bool {
	simple := e.Class[strings.LastIndexAny(e.Class, ".$")+1:]
	suffix := "Connector"
	switch e.Kind {
	case Converter, HeaderConverter:
		suffix = "Converter"
	case Transform:
		suffix = "Transformation"
	case Predicate:
		suffix = "Predicate"
	default:
	}
	return name != "" && (name == simple || name == strings.TrimSuffix(simple, suffix))
}

// verbatimError is an error in Kafka Connect's own words, which tools match on.
type verbatimError string

func (w verbatimError) Error() string { return string(w) }

// ConnectorOf returns the plugin that a connector's config names.
func (c *Catalog) ConnectorOf(props map[string]string) (Entry, error) {
	class := strings.TrimSpace(props[KeyClass])
	if class == "" {
		// Java prints the config here, passwords and all.
		return Entry{Kind: Unknown}, verbatimError("Connector config {...} contains no connector type")
	}
	entry, found, why := c.Lookup(class, props, Sink, Source)
	if !found {
		installed, _ := c.Installed(Sink, Source) // why has the reason.
		var available []string
		for _, e := range installed {
			available = append(available, e.Class)
		}
		if why != "" {
			why = "." + why
		}
		return Entry{Kind: Unknown}, verbatimError(fmt.Sprintf(
			"Failed to find any class that implements Connector and which name matches %s, available connectors are: %s%s",
			class, strings.Join(slices.Compact(available), ", "), why))
	}
	return entry, nil
}

// instance returns an unconfigured instance of the plugin.
func (e Entry) instance(role connect.Role) connect.Configurable {
	switch p := e.plugin.(type) {
	case connect.SinkPlugin:
		return p.New()
	case connect.SourcePlugin:
		return p.New()
	case connect.TransformPlugin:
		return p.New()
	case connect.PredicatePlugin:
		return p.New()
	case connect.ConverterPlugin:
		return p.New(role)
	}
	panic("catalog: an entry without a plugin")
}

// TaskClass returns the Java class of a connector's tasks.
func (e Entry) TaskClass() string {
	switch p := e.plugin.(type) {
	case connect.SinkPlugin:
		return p.TaskClass
	case connect.SourcePlugin:
		return p.TaskClass
	}
	return e.taskClass
}

// Keys returns a built-in plugin's own keys, and then, for a connector, those that all of its kind have.
func (e Entry) Keys() []connect.KeyInfo {
	instance := e.instance(connect.RoleValue)
	settings := connect.Configure(instance, nil, connect.FileAccess{})
	if _, isQueue := instance.(connect.QueueConnector); isQueue {
		settings = append(settings, connect.Configure(&dedup.Config{}, nil, connect.FileAccess{})...)
	}
	if e.Kind == Sink || e.Kind == Source {
		settings = append(settings, connect.Configure(&Common{kind: e.Kind}, nil, connect.FileAccess{})...)
	}
	keys := make([]connect.KeyInfo, len(settings))
	for i, s := range settings {
		keys[i] = s.Key
	}
	return keys
}
