package sieve

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
)

// digest stands for some names. It is zero for none.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(kind, outer, inner string) digest {
	names := [...]string{kind, outer, inner}
	return digest{maphash.Comparable(seeds[0], names), maphash.Comparable(seeds[1], names)}
}

// change is what a record does to a keyed sink's destination.
type change struct {
	partition         kafka.PartitionName
	offset, timestamp int64
	era               connect.Era
	// version is nil unless it orders the row's records.
	version *int64

	effect connect.Effect
	// place and row are the destination's, and key is the topic and the record's key as Kafka has it.
	place, row, key digest
	// unplaced says that today's config gives the record no row, though an earlier one may have. It is refused, or else dropped.
	unplaced, refused bool
	// partial says that it leaves some of its row as earlier records did.
	partial bool
}

// MayHaveRow reports whether a record that today's config drops counts as one that an earlier config may have stored.
// Without a key nothing says which row is its own, and a config that drops a tombstone means its key to keep a row.
func MayHaveRow(dropped *kafka.Record) bool { return dropped.Key != nil && dropped.Value != nil }

// names returns those by which a later record may know the change's row.
func (c *change) names() (names []digest) {
	for _, name := range []digest{c.row, c.key} {
		if name != (digest{}) {
			names = append(names, name)
		}
	}
	return names
}

// overrules reports whether an earlier change of the same row must not be made after this one.
func (c *change) overrules(earlier *change) bool {
	switch {
	case earlier.effect == connect.EffectAppend && (c.effect == connect.EffectAppend || c.effect == connect.EffectNone):
		return false
	case c.version != nil && earlier.version != nil && *c.version != *earlier.version:
		return *c.version > *earlier.version
	case c.partition == earlier.partition:
		return c.offset > earlier.offset
	case c.partition.Topic == earlier.partition.Topic && c.era != earlier.era:
		return c.era > earlier.era
	}
	return c.timestamp >= earlier.timestamp
}

// describer asks the plugin which row a record goes to, since a transform or a column may make that another than its key's.
type describer struct {
	rehearsal *pipeline.Rehearsal
	// auditor is nil if the plugin has none. Each key is then taken to have one row.
	auditor connect.Auditor
}

func openDescriber(ctx context.Context, d *catalog.Definition, book *history.Book, log *slog.Logger) (*describer, error) {
	rehearsal, err := pipeline.NewRehearsal(d, book, log)
	if err != nil {
		return nil, err
	}
	described := &describer{rehearsal: rehearsal}
	if plugin, ok := d.Connector.(connect.Auditable); ok {
		env := connect.AuditEnv{Guarantee: d.Guarantee, Group: d.Consumer.Group.ID, Log: log, Note: func(string) {}}
		if described.auditor, err = plugin.Audit(ctx, env); err != nil {
			return nil, fmt.Errorf("open the destination: %w", err)
		}
	}
	return described, nil
}

func (d *describer) close(ctx context.Context) {
	if d.auditor != nil {
		_ = d.auditor.Close(ctx) // It has only read.
	}
}

func (d *describer) describe(ctx context.Context, p *connect.TopicPartition, raw *kafka.Record) (c change, err error) {
	record := d.rehearsal.Read(p, raw)
	c = change{partition: kafka.NameOf(p), offset: raw.Offset, timestamp: raw.Timestamp, era: record.Origin.Era}
	c.key = digestOf("key", p.Topic, string(raw.Key))
	var x connect.Expectation
	var kept bool
	switch kept, x.Refusal = d.rehearsal.Transform(ctx, &record); {
	case !kept:
	case d.auditor != nil:
		x, err = d.auditor.Expect(ctx, &record)
	case record.Truncation:
		x.Place, x.Effect = record.Topic, connect.EffectTruncate
	case raw.Key != nil:
		x.Place, x.Effect, x.Key = record.Topic, connect.EffectReplace, string(raw.Key)
	}
	if err == nil && (connect.IsPassing(x.Refusal) || errors.Is(x.Refusal, connect.ErrMisconfigured)) {
		err = x.Refusal // No record is to blame.
	}
	if err != nil {
		return change{}, fmt.Errorf("offset %d: %w", raw.Offset, err)
	}
	if x.Key == connect.ContentKey {
		x.Effect = connect.EffectNone // Its row is its own.
	}
	if c.effect, c.version, c.refused = x.Effect, x.Version, x.Refusal != nil; x.Effect != connect.EffectNone {
		c.place, c.row = digestOf("place", x.Place, ""), digestOf("row", x.Place, x.Key)
	} else {
		c.unplaced = c.refused || x.Key != connect.ContentKey && MayHaveRow(raw)
	}
	c.partial = x.Effect == connect.EffectMerge
	for _, text := range x.Fields {
		c.partial = c.partial || strings.HasPrefix(text, connect.KeptValue)
	}
	return c, nil
}
