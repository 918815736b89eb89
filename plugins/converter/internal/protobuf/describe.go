package protobuf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

var scalarNames = map[connect.Type]string{
	connect.TypeBoolean: "bool",
	connect.TypeInt8:    "int32",
	connect.TypeInt16:   "int32",
	connect.TypeInt32:   "int32",
	connect.TypeInt64:   "int64",
	connect.TypeFloat32: "float",
	connect.TypeFloat64: "double",
	connect.TypeString:  "string",
	connect.TypeBytes:   "bytes",
}

// describer writes a file of proto3, in which each struct is a message inside
// the one that uses it. It keeps its first failure in err.
type describer struct {
	*format
	imports   map[string]bool
	anonymous int
	// open holds the name of each message that is being written, by that of its schema.
	open map[string]string
	err  error
}

// body is the inside of a message.
type body struct {
	fields, oneofs, types []string
	// names holds what the message declares, with the schema's name for a type.
	names   map[string]string
	numbers map[int64]bool
	last    int64
}

// recordName returns the full name of the message for s.
func (f *format) recordName(s *connect.Schema) string {
	if s.Type != connect.TypeStruct {
		return wrapperOf(scalarNames[s.Type])
	}
	parts := strings.Split(cmp.Or(s.Name, unnamed+"1"), ".")
	for i, part := range parts {
		parts[i] = f.name(part)
	}
	return strings.Join(parts, ".")
}

func wrapperOf(scalar string) string {
	scalar = strings.NewReplacer("sint", "int", "sfixed", "int", "fixed", "uint").Replace(scalar)
	for _, w := range wrappers {
		if w.scalar == scalar {
			return wrapperPackage + "." + w.name
		}
	}
	return ""
}

func (f *format) Describe(s *connect.Schema) (text, name string, err error) {
	switch {
	case s == nil:
		return "", "", errSchemaless
	case s.Type == connect.TypeArray || s.Type == connect.TypeMap:
		return "", "", mapping.Errorf("Unsupported root schema of type %v. HoistField wraps it in a struct", s.Type)
	case s.Type != connect.TypeStruct:
		return wrappersText(), f.recordName(s), nil
	}
	d := describer{format: f, imports: make(map[string]bool), open: make(map[string]string)}
	if s.Name == "" {
		d.anonymous++
	}
	name = f.recordName(s)
	for part := range strings.SplitSeq(name, ".") {
		d.check(part)
	}
	space, simple := mapping.SplitName(name)
	root := d.message(simple, s.Name, s.Fields)

	lines := []string{`syntax = "proto3";`}
	if space != "" {
		lines = append(lines, "package "+space+";")
	}
	if len(d.imports) > 0 {
		lines = append(lines, "")
	}
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		lines = append(lines, fmt.Sprintf("import %q;", path))
	}
	return strings.Join(append(lines, "", root, ""), "\n"), name, d.err
}

// wrappersText is the schema of a primitive: the whole file of its wrapper, as Confluent registers it.
func wrappersText() string {
	var text strings.Builder
	text.WriteString("syntax = \"proto3\";\npackage " + wrapperPackage + ";\n\n")
	for _, w := range wrappers {
		text.WriteString(block("message "+w.name, w.scalar+" value = 1;") + "\n")
	}
	return text.String()
}

func block(head string, lines ...string) string {
	return strings.ReplaceAll(strings.Join(append([]string{head + " {"}, lines...), "\n"), "\n", "\n  ") + "\n}"
}

func (d *describer) check(name string) string {
	if !mapping.IsIdentifier(name) {
		d.err = cmp.Or(d.err, mapping.BadName(name))
	}
	return name
}

func (d *describer) message(name, schemaName string, fields []connect.Field) string {
	if schemaName != "" {
		d.open[schemaName] = name
		defer delete(d.open, schemaName)
	}
	b := &body{names: map[string]string{name: ""}, numbers: make(map[int64]bool)}
	d.err = cmp.Or(d.err, d.checkNames(sourcesOf(fields)))
	for _, src := range sourcesOf(fields) {
		b.names[d.name(src.Name)] = ""
		tag, _ := mapping.IntParameter(src.Schema, tagParameter)
		b.numbers[tag] = false
	}
	for _, f := range fields {
		if !isUnion(f.Schema) {
			b.fields = append(b.fields, d.field(b, f, false))
			continue
		}
		var members []string
		for _, member := range f.Schema.Fields {
			members = append(members, d.field(b, member, true))
		}
		oneof, _ := f.Schema.Parameter(mapping.GeneralUnion)
		_, oneof = mapping.SplitName(cmp.Or(oneof, f.Schema.Name))
		b.oneofs = append(b.oneofs, block("oneof "+b.declare(d.check(d.name(oneof)), ""), members...))
	}
	return block("message "+name, slices.Concat(b.fields, b.oneofs, b.types)...)
}

// declare returns name, or another if the message has something of that name.
func (b *body) declare(name, schemaName string) string {
	for {
		if _, taken := b.names[name]; !taken {
			b.names[name] = schemaName
			return name
		}
		if entry, ok := strings.CutSuffix(name, "Entry"); ok {
			name = entry + "MessageEntry"
		} else {
			name += "Message"
		}
	}
}

// number returns the field number that s remembers, or else the next that no field claims.
func (b *body) number(s *connect.Schema) int64 {
	if tag, _ := mapping.IntParameter(s, tagParameter); protowire.Number(tag).IsValid() && !b.numbers[tag] {
		b.numbers[tag] = true
		return tag
	}
	for {
		b.last++
		if _, claimed := b.numbers[b.last]; !claimed {
			return b.last
		}
	}
}

