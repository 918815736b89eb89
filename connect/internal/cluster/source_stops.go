package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/source"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// runUnlessStopped runs a source's task. One that is exactly once fails if Kafka has lost offsets of its connector.
func runUnlessStopped(ctx context.Context, t *task.Task, s *source.Runtime) error {
	if t.Definition.Guarantee != connect.ExactlyOnce || s.Claim == nil {
		defer acceptLosses(ctx, t, s.Offsets)()
		return source.Run(ctx, t, s)
	}
	claim := s.Claim
	s.Claim = func(ctx context.Context) (*kafka.Transactor, error) {
		transactor, err := claim(ctx)
		if err != nil {
			return nil, err
		}
		// After the claim, which ends the open transaction that the check would wait for.
		return transactor, s.Offsets.CheckStops(ctx)
	}
	return untilStopped(ctx, s.Offsets, func(ctx context.Context) error { return source.Run(ctx, t, s) })
}

// acceptLosses is for a source that goes on, whose stops would be out of date by the time that it is made exactly once.
// It works in the background until stop is called.
func acceptLosses(ctx context.Context, t *task.Task, offsets *store.SourceOffsets) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var helper sync.WaitGroup
	helper.Go(func() {
		if err := offsets.AcceptLosses(ctx); err != nil && ctx.Err() == nil {
			t.Log.Warn("cannot remove the stops for lost offsets, if there are any", "error", err)
		}
	})
	return func() {
		cancel()
		helper.Wait()
	}
}

// untilStopped ends work, and returns why, if a worker stores a stop for the offsets meanwhile.
func untilStopped(ctx context.Context, offsets *store.SourceOffsets, work func(context.Context) error) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	awaitStop := offsets.WatchStops()
	watcher.Go(func() { fail(awaitStop(running)) })
	if err := work(running); ctx.Err() != nil || running.Err() == nil {
		return err
	}
	return context.Cause(running)
}

// outlast returns a context that ends some time after ctx, for work that a shutdown should not cut short.
func (n *Node) outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	release := context.AfterFunc(ctx, func() { time.AfterFunc(n.Tasks.CommitTimeout, cancel) })
	return longer, func() {
		release()
		cancel()
	}
}
