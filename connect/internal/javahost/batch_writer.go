package javahost

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/lockstep/lockstep/connect"
)

// A value begins with its [connect.Type], or one of these. docs/contributing/java-host.md has the format.
const (
	tagDigits = connect.TypeStruct + 1 + iota
	tagFine
	tagMillis
)

// The flags of a record.
const (
	hasPartition = 1 << iota
	hasTimestamp
	hasOrigin
)

const (
	// batchHeaderBytes holds the instance's ID, and where the schemas begin.
	batchHeaderBytes = 8
	// maxDepth is that of BatchWriter.java.
	maxDepth = 500
	// maxKeptBytes is the largest buffer that is used again.
	maxKeptBytes = 4 << 20
)

var errTooDeep = fmt.Errorf("a value with more than %d levels cannot be given to a Java plugin", maxDepth)

// batchWriter makes the batches of one instance.
type batchWriter struct {
	buf []byte
	// schemas are those of the batch, and numbers their positions from 1.
	schemas []*connect.Schema
	numbers map[*connect.Schema]int
	tooDeep bool
}

func (w *batchWriter) reset() {
	if cap(w.buf) > maxKeptBytes {
		w.buf = nil
	}
	if w.numbers == nil {
		w.numbers = make(map[*connect.Schema]int)
	}
	clear(w.numbers)
	w.buf, w.schemas = append(w.buf[:0], make([]byte, batchHeaderBytes)...), w.schemas[:0]
}

// item keeps what write adds, unless that fails.
func (w *batchWriter) item(write func() error) error {
	start := len(w.buf)
	w.buf = append(w.buf, 0, 0, 0, 0)
	if err := write(); err != nil {
		w.buf = w.buf[:start]
		return err
	}
	binary.BigEndian.PutUint32(w.buf[start:], uint32(len(w.buf)-start-4))
	return nil
}

// finish adds the schemas. It notes them, so that one which comes back unchanged is the same pointer.
func (w *batchWriter) finish(known *schemaCache) []byte {
	binary.BigEndian.PutUint32(w.buf[4:], uint32(len(w.buf)))
	var encoded batchWriter
	for _, schema := range w.schemas {
		encoded.buf = encoded.buf[:0]
		encoded.schema(schema)
		known.put(encoded.buf, schema)
		w.bytes(encoded.buf)
	}
	return w.buf
}

func (w *batchWriter) record(ctx context.Context, r *connect.Record) error {
	w.text(r.Topic)
	flags := len(w.buf)
	if w.buf = append(w.buf, 0); r.HasPartition {
		w.buf[flags] |= hasPartition
		w.number(int64(r.Partition))
	}
	if !r.Timestamp.IsZero() {
		w.buf[flags] |= hasTimestamp
		w.number(r.Timestamp.UnixMilli())
	}
	if err := w.decoded(ctx, &r.Key); err != nil {
		return err
	}
	if err := w.decoded(ctx, &r.Value); err != nil {
		return err
	}
	w.count(len(r.Headers))
	for i := range r.Headers {
		w.text(r.Headers[i].Key)
		if err := w.decoded(ctx, &r.Headers[i].Value); err != nil {
			return err
		}
	}
	if origin := r.Origin; origin.TopicPartition != nil {
		w.buf[flags] |= hasOrigin
		w.text(origin.Topic)
		w.number(int64(origin.Partition))
		w.number(origin.Offset)
	}
	return nil
}

func (w *batchWriter) setup(topic string, s Setup) {
	w.text(topic)
	w.text(s.HeaderKey)
	w.count(len(s.Headers))
	for _, h := range s.Headers {
		w.bytes(h.Key)
		w.nullable(h.Value)
	}
}

func (w *batchWriter) decoded(ctx context.Context, data *connect.Data) error {
	schema, value, err := data.Decode(ctx)
	if err != nil {
		return err
	}
	return w.data(schema, value)
}

