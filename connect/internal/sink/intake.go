package sink

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/session"
	"github.com/lockstep/lockstep/connect/internal/task"
)

func (o *owner) Fetch(ctx context.Context, from kafka.Offsets, to session.Intake) error {
	noteRemoved := func(offsets connect.OffsetRange) error { return o.noteRemoved(ctx, offsets) }
	reader := kafka.NewReader(o.client, o.Definition.Consumer.Fetch, from, intake{to, o, noteRemoved})
	reader.SawEnd, reader.NewEpoch, reader.Sift = o.Meter.Lag.SawEnd, o.newEpoch, o.sift
	reader.Epochs = make(kafka.Epochs)
	for p := range from {
		if epoch := o.marks.Of(p).Epoch; epoch != nil {
			reader.Epochs[p] = *epoch
		}
	}
	return reader.Run(ctx)
}

// noteRemoved leaves out what was delivered before a user moved the offset back.
func (o *owner) noteRemoved(ctx context.Context, offsets connect.OffsetRange) error {
	if offsets.Start = max(offsets.Start, o.marks.Of(offsets.TopicPartition).Delivered); offsets.Start >= offsets.End || o.Removed == nil {
		return nil
	}
	return o.Removed(ctx, offsets)
}

// intake is a [kafka.Intake].
type intake struct {
	session.Intake
	owner       *owner
	noteRemoved func(connect.OffsetRange) error
}

func (i intake) OutOfRange(next int64, held connect.OffsetRange) (int64, error) {
	s, d := i.owner.sink, i.owner.Definition
	if until := i.owner.selectionEnd(held.TopicPartition); next < min(until, held.Start) {
		s.Log.Warn("retention has removed records while some of them were to be delivered again", "topic", held.Topic, "partition", held.Partition)
		if held.Start <= until {
			return held.Start, nil
		}
		next = until
	}
	where := fmt.Sprintf("topic %s, partition %d", held.Topic, held.Partition)
	problem := fmt.Sprintf("%s ends at offset %d, before the next to read, %d", where, held.End, next)
	if next < held.Start {
		s.Counters.Add(task.CountRemovedUnread, held.Start-next)
		problem = fmt.Sprintf("offsets %d to %d of %s were removed before they were read", next, held.Start-1, where)
	}

	if d.StopsOutOfRange() {
		if next < held.Start {
			return 0, task.Stuck{Topic: held.Topic, Partition: held.Partition, Resume: held.Start}.Failure(d, problem+".")
		}
		return 0, connect.Lasting(fmt.Errorf("%s.\nTo go on from an earlier record, run: %s --to TIME", problem, task.Command("rewind", d.Name)))
	}
	resume := held.Start
	if d.Consumer.Reset == kafka.ResetLatest {
		resume = held.End
	}
	s.Log.Error(problem, "resuming_at", resume)
	if next < held.Start {
		return resume, i.noteRemoved(connect.OffsetRange{TopicPartition: held.TopicPartition, Start: next, End: held.Start})
	}
	return resume, nil
}
