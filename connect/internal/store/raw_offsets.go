package store

import (
	"context"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// These serve the sources in the Java host, which encodes offsets itself.

// Fetch fills in the value that is stored under each key, or nil. It waits for open transactions.
func (o *Offsets) Fetch(ctx context.Context, records []kafka.Record) error {
	if err := o.journal.catchUp(ctx); err != nil {
		return err
	}
	for i := range records {
		id, err := canonical(records[i].Key)
		if err != nil {
			return fmt.Errorf("the key of an offset: %w", err)
		}
		records[i].Value = o.held(id).value
	}
	return nil
}

// Put stores records as they are.
func (o *Offsets) Put(ctx context.Context, records []kafka.Record) error {
	began := time.Now()
	err := o.journal.write(ctx, records...)
	if err == nil {
		o.noteWritten(records, began)
	}
	return err
}

// RecordsOf returns those of all of a connector's offsets.
func (o *Offsets) RecordsOf(ctx context.Context, connector string) (records []kafka.Record, _ error) {
	if err := o.journal.catchUp(ctx); err != nil {
		return nil, err
	}
	for _, stored := range o.of(connector) {
		records = append(records, kafka.Record{Key: stored.key, Value: stored.Offset})
	}
	return records, nil
}
