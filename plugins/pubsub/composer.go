package pubsub

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/javatext"
	"github.com/lockstep/lockstep/connect/logical"
)

type orderingSource string

const (
	unordered        orderingSource = "none"
	orderByKey       orderingSource = "key"
	orderByPartition orderingSource = "partition"
)

// composer makes a message of each record, laid out as Google's connector does it.
type composer struct {
	bodyField         string
	metadata, headers bool
	ordering          orderingSource
	// idAttribute is "" if messages are not to name their records.
	idAttribute string
}

func (c *composer) Define(def *connect.ConfigDef) {
	def.Group("Messages")
	def.String(&c.bodyField, "messageBodyName", "The field of a struct or map that becomes the message's data. The others become attributes.").
		Default("cps_message_body").Importance(connect.ImportanceMedium)
	def.Bool(&c.metadata, "metadata.publish", "Whether to add the attributes kafka.topic, kafka.partition, kafka.offset and kafka.timestamp.").
		Default("false").Importance(connect.ImportanceMedium)
	def.Bool(&c.headers, "headers.publish", "Whether headers become attributes.").Default("false").Importance(connect.ImportanceMedium)
	connect.Enum(def, &c.ordering, "orderingKeySource", "Whether the record's key or its partition becomes the ordering key.",
		unordered, orderByKey, orderByPartition).Default(string(unordered)).Importance(connect.ImportanceMedium)
	def.String(&c.idAttribute, "dedup.attribute", "An attribute to add, which has the same value in all copies of a record's message.").
		Importance(connect.ImportanceMedium).Check(func() error {
		if c.idAttribute == "" {
			return nil
		}
		return checkAttribute(c.idAttribute, "")
	})
}

// compose returns nil for a tombstone of which nothing would be left. The message shares the record's memory.
func (c *composer) compose(ctx context.Context, record *connect.Record) (*pubsubpb.PubsubMessage, error) {
	schema, value, err := record.Value.Decode(ctx)
	if err != nil {
		return nil, err
	}
	keySchema, key, err := record.Key.Decode(ctx)
	if err != nil {
		return nil, err
	}
	all := make(attributes)
	message := &pubsubpb.PubsubMessage{Attributes: all}
	if message.Data, err = c.split(schema, value, all); err != nil {
		return nil, err
	}
	if !key.IsNull() {
		all.set("key", keyText(keySchema, key))
	}
	partition := record.Origin.Partition
	if record.HasPartition {
		partition = record.Partition
	}
	switch c.ordering {
	case orderByKey:
		message.OrderingKey = keyText(keySchema, key)
	case orderByPartition:
		message.OrderingKey = strconv.Itoa(int(partition))
	case unordered:
	}
	if c.metadata {
		all.set("kafka.topic", record.Topic)
		all.set("kafka.partition", strconv.Itoa(int(partition)))
		all.set("kafka.offset", strconv.FormatInt(record.Origin.Offset, 10))
		if !record.Timestamp.IsZero() {
			all.set("kafka.timestamp", strconv.FormatInt(record.Timestamp.UnixMilli(), 10))
		}
	}
	if c.headers {
		if err := all.setHeaders(ctx, record.Headers); err != nil {
			return nil, err
		}
	}
	if c.idAttribute != "" {
		all.set(c.idAttribute, identity(record.Origin))
	}

	switch {
	case len(message.Data) > 0 || len(all) > 0:
		return message, all.check()
	case value.IsNull():
		return nil, nil
	}
	return nil, errors.New("the message has neither data nor attributes, which Pub/Sub refuses; metadata.publish=true would add some")
}

// identity has the topic's ID too, since another cluster may have a topic of that name, and its records are no copies.
func identity(origin connect.Origin) string {
	return fmt.Sprintf("%s+%d+%d@%s", origin.Source(), origin.Partition, origin.Offset, base64.RawURLEncoding.EncodeToString(origin.TopicID[:]))
}

// split returns a value's data. Of a struct or a map with a schema that is one field, and the others are added to the attributes.
func (c *composer) split(schema *connect.Schema, value connect.Value, all attributes) (data []byte, err error) {
	place := func(name string, schema *connect.Schema, v connect.Value, asData func(*connect.Schema, connect.Value) ([]byte, error)) {
		switch {
		case err != nil || v.IsNull():
		case name == c.bodyField:
			data, err = asData(schema, v)
		default:
			err = all.setValue(name, schema, v)
		}
	}
	switch {
	case schema == nil:
		return dataAsText(nil, value)
	case value.Type() == connect.TypeStruct && len(schema.Fields) == len(value.Fields()):
		for i, field := range schema.Fields {
			place(field.Name, field.Schema, value.Fields()[i], dataOf)
		}
	case value.Type() == connect.TypeMap:
		for _, entry := range value.Entries() {
			place(keyText(schema.Key, entry.Key), schema.Elem, entry.Value, dataAsText)
		}
	default:
		return dataOf(schema, value)
	}
	return data, err
}

// dataOf writes a plain number or boolean in binary, with its highest byte first.
func dataOf(schema *connect.Schema, v connect.Value) ([]byte, error) {
	if logical.Of(schema).Kind != logical.Plain {
		return dataAsText(schema, v)
	}
	switch v.Type() {
	case connect.TypeBoolean:
		return binary.Append(nil, binary.BigEndian, v.Bool())
	case connect.TypeInt8:
		return []byte{byte(v.Int())}, nil
	case connect.TypeInt16:
		return binary.BigEndian.AppendUint16(nil, uint16(v.Int())), nil
	case connect.TypeInt32:
		return binary.BigEndian.AppendUint32(nil, uint32(v.Int())), nil
	case connect.TypeInt64:
		return binary.BigEndian.AppendUint64(nil, uint64(v.Int())), nil
	case connect.TypeFloat32:
		return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(v.Float()))), nil
	case connect.TypeFloat64:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(v.Float())), nil
	default:
		return dataAsText(schema, v)
	}
}

// dataAsText leaves bytes as they are. What is nested becomes JSON, since Java's {a=1} cannot be read back.
func dataAsText(schema *connect.Schema, v connect.Value) ([]byte, error) {
	switch {
	case v.IsNull():
		return nil, nil
	case isRawBytes(schema, v):
		return v.Bytes(), nil
	case isNested(v):
		return connect.AppendJSON(nil, schema, v, connect.JSONFormat{Decimals: connect.DecimalExact})
	}
	return javatext.Append(nil, schema, v), nil
}

func isNested(v connect.Value) bool {
	return v.Type() == connect.TypeArray || v.Type() == connect.TypeMap || v.Type() == connect.TypeStruct
}

func isRawBytes(schema *connect.Schema, v connect.Value) bool {
	return v.Type() == connect.TypeBytes && logical.Of(schema).Kind != logical.Decimal
}

// keyText is Java's text also for a struct, so that a key keeps its ordering key when a connector moves here.
func keyText(schema *connect.Schema, v connect.Value) string {
	switch {
	case v.IsNull(), v.Type() == connect.TypeString:
		return v.Text()
	case isRawBytes(schema, v):
		return base64.StdEncoding.EncodeToString(v.Bytes())
	}
	return string(javatext.Append(nil, schema, v))
}
