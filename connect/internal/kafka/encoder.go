package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchEncoder writes the batches of one request, into memory that serves the next one too.
type batchEncoder struct {
	deflater
	// header and records are the batch that is being filled, before compression.
	header  kmsg.RecordBatch
	records []byte
	sealed  bytes.Buffer
}

var batchEncoders = sync.Pool{New: func() any { return new(batchEncoder) }}

// begin returns the header of a new batch, which a sequence may stamp.
func (e *batchEncoder) begin(codec sarama.CompressionCodec) *kmsg.RecordBatch {
	e.records = e.records[:0]
	e.header = kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec), PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	return &e.header
}

// add uses the timestamp in place of the record's own.
func (e *batchEncoder) add(r *Record, timestamp int64) {
	h := &e.header
	if h.NumRecords == 0 {
		h.FirstTimestamp = timestamp
	}
	h.MaxTimestamp, h.LastOffsetDelta = max(h.MaxTimestamp, timestamp), h.NumRecords
	h.NumRecords++

	later, headers := timestamp-h.FirstTimestamp, int32(len(r.Headers))
	length := 1 + kbin.VarlongLen(later) + kbin.VarintLen(h.LastOffsetDelta) + fieldLength(r.Key) + fieldLength(r.Value) + kbin.VarintLen(headers)
	for _, header := range r.Headers {
		length += fieldLength(header.Key) + fieldLength(header.Value)
	}
	out := append(kbin.AppendVarint(e.records, int32(length)), 0) // Attributes, of which there are none.
	out = kbin.AppendVarint(kbin.AppendVarlong(out, later), h.LastOffsetDelta)
	out = kbin.AppendVarint(kbin.AppendVarintBytes(kbin.AppendVarintBytes(out, r.Key), r.Value), headers)
	for _, header := range r.Headers {
		// A header's key cannot be null.
		out = append(kbin.AppendVarint(out, int32(len(header.Key))), header.Key...)
		out = kbin.AppendVarintBytes(out, header.Value)
	}
	e.records = out
}

// fieldLength holds for null too, whose length of -1 takes a byte as 0 does.
func fieldLength(field []byte) int { return kbin.VarintLen(int32(len(field))) + len(field) }

// seal returns the batch, which is valid until release.
func (e *batchEncoder) seal() ([]byte, error) {
	start := e.sealed.Len()
	e.sealed.Write(e.header.AppendTo(e.sealed.AvailableBuffer()))
	if err := e.compress(&e.sealed, codecOf(e.header.Attributes), e.records); err != nil {
		return nil, err
	}
	batch := e.sealed.Bytes()[start:]
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-afterLength))
	binary.BigEndian.PutUint32(batch[magicAt+1:], crc32.Checksum(batch[batchCheckedFrom:], castagnoli))
	return batch, nil
}

func (e *batchEncoder) release() {
	if cap(e.records) <= largestPooled {
		e.sealed.Reset()
		batchEncoders.Put(e)
	}
}
