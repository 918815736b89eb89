package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// enter takes a record through the converters, the transforms and the plugin, and into the ledger.
func (a *audit) enter(ctx context.Context, at position, raw *kafka.Record) error {
	p := a.partitions[at.partition]
	var x connect.Expectation
	var record connect.Record
	var kept bool
	err := a.persist(ctx, "read a record", func() (err error) {
		record, x = a.rehearsal.Read(p.TopicPartition, raw), connect.Expectation{}
		if kept, x.Refusal = a.rehearsal.Transform(ctx, &record); kept {
			x, err = a.auditor.Expect(ctx, &record)
		}
		if err == nil && blamesNoRecord(x.Refusal) {
			return x.Refusal
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("offset %d: %w", raw.Offset, err)
	}

	a.report.Records++
	key, doubt := a.keyText(ctx, &record.Key, raw.Key), a.doubtAbout(p, raw, &x)
	if doubt == certain && x.Effect == connect.EffectNone {
		if doubt = passedOver; !kept {
			doubt = filtered
		}
	}
	if doubt == inFlight && raw.Offset < p.covered && !a.isTooOld(raw) {
		a.report.Backlog++
	}
	// Whether such a dead letter's record was delivered after all shows beside its row.
	if doubt != certain && (doubt != deadLettered || x.Refusal != nil || x.Effect == connect.EffectNone || x.Effect == connect.EffectTruncate) {
		example := Example{Position: a.locate(at), Key: key}
		if x.Refusal != nil {
			example.Detail = a.report.quote(x.Refusal.Error(), 2*maxKeyBytes)
		}
		a.report.skip(doubt, 1, example)
	}
	at.step, at.kafkaKey = p.stepOf(raw), kafkaKeyOf(p.Topic, raw)
	if x.Effect == connect.EffectNone && a.definition.Strategy.Keyed {
		return a.addUnplaced(at, raw, x.Refusal != nil, doubt)
	} else if x.Effect == connect.EffectNone {
		return nil
	}
	if x.Identity == "" && x.Effect != connect.EffectAppend && !a.rawKeys {
		if schema, value, err := record.Key.Decode(ctx); err == nil && !value.IsNull() {
			x.Identity = string(spellKey(schema, value))
		}
	}
	return a.addRecord(at, key, &x, doubt)
}

func (a *audit) doubtAbout(p *partition, raw *kafka.Record, x *connect.Expectation) reason {
	switch {
	case raw.Offset >= p.committed:
		return inFlight
	case a.isTooOld(raw):
		return tooOld
	case x.Refusal == nil && x.Effect == connect.EffectNone:
		return certain // Today's config means to drop it.
	case a.deadLetters.has(p.TopicPartition, raw):
		return deadLettered
	case x.Refusal == nil:
		return certain
	case a.wasSkipped(p, raw.Offset):
		return skipped
	case a.definition.Errors.Tolerance == catalog.TolerateAll && !a.deadLetters.complete:
		return refused
	default:
		return unreadable
	}
}

func (a *audit) isTooOld(raw *kafka.Record) bool {
	return !a.Since.IsZero() && raw.Timestamp < a.Since.UnixMilli()
}

// blamesNoRecord reports whether a converter's or a transform's error is one that any record would get.
func blamesNoRecord(err error) bool {
	return connect.IsPassing(err) || errors.Is(err, connect.ErrMisconfigured)
}

// keyText returns a key for an example: decoded if it can be, though the connector may never need that.
func (a *audit) keyText(ctx context.Context, key *connect.Data, raw []byte) string {
	if !a.rawKeys {
		schema, value, err := key.Decode(ctx)
		switch a.rawKeys = blamesNoRecord(err); {
		case err != nil || value.IsNull():
		case value.Type() == connect.TypeString:
			return a.report.quote(value.Text(), maxKeyBytes)
		default:
			if text, err := connect.AppendJSON(nil, schema, value, connect.JSONFormat{}); err == nil {
				raw = text
			}
		}
	}
	return a.report.quote(string(raw), maxKeyBytes)
}
