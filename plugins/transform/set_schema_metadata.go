package transform

import (
	"context"
	"math"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

type setSchemaMetadata struct {
	part    part
	name    string
	hasName bool
	version int
	// editor has no edits: it only fills in defaults.
	editor  field.Editor
	schemas connect.SchemaCache[*connect.Schema]
}

const noVersion = math.MinInt32 - 1

func newSetSchemaMetadata(p part) connect.Transform {
	return &setSchemaMetadata{part: p, version: noVersion}
}

func (s *setSchemaMetadata) Define(def *connect.ConfigDef) {
	def.Func(connect.ConfigString, "schema.name", "The schema's new name.", func(text string) error {
		s.name, s.hasName = text, true
		return nil
	}).Importance(connect.ImportanceHigh)
	def.Int(&s.version, "schema.version", "The schema's new version.").Importance(connect.ImportanceHigh).Check(func() error {
		if !s.hasName && s.version == noVersion {
			return field.Errorf("Neither schema name nor version configured")
		}
		return nil
	})
	defineUseDefaults(def, &s.editor.UseDefaults)
}

func (s *setSchemaMetadata) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	data := s.part.of(record)
	schema, value, err := data.Decode(ctx)
	switch {
	case err != nil:
		return false, err
	case schema == nil && value.IsNull():
		return true, nil
	case schema == nil:
		return false, field.Errorf("Schema required for [updating schema metadata]")
	}
	if schema, err = s.schemas.Get(schema, s.label); err != nil {
		return false, err
	}
	if value.Type() == connect.TypeStruct && s.editor.UseDefaults {
		if schema, value, err = s.editor.Apply(record, schema, value); err != nil {
			return false, err
		}
	}
	*data = connect.NewData(schema, value)
	return true, nil
}

func (s *setSchemaMetadata) label(old *connect.Schema) (*connect.Schema, error) {
	schema := *old
	if s.hasName {
		schema.Name = s.name
	}
	if s.version != noVersion {
		schema.Version = int32(s.version)
	}
	// Whoever reads a logical type relies on its form.
	if typ := logical.Physical(schema.Name); typ != connect.TypeNull && schema.Name != old.Name && typ != schema.Type {
		return nil, field.Errorf("Invalid schema: %s is the name of a %v, not of a %v", schema.Name, typ, schema.Type)
	}
	return &schema, nil
}
