package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// timezoneConverter is Debezium's transform that moves the times in change events to another zone.
type timezoneConverter struct {
	zone     zone
	includes bool
	rules    map[ruleSubject]*timezoneRule
	// unlisted is for the events that no rule names. It is nil if they are left alone.
	unlisted *timezoneRule
	tables   connect.SchemaCache[*field.Getter]
}

// ruleSubject is a topic or a table, or with an empty kind either.
type ruleSubject struct{ kind, name string }

const (
	byTopic = "topic"
	byTable = "source"
)

type timezoneRule struct {
	// fields is empty if the rule is about all.
	fields  []string
	editors connect.SchemaCache[*field.Editor]
}

func (c *timezoneConverter) Define(def *connect.ConfigDef) {
	def.Func(connect.ConfigString, "converted.timezone", "A zone such as Europe/Paris, or an offset such as +05:30.", c.zone.parse).Required()
	const form = "each as source:TABLE, topic:TOPIC or a bare name, and optionally :FIELD."
	var included, excluded []string
	def.List(&included, "include.list", "What alone is converted, "+form).Check(func() error {
		c.includes = len(included) > 0
		return c.addRules(included)
	})
	def.List(&excluded, "exclude.list", "What is not converted, "+form).Check(func() error {
		if c.includes && len(excluded) > 0 {
			return errors.New("give either this or include.list")
		}
		if !c.includes {
			c.unlisted = new(timezoneRule)
		}
		return c.addRules(excluded)
	})
}

// addRules lets an item without a kind have that of the item before it.
func (c *timezoneConverter) addRules(items []string) error {
	var kind string
	for _, item := range items {
		parts := strings.Split(item, ":")
		if first := strings.ToLower(parts[0]); len(parts) > 1 && (first == byTopic || first == byTable) {
			kind, parts = first, parts[1:]
		}
		if len(parts) > 2 || slices.Contains(parts, "") {
			return fmt.Errorf("%s is not of the form [source:|topic:]NAME[:FIELD]", item)
		}
		if c.rules == nil {
			c.rules = make(map[ruleSubject]*timezoneRule)
		}
		subject := ruleSubject{kind, parts[0]}
		if c.rules[subject] == nil {
			c.rules[subject] = new(timezoneRule)
		}
		c.rules[subject].fields = append(c.rules[subject].fields, parts[1:]...)
	}
	return nil
}

func (c *timezoneConverter) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	schema, event, err := record.Value.Decode(ctx)
	if err != nil || event.IsNull() {
		return err == nil, err
	}
	if schema == nil && isWrappedEvent(event) {
		return false, errWrappedEvent
	}
	if !isChangeEvent(schema, event) {
		return true, nil
	}
	rule := c.ruleFor(record.Topic, c.tableOf(schema, event))
	if rule == nil {
		return true, nil
	}
	if schema == nil {
		return false, errors.New("the change event has no schema, which alone says which of its fields are times")
	}
	editor, err := rule.editors.Get(schema, func(envelope *connect.Schema) (*field.Editor, error) { return c.plan(rule, envelope) })
	if err == nil {
		schema, event, err = editor.Apply(record, schema, event)
	}
	if err != nil {
		return false, err
	}
	record.Value = connect.NewData(schema, event)
	return true, nil
}

func (c *timezoneConverter) tableOf(envelope *connect.Schema, event connect.Value) string {
	getter, _ := c.tables.Get(envelope, func(envelope *connect.Schema) (*field.Getter, error) {
		getter, _ := field.Path{"source", "table"}.In(envelope, false) // Otherwise it gives the event, which is no string.
		return &getter, nil
	})
	if table := getter.Get(event); table.Type() == connect.TypeString {
		return table.Text()
	}
	return ""
}

// ruleFor returns nil if nothing is to be converted.
func (c *timezoneConverter) ruleFor(topic, table string) *timezoneRule {
	for _, subject := range [...]ruleSubject{{byTopic, topic}, {byTable, table}, {"", topic}, {"", table}} {
		if rule := c.rules[subject]; rule != nil && (c.includes || len(rule.fields) > 0) {
			return rule
		} else if rule != nil {
			return nil
		}
	}
	return c.unlisted
}

func (c *timezoneConverter) plan(rule *timezoneRule, envelope *connect.Schema) (*field.Editor, error) {
	editor := new(field.Editor)
	for _, part := range envelope.Fields {
		named := rule.fieldsIn(part.Name)
		if part.Name != "before" && part.Name != "after" && (part.Name != "source" || len(named) == 0) {
			continue
		}
		for _, f := range part.Schema.Fields {
			convert := c.zone.conversionOf(f, part.Name == "source")
			if convert == nil || len(rule.fields) > 0 && slices.Contains(named, f.Name) != c.includes {
				continue
			}
			err := editor.Convert(field.Path{part.Name, f.Name}, func(same *connect.Schema) (*connect.Schema, field.Func, error) {
				return same, func(_ *connect.Record, v connect.Value) (connect.Value, error) {
					if v.IsNull() {
						return v, nil
					}
					return convert(v)
				}, nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return editor, nil
}

// fieldsIn returns those that the rule names in a part of the event. A name without a part is in both rows.
func (r *timezoneRule) fieldsIn(part string) (names []string) {
	for _, name := range r.fields {
		switch parent, rest, dotted := strings.Cut(name, "."); {
		case dotted && parent == part:
			names = append(names, rest)
		case part != "source" && (!dotted || parent != "before" && parent != "after" && parent != "source"):
			names = append(names, name)
		}
	}
	return names
}
