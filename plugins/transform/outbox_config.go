package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

type outboxConfig struct {
	id, key, payload, route, timestamp, version outboxColumn

	extras        []extraColumn
	onMissing     string
	onUpdate      string
	topics        renaming
	emptyIsDelete bool
	useDefaults   bool

	expands   bool
	expansion jsonExpansion
}

// outboxColumn has an empty name if the config does without it.
type outboxColumn struct {
	name string
	// given is false for a default name, which Oracle spells in capitals.
	given bool
}

// extraColumn is an item of table.fields.additional.placement.
type extraColumn struct{ name, placement, alias string }

const (
	placedInHeader    = "header"
	placedInEnvelope  = "envelope"
	placedAsPartition = "partition"
)

func (c *outboxConfig) Define(def *connect.ConfigDef) {
	column := func(p *outboxColumn, key, holding string) *connect.ConfigKey {
		return def.String(&p.name, key, "The column that holds "+holding+".").Given(&p.given)
	}
	needed := func(p *outboxColumn, key, holding, byDefault string) {
		column(p, key, holding).Default(byDefault).Check(func() error { return notBlank(p.name) })
	}
	needed(&c.id, "table.field.event.id", "the value of the header id", "id")
	needed(&c.key, "table.field.event.key", "the key", "aggregateid")
	needed(&c.payload, "table.field.event.payload", "the value", "payload")
	needed(&c.route, "route.by.field", "the text from which the topic is made", "aggregatetype")
	column(&c.timestamp, "table.field.event.timestamp", "the timestamp, in place of the event's ts_ms")
	column(&c.version, "table.field.event.schema.version", "the version of the value's schema, if columns are placed in an envelope")
	var extras []string
	def.List(&extras, "table.fields.additional.placement", "More columns, each as COLUMN:header, COLUMN:envelope or COLUMN:partition, and optionally :NAME.").
		Check(func() error { return c.parseExtras(extras) })
	connect.Enum(def, &c.onMissing, "table.field.additional.missing", "What to do if the table lacks one of those.", "error", "ignore").Default("error")
	connect.Enum(def, &c.onUpdate, "table.op.invalid.behavior", "Whether an update is dropped and logged at that level, or is a bad record (fatal).",
		"warn", "error", "fatal").Default("warn")

	c.topics.defineRegex(def, "route.topic.regex", "A Java regular expression for route.by.field. A text that does not match is the topic itself.").
		Default("(?<routedByValue>.*)")
	c.topics.defineReplacement(def, "route.topic.replacement", "The topic, in which $1 and ${name} stand for groups.").Default("outbox.event.${routedByValue}")
	def.Bool(&c.emptyIsDelete, "route.tombstone.on.empty.payload", "Whether a null or blank payload makes a tombstone.").Default("false")

	def.Bool(&c.expands, "table.expand.json.payload", "Whether a payload that is a JSON object or array becomes a struct or an array.").Default("false")
	c.expansion.define(def)
	defineUseDefaults(def, &c.useDefaults)

	def.Unsupported(connect.ConfigString, "field.name.adjustment.mode", "the payload's fields keep their names. Rename them with ReplaceField.").Default("none")
	def.NoEffect(connect.ConfigString, "table.field.event.type", "Debezium does not read that column either. List it in table.fields.additional.placement.")
	for _, key := range []string{"tracing.span.context.field", "tracing.operation.name", "tracing.with.context.field.only"} {
		def.NoEffect(connect.ConfigString, key, "the worker makes no OpenTelemetry spans.")
	}
}

func (c *outboxConfig) parseExtras(items []string) error {
	inEnvelope := []string{outboxPayload}
	for _, item := range items {
		parts := splitColons(item)
		if len(parts) < 2 || len(parts) > 3 {
			return fmt.Errorf("%s is not of the form COLUMN:PLACEMENT[:NAME]", item)
		}
		extra := extraColumn{name: strings.TrimSpace(parts[0]), placement: strings.ToLower(strings.TrimSpace(parts[1]))}
		if extra.alias = extra.name; len(parts) == 3 {
			extra.alias = strings.TrimSpace(parts[2])
		}
		switch extra.placement {
		case placedInHeader, placedAsPartition:
		case placedInEnvelope:
			if slices.Contains(inEnvelope, extra.alias) {
				return fmt.Errorf("the envelope would have two fields named %s", extra.alias)
			}
			inEnvelope = append(inEnvelope, extra.alias)
		default:
			return fmt.Errorf("the placement of %s is not header, envelope or partition", extra.name)
		}
		c.extras = append(c.extras, extra)
	}
	return nil
}

func (c *outboxConfig) hasEnvelope() bool {
	return slices.ContainsFunc(c.extras, func(extra extraColumn) bool { return extra.placement == placedInEnvelope })
}
