package bigquery

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/canonical"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

var _ connect.Auditable = (*connector)(nil)

func (c *connector) Audit(ctx context.Context, env connect.AuditEnv) (connect.Auditor, error) {
	clients, err := newClients(ctx, &c.config)
	if err != nil {
		return nil, err
	}
	a := &auditor{
		core:  &core{config: &c.config, clients: clients, router: newRouter(&c.config)},
		audit: env, reader: c.canonicalReader(), began: time.Now(), audited: make(map[string]*auditedTable),
	}
	policy, columns := c.destinationPolicy(), newRecordColumns(&c.config)
	switch {
	case !c.keyed():
		// Not as it is streamed: the window of days that BigQuery takes has moved on.
		a.mapping = (&appendMapping{recordColumns: columns}).draft
	case c.upsertMethod == upsertByCDC:
		a.mapping, policy.pseudoColumns = newCDCMapping(&c.config).draft, changeColumns()
	default:
		a.mapping, policy.pseudoColumns = (&mergeMapping{recordColumns: columns, stage: new(jobStage)}).draft, sqlgen.Bookkeeping()
	}
	a.tables = a.newTables(policy)
	return a, nil
}

// auditor compares each record with its table, as the table was first read. Of a task's work it shares
// only the mapping, which says what goes to which column. It never asks the encoder what a value
// becomes or whether it fits, so a value that was stored with a loss differs from its record.
type auditor struct {
	*core
	audit   connect.AuditEnv
	began   time.Time
	reader  canonical.Reader
	tables  *tables
	mapping mapping
	audited map[string]*auditedTable
	// moved says that the Kafka data of some rows is not where their records were read.
	moved bool

	draft draft
}

func (a *auditor) Expect(ctx context.Context, record *connect.Record) (connect.Expectation, error) {
	id, refusal := a.router.route(record.Topic)
	d := &a.draft
	d.reset(record, id)
	if d.now = a.began; refusal == nil {
		refusal = a.mapping(ctx, record, d)
	}
	if refusal != nil || d.shape == nil && !record.Truncation {
		return connect.Expectation{Refusal: refusal}, nil
	}
	t, err := a.auditedTable(ctx, id)
	if err != nil {
		return connect.Expectation{}, err
	}
	if record.Truncation {
		return connect.Expectation{Place: id.String(), Effect: connect.EffectTruncate}, nil
	}
	if !a.config.originalCoordinates {
		a.moved = a.moved || record.Topic != record.Origin.Topic || record.HasPartition && record.Partition != record.Origin.Partition
	}

	x := connect.Expectation{Place: id.String(), Effect: connect.EffectAppend}
	if d.shape.Partial {
		x.Effect = connect.EffectDelete
	} else if a.config.upsert {
		x.Effect = connect.EffectReplace
	}
	if t.table == nil {
		if x.Key = a.keyWithoutTable(ctx, record); x.Effect == connect.EffectAppend {
			x.Item = record.Origin.String()
		}
		return x, nil
	}
	said, lacking := a.said(t)
	x.AuditRow = a.describe(t, said)
	switch {
	case lacking != nil && !t.overflows:
		// A task may change the table, and then do anything to the key's rows.
		if x.AuditRow, x.Refusal = (connect.AuditRow{Key: x.Key}), lacking; a.config.keyed() {
			x.Effect = connect.EffectReplace
		}
	case x.Effect == connect.EffectDelete:
		x.Item, x.Fields = "", nil
	}
	return x, nil
}

// keyWithoutTable is for a record of which no row can be found anyway.
func (a *auditor) keyWithoutTable(ctx context.Context, record *connect.Record) string {
	if !a.config.keyed() {
		return record.Origin.String()
	}
	schema, key, _ := record.Key.Decode(ctx) // The mapping has decoded it.
	text, _ := connect.AppendJSON(nil, schema, key, connect.JSONFormat{})
	return string(text)
}
