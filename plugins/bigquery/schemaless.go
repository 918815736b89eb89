package bigquery

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

// inferredLabel marks a table that was made from schemaless values. It has columns only
// for the fields of its first batch, so it gets more unless the config forbids that.
const inferredLabel = "lockstep_inferred"

func (c *config) defineSchemaless(def *connect.ConfigDef) {
	def.Group("Schemaless records")
	def.Func(connect.ConfigList, "schemalessColumnTypes",
		"Comma-separated column:TYPE pairs, such as user.id:INTEGER, for new columns whose types are not to be inferred.", func(list string) (err error) {
			c.rows.Pins, err = infer.ParsePins(list, row.PinnableTypes()...)
			return err
		})
	checked(def, &c.rows.Overflow, "schemalessOverflowColumn",
		"A JSON column for the fields that fit no other. Unset, their records are refused.", unlessEmpty(row.CheckName)).
		Check(func() error {
			return forbid(c.rows.Overflow != "" && c.rows.IgnoreUnknown, "it cannot be combined with ignoreUnknownFields")
		}).
		Check(func() error {
			taken := slices.ContainsFunc([]string{c.keyColumn, c.kafkaDataColumn}, func(other string) bool { return c.rows.SameColumn(other, c.rows.Overflow) })
			return forbid(c.rows.Overflow != "" && taken, "it must differ from kafkaKeyFieldName and kafkaDataFieldName")
		})
}

// isSchemaless reports whether the shape is that of a value without a schema.
func (s *shape) isSchemaless() bool { return !s.Partial && s.Parts[0].Schema == nil }

// evolutionFor returns the changes that rows of a shape may make to a table.
func (p *tablePolicy) evolutionFor(t *table, s *shape) row.Evolution {
	evolution := p.evolution
	if s.isSchemaless() {
		evolution.Union = true // No schema says which fields a record ought to have.
		evolution.Add = evolution.Add || p.growsInferred && t.meta.Labels[inferredLabel] != ""
	}
	return evolution
}

// sampledShape returns the draft's shape, with a sample for each part that has no schema. The samples of
// content cover the table's records in the whole batch, so that one change of the table does for them all.
func (p *pass) sampledShape(ctx context.Context) *shape {
	d := &p.draft
	if !slices.ContainsFunc(d.shape.Parts, func(part row.Part) bool { return part.Schema == nil }) {
		return d.shape
	}
	key := fitting{d.target.tableID, d.shape}
	sampled := p.sampled[key]
	if sampled == nil {
		sampled = p.sampleBatch(ctx, key)
		if p.sampled == nil {
			p.sampled = make(map[fitting]*shape)
		}
		p.sampled[key] = sampled
	}
	for i := range sampled.Parts {
		if part := &sampled.Parts[i]; part.Schema == nil && part.Role != row.Content {
			// A stray key must not give its fields to the table's.
			part.Sample = new(infer.Sample)
			p.tables.options.Observe(*part, d.values[i])
		}
	}
	return sampled
}

func (p *pass) sampleBatch(ctx context.Context, f fitting) *shape {
	sampled := &shape{Shape: row.Shape{Parts: slices.Clone(f.shape.Parts)}, description: f.shape.description}
	observe := func(values []connect.Value) {
		for i := range sampled.Parts {
			if part := &sampled.Parts[i]; part.Schema == nil && part.Role == row.Content {
				if part.Sample == nil {
					part.Sample = new(infer.Sample)
				}
				p.tables.options.Observe(*part, values[i])
			}
		}
	}
	other := draft{now: p.draft.now}
	for i := range p.rows.batch.Records {
		record := &p.rows.batch.Records[i]
		if record == p.draft.record {
			observe(p.draft.values)
		} else if id, err := p.router.route(record.Topic); err == nil && id == f.table {
			// A record's errors are reported when its own turn comes.
			if other.reset(record, id); p.mapping(ctx, record, &other) == nil && other.shape == f.shape {
				observe(other.values)
			}
		}
	}
	return sampled
}
