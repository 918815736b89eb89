package avro

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

var connectTypes = map[kind]connect.Type{
	kindBoolean: connect.TypeBoolean,
	kindInt:     connect.TypeInt32,
	kindLong:    connect.TypeInt64,
	kindFloat:   connect.TypeFloat32,
	kindDouble:  connect.TypeFloat64,
	kindBytes:   connect.TypeBytes,
	kindString:  connect.TypeString,
}

var primitiveReaders = map[kind]func(*decoder, *node) connect.Value{
	kindBoolean: (*decoder).readBoolean,
	kindInt:     (*decoder).readInt,
	kindLong:    (*decoder).readLong,
	kindFloat:   (*decoder).readFloat,
	kindDouble:  (*decoder).readDouble,
	kindBytes:   (*decoder).readBytes,
	kindString:  (*decoder).readString,
}

// compiler makes a Connect schema, and the nodes that read its values, of an Avro one.
type compiler struct {
	*format
	limits *mapping.Expansion[*avroType]
	unions int
}

// use is what a type takes from the place where it stands.
type use struct {
	optional bool
	// field is the JSON of the field that has the type, or null.
	field connect.Value
	// fallback is that field's default, if it counts.
	fallback connect.Value
	version  int32
}

func (f *format) compile(t *avroType, version int32) (*decoder, error) {
	return mapping.Expand(func(limits *mapping.Expansion[*avroType]) (_ *decoder, err error) {
		d := &decoder{refuseTrailing: f.refuseTrailing, unframed: t.kind == kindBytes}
		if t.name == anythingName {
			d.root = anythingNode()
		} else {
			c := compiler{format: f, limits: limits}
			d.root, err = c.node(t, use{version: version})
		}
		d.budget = limits.Allowance()
		d.budget.Room = f.Room
		return d, err
	})
}

func (c *compiler) node(t *avroType, at use) (*node, error) {
	defer c.limits.Ascend()
	if err := c.limits.Descend(); err != nil {
		return nil, err
	}
	if member := t.nullable(); member != nil {
		return c.choice(t, member, use{optional: true, field: at.field})
	}
	if len(t.branches) == 1 && c.flattenSingletons {
		return c.choice(t, t.branches[0], use{field: at.field})
	}

	n := &node{schema: new(connect.Schema)}
	if err := c.shape(n, t); err != nil {
		return nil, err
	}
	n.schema.Optional = n.schema.Optional || at.optional
	if err := c.annotate(n.schema, t, at); err != nil {
		return nil, err
	}
	n.decimal, n.time = n.schema.Name == connect.LogicalDecimal, n.schema.Name == connect.LogicalTime
	c.applyDefault(n, t, at.fallback)
	return n, c.limits.Count(len(n.schema.Parameters))
}

// choice compiles a union whose value is simply that of its one member.
func (c *compiler) choice(t, member *avroType, at use) (*node, error) {
	inner, err := c.node(member, at)
	if err != nil {
		return nil, err
	}
	n := &node{schema: inner.schema, read: (*decoder).readChoice, children: make([]*node, len(t.branches))}
	n.children[slices.Index(t.branches, member)] = inner
	if !c.KeepNull {
		n.forNull = inner.schema.Default
	}
	return n, nil
}

// shape sets the type of n, its children and how it is read.
func (c *compiler) shape(n *node, t *avroType) (err error) {
	s := n.schema
	switch t.kind {
	case kindNull:
		return mapping.Error("Standalone null schemas are not supported by this converter")
	case kindRecord:
		return c.record(n, t)
	case kindUnion:
		return c.union(n, t)
	case kindEnum:
		c.enum(n, t)
	case kindFixed:
		s.Type, n.read, n.size = connect.TypeBytes, (*decoder).readFixed, t.size
		applyLogicalType(s, t)
		mapping.SetParameter(s, fixedSize, strconv.Itoa(t.size))
	case kindMap:
		n.key = &node{schema: &connect.Schema{Type: connect.TypeString}, read: (*decoder).readString}
		return c.entries(n, t.elem)
	case kindArray:
		if t.elem.isMapEntry() {
			return c.entryRecords(n, t.elem.fields)
		}
		if n.elem, err = c.node(t.elem, use{}); err == nil {
			s.Type, s.Elem, n.read = connect.TypeArray, n.elem.schema, (*decoder).readArray
		}
	default:
		s.Type, n.read = connectTypes[t.kind], primitiveReaders[t.kind]
		applyLogicalType(s, t)
	}
	return err
}

