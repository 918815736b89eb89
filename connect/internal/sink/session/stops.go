package session

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// A bad record that is not tolerated is a stop. Its job goes on without the rest of that
// partition, no further job begins, and the task fails only once all that is stored is
// committed. If offset 41 is bad, the partition is committed at 41, so a user who sets it to 42 skips nothing else.
//
// A plugin may have stored records that follow the stop. Most protocols meet those in the next run as they would after
// a crash. One that cannot commit without them ends the session, and the next session's batches end at the stop.

// stops holds the first such record of each partition that has one, in the order they were found.
type stops []pipeline.Fault

func (s stops) in(p *connect.TopicPartition) int {
	return slices.IndexFunc(s, func(f pipeline.Fault) bool { return f.Raw.Partition == p })
}

// bar reports whether a record is a stop, or follows one.
func (s stops) bar(p *connect.TopicPartition, offset int64) bool {
	i := s.in(p)
	return i >= 0 && offset >= s[i].Raw.Offset
}

func (s *stops) add(f pipeline.Fault) {
	switch i := s.in(f.Raw.Partition); {
	case i < 0:
		*s = append(*s, f)
	case f.Raw.Offset < (*s)[i].Raw.Offset:
		(*s)[i] = f
	}
}

// shorten returns what is left of the ranges before the stops.
func (s stops) shorten(ranges []connect.OffsetRange) []connect.OffsetRange {
	var left []connect.OffsetRange
	for _, r := range ranges {
		if i := s.in(r.TopicPartition); i >= 0 {
			r.End = s[i].Raw.Offset
		}
		if r.End > r.Start {
			left = append(left, r)
		}
	}
	return left
}

// triage skips the faults that are tolerated. The others become the job's stops, and
// the records after them leave the batch. The faults of a partition are in its order.
func (w *writer) triage(ctx context.Context, j *job, faults []pipeline.Fault) error {
	h := w.session.Faults
	if err := pipeline.Misconfiguration(faults); err != nil || len(faults) == 0 {
		return err
	}
	var tolerated []pipeline.Fault
	for _, f := range faults {
		if f.Pass = w.session.origins[f.Raw.Partition].mark.Pass(); !h.Tolerates(&f) {
			j.stops.add(f.Detached())
		} else if !j.stops.bar(f.Raw.Partition, f.Raw.Offset) {
			tolerated = append(tolerated, f)
		}
	}
	if err := h.Report(ctx, tolerated); err != nil {
		return err
	}
	for _, f := range tolerated {
		if f.Unkept != nil {
			j.stops.add(f.Detached())
		} else {
			w.session.Counters.Add(task.CountSkipped, 1)
		}
	}
	if len(j.stops) == 0 {
		return nil
	}

	for p, offset := range j.accepted {
		if !j.stops.bar(p, offset) {
			continue
		}
		if err := j.delivery.StoredPastStop(); err != nil {
			j.overran = true
			return err
		}
	}
	var before []int
	for i, c := range w.consumed {
		if !j.stops.bar(c.Partition, c.Offset) {
			before = append(before, i)
		}
	}
	w.keep(before)
	w.batch.Ranges = j.stops.shorten(w.batch.Ranges)
	return nil
}

// noteAccepted keeps track of the records that the plugin vouches for. The failed ones ascend.
func (w *writer) noteAccepted(j *job, failed connect.RecordErrors) {
	if j.accepted == nil {
		j.accepted = make(partition.Offsets)
	}
	for i, c := range w.consumed {
		if len(failed) > 0 && failed[0].Index == i {
			failed = failed[1:]
		} else {
			j.accepted[c.Partition] = max(j.accepted[c.Partition], c.Offset)
		}
	}
}

// noteStops takes over the stops of a job that its writer has returned.
func (s *session) noteStops(j *job, outcome error) {
	for _, f := range j.stops {
		switch {
		case outcome == nil:
			s.stops.add(f)
		case j.overran:
			// The record is tried again, and stops the task only if it is still bad.
			s.breaks.add(f.Raw.Partition, f.Raw.Offset)
		}
	}
}

// failAtStop returns the task's failure once the session has a stop, and has nothing more to store or commit.
func (s *session) failAtStop(active, commits context.Context) error {
	if len(s.stops) == 0 || s.writing > 0 {
		return nil
	}
	if s.startCommit(commits); s.committing {
		return nil
	}
	f := &s.stops[0]
	err := f.Unkept
	if err == nil {
		err = s.Faults.Handle(active, s.stops[:1])
	}
	if !connect.IsLasting(err) {
		return err
	}
	d := s.Definition
	stuck := task.Stuck{Topic: f.Raw.Partition.Topic, Partition: f.Raw.Partition.Partition, Resume: f.Raw.Offset + 1}
	stuck.Kept = d.Errors.DeadLetterTopic != "" && f.Unkept == nil
	return stuck.Failure(d, err.Error()+"\nAll records before it in its partition are delivered.")
}
