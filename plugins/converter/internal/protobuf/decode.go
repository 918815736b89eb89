package protobuf

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

// messageNode is a message, compiled for decoding.
type messageNode struct {
	schema *connect.Schema
	// fields are in the order of their numbers, and fill so many of a struct's.
	fields []*fieldNode
	width  int
	// finish, unless nil, makes a primitive of the fields.
	finish          func([]connect.Value) (connect.Value, error)
	beyondRecursion bool
}

type fieldNode struct {
	*field
	schema *connect.Schema
	// typ and wire are those of one value, also if the field is repeated.
	typ     connect.Type
	wire    protowire.Type
	child   *messageNode
	symbols map[int32]string
	isMap   bool

	nullIfAbsent bool
	// zero is what an absent scalar is read as, unless its declared default is refused.
	zero    connect.Value
	zeroErr error

	// slot is the position in the struct. If that holds a union, member is the position there.
	slot, member int
	union        *connect.Schema
	// chosen is shared by the members of a oneof, and holds the last to occur.
	chosen **fieldNode

	// Nodes form a tree, so each is in one message at a time and can hold what occurs there.
	occurred
}

// occurred is what the message that is being read has of one field.
type occurred struct {
	present bool
	value   connect.Value
	items   []connect.Value
	// raw is an embedded message. Its occurrences merge, which joining their bytes does.
	raw []byte
}

func (o *occurred) reset() {
	const keptItems = 1024
	if clear(o.items); cap(o.items) > keptItems {
		o.items = nil
	}
	*o = occurred{items: o.items[:0]}
}

func (n *messageNode) index() {
	slices.SortStableFunc(n.fields, func(a, b *fieldNode) int { return cmp.Compare(a.number, b.number) })
}

func (n *messageNode) find(number protowire.Number) *fieldNode {
	// Most messages number their fields from one.
	if i := int(number) - 1; i < len(n.fields) && n.fields[i].number == number {
		return n.fields[i]
	}
	i, found := slices.BinarySearchFunc(n.fields, number, func(f *fieldNode, number protowire.Number) int { return cmp.Compare(f.number, number) })
	if !found {
		return nil
	}
	return n.fields[i]
}

// decoder reads the payloads of one message.
type decoder struct {
	*format
	root   *messageNode
	budget mapping.Budget
	arena  arena.Arena
}

const (
	errMalformed = mapping.Error("While parsing a protocol message, the input ended unexpectedly or has an invalid tag or length")
	errWireType  = mapping.Error("Protocol message has a value of another wire type than its field")
	errUTF8      = mapping.Error("Protocol message had invalid UTF-8")
	errRequired  = mapping.Error("Message missing required fields")
)

func (d *decoder) decode(payload []byte) (*connect.Schema, connect.Value, error) {
	d.arena.StartRecord()
	d.budget.Start(len(payload))
	value, err := d.message(d.root, payload, true)
	if err != nil {
		return nil, connect.Value{}, err
	}
	return d.root.schema, value, nil
}

// message reads data, or makes the default of a message that is not present.
func (d *decoder) message(n *messageNode, data []byte, present bool) (connect.Value, error) {
	switch {
	case n.beyondRecursion && present:
		return connect.Value{}, mapping.ErrRecursion
	case n.beyondRecursion:
		return connect.Value{}, nil
	}
	if err := d.budget.Spend(int64(len(n.fields))); err != nil {
		return connect.Value{}, err
	}
	err := d.collect(n, data)
	values := d.arena.Values.Take(n.width)
	for _, f := range n.fields {
		if err == nil {
			if err = d.settle(f, values, present); err != nil {
				err = mapping.InField(err, f.name)
			}
		}
		f.reset()
	}
	switch {
	case err != nil:
		return connect.Value{}, err
	case n.finish != nil && (present || n.schema.Name != connect.LogicalDate):
		return n.finish(values)
	case n.finish != nil:
		return connect.Value{}, nil // The default of a date is no day.
	}
	return connect.StructValue(values...), nil
}

// collect hands each field what data has of it.
func (d *decoder) collect(n *messageNode, data []byte) error {
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeTag(data)
		if size < 0 {
			return errMalformed
		}
		data = data[size:]
		var err error
		if f := n.find(number); f == nil {
			if size = protowire.ConsumeFieldValue(number, wire, data); size >= 0 && !d.unknownFields {
				return mapping.Errorf("The message has a field number %d, which its schema lacks. To drop it, set the converter's ignore.unknown.fields=true", number)
			}
		} else if size, err = d.occurrence(f, wire, data); err != nil {
			return mapping.InField(err, f.name)
		}
		if size < 0 {
			return errMalformed
		}
		data = data[size:]
	}
	return nil
}

