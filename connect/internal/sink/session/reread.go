package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// reread is [connect.Batch.Read]. It has a chain of its own, since the batch's records still use the writer's.
func (w *writer) reread(ctx context.Context, r connect.OffsetRange, visit func(*connect.Record, bool) error) (err error) {
	s := w.session
	if w.rereading == nil {
		if w.rereading, err = pipeline.NewChain(s.Task); err != nil {
			return err
		}
	}
	chain := w.rereading
	defer chain.ForgetPartitions()
	ends, err := s.assignment.ReadableEnds(ctx, r.TopicPartition)
	if err != nil {
		return connect.Retriable(err)
	}
	r.End = min(r.End, ends[r.TopicPartition])

	var record connect.Record
	var refusal error
	err = s.assignment.Scan(ctx, r, func(read *kafka.Record) error {
		defer chain.Recycle()
		raw := pipeline.Consumed{Partition: r.TopicPartition, Record: read}
		record = connect.Record{}
		chain.Decoders(r.TopicPartition).Fill(&record, raw)
		kept, f := false, chain.Unread(raw)
		if f == nil {
			kept, f = chain.Transform(retry.Until(ctx), &record)
		}
		if kept {
			_, f = chain.Check(ctx, &record)
			kept = f == nil
		}
		if f != nil && (connect.IsPassing(f.Err) || errors.Is(f.Err, connect.ErrMisconfigured) || ctx.Err() != nil) {
			return f.Err
		}
		record.Origin = connect.Origin{TopicPartition: r.TopicPartition, Offset: read.Offset}
		refusal = visit(&record, kept)
		return refusal
	})
	if err == nil || refusal != nil {
		return refusal
	}
	return connect.Retriable(fmt.Errorf("read topic %s, partition %d again: %w", r.Topic, r.Partition, err))
}

// horizon is [connect.Batch.Horizon].
func (w *writer) horizon(o connect.Origin) connect.Horizon {
	lineage := w.session.assignment.Lineage(o.Topic)
	lostFrom := lineage.Identify(new(*o.TopicPartition), o.Offset)
	return connect.Horizon{LastEra: connect.Era(lineage.LastEra()), LostFrom: min(lostFrom, connect.MaxRankedOffset)}
}

// outrank is [connect.Batch.Outrank].
func (w *writer) outrank(ctx context.Context, o connect.Origin) error {
	return w.session.assignment.Outrank(ctx, o)
}
