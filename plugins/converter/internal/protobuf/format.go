// Package protobuf is the format of Confluent's ProtobufConverter. Its mapping
// follows that converter's published behaviour.
//
// Payloads are read with protowire straight into values: a dynamic message in
// between would allocate for every field.
package protobuf

import (
	"encoding/binary"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
	"github.com/lockstep/lockstep/plugins/converter/internal/registry"
)

// Confluent's names for schemas, and for their parameters.
const (
	namespace   = "io.confluent.connect.protobuf"
	unnamed     = "ConnectDefault"
	unionPrefix = namespace + ".Union."

	enumParameter    = namespace + ".Enum"
	tagParameter     = namespace + ".Tag"
	typeParameter    = namespace + ".Type"
	wrapperParameter = namespace + ".Wrapper"
)

type format struct {
	mapping.Options
	enhanced, scrub     bool
	intEnums            bool
	optionalForNullable bool
	optionalForProto2   bool
	wrapNullable        bool
	wrapRoot            bool
	structForNull       bool
	numberUnions        bool
	flattenUnions       bool

	// optionalGiven is set if the config sets optionalForNullable explicitly.
	optionalGiven                 bool
	nullAsEmpty                   bool
	unsigned                      unsignedFormat
	unknownFields, unknownSymbols bool
}

// unsignedFormat is what uint64 and fixed64 are in Connect, which has no such type.
type unsignedFormat string

const (
	unsignedInt64   unsignedFormat = "INT64"
	unsignedDecimal unsignedFormat = "DECIMAL"
	unsignedWrapped unsignedFormat = "WRAPPED"
)

// labelsOptional reports whether the schemas that are registered keep a primitive's null by the label optional.
func (f *format) labelsOptional() bool {
	return f.optionalForNullable || !f.optionalGiven && !f.wrapNullable
}

// mayLoseNull reports whether the config asks for a null to be written where it reads back as zero or empty.
func (f *format) mayLoseNull() bool {
	return f.nullAsEmpty || !f.labelsOptional() && !f.wrapNullable
}

// New returns the format, unconfigured.
func New() registry.Format { return new(format) }

func (*format) Type() sr.SchemaType { return sr.TypeProtobuf }

func (f *format) Define(def *connect.ConfigDef) {
	f.Options.Define(def)
	def.Bool(&f.enhanced, "enhanced.protobuf.schema.support", "Whether schemas that are read keep the package in their names.").Default("false")
	def.Bool(&f.scrub, "scrub.invalid.names", "Whether names that Protobuf forbids are changed, instead of refused.").Default("false")
	def.Bool(&f.intEnums, "int.for.enums", "Whether enumerations are read as their numbers.").Default("false")
	def.Bool(&f.optionalForNullable, "optional.for.nullables", "Whether the label optional is what makes a primitive field nullable. "+
		"If this is not set, nullable fields are written with it, and all are read as nullable.").Given(&f.optionalGiven)
	def.Bool(&f.optionalForProto2, "optional.for.proto2", "Whether an absent optional field of proto2 is null, instead of its default.").Default("true")
	def.Bool(&f.wrapNullable, "wrapper.for.nullables", "Whether a wrapper such as StringValue is what makes a primitive field nullable.").Default("false")
	def.Bool(&f.wrapRoot, "wrapper.for.raw.primitives", "Whether a message that is a wrapper is read as its primitive.").Default("true")
	def.Bool(&f.structForNull, "generate.struct.for.nulls", "Whether an absent message or optional field is read as its default, instead of null.").Default("false")
	def.Bool(&f.numberUnions, "generate.index.for.unions", "Whether the field for a oneof ends in its position.").Default("true")
	def.Bool(&f.flattenUnions, "flatten.unions", "Whether the members of a oneof are fields of their message.").Default("false")
	def.Bool(&f.nullAsEmpty, "allow.null.as.empty", "Whether a null is written where it reads back as zero or empty, instead of refused.").Default("false")
	connect.Enum(def, &f.unsigned, "uint64.format", "What uint64 and fixed64 are: an INT64 that refuses 2^63 and more, a decimal, or an INT64 that turns negative.",
		unsignedInt64, unsignedDecimal, unsignedWrapped).Default(string(unsignedInt64))
	def.Bool(&f.unknownFields, "ignore.unknown.fields", "Whether a field that the message's own schema lacks is dropped, instead of refused.").Default("false")
	def.Bool(&f.unknownSymbols, "allow.unknown.enum.values", "Whether a number that its enumeration lacks is read as UNKNOWN_ENUM_VALUE_Name_7, instead of refused.").Default("false")
	def.Unsupported(connect.ConfigBoolean, "skip.known.types", "the well-known types are never registered as references.").Default("true")
	def.NoEffect(connect.ConfigClass, "reference.subject.name.strategy", "the schemas that are registered have no references.")
}

func isUnion(s *connect.Schema) bool {
	return s.Type == connect.TypeStruct && (strings.HasPrefix(s.Name, unionPrefix) || mapping.HasParameter(s, mapping.GeneralUnion))
}

func (f *format) name(name string) string {
	if !f.scrub {
		return name
	}
	if strings.HasPrefix(name, "_") {
		return "x" + mapping.Scrub(name)
	}
	return mapping.Scrub(name)
}

func (f *format) Decoder(writer, reader *registry.Schema) (registry.Decoder, error) {
	written, err := parse(writer)
	if err != nil {
		return nil, err
	}
	read, settings := written, *f
	if reader != writer {
		// With use.latest.version, the user asks for only the latest schema's fields.
		settings.unknownFields = true
		if read, err = parse(reader); err != nil {
			return nil, err
		}
	}
	// A file's messages are compiled when a record first names them.
	type compiled struct {
		*decoder
		err error
	}
	decoders := make(map[*message]compiled)
	return func(payload []byte) (*connect.Schema, connect.Value, error) {
		m, payload, err := written.cutPath(payload)
		if err != nil {
			return nil, connect.Value{}, err
		}
		d, ok := decoders[m]
		if !ok {
			d.decoder, d.err = settings.compile(read, m.name, reader.Version(m.name))
			decoders[m] = d
		}
		if d.err != nil {
			return nil, connect.Value{}, d.err
		}
		return d.decode(payload)
	}, nil
}

const errPath = mapping.Error("Invalid message indexes: the start of the payload names no message of the schema")

// cutPath reads which of the file's messages a payload is: a count, and so many
// positions among nested messages. A count of zero is short for the first message.
func (s *schema) cutPath(payload []byte) (*message, []byte, error) {
	count, size := binary.Varint(payload)
	if size <= 0 || count < 0 || len(s.messages) == 0 {
		return nil, nil, errPath
	}
	found, level := s.messages[0], s.messages
	for payload = payload[size:]; count > 0; count-- {
		i, size := binary.Varint(payload)
		if size <= 0 || uint64(i) >= uint64(len(level)) {
			return nil, nil, errPath
		}
		found, level, payload = level[i], level[i].nested, payload[size:]
	}
	return found, payload, nil
}

func appendPath(dst []byte, path []int) []byte {
	if len(path) == 1 && path[0] == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(path)))
	for _, i := range path {
		dst = binary.AppendVarint(dst, int64(i))
	}
	return dst
}
