package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/task"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

const countFoundStored = "records_found_stored"

// writer takes one job at a time from raw records to the destination. It has
// converters and transforms of its own, so that those need no locks.
type writer struct {
	// session is the last that gave it a job.
	session *session
	chain   *pipeline.Chain
	// rereading is nil until the plugin reads records again.
	rereading *pipeline.Chain

	// batch holds the records that are not settled yet, and consumed what each
	// was in Kafka. Both are reused from job to job.
	batch    connect.Batch
	consumed []pipeline.Consumed
	// portion is the batch's memory.
	portion *portion
}

// write returns nil once each of the job's records is stored, filtered, or
// skipped as errors.tolerance allows, except for its stops and what lies behind them.
func (w *writer) write(during retry.Phases, s *session, j *job) (err error) {
	if w.chain == nil {
		if w.chain, err = pipeline.NewChain(s.Task); err != nil {
			return err
		}
		w.batch.Read, w.batch.Horizon, w.batch.Outrank = w.reread, w.horizon, w.outrank
	}
	if w.session != s {
		w.chain.ForgetPartitions()
		w.session = s
	}
	w.batch.Generation, w.batch.Session, w.batch.Replays = s.assignment.Generation(), s.number, replaysIn(j, s.replays)
	j.stops, j.accepted, j.stored = nil, nil, nil

	defer watch.Call(during.Writes, "write a batch").End()
	s.Meter.Hold(j.load.records)
	defer s.Meter.Hold(-j.load.records)
	for left := j; ; j.delivery.Continue() {
		stopsBefore := slices.Clone(j.stops)
		stored, rest, err := w.writeBatch(during, j, left)
		switch {
		case errors.Is(err, connect.ErrStageFull) && left != j && s.Batching.Concurrency == 1:
			// The stage keeps what it has, and the rest becomes a job that finds it full.
			j.rest, j.stops = left, stopsBefore
			return nil
		case err != nil || rest == nil:
			return err
		}
		j.stored, left = append(j.stored, stored.chunks...), rest
	}
}

// writeBatch delivers as much of what is left of a job as makes one batch.
func (w *writer) writeBatch(during retry.Phases, j, left *job) (taken, rest *job, err error) {
	if w.portion, err = w.session.openPortion(during.Writes, left.load); err != nil {
		return nil, nil, err
	}
	defer w.portion.claim.Settle(0)
	defer w.chain.Recycle()
	defer w.keep(nil)

	records, faults, err := w.prepare(during, left, j.stops)
	if err != nil {
		return nil, nil, err
	}
	w.portion.claim.Settle(w.portion.weight)
	taken, rest = left.split(records)
	if w.batch.Ranges = taken.ranges; len(j.stops) > 0 {
		w.batch.Ranges = j.stops.shorten(taken.ranges)
	}
	if uncounted := records - left.counted; uncounted > 0 {
		w.session.CountBatch(uncounted, min(len(w.batch.Records), uncounted), min(len(faults), max(uncounted-len(w.batch.Records), 0)))
		left.counted = records
	}
	if err := w.triage(during.Writes, j, faults); err != nil {
		return nil, nil, err
	}
	return taken, rest, w.deliver(during, j)
}

func replaysIn(j *job, replays []connect.Replay) []connect.Replay {
	return slices.DeleteFunc(slices.Clone(replays), func(replay connect.Replay) bool {
		return !slices.ContainsFunc(j.ranges, func(r connect.OffsetRange) bool {
			return replay.Covers(connect.Origin{TopicPartition: r.TopicPartition, Offset: r.Start})
		})
	})
}

