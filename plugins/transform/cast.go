package transform

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/javatext"
	"github.com/lockstep/lockstep/connect/literal"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

type cast struct{ converting }

func newCast(p part) connect.Transform {
	return &cast{converting{editing: editing{part: p, purpose: "cast types"}}}
}

func (c *cast) Define(def *connect.ConfigDef) {
	syntax := defineSyntax(def)
	var spec []string
	def.List(&spec, "spec", "Pairs of field:type, or one type for the whole. The types are int8, int16, int32, int64, float32, float64, boolean and string.").
		Required().Check(func() error {
		if len(spec) == 0 {
			return field.Errorf("Must specify at least one field to cast.")
		}
		for _, item := range spec {
			if err := c.add(*syntax, item); err != nil {
				return err
			}
		}
		if c.whole != nil && len(spec) > 1 {
			return field.Errorf("Cast transformations that specify a type to cast the entire value to may only specify a single cast in their spec")
		}
		return nil
	})
	defineUseDefaults(def, &c.editor.UseDefaults)
}

func (c *cast) add(syntax field.Syntax, item string) error {
	parts := splitColons(item)
	if len(parts) > 2 {
		return field.Errorf("Invalid cast: %s", item)
	}
	target, err := parseCastTarget(strings.TrimSpace(parts[len(parts)-1]))
	if err != nil {
		return err
	}
	if target.inKey = connect.Role(c.part) == connect.RoleKey; len(parts) == 1 {
		c.whole = target.planWhole
		return nil
	}
	path, err := syntax.Parse(strings.TrimSpace(parts[0]))
	if err != nil {
		return err
	}
	return c.editor.Convert(path, target.plan)
}

// castTarget is a type from BOOLEAN to STRING.
type castTarget struct {
	typ   connect.Type
	inKey bool
}

func parseCastTarget(name string) (castTarget, error) {
	for typ := connect.TypeBoolean; typ <= connect.TypeString; typ++ {
		if strings.EqualFold(name, typ.String()) {
			return castTarget{typ: typ}, nil
		}
	}
	return castTarget{}, field.Errorf("Invalid type found in casting spec: %s", name)
}

func (t castTarget) plan(from *connect.Schema) (to *connect.Schema, _ field.Func, err error) {
	convert := t.converter(from)
	if from != nil {
		to = &connect.Schema{Type: t.typ, Optional: from.Optional}
		to.Default, err = convert(nil, from.Default)
	}
	return to, convert, err
}

// planWhole also keeps the schema's name and notes, unless they are those of a logical type.
func (t castTarget) planWhole(from *connect.Schema) (*connect.Schema, field.Func, error) {
	to, convert, err := t.plan(from)
	if kind := logical.Of(from).Kind; from != nil && (kind == logical.Plain || kind == logical.JSON) {
		to.Name, to.Version, to.Doc, to.Parameters = from.Name, from.Version, from.Doc, from.Parameters
	}
	return to, convert, err
}

func (t castTarget) converter(from *connect.Schema) field.Func {
	isDecimal := logical.Of(from).Kind == logical.Decimal
	return func(_ *connect.Record, v connect.Value) (connect.Value, error) {
		_, isLong := v.Digits()
		switch typ := v.Type(); {
		case typ == connect.TypeNull:
			return v, nil
		case isDecimal, isLong:
			return t.fromDecimal(from, v)
		case typ > connect.TypeBytes, typ == connect.TypeBytes && t.typ != connect.TypeString:
			return v, field.Errorf("Cast transformation does not support casting from %v to %v", typ, t.typ)
		case t.typ == connect.TypeString && t.inKey:
			return textOf(asInKey(from, v)), nil
		case t.typ == connect.TypeString:
			return textOf(from, v), nil
		case typ == connect.TypeString:
			return t.fromText(v.Text())
		case isFloat(typ) && from == nil && t.typ == connect.TypeInt64:
			// The record said 4.611686018427388e18, and not the float's 4611686018427387904.
			return t.fromDecimal(nil, v)
		case isFloat(typ):
			return t.fromFloat(v.Float())
		case typ.IsInteger():
			return t.fromInteger(v.Int())
		case v.Bool():
			return t.fromInteger(1)
		}
		return t.fromInteger(0)
	}
}

