package mapping

import (
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
)

// Options are the settings that all of Schema Registry's formats have.
type Options struct {
	GeneralSums bool
	KeepNull    bool
	// Room is for the decoders that are compiled.
	Room connect.Room
}

// SetRoom implements [connect.Expanding].
func (o *Options) SetRoom(room connect.Room) { o.Room = room }

// Define implements [connect.Configurable].
func (o *Options) Define(def *connect.ConfigDef) {
	def.Bool(&o.GeneralSums, "generalized.sum.type.support", "Whether unions and enumerations are marked in the same way in every format.").Default("false")
	def.Bool(&o.KeepNull, "ignore.default.for.nullables", "Whether null stays null where its optional schema has a default.").Default("true")
}

// EnumMarker returns the parameter that marks an enumeration, given the format's own.
func (o *Options) EnumMarker(own string) string {
	if o.GeneralSums {
		return GeneralEnum
	}
	return own
}

// ErrRequired is a null that its schema does not allow.
const ErrRequired = Error("Found null value for non-optional schema")

// Written returns what to write for a value of schema s: itself or the default.
// The result is null or of the schema's type, and a struct has all its fields.
func (o *Options) Written(s *connect.Schema, v connect.Value) (connect.Value, error) {
	if v.IsNull() && (!o.KeepNull || !s.Optional) {
		v = s.Default
	}
	switch {
	case v.IsNull() && !s.Optional:
		return v, ErrRequired
	case v.IsNull():
	case v.Type() != s.Type:
		return v, Errorf("Invalid type for %v: %v", s.Type, v.Type())
	case s.Type == connect.TypeStruct && len(v.Fields()) != len(s.Fields):
		return v, Error("Mismatching struct schema")
	case s.Type == connect.TypeString && !utf8.ValidString(v.Text()):
		return v, ErrUTF8
	}
	return v, nil
}

// Member returns the position of the field that is set in a union, or -1.
func Member(union connect.Value) int {
	for i, v := range union.Fields() {
		if !v.IsNull() {
			return i
		}
	}
	return -1
}
