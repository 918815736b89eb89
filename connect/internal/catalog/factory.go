package catalog

import (
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

// Factory makes configured instances of a converter, a transform or a predicate.
type Factory[T connect.Configurable] struct {
	Class string

	entry  Entry
	role   connect.Role
	prefix string
	props  map[string]string
	files  connect.FileAccess
	// java is set for a plugin that runs there.
	java *javahost.Host
}

// FactoryOf returns the factory of a plugin that no config names. The role is for a converter.
func FactoryOf[T connect.Configurable](plugin connect.Plugin, role connect.Role) Factory[T] {
	entry, _ := describe(plugin)
	return Factory[T]{Class: entry.Class, entry: entry, role: role}
}

// InJava reports whether its instances run in the Java host.
func (f Factory[T]) InJava() bool { return f.java != nil }

// New returns an instance for one goroutine.
func (f Factory[T]) New() (T, error) {
	if f.InJava() {
		instance, _ := f.newInJava().(T)
		return instance, nil
	}
	instance, _ := f.entry.instance(f.role).(T) // The entry was looked up by T's kind.
	return instance, connect.Configure(embedded{prefix: f.prefix, inner: instance}, f.props, f.files).Err()
}

var roles = []connect.Role{connect.RoleKey, connect.RoleValue, connect.RoleHeader}

// Converters holds a factory for each role.
type Converters map[connect.Role]Factory[connect.Converter]

func converterKey(role connect.Role) string { return string(role) + ".converter" }

// ResolveConverters returns the converters that props names, and adds them to
// the report, which must have the keys that name them.
func (c *Catalog) ResolveConverters(r *Report, props map[string]string, files connect.FileAccess) Converters {
	converters := make(Converters)
	for _, role := range roles {
		key := converterKey(role)
		if r.find(key).Value == "" {
			continue
		}
		f := Factory[connect.Converter]{role: role, prefix: key + ".", props: props, files: files}
		kind := Converter
		if role == connect.RoleHeader {
			kind = HeaderConverter
		}
		if resolveFactory(c, r, &f, key, kind, "Converter: "+string(role)) {
			converters[role] = f
		}
	}
	return converters
}

// resolveFactory completes f from the class under classKey, and reports whether it works.
func resolveFactory[T connect.Configurable](c *Catalog, r *Report, f *Factory[T], classKey string, kind Kind, group string) bool {
	class := r.find(classKey).Value
	entry, found, why := c.Lookup(class, f.props, kind)
	if !found {
		problem := fmt.Sprintf("Class %s could not be found.%s", class, why)
		if _, hasForms := c.Find(class+"$Value", kind); hasForms {
			problem = fmt.Sprintf("This class is abstract and cannot be created. Did you mean %s$Key, %[1]s$Value?", class)
		}
		r.fault(classKey, verbatimError(problem))
		return false
	}
	if f.Class, f.entry = entry.Class, entry; entry.InJava {
		f.java = c.Java
		return judgeInJava(r, f, classKey, group)
	}
	return r.Add(group, f.prefix, entry.instance(f.role), f.props, f.files)
}
