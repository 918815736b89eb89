package converter

import (
	"bytes"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/literal"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

const maxGuessedSchemas = 1000

// guess is a value read from a header. Its schema is nil for null, and for a
// container whose items have none in common.
type guess struct {
	schema *connect.Schema
	value  connect.Value
}

// guesser reads the text of a header as Java's Values.parseString does, except
// that it settles for a string unless its guess is written as the same text again.
type guesser struct {
	rest  []byte
	depth int
	// logical is set once a value needs its schema to be understood.
	logical bool

	schemas map[shape]*connect.Schema
	written []byte
}

// shape is all that tells guessed schemas apart.
type shape struct {
	typ       connect.Type
	name      string
	scale     int
	key, elem *connect.Schema
}

func (g *guesser) schema(s shape) *connect.Schema {
	if schema := g.schemas[s]; schema != nil {
		return schema
	}
	schema := &connect.Schema{Type: s.typ, Name: s.name, Key: s.key, Elem: s.elem}
	if s.name != "" {
		schema.Version = 1
	}
	if s.name == connect.LogicalDecimal {
		schema = literal.DecimalSchema(s.scale)
	}
	if g.schemas == nil || len(g.schemas) >= maxGuessedSchemas {
		g.schemas = make(map[shape]*connect.Schema)
	}
	g.schemas[s] = schema
	return schema
}

func (g *guesser) plain(value connect.Value) guess {
	return guess{g.schema(shape{typ: value.Type()}), value}
}

func (g *guesser) named(name string, scale int, value connect.Value) guess {
	g.logical = true
	return guess{g.schema(shape{typ: value.Type(), name: name, scale: scale}), value}
}

func (g *guesser) whole(text []byte) guess {
	g.rest, g.depth, g.logical = text, 0, false
	// Quotes mark a string only inside a container.
	if !g.accept('"') {
		if result, ok := g.value(); ok && (result.schema != nil || !g.logical) && g.isWrittenAs(result, text) {
			return result
		}
	}
	return g.plain(connect.SharedStringValue(text))
}

// isWrittenAs allows for blanks between the items of a container.
func (g *guesser) isWrittenAs(result guess, text []byte) bool {
	g.written = literal.Append(g.written[:0], result.schema, result.value)
	if typ := result.value.Type(); typ == connect.TypeArray || typ == connect.TypeMap {
		return bytes.Equal(withoutBlanks(g.written), withoutBlanks(text))
	}
	return !result.value.IsNull() && bytes.Equal(g.written, text)
}

func isBlank(r rune) bool { return r <= ' ' }

func withoutBlanks(text []byte) []byte { return bytes.Join(bytes.FieldsFunc(text, isBlank), nil) }

func trimBlanks(text []byte) []byte { return bytes.TrimFunc(text, isBlank) }

func (g *guesser) accept(c byte) bool {
	if g.rest = trimBlanks(g.rest); byteAt(g.rest, 0) != c {
		return false
	}
	g.rest = g.rest[1:]
	return true
}

func (g *guesser) value() (guess, bool) {
	switch {
	case g.accept('"'):
		return g.quoted()
	case g.depth < maxDepth && g.accept('['):
		return g.array()
	case g.depth < maxDepth && g.accept('{'):
		return g.object()
	}
	if result, length := g.temporal(g.rest); length > 0 {
		g.rest = g.rest[length:]
		return result, true
	}
	end := bytes.IndexAny(g.rest, `:,[]{}"`)
	if end < 0 {
		end = len(g.rest)
	}
	token := trimBlanks(g.rest[:end])
	switch g.rest = g.rest[end:]; string(token) {
	case "null":
		return guess{}, true
	case "true", "false":
		return g.plain(connect.BoolValue(token[0] == 't')), true
	}
	return g.number(token)
}

func (g *guesser) quoted() (guess, bool) {
	for i := 0; i < len(g.rest); i++ {
		switch g.rest[i] {
		case '\\':
			i++
		case '"':
			text := g.rest[:i]
			g.rest = g.rest[i+1:]
			return g.plain(connect.StringValue(headerUnescaper.Replace(string(text)))), true
		}
	}
	return guess{}, false
}

// temporal reads a date or a time at the start of text, and returns its length.
func (g *guesser) temporal(text []byte) (guess, int) {
	if !isDigit(byteAt(text, 0)) || byteAt(text, 2) != ':' && byteAt(text, 4) != '-' {
		return guess{}, 0
	}
	parse := func(layout string) (time.Time, bool) {
		t, err := time.Parse(layout, string(text[:min(len(layout), len(text))]))
		return t, err == nil && len(text) >= len(layout)
	}
	if t, ok := parse(literal.TimestampLayout); ok {
		return g.named(connect.LogicalTimestamp, 0, connect.Int64Value(t.UnixMilli())), len(literal.TimestampLayout)
	}
	if t, ok := parse(literal.DateLayout); ok {
		return g.named(connect.LogicalDate, 0, connect.Int32Value(int32(t.UnixMilli()/logical.MillisPerDay))), len(literal.DateLayout)
	}
	if t, ok := parse(literal.TimeLayout); ok {
		return g.named(connect.LogicalTime, 0, connect.Int32Value(int32(t.AddDate(1970, 0, 0).UnixMilli()))), len(literal.TimeLayout)
	}
	return guess{}, 0
}

func (g *guesser) number(token []byte) (guess, bool) {
	switch value, scale, ok := literal.Number(string(token)); {
	case !ok:
		return guess{}, false
	case value.Type() == connect.TypeBytes:
		return g.named(connect.LogicalDecimal, scale, value), true
	default:
		return g.plain(value), true
	}
}

func (g *guesser) array() (guess, bool) {
	var items []guess
	for g.depth++; !g.accept(']'); {
		item, ok := g.value()
		if !ok || !g.accept(',') && byteAt(g.rest, 0) != ']' {
			return guess{}, false
		}
		items = append(items, item)
	}
	g.depth--

	elem, elems, ok := unify(items)
	result := guess{value: connect.ArrayValue(elems...)}
	if elem != nil {
		result.schema = g.schema(shape{typ: connect.TypeArray, elem: elem})
	}
	return result, ok
}

func (g *guesser) object() (guess, bool) {
	var keys, items []guess
	for g.depth++; !g.accept('}'); g.accept(',') {
		key, ok := g.value()
		if !ok || key.value.IsNull() || !g.accept(':') {
			return guess{}, false
		}
		item, ok := g.value()
		if !ok {
			return guess{}, false
		}
		keys, items = append(keys, key), append(items, item)
	}
	g.depth--

	key, keyValues, _ := unify(keys)
	elem, elems, ok := unify(items)
	entries := make([]connect.Entry, len(keys))
	for i := range entries {
		entries[i] = connect.Entry{Key: keyValues[i], Value: elems[i]}
	}
	result := guess{value: connect.MapValue(mapping.Distinct(entries)...)}
	if key != nil && elem != nil {
		result.schema = g.schema(shape{typ: connect.TypeMap, key: key, elem: elem})
	}
	return result, ok
}

// unify finds the schema that the items share, if any, and widens integers to
// it. No guessed schema is optional, so it fails if a null would need one.
func unify(items []guess) (common *connect.Schema, values []connect.Value, ok bool) {
	mixed := false
	for _, item := range items {
		switch values = append(values, item.value); {
		case item.value.IsNull():
		case item.schema == nil:
			mixed = true
		case common == nil || isPlainInteger(common) && isPlainInteger(item.schema) && item.schema.Type > common.Type:
			common = item.schema
		case item.schema != common && (!isPlainInteger(common) || !isPlainInteger(item.schema)):
			mixed = true
		}
	}
	if mixed || common == nil {
		return nil, values, true
	}
	if slices.ContainsFunc(values, connect.Value.IsNull) {
		return nil, values, false
	}
	if isPlainInteger(common) {
		for i, value := range values {
			values[i], _ = logical.Integer(common.Type, value.Int())
		}
	}
	return common, values, true
}

func isPlainInteger(s *connect.Schema) bool { return s.Name == "" && s.Type.IsInteger() }
