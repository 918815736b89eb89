package jsonschema

import (
	"cmp"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

// describer makes the JSON Schema of a Connect schema. It keeps its first failure in err.
type describer struct {
	*format
	err error
}

func (f *format) Describe(s *connect.Schema) (text, name string, err error) {
	if s == nil {
		return "", "", mapping.Error("a value without a schema has none to register. Register one, and set auto.register.schemas=false and use.latest.version=true")
	}
	d := describer{format: f}
	o := d.schema(s)
	return mapping.JSONText(o.Value()), s.Name, d.err
}

func (d *describer) schema(s *connect.Schema) mapping.Object {
	if !s.Optional && !IsUnion(s) || mapping.HasParameter(s, AnyJSON) {
		return d.required(s)
	}
	var choices []connect.Value
	if s.Optional {
		var null mapping.Object
		null.SetText("type", "null")
		choices = append(choices, null.Value())
	}
	if IsUnion(s) {
		for i, f := range s.Fields {
			member := *f.Schema
			member.Optional = false
			choices = append(choices, d.indexed(&member, i))
		}
	} else {
		choices = append(choices, d.required(s).Value())
	}
	var o mapping.Object
	o.Set("oneOf", connect.ArrayValue(choices...))
	return o
}

func (d *describer) indexed(s *connect.Schema, position int) connect.Value {
	o := d.schema(s)
	o.SetInt("connect.index", int64(position))
	return o.Value()
}

// required describes s as if it were not optional.
func (d *describer) required(s *connect.Schema) (o mapping.Object) {
	d.shape(&o, s)
	o.SetText("title", s.Name)
	o.SetText("description", s.Doc)
	if !s.Default.IsNull() {
		text, err := d.appendValue(nil, s, s.Default)
		tree, _ := mapping.ParseJSON(string(text))
		d.err = cmp.Or(d.err, err)
		o.Set("default", tree)
	}
	if s.Version != 0 {
		o.SetInt("connect.version", int64(s.Version))
	}
	o.SetParameters(s, func(name string) bool {
		return !strings.HasPrefix(name, namespace) && name != AnyJSON && name != BeyondRecursion && name != Double
	})
	return o
}

func (d *describer) shape(o *mapping.Object, s *connect.Schema) {
	typed := func(typ, hint string) {
		o.SetText("type", typ)
		o.SetText("connect.type", hint)
	}
	switch own := strings.ToLower(s.Type.String()); {
	case s.Type.IsInteger():
		typed("integer", own)
	case s.Type == connect.TypeFloat32, s.Type == connect.TypeFloat64, s.Name == connect.LogicalDecimal && d.decimalFormat == "NUMERIC":
		typed("number", own)
	case s.Type == connect.TypeBytes:
		typed("string", own)
	case s.Type == connect.TypeArray:
		typed("array", "")
		o.Set("items", d.schema(s.Elem).Value())
	case s.Type == connect.TypeMap && mapping.HasStringKeys(s):
		typed("object", own)
		o.Set("additionalProperties", d.schema(s.Elem).Value())
	case s.Type == connect.TypeMap:
		typed("array", own)
		var entry mapping.Object
		d.object(&entry, []connect.Field{{Name: "key", Schema: s.Key}, {Name: "value", Schema: s.Elem}})
		o.Set("items", entry.Value())
	case s.Type == connect.TypeStruct:
		if d.object(o, s.Fields); !d.openObjects {
			o.Set("additionalProperties", connect.BoolValue(false))
		}
	case mapping.HasParameter(s, AnyJSON):
	case s.Type == connect.TypeString && mapping.HasParameter(s, d.EnumMarker(enumParameter)):
		var symbols []connect.Value
		for _, symbol := range mapping.Symbols(s, d.EnumMarker(enumParameter)) {
			if symbol.Name != nullSymbol {
				symbols = append(symbols, connect.StringValue(symbol.Name))
			}
		}
		o.Set("enum", connect.ArrayValue(symbols...))
	default:
		typed(own, "")
	}
}

func (d *describer) object(o *mapping.Object, fields []connect.Field) {
	var properties mapping.Object
	for i, f := range fields {
		properties.Set(f.Name, d.indexed(f.Schema, i))
	}
	o.SetText("type", "object")
	o.Set("properties", properties.Value())
}
