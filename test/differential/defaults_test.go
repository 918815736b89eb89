//go:build e2e

package differential

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// changedDefault is a key whose default here gives other results than Java's plugins do.
type changedDefault struct {
	key, asJava string
	// plugins are those that must be seen to differ, and passage is a piece of what the docs say.
	plugins []string
	passage string
	// explains reports whether a difference is of the kind that the docs describe.
	explains func(*difference) bool
}

var changedDefaults = []changedDefault{
	{
		"replace.null.with.default", "true",
		[]string{
			"JsonConverter", "Cast", "ExtractField", "ExtractNewRecordState", "Flatten", "HeaderFrom", "HeaderToValue", "UnwrapFromEnvelope",
			"InsertField", "MaskField",
			"ReplaceField", "SetSchemaMetadata", "TimestampConverter", "ValueToKey",
		},
		"A default applies only to an absent field",
		func(d *difference) bool {
			text := d.before.Text + d.ours.Text
			return strings.Contains(text, " default:") && strings.Contains(text, "null")
		},
	},
	{
		"decimal.format", "BASE64", []string{"JsonConverter"}, "Without a schema, base64 would not tell a decimal's scale",
		func(d *difference) bool {
			return d.plugin.name() == "JsonConverter" && d.plugin.Config["schemas.enable"] == "false" && strings.Contains(d.before.Text, "Decimal")
		},
	},
	{
		"lenient", "true", []string{"JsonConverter", "StringConverter", "ExtractField", "TimestampConverter"}, "`lenient=true`",
		func(d *difference) bool {
			// A strict pattern also reads more of some texts.
			return strings.Contains(d.ours.Cause, "lenient=true") || d.plugin.name() == "TimestampConverter" && strings.ContainsAny(d.plugin.Config["format"], "hKX")
		},
	},
}

// withJavasDefaults sets the keys that s leaves to their defaults, where those differ from Java's.
func withJavasDefaults(s scenario, defaults ...changedDefault) scenario {
	set := func(p plugin) plugin {
		p.Config = maps.Clone(p.Config)
		for _, d := range defaults {
			if _, isSet := p.Config[d.key]; !isSet {
				p.Config[d.key] = d.asJava
			}
		}
		return p
	}
	s.Key, s.Value, s.Header = set(s.Key), set(s.Value), set(s.Header)
	s.Steps = each(s.Steps, func(next step) step { return step{set(next.Transform), next.Predicate, next.Negate} })
	if s.Encoder != nil {
		s.Encoder = new(set(*s.Encoder))
	}
	return s
}

// checkDefaults leaves one key at a time to its default, and compares the results with those of Java's setting,
// which judge has held against Java itself.
func checkDefaults(t *testing.T, scenarios []scenario) {
	for i, changed := range changedDefaults {
		seen, unexplained := make(map[string]bool), 0
		for _, s := range scenarios {
			asJava := withJavasDefaults(s, changedDefaults...)
			byDefault := withJavasDefaults(s, slices.Delete(slices.Clone(changedDefaults), i, i+1)...)
			javas, ours := newPipeline(&asJava), newPipeline(&byDefault)
			for j := range s.Inputs {
				in := &s.Inputs[j]
				switch d := compare(&byDefault, in, javas.trace(t.Context(), in), ours.trace(t.Context(), in)); {
				case d == nil:
				case changed.explains(d):
					seen[d.plugin.name()] = true
				case unexplained < shownDifferences:
					unexplained++
					t.Errorf("by the default of %s: %v", changed.key, d)
				}
			}
		}
		for _, name := range changed.plugins {
			if !seen[name] {
				t.Errorf("the default of %s makes no difference to %s", changed.key, name)
			}
		}
	}
}
