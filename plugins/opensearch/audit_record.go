package opensearch

import (
	"context"
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// saidBy returns the fields that a record's document must have. It reads the record itself:
// had it asked the encoder, whatever that gets wrong would seem right.
func (a *auditor) saidBy(ctx context.Context, index *auditedIndex, to *target, record *connect.Record) (map[string]string, error) {
	var tree any
	if text, plain := record.Value.PlainJSON(); plain && to.takesAsItIs(text) {
		tree = parseTree(text)
	} else {
		schema, value, err := record.Value.Decode(ctx)
		if err != nil {
			return nil, err
		}
		r := recordReading{index: index, to: to, changesKey: lastHeader(record, oldKeyHeader) != nil, clamps: a.task.config.onInfinity == behaviorClamp}
		tree = r.value("", schema, value)
	}
	members, _ := tree.(map[string]any)
	if _, has := members[defaultTimestampField]; !has && members != nil && a.task.config.resources.fillsTimestamp() && !record.Timestamp.IsZero() {
		members[defaultTimestampField] = number(strconv.FormatInt(record.Timestamp.UnixMilli(), 10))
	}
	index.copyTime(members, a.task.config.resources.timeSources)
	return index.fields(tree), nil
}

// copyTime expects the first of some fields that a record has in @timestamp too. The fields need not
// be of one type, so @timestamp is always compared as an instant.
func (x *auditedIndex) copyTime(members map[string]any, sources []string) {
	if len(sources) == 0 {
		return
	}
	path := childPath("", defaultTimestampField)
	x.noteMeaning(path, meaning{Type: logical.Type{Kind: logical.Timestamp, Unit: time.Millisecond}})
	for _, name := range slices.Concat(sources, []string{defaultTimestampField}) {
		if members[name] != nil {
			members[defaultTimestampField] = x.interpret(mapping{}, path, members[name])
			return
		}
	}
}

// recordReading makes a tree of a value, and notes in the index what its paths mean.
type recordReading struct {
	index      *auditedIndex
	to         *target
	changesKey bool
	// clamps says that infinity may be stored as a day.
	clamps bool
	// arrays counts those that the value at hand lies in.
	arrays int
}

func (r recordReading) value(path string, schema *connect.Schema, v connect.Value) any {
	if schema != nil && v.IsNull() && !schema.Optional {
		v = schema.Default
	}
	if v.IsNull() {
		return nil
	}
	t := logical.OfValue(schema, v)
	if isTime(t) {
		m := meaning{Type: t}
		r.index.noteMeaning(path, m)
		if _, err := t.Instant(v); r.clamps && logical.InfinityText(err) != "" {
			return wildcard(connect.AnyValue)
		}
		return m.moment(v)
	}
	if n, err := logical.Number(schema, v); err == nil {
		switch {
		case t.Kind == logical.Decimal:
			r.index.noteMeaning(path, meaning{Type: t})
		case v.Type() == connect.TypeFloat32:
			r.index.noteMeaning(path, meaning{floatBits: 32})
		case v.Type() == connect.TypeFloat64 && schema != nil:
			r.index.noteMeaning(path, meaning{floatBits: 64})
		}
		return number(n.String())
	}
	_, elem := partsOf(schema)
	switch v.Type() {
	case connect.TypeBoolean:
		return v.Bool()
	case connect.TypeString:
		return string([]rune(v.Text())) // JSON has no place for what is not UTF-8.
	case connect.TypeBytes:
		return base64.StdEncoding.EncodeToString(v.Bytes())
	case connect.TypeArray:
		r.arrays++
		elems := make([]any, len(v.Elems()))
		for i, e := range v.Elems() {
			elems[i] = r.value(path, elem, e)
		}
		return elems
	case connect.TypeStruct:
		members := make(map[string]any)
		for i, field := range schema.Fields {
			members[field.Name] = r.member(childPath(path, field.Name), field.Schema, v.Fields()[i])
		}
		return members
	case connect.TypeMap:
		return r.entries(path, schema, v.Entries())
	default:
		return nonFinite(v.Float())
	}
}

func nonFinite(f float64) string {
	switch {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	default:
		return "NaN"
	}
}

func (r recordReading) member(path string, schema *connect.Schema, v connect.Value) any {
	tree := r.value(path, schema, v)
	switch p := r.to.placeholder; {
	case p == nil || r.arrays > 0 || !p.Is(v):
		return tree
	case r.changesKey:
		return wildcard(connect.AnyValue) // It is that of another key's document.
	default:
		text, _ := appendTree(nil, tree)
		return wildcard(connect.KeptValue + string(text))
	}
}

func (r recordReading) entries(path string, schema *connect.Schema, entries []connect.Entry) any {
	key, elem := partsOf(schema)
	shape, isList := mapShape(r.to.maps, schema, entries)
	if !isList {
		members := make(map[string]any, len(entries))
		for _, e := range entries {
			name, isText := r.value(path, nil, e.Key).(string)
			if !isText {
				name = "null"
			}
			members[name] = r.member(childPath(path, name), elem, e.Value)
		}
		return members
	}
	r.arrays++
	list := make([]any, len(entries))
	for i, e := range entries {
		if shape == connect.MapEntries {
			list[i] = map[string]any{"key": r.value(childPath(path, "key"), key, e.Key), "value": r.value(childPath(path, "value"), elem, e.Value)}
		} else {
			list[i] = []any{r.value(path, key, e.Key), r.value(path, elem, e.Value)}
		}
	}
	return list
}

// meaning is what the records' values at a path are.
type meaning struct {
	logical.Type
	// floatBits is set for a float, which has many spellings.
	floatBits int
}

// moment returns a date or a time in the one spelling by which they are compared.
func (m meaning) moment(v connect.Value) any {
	instant, err := m.Instant(v)
	if m.Kind == logical.Time {
		var clock time.Duration
		clock, err = m.Clock(v)
		instant = time.Unix(0, int64(clock))
	}
	switch word := logical.InfinityText(err); {
	case word != "":
		return word
	case err == nil:
		return spell(instant)
	case v.Type() == connect.TypeString:
		return v.Text()
	default:
		return number(strconv.FormatInt(v.Int(), 10))
	}
}

func spell(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