func (w *batchWriter) data(schema *connect.Schema, value connect.Value) error {
	number := 0
	if schema != nil {
		if number = w.numbers[schema]; number == 0 {
			if depthOf(schema) > maxDepth {
				return errTooDeep
			}
			w.schemas = append(w.schemas, schema)
			number, w.numbers[schema] = len(w.schemas), len(w.schemas)
		}
	}
	w.count(number)
	w.tooDeep = false
	if w.value(&value, 0); w.tooDeep {
		return errTooDeep
	}
	return nil
}

func depthOf(s *connect.Schema) int {
	if s == nil {
		return 0
	}
	depth := max(depthOf(s.Key), depthOf(s.Elem))
	for _, f := range s.Fields {
		depth = max(depth, depthOf(f.Schema))
	}
	return depth + 1
}

func (w *batchWriter) schema(s *connect.Schema) {
	if s == nil {
		w.tag(connect.TypeNull)
		return
	}
	w.tag(s.Type)
	w.truth(s.Optional)
	w.text(s.Name)
	w.number(int64(s.Version))
	w.text(s.Doc)
	w.count(len(s.Parameters))
	for _, p := range s.Parameters {
		w.text(p.Name)
		w.text(p.Value)
	}
	w.count(len(s.Fields))
	for _, f := range s.Fields {
		w.text(f.Name)
		w.schema(f.Schema)
	}
	w.schema(s.Key)
	w.schema(s.Elem)
	w.value(&s.Default, 0)
}

func (w *batchWriter) value(v *connect.Value, depth int) {
	if depth > maxDepth {
		w.tooDeep = true
		return
	}
	switch t := v.Type(); t {
	case connect.TypeNull:
		w.tag(t)
	case connect.TypeBoolean:
		w.tag(t)
		w.truth(v.Bool())
	case connect.TypeFloat32, connect.TypeFloat64:
		if digits, has := v.Digits(); has {
			w.tag(tagDigits)
			w.text(digits)
			return
		}
		w.tag(t)
		w.buf = binary.BigEndian.AppendUint64(w.buf, math.Float64bits(v.Float()))
	case connect.TypeString:
		w.tag(t)
		w.text(v.Text())
	case connect.TypeBytes:
		w.tag(t)
		w.bytes(v.Bytes())
	case connect.TypeArray:
		w.values(t, v.Elems(), depth)
	case connect.TypeStruct:
		w.values(t, v.Fields(), depth)
	case connect.TypeMap:
		entries := v.Entries()
		w.tag(t)
		w.count(len(entries))
		for i := range entries {
			w.value(&entries[i].Key, depth+1)
			w.value(&entries[i].Value, depth+1)
		}
	default:
		w.integer(v)
	}
}

func (w *batchWriter) integer(v *connect.Value) {
	if nanos := v.Nanos(); nanos != 0 {
		w.tag(tagFine)
		w.number(nanos)
	}
	if logical := v.Logical(); logical != "" {
		w.tag(tagMillis)
		w.text(logical)
	} else {
		w.tag(v.Type())
	}
	w.number(v.Int())
}

func (w *batchWriter) values(t connect.Type, all []connect.Value, depth int) {
	w.tag(t)
	w.count(len(all))
	for i := range all {
		w.value(&all[i], depth+1)
	}
}

func (w *batchWriter) tag(t connect.Type) { w.buf = append(w.buf, byte(t)) }

func (w *batchWriter) count(n int) { w.buf = binary.AppendUvarint(w.buf, uint64(n)) }

func (w *batchWriter) number(n int64) { w.buf = binary.AppendVarint(w.buf, n) }

func (w *batchWriter) truth(b bool) {
	if b {
		w.buf = append(w.buf, 1)
	} else {
		w.buf = append(w.buf, 0)
	}
}

func (w *batchWriter) text(s string) {
	w.count(len(s))
	w.buf = append(w.buf, s...)
}

func (w *batchWriter) bytes(b []byte) {
	w.count(len(b))
	w.buf = append(w.buf, b...)
}

func (w *batchWriter) nullable(b []byte) {
	if b == nil {
		w.count(0)
		return
	}
	w.count(len(b) + 1)
	w.buf = append(w.buf, b...)
}
