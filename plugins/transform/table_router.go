package transform

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// tableRouter is Debezium's router that gives the events of several tables one topic, and keeps their keys apart.
type tableRouter struct {
	defaultKeyField string

	topics, identifiers renaming
	keepsKeysApart      bool
	keyField            string
	adjustment          nameAdjustment

	routes routeCache[*tableRoute]
}

// tableRoute is what becomes of one topic's records. Its topic is "" if they are left alone.
type tableRoute struct {
	topic string

	keyEditor       field.Editor
	keys, envelopes connect.SchemaCache[*connect.Schema]
}

func (r *tableRouter) Define(def *connect.ConfigDef) {
	r.topics.defineRegex(def, "topic.regex", "A Java regular expression. A topic is renamed if all of its name matches.").Required().
		Check(func() error { return notBlank(r.topics.pattern) })
	r.topics.defineReplacement(def, "topic.replacement", "The new name, in which $1 and ${name} stand for groups.").Required()
	def.Bool(&r.keepsKeysApart, "key.enforce.uniqueness", "Whether each key gets a field that says which table it is from.").Default("true")
	def.String(&r.keyField, "key.field.name", "The name of that field.").Default(r.defaultKeyField)
	r.identifiers.defineRegex(def, "key.field.regex", "If this matches the old topic, key.field.replacement takes its place in that field.")
	r.identifiers.defineReplacement(def, "key.field.replacement", "The field's value, in which $1 and ${name} stand for groups.").
		NoEffectIf(func() bool { return r.identifiers.pattern == "" }, "key.field.regex is not set.")
	connect.Enum(def, &r.adjustment, "schema.name.adjustment.mode", "How the names of the new schemas are made fit for Avro.",
		adjustNone, adjustAvro, adjustUnicode).Default(string(adjustNone))
	for _, key := range []string{"logical.table.cache.size", "logical.destination.cache.size"} {
		def.NoEffect(connect.ConfigInt, key, "the worker's record.buffer.bytes bounds all caches of schemas.")
	}
}

func (r *tableRouter) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	route, err := r.routes.get(record.Topic, r.route)
	if err != nil {
		return false, err
	}
	if route.topic == "" {
		return true, nil
	}
	key, err := r.keyFor(ctx, route, record)
	if err != nil {
		return false, err
	}
	schema, value, err := record.Value.Decode(ctx)
	if err != nil {
		return false, err
	}
	if isEnvelope(schema) && value.Type() == connect.TypeStruct {
		schema, _ = route.envelopes.Get(schema, func(old *connect.Schema) (*connect.Schema, error) { return r.envelopeFor(route.topic, old), nil })
		record.Value = connect.NewData(schema, value)
	}
	record.Topic, record.Key = route.topic, key
	return true, nil
}

func (r *tableRouter) route(topic string) (*tableRoute, error) {
	renamed, matches, err := r.topics.apply(topic)
	identifier, _, identifierErr := r.identifiers.apply(topic)
	if err := errors.Join(err, identifierErr); err != nil {
		return nil, errMatching(topic, err)
	}
	route := new(tableRoute)
	if matches {
		route.topic = renamed
	}
	return route, route.keyEditor.Insert(field.Path{r.keyField}, &stringSchema, constant(connect.StringValue(identifier)))
}

func (r *tableRouter) keyFor(ctx context.Context, route *tableRoute, record *connect.Record) (connect.Data, error) {
	schema, key, err := record.Key.Decode(ctx)
	if err != nil || key.IsNull() {
		return connect.Data{}, err
	}
	if r.keepsKeysApart {
		if err := field.Require("key.enforce.uniqueness", schema, key); err != nil {
			return connect.Data{}, err
		}
		if schema == nil && (field.Path{r.keyField}).IsIn(key) {
			return connect.Data{}, field.DuplicateName(r.keyField)
		}
		if schema, key, err = route.keyEditor.Apply(record, schema, key); err != nil {
			return connect.Data{}, err
		}
	}
	if key.Type() == connect.TypeStruct {
		schema, _ = route.keys.Get(schema, func(old *connect.Schema) (*connect.Schema, error) { return r.named(old, route.topic+".Key"), nil })
	}
	return connect.NewData(schema, key), nil
}

func (r *tableRouter) envelopeFor(topic string, old *connect.Schema) *connect.Schema {
	envelope := r.named(old, topic+".Envelope")
	envelope.Fields = slices.Clone(old.Fields)
	rows := make(map[*connect.Schema]*connect.Schema)
	for i, f := range old.Fields {
		if (f.Name == "before" || f.Name == "after") && f.Schema.Type == connect.TypeStruct {
			if rows[f.Schema] == nil {
				rows[f.Schema] = r.named(f.Schema, topic+".Value")
			}
			envelope.Fields[i].Schema = rows[f.Schema]
		}
	}
	return envelope
}

func (r *tableRouter) named(old *connect.Schema, name string) *connect.Schema {
	schema := *old
	schema.Name = r.adjustment.apply(name)
	return &schema
}