func applyLogicalType(s *connect.Schema, t *avroType) {
	fine := connect.Schema{Type: connect.TypeInt64, Name: logical.Avro + t.logicalType()}
	switch word, narrow := t.logicalType(), t.prop("connect.type"); {
	case s.Type == connect.TypeBytes && word == "decimal":
		*s = *mapping.Logical(connect.LogicalDecimal)
		scale, _ := mapping.GetInt(t.tree, "scale")
		mapping.SetParameter(s, "scale", strconv.Itoa(int(scale)))
		if precision, ok := mapping.GetInt(t.tree, "precision"); ok && precision != defaultPrecision {
			mapping.SetParameter(s, mapping.Precision, strconv.Itoa(int(precision)))
		}
	case t.kind == kindInt && word == "date":
		*s = *mapping.Logical(connect.LogicalDate)
	case t.kind == kindInt && word == "time-millis":
		*s = *mapping.Logical(connect.LogicalTime)
	case t.kind == kindLong && word == "timestamp-millis":
		*s = *mapping.Logical(connect.LogicalTimestamp)
	case t.kind == kindLong && isFineTime(&fine):
		*s = fine
	case t.kind == kindInt && word == "" && narrow == "int8":
		s.Type = connect.TypeInt8
	case t.kind == kindInt && word == "" && narrow == "int16":
		s.Type = connect.TypeInt16
	}
}

// entryRecords compiles an array of records of a key and a value, which has the same bytes as a map.
func (c *compiler) entryRecords(n *node, fields []avroField) (err error) {
	if len(fields) != 2 || fields[0].name != "key" || fields[1].name != "value" {
		return mapping.Error("Found map encoded as array of key-value pairs, but array elements do not match the expected format.")
	}
	if n.key, err = c.node(fields[0].typ, use{}); err != nil {
		return err
	}
	return c.entries(n, fields[1].typ)
}

func (c *compiler) entries(n *node, values *avroType) (err error) {
	if n.elem, err = c.node(values, use{}); err == nil {
		n.schema.Type, n.schema.Key, n.schema.Elem, n.read = connect.TypeMap, n.key.schema, n.elem.schema, (*decoder).readMap
	}
	return err
}

func (c *compiler) record(n *node, t *avroType) error {
	s := n.schema
	if s.Type, n.read = connect.TypeStruct, (*decoder).readBeyondRecursion; !c.limits.Open(t) {
		return nil
	}
	defer c.limits.Close(t)
	n.read = (*decoder).readRecord
	note := func(name, doc string) {
		if doc != "" && c.metadata && !c.discardDocs {
			s.Parameters = append(s.Parameters, connect.Parameter{Name: name, Value: doc})
		}
	}
	note(recordDoc, t.prop("doc"))
	for _, f := range t.fields {
		note(fieldDoc+f.name, mapping.GetText(f.tree, "doc"))
		child, err := c.node(f.typ, use{field: f.tree, fallback: mapping.Get(f.tree, "default")})
		if err == nil && c.metadata {
			// A type that is named twice has the parameters of its second use on the field.
			err = cmp.Or(mapping.ReadParameters(child.schema, f.tree), mapping.CheckLogical(child.schema))
		}
		if err != nil {
			return mapping.InField(err, f.name)
		}
		n.children, s.Fields = append(n.children, child), append(s.Fields, connect.Field{Name: f.name, Schema: child.schema})
	}
	return nil
}

func (c *compiler) enum(n *node, t *avroType) {
	s, marker := n.schema, c.EnumMarker(enumParameter)
	s.Type, n.read, n.symbols = connect.TypeString, (*decoder).readEnum, t.symbols
	_, name := mapping.SplitName(t.name)
	if doc := t.prop("doc"); c.metadata && doc != "" && c.discardDocs {
		mapping.SetParameter(s, "connect.enum.doc", doc)
	} else if c.metadata && doc != "" {
		mapping.SetParameter(s, enumDoc+name, doc)
	}
	if symbol := t.prop("default"); c.metadata && !c.discardDocs && symbol != "" {
		mapping.SetParameter(s, enumDefault+name, symbol)
	}
	mapping.SetParameter(s, marker, t.name)
	for i, symbol := range t.symbols {
		p := connect.Parameter{Name: marker + "." + symbol, Value: symbol}
		if c.GeneralSums {
			p.Value = strconv.Itoa(i)
		}
		s.Parameters = append(s.Parameters, p)
	}
}

// union compiles a struct with a field for each branch but null.
func (c *compiler) union(n *node, t *avroType) error {
	s := n.schema
	s.Type, s.Name, n.read, n.null = connect.TypeStruct, unionName, (*decoder).readUnion, t.nullBranch()
	if c.GeneralSums {
		s.Name = "connect_union_" + strconv.Itoa(c.unions)
		c.unions++
		mapping.SetParameter(s, mapping.GeneralUnion, s.Name)
	}
	n.children = make([]*node, len(t.branches))
	names := make(map[string]bool)
	for i, branch := range t.branches {
		if branch.kind == kindNull {
			s.Optional = true
			continue
		}
		name := c.memberName(branch, i)
		if names[name] {
			return mapping.Error("Multiple union schemas map to the Connect union field name. Set the converter's enhanced.avro.schema.support=true")
		}
		child, err := c.node(branch, use{optional: true})
		if err != nil {
			return err
		}
		names[name], n.children[i] = true, child
		s.Fields = append(s.Fields, connect.Field{Name: name, Schema: child.schema})
	}
	return nil
}

func (c *compiler) memberName(branch *avroType, position int) string {
	switch {
	case c.GeneralSums:
		return "connect_union_field_" + strconv.Itoa(position)
	case branch.name == "":
		return string(branch.kind)
	case c.enhanced:
		return branch.name
	}
	_, name := mapping.SplitName(branch.name)
	return name
}
