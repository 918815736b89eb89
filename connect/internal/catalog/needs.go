package catalog

import (
	"maps"
	"slices"
	"strings"

	"deps.dev/util/semver"
)

// need is a plugin that a connector's config names.
type need struct {
	name   string
	wanted []Kind
	// versions is one version, a range in Maven's syntax, or "".
	versions string
}

// needsOf leaves out the plugins that placeholders name.
func needsOf(props map[string]string) (needs []need) {
	add := func(key, versionKey string, wanted ...Kind) {
		if name := strings.TrimSpace(props[key]); name != "" && !strings.Contains(name, "${") {
			needs = append(needs, need{name, wanted, strings.TrimSpace(props[versionKey])})
		}
	}
	add(KeyClass, "connector."+keyVersion, Sink, Source)
	for _, role := range roles {
		add(converterKey(role), converterKey(role)+"."+keyVersion, Converter)
	}
	for list, kind := range map[string]Kind{"transforms": Transform, "predicates": Predicate} {
		for _, alias := range splitList(props[list]) {
			add(list+"."+alias+".type", list+"."+alias+"."+keyVersion, kind)
		}
	}
	return needs
}

// Foreign returns the classes of a config that do not run natively on this worker, as it spells them. It starts no host.
func (c *Catalog) Foreign(props map[string]string) (names []string) {
	for _, n := range needsOf(props) {
		if e, found := c.Find(n.name, n.wanted...); !found || prefersJava(props, n.name, e.Class) {
			names = append(names, n.name)
		}
	}
	return names
}

// Lacking counts the plugins of a config that a worker lacks, given its built-in classes and the versions of its Java classes.
func Lacking(props map[string]string, native []string, java map[string][]string) (count int) {
	javaClasses := slices.Collect(maps.Keys(java))
	hosted := false
	for _, n := range needsOf(props) {
		// A hosted connector takes all of its plugins from Java.
		if class, found := n.among(native); found && !hosted && !prefersJava(props, n.name, class) {
			continue
		}
		hosted = hosted || slices.Contains(n.wanted, Sink)
		if class, found := n.among(javaClasses); !found || !slices.ContainsFunc(java[class], n.allows) {
			count++
		}
	}
	return count
}

func (n need) among(classes []string) (class string, found bool) {
	i := slices.IndexFunc(classes, func(class string) bool {
		return class == n.name || Entry{Class: class, Kind: n.wanted[0]}.hasAlias(n.name)
	})
	if i < 0 {
		return "", false
	}
	return classes[i], true
}

// allows gives what it cannot read the benefit of the doubt, since the Java host has the last word.
func (n need) allows(version string) bool {
	if n.versions == "" || n.versions == "latest" || n.versions == version || strings.Contains(n.versions, "${") {
		return true
	}
	spec := n.versions
	if !strings.ContainsAny(spec, "[(") {
		spec = "[" + spec + "]" // To Maven, a bare version is only a wish.
	}
	constraint, err := semver.Maven.ParseConstraint(spec)
	return err != nil || constraint.Match(version)
}
