// Package javahost runs Java plugins in a child process, the Java host, whose source is in the folder java-host.
// The process starts when a plugin needs it, starts again after a crash, and ends when it is idle.
package javahost

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// idleLife is how long a process is kept that nothing uses.
	idleLife = time.Minute
	// restartPause follows a crash, and failurePause a process that never got ready.
	restartPause = time.Second
	failurePause = 5 * time.Second
)

var errClosed = errors.New("the worker is stopping")

// Host is a worker's Java host. It is safe for concurrent use.
type Host struct {
	environ []string
	log     relay

	worker  atomic.Pointer[Worker]
	offsets atomic.Pointer[OffsetStore]
	listing atomic.Pointer[Listing]
	// tried is set once a caller has seen a process list the plugins, or end without that.
	tried atomic.Bool
	// lastID numbers runs and instances.
	lastID atomic.Int32

	mu      sync.Mutex
	options Options
	current *process
	closed  bool
	running sync.WaitGroup
}

// Worker is the worker for which connectors run. Its config has its placeholders replaced.
type Worker struct {
	ID         string            `json:"id"`
	Standalone bool              `json:"standalone"`
	Props      map[string]string `json:"props"`
}

// New returns a host that has no process yet.
func New(environ []string, log *slog.Logger) *Host {
	h := &Host{environ: environ, options: Options{timeout: defaultTimeout}}
	h.log.out = log
	return h
}

// Configure sets the options of the processes that start from now on.
func (h *Host) Configure(options Options) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.options = options
}

// HasPluginPath reports whether the worker's config names folders of plugins.
func (h *Host) HasPluginPath() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.options.pluginPath) > 0
}

// WorkFor gives it the worker's config, which connectors need and other plugins do not.
func (h *Host) WorkFor(worker Worker) { h.worker.Store(&worker) }

// Close ends the process, and waits for that.
func (h *Host) Close() {
	h.mu.Lock()
	if h.closed = true; h.current != nil {
		h.current.end(errClosed)
	}
	h.mu.Unlock()
	h.running.Wait()
}

// acquire returns a process that is ready, and stays until it is released or lost.
func (h *Host) acquire(ctx context.Context) (*process, error) {
	p, err := h.use()
	if err != nil {
		return nil, err
	}
	select {
	case <-p.ready:
		h.tried.Store(true)
		if worker := h.worker.Load(); worker != p.worker.Load() {
			if err = p.call(ctx, "worker", worker, nil); err == nil {
				p.worker.Store(worker)
			}
		}
	case <-p.alive.Done():
		h.tried.Store(true)
		err = context.Cause(p.alive)
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		h.release(p)
		return nil, err
	}
	return p, nil
}

// use counts a user of the current process, which may be new.
func (h *Host) use() (*process, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.current
	switch {
	case h.closed:
		return nil, errClosed
	case last == nil || last.alive.Err() != nil:
		if last != nil && !last.wasReady() && (last.exitedAt.IsZero() || time.Since(last.exitedAt) < failurePause) {
			return nil, context.Cause(last.alive)
		}
		p := newProcess(h, h.options)
		h.current = p
		h.running.Go(func() { p.live(last) })
	}
	h.current.users++
	return h.current, nil
}

func (h *Host) release(p *process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p.users, p.usedAt = p.users-1, time.Now()
}

var errIdle = errors.New("nothing uses it")

func (h *Host) endIfIdle(p *process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.users == 0 && p.wasReady() && time.Since(p.usedAt) > idleLife {
		p.end(errIdle)
	}
}

// call makes a call that may be repeated, and does so once if the process is lost under it.
func (h *Host) call(ctx context.Context, method string, request, reply any) error {
	for again := true; ; again = false {
		p, err := h.acquire(ctx)
		if err != nil {
			return err
		}
		err = p.call(ctx, method, request, reply)
		if h.release(p); err == nil || !again || p.alive.Err() == nil {
			return err
		}
	}
}
