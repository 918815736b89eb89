package store

import (
	"context"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// within returns a journal whose writes are part of t's open transaction.
// It leaves alone a standalone worker's, which has no transactions.
func within(j journal, t *kafka.Transactor) journal {
	plain, ok := j.(*topic)
	if !ok {
		return j
	}
	inside := *plain
	inside.producer = t.Producer(journalProducer)
	return &inside
}

// committing is a journal [within] a transaction, on which each write ends with a commit.
type committing struct {
	journal
	transactor *kafka.Transactor
}

func (c committing) write(ctx context.Context, records ...kafka.Record) error {
	if err := c.journal.write(ctx, records...); err != nil {
		return err
	}
	return c.transactor.Commit(ctx)
}
