package protobuf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bufbuild/protocompile/ast"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

var connectTypes = map[protoreflect.Kind]connect.Type{
	protoreflect.BoolKind:     connect.TypeBoolean,
	protoreflect.Int32Kind:    connect.TypeInt32,
	protoreflect.Sint32Kind:   connect.TypeInt32,
	protoreflect.Sfixed32Kind: connect.TypeInt32,
	protoreflect.Uint32Kind:   connect.TypeInt64,
	protoreflect.Fixed32Kind:  connect.TypeInt64,
	protoreflect.Int64Kind:    connect.TypeInt64,
	protoreflect.Sint64Kind:   connect.TypeInt64,
	protoreflect.Uint64Kind:   connect.TypeInt64,
	protoreflect.Fixed64Kind:  connect.TypeInt64,
	protoreflect.Sfixed64Kind: connect.TypeInt64,
	protoreflect.FloatKind:    connect.TypeFloat32,
	protoreflect.DoubleKind:   connect.TypeFloat64,
	protoreflect.StringKind:   connect.TypeString,
	protoreflect.BytesKind:    connect.TypeBytes,
}

// compiler makes a Connect schema, and the nodes that read its values, of a message.
type compiler struct {
	*format
	schema *schema
	limits *mapping.Expansion[*message]
}

func (f *format) compile(s *schema, name string, version int32) (*decoder, error) {
	m := s.allMessages[name]
	if m == nil {
		return nil, mapping.Errorf("the latest schema has no message %.200s", name)
	}
	return mapping.Expand(func(limits *mapping.Expansion[*message]) (*decoder, error) {
		c := compiler{f, s, limits}
		root, err := c.message(m, f.wrapRoot, false)
		if err != nil {
			return nil, err
		}
		root.schema.Version = version
		d := &decoder{format: f, root: root, budget: limits.Allowance()}
		d.budget.Room = f.Room
		return d, nil
	})
}

func (c *compiler) typeName(full string) string {
	if c.enhanced {
		return full
	}
	_, name := mapping.SplitName(full)
	return name
}

// message compiles m as a struct, or a wrapper as its primitive. In a plain
// message, no scalar is ever null.
func (c *compiler) message(m *message, unwrap, plain bool) (*messageNode, error) {
	n := &messageNode{schema: &connect.Schema{Type: connect.TypeStruct, Name: c.typeName(m.name)}}
	if n.beyondRecursion = !c.limits.Open(m); n.beyondRecursion {
		return n, nil
	}
	defer c.limits.Close(m)

	// Confluent's converter puts the oneofs first.
	fields := slices.Clone(m.fields)
	slices.SortStableFunc(fields, func(a, b *field) int { return cmp.Compare(uint(a.oneof), uint(b.oneof)) })
	names := make(map[string]bool)
	for i, f := range fields {
		child, err := c.field(m, f, plain)
		if err != nil {
			return nil, mapping.InField(err, f.name)
		}
		sameOneof := i > 0 && f.oneof >= 0 && fields[i-1].oneof == f.oneof
		if sameOneof {
			child.chosen = n.fields[i-1].chosen
		} else if f.oneof >= 0 {
			child.chosen = new(*fieldNode)
		}
		c.place(n, m, child, sameOneof)
		n.fields = append(n.fields, child)
	}
	for _, f := range n.schema.Fields {
		if names[f.Name] {
			return nil, mapping.Errorf("Cannot create field because of field name duplication %.200s", f.Name)
		}
		names[f.Name] = true
	}
	if n.width = len(n.schema.Fields); unwrap && m.isWrapper() {
		n.schema = c.scalarSchema(m.fields[0])
		n.finish = func(fields []connect.Value) (connect.Value, error) { return fields[0], nil }
	}
	n.index()
	return n, nil
}

// place adds a field to the struct, or to the union that stands for its oneof.
func (c *compiler) place(n *messageNode, m *message, f *fieldNode, sameOneof bool) {
	s, member := n.schema, connect.Field{Name: f.name, Schema: f.schema}
	if f.oneof < 0 || c.flattenUnions {
		f.slot, s.Fields = len(s.Fields), append(s.Fields, member)
		return
	}
	if !sameOneof {
		name := m.oneofs[f.oneof]
		union := &connect.Schema{Type: connect.TypeStruct, Optional: true, Name: unionPrefix + c.typeName(m.name+"."+name)}
		if c.GeneralSums {
			union.Name = name
			mapping.SetParameter(union, mapping.GeneralUnion, name)
		}
		if c.numberUnions {
			name += "_" + strconv.Itoa(f.oneof)
		}
		s.Fields = append(s.Fields, connect.Field{Name: name, Schema: union})
	}
	f.slot = len(s.Fields) - 1
	f.union = s.Fields[f.slot].Schema
	f.member, f.union.Fields = len(f.union.Fields), append(f.union.Fields, member)
}

