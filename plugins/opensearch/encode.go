package opensearch

import (
	"bytes"
	"context"
	"errors"
	"strconv"

	"github.com/lockstep/lockstep/connect"
)

var (
	errTombstone = errors.New("the value is null, and behavior.on.null.values is fail")
	errNotObject = errors.New("the value is not a JSON object")
)

// encode fills b with the batch's items, and prepares their indexes.
func (t *task) encode(ctx context.Context, b *bulk, batch *connect.Batch) error {
	var to *target
	stamp := t.stamps.forBatch()
	for i := range batch.Records {
		record := &batch.Records[i]
		if r := (route{record.Origin.Topic, record.Topic}); to == nil || to.route != r {
			if to = t.targets.get(r); to.unmapped != nil {
				return to.unmapped
			}
		}
		if !b.screened && to.screens(record.Origin.Past) {
			return errUnscreened
		}
		if b.encoding = i; b.outcomes[i].verdict != settled {
			continue // The screen has held it back.
		}
		if record.Truncation {
			b.truncations = append(b.truncations, i)
			continue
		}
		b.makeRoom(i, len(batch.Records)-i)
		if err := t.appendItem(ctx, b, to, record, &stamp); err != nil {
			return err
		}
	}
	return nil
}

// appendItem adds the item of the record at hand, if it has one, or else notes why not.
func (t *task) appendItem(ctx context.Context, b *bulk, to *target, record *connect.Record, stamp *stamper) error {
	result := &b.outcomes[b.encoding]
	value, err := to.readValue(ctx, &record.Value)
	if err != nil {
		*result = outcome{handedBack, err}
		return nil
	}
	start, document := len(b.body), value.object
	var gaps []gap
	if document == nil && !value.isTombstone() {
		if document, *result, err = t.render(ctx, &b.encoder, to, &value); err != nil || result.verdict != settled {
			return err
		}
		gaps = b.encoder.gaps
	}
	if document == nil {
		*result = t.appendDelete(ctx, b, to, record)
	} else {
		document, gaps = b.withCopiedTime(document, gaps, &value, t.config.resources.timeSources)
		*result = t.appendWrite(ctx, b, to, record, document, stamp)
	}
	if result.verdict != settled || len(b.body) == start {
		b.body = b.body[:start]
		return nil
	}
	for _, g := range gaps {
		g.record = b.encoding
		b.gaps = append(b.gaps, g)
	}
	b.items = append(b.items, item{record: b.encoding, start: start, end: len(b.body), target: to, deletes: document == nil})
	return t.prepareIndex(ctx, to, value.schema)
}

// render writes a decoded value as a document. If that depends on a mapping which is not
// at hand, or which lacks one of its times or decimals, it reads or extends the mapping and starts over.
func (t *task) render(ctx context.Context, e *encoder, to *target, value *recordValue) ([]byte, outcome, error) {
	fields := to.fields.Load()
	document, refusal := e.encode(t.config, to, fields, value)
	if e.consulted && to.invalid == nil && t.client != nil && (!fields.isFresh() || len(e.unmapped) > 0) {
		if err := t.prepareIndex(ctx, to, value.schema); err != nil {
			return nil, outcome{}, err
		}
		fields, err := t.fieldsOf(ctx, to)
		if err != nil {
			return nil, outcome{}, err
		}
		if document, refusal = e.encode(t.config, to, fields, value); len(e.unmapped) > 0 {
			if fields, err = t.addFields(ctx, to, func(known *indexFields) map[string]mapping { return known.lacking(e.unmapped) }); err != nil {
				return nil, outcome{}, err
			}
			document, refusal = e.encode(t.config, to, fields, value)
		}
	}
	switch {
	case errors.Is(refusal, errMisfit):
		return nil, outcome{malformed, refusal}, nil
	case refusal != nil:
		return nil, outcome{invalid, refusal}, nil
	case document[0] != '{':
		return nil, outcome{malformed, errNotObject}, nil
	}
	return document, outcome{}, nil
}

// recordValue is a JSON object that can be copied, or else a decoded value.
type recordValue struct {
	object  []byte
	schema  *connect.Schema
	decoded connect.Value
}

func (t *target) readValue(ctx context.Context, data *connect.Data) (recordValue, error) {
	// Other JSON is decoded, so that the text "null" is a tombstone on either path.
	text, isPlain := data.PlainJSON()
	if isPlain && bytes.HasPrefix(text, []byte("{")) && t.takesAsItIs(text) {
		return recordValue{object: text}, nil
	}
	if isPlain && t.routesByValue {
		data = new(*data) // The record keeps its text, which spells the route.
	}
	schema, value, err := data.Decode(ctx)
	return recordValue{schema: schema, decoded: value}, err
}

func (t *target) takesAsItIs(object []byte) bool {
	return (t.placeholder == nil || !t.placeholder.MayBeIn(object)) && (!t.upserts || !mayHaveLongNumber(object))
}

func (v *recordValue) isTombstone() bool { return v.object == nil && v.decoded.IsNull() }

// documentOf returns a record's value as JSON, or nil if it has none. The target's mapping must have been read.
func (t *task) documentOf(ctx context.Context, to *target, record *connect.Record) []byte {
	value, err := to.readValue(ctx, &record.Value)
	if err != nil || value.object != nil || value.isTombstone() {
		return value.object
	}
	document, _ := new(encoder).encode(t.config, to, to.fields.Load(), &value)
	return document
}

const upsertOpening, upsertClosing = `{"doc":`, `,"doc_as_upsert":true}` + "\n"

func (t *task) appendWrite(ctx context.Context, b *bulk, to *target, record *connect.Record, document []byte, stamp *stamper) outcome {
	if failure := t.appendAction(ctx, b, to.indexAction, to, record, document); failure.verdict != settled {
		return failure
	}
	if to.upserts {
		b.body = append(append(append(b.body, upsertOpening...), document...), upsertClosing...)
		return outcome{}
	}
	b.body = append(b.body, document...)
	if t.config.resources.fillsTimestamp() && !record.Timestamp.IsZero() && b.finder.find(document, timestampPath) == nil {
		b.body = append(reopen(b.body), `"`+defaultTimestampField+`":`...)
		b.body = append(strconv.AppendInt(b.body, record.Timestamp.UnixMilli(), 10), '}')
	}
	if t.stamps != nil {
		b.body = append(stamp.append(reopen(b.body), record.Origin), '}')
	}
	b.body = append(b.body, '\n')
	return outcome{}
}

// reopen makes the JSON object at the end of text ready for one more member.
func reopen(text []byte) []byte {
	text = text[:bytes.LastIndexByte(text, '}')]
	last := len(text) - 1
	for text[last] <= ' ' {
		last--
	}
	if text[last] == '{' {
		return text
	}
	return append(text, ',')
}

// appendDelete appends nothing for a tombstone that names no document.
func (t *task) appendDelete(ctx context.Context, b *bulk, to *target, record *connect.Record) outcome {
	switch onNull := t.config.onNull; {
	case onNull == behaviorFail:
		return outcome{invalid, errTombstone}
	case onNull == behaviorIgnore || to.ids != idKey:
		return outcome{}
	}
	if _, key, err := record.Key.Decode(ctx); err == nil && key.IsNull() {
		return outcome{}
	}
	return t.appendAction(ctx, b, to.deleteAction, to, record, nil)
}

func appendString(dst []byte, text string) []byte {
	// A string without a schema is never an error.
	dst, _ = connect.AppendJSON(dst, nil, connect.StringValue(text), connect.JSONFormat{})
	return dst
}
