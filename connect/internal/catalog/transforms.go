package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// maxAliases limits a connector's transforms, and its predicates.
const maxAliases = 256

// TransformStep is one link in a connector's chain of transforms.
type TransformStep struct {
	Factory[connect.Transform]
	Alias string
	// Predicate is nil for a transform that applies to every record.
	Predicate *Factory[connect.Predicate]
	// Negate has it apply to the records for which the predicate is false.
	Negate bool
}

// GoesByTopic reports whether the step applies to all of a topic's records or to none.
func (s *TransformStep) GoesByTopic() bool {
	return s.Predicate == nil || strings.HasSuffix(s.Predicate.Class, ".TopicNameMatches")
}

// IsFilter reports whether the step drops every record that it applies to.
func (s *TransformStep) IsFilter() bool {
	return s.Class == "org.apache.kafka.connect.transforms.Filter"
}

func defineAliases(def *connect.ConfigDef, aliases *[]string, key, doc string) {
	def.List(aliases, key, doc).Default("").Check(func() (err error) {
		if len(*aliases) > maxAliases {
			err = fmt.Errorf("a connector has at most %d %s", maxAliases, key)
		} else if distinct := slices.Compact(slices.Sorted(slices.Values(*aliases))); len(distinct) < len(*aliases) {
			err = verbatimError("Duplicate alias provided.")
		}
		if err != nil {
			*aliases = nil
		}
		return err
	})
}

func (c *Catalog) resolveTransforms(r *Report, common *Common, props map[string]string, files connect.FileAccess) []TransformStep {
	steps := make([]TransformStep, len(common.transforms))
	predicates := make([]Factory[connect.Predicate], len(common.predicates))

	for i, alias := range common.transforms {
		step, group := &steps[i], "Transforms: "+alias
		step.Alias = alias
		step.Factory = Factory[connect.Transform]{prefix: "transforms." + alias + ".", props: props, files: files}
		r.Add(group, step.prefix, declarations(func(def *connect.ConfigDef) {
			defineClass(def, "The transform's class.")
			step.defineCondition(def, common.predicates, predicates)
		}), props, files)
		resolveAliased(c, r, &step.Factory, Transform, group)
	}

	for i, alias := range common.predicates {
		f, group := &predicates[i], "Predicates: "+alias
		*f = Factory[connect.Predicate]{prefix: "predicates." + alias + ".", props: props, files: files}
		r.Add(group, f.prefix, declarations(func(def *connect.ConfigDef) { defineClass(def, "The predicate's class.") }), props, files)
		resolveAliased(c, r, f, Predicate, group)
		if !slices.ContainsFunc(steps, func(step TransformStep) bool { return step.Predicate == f }) {
			r.Note("predicates: no transform names " + alias + " as its predicate.")
		}
	}
	return steps
}

func (s *TransformStep) defineCondition(def *connect.ConfigDef, aliases []string, predicates []Factory[connect.Predicate]) {
	var alias string
	def.String(&alias, "predicate", "The alias of a predicate. The transform applies only to records for which it is true.").
		Importance(connect.ImportanceMedium).Check(func() error {
		if i := slices.Index(aliases, alias); i >= 0 {
			s.Predicate = &predicates[i]
		} else if alias != "" {
			return errors.New("the connector's key predicates does not list that alias")
		}
		return nil
	})
	def.Bool(&s.Negate, "negate", "Apply the transform to the other records instead.").
		Default("false").Importance(connect.ImportanceMedium).Check(func() error {
		if s.Negate && alias == "" {
			return verbatimError(fmt.Sprintf("Config '%snegate' was provided but there is no config '%[1]spredicate' defining a predicate to be negated.", s.prefix))
		}
		return nil
	})
}

// WithBlindTransforms returns a definition whose transforms and predicates get
// placeholders as they are written, and the keys that this changes. A transform
// can put its settings into a record in any form, which [Secrets] would not find.
func (d *Definition) WithBlindTransforms() (*Definition, []string) {
	blind := *d
	blind.Transforms = slices.Clone(d.Transforms)
	for i := range blind.Transforms {
		step := &blind.Transforms[i]
		if step.props = d.written; step.Predicate != nil {
			step.Predicate = new(*step.Predicate)
			step.Predicate.props = d.written
		}
	}
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(d.written)) {
		if d.written[key] != d.Props[key] && isOfTransform(key) {
			keys = append(keys, key)
		}
	}
	return &blind, keys
}

func defineClass(def *connect.ConfigDef, doc string) {
	def.Func(connect.ConfigClass, "type", doc, func(string) error { return nil }).Required()
}

// resolveAliased completes f from its key "type", unless that is missing.
func resolveAliased[T connect.Configurable](c *Catalog, r *Report, f *Factory[T], kind Kind, group string) {
	if key := f.prefix + "type"; r.find(key).Err == nil {
		resolveFactory(c, r, f, key, kind, group)
	}
}
