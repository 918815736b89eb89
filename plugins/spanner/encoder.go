package spanner

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// encoder makes the rows of one batch.
type encoder struct {
	binder
	tables catalog
	fields []field
	// batch is empty where records come one by one.
	batch []connect.Record
	// targets holds the batch's tables, by topic.
	targets map[string]*target
}

// catalog is where an encoder finds and changes tables: the database, or a [dryRun] of it.
type catalog interface {
	forTopic(ctx context.Context, topic string) (*target, error)
	reload(ctx context.Context, name tableName) (*table, error)
	change(ctx context.Context, before *table, a alteration) (*table, error)
}

// alteration is the DDL that a record needs, and the table that it should give.
type alteration struct {
	wanted     *table
	statements []string
}

type target struct {
	name tableName
	// table is nil while it has to be created.
	table *table
	// fresh says that it was read during this batch, so that a misfit is the record's fault.
	fresh bool
	// sample has the batch's schemaless values for the table, once a column is to be made from them.
	sample *infer.Sample
}

// badRecordError marks an error as the record's fault, and not the task's.
type badRecordError struct{ error }

func (e badRecordError) Unwrap() error { return e.error }

func newEncoder(config *config, tables catalog) *encoder {
	return &encoder{binder: binder{config: config}, tables: tables, targets: make(map[string]*target)}
}

// encode returns a row for each record that needs one, and the records that can have none.
func encode(ctx context.Context, tables *tables, records []connect.Record) (rows []row, bad connect.RecordErrors, err error) {
	e := newEncoder(tables.config, tables)
	e.batch = records
	rows = make([]row, 0, len(records))
	for i := range records {
		r, err := e.row(ctx, &records[i])
		if fault, ok := errors.AsType[badRecordError](err); ok {
			bad = append(bad, connect.RecordError{Index: i, Err: fault.error})
		} else if err != nil {
			return nil, nil, err
		} else if r.table != nil {
			r.index, r.origin = i, records[i].Origin
			rows = append(rows, r)
		}
	}
	return rows, bad, nil
}

// row returns the zero row for a tombstone or a truncation that has nothing to delete.
func (e *encoder) row(ctx context.Context, record *connect.Record) (row, error) {
	if record.Truncation {
		t, err := e.target(ctx, record.Topic)
		if err != nil {
			return row{}, err
		}
		return row{table: t.table, action: truncation}, nil
	}
	fields, tombstone, err := e.config.appendFields(ctx, e.fields[:0], record)
	if err != nil {
		return row{}, badRecordError{err}
	}
	if e.fields = fields; tombstone && !e.config.deletes {
		return row{}, nil
	}
	t, err := e.target(ctx, record.Topic)
	if err != nil {
		return row{}, err
	}
	return e.fit(ctx, t, fields, tombstone)
}

// fit binds a record to its table, which it first creates or extends if it must and may.
func (e *encoder) fit(ctx context.Context, t *target, fields []field, tombstone bool) (_ row, err error) {
	for ; err == nil; err = e.adapt(ctx, t, fields) {
		if t.table == nil && tombstone {
			return row{}, nil
		}
		if t.table == nil {
			continue
		}
		r, misfit := e.bind(t.table, fields, tombstone)
		if misfit == nil {
			return r, nil
		}
		if t.fresh && (tombstone || !e.config.evolve) {
			return row{}, badRecordError{misfit}
		}
	}
	return row{}, err
}

// checkNewColumns refuses the current row if it has Debezium's placeholder for a column that does not exist yet.
func (e *encoder) checkNewColumns(present, wanted *table) error {
	added := e.cells
	if present != nil {
		added = added[len(present.columns):]
	}
	if i := slices.IndexFunc(added, cell.isKept); i >= 0 {
		return unavailable(added[i].name, wanted)
	}
	return nil
}

func (e *encoder) target(ctx context.Context, topic string) (*target, error) {
	if t := e.targets[topic]; t != nil {
		return t, nil
	}
	t, err := e.tables.forTopic(ctx, topic)
	e.targets[topic] = t
	return t, err
}

// adapt takes one step towards a table that fits the record at hand: it reads
// the table again, or else changes it.
func (e *encoder) adapt(ctx context.Context, t *target, fields []field) (err error) {
	if !t.fresh {
		t.fresh = true
		t.table, err = e.tables.reload(ctx, t.name)
		return err
	}
	e.attachSamples(ctx, t, fields)
	wanted, statements, err := e.config.design(t.name, t.table, fields)
	if err == nil {
		// A record that is refused anyway changes no schema.
		_, err = e.bind(wanted, fields, false)
	}
	if err == nil {
		err = e.checkNewColumns(t.table, wanted)
	}
	if err != nil {
		return badRecordError{err}
	}
	t.table, err = e.tables.change(ctx, t.table, alteration{wanted, statements})
	return err
}
