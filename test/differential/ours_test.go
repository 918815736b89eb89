//go:build e2e

package differential

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter"
	"github.com/lockstep/lockstep/plugins/transform"
)

var constructors = func() map[string]func(connect.Role) connect.Configurable {
	all := make(map[string]func(connect.Role) connect.Configurable)
	for _, p := range slices.Concat(converter.Plugins(), transform.Plugins()) {
		switch p := p.(type) {
		case connect.ConverterPlugin:
			all[p.Class] = func(role connect.Role) connect.Configurable { return p.New(role) }
		case connect.TransformPlugin:
			all[p.Class] = func(connect.Role) connect.Configurable { return p.New() }
		case connect.PredicatePlugin:
			all[p.Class] = func(connect.Role) connect.Configurable { return p.New() }
		}
	}
	return all
}()

// pipeline is a scenario's plugins, as ours.
type pipeline struct {
	key, value, header, encoder connect.Converter
	stages                      []stage
	source                      bool
	// err joins what validation found.
	err error

	lent      [][]byte
	recyclers []connect.Recycler
}

type stage struct {
	transform connect.Transform
	predicate connect.Predicate
	negate    bool
}

func create[T connect.Configurable](pl *pipeline, p *plugin, role connect.Role) (instance T) {
	if p != nil {
		instance = constructors[p.Class](role).(T)
		pl.err = errors.Join(pl.err, connect.Configure(instance, p.Config, connect.FileAccess{}).Err())
		if r, ok := connect.Configurable(instance).(connect.Recycler); ok {
			pl.recyclers = append(pl.recyclers, r)
		}
	}
	return instance
}

// reclaim does after each record what the worker does after a batch, so that a plugin that keeps any of it goes wrong.
func (p *pipeline) reclaim() {
	for _, raw := range p.lent {
		clear(raw)
	}
	p.lent = nil
	for _, r := range p.recyclers {
		r.Recycle()
	}
}

func newPipeline(s *scenario) *pipeline {
	p := &pipeline{source: s.Source}
	p.key = create[connect.Converter](p, &s.Key, connect.RoleKey)
	p.value = create[connect.Converter](p, &s.Value, connect.RoleValue)
	p.header = create[connect.Converter](p, &s.Header, connect.RoleHeader)
	p.encoder = create[connect.Converter](p, s.Encoder, connect.RoleHeader)
	for _, step := range s.Steps {
		p.stages = append(p.stages, stage{
			create[connect.Transform](p, &step.Transform, ""), create[connect.Predicate](p, step.Predicate, ""), step.Negate,
		})
	}
	return p
}

func (p *pipeline) trace(ctx context.Context, in *input) trace {
	if p.err != nil {
		return trace{{refused, p.err.Error()}}
	}
	var states trace
	defer p.reclaim()
	if err := p.run(ctx, p.record(in), func(text string) { states = append(states, state{Text: text}) }); err != nil {
		states = append(states, state{failed, err.Error()})
	}
	return states
}

func (p *pipeline) run(ctx context.Context, record *connect.Record, reached func(text string)) error {
	// Describing a copy leaves the record undecoded, as the worker hands it to a transform.
	text, err := describeRecord(ctx, *record)
	if err != nil {
		return err
	}
	reached(text)
	for _, s := range p.stages {
		keep, err := s.apply(ctx, record)
		after, decodeErr := describeRecord(ctx, *record)
		switch {
		case err != nil && after != text:
			reached("changed by a transform that failed: " + after)
			return nil
		case err != nil || decodeErr != nil:
			return errors.Join(err, decodeErr)
		case !keep:
			reached(dropped)
			return nil
		}
		text = after
		reached(text)
	}
	if p.encoder == nil {
		return nil
	}
	schema, value, _ := record.Value.Decode(ctx)
	switch encoded, err := p.encoder.Encode(ctx, record.Topic, schema, value); {
	case err != nil:
		return err
	case encoded == nil:
		reached("null")
	default:
		reached(hex.EncodeToString(encoded))
	}
	return nil
}

func (s stage) apply(ctx context.Context, record *connect.Record) (keep bool, err error) {
	if s.predicate != nil {
		if holds, err := s.predicate.Test(ctx, record); err != nil || holds == s.negate {
			return true, err
		}
	}
	return s.transform.Apply(ctx, record)
}

func (p *pipeline) record(in *input) *connect.Record {
	deferred := func(c connect.Converter, role connect.Role, raw []byte) connect.Data {
		raw = slices.Clone(raw)
		p.lent = append(p.lent, raw)
		return (&connect.Decoder{Converter: c, Role: role, Topic: in.Topic}).Defer(raw)
	}
	record := &connect.Record{
		Topic: in.Topic, Partition: in.Partition, HasPartition: true,
		Key: deferred(p.key, connect.RoleKey, in.Key), Value: deferred(p.value, connect.RoleValue, in.Value),
		Origin: connect.Origin{TopicPartition: &connect.TopicPartition{Topic: in.Topic, Partition: in.Partition}, Offset: in.Offset},
	}
	if p.source {
		record.Origin = connect.Origin{}
	}
	if in.Timestamp != nil {
		record.Timestamp = time.UnixMilli(*in.Timestamp)
	}
	for _, h := range in.Headers {
		record.Headers = append(record.Headers, connect.Header{Key: h.Key, Value: deferred(p.header, connect.RoleHeader, h.Value)})
	}
	return record
}
