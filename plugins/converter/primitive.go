package converter

import (
	"context"
	"encoding/binary"
	"math"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

// primitiveConverter reads and writes one type as Kafka's serializer of the
// same name does: big-endian, in a fixed number of bytes.
type primitiveConverter struct {
	flat
	name   string
	size   int
	schema *connect.Schema
}

func primitivePlugin(name string, typ connect.Type, size int) connect.Plugin {
	c := primitiveConverter{name: name, size: size, schema: &connect.Schema{Type: typ, Optional: true}}
	return connect.ConverterPlugin{
		Class: "org.apache.kafka.connect.converters." + name + "Converter",
		New:   func(connect.Role) connect.Converter { return c },
	}
}

func (primitiveConverter) Define(*connect.ConfigDef) {}

func (c primitiveConverter) Decode(_ context.Context, _ string, raw []byte) (*connect.Schema, connect.Value, error) {
	if raw == nil {
		return c.schema, connect.Value{}, nil
	}
	if len(raw) != c.size {
		return nil, connect.Value{}, mapping.Errorf("Failed to deserialize %s: Size of data received by %sDeserializer is not %d but %d",
			strings.ToLower(c.name), c.name, c.size, len(raw))
	}
	var bits uint64
	for _, b := range raw {
		bits = bits<<8 | uint64(b)
	}
	switch c.schema.Type {
	case connect.TypeBoolean:
		if bits > 1 {
			return nil, connect.Value{}, mapping.Error("Failed to deserialize boolean: Unexpected byte received by BooleanDeserializer")
		}
		return c.schema, connect.BoolValue(bits == 1), nil
	case connect.TypeFloat32:
		return c.schema, connect.Float32Value(math.Float32frombits(uint32(bits))), nil
	case connect.TypeFloat64:
		return c.schema, connect.Float64Value(math.Float64frombits(bits)), nil
	default:
		// Narrowing is what gives a short or an integer its sign.
		value, _ := logical.Integer(c.schema.Type, int64(bits))
		return c.schema, value, nil
	}
}

func (c primitiveConverter) Encode(_ context.Context, _ string, schema *connect.Schema, value connect.Value) ([]byte, error) {
	switch {
	case c.schema.Type == connect.TypeBoolean && schema != nil && schema.Type != connect.TypeBoolean:
		return nil, mapping.Errorf("Invalid schema type for BooleanConverter: %v", schema.Type)
	case value.IsNull():
		return nil, nil
	case value.Type() != c.schema.Type:
		return nil, mapping.Errorf("Failed to serialize to %s (was %v)", strings.ToLower(c.name), value.Type())
	case schema != nil && mapping.IsLogical(schema):
		return nil, mapping.Errorf("Failed to serialize to %s (was %s)", strings.ToLower(c.name), schema.Name)
	}
	if _, long := value.Digits(); long {
		return nil, mapping.Error("Failed to serialize to double: the number has more digits than a double. To round it, use the transform Cast")
	}
	return binary.BigEndian.AppendUint64(nil, bitsOf(value))[8-c.size:], nil
}

// canonicalNaN is what Java's Double.doubleToLongBits makes of every NaN.
const canonicalNaN = 0x7ff8 << 48

func bitsOf(value connect.Value) uint64 {
	switch value.Type() {
	case connect.TypeBoolean:
		if value.Bool() {
			return 1
		}
		return 0
	case connect.TypeFloat32:
		return uint64(math.Float32bits(float32(value.Float())))
	case connect.TypeFloat64:
		if math.IsNaN(value.Float()) {
			return canonicalNaN
		}
		return math.Float64bits(value.Float())
	default:
		return uint64(value.Int())
	}
}
