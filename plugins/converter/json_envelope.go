package converter

import (
	"bytes"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/memo"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

const errNoEnvelope = mapping.Error(`JsonConverter with schemas.enable requires "schema" and "payload" fields and may not contain additional fields. ` +
	`If you are trying to deserialize plain JSON data, set schemas.enable=false in your converter configuration.`)

// envelopeReader reads {"schema":...,"payload":...}, and knows each schema by its bytes.
type envelopeReader struct {
	// prefix is the last envelope up to its payload, if its schema came first.
	prefix []byte
	last   *node

	capacity int
	cache    memo.Cache[string, *node]
}

func (e *envelopeReader) read(d *decoder, raw []byte) (*connect.Schema, connect.Value, error) {
	d.knowsAllFields = true
	if len(e.prefix) > 0 && bytes.HasPrefix(raw, e.prefix) {
		d.start(raw, len(e.prefix))
		d.depth = 1
		// A failure is found again below, where a bad envelope takes precedence.
		if value := d.payload(e.last); d.accept('}') {
			d.endDocument()
			return d.result(e.last, value)
		}
	}

	d.startDocument(raw)
	schema, payload, err := splitEnvelope(&d.reader)
	if err != nil {
		return nil, connect.Value{}, err
	}
	n, err := e.compiled(d, schema.of(raw))
	if err != nil {
		return nil, connect.Value{}, err
	}
	if schema.start < payload.start {
		e.prefix, e.last = append(e.prefix[:0], raw[:payload.start]...), n
	}
	d.pos = payload.start
	return d.result(n, d.payload(n))
}

func splitEnvelope(r *reader) (schema, payload span, err error) {
	extra, repeated := false, ""
	if c := r.peek(); c == '{' {
		for ok := r.enter('}'); ok; ok = r.more('}') {
			switch key, place := r.key(), r.skip(); string(key) {
			case "schema":
				if schema != (span{}) {
					repeated = "schema"
				}
				schema = place
			case "payload":
				if payload != (span{}) {
					repeated = "payload"
				}
				payload = place
			default:
				extra = true
			}
		}
	} else if r.pos < len(r.text) {
		r.skip()
		r.endToken()
	}
	if extra || schema == (span{}) || payload == (span{}) {
		r.fail(errNoEnvelope)
	} else if repeated != "" && !r.lenient {
		r.fail(mapping.InField(errRepeated, repeated))
	}
	r.endDocument()
	return schema, payload, r.err
}

func (e *envelopeReader) compiled(d *decoder, text []byte) (*node, error) {
	if n, ok := e.cache.Get(connect.SharedStringValue(text).Text()); ok {
		return n, nil
	}
	n, err := d.parseSchema(text)
	if err != nil {
		return nil, err
	}
	// The text is kept as the key, and for the defaults. The nodes take as much as their schemas.
	bytes := 2 * len(text)
	if n != nil {
		bytes += 2 * n.schema.Weight()
	}
	e.cache.Shrink(e.capacity - 1)
	e.cache.Put(string(text), n, bytes)
	return n, nil
}
