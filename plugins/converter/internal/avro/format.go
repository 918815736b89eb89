// Package avro is the format of Confluent's AvroConverter. Its mapping follows
// that converter's class AvroData.
//
// Schemas are parsed here because the mapping needs their properties in order,
// and must pass over the invalid defaults that registries hold. BenchmarkAvro
// in package converter is why payloads are too.
package avro

import (
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
	"github.com/lockstep/lockstep/plugins/converter/internal/registry"
)

// Confluent's names for schemas, and for their parameters.
const (
	namespace    = "io.confluent.connect.avro"
	unnamed      = namespace + ".ConnectDefault"
	mapEntryName = namespace + ".MapEntry"
	unionName    = namespace + ".Union"

	enumParameter = namespace + ".Enum"
	recordDoc     = namespace + ".record.doc"
	fieldDoc      = namespace + ".field.doc."
	enumDoc       = namespace + ".enum.doc."
	enumDefault   = namespace + ".enum.default."
	// fieldDefault marks a default that came from a field, and not from "connect.default".
	fieldDefault = namespace + ".field.default"
	fixedSize    = "connect.fixed.size"

	defaultPrecision = 64
)

type format struct {
	mapping.Options
	metadata, enhanced, scrub bool
	optionalKeys              bool
	flattenSingletons         bool
	discardDocs               bool
	refuseTrailing            bool
}

// New returns the format, unconfigured.
func New() registry.Format { return new(format) }

func (*format) Type() sr.SchemaType { return sr.TypeAvro }

func (f *format) Define(def *connect.ConfigDef) {
	f.Options.Define(def)
	def.Bool(&f.metadata, "connect.meta.data", "Whether a schema's name, version, doc, default and parameters travel as its Avro properties.").Default("true")
	def.Bool(&f.enhanced, "enhanced.avro.schema.support", "Whether enumerations are written as such, and a union's members go by their full names.").Default("false")
	def.Bool(&f.scrub, "scrub.invalid.names", "Whether names that Avro forbids are changed, instead of refused.").Default("false")
	def.Bool(&f.optionalKeys, "allow.optional.map.keys", "Whether a map whose string keys are optional is written as Avro's map, instead of as an array of entries.").Default("false")
	def.Bool(&f.flattenSingletons, "flatten.singleton.unions", "Whether a union of one type is read as that type.").Default("true")
	def.Bool(&f.discardDocs, "discard.type.doc.default", "Whether a field's doc becomes that of its schema, instead of a parameter of its record.").Default("false")
	def.Bool(&f.refuseTrailing, "avro.fail.on.trailing.data", "Whether bytes after the value make a bad record.").Default("true")
}

func isUnion(s *connect.Schema) bool {
	return s.Type == connect.TypeStruct && (s.Name == unionName || mapping.HasParameter(s, mapping.GeneralUnion))
}

func (f *format) Decoder(writer, reader *registry.Schema) (registry.Decoder, error) {
	target, err := parse(reader)
	if err != nil {
		return nil, err
	}
	read, err := f.compile(target, reader.Version(target.recordName()))
	if err != nil {
		return nil, err
	}
	if writer == reader {
		return read.decode, nil
	}

	// Avro's schema resolution is done by writing the value anew under the
	// reader's schema, since an encoder knows the same rules.
	source, err := parse(writer)
	if err != nil {
		return nil, err
	}
	exact := format{Options: mapping.Options{KeepNull: true, Room: f.Room}, metadata: true, enhanced: true, flattenSingletons: true, refuseTrailing: f.refuseTrailing}
	first, err := exact.compile(source, 0)
	if err != nil {
		return nil, err
	}
	rewrite, err := binder{format: &exact, resolving: true}.bindRoot(first.root.schema, target)
	if err != nil {
		return nil, err
	}
	return func(payload []byte) (*connect.Schema, connect.Value, error) {
		_, value, err := first.decode(payload)
		if err == nil {
			payload, err = rewrite(nil, value)
		}
		if err != nil {
			return nil, connect.Value{}, err
		}
		return read.decode(payload)
	}, nil
}

func (f *format) Encoder(s *connect.Schema, target *registry.Schema) (registry.Encoder, error) {
	t, err := parse(target)
	if err != nil {
		return nil, err
	}
	return binder{format: f}.bindRoot(s, t)
}
