package avro

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

// node is a type, compiled for decoding.
type node struct {
	schema *connect.Schema
	read   func(*decoder, *node) connect.Value

	// children are a record's fields, or a union's branches with nil for null.
	children  []*node
	key, elem *node
	// null is the position of that branch, or -1.
	null int
	// forNull is what a choice reads in place of null.
	forNull       connect.Value
	symbols       []string
	size          int
	decimal, time bool
}

// decoder reads the payloads of one schema. The first failure is kept in err
// and moves it to the end, so callers check once, when they are done.
type decoder struct {
	root           *node
	refuseTrailing bool
	// unframed is for a schema of just bytes, which Confluent writes without their length.
	unframed bool

	data   []byte
	pos    int
	depth  int
	err    error
	budget mapping.Budget
	arena  arena.Arena

	// These stacks hold the items of the arrays and maps that are open.
	elems   []connect.Value
	entries []connect.Entry
}

func (d *decoder) decode(payload []byte) (*connect.Schema, connect.Value, error) {
	d.data, d.pos, d.err = payload, 0, nil
	d.arena.StartRecord()
	d.budget.Start(len(payload))
	var value connect.Value
	if d.unframed {
		value = d.bytesValue(d.root, d.take(int64(len(payload))))
	} else {
		value = d.root.read(d, d.root)
	}
	if d.refuseTrailing && d.pos < len(payload) {
		d.fail(mapping.Errorf("Trailing data found at byte %d of a payload of %d, which may have been written under another schema. "+
			"To pass over it, set the converter's avro.fail.on.trailing.data=false", d.pos, len(payload)))
	}
	if d.data = nil; d.err != nil {
		return nil, connect.Value{}, d.err
	}
	return d.root.schema, value, nil
}

func (d *decoder) fail(err error) connect.Value {
	if d.err == nil {
		d.err = err
	}
	d.pos = len(d.data)
	return connect.Value{}
}

func (d *decoder) malformed(problem string) connect.Value {
	if d.err == nil {
		d.fail(mapping.Errorf("Malformed data. %s at byte %d of a payload of %d", problem, d.pos, len(d.data)))
	}
	return connect.Value{}
}

func (d *decoder) long() int64 {
	if d.pos < len(d.data) && d.data[d.pos] < 0x80 {
		b := d.data[d.pos]
		d.pos++
		return int64(b>>1) ^ -int64(b&1)
	}
	n, size := binary.Varint(d.data[d.pos:])
	if size <= 0 {
		d.malformed("A number is cut short or too long")
		return 0
	}
	d.pos += size
	return n
}

// take returns the next n bytes, or none after a failure.
func (d *decoder) take(n int64) []byte {
	if uint64(n) > uint64(len(d.data)-d.pos) {
		d.malformed("Length is negative or beyond the end")
		return nil
	}
	start := d.pos
	d.pos += int(n)
	return d.data[start:d.pos:d.pos]
}

// index reads a position among so many. It is -1 after a failure.
func (d *decoder) index(among int) int {
	i := d.long()
	if uint64(i) >= uint64(among) || d.err != nil {
		d.malformed("No such branch of a union or symbol of an enum")
		return -1
	}
	return int(i)
}

func (d *decoder) spend(values int64) bool {
	if err := d.budget.Spend(values); err != nil {
		d.fail(err)
	}
	return d.err == nil
}

// block returns how many items of an array or a map follow, and zero at its end.
func (d *decoder) block() int64 {
	count := d.long()
	if count < 0 {
		count = -max(count, -math.MaxInt64)
		d.long() // The size of the block in bytes, for those who skip it.
	}
	if !d.spend(count) {
		return 0
	}
	return count
}

func (d *decoder) readBoolean(*node) connect.Value {
	b := d.take(1)
	if len(b) == 0 || b[0] > 1 {
		return d.malformed("Not a boolean")
	}
	return connect.BoolValue(b[0] == 1)
}

