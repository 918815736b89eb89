package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/budget"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

// session is a sink's work under one assignment. Nothing that it fetched or
// tracked outlives it, so it cannot commit for a partition that was revoked.
//
// One goroutine, in run, owns its state. Fetching, writing and committing
// happen on others, which report through the channels.
type session struct {
	*Runner
	number     int64
	assignment Assignment
	protocol   protocol.Protocol
	shared     *protocol.Session
	// account holds the records that are fetched, and batchAccount what writers make of them.
	account, batchAccount *budget.Account

	// during ends the session's work, and stop ends its first phase with a cause.
	during  retry.Phases
	stop    context.CancelCauseFunc
	helpers sync.WaitGroup

	// replays and origins are read-only once the session has begun to read. Until then origins is nil.
	replays []connect.Replay
	origins map[*connect.TopicPartition]*provenance

	backlog *backlog
	// waiting holds the jobs that the protocol has put off. They come before the backlog.
	waiting  []*job
	progress *progress
	// sent holds the offset after the last record that a writer was given, by partition.
	sent  partition.Offsets
	stops stops
	// writing counts the jobs that writers have.
	writing               int
	committing, commitDue bool
	// commitErr is why no further commit can be made.
	commitErr error

	fetched   chan []kafka.Chunk
	posted    chan func() error
	written   chan writeResult
	committed chan error
}

var _ protocol.Loop = (*session)(nil)

type writeResult struct {
	writer *writer
	job    *job
	err    error
}

func newSession(r *Runner, a Assignment) *session {
	r.sessions++
	s := &session{
		Runner: r, number: r.sessions, assignment: a, shared: &protocol.Session{Task: r.rules, Group: a, History: a},
		backlog: newBacklog(r.Batching), progress: newProgress(), sent: make(partition.Offsets),
		fetched: make(chan []kafka.Chunk), posted: make(chan func() error),
		// Buffered, so that an abandoned writer or commit does not block.
		written: make(chan writeResult, r.Batching.Concurrency), committed: make(chan error, 1),
	}
	s.protocol, s.backlog.breaks = r.Protocol(s.shared), r.breaks
	return s
}

// run recovers, calls work, and winds up. It returns why the session ended, which is never nil.
func (s *session) run(ctx context.Context, work func(s *session, commits context.Context) error) error {
	s.account, s.batchAccount = s.Budget.Open(), s.BatchBudget.Open()
	defer s.account.Close()
	defer s.batchAccount.Close()
	defer s.Meter.Lag.Assign(nil, nil)

	// The membership outlasts ctx, to commit on the way out. Writes and commits
	// in progress may finish after the session has stopped taking on work.
	member, expel := context.WithCancelCause(context.WithoutCancel(ctx))
	commits, cancelCommits := context.WithCancel(member)
	writes, cancelWrites := context.WithCancel(member)
	active, stop := context.WithCancelCause(writes)
	s.during, s.stop = retry.Phases{Active: active, Writes: writes}, stop
	defer context.AfterFunc(ctx, func() { stop(ctx.Err()) })()

	defer s.helpers.Wait()
	defer expel(nil)
	s.helpers.Go(func() { expel(s.assignment.AwaitLoss(member)) })

	err := s.assignment.Watch(active, s.Go)
	if err == nil {
		err = s.recover(commits)
	}
	if err == nil {
		err = work(s, commits)
	}
	stop(err)
	cause := context.Cause(active)

	if hung := s.windUp(ctx, commits, cancelWrites, cancelCommits); hung != nil {
		if connect.IsLasting(cause) {
			return errors.Join(cause, hung)
		}
		return hung
	}
	return s.conclude(ctx, cause)
}

func (s *session) recover(commits context.Context) error {
	// Nothing is lost by giving up the wait for an order at once.
	ordering, cancel := context.WithCancel(s.during.Active)
	defer cancel()
	s.inBackground(commits, func() error {
		if err := s.protocol.Recover(commits, s.assignment.Recovery(s.shared)); err != nil {
			return err
		}
		return s.assignment.AwaitOrder(ordering)
	})
	select {
	case err := <-s.committed:
		return s.finishCommit(err)
	case <-s.assignment.Rebalancing():
		return ErrRebalance
	case <-s.during.Active.Done():
		return s.during.Active.Err()
	}
}

// begin starts to read where the recovery has left the partitions. It returns the channel of [Assignment.Begin].
func (s *session) begin() <-chan time.Time {
	table := s.shared.Table
	s.replays, s.origins = table.Replays(), make(map[*connect.TopicPartition]*provenance)
	for _, p := range table.Partitions() {
		s.origins[p] = &provenance{s.assignment.Lineage(p.Topic), s.assignment.Mark(p)}
	}
	s.Meter.Lag.Assign(table.Offsets(), s.assignment.ReadableEnds)
	polled := s.assignment.Begin()
	s.protocol.Start(s)
	return polled
}