func (c *compiler) field(m *message, f *field, plain bool) (*fieldNode, error) {
	defer c.limits.Ascend()
	if err := cmp.Or(c.limits.Descend(), c.schema.resolve(m, f)); err != nil {
		return nil, err
	}
	n := &fieldNode{field: f, wire: f.wireType(), isMap: f.isMap()}
	var err error
	switch f.kind {
	case protoreflect.MessageKind:
		err = c.messageField(n)
	case protoreflect.EnumKind:
		c.enumField(n)
	default:
		c.scalarField(n)
	}
	if err != nil {
		return nil, err
	}
	n.typ = n.schema.Type

	n.schema.Optional = f.typeName != "" || f.repeated || f.oneof >= 0 || c.isNullable(f)
	if f.repeated && !n.isMap {
		n.schema = &connect.Schema{Type: connect.TypeArray, Elem: n.schema, Optional: true}
	}
	if f.oneof >= 0 && c.wrapNullable && f.message != nil && f.message.isWrapper() {
		mapping.SetParameter(n.schema, wrapperParameter, "true")
	}
	n.schema.Parameters = append(n.schema.Parameters, connect.Parameter{Name: tagParameter, Value: strconv.Itoa(int(f.number))})

	hasPresence := f.message != nil || f.optional && (f.proto3 || c.optionalForProto2)
	n.nullIfAbsent = f.oneof >= 0 || hasPresence && !plain && !c.structForNull
	// Confluent's converter can leave null in a field that it declares required.
	n.schema.Optional = n.schema.Optional || n.nullIfAbsent
	return n, c.limits.Count(len(n.schema.Parameters) - 1)
}

func (c *compiler) isNullable(f *field) bool {
	if c.optionalForNullable {
		return f.optional
	}
	return !c.wrapNullable
}

func (c *compiler) scalarSchema(f *field) *connect.Schema {
	if !f.isUnsigned64() || c.unsigned != unsignedDecimal {
		return &connect.Schema{Type: connectTypes[f.kind]}
	}
	s := mapping.Logical(connect.LogicalDecimal)
	mapping.SetParameter(s, "scale", "0")
	mapping.SetParameter(s, mapping.Precision, "20")
	return s
}

func (c *compiler) scalarField(n *fieldNode) {
	n.schema = c.scalarSchema(n.field)
	switch narrow := n.params["connect.type"]; {
	case n.schema.Type == connect.TypeInt32 && narrow == "int8":
		n.schema.Type = connect.TypeInt8
	case n.schema.Type == connect.TypeInt32 && narrow == "int16":
		n.schema.Type = connect.TypeInt16
	case connectTypes[n.kind].IsInteger() && n.kind != protoreflect.Int32Kind && n.kind != protoreflect.Int64Kind:
		mapping.SetParameter(n.schema, typeParameter, n.kind.String())
	}
	if n.zero = zeroOf(n.schema.Type, n.declaredDefault()); n.isUnsigned64() {
		declared, _ := n.declaredDefault().(uint64)
		n.zero, n.zeroErr = c.unsigned.value(declared)
	}
}

// declaredDefault returns the Go value of proto2's default, or nil.
func (f *field) declaredDefault() any {
	if f.fallback == nil || f.proto3 {
		return nil
	}
	return f.fallback.Value()
}

// zeroOf returns what an absent scalar is read as.
func zeroOf(typ connect.Type, declared any) connect.Value {
	var number float64
	var whole int64
	var text string
	switch v := declared.(type) {
	case uint64:
		number, whole = float64(v), int64(v)
	case int64:
		number, whole = float64(v), v
	case float64:
		number = v
	case string:
		text = v
	case ast.Identifier:
		text = string(v)
		number, _ = strconv.ParseFloat(text, 64) // It may be inf or nan.
	}
	switch typ {
	case connect.TypeBoolean:
		return connect.BoolValue(text == "true")
	case connect.TypeFloat32:
		return connect.Float32Value(float32(number))
	case connect.TypeFloat64:
		return connect.Float64Value(number)
	case connect.TypeString:
		return connect.StringValue(text)
	case connect.TypeBytes:
		return connect.BytesValue([]byte(text))
	default:
		value, _ := logical.Integer(typ, whole)
		return value
	}
}

func (c *compiler) enumField(n *fieldNode) {
	s, marker := &connect.Schema{Type: connect.TypeString, Name: c.typeName(n.enum.name)}, c.EnumMarker(enumParameter)
	if n.schema, n.symbols = s, make(map[int32]string); c.intEnums {
		s.Type = connect.TypeInt32
	}
	_, name := mapping.SplitName(n.enum.name)
	mapping.SetParameter(s, marker, name)
	for i, v := range n.enum.values {
		s.Parameters = append(s.Parameters, connect.Parameter{Name: marker + "." + v.GetName(), Value: strconv.Itoa(int(v.GetNumber()))})
		if _, aliased := n.symbols[v.GetNumber()]; !aliased {
			n.symbols[v.GetNumber()] = v.GetName()
		}
		if i == 0 || n.declaredDefault() == ast.Identifier(v.GetName()) {
			if n.zero = connect.StringValue(v.GetName()); c.intEnums {
				n.zero = connect.Int32Value(v.GetNumber())
			}
		}
	}
}

func (c *compiler) messageField(n *fieldNode) (err error) {
	logicalName := n.message.logicalName()
	if n.child, err = c.message(n.message, c.wrapNullable, logicalName != "" || n.message.isEntry); err != nil {
		return err
	}
	switch n.schema = n.child.schema; {
	case logicalName != "":
		return applyLogicalType(n, logicalName)
	case n.isMap && !n.child.beyondRecursion:
		key, value := n.schema.Fields[0].Schema, n.schema.Fields[1].Schema
		n.schema = &connect.Schema{Type: connect.TypeMap, Name: mapName(n.schema.Name), Key: key, Elem: value}
	default:
		n.isMap = false
	}
	return nil
}

// mapName makes the name of a map of that of its entry: "my_map" of "MyMapEntry".
func mapName(entry string) string {
	space, name := mapping.SplitName(strings.TrimSuffix(entry, "Entry"))
	var snake []rune
	for i, r := range name {
		if unicode.IsUpper(r) && i > 0 {
			snake = append(snake, '_')
		}
		snake = append(snake, unicode.ToLower(r))
	}
	return mapping.JoinName(space, string(snake))
}
