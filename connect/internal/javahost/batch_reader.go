package javahost

import (
	"bytes"
	"encoding/binary"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

const maxCachedSchemaBytes = 1 << 20

// schemaCache gives equal schemas one pointer, by their bytes in a batch.
type schemaCache struct {
	byBytes map[string]*connect.Schema
	size    int
}

func (c *schemaCache) put(encoded []byte, schema *connect.Schema) {
	if c.byBytes[string(encoded)] != nil {
		return
	}
	if c.size += len(encoded); c.byBytes == nil || c.size > maxCachedSchemaBytes {
		c.byBytes, c.size = make(map[string]*connect.Schema), len(encoded)
	}
	c.byBytes[string(encoded)] = schema
}

// batchReader reads a reply, whose memory its values share. After a flaw it returns zeros, and Ok is false.
type batchReader struct {
	kbin.Reader
	schemas []*connect.Schema
	arena   *arena.Arena
}

func newBatchReader(reply []byte, known *schemaCache, memory *arena.Arena) (*batchReader, error) {
	if len(reply) < batchHeaderBytes {
		return nil, errMalformed
	}
	itemsEnd := int(binary.BigEndian.Uint32(reply[4:]))
	if itemsEnd < batchHeaderBytes || itemsEnd > len(reply) {
		return nil, errMalformed
	}
	r := &batchReader{Reader: kbin.Reader{Src: reply[itemsEnd:]}, arena: memory}
	for len(r.Src) > 0 {
		encoded := r.bytes()
		schema := known.byBytes[string(encoded)]
		if schema == nil {
			// A schema outlives its batch, so it has memory of its own.
			own := batchReader{Reader: kbin.Reader{Src: bytes.Clone(encoded)}, arena: new(arena.Arena)}
			if schema = own.schema(); schema == nil || !own.Ok() {
				return nil, errMalformed
			}
			known.put(encoded, schema)
		}
		r.schemas = append(r.schemas, schema)
	}
	r.Src = reply[batchHeaderBytes:itemsEnd]
	return r, nil
}

// nextItem returns its status.
func (r *batchReader) nextItem() int8 {
	r.arena.StartRecord()
	r.Int32() // Its length is for a reader that may give up on it.
	return r.Int8()
}

// record replaces all of a record but its origin.
func (r *batchReader) record(record *connect.Record) {
	if topic := r.text(); topic != record.Topic {
		record.Topic = strings.Clone(topic)
	}
	flags := r.Int8()
	if record.Partition, record.HasPartition = 0, flags&hasPartition != 0; record.HasPartition {
		record.Partition = int32(r.Varlong())
	}
	if record.Timestamp = (time.Time{}); flags&hasTimestamp != 0 {
		record.Timestamp = time.UnixMilli(r.Varlong())
	}
	record.Key, record.Value = connect.NewData(r.data()), connect.NewData(r.data())
	record.Headers = nil
	for range r.count() {
		record.Headers = append(record.Headers, connect.Header{Key: r.text(), Value: connect.NewData(r.data())})
	}
}

func (r *batchReader) rawHeaders() (headers []kafka.Header) {
	for range r.count() {
		headers = append(headers, kafka.Header{Key: r.bytes(), Value: r.nullable()})
	}
	return headers
}

func (r *batchReader) data() (schema *connect.Schema, _ connect.Value) {
	if number := int(r.Uvarint()); number > len(r.schemas) {
		r.spoil()
	} else if number > 0 {
		schema = r.schemas[number-1]
	}
	return schema, r.value()
}

func (r *batchReader) schema() *connect.Schema {
	t := connect.Type(r.Int8())
	if t == connect.TypeNull {
		return nil
	}
	s := &connect.Schema{Type: t, Optional: r.Bool(), Name: r.text(), Version: int32(r.Varlong()), Doc: r.text()}
	for range r.count() {
		s.Parameters = append(s.Parameters, connect.Parameter{Name: r.text(), Value: r.text()})
	}
	for range r.count() {
		s.Fields = append(s.Fields, connect.Field{Name: r.text(), Schema: r.schema()})
	}
	s.Key, s.Elem, s.Default = r.schema(), r.schema(), r.value()
	return s
}

func (r *batchReader) value() connect.Value {
	switch tag := connect.Type(r.Int8()); tag {
	case connect.TypeNull:
	case connect.TypeBoolean:
		return connect.BoolValue(r.Bool())
	case connect.TypeInt8:
		return connect.Int8Value(int8(r.Varlong()))
	case connect.TypeInt16:
		return connect.Int16Value(int16(r.Varlong()))
	case connect.TypeInt32:
		return connect.Int32Value(int32(r.Varlong()))
	case connect.TypeInt64:
		return connect.Int64Value(r.Varlong())
	case connect.TypeFloat32:
		return connect.Float32Value(float32(r.Float64()))
	case connect.TypeFloat64:
		return connect.Float64Value(r.Float64())
	case connect.TypeString:
		return connect.SharedStringValue(r.bytes())
	case connect.TypeBytes:
		return connect.BytesValue(r.bytes())
	case connect.TypeArray:
		return connect.ArrayValue(r.list()...)
	case connect.TypeStruct:
		return connect.StructValue(r.list()...)
	case connect.TypeMap:
		entries := r.arena.Entries.Take(r.count())
		for i := range entries {
			entries[i] = connect.Entry{Key: r.value(), Value: r.value()}
		}
		return connect.MapValue(entries...)
	case tagDigits:
		return connect.NumberValue(r.text())
	case tagMillis:
		return connect.MillisValue(r.text(), r.Varlong())
	case tagFine:
		if nanos, v := r.Varlong(), r.value(); v.Type() == connect.TypeInt32 || v.Type() == connect.TypeInt64 {
			return v.WithNanos(nanos)
		}
		r.spoil()
	default:
		r.spoil()
	}
	return connect.Value{}
}

func (r *batchReader) list() []connect.Value {
	values := r.arena.Values.Take(r.count())
	for i := range values {
		values[i] = r.value()
	}
	return values
}

// count reads the number of things that follow, each of which takes a byte at least.
func (r *batchReader) count() int {
	n := int(r.Uvarint())
	if n > len(r.Src) {
		r.spoil()
		return 0
	}
	return n
}

func (r *batchReader) spoil() { r.Span(-1) }

func (r *batchReader) bytes() []byte { return r.Span(r.count()) }

func (r *batchReader) text() string { return connect.SharedStringValue(r.bytes()).Text() }

func (r *batchReader) nullable() []byte {
	lengthPlusOne := int(r.Uvarint())
	if lengthPlusOne == 0 {
		return nil
	}
	return r.Span(lengthPlusOne - 1)
}
