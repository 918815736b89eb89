package bigquery

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

// cdcTask adds truncation to a stream of changes.
//
// A table that takes changes allows no DML, so a truncation reads the stored keys and deletes each,
// with its own rank as the sequence number. That delete outranks every earlier record, even one that
// a replaced task sends late, and loses to every later one. So it may be repeated at any time.
type cdcTask struct {
	*defaultStreamTask
	// deleter takes tombstones, whatever deleteEnabled says.
	deleter *encoder
}

// deletesPerBatch bounds the memory that a truncation takes.
const deletesPerBatch = 10_000

func (t *cdcTask) Write(ctx context.Context, batch *connect.Batch) error {
	rows, err := t.encoder.encode(ctx, batch) // It passes over truncations.
	if err != nil {
		return err
	}
	err = rows.send(ctx, 1, func(ctx context.Context, set *rowSet) error {
		if err := t.setPendingStaleness(ctx, set.table); err != nil {
			return err
		}
		return t.send(ctx, set)
	})
	rows.release()
	failures, partial := errors.AsType[connect.RecordErrors](err)
	if err != nil && !partial {
		return err
	}
	for i := range batch.Records {
		if !batch.Records[i].Truncation {
			continue
		}
		if slices.ContainsFunc(failures, func(f connect.RecordError) bool { return f.Index < i && connect.IsPassing(f.Err) }) {
			// The query must see the key of every earlier record.
			again := connect.Retriable(errors.New("an earlier record is to be written again, so this truncation is too"))
			failures = append(failures, connect.RecordError{Index: i, Err: again})
		} else if err := t.truncate(ctx, &batch.Records[i]); err != nil {
			return fmt.Errorf("apply the truncation at %v: %w", batch.Records[i].Origin, err)
		}
	}
	return failures.OrNil()
}

func (t *cdcTask) truncate(ctx context.Context, truncation *connect.Record) error {
	id, err := t.router.route(truncation.Topic)
	if err != nil {
		return err
	}
	stored, err := t.deleter.tables.read(ctx, id)
	if errors.Is(err, errNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	if err := t.deleter.claim(ctx, stored, truncation.Origin.Topic); err != nil {
		return err
	}
	var key bq.Schema
	for _, name := range stored.primaryKey() {
		key = append(key, row.Find(stored.meta.Schema, name))
	}
	if len(key) == 0 {
		return errNoPrimaryKey(id)
	}
	if err := t.outwaitStaleness(ctx, t.env.Log, stored, time.Now()); err != nil {
		return err
	}

	var tombstones connect.Batch
	err = t.scan(ctx, stored, key, func(values map[string]bq.Value) error {
		tombstones.Records = append(tombstones.Records, connect.Record{Topic: truncation.Topic, Origin: truncation.Origin, Key: storedKey(key, values)})
		if len(tombstones.Records) < deletesPerBatch {
			return nil
		}
		return t.delete(ctx, &tombstones)
	})
	if err != nil {
		return err
	}
	return t.delete(ctx, &tombstones)
}

// delete sends a batch of tombstones and empties it. They succeed or fail together.
func (t *cdcTask) delete(ctx context.Context, tombstones *connect.Batch) error {
	defer func() { tombstones.Records = tombstones.Records[:0] }()
	rows, err := t.deleter.encode(ctx, tombstones)
	if err != nil {
		return err
	}
	defer rows.release()
	err = rows.send(ctx, 1, t.send)
	if failures, partial := errors.AsType[connect.RecordErrors](err); partial {
		return failures[0].Err
	}
	return err
}

// storedKeySchema has a key's text converted to its columns' types. Without a schema, an inferred column would refuse it.
var storedKeySchema = &connect.Schema{Type: connect.TypeMap, Key: stringSchema, Elem: stringSchema}

// storedKey returns a row's key as a map from the names of its columns to their text.
func storedKey(columns bq.Schema, values map[string]bq.Value) connect.Data {
	entries := make([]connect.Entry, len(columns))
	for i, column := range columns {
		entries[i].Key = connect.StringValue(column.Name)
		switch v := values[column.Name].(type) {
		case nil:
		case *big.Rat:
			entries[i].Value = connect.StringValue(bq.BigNumericString(v))
		case time.Time:
			entries[i].Value = connect.StringValue(v.Format(time.RFC3339Nano))
		default: // The other types that a primary key can have all take their own text.
			entries[i].Value = connect.StringValue(fmt.Sprint(v))
		}
	}
	return connect.NewData(storedKeySchema, connect.MapValue(entries...))
}
