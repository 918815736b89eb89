package avro

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
	"github.com/lockstep/lockstep/plugins/converter/internal/registry"
)

// logicalTypeOf returns Avro's word for the logical type of s, or "".
func logicalTypeOf(s *connect.Schema) string {
	if own, ok := strings.CutPrefix(s.Name, logical.Avro); ok && mapping.IsTime(logical.Of(s)) {
		return own
	}
	return logicalTypes[s.Name]
}

// isFineTime reports whether s is one of Avro's times that Connect has no type for.
func isFineTime(s *connect.Schema) bool { return logicalTypeOf(s) != "" && !mapping.IsLogical(s) }

// meaning returns the logical type that t is read as.
func (t *avroType) meaning() logical.Type {
	s := &connect.Schema{Type: connectTypes[t.kind]}
	applyLogicalType(s, t)
	s.Name = cmp.Or(s.Name, t.prop("connect.name"))
	return logical.Of(s)
}

// countsTime reports whether t counts, in whatever unit, the kind of time that s is.
func countsTime(s *connect.Schema, t *avroType) bool {
	to := t.meaning()
	return to.Unit != 0 && to.Kind == logical.Of(s).Kind
}

// bindTime is for a pair of which [countsTime] holds.
func bindTime(s *connect.Schema, t *avroType) registry.Encoder {
	from, to := logical.Of(s), t.meaning()
	return func(dst []byte, v connect.Value) ([]byte, error) {
		n, err := mapping.Retime(v, from, to)
		if _, fits := logical.Integer(connectTypes[t.kind], n); err == nil && !fits {
			err = mapping.Errorf("A number is beyond Avro %s", t.kind)
		}
		return binary.AppendVarint(dst, n), err
	}
}
