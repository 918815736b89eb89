package transform

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/literal"
	"github.com/lockstep/lockstep/connect/logical"
)

// jsonExpansion reads a JSON text as a value with a schema of its own.
type jsonExpansion struct {
	onNull, onEmptyArray string
	// schemas is by a shape's signature, so that equal schemas share a pointer.
	schemas nameCache[*connect.Schema]
}

const (
	maxExpansionDepth = 100
	// maxExpansionBytes is for the names of structs and for their fields, which can both grow by the square of the text's length.
	maxExpansionBytes = 16 << 20
	fieldBytes        = 24
	maxNumberDigits   = 4096
)

var (
	errNoShape       = errors.New("the text is no JSON that a schema can describe")
	errHugeExpansion = fmt.Errorf("the payload is more than %d deep, has a number of more than %d digits, or would take more than %d bytes once expanded",
		maxExpansionDepth, maxNumberDigits, maxExpansionBytes)
)

func (x *jsonExpansion) define(def *connect.ConfigDef) {
	connect.Enum(def, &x.onNull, "table.json.payload.null.behavior", "Whether a null field of an expanded payload is left out, or is a null of type BYTES.",
		"ignore", "optional_bytes").Default("ignore")
	connect.Enum(def, &x.onEmptyArray, "table.json.payload.empty.array.behavior", "Whether an empty array in it is left out, or is an array of strings.",
		"ignore", "optional_string").Default("ignore")
}

// expand gives the outermost struct that name.
func (x *jsonExpansion) expand(name, text string) (*connect.Schema, connect.Value, error) {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return nil, connect.Value{}, errNoShape
	}
	r := &jsonReading{jsonExpansion: x, decoder: jsontext.NewDecoder(strings.NewReader(text)), room: maxExpansionBytes}
	root := new(jsonShape)
	tree, err := r.read(root)
	if err != nil {
		return nil, connect.Value{}, err
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, connect.Value{}, errNoShape
	}
	r.prune(root, len(name))
	value := r.valueOf(root, &tree)
	if r.room < 0 {
		return nil, connect.Value{}, errHugeExpansion
	}
	signature := root.appendSignature(strconv.AppendQuote(nil, name))
	return x.schemas.get(string(signature), func(string) *connect.Schema { return x.schemaOf(root, name) }), value, nil
}

// jsonNode is a value as it was read. Its items are an array's, or an object's members.
type jsonNode struct {
	kind  jsontext.Kind
	text  string
	items []jsonNode
	// shape is that of an object's member.
	shape *jsonShape
}

// jsonReading is the work on one text.
type jsonReading struct {
	*jsonExpansion
	decoder *jsontext.Decoder
	room    int
}

// read returns the next value, and widens a shape to hold it.
func (r *jsonReading) read(shape *jsonShape) (jsonNode, error) {
	token, err := r.decoder.ReadToken()
	switch {
	case err != nil:
		return jsonNode{}, errNoShape
	case r.decoder.StackDepth() > maxExpansionDepth:
		return jsonNode{}, errHugeExpansion
	}
	node := jsonNode{kind: token.Kind(), shape: shape}
	switch node.kind {
	case 'n':
		return node, nil
	case '"':
		node.text = token.String()
		return node, shape.become(connect.TypeString)
	case '0':
		node.text = token.String()
		return node, shape.takeNumber(node.text)
	case '[':
		err = shape.become(connect.TypeArray)
	case '{':
		err = shape.become(connect.TypeStruct)
	default:
		return node, shape.become(connect.TypeBoolean)
	}
	for err == nil && r.decoder.PeekKind() != ']' && r.decoder.PeekKind() != '}' {
		var item jsonNode
		item, err = r.readItem(shape)
		node.items = append(node.items, item)
	}
	if err != nil {
		return node, err
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return node, errNoShape
	}
	return node, nil
}