func (d *describer) field(b *body, f connect.Field, inOneof bool) string {
	s, label := f.Schema, ""
	switch {
	case s.Type == connect.TypeArray:
		s, label = s.Elem, "repeated "
	case s.Type == connect.TypeMap:
		label = "repeated "
	case s.Optional && d.labelsOptional() && !inOneof && (d.optionalGiven || !isMessage(s)):
		label = "optional "
	}
	if s != f.Schema && (s.Type == connect.TypeArray || s.Type == connect.TypeMap || isUnion(s)) || inOneof && (label != "" || isUnion(s)) {
		d.err = cmp.Or(d.err, mapping.InField(mapping.Error("Array cannot be nested: Protobuf has no array, map or union directly in an array or a union"), f.Name))
		return ""
	}
	return fmt.Sprintf("%s%s %s = %d%s;", label, d.typeOf(b, s, inOneof), d.check(d.name(f.Name)), b.number(f.Schema), d.options(s))
}

// logicalNameOf is the name of s, or that of Connect's type for one of Avro's finer times.
func logicalNameOf(s *connect.Schema) string {
	if strings.HasPrefix(s.Name, logical.Avro) {
		return logicalNames[logical.Of(s).Kind]
	}
	return s.Name
}

// isMessage reports whether s is written as a message, which can be absent without a label.
func isMessage(s *connect.Schema) bool {
	_, known := logicalMessages[logicalNameOf(s)]
	return known || s.Type == connect.TypeStruct
}

// typeOf returns the name of the type for s, which it declares or imports.
func (d *describer) typeOf(b *body, s *connect.Schema, inOneof bool) string {
	if known, ok := logicalMessages[logicalNameOf(s)]; ok {
		d.imports[known.file] = true
		return known.name
	}
	if outer, ok := d.open[s.Name]; ok && s.Type == connect.TypeStruct {
		return outer
	}
	if s.Type == connect.TypeStruct || s.Type == connect.TypeMap || len(mapping.Symbols(s, d.EnumMarker(enumParameter))) > 0 {
		return d.nested(b, s)
	}

	scalar := scalarNames[s.Type]
	if own, _ := s.Parameter(typeParameter); s.Type.IsInteger() && slices.Contains(integerNames, own) {
		scalar = own
	}
	if d.wrapNullable && s.Optional && (!inOneof || mapping.HasParameter(s, wrapperParameter)) {
		d.imports[wrappersFile] = true
		return wrapperOf(scalar)
	}
	return scalar
}

var integerNames = []string{"sint32", "sfixed32", "uint32", "fixed32", "sint64", "sfixed64", "uint64", "fixed64"}

// nested declares a message or an enum, once for each name.
func (d *describer) nested(b *body, s *connect.Schema) string {
	_, name := mapping.SplitName(s.Name)
	if name = d.name(name); name == "" {
		d.anonymous++
		name = unnamed + strconv.Itoa(d.anonymous)
	}
	if s.Type == connect.TypeMap {
		name = b.declare(d.check(entryName(name)), "")
		b.types = append(b.types, d.message(name, "", []connect.Field{{Name: "key", Schema: s.Key}, {Name: "value", Schema: s.Elem}}))
		return name
	}
	for declared, schemaName := range b.names {
		if schemaName == s.Name && s.Name != "" {
			return declared
		}
	}
	if name = b.declare(d.check(name), s.Name); s.Type == connect.TypeStruct {
		b.types = append(b.types, d.message(name, s.Name, s.Fields))
		return name
	}
	b.types = append(b.types, d.enum(name, mapping.Symbols(s, d.EnumMarker(enumParameter))))
	return name
}

// enum starts with a value of zero, which proto3 demands and proto2 does not.
func (d *describer) enum(name string, symbols []connect.Parameter) string {
	var options, zero, others []string
	seen := make(map[int64]bool)
	for i, symbol := range symbols {
		number, err := strconv.ParseInt(symbol.Value, 10, 32)
		if err != nil {
			number = int64(i)
		}
		if seen[number] {
			options = []string{"option allow_alias = true;"}
		}
		seen[number] = true
		if line := fmt.Sprintf("%s = %d;", d.check(symbol.Name), number); number == 0 {
			zero = append(zero, line)
		} else {
			others = append(others, line)
		}
	}
	if zero == nil {
		zero = []string{strings.ToUpper(name) + "_NO_VALUE = 0;"}
	}
	return block("enum "+name, slices.Concat(options, zero, others)...)
}

// entryName makes the name of a map's entry: "MyMapEntry" of "my_map".
func entryName(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if len(words) > 1 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
		}
	}
	return strings.Join(words, "") + "Entry"
}

// options returns the option in which Confluent keeps what a field's type does not tell.
func (d *describer) options(s *connect.Schema) string {
	var params []string
	add := func(key, value string) { params = append(params, fmt.Sprintf("{key: %q, value: %q}", key, value)) }
	if s.Type == connect.TypeInt8 || s.Type == connect.TypeInt16 {
		add("connect.type", strings.ToLower(s.Type.String()))
	}
	if s.Name == connect.LogicalDecimal {
		if precision, ok := mapping.IntParameter(s, mapping.Precision); ok {
			add("precision", strconv.FormatInt(precision, 10))
		}
		scale, _ := mapping.IntParameter(s, "scale")
		add("scale", strconv.FormatInt(scale, 10))
	}
	if len(params) == 0 {
		return ""
	}
	d.imports[metaFile] = true
	return " [(confluent.field_meta) = {params: [" + strings.Join(params, ", ") + "]}]"
}
