package converter

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

// decoder turns JSON into values. This file has the part that needs no schema.
type decoder struct {
	reader
	// useDefaults has an optional schema's default take the place of null.
	useDefaults bool
	// knowsAllFields says that the schema came with the text, and so was not chosen to leave fields out.
	knowsAllFields bool
	// filled is the size of what the schema has added to the text; see fill.
	filled int
	tally  mapping.Tally

	// These stacks hold the items of the arrays and maps that are open.
	elems   []connect.Value
	entries []connect.Entry
	// seen says which fields of the open structs have been read.
	seen []bool

	outlines outlines
}

// document reads a whole text. Without a schema, n is nil.
func (d *decoder) document(text []byte, n *node) (*connect.Schema, connect.Value, error) {
	d.startDocument(text)
	if d.peek(); n == nil && d.pos == len(text) {
		return nil, connect.Value{}, nil
	}
	value := d.payload(n)
	d.endDocument()
	return d.result(n, value)
}

func (d *decoder) payload(n *node) connect.Value {
	d.filled = 0
	d.tally.Reset()
	return d.item(n, d.outlines.root())
}

// grow fails unless the value may take so many more bytes.
func (d *decoder) grow(bytes int) {
	if err := d.tally.Add(bytes); err != nil {
		d.fail(err)
	}
}

func (d *decoder) result(n *node, value connect.Value) (*connect.Schema, connect.Value, error) {
	switch {
	case d.err != nil:
		return nil, connect.Value{}, d.err
	case n == nil:
		return nil, value, nil
	}
	return n.schema, value, nil
}

func (d *decoder) schemaless(o *outline) connect.Value {
	switch d.peek() {
	case '"':
		return connect.SharedStringValue(d.string())
	case '{':
		return d.object(nil, o)
	case '[':
		return d.array(nil, o)
	case 't', 'f':
		return connect.BoolValue(d.boolean())
	case 'n':
		d.word("null")
		return connect.Value{}
	}
	if short, end := readShortNumber(d.text, d.pos); end != invalid {
		if d.pos = end; short.scale == 0 {
			return connect.Int64Value(short.integer())
		}
		return connect.Float64Value(short.float())
	}
	text, form := d.number()
	if form == integerForm {
		if n, fits := parseInteger(text); fits {
			return connect.Int64Value(n)
		}
	}
	return connect.NumberValue(string(withoutLeadingZeros(text)))
}

func (d *decoder) failRange(typ connect.Type, number []byte) {
	d.fail(mapping.Errorf("Invalid value for %v: the number at byte %d is out of its range or not whole", typ, d.pos-len(number)))
}

// item reads any value. Without a schema, n is nil.
func (d *decoder) item(n *node, o *outline) connect.Value {
	if n == nil {
		return d.schemaless(o)
	}
	return d.typed(n)
}

func (d *decoder) array(elem *node, o *outline) connect.Value {
	first := len(d.elems)
	for ok := d.enter(']'); ok; ok = d.more(']') {
		value := d.item(elem, o)
		d.grow(connect.ValueBytes)
		d.elems = append(d.elems, value)
	}
	return connect.ArrayValue(d.arena.Values.Pop(&d.elems, first)...)
}

func (d *decoder) object(elem *node, o *outline) connect.Value {
	first, open := len(d.entries), d.enter('}')
	for members := o.expected(); open && len(members) > 0 && d.acceptLabel(members[0].label); members = members[1:] {
		d.pushEntry(members[0].key, elem, &members[0].inner)
		open = d.more('}')
	}
	if !open {
		return connect.MapValue(d.arena.Entries.Pop(&d.entries, first)...)
	}
	entries := d.otherEntries(elem, first)
	if d.err == nil && o.miss() {
		keys := make([]string, len(entries))
		for i := range entries {
			keys[i] = entries[i].Key.Text()
		}
		d.outlines.learn(o, keys)
	}
	return connect.MapValue(entries...)
}

// otherEntries reads the rest of an object, from the first key that was not expected, and returns all its entries.
func (d *decoder) otherEntries(elem *node, first int) []connect.Entry {
	var sieve keySieve
	for _, met := range d.entries[first:] {
		sieve.add(met.Key.Text())
	}
	mayRepeat := false
	for open := true; open; open = d.more('}') {
		key := connect.SharedStringValue(d.key()).Text()
		if earlier := d.entries[first:]; sieve.add(key) && !mayRepeat {
			mayRepeat = len(earlier) >= fewKeys || slices.ContainsFunc(earlier, func(e connect.Entry) bool { return e.Key.Text() == key })
		}
		d.pushEntry(key, elem, nil)
	}
	entries := d.arena.Entries.Pop(&d.entries, first)
	if mayRepeat {
		return d.distinct(entries)
	}
	return entries
}

// pushEntry reads the value of a key.
func (d *decoder) pushEntry(key string, elem *node, o *outline) {
	value := d.item(elem, o)
	if d.err != nil && isLoss(d.err) {
		d.err = mapping.InField(d.err, strings.Clone(key))
	}
	d.grow(2 * connect.ValueBytes)
	d.entries = append(d.entries, connect.Entry{Key: connect.StringValue(key), Value: value})
}

const errRepeated = lossError("Invalid value: two fields have the same name")

// distinct fails on a key that repeats, or leniently keeps its last value.
func (d *decoder) distinct(entries []connect.Entry) []connect.Entry {
	if d.lenient {
		return mapping.Distinct(entries)
	}
	merged := mapping.Distinct(slices.Clone(entries))
	if len(merged) == len(entries) {
		return entries
	}
	// The keys keep their order, so the lists part at the first repetition.
	i := 0
	for i < len(merged) && merged[i].Key.Equal(entries[i].Key) {
		i++
	}
	if key := entries[i].Key; key.Type() == connect.TypeString {
		d.fail(mapping.InField(errRepeated, key.Text()))
	}
	d.fail(lossError("Invalid value: two entries of a map have the same key"))
	return merged
}