func (r *jsonReading) readItem(container *jsonShape) (jsonNode, error) {
	if container.typ == connect.TypeArray {
		if container.elem == nil {
			container.elem = new(jsonShape)
		}
		return r.read(container.elem)
	}
	name, err := r.decoder.ReadToken()
	if err != nil {
		return jsonNode{}, errNoShape
	}
	return r.read(container.member(name.String()))
}

// prune takes out the members that the config leaves out, and numbers the others.
func (r *jsonReading) prune(shape *jsonShape, nameBytes int) {
	if shape.elem != nil {
		r.prune(shape.elem, nameBytes)
	}
	kept := shape.members[:0]
	for _, m := range shape.members {
		if m.typ == connect.TypeNull && r.onNull == "ignore" || m.typ == connect.TypeArray && m.elem == nil && r.onEmptyArray == "ignore" {
			m.position = -1
			continue
		}
		m.position, kept = len(kept), append(kept, m)
		r.prune(m, nameBytes+1+len(m.name))
	}
	if shape.members = kept; shape.typ == connect.TypeStruct {
		r.room -= nameBytes
	}
}

func (r *jsonReading) valueOf(shape *jsonShape, node *jsonNode) connect.Value {
	switch node.kind {
	case 'n':
		return connect.Value{}
	case '"':
		return connect.StringValue(node.text)
	case '0':
		if shape.typ == connect.TypeBytes {
			r.room -= maxNumberDigits // Scaling can make any of them as long.
		}
		if r.room < 0 {
			return connect.Value{}
		}
		return shape.numberOf(node.text)
	case '[':
		elems := make([]connect.Value, len(node.items))
		for i := range node.items {
			elems[i] = r.valueOf(shape.elem, &node.items[i])
		}
		return connect.ArrayValue(elems...)
	case '{':
		if r.room -= len(shape.members) * fieldBytes; r.room < 0 {
			return connect.Value{}
		}
		fields := make([]connect.Value, len(shape.members))
		for i := range node.items {
			if member := &node.items[i]; member.shape.position >= 0 {
				fields[member.shape.position] = r.valueOf(member.shape, member)
			}
		}
		return connect.StructValue(fields...)
	default:
		return connect.BoolValue(node.kind == 't')
	}
}

func (x *jsonExpansion) schemaOf(shape *jsonShape, name string) *connect.Schema {
	schema := &connect.Schema{Type: shape.typ, Optional: true}
	switch shape.typ {
	case connect.TypeNull:
		schema.Type = connect.TypeBytes
	case connect.TypeBytes:
		schema = literal.DecimalSchema(int(shape.scale))
		schema.Optional = true
	case connect.TypeArray:
		if schema.Elem = &optionalStringSchema; shape.elem != nil && (shape.elem.typ != connect.TypeNull || x.onNull != "ignore") {
			schema.Elem = x.schemaOf(shape.elem, name)
		}
	case connect.TypeStruct:
		schema.Name = name
		for _, m := range shape.members {
			var inner string
			if m.holdsStructs() {
				inner = name + "." + m.name
			}
			schema.Fields = append(schema.Fields, connect.Field{Name: m.name, Schema: x.schemaOf(m, inner)})
		}
	default:
	}
	return schema
}

// withoutSchema returns an expanded value as schemaless JSON has it.
func withoutSchema(schema *connect.Schema, v connect.Value) connect.Value {
	switch {
	case schema == nil:
		return v
	case v.Type() == connect.TypeBytes:
		n, _ := logical.Number(schema, v) // Only decimals are expanded to bytes.
		return connect.NumberValue(n.String())
	case v.Type() == connect.TypeArray:
		elems := make([]connect.Value, len(v.Elems()))
		for i, elem := range v.Elems() {
			elems[i] = withoutSchema(schema.Elem, elem)
		}
		return connect.ArrayValue(elems...)
	case v.Type() == connect.TypeStruct:
		entries := make([]connect.Entry, len(schema.Fields))
		for i, f := range schema.Fields {
			entries[i] = connect.Entry{Key: connect.StringValue(f.Name), Value: withoutSchema(f.Schema, v.Fields()[i])}
		}
		return connect.MapValue(entries...)
	default:
		return v
	}
}
