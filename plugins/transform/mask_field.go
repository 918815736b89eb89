package transform

import (
	"cmp"
	"strconv"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

type maskField struct {
	editing
	replacement string
}

func newMaskField(p part) connect.Transform {
	return &maskField{editing: editing{part: p, purpose: "mask fields", onNull: refuseNull}}
}

func (m *maskField) Define(def *connect.ConfigDef) {
	var paths []field.Path
	definePaths(def, defineSyntax(def), &paths, "fields", "The fields to mask. A null stays null.").
		Required().Check(notEmpty(&paths)).Check(func() error {
		for _, path := range paths {
			if err := m.editor.Convert(path, m.plan); err != nil {
				return err
			}
		}
		return nil
	})
	def.Func(connect.ConfigString, "replacement", "What strings and numbers become. By default, each field gets its type's zero.", func(text string) error {
		m.replacement = text
		return notBlank(text)
	})
	defineUseDefaults(def, &m.editor.UseDefaults)
}

func (m *maskField) plan(schema *connect.Schema) (*connect.Schema, field.Func, error) {
	// Without a schema, the field may be of another type in each record.
	var masks [connect.TypeStruct + 1]connect.Value
	return schema, func(_ *connect.Record, v connect.Value) (_ connect.Value, err error) {
		if name := v.Logical(); name != "" && m.replacement == "" {
			return connect.MillisValue(name, 0), nil
		}
		mask := &masks[v.Type()]
		if mask.IsNull() && !v.IsNull() {
			*mask, err = m.mask(schema, v.Type())
		}
		return *mask, err
	}, nil
}

func (m *maskField) mask(schema *connect.Schema, typ connect.Type) (connect.Value, error) {
	isDecimal := logical.Of(schema).Kind == logical.Decimal
	isTime := schema != nil && logical.Physical(schema.Name).IsInteger()
	switch {
	case typ == connect.TypeString:
		return connect.StringValue(m.replacement), nil
	case isDecimal, (typ.IsInteger() || isFloat(typ)) && !isTime:
		return maskNumber(cmp.Or(m.replacement, "0"), schema, typ)
	case m.replacement != "":
		return connect.Value{}, field.Errorf("Cannot mask value of type %v with custom replacement: that is for strings and plain numbers", typ)
	case typ == connect.TypeArray:
		return connect.ArrayValue(), nil
	case typ == connect.TypeMap:
		return connect.MapValue(), nil
	case typ == connect.TypeBytes, typ == connect.TypeStruct:
		return connect.Value{}, field.Errorf("Cannot mask value of type: %v", typ)
	}
	return castTarget{typ: typ}.fromInteger(0)
}

func maskNumber(replacement string, schema *connect.Schema, typ connect.Type) (connect.Value, error) {
	n, ok := decimal.Parse(replacement)
	switch {
	case !ok:
		return connect.Value{}, field.Errorf("Unable to convert %s to number", replacement)
	case typ.IsInteger(), isFloat(typ):
		return castTarget{typ: typ}.fromNumber(n)
	}
	scale := min(n.Scale(), maxDigits)
	if typ == connect.TypeBytes {
		text, _ := schema.Parameter("scale")
		scale, _ = strconv.ParseInt(text, 10, 32) // Converters refuse a Decimal without one.
	}
	switch unscaled, exact := unscaledOf(n, scale); {
	case !exact:
		return connect.Value{}, field.Errorf("Unable to convert %s to a Decimal of scale %d", replacement, scale)
	case typ == connect.TypeStruct:
		scaleValue, _ := logical.Integer(schema.Fields[0].Schema.Type, scale)
		return connect.StructValue(scaleValue, unscaled), nil
	default:
		return unscaled, nil
	}
}
