// Package twophase is the protocol of a [connect.TwoPhaseTask], which writes records to a stage that
// no reader sees, and publishes the stage once Kafka has recorded the decision to do so.
//
// Kafka offers one tool for that: an offset commit with some metadata, which is refused once one of the
// task's partitions may be another's. A commit of several partitions is not atomic, and those partitions may then move to
// different tasks. So a stage is decided by the commit of one partition alone, its anchor:
//
//  1. Every other partition of the stage records an intent: the stage's ID, and its end there.
//  2. The anchor records the same, and the token. From here on the stage will be published.
//  3. The plugin publishes.
//  4. The other partitions move to their ends, and drop their intents.
//  5. The anchor does, and drops the token.
//
// A new owner reads the checkpoints of the whole group. The old one is fenced, so an
// intent without a decision will never get one, and is dropped. With a decision, the new owner goes on at
// step 3. If other tasks still have intents at step 5, the anchor keeps the outcome for them in place of the token.
//
// The committed offset is always the published position. So an offset reset or a Java worker's
// commit, which erase checkpoints, may repeat records but cannot lose any.
//
// A token or a note that does not fit in its checkpoint goes into a manifest, which no step has to know of.
//
// [Machine] holds these rules, and does no I/O. This file decides when a stage ends.
package twophase

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
	"github.com/lockstep/lockstep/connect/internal/sink/repeatable"
)

type twoPhase struct {
	repeatable.Protocol
	plugin connect.TwoPhaseTask
	limits connect.Staging

	filling filling
	// writing is set while Write runs, and preparing while Prepare may. The two must not overlap.
	writing, preparing bool
	committing         bool
	// failed says that the last commit did not finish, so its stage may be prepared and not decided.
	failed bool
}

// filling is what has been written since the last Prepare.
type filling struct {
	records int
	// expired fires at the end of the stage's interval.
	expired <-chan time.Time
	// full is set once the plugin has turned a batch away.
	full bool
	// spoiled is set once a write has ended unfinished. The stage may then hold records beyond the positions reached.
	spoiled bool
}

// For returns a task's protocol, and its batching: one stage takes one batch at a time. It calls the plugin.
func For(plugin connect.TwoPhaseTask, batching connect.Batching) (protocol.Factory, connect.Batching) {
	limits := plugin.Staging()
	batching.Concurrency, batching.Ordered = 1, false
	return func(s *protocol.Session) protocol.Protocol {
		s.Care = protocol.Durable
		return &twoPhase{Protocol: repeatable.Protocol{Session: s}, plugin: plugin, limits: limits}
	}, batching
}

func (t *twoPhase) MayWrite() bool { return !t.preparing && !t.filling.full }

func (t *twoPhase) Admit(ranges []connect.OffsetRange) (protocol.Delivery, bool) {
	t.writing = true
	return delivery{repeatable.Delivery{Session: t.Session}, t, ranges[0]}, true
}

// Tick does not cut short a stage that has limits of its own. So it asks for no commit that would have
// to wait for a write or for another commit: the stage may have its first records by then.
func (t *twoPhase) Tick() bool {
	idle := t.filling.records == 0 && !t.writing && !t.committing
	return idle || (t.limits.Interval <= 0 && t.limits.MaxRecords <= 0)
}

func (t *twoPhase) Alarm(bool) <-chan time.Time { return t.filling.expired }

func (t *twoPhase) Wake(context.Context) { t.Loop.CommitSoon() }

func (t *twoPhase) MayCommit() bool { return !t.writing && !t.filling.spoiled }

// Commit ends the stage. Writes go on as soon as it is prepared, while it is decided and published.
func (t *twoPhase) Commit(ends partition.Offsets) func(context.Context) error {
	if len(ends) == 0 {
		return nil
	}
	filled := t.filling.records > 0
	t.committing, t.preparing, t.filling = true, filled, filling{}
	return func(ctx context.Context) (err error) {
		var token connect.Token
		if filled {
			if token, err = t.prepare(ctx); err != nil {
				return err
			}
			t.Loop.Post(func() error { t.preparing = false; return nil })
		}
		m := &Machine{Table: t.Table}
		m.Condense(t.limits.NoteItemBytes)
		if token == "" {
			m.Advance(ends)
		} else if err := m.Decide(rand.Text(), token, ends); err != nil {
			return err
		}
		return run(ctx, t.Session, m, t.plugin)
	}
}

func (t *twoPhase) prepare(ctx context.Context) (connect.Token, error) {
	token, err := retry.Do(ctx, t.Outage("prepare a stage"), connect.IsRetriable, func() (connect.Token, error) {
		return t.plugin.Prepare(ctx)
	})
	switch {
	case connect.IsUnknown(err):
		return "", discarded(err)
	case err != nil:
		return "", fmt.Errorf("prepare a stage: %w", err)
	}
	return token, nil
}

func (t *twoPhase) Committed(err error) {
	t.committing, t.preparing, t.failed = false, false, err != nil
}

func (t *twoPhase) WindUp() (time.Duration, error) { return max(t.Grace, t.limits.WindUp), nil }

// Close discards what is staged and not decided, since the next session reads those records again.
func (t *twoPhase) Close(ctx context.Context) error {
	if !t.failed && !t.filling.spoiled && t.filling.records == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.Grace)
	defer cancel()
	if _, err := guard.Call(ctx, t.Grace, func() (struct{}, error) { t.plugin.Discard(ctx); return struct{}{}, nil }); err != nil {
		return fmt.Errorf("discard a stage: %w", err)
	}
	return nil
}

func discarded(cause error) error {
	return protocol.Redo(fmt.Errorf("the stage is discarded: %w", cause))
}