// prepare fills the batch with a job's first records as they leave the transforms, and returns how many it has come to.
func (w *writer) prepare(during retry.Phases, j *job, stopped stops) (taken int, faults []pipeline.Fault, err error) {
	w.batch.Records = slices.Grow(w.batch.Records, j.load.records)
	w.consumed = slices.Grow(w.consumed, j.load.records)
	w.chain.BeginBatch(func(bytes int) error { return w.portion.await(during.Writes, bytes) })
	more := true
	for _, chunk := range j.chunks {
		decoders, provenance := w.chain.Decoders(chunk.TopicPartition), w.session.origins[chunk.TopicPartition]
		for i := range chunk.Records {
			raw := pipeline.Consumed{Partition: chunk.TopicPartition, Record: &chunk.Records[i]}
			if !more && !w.chain.IsAhead(raw) {
				return taken, faults, nil
			}
			if taken++; len(stopped) > 0 && stopped.bar(raw.Partition, raw.Offset) {
				continue
			}
			w.chain.ReadAhead(during, raw.Partition, chunk.Records[i:])
			n := len(w.batch.Records)
			record := &w.batch.Records[:n+1][n]
			decoders.Fill(record, raw)

			weight, f, err := w.transform(during, record, raw)
			if weight == 0 {
				*record = connect.Record{}
				if f != nil {
					err = during.Active.Err() // The cancellation may be to blame, not the record.
					f.Raw = raw
					faults = append(faults, *f)
				}
				if err != nil {
					return 0, nil, err
				}
				continue
			}
			record.Origin = provenance.origin(raw)
			w.batch.Records, w.consumed = w.batch.Records[:n+1], append(w.consumed, raw)
			if more, err = w.portion.add(during.Writes, weight); err != nil {
				return taken, faults, err
			}
		}
	}
	return taken, faults, nil
}

// transform returns the weight of a record that goes on to the plugin, and otherwise zero.
func (w *writer) transform(during retry.Phases, record *connect.Record, raw pipeline.Consumed) (int, *pipeline.Fault, error) {
	if f := w.chain.Unread(raw); f != nil {
		return 0, f, nil
	}
	if keep, f := w.chain.Transform(during, record); !keep {
		return 0, f, nil
	}
	if record.Truncation {
		if f, err := w.checkTruncation(during.Active, raw.Partition.Topic); f != nil || err != nil {
			return 0, f, err
		}
	}
	weight, f := w.chain.Weigh(during.Writes, record)
	if f != nil {
		return 0, f, nil
	}
	return max(weight, 1), nil, nil
}

// checkTruncation returns a fault if the truncation's topic has several partitions.
// It asks Kafka, since the topic may have gained some during the session.
func (w *writer) checkTruncation(ctx context.Context, topic string) (*pipeline.Fault, error) {
	partitions, err := w.session.assignment.CountPartitions(ctx, topic)
	if err != nil || partitions <= 1 {
		return nil, err
	}
	return w.chain.UnorderedTruncation(partitions), nil
}

// deliver writes the batch until none of it is left.
func (w *writer) deliver(during retry.Phases, j *job) error {
	s, lease := w.session, j.delivery.Lease()
	w.batch.HoldsLease = lease.Holds
	outage := s.rules.Outage("write a batch")
	defer outage.Abandon()
	whole := len(w.batch.Records)
	for len(w.batch.Records) > 0 {
		w.chain.BeginAttempt(int(w.portion.most))
		stored, err := j.delivery.Look(during, &w.batch)
		if err != nil {
			return err
		}
		if w.leaveOut(stored); len(w.batch.Records) == 0 {
			break
		}
		if err := lease.Await(j.delivery.Attempts(during)); err != nil {
			return err
		}
		began := time.Now()
		err = s.Plugin.Write(during.Writes, &w.batch)
		s.Meter.Add(meter.CallTime, meter.Millis(began))
		if err == nil {
			s.Counters.Add(task.CountWritten, int64(len(w.batch.Records)))
			break
		}
		if err := w.afterFailure(during, j, outage, protocol.Failure{Err: err, Partial: len(w.batch.Records) < whole}); err != nil {
			return err
		}
	}
	outage.End()
	return nil
}

// leaveOut takes the records that the destination already has out of the batch.
func (w *writer) leaveOut(stored []int) {
	if len(stored) == 0 {
		return
	}
	slices.Sort(stored)
	var missing []int
	for i := range w.consumed {
		if _, found := slices.BinarySearch(stored, i); !found {
			missing = append(missing, i)
		}
	}
	w.session.Counters.Add(countFoundStored, int64(len(w.consumed)-len(missing)))
	w.session.Counters.Add(connect.DuplicatesAvoided, int64(len(w.consumed)-len(missing)))
	w.keep(missing)
}

