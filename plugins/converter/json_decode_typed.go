package converter

import (
	"bytes"
	"encoding/base64"
	"math"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

const (
	// A schema's defaults and absent fields may add a fixed number of bytes to a text,
	// plus a multiple of its length. Otherwise [{},{},...] could stand
	// for gigabytes.
	fillAllowance = 1 << 20
	fillPerByte   = 64
)

// node is a schema, compiled for decoding.
type node struct {
	schema *connect.Schema
	// read takes any value but null.
	read func(*decoder, *node) connect.Value
	// defaultBytes is the size of the default, with all that was filled in.
	defaultBytes int

	key, elem  *node
	fields     []field
	fieldIndex map[string]int
	scale      int64
	// closed makes a struct refuse a member that it has no field for.
	closed bool
}

type field struct {
	*node
	name string
	// label is what [labelOf] gives for the name.
	label string
}

var (
	readers = map[connect.Type]func(*decoder, *node) connect.Value{
		connect.TypeBoolean: (*decoder).readBoolean,
		connect.TypeInt8:    (*decoder).readInteger,
		connect.TypeInt16:   (*decoder).readInteger,
		connect.TypeInt32:   (*decoder).readInteger,
		connect.TypeInt64:   (*decoder).readInteger,
		connect.TypeFloat32: (*decoder).readFloat32,
		connect.TypeFloat64: (*decoder).readFloat64,
		connect.TypeString:  (*decoder).readString,
		connect.TypeBytes:   (*decoder).readBytes,
		connect.TypeArray:   (*decoder).readArray,
		connect.TypeMap:     (*decoder).readMap,
		connect.TypeStruct:  (*decoder).readStruct,
	}
	logicalReaders = map[string]func(*decoder, *node) connect.Value{
		connect.LogicalDecimal:   (*decoder).readDecimal,
		connect.LogicalDate:      (*decoder).readDate,
		connect.LogicalTime:      (*decoder).readTime,
		connect.LogicalTimestamp: (*decoder).readTimestamp,
	}
)

func (d *decoder) typed(n *node) connect.Value {
	if d.peek() != 'n' {
		return n.read(d, n)
	}
	if d.word("null"); n.schema.Optional && !d.useDefaults {
		return connect.Value{}
	}
	return d.absent(n)
}

func (d *decoder) absent(n *node) connect.Value {
	d.grow(n.defaultBytes)
	if d.fill(n.defaultBytes); n.schema.Default.IsNull() && !n.schema.Optional {
		d.fail(mapping.NullError(n.schema.Type))
	}
	return n.schema.Default
}

func (d *decoder) fill(size int) {
	if d.filled += size; d.filled > fillAllowance+fillPerByte*len(d.text) {
		d.fail(mapping.Error("Invalid value: its absent fields and defaults come to more than 1 MiB plus 64 times its size"))
	}
}

// mismatch fails on the next value. The format has a verb for its kind.
func (d *decoder) mismatch(format string) connect.Value {
	d.fail(mapping.Errorf(format, d.skipKind()))
	return connect.Value{}
}

func (d *decoder) wrongType(n *node) connect.Value {
	return d.mismatch("Invalid type for " + n.schema.Type.String() + ": found %s")
}

func (d *decoder) atNumber() bool {
	c := byteAt(d.text, d.pos)
	return isDigit(c) || c == '-'
}

func (d *decoder) readBoolean(n *node) connect.Value {
	if c := d.peek(); c != 't' && c != 'f' {
		return d.wrongType(n)
	}
	return connect.BoolValue(d.boolean())
}

func (d *decoder) readInteger(n *node) connect.Value {
	if short, end := readShortNumber(d.text, d.pos); end != invalid && short.scale == 0 {
		if value, fits := logical.Integer(n.schema.Type, short.integer()); fits {
			d.pos = end
			return value
		}
	}
	if !d.atNumber() {
		return d.wrongType(n)
	}
	text, form := d.number()
	var number int64
	var whole bool
	if form == integerForm {
		number, whole = parseInteger(text)
	} else {
		number, whole = wholeNumber(text)
	}
	value, fits := logical.Integer(n.schema.Type, number)
	if !whole || !fits {
		d.failRange(n.schema.Type, text)
	}
	return value
}

// nonFinite holds the strings by which Jackson writes what JSON has no number for.
var nonFinite = map[string]float64{`"NaN"`: math.NaN(), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1)}