// occurrence reads the value of f that starts data, and returns its size.
func (d *decoder) occurrence(f *fieldNode, wire protowire.Type, data []byte) (size int, err error) {
	if f.chosen != nil && *f.chosen != f {
		*f.chosen, f.raw = f, nil
	}
	if f.present = true; f.repeated {
		if err := d.budget.Add(connect.ValueBytes); err != nil {
			return 0, err
		}
	}
	if wire != protowire.BytesType {
		if wire != f.wire {
			return 0, errWireType
		}
		return d.addNumber(f, data)
	}

	b, size := protowire.ConsumeBytes(data)
	switch {
	case size < 0:
		return 0, errMalformed
	case f.kind == protoreflect.StringKind && utf8.Valid(b):
		f.add(connect.SharedStringValue(b))
	case f.kind == protoreflect.StringKind:
		return 0, errUTF8
	case f.kind == protoreflect.BytesKind:
		f.add(connect.BytesValue(b))
	case f.child != nil && f.repeated:
		value, err := d.message(f.child, b, true)
		f.add(value)
		return size, err
	case f.child != nil && f.raw == nil:
		f.raw = slices.Clip(b)
	case f.child != nil:
		f.raw = append(f.raw, b...)
	case f.repeated:
		for len(b) > 0 {
			used, err := d.addNumber(f, b)
			if err == nil {
				err = d.budget.Add(connect.ValueBytes)
			}
			if err != nil {
				return 0, err
			}
			b = b[used:]
		}
	default:
		return 0, errWireType
	}
	return size, nil
}

func (f *fieldNode) add(value connect.Value) {
	if f.repeated {
		f.items = append(f.items, value)
	} else {
		f.value = value
	}
}

func (d *decoder) addNumber(f *fieldNode, data []byte) (size int, _ error) {
	var bits uint64
	switch f.wire {
	case protowire.Fixed32Type:
		var narrow uint32
		narrow, size = protowire.ConsumeFixed32(data)
		bits = uint64(narrow)
	case protowire.Fixed64Type:
		bits, size = protowire.ConsumeFixed64(data)
	default:
		bits, size = protowire.ConsumeVarint(data)
	}
	if size < 0 {
		return 0, errMalformed
	}
	value, err := d.numberOf(f, bits)
	f.add(value)
	return size, err
}

func (d *decoder) numberOf(f *fieldNode, bits uint64) (connect.Value, error) {
	n := int64(bits)
	switch f.kind {
	case protoreflect.BoolKind:
		return connect.BoolValue(bits != 0), nil
	case protoreflect.FloatKind:
		return connect.Float32Value(math.Float32frombits(uint32(bits))), nil
	case protoreflect.DoubleKind:
		return connect.Float64Value(math.Float64frombits(bits)), nil
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return d.unsigned.value(bits)
	case protoreflect.Sfixed32Kind:
		n = int64(int32(bits))
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		n = protowire.DecodeZigZag(bits)
	default:
	}
	// A later schema may have narrowed the field. Protobuf's libraries then cut the number.
	value, fits := logical.Integer(f.typ, n)
	switch {
	case !fits || !holds(f.kind, n):
		return value, mapping.Errorf("A number is beyond %v", cmp.Or(f.params["connect.type"], f.kind.String()))
	case f.typ == connect.TypeString:
		return d.symbol(f, int32(n))
	}
	return value, nil
}

// holds reports whether n is within a kind of 32 bits. Any other holds every n.
func holds(kind protoreflect.Kind, n int64) bool {
	switch kind {
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return n == int64(uint32(n))
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return n == int64(int32(n))
	default:
		return true
	}
}

func (u unsignedFormat) value(n uint64) (connect.Value, error) {
	switch {
	case u == unsignedDecimal:
		return connect.BytesValue(decimal.AppendUnscaled(nil, new(big.Int).SetUint64(n))), nil
	case u == unsignedInt64 && n > math.MaxInt64:
		return connect.Value{}, mapping.Error("An unsigned number is beyond INT64. Set the converter's uint64.format to DECIMAL, or to WRAPPED to have it turn negative")
	}
	return connect.Int64Value(int64(n)), nil
}

func (d *decoder) symbol(f *fieldNode, number int32) (connect.Value, error) {
	if name, ok := f.symbols[number]; ok {
		return connect.StringValue(name), nil
	}
	if !d.unknownSymbols {
		return connect.Value{}, mapping.Errorf("The enum %.200s has no such number. Set the converter's int.for.enums or allow.unknown.enum.values to true", f.enum.name)
	}
	// These are the words of Java's Protobuf library.
	_, name := mapping.SplitName(f.enum.name)
	return connect.StringValue("UNKNOWN_ENUM_VALUE_" + name + "_" + strconv.Itoa(int(number))), nil
}

// settle puts the value of f among those of its struct.
func (d *decoder) settle(f *fieldNode, values []connect.Value, messagePresent bool) (err error) {
	value := f.value
	switch {
	case f.isMap:
		entries := d.arena.Entries.Take(len(f.items))
		for i, item := range f.items {
			entries[i] = connect.Entry{Key: item.Fields()[0], Value: item.Fields()[1]}
		}
		if entries = mapping.Distinct(entries); len(entries) < len(f.items) && !f.message.isEntry {
			// Protobuf lets the last value of a key win only in a map<K, V>.
			return mapping.Error("A list of entries is read as a map, and this one has a key twice")
		}
		value = connect.MapValue(entries...)
	case f.repeated:
		value = connect.ArrayValue(d.arena.Values.Clone(f.items)...)
	case !f.present && f.required && messagePresent:
		return errRequired
	case !f.present && f.nullIfAbsent, f.chosen != nil && *f.chosen != f:
		return nil
	case f.child != nil:
		value, err = d.message(f.child, f.raw, f.present)
	case !f.present:
		value, err = f.zero, f.zeroErr
	}
	if f.union != nil {
		members := d.arena.Values.Take(len(f.union.Fields))
		members[f.member], value = value, connect.StructValue(members...)
	}
	values[f.slot] = value
	return err
}
