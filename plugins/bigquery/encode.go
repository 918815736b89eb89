package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

// encoder turns batches into rows, and has tables created and evolved to take
// them. It is safe for concurrent use.
type encoder struct {
	*core
	tables  *tables
	format  row.Format
	mapping mapping
	// admit, if set, may refuse a row that fits its table's schema. An error that
	// is not a [*row.Error] fails the task; if it is [connect.Lasting], at that record.
	admit func(*table, *draft) error
}

// encode returns a batch's rows, which the caller must release. Its error is
// one for the whole batch, of which nothing has been sent.
func (e *encoder) encode(ctx context.Context, batch *connect.Batch) (*rowBatch, error) {
	p := pass{
		encoder: e,
		rows:    &rowBatch{batch: batch, tables: e.tables, keepsRefused: e.env.HasDeadLetterQueue},
		draft:   draft{now: time.Now()},
	}
	for {
		err := p.run(ctx)
		if err == nil {
			return p.rows, nil
		}
		p.rows.release()
		if !errors.Is(err, errTableChanged) {
			return nil, err
		}
	}
}

// errTableChanged starts a batch's encoding over, so that all of a table's rows
// have one layout. Each pair of table and shape causes it at most once.
var errTableChanged = errors.New("a table changed")

// pass is the encoding of one batch.
type pass struct {
	*encoder
	rows  *rowBatch
	draft draft
	// refits has the outcome of each attempt to make a table fit a shape.
	refits map[fitting]error
	// sampled has the shapes for which the batch has been sampled.
	sampled map[fitting]*shape
	// absent is the table that a delete last found missing.
	absent tableID

	// The rest is what the previous record needed, as the next usually does too.
	topic      string
	table      tableID
	shape      *shape
	set        *rowSet
	rowEncoder *row.Encoder
}

type fitting struct {
	table tableID
	shape *shape
}

func (p *pass) run(ctx context.Context) error {
	p.set = nil
	for i := range p.rows.batch.Records {
		record := &p.rows.batch.Records[i]
		if record.Topic != p.topic || p.table.Table == "" {
			table, err := p.router.route(record.Topic)
			if err != nil {
				return err
			}
			p.topic, p.table = record.Topic, table
		}
		if _, published := replayed(p.rows.batch, record, p.table); published {
			continue
		}

		if record.Truncation && (p.config.sharedTables || !p.config.keyed()) {
			return connect.Lasting(fmt.Errorf("table %v cannot be truncated: that needs upsertEnabled or deleteEnabled, and allowSharedTables=false", p.table))
		}

		d := &p.draft
		d.reset(record, p.table)
		refusal := p.mapping(ctx, record, d)
		if refusal == nil && d.shape != nil {
			refusal = p.add(ctx, i)
			if _, isRows := errors.AsType[*row.Error](refusal); refusal != nil && !isRows {
				return refusal
			}
		}
		if refusal != nil {
			p.rows.failures = append(p.rows.failures, p.rows.refusal(i, d.target.tableID, refusal))
		}
	}
	return nil
}

// add encodes the draft. A [*row.Error] refuses the record, and any other error ends the pass.
func (p *pass) add(ctx context.Context, record int) error {
	d, topic := &p.draft, p.rows.batch.Records[record].Origin.Topic
	if p.set == nil || p.set.target != d.target || p.shape != d.shape {
		set, err := p.setFor(ctx, d, topic)
		if errors.Is(err, errNoTable) && d.shape.Partial {
			p.skipDelete(record)
			return nil
		}
		if err != nil {
			return err
		}
		set.hasPartialRows = set.hasPartialRows || d.shape.Partial
		p.set, p.shape, p.rowEncoder = set, d.shape, set.table.layout.Encoder(&d.shape.Shape)
	}
	if err := p.claim(ctx, p.set.table, topic); err != nil {
		return err
	}
	if p.admit != nil {
		if err := p.admit(p.set.table, d); connect.IsLasting(err) {
			p.rows.failures = append(p.rows.failures, connect.RecordError{Index: record, Err: err})
			return nil
		} else if err != nil {
			return err
		}
	}
	err := p.rowEncoder.Append(&p.set.rows, d.values, d.omitted...)
	if fault, ok := errors.AsType[*row.Error](err); ok && fault.Mismatch {
		err = p.refit(ctx, fault)
		if _, stays := errors.AsType[*row.Error](err); stays && p.rowEncoder.Overflows() {
			err = p.rowEncoder.AppendOverflowing(&p.set.rows, d.values, d.omitted...)
		}
	}
	if err == nil {
		p.set.records = append(p.set.records, record)
		p.set.hasChangeData = p.set.hasChangeData || len(d.omitted) > 0 || d.record.Truncation
	}
	return err
}