// asInKey returns the value that a time is spelled as in a key, whose text may never change.
// Without a schema that is its count. Otherwise the form goes by the value, as in Java.
func asInKey(schema *connect.Schema, v connect.Value) (*connect.Schema, connect.Value) {
	if v.Logical() != "" {
		return nil, connect.Int64Value(v.Int())
	}
	switch {
	case schema == nil || !v.Type().IsInteger() || v.Nanos() != 0:
	case schema.Name == connect.LogicalDate && v.Int() == 0,
		schema.Name == connect.LogicalTimestamp && 0 <= v.Int() && v.Int() < logical.MillisPerDay:
		return &timeSchema, v
	case schema.Name == connect.LogicalTimestamp && v.Int()%logical.MillisPerDay == 0:
		return nil, connect.MillisValue(connect.LogicalDate, v.Int())
	}
	return schema, v
}

func textOf(schema *connect.Schema, v connect.Value) connect.Value {
	switch v.Type() {
	case connect.TypeString:
		return v
	case connect.TypeBytes:
		return connect.StringValue(base64.StdEncoding.EncodeToString(v.Bytes()))
	default:
		text, isTime := literal.AppendTime(nil, schema, v)
		if !isTime {
			text = javatext.Append(nil, nil, v)
		}
		return connect.SharedStringValue(text)
	}
}

// misfit does not quote the value as Java does, since it may be personal.
func (t castTarget) misfit(what string) (connect.Value, error) {
	return connect.Value{}, field.Errorf("Value was out of range for requested data type: the %s is no %v", what, t.typ)
}

func (t castTarget) fromInteger(n int64) (connect.Value, error) {
	switch t.typ {
	case connect.TypeBoolean:
		return connect.BoolValue(n != 0), nil
	case connect.TypeFloat32:
		return connect.Float32Value(float32(n)), nil
	case connect.TypeFloat64:
		return connect.Float64Value(float64(n)), nil
	default:
		if v, fits := logical.Integer(t.typ, n); fits {
			return v, nil
		}
		return t.misfit("number")
	}
}

func (t castTarget) fromFloat(f float64) (connect.Value, error) {
	switch {
	case isFloat(t.typ):
		if v := floatOf(t.typ, f); math.IsInf(v.Float(), 0) == math.IsInf(f, 0) {
			return v, nil
		}
	case t.typ == connect.TypeBoolean && !math.IsNaN(f):
		return connect.BoolValue(math.Abs(f) >= 1), nil
	case -(1<<63) <= f && f < 1<<63:
		return t.fromInteger(int64(f))
	}
	return t.misfit("number")
}

func (t castTarget) fromText(text string) (connect.Value, error) {
	switch {
	case t.typ == connect.TypeBoolean:
		if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
			return connect.BoolValue(isTrue), nil
		}
	case isFloat(t.typ):
		if f, ok := parseJavaFloat(text, bitsOf(t.typ)); ok {
			return floatOf(t.typ, f), nil
		}
	default:
		if n, err := strconv.ParseInt(text, 10, bitsOf(t.typ)); err == nil {
			return t.fromInteger(n)
		}
	}
	return t.misfit("text")
}

func (t castTarget) fromDecimal(schema *connect.Schema, v connect.Value) (connect.Value, error) {
	switch n, err := logical.Number(schema, v); {
	case err != nil:
		return v, err
	case t.typ != connect.TypeString:
		return t.fromNumber(n)
	case v.Type() == connect.TypeStruct:
		return connect.StringValue(n.String()), nil
	}
	return connect.SharedStringValue(javatext.Append(nil, schema, v)), nil
}

func (t castTarget) fromNumber(n decimal.Number) (connect.Value, error) {
	switch {
	case t.typ == connect.TypeBoolean:
		return connect.BoolValue(n.WholeDigits() > 0), nil
	case isFloat(t.typ):
		if f, _ := n.Float(bitsOf(t.typ)); !math.IsInf(f, 0) {
			return floatOf(t.typ, f), nil
		}
	default:
		if whole, fits := wholePart(n); fits {
			return t.fromInteger(whole)
		}
	}
	return t.misfit("number")
}
