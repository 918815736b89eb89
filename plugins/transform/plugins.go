// Package transform holds the transforms and predicates that ship with Apache
// Kafka, the common ones of Debezium, Confluent and Aiven, and those that evaluate expressions.
package transform

import "github.com/lockstep/lockstep/connect"

const (
	apache    = "org.apache.kafka.connect.transforms."
	debezium  = "io.debezium.transforms."
	confluent = "io.confluent.connect.transforms."
	aiven     = "io.aiven.kafka.connect.transforms."
	own       = "lockstep.transforms."
)

// Plugins returns the transforms and predicates, under their Java class names.
func Plugins() []connect.Plugin {
	plugins := []connect.Plugin{
		transformPlugin[dropHeaders](apache + "DropHeaders"),
		transformPlugin[filter](apache + "Filter"),
		transformPlugin[insertHeader](apache + "InsertHeader"),
		transformPlugin[regexRouter](apache + "RegexRouter"),
		transformPlugin[timestampRouter](apache + "TimestampRouter"),
		transformPlugin[valueToKey](apache + "ValueToKey"),
		transformPlugin[condition](own + "KeepIf"),

		transformPlugin[extractNewRecordState](debezium + "ExtractNewRecordState"),
		transformPlugin[unwrapFromEnvelope](debezium + "UnwrapFromEnvelope"),
		transformPlugin[headerToValue](debezium + "HeaderToValue"),
		transformPlugin[timezoneConverter](debezium + "TimezoneConverter"),
		transformPlugin[outboxRouter](debezium + "outbox.EventRouter"),
		connect.TransformPlugin{Class: debezium + "ByLogicalTableRouter", New: func() connect.Transform {
			return &tableRouter{defaultKeyField: "__dbz__physicalTableIdentifier"}
		}},
		connect.TransformPlugin{Class: debezium + "ToLogicalTopicRouter", New: func() connect.Transform {
			return &tableRouter{defaultKeyField: "__dbz__sourceIdentifier"}
		}},

		connect.TransformPlugin{Class: confluent + "ExtractTopic$Header", New: func() connect.Transform {
			return newConfluentsExtractTopic(part(connect.RoleHeader))
		}},
		connect.TransformPlugin{Class: confluent + "TombstoneHandler", New: func() connect.Transform {
			return &tombstoneHandler{silent: "ignore", warn: "warn", hasDefault: true}
		}},
		connect.TransformPlugin{Class: aiven + "TombstoneHandler", New: func() connect.Transform {
			return &tombstoneHandler{silent: "drop_silent", warn: "drop_warn"}
		}},

		predicatePlugin[hasHeaderKey](apache + "predicates.HasHeaderKey"),
		predicatePlugin[recordIsTombstone](apache + "predicates.RecordIsTombstone"),
		predicatePlugin[topicNameMatches](apache + "predicates.TopicNameMatches"),
		predicatePlugin[condition](own + "predicates.Condition"),
	}
	for _, t := range []struct {
		class string
		new   func(part) connect.Transform
	}{
		{apache + "Cast", newCast},
		{apache + "ExtractField", newExtractField},
		{apache + "Flatten", newFlatten},
		{apache + "HeaderFrom", newHeaderFrom},
		{apache + "HoistField", newHoistField},
		{apache + "InsertField", newInsertField},
		{apache + "MaskField", newMaskField},
		{apache + "ReplaceField", newReplaceField},
		{apache + "SetSchemaMetadata", newSetSchemaMetadata},
		{apache + "TimestampConverter", newTimestampConverter},
		{confluent + "ExtractTopic", newConfluentsExtractTopic},
		{aiven + "ExtractTopic", newAivensExtractTopic},
		{own + "ComputeField", newComputeField},
	} {
		plugins = append(plugins,
			connect.TransformPlugin{Class: t.class + "$Key", New: func() connect.Transform { return t.new(part(connect.RoleKey)) }},
			connect.TransformPlugin{Class: t.class + "$Value", New: func() connect.Transform { return t.new(part(connect.RoleValue)) }},
		)
	}
	return plugins
}

func transformPlugin[T any, P interface {
	*T
	connect.Transform
}](class string) connect.Plugin {
	return connect.TransformPlugin{Class: class, New: func() connect.Transform { return P(new(T)) }}
}

func predicatePlugin[T any, P interface {
	*T
	connect.Predicate
}](class string) connect.Plugin {
	return connect.PredicatePlugin{Class: class, New: func() connect.Predicate { return P(new(T)) }}
}
