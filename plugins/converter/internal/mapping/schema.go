package mapping

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// The parameters of schemas that mean the same in every format.
const (
	// GeneralUnion marks a STRUCT of which one field is set.
	GeneralUnion = "org.apache.kafka.connect.data.Union"
	// GeneralEnum marks an enumeration. Each symbol is a parameter below this name.
	GeneralEnum = "org.apache.kafka.connect.data.Enum"
	// Precision is the number of digits in a decimal.
	Precision = "connect.decimal.precision"
)

// IsLogical reports whether s is one of Connect's logical types.
func IsLogical(s *connect.Schema) bool { return logical.Physical(s.Name) != connect.TypeNull }

// Logical returns the schema of a logical type. A decimal still needs its scale.
func Logical(name string) *connect.Schema {
	return &connect.Schema{Type: logical.Physical(name), Name: name, Version: 1}
}

// CheckLogical refuses a schema that has a logical type's name and not its form.
func CheckLogical(s *connect.Schema) error {
	if IsLogical(s) && s.Type != logical.Physical(s.Name) {
		return Errorf("Invalid schema: %s must be of type %v, not %v", s.Name, logical.Physical(s.Name), s.Type)
	}
	if _, ok := IntParameter(s, "scale"); !ok && s.Name == connect.LogicalDecimal {
		return Error("Invalid Decimal schema: its scale parameter is missing or not an integer")
	}
	return nil
}

// IntParameter returns a parameter that is a 32-bit integer.
func IntParameter(s *connect.Schema, name string) (int64, bool) {
	text, _ := s.Parameter(name)
	n, err := strconv.ParseInt(text, 10, 32)
	return n, err == nil
}

// HasParameter reports whether s has the named parameter.
func HasParameter(s *connect.Schema, name string) bool {
	_, ok := s.Parameter(name)
	return ok
}

// SetParameter adds a parameter to a schema that is being built, or replaces it in its place.
func SetParameter(s *connect.Schema, name, value string) {
	if i := slices.IndexFunc(s.Parameters, func(p connect.Parameter) bool { return p.Name == name }); i >= 0 {
		s.Parameters[i].Value = value
		return
	}
	s.Parameters = append(s.Parameters, connect.Parameter{Name: name, Value: value})
}

// Symbols returns the parameters below an enumeration's marker, without it.
func Symbols(s *connect.Schema, marker string) (symbols []connect.Parameter) {
	for _, p := range s.Parameters {
		if name, ok := strings.CutPrefix(p.Name, marker+"."); ok {
			symbols = append(symbols, connect.Parameter{Name: name, Value: p.Value})
		}
	}
	return symbols
}

// HasStringKeys reports whether a MAP fits a format whose keys are strings, and never null.
func HasStringKeys(s *connect.Schema) bool {
	return s.Key.Type == connect.TypeString && !s.Key.Optional
}

// SplitName cuts a full name at its last dot.
func SplitName(full string) (namespace, name string) {
	i := strings.LastIndexByte(full, '.')
	return full[:max(i, 0)], full[i+1:]
}

// JoinName is the reverse of [SplitName].
func JoinName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "." + name
}

func isForeign(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
}

// IsIdentifier reports whether name is one in Avro and in Protobuf.
func IsIdentifier(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, isForeign)
}

// Scrub makes an identifier of name as scrub.invalid.names does: by way of
// Java's URL encoding, so that "a-b" is "a_b" and "a$b" is "a_24b".
func Scrub(name string) string {
	if name == "" || IsIdentifier(name) {
		return name
	}
	name = strings.NewReplacer("%2A", "*", "~", "%7E").Replace(url.QueryEscape(name))
	if '0' <= name[0] && name[0] <= '9' {
		name = "x" + name
	}
	return strings.Map(func(r rune) rune {
		if isForeign(r) {
			return '_'
		}
		return r
	}, name)
}

// BadName is the error for a name that is no identifier.
func BadName(name string) error {
	return Errorf("Illegal character in: %.200q. Rename it with a transform, or set the converter's scrub.invalid.names=true", name)
}
