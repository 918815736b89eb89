package opensearch

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// withCopiedTime gives a document the first of some fields that it has, as its @timestamp. It moves the gaps along.
func (b *bulk) withCopiedTime(document []byte, gaps []gap, value *recordValue, sources []string) ([]byte, []gap) {
	for _, name := range sources {
		copied := b.finder.find(document, []string{name})
		switch {
		case copied == nil || copied.Kind() == 'n':
			continue
		case name == defaultTimestampField:
			return document, gaps
		}
		// The document has a time in the form of its own field, which @timestamp could read as another.
		if instant := value.instantAt(name); instant != nil {
			copied = instant
		}
		own := b.finder.find(document, timestampPath)
		if own == nil {
			extended := append(reopen(slices.Clone(document)), `"`+defaultTimestampField+`":`...)
			return append(append(extended, copied...), '}'), gaps
		}
		start := b.finder.offset() - len(own)
		gaps = slices.DeleteFunc(gaps, func(g gap) bool { return g.path[0] == defaultTimestampField })
		for i := range gaps {
			if gaps[i].offset > start {
				gaps[i].offset += len(copied) - len(own)
			}
		}
		return slices.Concat(document[:start], copied, document[start+len(own):]), gaps
	}
	return document, gaps
}

// instantAt returns a field as ISO 8601, or nil unless its type is that of a date or an instant.
func (v *recordValue) instantAt(name string) jsontext.Value {
	field, _ := partAt(connect.MapObjectOrPairs, v.schema, v.decoded, name)
	t := logical.OfValue(field.schema, field.value)
	if t.Kind != logical.Date && t.Kind != logical.Timestamp || field.value.IsNull() {
		return nil
	}
	instant, err := t.Instant(field.value)
	if err != nil {
		return nil
	}
	return append(appendISO([]byte(`"`), instant, t.Kind), '"')
}

// withoutTime leaves out the field that Confluent's connector overwrites in a stream's documents, and that so proves nothing of them.
func withoutTime(document []byte) []byte {
	var members map[string]jsontext.Value
	if unmarshal(document, &members) != nil || members == nil {
		return document
	}
	delete(members, defaultTimestampField)
	rest, _ := marshal(members) // They have just been parsed.
	return rest
}
