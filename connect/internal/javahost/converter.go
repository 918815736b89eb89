package javahost

import (
	"context"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Converter is a Java converter, or header converter.
type Converter struct{ batcher }

var (
	_ connect.Converter  = (*Converter)(nil)
	_ connect.Estimating = (*Converter)(nil)
)

// NewConverter does not reach the host yet.
func (h *Host) NewConverter(spec Spec) *Converter {
	return &Converter{batcher{instance: h.newInstance(spec)}}
}

// Setup is what a Java converter is told beside the data and its topic.
type Setup struct {
	// HeaderKey is for a header's value.
	HeaderKey string
	// Headers are the record's, for a key or a value. Encoding may change them.
	Headers []kafka.Header
}

// Conversion is a key, a value or a header's value in both of its forms.
type Conversion struct {
	Setup
	Topic  string
	Raw    []byte
	Schema *connect.Schema
	Value  connect.Value
	Err    error
}

// DecodeAll fills in the schemas and the values, in one call to the host.
func (c *Converter) DecodeAll(ctx context.Context, all []Conversion) {
	c.each(ctx, "decode", len(all),
		func(i int) error {
			c.out.setup(all[i].Topic, all[i].Setup)
			c.out.nullable(all[i].Raw)
			return nil
		},
		func(i int, _ bool, in *batchReader) { all[i].Schema, all[i].Value = in.data() },
		func(i int, err error) { all[i].Err = err })
}

// EncodeAll fills in the bytes, in one call to the host.
func (c *Converter) EncodeAll(ctx context.Context, all []Conversion) {
	c.each(ctx, "encode", len(all),
		func(i int) error {
			c.out.setup(all[i].Topic, all[i].Setup)
			return c.out.data(all[i].Schema, all[i].Value)
		},
		func(i int, _ bool, in *batchReader) { all[i].Headers, all[i].Raw = in.rawHeaders(), in.nullable() },
		func(i int, err error) { all[i].Err = err })
}

// Decode implements [connect.Converter], for a record without headers.
func (c *Converter) Decode(ctx context.Context, topic string, raw []byte) (*connect.Schema, connect.Value, error) {
	return Bound{Converter: c}.Decode(ctx, topic, raw)
}

// Encode implements [connect.Converter], for a record without headers.
func (c *Converter) Encode(ctx context.Context, topic string, schema *connect.Schema, value connect.Value) ([]byte, error) {
	one := []Conversion{{Topic: topic, Schema: schema, Value: value}}
	c.EncodeAll(ctx, one)
	return one[0].Raw, one[0].Err
}

// Estimator implements [connect.Estimating], so that no value is sent to the host alone just to be weighed.
func (*Converter) Estimator() func(raw []byte) int {
	return func(raw []byte) int { return len(raw) * connect.ValueBytes / 2 }
}

// Bound is a converter for one part of one record.
type Bound struct {
	*Converter
	Setup
}

// Decode implements [connect.Converter].
func (b Bound) Decode(ctx context.Context, topic string, raw []byte) (*connect.Schema, connect.Value, error) {
	one := []Conversion{{Setup: b.Setup, Topic: topic, Raw: raw}}
	b.DecodeAll(ctx, one)
	return one[0].Schema, one[0].Value, one[0].Err
}
