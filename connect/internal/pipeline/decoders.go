package pipeline

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Consumed is a sink's record as it was read, which is what a dead letter is made of.
type Consumed struct {
	Partition *connect.TopicPartition
	*kafka.Record
}

// Origin returns where the record was read.
func (c Consumed) Origin() connect.Origin {
	return connect.Origin{TopicPartition: c.Partition, Offset: c.Offset}
}

// Decoders are one topic's converters, for records to decode themselves with.
type Decoders struct {
	key, value, header connect.Decoder
	// keyFrame and valueFrame are nil unless the converter is one.
	keyFrame, valueFrame connect.HeaderFramed
	usesJava             bool
}

// ForgetPartitions drops the decoders of partitions that the chain will not see again.
func (c *Chain) ForgetPartitions() { clear(c.decoders) }

// Decoders returns the decoders for a partition's records.
func (c *Chain) Decoders(p *connect.TopicPartition) *Decoders {
	d := c.decoders[p]
	if d == nil {
		decoder := func(role connect.Role) connect.Decoder {
			return connect.Decoder{Converter: c.weighed[role], Role: role, Topic: p.Topic}
		}
		d = &Decoders{key: decoder(connect.RoleKey), value: decoder(connect.RoleValue), header: decoder(connect.RoleHeader)}
		d.keyFrame, _ = c.converters[connect.RoleKey].(connect.HeaderFramed)
		d.valueFrame, _ = c.converters[connect.RoleValue].(connect.HeaderFramed)
		d.usesJava, c.decoders[p] = c.window != nil, d
	}
	return d
}

// Fill sets up a zero record. It decodes nothing.
func (d *Decoders) Fill(record *connect.Record, raw Consumed) {
	record.Topic, record.Partition, record.HasPartition = raw.Partition.Topic, raw.Partition.Partition, true
	record.Key, record.Value = d.key.Defer(raw.Key), d.value.Defer(raw.Value)
	record.Origin = raw.Origin()
	if raw.Timestamp >= 0 {
		record.Timestamp = time.UnixMilli(raw.Timestamp)
	}
	if len(raw.Headers) > 0 {
		record.Headers = make([]connect.Header, len(raw.Headers))
		for i, h := range raw.Headers {
			record.Headers[i] = connect.Header{Key: string(h.Key), Value: d.header.Defer(h.Value)}
		}
		record.Key, record.Value = deferFramed(&d.key, d.keyFrame, raw.Key, raw), deferFramed(&d.value, d.valueFrame, raw.Value, raw)
		if d.usesJava {
			d.bindHeaders(record, raw)
		}
	}
	if raw.Oversize > 0 {
		record.Value = failed(&d.value, nil, errUnread(raw)) // Nobody may take it for a tombstone.
	}
}

// deferFramed prepends the first bytes of a key or a value, if its converter finds those in a header.
func deferFramed(d *connect.Decoder, framed connect.HeaderFramed, message []byte, raw Consumed) connect.Data {
	if framed != nil && message != nil {
		for _, h := range slices.Backward(raw.Headers) {
			if string(h.Key) == framed.FrameHeader() && len(h.Value) > 0 {
				return d.Defer(slices.Concat(h.Value, message))
			}
		}
	}
	return d.Defer(message)
}
