package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/task"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

// pollFrom polls, transforms and converts until ctx ends or the task must fail.
func (s *session) pollFrom(ctx context.Context, plugin connect.SourceTask) error {
	chain, err := pipeline.NewChain(s.Task)
	if err != nil {
		return err
	}
	outage := task.Backoff.Outage(s.Log, "poll the source")
	for {
		if err := s.awaitTurn(ctx); err != nil {
			return err
		}
		batch, err := retry.Do(ctx, outage, connect.IsPassing, func() (connect.SourceBatch, error) {
			defer func(began time.Time) { s.Meter.Add(meter.CallTime, meter.Millis(began)) }(time.Now())
			return plugin.Poll(ctx)
		})
		if err != nil {
			return fmt.Errorf("poll the source: %w", err)
		}
		// A poll that was already waiting when the pause came must not get past it.
		if err := s.Paused.AwaitOff(ctx); err != nil {
			return err
		}

		p, err := s.prepare(ctx, chain, batch)
		if err != nil {
			return err
		}
		if err := s.queue(ctx, p, batch.Ack); err != nil {
			return err
		}
	}
}

func (s *session) prepare(ctx context.Context, chain *pipeline.Chain, batch connect.SourceBatch) (poll, error) {
	defer watch.Call(ctx, "convert a batch").End()
	p := poll{messages: slices.Grow(spareMessages(), len(batch.Records)), offsets: make(map[string]connect.SourceOffset), end: batch.End}
	for _, offset := range batch.Offsets {
		partition, err := connect.AppendJSON(nil, nil, offset.Partition, connect.JSONFormat{})
		if err != nil {
			return poll{}, fmt.Errorf("encode a source partition: %w", err)
		}
		p.offsets[string(partition)] = offset
	}

	var faults []pipeline.Fault
	chain.Convert(retry.Until(ctx), batch.Records, func(i int, message *kafka.Message, f *pipeline.Fault) {
		if message != nil {
			p.messages = append(p.messages, *message)
			p.footprint += kafka.Footprint(1, message.Weight())
		} else if f != nil {
			f.Outgoing = pipeline.Unconverted(ctx, &batch.Records[i])
			faults = append(faults, *f)
		}
	})
	if err := ctx.Err(); err != nil {
		return poll{}, err // The cancellation may be to blame for the faults.
	}
	s.CountBatch(len(batch.Records), len(p.messages), len(faults))
	return p, s.faults.Handle(ctx, faults)
}