func (d *decoder) readFloat32(n *node) connect.Value {
	return connect.Float32Value(float32(d.float(n, 32)))
}

func (d *decoder) readFloat64(n *node) connect.Value {
	if short, end := readShortNumber(d.text, d.pos); end != invalid {
		d.pos = end
		return connect.Float64Value(short.float())
	}
	return connect.Float64Value(d.float(n, 64))
}

func (d *decoder) float(n *node, size int) float64 {
	if d.atNumber() {
		text, form := d.number()
		f, spelled := parseFloat(text, form, size)
		if !spelled {
			d.lose(lossError("Invalid value for " + n.schema.Type.String() + ": the number has more digits or a wider range than the type, and needs a Decimal's schema"))
		}
		return f
	}
	place := d.skip()
	f, ok := nonFinite[string(place.of(d.text))]
	if !ok {
		d.pos = place.start
		d.wrongType(n)
	}
	return f
}

func (d *decoder) readString(n *node) connect.Value {
	if d.peek() != '"' {
		return d.wrongType(n)
	}
	return connect.SharedStringValue(d.string())
}

func (d *decoder) readBytes(n *node) connect.Value {
	if d.peek() != '"' {
		return d.wrongType(n)
	}
	b, ok := d.base64()
	if !ok {
		d.fail(mapping.Error("Invalid bytes field"))
	}
	return connect.BytesValue(b)
}

func (d *decoder) base64() ([]byte, bool) {
	text := bytes.TrimSpace(d.string())
	b := d.arena.Bytes.Take(base64.StdEncoding.DecodedLen(len(text)))
	size, err := base64.StdEncoding.Decode(b, text)
	return b[:size], err == nil
}

func (d *decoder) readDecimal(n *node) connect.Value {
	if d.peek() == '"' {
		b, ok := d.base64()
		if !ok || len(b) == 0 {
			d.fail(mapping.Error("Invalid bytes for Decimal field"))
		}
		return connect.BytesValue(b)
	}
	if !d.atNumber() {
		return d.mismatch("Invalid type for Decimal, underlying representation should be numeric or bytes but was %s")
	}
	text, _ := d.number()
	if number, ok := parseDecimal(make([]byte, 0, 64), text); ok {
		if digits, ok := number.rescale(n.scale); ok {
			d.fill(len(digits))
			d.grow(len(digits))
			return connect.BytesValue(d.arena.Bytes.Clone(appendUnscaled(make([]byte, 0, 32), digits)))
		}
	}
	d.fail(mapping.Errorf("Decimal value has mismatching scale for given Decimal schema. At scale %d it would be rounded, or have more than 1000 digits", n.scale))
	return connect.Value{}
}

func (d *decoder) readDate(n *node) connect.Value {
	return d.readTemporal(n, "Invalid type for Date, underlying representation should be integer but was %s")
}

func (d *decoder) readTime(n *node) connect.Value {
	value := d.readTemporal(n, "Invalid type for Time, underlying representation should be integer but was %s")
	if millis := value.Int(); millis < 0 || millis > logical.MillisPerDay {
		d.fail(mapping.ErrTimeRange)
	}
	return value
}

func (d *decoder) readTimestamp(n *node) connect.Value {
	return d.readTemporal(n, "Invalid type for Timestamp, underlying representation should be integral but was %s")
}

func (d *decoder) readTemporal(n *node, complaint string) connect.Value {
	if end, form := numberEnd(d.text, d.pos); end == invalid || form != integerForm {
		return d.mismatch(complaint)
	}
	return d.readInteger(n)
}

func (d *decoder) readArray(n *node) connect.Value {
	if d.peek() != '[' {
		return d.wrongType(n)
	}
	return d.array(n.elem, nil)
}

