package avro

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

var logicalTypes = map[string]string{
	connect.LogicalDecimal:   "decimal",
	connect.LogicalDate:      "date",
	connect.LogicalTime:      "time-millis",
	connect.LogicalTimestamp: "timestamp-millis",
}

var nullType = connect.StringValue(string(kindNull))

// describer makes the JSON of an Avro schema. Its members are in the order that
// Confluent's converter gives them, so that the registry finds the same schema.
// It keeps its first failure in err.
type describer struct {
	*format
	defined map[string]bool
	// shapes holds the different schemas that have asked for the same stock name.
	shapes map[string][]connect.Schema
	err    error
}

func (f *format) Describe(s *connect.Schema) (text, name string, err error) {
	if s == nil {
		return anythingText, anythingName, nil
	}
	if s.Type == connect.TypeStruct && !isUnion(s) {
		name = cmp.Or(f.fullName(s.Name), unnamed)
	}
	d := describer{format: f, defined: make(map[string]bool), shapes: make(map[string][]connect.Schema)}
	text = mapping.JSONText(d.schema(s, ""))
	return text, name, d.err
}

func (f *format) name(name string) string {
	if f.scrub {
		return mapping.Scrub(name)
	}
	return name
}

func (f *format) fullName(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = f.name(part)
	}
	return strings.Join(parts, ".")
}

func (d *describer) check(name string) string {
	if !mapping.IsIdentifier(name) {
		d.err = cmp.Or(d.err, mapping.BadName(name))
	}
	return name
}

// schema describes s inside a record of the given namespace.
func (d *describer) schema(s *connect.Schema, space string) connect.Value {
	var branches []connect.Value
	switch {
	case isUnion(s):
		for _, f := range s.Fields {
			branches = append(branches, d.required(f.Schema, space))
		}
	case !s.Optional:
		return d.required(s, space)
	case leadsItsUnion(s):
		return connect.ArrayValue(d.required(s, space), nullType)
	default:
		branches = append(branches, d.required(s, space))
	}
	if s.Optional {
		branches = slices.Insert(branches, 0, nullType)
	}
	return connect.ArrayValue(branches...)
}

// leadsItsUnion reports whether s has a default to write. Avro requires a default to match the union's first branch.
func leadsItsUnion(s *connect.Schema) bool {
	return !s.Default.IsNull() && !isUnion(s) && (!s.Optional || s.Type != connect.TypeStruct)
}

// required describes s as if it were not optional.
func (d *describer) required(s *connect.Schema, space string) connect.Value {
	var o mapping.Object
	k, name := d.kindOf(s)
	if name != "" {
		if !d.begin(&o, k, name, space) {
			return reference(name, space)
		}
		space, _ = mapping.SplitName(name)
	} else {
		o.SetText("type", string(k))
	}
	switch {
	case k == kindRecord:
		d.record(&o, s, space)
	case k == kindEnum:
		d.enum(&o, s)
	case k == kindFixed:
		size, _ := mapping.IntParameter(s, fixedSize)
		o.SetInt("size", size)
	case k == kindMap:
		o.Set("values", d.schema(s.Elem, space))
	case s.Type == connect.TypeMap:
		o.Set("items", d.entry(s, space))
	case k == kindArray:
		o.Set("items", d.schema(s.Elem, space))
	}
	if d.properties(&o, s); len(o) == 1 {
		return o[0].Value
	}
	return o.Value()
}

// kindOf returns the kind that s is written as, with its full name if it needs one.
func (d *describer) kindOf(s *connect.Schema) (_ kind, name string) {
	enum, isEnum := s.Parameter(d.EnumMarker(enumParameter))
	switch {
	case s.Type == connect.TypeStruct:
		return kindRecord, d.nameOf(s)
	case s.Type == connect.TypeString && isEnum && (d.enhanced || d.GeneralSums):
		if enum == "" {
			return kindEnum, d.nameOf(s)
		}
		return kindEnum, d.fullName(enum)
	case s.Type == connect.TypeBytes && s.Name != "" && mapping.HasParameter(s, fixedSize):
		if name = d.nameOf(s); s.Name == connect.LogicalDecimal {
			// Decimals of different sizes or scales cannot share a definition.
			name = d.numbered(s, name)
		}
		return kindFixed, name
	case s.Type == connect.TypeArray, s.Type == connect.TypeMap && !d.isNativeMap(s):
		return kindArray, ""
	case s.Type == connect.TypeMap:
		return kindMap, ""
	}
	return primitiveKinds[s.Type], ""
}

