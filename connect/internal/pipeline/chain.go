// Package pipeline is a record's way between Kafka and a connector: converters, transforms,
// and what becomes of a record that fails. Sinks, sources, previews and audits share it.
package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// Chain is one goroutine's instances of a task's converters and transforms.
type Chain struct {
	task       *task.Task
	converters map[connect.Role]connect.Converter
	// weighed holds what records decode themselves with.
	weighed    map[connect.Role]connect.Converter
	scale      *scale
	transforms []step
	decoders   map[*connect.TopicPartition]*Decoders
	// window is nil unless one of the plugins runs in the Java host.
	window *window
}

// step is a transform, and its predicate if it has one.
type step struct {
	*catalog.TransformStep
	transform connect.Transform
	predicate connect.Predicate
}

// NewChain makes the converters and transforms of a task's definition.
func NewChain(t *task.Task) (*Chain, error) {
	c := &Chain{task: t, converters: make(map[connect.Role]connect.Converter), decoders: make(map[*connect.TopicPartition]*Decoders)}
	c.weighed, c.scale = make(map[connect.Role]connect.Converter), newScale(t.Definition.RecordLimit)
	if t.Definition.UsesJava() {
		c.window = new(window)
	}
	for role, factory := range t.Definition.Converters {
		converter, err := factory.New()
		if err != nil {
			return nil, err
		}
		if logging, ok := converter.(connect.Logging); ok {
			logging.SetLogger(t.Log)
		}
		c.converters[role], c.weighed[role] = converter, c.scale.attach(role, converter)
	}
	for i := range t.Definition.Transforms {
		next := step{TransformStep: &t.Definition.Transforms[i]}
		var err error
		if next.transform, err = next.New(); err == nil && next.Predicate != nil {
			next.predicate, err = next.Predicate.New()
		}
		if err != nil {
			return nil, err
		}
		if logging, ok := next.transform.(connect.Logging); ok {
			logging.SetLogger(t.Log.With("transform", next.Alias))
		}
		c.transforms = append(c.transforms, next)
	}
	return c, nil
}

// Recycle lets the plugins use their memory again. No record that went through the chain may be in use any more.
func (c *Chain) Recycle() {
	c.scale.forgetSchemas()
	if c.window != nil {
		c.window.reset()
	}
	for _, converter := range c.converters {
		if r, ok := converter.(connect.Recycler); ok {
			r.Recycle()
		}
	}
	for i := range c.transforms {
		if r, ok := c.transforms[i].transform.(connect.Recycler); ok {
			r.Recycle()
		}
	}
}

// Transform runs the chain. A record with a fault is not kept.
func (c *Chain) Transform(during retry.Phases, record *connect.Record) (bool, *Fault) {
	if done := c.takeAhead(record); done != nil {
		*record = done.Record
		return !done.dropped, done.fault
	}
	for i := range c.transforms {
		if outcome, f := c.apply(during, &c.transforms[i], record); outcome == Dropped {
			return false, f
		}
	}
	return true, nil
}

// apply runs one step. With a fault, the record is dropped.
func (c *Chain) apply(during retry.Phases, next *step, record *connect.Record) (Outcome, *Fault) {
	if record.Truncation {
		before := record.Topic
		if record.Topic, _ = c.route(during, next, before, record); record.Topic == before {
			return PassedOver, nil
		}
		return Applied, nil
	}
	if next.predicate != nil {
		holds, f := c.run(during, next.Predicate.Class, next.predicate.Test, record)
		if f != nil {
			return Dropped, f
		}
		if holds == next.Negate {
			return PassedOver, nil
		}
	}
	origin := record.Origin
	if keep, f := c.run(during, next.Class, next.transform.Apply, record); !keep {
		return Dropped, f
	}
	if record.Origin = origin; record.Truncation {
		return c.meetTruncation(during, next, record)
	}
	return Applied, nil
}

// callOne is a transform's or a predicate's method, and callAll that of a Java one for many records.
type (
	callOne func(context.Context, *connect.Record) (bool, error)
	callAll func(context.Context, []javahost.Step)
)

// run calls a transform or a predicate. With a fault, the result is false.
func (c *Chain) run(during retry.Phases, class string, call callOne, record *connect.Record) (bool, *Fault) {
	result, err := call(during.Writes, record)
	if err != nil {
		return c.runAgain(during, class, call, record, err)
	}
	return result, nil
}

// runAgain follows a call that has failed with err.
func (c *Chain) runAgain(during retry.Phases, class string, call callOne, record *connect.Record, err error) (bool, *Fault) {
	result, err := retried(during, c, err, func() (bool, error) { return call(during.Writes, record) })
	if err != nil {
		return false, c.Blame(AtTransform, class, err)
	}
	return result, nil
}

// Blame returns the fault for an error at the given site, unless a converter
// caused it there by decoding late.
func (c *Chain) Blame(at Site, class string, err error) *Fault {
	if late, ok := errors.AsType[*connect.DecodeError](err); ok {
		if connect.IsLasting(err) {
			return c.blameConverter(late.Role, connect.Lasting(late.Err))
		}
		return c.blameConverter(late.Role, late.Err)
	}
	return &Fault{Site: at, Class: class, Err: err}
}

func (c *Chain) blameConverter(role connect.Role, err error) *Fault {
	return &Fault{Site: converterSites[role], Class: c.task.Definition.Converters[role].Class, Err: err}
}

// MayRetry reports whether errors.retry.timeout allows another attempt.
func (c *Chain) MayRetry(retriedFor time.Duration) bool {
	limit := c.task.Definition.Errors.RetryTimeout
	return limit < 0 || retriedFor < limit
}

// retried repeats a step that has failed with err, as errors.retry.timeout allows.
func retried[T any](during retry.Phases, c *Chain, err error, step func() (T, error)) (result T, _ error) {
	longest := c.task.Definition.Errors.RetryMaxDelay
	policy := retry.Policy{First: max(min(300*time.Millisecond, longest), time.Millisecond), Longest: longest}
	outage := policy.Outage(c.task.Log, "convert or transform a record")
	defer outage.Abandon()
	for connect.IsPassing(err) && c.MayRetry(outage.Lasted()) && outage.Wait(during.Active, err) == nil {
		c.task.Counters.Add(task.CountRetries, 1)
		result, err = step()
	}
	return result, err
}

// Rename returns the topic that the transforms give to an empty record. Those that drop or refuse it are passed over.
// Its error is that of a transform which cannot work at all.
func (c *Chain) Rename(ctx context.Context, p *connect.TopicPartition, at time.Time) (string, error) {
	topic := p.Topic
	for i := range c.transforms {
		record := connect.Record{Topic: topic, HasPartition: true, Timestamp: at, Origin: connect.Origin{TopicPartition: p}}
		if outcome, f := c.apply(retry.Until(ctx), &c.transforms[i], &record); outcome == Applied {
			topic = record.Topic
		} else if f != nil && (ctx.Err() != nil || errors.Is(f.Err, connect.ErrMisconfigured)) {
			return "", f.Err
		}
	}
	return topic, nil
}
