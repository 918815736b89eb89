package jsonschema

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
	"github.com/lockstep/lockstep/plugins/converter/internal/registry"
)

// connectTypes holds the values of "connect.type" that choose among JSON's numbers and strings.
var connectTypes = map[string]connect.Type{
	"int8": connect.TypeInt8, "int16": connect.TypeInt16, "int32": connect.TypeInt32, "int64": connect.TypeInt64,
	"float32": connect.TypeFloat32, "float64": connect.TypeFloat64, "bytes": connect.TypeBytes,
}

var jsonTypes = map[string]connect.Type{
	"boolean": connect.TypeBoolean, "integer": connect.TypeInt64, "number": connect.TypeFloat64, "string": connect.TypeString,
}

// compiler makes a Connect schema of a JSON Schema.
type compiler struct {
	*format
	library *library
	limits  *mapping.Expansion[target]
	unions  int
}

func (f *format) compile(registered *registry.Schema) (*connect.Schema, error) {
	l, err := newLibrary(registered)
	if err != nil {
		return nil, err
	}
	return mapping.Expand(func(limits *mapping.Expansion[target]) (*connect.Schema, error) {
		c := compiler{format: f, library: l, limits: limits}
		s, err := c.referred(l.root, "#")
		if err == nil {
			s.Version = cmp.Or(s.Version, registered.Version(s.Name))
		}
		return s, err
	})
}

func marked(typ connect.Type, mark string) *connect.Schema {
	return &connect.Schema{Type: typ, Optional: true, Parameters: []connect.Parameter{{Name: mark, Value: "true"}}}
}

func (c *compiler) referred(from *document, ref string) (*connect.Schema, error) {
	to, p, err := c.library.follow(from, ref)
	if err != nil {
		return nil, err
	}
	if !c.limits.Open(to) {
		return marked(connect.TypeStruct, BeyondRecursion), nil
	}
	defer c.limits.Close(to)
	return c.schema(p)
}

// schema returns a schema that the caller may still change.
func (c *compiler) schema(p place) (*connect.Schema, error) {
	defer c.limits.Ascend()
	if err := c.limits.Descend(); err != nil {
		return nil, err
	}
	if ref := mapping.GetText(p.Value, "$ref"); ref != "" && !mapping.Has(p.Value, "properties") {
		return c.referred(p.doc, ref)
	}
	var s *connect.Schema
	var err error
	if names := p.list("type"); len(names) > 0 {
		s, err = c.union(names, func(name place) (*connect.Schema, error) { return c.shape(p, mapping.TextOf(name.Value)) })
	} else {
		s, err = c.shape(p, mapping.GetText(p.Value, "type"))
	}
	if err != nil {
		return nil, err
	}
	return s, c.annotate(s, p)
}

// shape gives p a type, and its children.
func (c *compiler) shape(p place, typ string) (*connect.Schema, error) {
	hint := mapping.GetText(p.Value, "connect.type")
	switch {
	case mapping.Has(p.Value, "enum") && (typ == "" || typ == "string"), mapping.Has(p.Value, "const") && typ == "":
		return c.enum(p)
	case typ == "number" && hint == "float64":
		return &connect.Schema{Type: connect.TypeFloat64, Parameters: []connect.Parameter{{Name: Double, Value: "true"}}}, nil
	case jsonTypes[typ] != connect.TypeNull:
		return &connect.Schema{Type: cmp.Or(connectTypes[hint], jsonTypes[typ])}, nil
	case hint == "map" && typ == "array":
		entry := p.get("items").get("properties")
		return c.mapOf(entry.get("key"), entry.get("value"))
	case hint == "map":
		var key mapping.Object
		key.SetText("type", "string")
		return c.mapOf(place{key.Value(), p.doc}, p.get("additionalProperties"))
	case typ == "array" || typ == "" && mapping.Has(p.Value, "items"):
		elem, err := c.schema(p.get("items"))
		return &connect.Schema{Type: connect.TypeArray, Elem: elem}, err
	}

	object := properties{positions: make(map[string]int), required: make(map[string]bool), followed: make(map[target]bool)}
	if err := c.collect(&object, p); err != nil {
		return nil, err
	}
	all, either := p.list("allOf"), append(p.list("oneOf"), p.list("anyOf")...)
	switch {
	case len(object.list) > 0:
	case len(either) > 0:
		return c.union(either, func(member place) (*connect.Schema, error) { return c.schema(member) })
	case len(all) > 0:
		return c.firstTyped(all)
	case typ != "object":
		return marked(connect.TypeString, AnyJSON), nil
	}
	return c.structOf(&object)
}

