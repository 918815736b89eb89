package javahost

import (
	"context"

	"github.com/lockstep/lockstep/connect"
)

// Step is a record on its way through a transform or a predicate, and what came of that.
type Step struct {
	Record *connect.Record
	// Yes says that the record is kept, or that the predicate holds.
	Yes bool
	Err error
}

// Transform is a Java transform.
type Transform struct{ batcher }

// Predicate is a Java predicate.
type Predicate struct{ batcher }

var (
	_ connect.Transform     = (*Transform)(nil)
	_ connect.ContentRouter = (*Transform)(nil)
	_ connect.Predicate     = (*Predicate)(nil)
)

// NewTransform does not reach the host yet.
func (h *Host) NewTransform(spec Spec) *Transform {
	return &Transform{batcher{instance: h.newInstance(spec)}}
}

// NewPredicate does not reach the host yet.
func (h *Host) NewPredicate(spec Spec) *Predicate {
	return &Predicate{batcher{instance: h.newInstance(spec)}}
}

// RoutesByContent implements [connect.ContentRouter]. A Java transform cannot say that it does not.
func (*Transform) RoutesByContent() bool { return true }

// Apply implements [connect.Transform].
func (t *Transform) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	steps := []Step{{Record: record}}
	t.ApplyAll(ctx, steps)
	return steps[0].Yes, steps[0].Err
}

// ApplyAll is Apply for many records, in one call to the host.
func (t *Transform) ApplyAll(ctx context.Context, steps []Step) {
	t.run(ctx, "apply", steps, (*batchReader).record)
}

// Test implements [connect.Predicate].
func (p *Predicate) Test(ctx context.Context, record *connect.Record) (bool, error) {
	steps := []Step{{Record: record}}
	p.TestAll(ctx, steps)
	return steps[0].Yes, steps[0].Err
}

// TestAll is Test for many records, in one call to the host.
func (p *Predicate) TestAll(ctx context.Context, steps []Step) {
	p.run(ctx, "test", steps, func(*batchReader, *connect.Record) {})
}

func (b *batcher) run(ctx context.Context, method string, steps []Step, update func(*batchReader, *connect.Record)) {
	b.each(ctx, method, len(steps),
		func(i int) error { return b.out.record(ctx, steps[i].Record) },
		func(i int, yes bool, in *batchReader) {
			if steps[i].Yes = yes; yes {
				update(in, steps[i].Record)
			}
		},
		func(i int, err error) { steps[i].Yes, steps[i].Err = false, err })
}
