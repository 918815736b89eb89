package pubsub

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/lockstep/lockstep/connect"
)

const (
	// orderingKeyName stands for the ordering key where an attribute's name is expected.
	orderingKeyName = "orderingKey"
	bodyField       = "message"
	// maxSchemas bounds the cache of a subscription whose attributes' names never repeat.
	maxSchemas = 1024
)

var (
	keySchema    = &connect.Schema{Type: connect.TypeString, Optional: true}
	stringSchema = &connect.Schema{Type: connect.TypeString}
	bytesSchema  = &connect.Schema{Type: connect.TypeBytes}
)

type partitionScheme string

const (
	roundRobin       partitionScheme = "round_robin"
	hashKey          partitionScheme = "hash_key"
	hashValue        partitionScheme = "hash_value"
	kafkaPartitioner partitionScheme = "kafka_partitioner"
	byOrderingKey    partitionScheme = "ordering_key"
)

// mapping makes records as Google's connector does.
type mapping struct {
	topic              string
	keyAttribute       string
	timestampAttribute string
	partitions         int
	scheme             partitionScheme
	useHeaders         bool
	emitOrderingKey    bool

	// mu guards the rest, since a backlog may be emitted while a task is polled.
	mu   sync.Mutex
	turn int
	// schemas is keyed by the names of a struct's fields.
	schemas map[string]*connect.Schema
}

func (m *mapping) Define(def *connect.ConfigDef) {
	def.Group("Kafka")
	def.String(&m.topic, "kafka.topic", "The topic that gets a record for each message.").Required().Check(func() error {
		if m.topic == "" {
			return errors.New("it must not be empty")
		}
		return nil
	})
	def.String(&m.keyAttribute, "kafka.key.attribute", "The attribute that becomes the record's key. Use orderingKey for the ordering key.").
		Importance(connect.ImportanceMedium)
	def.String(&m.timestampAttribute, "kafka.timestamp.attribute",
		"The attribute with the record's timestamp, in Unix milliseconds. The default is the publish time.")
	def.Int(&m.partitions, "kafka.partition.count", "How many partitions to spread records over. kafka_partitioner ignores it.").
		Default("1").AtLeast(1).Importance(connect.ImportanceMedium).
		NoEffectIf(func() bool { return m.scheme == kafkaPartitioner }, "kafka_partitioner uses all of the topic's partitions.")
	connect.Enum(def, &m.scheme, "kafka.partition.scheme", "How a record's partition is chosen.",
		roundRobin, hashKey, hashValue, kafkaPartitioner, byOrderingKey).Default(string(roundRobin)).Importance(connect.ImportanceMedium)
	def.Bool(&m.useHeaders, "kafka.record.headers", "Whether attributes become headers. If false, a message with attributes becomes a struct.").
		Default("false").Importance(connect.ImportanceMedium)
	def.Bool(&m.emitOrderingKey, "cps.makeOrderingKeyAttribute", "Whether to add the ordering key as an attribute named orderingKey.").Default("false")
}

func (m *mapping) record(message *pubsubpb.PubsubMessage) connect.Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	attributes := message.GetAttributes()
	key, hasKey := attributes[m.keyAttribute]
	if m.keyAttribute == orderingKeyName {
		key, hasKey = message.GetOrderingKey(), true
	}
	record := connect.Record{
		Topic: m.topic, Timestamp: message.GetPublishTime().AsTime(),
		Key:   connect.NewData(keySchema, connect.Value{}),
		Value: connect.NewData(bytesSchema, connect.BytesValue(message.GetData())),
	}
	if hasKey {
		record.Key = connect.NewData(keySchema, connect.StringValue(key))
	}
	timed := false
	if text, found := attributes[m.timestampAttribute]; found {
		if millis, err := strconv.ParseInt(text, 10, 64); err == nil && millis >= 0 {
			record.Timestamp, timed = time.UnixMilli(millis), true
		}
	}
	record.Partition, record.HasPartition = m.partition(message, key)

	names, values := m.extras(message)
	onlyTimestamp := len(names) == 1 && names[0] == m.timestampAttribute
	switch {
	case len(names) == 0, onlyTimestamp && timed:
	case m.useHeaders, onlyTimestamp:
		// A timestamp attribute that cannot be parsed becomes a header: it must not be lost, or turn the value into a struct.
		record.Headers = make([]connect.Header, len(names))
		for i, name := range names {
			record.Headers[i] = connect.Header{Key: name, Value: connect.NewData(stringSchema, values[i])}
		}
	default:
		record.Value = connect.NewData(m.structSchema(names), connect.StructValue(slices.Insert(values, 0, connect.BytesValue(message.GetData()))...))
	}
	return record
}

// extras returns the attributes to emit.
func (m *mapping) extras(message *pubsubpb.PubsubMessage) (names []string, values []connect.Value) {
	attributes := message.GetAttributes()
	withOrderingKey := m.emitOrderingKey && message.GetOrderingKey() != ""
	names = slices.DeleteFunc(slices.Sorted(maps.Keys(attributes)), func(name string) bool {
		if name == orderingKeyName && (withOrderingKey || name == m.keyAttribute) {
			return attributes[name] == message.GetOrderingKey()
		}
		return name == m.keyAttribute
	})
	for i, name := range names {
		if values = append(values, connect.StringValue(attributes[name])); withOrderingKey && name == orderingKeyName {
			names[i] = unusedName(name, names)
		}
	}
	if withOrderingKey {
		names, values = append(names, orderingKeyName), append(values, connect.StringValue(message.GetOrderingKey()))
	}
	return names, values
}

// unusedName puts underscores before a name until it is none of the others.
func unusedName(name string, names []string) string {
	for slices.Contains(names, name) {
		name = "_" + name
	}
	return name
}

func (m *mapping) structSchema(names []string) *connect.Schema {
	var id strings.Builder
	for _, name := range names {
		id.WriteString(strconv.Quote(name))
	}
	if schema, found := m.schemas[id.String()]; found {
		return schema
	}
	schema := &connect.Schema{Type: connect.TypeStruct, Fields: []connect.Field{{Name: bodyField, Schema: bytesSchema}}}
	for _, name := range names {
		// Google's connector fails on an attribute that is named like the body, each time that it is delivered.
		if name == bodyField {
			name = unusedName(name, names)
		}
		schema.Fields = append(schema.Fields, connect.Field{Name: name, Schema: stringSchema})
	}
	if m.schemas == nil || len(m.schemas) >= maxSchemas {
		m.schemas = make(map[string]*connect.Schema)
	}
	m.schemas[id.String()] = schema
	return schema
}

func (m *mapping) partition(message *pubsubpb.PubsubMessage, key string) (partition int32, chosen bool) {
	var hash int32
	switch {
	case m.scheme == kafkaPartitioner:
		return 0, false
	case m.scheme == hashKey:
		hash = javaHash(utf16.Encode([]rune(key)))
	case m.scheme == hashValue:
		hash = javaHash(message.GetData())
	case m.scheme == byOrderingKey && message.GetOrderingKey() != "":
		hash = javaHash(utf16.Encode([]rune(message.GetOrderingKey())))
	default:
		hash, m.turn = int32(m.turn), (m.turn+1)%m.partitions
	}
	return int32(max(int64(hash), -int64(hash)) % int64(m.partitions)), true
}

// javaHash is String.hashCode.
func javaHash[T uint16 | byte](units []T) (hash int32) {
	for _, unit := range units {
		hash = 31*hash + int32(unit)
	}
	return hash
}