// firstTyped maps an "allOf" that is no object: one member has the type, and the others constrain it.
func (c *compiler) firstTyped(all []place) (s *connect.Schema, err error) {
	for _, member := range all {
		if s, err = c.schema(member); err != nil || !mapping.HasParameter(s, AnyJSON) {
			break
		}
	}
	return s, err
}

func (c *compiler) mapOf(keys, values place) (*connect.Schema, error) {
	key, err := c.schema(keys)
	if err != nil {
		return nil, err
	}
	elem, err := c.schema(values)
	return &connect.Schema{Type: connect.TypeMap, Key: key, Elem: elem}, err
}

func (c *compiler) enum(p place) (*connect.Schema, error) {
	symbols, marker := p.list("enum"), c.EnumMarker(enumParameter)
	if len(symbols) == 0 {
		symbols = []place{p.get("const")}
	}
	s := &connect.Schema{Type: connect.TypeString, Parameters: []connect.Parameter{{Name: marker}}}
	for i, symbol := range symbols {
		text := mapping.TextOf(symbol.Value)
		switch symbol.Type() {
		case connect.TypeString:
		case connect.TypeNull:
			text, s.Optional = nullSymbol, true
		default:
			return marked(connect.TypeString, AnyJSON), nil
		}
		parameter := connect.Parameter{Name: marker + "." + text, Value: text}
		if c.GeneralSums {
			parameter.Value = strconv.Itoa(i)
		}
		s.Parameters = append(s.Parameters, parameter)
	}
	return s, c.limits.Count(len(symbols))
}

func isNull(p place) bool {
	return mapping.TextOf(p.Value) == "null" || mapping.GetText(p.Value, "type") == "null"
}

func (c *compiler) union(members []place, compile func(place) (*connect.Schema, error)) (*connect.Schema, error) {
	if err := c.limits.Count(len(members)); err != nil {
		return nil, err
	}
	nullable := slices.ContainsFunc(members, isNull)
	if members = slices.DeleteFunc(members, isNull); len(members) == 1 && (nullable || c.flattenSingletons) {
		s, err := compile(members[0])
		if err == nil {
			s.Optional = s.Optional || nullable
		}
		return s, err
	}
	s, prefix := &connect.Schema{Type: connect.TypeStruct, Name: unionName, Optional: nullable}, unionName+".field."
	if c.GeneralSums {
		s.Name, prefix = "connect_union_"+strconv.Itoa(c.unions), "connect_union_field_"
		c.unions++
		mapping.SetParameter(s, mapping.GeneralUnion, s.Name)
	}
	for i, member := range members {
		child, err := compile(member)
		if err != nil {
			return nil, err
		}
		child.Optional = true
		s.Fields = append(s.Fields, connect.Field{Name: prefix + strconv.Itoa(i), Schema: child})
	}
	return s, nil
}

// annotate gives s what it lacks of p's title, version, description, parameters and default.
func (c *compiler) annotate(s *connect.Schema, p place) error {
	version, _ := mapping.GetInt(p.Value, "connect.version")
	s.Name, s.Version = cmp.Or(s.Name, mapping.GetText(p.Value, "title")), cmp.Or(s.Version, version)
	s.Doc = cmp.Or(s.Doc, mapping.GetText(p.Value, "description"))
	if err := cmp.Or(mapping.ReadParameters(s, p.Value), mapping.CheckLogical(s), c.limits.Count(len(s.Parameters))); err != nil {
		return err
	}
	// Confluent's converter loses a default that stands beside a choice of null, so null stays null there.
	if fallback := p.get("default"); !fallback.IsNull() && !s.Optional {
		// One that does not fit is passed over, as JSON Schema allows it.
		_, s.Default, _ = c.reader(s, Leniency{DropUnlisted: true}, nil)([]byte(mapping.JSONText(fallback.Value)))
	}
	return nil
}
