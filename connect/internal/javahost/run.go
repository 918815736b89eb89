package javahost

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// Unit is a connector or one of its tasks. Its configs have their placeholders replaced.
type Unit struct {
	Name  string            `json:"name"`
	Props map[string]string `json:"props"`
	// Task is nil for the connector itself.
	Task *Task `json:"task"`
	// Lease returns how long no other worker can be given the unit. The host stops it if it hears nothing for that long.
	Lease func() time.Duration `json:"-"`
}

// Task is one of a connector's.
type Task struct {
	Number int               `json:"number"`
	Count  int               `json:"count"`
	Props  map[string]string `json:"props"`
	Sink   bool              `json:"sink"`
	Paused bool              `json:"paused"`
	// BeforeClaim and AfterClaim are called around a source's taking over its transactional ID. An error fails the run.
	BeforeClaim func(context.Context) error `json:"-"`
	AfterClaim  func(context.Context) error `json:"-"`
}

// Run is a unit in the host. It must be stopped, also after it has failed.
type Run struct {
	// Started is closed once it is at work, or paused.
	Started chan struct{}
	// Reconfigure holds a signal once a connector wants new task configs.
	Reconfigure chan struct{}

	id      int32
	unit    Unit
	process *process
	// going ends when the run fails, or its caller's context ends.
	going   context.Context
	fail    context.CancelCauseFunc
	started sync.Once

	stopRenewing context.CancelFunc
	renewer      sync.WaitGroup
}

type runRequest struct {
	Run     int32 `json:"run"`
	LeaseMS int64 `json:"leaseMs"`
	Paused  bool  `json:"paused,omitempty"`
}

// Start begins a run.
func (h *Host) Start(ctx context.Context, unit Unit) (*Run, error) {
	p, err := h.acquire(ctx)
	if err != nil {
		return nil, err
	}
	r := &Run{Started: make(chan struct{}), Reconfigure: make(chan struct{}, 1), id: h.lastID.Add(1), unit: unit, process: p}
	r.going, r.fail = context.WithCancelCause(ctx)
	p.runs.Store(r.id, r)
	// Not under ctx, since a start that is given up on would leave a unit that nobody stops.
	if err := p.call(p.alive, "start", struct {
		Unit
		runRequest
	}{unit, r.lease()}, nil); err != nil {
		r.fail(err)
		p.runs.Delete(r.id)
		h.release(p)
		return nil, err
	}
	renewing, cancel := context.WithCancel(p.alive)
	r.stopRenewing = cancel
	r.renewer.Go(func() {
		for retry.Sleep(renewing, min(max(unit.Lease()/4, 50*time.Millisecond), time.Second)) == nil {
			_ = p.call(renewing, "renew", r.lease(), nil) // If renewals fail, the host says so by an event.
		}
		r.fail(context.Cause(renewing))
	})
	return r, nil
}

func (r *Run) lease() runRequest {
	return runRequest{Run: r.id, LeaseMS: r.unit.Lease().Milliseconds()}
}

// Done is closed once the run has failed, the host is lost, or the context of [Host.Start] has ended.
func (r *Run) Done() <-chan struct{} { return r.going.Done() }

// Err says which. A plugin's failure is Java's trace.
func (r *Run) Err() error { return context.Cause(r.going) }

// Stop returns once the unit has stopped. If that takes longer than Java's own limit and the host's timeout, the host is killed.
func (r *Run) Stop(grace time.Duration) {
	p := r.process
	defer p.host.release(p)
	defer p.runs.Delete(r.id)
	r.stopRenewing()
	r.renewer.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), grace+p.options.timeout)
	defer cancel()
	if err := p.call(ctx, "stop", runRequest{Run: r.id}, nil); err != nil {
		p.end(fmt.Errorf("the Java host was killed, since it could not stop a part of the connector %s: %w", r.unit.Name, err))
	}
}

// Split returns the configs of a connector's tasks.
func (r *Run) Split() ([]map[string]string, error) {
	var given []map[string]*string
	if err := r.process.call(r.going, "split", runRequest{Run: r.id}, &given); err != nil {
		if refusal, ok := errors.AsType[*Error](err); ok {
			return nil, errors.New(refusal.Trace)
		}
		return nil, err
	}
	configs := make([]map[string]string, len(given))
	for i, config := range given {
		configs[i] = withoutNulls(config)
	}
	return configs, nil
}

// Pause pauses or resumes a task, and all others of its connector in this host.
func (r *Run) Pause(paused bool) error {
	return r.process.call(r.going, "pause", runRequest{Run: r.id, Paused: paused}, nil)
}

// Figures are a task's measurements.
type Figures struct {
	// Metrics is by Connect's names.
	Metrics map[string]float64
	Lags    []struct {
		Topic     string
		Partition int32
		Records   int64
	}
	// Topics are those that its connector has used since the last call.
	Topics []string
}

// Figures also serves a task that has failed.
func (r *Run) Figures(ctx context.Context) (f Figures, _ error) {
	err := r.process.call(ctx, "figures", runRequest{Run: r.id}, &f)
	return f, err
}

type event struct {
	Run         int32
	Kind, Trace string
	Lasting     bool
}

func (p *process) runOf(id int32) (*Run, bool) {
	stored, _ := p.runs.Load(id)
	r, found := stored.(*Run)
	return r, found
}

func (p *process) takeEvent(e event) (none any, _ error) {
	switch r, found := p.runOf(e.Run); {
	case !found:
	case e.Kind == "STARTED":
		r.started.Do(func() { close(r.Started) })
	case e.Kind == "RECONFIGURE":
		select {
		case r.Reconfigure <- struct{}{}:
		default:
		}
	case e.Lasting:
		r.fail(connect.Lasting(errors.New(e.Trace)))
	default:
		r.fail(errors.New(e.Trace))
	}
	return none, nil
}

func (p *process) claim(id int32, moment string) error {
	r, found := p.runOf(id)
	if !found {
		return errors.New("the task has been stopped")
	}
	check := r.unit.Task.AfterClaim
	if moment == "beforeClaim" {
		check = r.unit.Task.BeforeClaim
	}
	err := check(r.going)
	if err != nil {
		r.fail(err)
	}
	return err
}