func (d *describer) isNativeMap(s *connect.Schema) bool {
	return mapping.HasStringKeys(s) || d.optionalKeys && s.Key.Type == connect.TypeString
}

func (d *describer) nameOf(s *connect.Schema) string {
	if s.Name == "" {
		return d.numbered(s, unnamed)
	}
	return d.fullName(s.Name)
}

// numbered returns name, with a number for each further shape that asks for it.
func (d *describer) numbered(s *connect.Schema, name string) string {
	shape := *s
	shape.Optional = false
	i := slices.IndexFunc(d.shapes[name], func(other connect.Schema) bool { return reflect.DeepEqual(other, shape) })
	if i < 0 {
		i, d.shapes[name] = len(d.shapes[name]), append(d.shapes[name], shape)
	}
	if i == 0 {
		return name
	}
	return name + strconv.Itoa(i+1)
}

// begin starts the definition of a named type, unless there is one already.
func (d *describer) begin(o *mapping.Object, k kind, full, space string) bool {
	if d.defined[full] {
		return false
	}
	d.defined[full] = true
	own, name := mapping.SplitName(full)
	o.SetText("type", string(k))
	o.SetText("name", d.check(name))
	if own != space {
		o.Set("namespace", connect.StringValue(own))
	}
	return true
}

func reference(full, space string) connect.Value {
	if own, name := mapping.SplitName(full); own == space {
		return connect.StringValue(name)
	}
	return connect.StringValue(full)
}

func (d *describer) record(o *mapping.Object, s *connect.Schema, space string) {
	doc, _ := s.Parameter(recordDoc)
	if d.discardDocs {
		doc, _ = s.Parameter("connect.record.doc")
	}
	o.SetText("doc", doc)
	d.err = cmp.Or(d.err, mapping.CheckRenaming(s.Fields, d.name))
	fields := make([]connect.Value, len(s.Fields))
	for i, f := range s.Fields {
		doc, _ := s.Parameter(fieldDoc + f.Name)
		fields[i] = d.field(d.check(d.name(f.Name)), f.Schema, doc, space)
	}
	o.Set("fields", connect.ArrayValue(fields...))
}

func (d *describer) field(name string, s *connect.Schema, doc, space string) connect.Value {
	again := s.Name != "" && d.defined[d.fullName(s.Name)] && !mapping.IsLogical(s)
	var o mapping.Object
	o.SetText("name", name)
	o.Set("type", d.schema(s, space))
	if d.discardDocs {
		doc = s.Doc
	}
	o.SetText("doc", doc)
	if leadsItsUnion(s) {
		o.Set("default", d.defaultOf(s, s.Default))
	} else if s.Optional {
		o.Set("default", connect.Value{})
	}
	if again && d.metadata {
		o.SetParameters(s, d.isWritten)
	}
	return o.Value()
}

func (d *describer) isWritten(parameter string) bool {
	return d.discardDocs || parameter != fieldDefault
}

func (d *describer) enum(o *mapping.Object, s *connect.Schema) {
	_, name := mapping.SplitName(s.Name)
	doc, _ := s.Parameter(enumDoc + name)
	if d.discardDocs {
		doc, _ = s.Parameter("connect.enum.doc")
	}
	o.SetText("doc", doc)
	var symbols []connect.Value
	for _, symbol := range mapping.Symbols(s, d.EnumMarker(enumParameter)) {
		symbols = append(symbols, connect.StringValue(d.check(symbol.Name)))
	}
	o.Set("symbols", connect.ArrayValue(symbols...))
	fallback, _ := s.Parameter(enumDefault + name)
	o.SetText("default", fallback)
}

// entry describes the record of a key and a value, for a map whose keys are not strings.
func (d *describer) entry(s *connect.Schema, space string) connect.Value {
	name := d.numbered(s, cmp.Or(d.fullName(s.Name), mapEntryName))
	var o mapping.Object
	if !d.begin(&o, kindRecord, name, space) {
		return reference(name, space)
	}
	space, _ = mapping.SplitName(name)
	o.Set("fields", connect.ArrayValue(d.field("key", s.Key, "", space), d.field("value", s.Elem, "", space)))
	if name != mapEntryName {
		o.SetText("connect.internal.type", "MapEntry")
	}
	return o.Value()
}