// work is the session's main loop.
func (s *session) work(commits context.Context) error {
	polled := s.begin()
	commitTick := time.NewTicker(s.CommitInterval)
	defer commitTick.Stop()
	// linger is set while a job that is not full waits to grow.
	var linger <-chan time.Time
	var lingered bool

	for {
		paused, pauseFlipped := s.Paused.Get()
		if s.advance(commits, paused, lingered) {
			linger, lingered = nil, false
		}
		if err := s.failAtStop(s.during.Active, commits); err != nil {
			return err
		}
		if linger == nil && !lingered && s.backlog.hasJob() {
			linger = time.After(s.Batching.Linger)
		}
		var fetched <-chan []kafka.Chunk
		if s.backlog.wantsMore() {
			fetched = s.fetched
		}

		var err error
		select {
		case chunks := <-fetched:
			for _, chunk := range chunks {
				s.backlog.add(chunk)
			}
		case result := <-s.written:
			err = s.finishWrite(result)
		case err = <-s.committed:
			if err = s.finishCommit(err); err == nil {
				s.redoes.End()
			}
		case posted := <-s.posted:
			err = posted()
		case <-s.protocol.Alarm(paused):
			s.protocol.Wake(s.during.Active)
		case <-linger:
			linger, lingered = nil, true
		case <-commitTick.C:
			s.commitDue = s.protocol.Tick() || s.commitDue
		case <-polled:
			var awaited bool
			awaited, err = s.assignment.Poll(s.progress.reached)
			s.commitDue = s.commitDue || awaited
		case <-pauseFlipped:
		case <-s.assignment.Rebalancing():
			err = ErrRebalance
		case <-s.during.Active.Done():
			err = s.during.Active.Err()
		}
		if err != nil {
			return err
		}
	}
}

// advance starts what writes and commit it can, and reports whether any write began.
func (s *session) advance(commits context.Context, paused, lingered bool) (wrote bool) {
	if s.protocol.WantsCommit(protocol.BeforeWrites, s.commitDue || paused) {
		s.startCommit(commits)
	}
	for !paused && s.mayWrite() && s.startWrite(lingered && !wrote) {
		wrote = true
	}
	if s.protocol.WantsCommit(protocol.AfterWrites, s.commitDue || paused) {
		s.startCommit(commits)
	}
	return wrote
}

func (s *session) mayWrite() bool {
	return s.writing < s.Batching.Concurrency && len(s.stops) == 0 && s.protocol.MayWrite()
}

// mayGrow reports whether waiting could make the next job larger. Without room, only a write that is under way could make some.
func (s *session) mayGrow() bool {
	return !s.backlog.hasFullJob() && (s.writing > 0 || !s.account.IsFull())
}

// startWrite gives the next job to a writer, and reports whether there was one that may go.
func (s *session) startWrite(lingered bool) bool {
	if len(s.waiting) == 0 {
		if !s.backlog.hasJob() || (!lingered && s.Batching.Linger > 0 && s.mayGrow()) {
			return false
		}
		s.waiting = append(s.waiting, s.backlog.cut())
	}
	j := s.waiting[0]
	var admitted bool
	if j.delivery, admitted = s.protocol.Admit(j.ranges); !admitted {
		return false
	}
	s.waiting = slices.Delete(s.waiting, 0, 1)
	s.progress.begin(j)
	for _, r := range j.ranges {
		s.UsesTopic(r.Topic)
		s.sent[r.TopicPartition] = max(s.sent[r.TopicPartition], r.End)
	}
	s.writing++

	w := new(writer)
	if last := len(s.idle) - 1; last >= 0 {
		w, s.idle = s.idle[last], s.idle[:last]
	}
	go func() {
		s.written <- writeResult{w, j, guard.Run(func() error { return w.write(s.during, s, j) })}
	}()
	return true
}

func (s *session) finishWrite(result writeResult) error {
	s.writing--
	j := result.job
	if j.rest != nil {
		s.takeBackRest(j)
	}
	s.noteStops(j, result.err)
	verdict, err := j.delivery.Done(j.load.records, result.err)
	if err != nil {
		return err
	}
	s.idle = append(s.idle, result.writer)
	switch verdict {
	case protocol.Postponed:
		s.putOff(j, j)
	case protocol.TooMany:
		s.putOff(j, halve(j)...)
	case protocol.Hidden:
		s.finishJob(j)
	case protocol.Visible:
		s.finishJob(j)
		s.Meter.Lag.Stored(s.progress.reached)
	}
	return nil
}

func (s *session) finishJob(j *job) {
	s.account.Adjust(-kafka.Footprint(j.load.records, j.load.bytes))
	s.backlog.finish(j)
	s.progress.finish(j)
	s.assignment.Reached(s.progress.reached)
	j.release()
}

// putOff takes back a job that was not written, and has its pieces offered next.
func (s *session) putOff(j *job, pieces ...*job) {
	s.progress.withdraw(j)
	s.waiting = slices.Concat(pieces, s.waiting)
}

// startCommit commits the positions reached so far, unless it has to wait.
func (s *session) startCommit(ctx context.Context) {
	if s.committing || !s.protocol.MayCommit() {
		return
	}
	s.commitDue = false
	ends := s.progress.take()
	commit := s.protocol.Commit(ends)
	if commit == nil {
		return
	}
	s.inBackground(ctx, func() (err error) {
		defer func(began time.Time) { s.Meter.Committed(began, err) }(time.Now())
		if err = commit(ctx); err == nil {
			s.Meter.Lag.Stored(ends)
		}
		return err
	})
}

func (s *session) inBackground(ctx context.Context, steps func() error) {
	s.committing = true
	go func() {
		defer watch.Call(ctx, "commit").End()
		s.committed <- guard.Run(steps)
	}()
}

func (s *session) finishCommit(err error) error {
	s.committing, s.commitErr = false, err
	s.protocol.Committed(err)
	return err
}

// Go implements [protocol.Loop].
func (s *session) Go(help func(context.Context) error) {
	s.helpers.Go(func() {
		if err := help(s.during.Active); err != nil {
			s.stop(err)
		}
	})
}

// Fetch implements [protocol.Loop].
func (s *session) Fetch(ctx context.Context, from partition.Offsets) error {
	return s.assignment.Fetch(ctx, from, Intake{s.account, s.fetched})
}

// Post implements [protocol.Loop].
func (s *session) Post(f func() error) {
	select {
	case s.posted <- f:
	case <-s.during.Active.Done():
	}
}

// CommitSoon implements [protocol.Loop].
func (s *session) CommitSoon() { s.commitDue = true }
