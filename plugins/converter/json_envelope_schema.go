package converter

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

var typeWords = []string{
	connect.TypeBoolean: "boolean",
	connect.TypeInt8:    "int8",
	connect.TypeInt16:   "int16",
	connect.TypeInt32:   "int32",
	connect.TypeInt64:   "int64",
	connect.TypeFloat32: "float",
	connect.TypeFloat64: "double",
	connect.TypeString:  "string",
	connect.TypeBytes:   "bytes",
	connect.TypeArray:   "array",
	connect.TypeMap:     "map",
	connect.TypeStruct:  "struct",
}

// nodeBytes is about the memory of one type of a schema, compiled.
const nodeBytes = 400

// parseSchema compiles the schema of an envelope. JSON's null gives nil.
func (d *decoder) parseSchema(text []byte) (*node, error) {
	// Another decoder has memory of its own, which is never recycled.
	d = &decoder{reader: reader{lenient: d.lenient}, useDefaults: d.useDefaults, tally: mapping.Tally{Room: d.tally.Room}}
	// Defaults share the memory of the text, and outlive the record.
	d.startDocument(bytes.Clone(text))
	if d.peek() == 'n' {
		d.word("null")
		return nil, d.err
	}
	n, _ := d.schema()
	if n == nil {
		d.fail(errNoType)
	}
	return n, d.err
}

const errNoType = mapping.Error("Schema must contain 'type' field")

// schemaMembers is a schema's object, whose members come in any order. As in
// Kafka, a member of the wrong kind counts as absent.
type schemaMembers struct {
	connect.Schema
	typeWord, fieldName *string
	items, keys, values *node
	fields              []field
	hasFields           bool
	defaultValue        span
}

// schema reads a schema, and the name that it has as a field. It returns nil
// after a failure and for anything but an object.
func (d *decoder) schema() (*node, *string) {
	if d.peek() != '{' {
		d.skip()
		return nil, nil
	}
	d.grow(nodeBytes)
	var m schemaMembers
	for ok := d.enter('}'); ok; ok = d.more('}') {
		d.schemaMember(&m, string(d.key()))
	}
	if d.err != nil {
		return nil, nil
	}
	n, err := m.compile()
	if err != nil {
		d.fail(err)
		return nil, nil
	}
	if m.defaultValue != (span{}) {
		d.readDefault(n, m.defaultValue)
	}
	return n, m.fieldName
}

func (d *decoder) schemaMember(m *schemaMembers, key string) {
	switch c := d.peek(); {
	case key == "type" && c == '"':
		m.typeWord = new(string(d.string()))
	case key == "field" && c == '"':
		m.fieldName = new(string(d.string()))
	case key == "name" && c == '"':
		m.Name = string(d.string())
	case key == "doc" && c == '"':
		m.Doc = string(d.string())
	case key == "optional" && (c == 't' || c == 'f'):
		m.Optional = d.boolean()
	case key == "version" && d.atNumber():
		if text, form := d.number(); form == integerForm {
			version, err := strconv.ParseInt(string(text), 10, 32)
			if m.Version = int32(version); err != nil {
				d.fail(mapping.Error("Schema version must fit in 32 bits"))
			}
		}
	case key == "parameters" && c == '{':
		m.Parameters = d.parameters()
	case key == "fields" && c == '[':
		m.fields, m.hasFields = d.fields(), true
	case key == "items":
		m.items, _ = d.schema()
	case key == "keys":
		m.keys, _ = d.schema()
	case key == "values":
		m.values, _ = d.schema()
	case key == "default":
		m.defaultValue = d.skip()
	default:
		d.skip()
	}
}

func (d *decoder) parameters() (parameters []connect.Parameter) {
	for _, e := range d.object(nil, nil).Entries() {
		if e.Value.Type() != connect.TypeString {
			d.fail(mapping.Error("Schema parameters must have string values."))
			return nil
		}
		parameters = append(parameters, connect.Parameter{Name: e.Key.Text(), Value: e.Value.Text()})
	}
	return parameters
}

func (d *decoder) fields() (fields []field) {
	for ok := d.enter(']'); ok; ok = d.more(']') {
		if n, name := d.schema(); name != nil {
			fields = append(fields, newField(*name, n))
		} else {
			d.fail(mapping.Error("Struct schema's field name not specified properly"))
		}
	}
	return fields
}

func (d *decoder) readDefault(n *node, place span) {
	resume, filled := d.pos, d.filled
	d.pos = place.start
	n.schema.Default = d.typed(n)
	n.defaultBytes = place.end - place.start + d.filled - filled
	if d.err == nil {
		d.pos = resume
	}
}

func (m *schemaMembers) compile() (*node, error) {
	if m.typeWord == nil {
		return nil, errNoType
	}
	typ := slices.Index(typeWords, *m.typeWord)
	if typ <= int(connect.TypeNull) {
		return nil, mapping.Errorf("Unknown schema type: %.100s", *m.typeWord)
	}
	m.Type = connect.Type(typ)
	n := &node{schema: new(m.Schema), read: readers[m.Type]}
	if err := m.linkChildren(n); err != nil {
		return nil, err
	}
	return n, n.applyLogicalType()
}

func (m *schemaMembers) linkChildren(n *node) error {
	switch m.Type {
	case connect.TypeArray:
		if m.items == nil {
			return mapping.Error("Array schema did not specify the element type")
		}
		n.elem, n.schema.Elem = m.items, m.items.schema
	case connect.TypeMap:
		if m.keys == nil {
			return mapping.Error("Map schema did not specify the key type")
		}
		if m.values == nil {
			return mapping.Error("Map schema did not specify the value type")
		}
		n.key, n.schema.Key = m.keys, m.keys.schema
		n.elem, n.schema.Elem = m.values, m.values.schema
	case connect.TypeStruct:
		if !m.hasFields {
			return mapping.Error(`Struct schema's "fields" argument is not an array.`)
		}
		n.fields, n.fieldIndex = m.fields, make(map[string]int, len(m.fields))
		for i, f := range m.fields {
			if n.fieldIndex[f.name] = i; len(n.fieldIndex) <= i {
				return mapping.Errorf("Cannot create field because of field name duplication %.200s", f.name)
			}
			n.schema.Fields = append(n.schema.Fields, connect.Field{Name: f.name, Schema: f.schema})
		}
	default:
	}
	return nil
}

func (n *node) applyLogicalType() error {
	if read, ok := logicalReaders[n.schema.Name]; ok {
		n.read = read
		n.scale, _ = mapping.IntParameter(n.schema, "scale")
	}
	return mapping.CheckLogical(n.schema)
}