// afterFailure follows a failed Write, and returns nil when what is left of the batch is due again.
func (w *writer) afterFailure(during retry.Phases, j *job, outage *retry.Outage, failure protocol.Failure) error {
	if cancelled := during.Writes.Err(); cancelled != nil {
		return cancelled // Whatever the plugin made of it, no record is to blame.
	}
	cause := failure.Err
	failed, itemised := errors.AsType[connect.RecordErrors](cause)
	failure.Unknown = connect.IsUnknown(cause) || slices.ContainsFunc(failed, isUnknown)
	w.castDoubt(cause, failed)
	if err := j.delivery.Failed(failure); err != nil {
		return err
	}
	switch {
	case itemised:
		if err := w.settle(during.Writes, j, failed, outage.Lasted()); err != nil || len(w.batch.Records) == 0 || onlyHeldBack(failed) {
			return err
		}
	case !connect.IsPassing(cause):
		return fmt.Errorf("write the batch that starts at %v: %w", w.consumed[0].Origin(), cause)
	}
	w.session.Counters.Add(task.CountRetries, 1)
	if err := j.delivery.Retrying(during.Active, failure); err != nil {
		return err
	}
	return outage.Wait(j.delivery.Attempts(during), cause)
}

// onlyHeldBack reports whether some records were refused, and the rest only waited for those.
func onlyHeldBack(failed connect.RecordErrors) bool {
	return slices.ContainsFunc(failed, func(e connect.RecordError) bool { return !connect.IsPassing(e.Err) }) &&
		!slices.ContainsFunc(failed, func(e connect.RecordError) bool {
			return connect.IsPassing(e.Err) && !errors.Is(e.Err, connect.ErrHeldBack)
		})
}

// castDoubt marks the records that a failed attempt may have stored, so that the plugin knows at the next one.
func (w *writer) castDoubt(cause error, failed connect.RecordErrors) {
	records := w.batch.Records
	mark := func(i int) {
		if i >= 0 && i < len(records) && records[i].Origin.Past == connect.Unsent {
			records[i].Origin.Past = connect.InDoubt
		}
	}
	if connect.IsUnknown(cause) {
		for i := range records {
			mark(i)
		}
	}
	for _, e := range failed {
		if isUnknown(e) {
			mark(e.Index)
		}
	}
}

func isUnknown(e connect.RecordError) bool { return connect.IsUnknown(e.Err) }

// settle deals with the records that were refused, and leaves in the batch only those to write again.
func (w *writer) settle(ctx context.Context, j *job, failed connect.RecordErrors, retriedFor time.Duration) error {
	failed = slices.Clone(failed)
	slices.SortStableFunc(failed, func(a, b connect.RecordError) int { return cmp.Compare(a.Index, b.Index) })
	failed = slices.CompactFunc(failed, func(a, b connect.RecordError) bool { return a.Index == b.Index })

	var again []int
	var faults []pipeline.Fault
	for _, e := range failed {
		if e.Index < 0 || e.Index >= len(w.consumed) || e.Err == nil {
			return fmt.Errorf("the connector listed record %d of a batch of %d, which is out of range or has no error", e.Index, len(w.consumed))
		}
		f := w.chain.Blame(pipeline.AtPut, w.session.Definition.Plugin.TaskClass(), e.Err)
		if connect.IsPassing(e.Err) && !connect.IsLasting(e.Err) && (f.Site == pipeline.AtPut || errors.Is(e.Err, connect.ErrHeldBack) || w.chain.MayRetry(retriedFor)) {
			again = append(again, e.Index)
		} else {
			f.Raw = w.consumed[e.Index]
			faults = append(faults, *f)
		}
	}
	w.session.Counters.Add(task.CountWritten, int64(len(w.consumed)-len(failed)))
	w.noteAccepted(j, failed)
	w.keep(again)
	return w.triage(ctx, j, faults)
}

// keep reduces the batch to the records at the given positions, which ascend.
// The rest is zeroed: Fill expects that, and it lets their bytes be collected.
func (w *writer) keep(positions []int) {
	for to, from := range positions {
		w.batch.Records[to], w.consumed[to] = w.batch.Records[from], w.consumed[from]
	}
	n := len(positions)
	clear(w.batch.Records[n:])
	clear(w.consumed[n:])
	w.batch.Records, w.consumed = w.batch.Records[:n], w.consumed[:n]
}