// skipDelete passes over a delete from a table that does not exist, unless an
// earlier record is to be written again, and may then create the row.
func (p *pass) skipDelete(record int) {
	p.absent = p.draft.target.tableID
	if slices.ContainsFunc(p.rows.failures, func(f connect.RecordError) bool { return connect.IsPassing(f.Err) }) {
		again := connect.Retriable(errors.New("an earlier record is to be written again, so this delete is too"))
		p.rows.failures = append(p.rows.failures, connect.RecordError{Index: record, Err: again})
	}
}

func (p *pass) setFor(ctx context.Context, d *draft, topic string) (*rowSet, error) {
	if set := p.rows.byTarget[d.target]; set != nil {
		return set, nil
	}
	if d.shape.Partial && d.target.tableID == p.absent {
		return nil, errNoTable
	}
	t, err := p.tables.ensure(ctx, d.target.tableID, d.shape, p.sampledShape, p.config.ownerLabels(topic))
	if err != nil {
		return nil, err
	}
	if d.target.day != 0 && !t.takesDecorator() {
		//nolint:staticcheck // The words are those of the Java connectors, which people search for.
		return nil, fmt.Errorf("Cannot use decorator syntax to write to %v, as it is not partitioned by the day of ingestion", t.id)
	}
	if err := p.keepLatestView(ctx, t); err != nil {
		return nil, err
	}
	return p.rows.addSet(d.target, t, p.format), nil
}

// refit deals with a row that its table cannot hold as we know it. Someone may
// have changed the table, or else we may.
func (p *pass) refit(ctx context.Context, mismatch *row.Error) error {
	key := fitting{p.set.table.id, p.shape}
	obstacle, tried := p.refits[key]
	if !tried {
		var current *table
		current, obstacle = p.fitTable(ctx, key)
		if errors.Is(obstacle, errNoTable) {
			return connect.Retriable(obstacle) // The next attempt creates it, or fails for good.
		} else if current == nil {
			return obstacle
		}
		if p.refits == nil {
			p.refits = make(map[fitting]error)
		}
		p.refits[key] = obstacle
		if current != p.set.table {
			return errTableChanged
		}
	}
	if obstacle != nil {
		return fmt.Errorf("%w, and the table cannot be changed to fit: %w", mismatch, obstacle)
	}
	return mismatch
}

// fitTable returns the table as it is afterwards, and beside it may say why it
// was not changed. Without a table, the error is one for the whole batch.
func (p *pass) fitTable(ctx context.Context, f fitting) (*table, error) {
	switch may := p.tables.evolutionFor(p.set.table, f.shape); {
	case (may.Add || may.Relax || len(p.set.table.meta.Schema) == 0) && !f.shape.Partial:
		return p.tables.evolve(ctx, f.table, p.sampledShape(ctx))
	case p.rowEncoder.Overflows():
		return p.tables.get(ctx, f.table) // Every batch may have such a row, so the table is read only now and then.
	}
	return p.tables.read(ctx, f.table)
}

func (c *core) newAppendEncoder(format row.Format) *encoder {
	e := &encoder{core: c, tables: c.newTables(c.config.destinationPolicy()), format: format, mapping: newAppendMapping(c.config)}
	if c.config.lastRecordWins() {
		e.admit = c.config.refuseUnchanged
	}
	return e
}
