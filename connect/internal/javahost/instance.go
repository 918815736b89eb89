package javahost

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
)

// maxLosses is how often one call may lose the host before its task fails. One of its records may be what brings the host down.
const maxLosses = 3

// Spec is a transform, a predicate, a converter or a config provider, with its config.
type Spec struct {
	Class string `json:"name"`
	// Version is a range, or "" for the newest.
	Version string            `json:"version,omitempty"`
	Role    connect.Role      `json:"role,omitempty"`
	Props   map[string]string `json:"props"`
}

// instance is a plugin's object in the host. It is made at its first call, and again in each later process.
type instance struct {
	spec  Spec
	place *place
}

// place is where an instance is. It is apart so that it outlives it.
type place struct {
	host *Host

	mu      sync.Mutex
	process *process
	id      int32
}

func (h *Host) newInstance(spec Spec) *instance {
	in := &instance{spec, &place{host: h}}
	// The runtime never closes a transform or a converter. It drops them.
	runtime.AddCleanup(in, func(at *place) { go at.vacate() }, in.place)
	return in
}

// Define implements [connect.Configurable]. The keys are Java's to judge: see [Host.Judge].
func (*instance) Define(*connect.ConfigDef) {}

func (at *place) vacate() {
	at.mu.Lock()
	defer at.mu.Unlock()
	if p := at.process; p != nil {
		_ = p.call(p.alive, "close", at.id, nil) // It is of no further use either way.
		at.host.release(p)
	}
}

// locate returns the instance's process and its ID there. With an error, the process is nil unless it was reached.
func (in *instance) locate(ctx context.Context) (*process, int32, error) {
	at := in.place
	at.mu.Lock()
	defer at.mu.Unlock()
	if at.process != nil && at.process.alive.Err() == nil {
		return at.process, at.id, nil
	}
	p, err := at.host.acquire(ctx)
	if err != nil {
		return nil, 0, err
	}
	id := at.host.lastID.Add(1)
	if err := p.call(ctx, "create", struct {
		Spec
		ID int32 `json:"id"`
	}{in.spec, id}, nil); err != nil {
		at.host.release(p)
		return p, 0, err
	}
	at.process, at.id = p, id
	return p, id, nil
}

// use repeats a call for which the host was lost. No record is to blame for its error, unless ctx has ended.
func (in *instance) use(ctx context.Context, call func(p *process, id int32) error) error {
	defer runtime.KeepAlive(in)
	for losses := 1; ; losses++ {
		p, id, err := in.locate(ctx)
		if err == nil {
			err = call(p, id)
		}
		refusal, refused := errors.AsType[*Error](err)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case refused:
			return unusableError(in.spec.Class + " cannot work: " + strings.TrimSpace(refusal.Trace))
		case losses == maxLosses:
			return unusableError(fmt.Sprintf("%s could not be run in %d attempts: %v", in.spec.Class, losses, err))
		}
	}
}

// unusableError fails a task whatever errors.tolerance says, and makes no dead letter.
type unusableError string

func (e unusableError) Error() string { return string(e) }

func (unusableError) Is(target error) bool { return target == connect.ErrMisconfigured }

// batcher is an instance that takes records. It is for one goroutine.
type batcher struct {
	*instance
	out     batchWriter
	schemas schemaCache
	// sent holds the positions of the items in out.
	sent  []int
	arena arena.Arena
}

// Recycle implements [connect.Recycler].
func (b *batcher) Recycle() { b.arena.Recycle() }

// The first byte of each item of a reply.
const (
	itemNo int8 = iota
	itemYes
	itemFailed
	itemRetriable
)

// each sends count items in one call. It tells fail of each that has an error, and has read take each other's reply.
func (b *batcher) each(ctx context.Context, method string, count int, write func(i int) error, read func(i int, yes bool, in *batchReader), fail func(i int, err error)) {
	b.out.reset()
	b.sent = b.sent[:0]
	for i := range count {
		if err := b.out.item(func() error { return write(i) }); err != nil {
			fail(i, err)
		} else {
			b.sent = append(b.sent, i)
		}
	}
	if len(b.sent) == 0 {
		return
	}
	request := b.out.finish(&b.schemas)
	var in *batchReader
	err := b.use(ctx, func(p *process, id int32) error {
		binary.BigEndian.PutUint32(request, uint32(id))
		reply, err := p.exchange(ctx, method, request)
		if err == nil {
			in, err = newBatchReader(reply, &b.schemas, &b.arena)
		}
		return err
	})
	for _, i := range b.sent {
		if err != nil {
			fail(i, err)
			continue
		}
		switch status := in.nextItem(); status {
		case itemFailed:
			fail(i, errors.New(strings.Clone(in.text())))
		case itemRetriable:
			fail(i, connect.Retriable(errors.New(strings.Clone(in.text()))))
		default:
			read(i, status == itemYes, in)
		}
		if !in.Ok() {
			err = unusableError(errMalformed.Error())
			fail(i, err)
		}
	}
}
