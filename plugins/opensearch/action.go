package opensearch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

const (
	maxIDBytes             = 512
	externalVersion        = `,"version_type":"external","version":`
	externalOrEqualVersion = `,"version_type":"external_gte","version":`
)

var (
	errNullKey  = errors.New("the key is the document's ID, and is null; key.ignore=true makes IDs from offsets")
	errIDLength = fmt.Errorf("a document ID must have from 1 to %d bytes", maxIDBytes)
)

// appendAction appends the line that comes before a document, or that deletes one if that is nil.
func (t *task) appendAction(ctx context.Context, b *bulk, opening []byte, to *target, record *connect.Record, document []byte) outcome {
	if to.invalid != nil {
		return outcome{invalid, to.invalid}
	}
	b.body = append(b.body, opening...)
	if to.ids != idNone {
		id, failure := b.documentID(ctx, to, record)
		switch {
		case failure.verdict != settled:
			return failure
		case len(id) == 0 || len(id) > maxIDBytes:
			// OpenSearch would refuse the whole request for a long one.
			return outcome{malformed, errIDLength}
		}
		b.body = appendString(append(b.body, `,"_id":`...), id)
	}
	if to.versions != versionNone {
		version, failure := t.versionOf(ctx, to, record)
		if failure.verdict != settled {
			return failure
		}
		b.body = strconv.AppendInt(append(b.body, externalVersion...), version, 10)
	}
	if routing := &t.config.routing; routing.by != routeNone {
		value, failure := b.routing(ctx, routing, to, record, document)
		if failure.verdict != settled {
			return failure
		}
		b.body = appendString(append(b.body, `,"routing":`...), value)
	}
	b.body = append(b.body, "}}\n"...)
	return outcome{}
}

// documentID returns text that is valid until b is next asked for an ID, a key or a route.
func (b *bulk) documentID(ctx context.Context, to *target, record *connect.Record) (string, outcome) {
	if to.ids != idPosition {
		return b.keyText(ctx, record, "a document ID", errNullKey)
	}
	topic := to.idTopic
	if b.underOtherID[b.encoding] {
		topic = to.otherIDTopic()
	}
	return b.positions.of(topic, record.Origin), outcome{}
}

// positionIDs spells IDs as TOPIC+PARTITION+OFFSET, and keeps what the next one is likely to share.
type positionIDs struct {
	topic     string
	partition *connect.TopicPartition
	text      []byte
	shared    int
}

// of returns text that is valid until the next call.
func (ids *positionIDs) of(topic string, origin connect.Origin) string {
	if p := origin.TopicPartition; p != ids.partition || topic != ids.topic {
		// What the source adds to the topic's name is nearly always nothing.
		ids.text = fmt.Appendf(ids.text[:0], "%s%s+%d+", topic, strings.TrimPrefix(p.Source(), p.Topic), p.Partition)
		ids.topic, ids.partition, ids.shared = topic, p, len(ids.text)
	}
	ids.text = strconv.AppendInt(ids.text[:ids.shared], origin.Offset, 10)
	return connect.SharedStringValue(ids.text).Text()
}

// keyOf returns the ID of the document that a record writes or deletes by its key, if it does.
func (t *task) keyOf(ctx context.Context, b *bulk, to *target, record *connect.Record) (string, bool) {
	if to.invalid != nil || to.ids != idKey {
		return "", false
	}
	if value, err := to.readValue(ctx, &record.Value); err == nil && value.isTombstone() && t.config.onNull != behaviorDelete {
		return "", false
	}
	id, failure := b.documentID(ctx, to, record)
	return strings.Clone(id), failure.verdict == settled && id != "" && len(id) <= maxIDBytes
}

func (t *task) versionOf(ctx context.Context, to *target, record *connect.Record) (int64, outcome) {
	if to.versions == versionHeader {
		return headerVersion(ctx, record, t.config.versionHeader)
	}
	return int64(record.Origin.Rank()), outcome{}
}

func (b *bulk) keyText(ctx context.Context, record *connect.Record, use string, ifNull error) (string, outcome) {
	schema, key, err := record.Key.Decode(ctx)
	switch {
	case err != nil:
		return "", outcome{handedBack, err}
	case key.Type() == connect.TypeString:
		return key.Text(), outcome{}
	case key.IsNull():
		return "", outcome{invalid, ifNull}
	}
	if b.scratch, err = appendKey(b.scratch[:0], schema, key); err != nil {
		return "", outcome{invalid, fmt.Errorf("the key cannot be %s: %w", use, err)}
	}
	return connect.SharedStringValue(b.scratch).Text(), outcome{}
}

// lastHeader returns nil if the record has none of that name.
func lastHeader(record *connect.Record, name string) *connect.Data {
	for i := range slices.Backward(record.Headers) {
		if header := &record.Headers[i]; header.Key == name {
			return &header.Value
		}
	}
	return nil
}

func headerVersion(ctx context.Context, record *connect.Record, name string) (int64, outcome) {
	header := lastHeader(record, name)
	if header == nil {
		return 0, outcome{invalid, fmt.Errorf("there is no header %s (external.version.header)", name)}
	}
	_, value, err := header.Decode(ctx)
	version := int64(-1)
	switch {
	case err != nil:
		return 0, outcome{handedBack, err}
	case value.Type().IsInteger():
		version = value.Int()
	case value.Type() == connect.TypeString:
		version, err = strconv.ParseInt(value.Text(), 10, 64)
	}
	if err != nil || version < 0 {
		return 0, outcome{invalid, fmt.Errorf("the header %s (external.version.header) is not a whole number from 0 to 2^63-1", name)}
	}
	return version, outcome{}
}

// appendDeleteOpening appends the action that deletes a document which a search has found, without its closing braces.
func appendDeleteOpening(dst []byte, index string, doomed address) []byte {
	dst = appendString(append(dst, `{"delete":{"_index":`...), index)
	dst = appendString(append(dst, `,"_id":`...), doomed.ID)
	if doomed.Routing != "" {
		dst = appendString(append(dst, `,"routing":`...), doomed.Routing)
	}
	return dst
}