func (d *decoder) readMap(n *node) connect.Value {
	if n.key.schema.Type == connect.TypeString {
		if d.peek() != '{' {
			return d.mismatch("Maps with string fields should be encoded as JSON objects, but found %s")
		}
		return d.object(n.elem, nil)
	}
	if d.peek() != '[' {
		return d.mismatch("Maps with non-string fields should be encoded as JSON array of tuples, but found %s")
	}
	first := len(d.entries)
	for ok := d.enter(']'); ok; ok = d.more(']') {
		entry := d.readPair(n)
		d.grow(2 * connect.ValueBytes)
		d.entries = append(d.entries, entry)
	}
	return connect.MapValue(d.distinct(d.arena.Entries.Pop(&d.entries, first))...)
}

func (d *decoder) readPair(n *node) (entry connect.Entry) {
	if d.peek() != '[' {
		d.mismatch("Found invalid map entry instead of array tuple: %s")
		return entry
	}
	length := 0
	for ok := d.enter(']'); ok; ok = d.more(']') {
		switch length++; length {
		case 1:
			entry.Key = d.typed(n.key)
		case 2:
			entry.Value = d.typed(n.elem)
		default:
			d.skip()
		}
	}
	if length != 2 {
		d.fail(mapping.Errorf("Found invalid map entry, expected length 2 but found :%d", length))
	}
	return entry
}

func (d *decoder) readStruct(n *node) connect.Value {
	if d.peek() != '{' {
		return d.mismatch("Structs should be encoded as JSON objects, but found %s")
	}
	d.grow(len(n.fields) * connect.ValueBytes)
	values := d.arena.Values.Take(len(n.fields))
	// Writers nearly always follow the schema's order, and then no field can come twice.
	next, open := 0, d.enter('}')
	for ; open && next < len(values) && d.acceptLabel(n.fields[next].label); next++ {
		if values[next] = d.typed(n.fields[next].node); d.err != nil {
			d.err = mapping.InField(d.err, n.fields[next].name)
		}
		open = d.more('}')
	}
	if open || next < len(values) {
		d.readOtherFields(n, values, next, open)
	}
	return connect.StructValue(values...)
}

// readOtherFields completes a struct whose fields before next have been read. Open says that a member follows.
func (d *decoder) readOtherFields(n *node, values []connect.Value, next int, open bool) {
	first := len(d.seen)
	for i := range values {
		d.seen = append(d.seen, i < next)
	}
	for ; open; open = d.more('}') {
		i, known := d.fieldAt(n, next)
		if !known {
			continue
		}
		if d.seen[first+i] {
			d.lose(errRepeated)
		}
		d.seen[first+i] = true
		values[i] = d.typed(n.fields[i].node)
		if next = i + 1; d.err != nil {
			d.err = mapping.InField(d.err, n.fields[i].name)
		}
	}
	for i := 0; i < len(values) && d.err == nil; i++ {
		if !d.seen[first+i] {
			d.fill(connect.ValueBytes + len(n.fields[i].label))
			if values[i] = d.absent(n.fields[i].node); d.err != nil {
				d.err = mapping.InField(d.err, n.fields[i].name)
			}
		}
	}
	d.seen = d.seen[:first]
}

// fieldAt reads a member's name, and passes over the value of one that n lacks. It tries the expected field before parsing anything.
func (d *decoder) fieldAt(n *node, expected int) (int, bool) {
	if expected < len(n.fields) && d.acceptLabel(n.fields[expected].label) {
		return expected, true
	}
	name := d.key()
	i, known := n.fieldIndex[string(name)]
	switch {
	case known || d.skipKind() == "NULL":
	case n.closed:
		d.fail(mapping.InField(errUnlisted, string(name)))
	case d.knowsAllFields && !d.lenient:
		d.fail(mapping.InField(lossError("Invalid value: the payload has a field that its schema lacks"), string(name)))
	}
	return i, known
}

func newField(name string, n *node) field { return field{n, name, labelOf(name)} }
