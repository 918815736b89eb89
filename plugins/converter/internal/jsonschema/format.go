// Package jsonschema is the format of Confluent's JsonSchemaConverter. Its
// mapping follows that converter's published behaviour.
package jsonschema

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
	"github.com/lockstep/lockstep/plugins/converter/internal/registry"
)

// Confluent's names for schemas, and for their parameters.
const (
	namespace     = "io.confluent.connect.json"
	unionName     = namespace + ".OneOf"
	enumParameter = namespace + ".Enum"
	nullSymbol    = "<NULL>"
)

// Parameters that tell a [Reader] more than a schema's type.
const (
	// AnyJSON marks a STRING that holds the text of any JSON value.
	AnyJSON = "lockstep.json.any"
	// BeyondRecursion marks the STRUCT at which a recursive type ends.
	BeyondRecursion = "lockstep.json.recursion"
	// Double marks a FLOAT64 that its schema declares as one. Any other number keeps all its digits.
	Double = "lockstep.json.double"
)

// Reader compiles the reading of JSON as values of a schema, laid out as this package writes them.
type Reader func(*connect.Schema, Leniency, connect.Room) registry.Decoder

// Leniency is what a [Reader] may change.
type Leniency struct {
	// ReplaceNull has an optional schema's default take the place of null.
	ReplaceNull bool
	// DropUnlisted passes over the properties that a struct has no field for.
	DropUnlisted bool
	// Lossy takes what JsonConverter takes only if it is lenient.
	Lossy bool
}

// IsUnion reports whether s is a struct of which one field is set, and whose JSON is that field's.
func IsUnion(s *connect.Schema) bool {
	return s.Type == connect.TypeStruct && (s.Name == unionName || mapping.HasParameter(s, mapping.GeneralUnion))
}

type format struct {
	reader Reader

	mapping.Options
	openObjects       bool
	optionalIfUnbound bool
	flattenSingletons bool
	dropUnlisted      bool
	lossy             bool
	decimalFormat     string
}

// New returns the format, unconfigured.
func New(reader Reader) registry.Format { return &format{reader: reader} }

func (*format) Type() sr.SchemaType { return sr.TypeJSON }

func (f *format) Define(def *connect.ConfigDef) {
	f.Options.Define(def)
	def.Bool(&f.openObjects, "object.additional.properties", "Whether the schemas that are registered allow further properties.").Default("true")
	def.Bool(&f.optionalIfUnbound, "use.optional.for.nonrequired", `Whether a property that is not listed as "required" is optional.`).Default("false")
	def.Bool(&f.flattenSingletons, "flatten.singleton.unions", "Whether a union of one type is read as that type.").Default("true")
	connect.Enum(def, &f.decimalFormat, "decimal.format", "How decimals are written. Both forms are always read.", "BASE64", "NUMERIC").Default("BASE64")
	def.Bool(&f.lossy, "lenient", "Whether to do as Java does, instead of refusing the record: keep the last of two properties or keys that are the same, "+
		"pass over text after the value, replace half a surrogate pair, and round a number to its connect.type.").Default("false")
	def.Unsupported(connect.ConfigBoolean, "json.fail.invalid.schema", "types are always checked, and constraints such as minimum never.").Default("false")
	def.Unsupported(connect.ConfigBoolean, "preserve.additional.properties", "a record with a property that its schema does not list is refused. Set to false, this drops such properties.").
		Default("false").Given(&f.dropUnlisted)
	def.NoEffect(connect.ConfigBoolean, "ignore.modern.dialects", "all drafts are mapped alike.")
}

// Decoder does not read the writer's schema, since JSON names its own fields.
func (f *format) Decoder(writer, reader *registry.Schema) (registry.Decoder, error) {
	s, err := f.compile(reader)
	if err != nil {
		return nil, err
	}
	// With use.latest.version, the user asks for only the latest schema's fields.
	read := f.reader(s, Leniency{ReplaceNull: !f.KeepNull, DropUnlisted: f.dropUnlisted || writer != reader, Lossy: f.lossy}, f.Room)
	return func(payload []byte) (*connect.Schema, connect.Value, error) {
		schema, value, err := read(payload)
		if _, absent := errors.AsType[mapping.NullError](err); absent && !f.optionalIfUnbound {
			err = fmt.Errorf(`%w. If the schema does not list it as "required", set the converter's use.optional.for.nonrequired=true`, err)
		}
		return schema, value, err
	}, nil
}

func (f *format) Encoder(s *connect.Schema, target *registry.Schema) (registry.Encoder, error) {
	write := func(dst []byte, v connect.Value) ([]byte, error) { return f.appendValue(dst, s, v) }
	if own, _, _ := f.Describe(s); own == target.Text {
		return write, nil
	}
	// Under a schema that was not made for it, a record must at least read back, and mean the same.
	lenient := *f
	lenient.optionalIfUnbound, lenient.dropUnlisted = true, true
	check, err := lenient.Decoder(target, target)
	return func(dst []byte, v connect.Value) ([]byte, error) {
		out, err := write(dst, v)
		if err != nil {
			return nil, err
		}
		schema, back, err := check(out[len(dst):])
		if err != nil {
			return nil, err
		}
		return out, checkMeaning(datum{s, v}, datum{schema, back})
	}, err
}