func (d *decoder) readInt(n *node) connect.Value {
	number := d.long()
	value, fits := logical.Integer(n.schema.Type, number)
	switch {
	case !fits:
		return d.malformed("A number is beyond " + n.schema.Type.String())
	case n.time && (number < 0 || number > logical.MillisPerDay):
		return d.fail(mapping.ErrTimeRange)
	}
	return value
}

func (d *decoder) readLong(*node) connect.Value { return connect.Int64Value(d.long()) }

func (d *decoder) readFloat(*node) connect.Value {
	if b := d.take(4); len(b) == 4 {
		return connect.Float32Value(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	return connect.Value{}
}

func (d *decoder) readDouble(*node) connect.Value {
	if b := d.take(8); len(b) == 8 {
		return connect.Float64Value(math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}
	return connect.Value{}
}

func (d *decoder) readString(*node) connect.Value {
	text := d.take(d.long())
	if !utf8.Valid(text) {
		return d.fail(mapping.ErrUTF8)
	}
	return connect.SharedStringValue(text)
}

func (d *decoder) readBytes(n *node) connect.Value { return d.bytesValue(n, d.take(d.long())) }

func (d *decoder) readFixed(n *node) connect.Value { return d.bytesValue(n, d.take(int64(n.size))) }

func (d *decoder) bytesValue(n *node, b []byte) connect.Value {
	if n.decimal && len(b) == 0 {
		return d.malformed("A decimal has no bytes")
	}
	return connect.BytesValue(b)
}

func (d *decoder) readEnum(n *node) connect.Value {
	i := d.index(len(n.symbols))
	if i < 0 {
		return connect.Value{}
	}
	if err := d.budget.Add(len(n.symbols[i])); err != nil {
		return d.fail(err)
	}
	return connect.StringValue(n.symbols[i])
}

func (d *decoder) readChoice(n *node) connect.Value {
	if i := d.index(len(n.children)); i >= 0 && n.children[i] != nil {
		return n.children[i].read(d, n.children[i])
	}
	return n.forNull
}

func (d *decoder) readUnion(n *node) connect.Value {
	i := d.index(len(n.children))
	if i < 0 || i == n.null || !d.spend(int64(len(n.schema.Fields))) {
		return connect.Value{}
	}
	fields, member := d.arena.Values.Take(len(n.schema.Fields)), n.children[i]
	if 0 <= n.null && n.null < i {
		i--
	}
	fields[i] = member.read(d, member)
	return connect.StructValue(fields...)
}

func (d *decoder) readRecord(n *node) connect.Value {
	if !d.spend(int64(len(n.children))) {
		return connect.Value{}
	}
	fields := d.arena.Values.Take(len(n.children))
	for i, child := range n.children {
		if fields[i] = child.read(d, child); d.err != nil {
			d.err = mapping.InField(d.err, n.schema.Fields[i].Name)
			break
		}
	}
	return connect.StructValue(fields...)
}

func (d *decoder) readBeyondRecursion(*node) connect.Value { return d.fail(mapping.ErrRecursion) }

func (d *decoder) readArray(n *node) connect.Value {
	first := len(d.elems)
	for count := d.block(); count > 0; count = d.block() {
		for ; count > 0 && d.err == nil; count-- {
			value := n.elem.read(d, n.elem)
			d.elems = append(d.elems, value)
		}
	}
	return connect.ArrayValue(d.arena.Values.Pop(&d.elems, first)...)
}

func (d *decoder) readMap(n *node) connect.Value {
	first := len(d.entries)
	for count := d.block(); count > 0; count = d.block() {
		for ; count > 0 && d.err == nil; count-- {
			entry := connect.Entry{Key: n.key.read(d, n.key), Value: n.elem.read(d, n.elem)}
			d.entries = append(d.entries, entry)
		}
	}
	count := len(d.entries) - first
	entries := mapping.Distinct(d.arena.Entries.Pop(&d.entries, first))
	if len(entries) < count {
		return d.fail(mapping.Error("A map has a key twice"))
	}
	return connect.MapValue(entries...)
}
