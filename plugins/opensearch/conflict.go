package opensearch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
)

// The reason opens with the document's ID, which could imitate the rest; hence the anchor.
var storedVersionPattern = regexp.MustCompile(`current version \[(\d+)\] is higher (?:or equal to|than) the one provided \[\d+\]$`)

// storedRank returns the version that a conflicting write met.
func (o outcome) storedRank() (connect.Rank, bool) {
	if o.verdict != conflicting {
		return 0, false
	}
	if left, ok := errors.AsType[*leftBehindError](o.err); ok {
		return connect.Rank(left.version), true
	}
	if newer, ok := errors.AsType[newerDocumentError](o.err); ok {
		return connect.Rank(newer), true
	}
	match := storedVersionPattern.FindStringSubmatch(o.err.Error())
	if match == nil {
		return 0, false
	}
	version, err := strconv.ParseInt(match[1], 10, 64)
	return connect.Rank(version), err == nil
}

// findReplays clears the conflicts that provably lose nothing. Any that remain were caused by another writer.
func (t *task) findReplays(ctx context.Context, b *bulk, batch *connect.Batch) error {
	t.authors.forgetBehind(batch.Ranges, int64(t.config.maxBuffered))
	if n, _ := b.count(conflicting); n == 0 {
		return nil
	}
	streams := t.config.resources.streams()
	// A tie is broken also after a rewind, since today's config may make another document of the record.
	if !streams {
		if err := t.breakTies(ctx, b, batch); err != nil {
			return err
		}
	}
	for i := range b.outcomes {
		if o := &b.outcomes[i]; o.verdict == conflicting && batch.Records[i].Origin.Past == connect.Delivered {
			o.verdict = replayed
		}
	}
	if streams {
		return t.findStreamedReplays(ctx, b, batch)
	}
	clear(b.ends) // Any that are known were read before the replies.
	var outage error
	for i := range b.outcomes {
		o, record := &b.outcomes[i], &batch.Records[i]
		stored, ok := o.storedRank()
		if !ok || stored <= record.Origin.Rank() {
			continue
		}
		proven := false
		if outage == nil {
			proven, outage = t.isSuperseded(ctx, b, batch, record, stored)
		}
		switch {
		case connect.IsPassing(outage):
			*o = outcome{handedBack, outage}
		case outage != nil:
			return fmt.Errorf("tell a replay from a version conflict: %w", outage)
		case proven && record.Origin.Past == connect.Unsent:
			o.verdict = overtaken
		case proven:
			o.verdict = replayed
		case !batch.HoldsLease():
			*o = outcome{handedBack, errMaybeReplaced}
		}
	}
	return nil
}

// findStreamedReplays compares the documents of records that may have been sent. A data stream has no versions to go by.
func (t *task) findStreamedReplays(ctx context.Context, b *bulk, batch *connect.Batch) error {
	doubted := slices.DeleteFunc(slices.Clone(b.items), func(it item) bool {
		return b.outcomes[it.record].verdict != conflicting || batch.Records[it.record].Origin.Past == connect.Unsent
	})
	for _, items := range groupBy(doubted, func(it item) string { return it.target.index }) {
		wanted := make([]address, len(items))
		for i, it := range items {
			wanted[i] = b.addressOf(it)
		}
		found, err := t.lookUp(ctx, items[0].target, wanted)
		if err != nil && !connect.IsPassing(err) && !answered(err, (*serverError).forbidsRequest) {
			return err
		}
		for i, it := range items {
			if connect.IsPassing(err) {
				b.outcomes[it.record] = outcome{handedBack, err}
			} else if slices.ContainsFunc(found[wanted[i].ID], func(h hit) bool { return h.covers(b.documentOf(it)) }) {
				b.outcomes[it.record].verdict = replayed
			}
		}
	}
	return nil
}

var errMaybeReplaced = connect.Retriable(errors.New("the task may have been replaced, and so cannot tell whose version it has met"))

// isSuperseded reports whether a higher version is that of a later record for the same document.
func (t *task) isSuperseded(ctx context.Context, b *bulk, batch *connect.Batch, record *connect.Record, stored connect.Rank) (bool, error) {
	origin := record.Origin
	switch horizon := batch.Horizon(origin); {
	case stored.Era() > origin.Era:
		return stored.Era() <= horizon.LastEra, nil
	case stored.Offset() >= horizon.LostFrom:
		return false, batch.Outrank(ctx, origin) // Kafka can no longer say whose it was, so its own record must win.
	}
	if !t.authors.holds(origin.TopicPartition, stored.Offset()) {
		if end, err := t.endOf(ctx, b, origin.TopicPartition); err != nil || end <= stored.Offset() {
			return false, err
		}
	}
	identify := func(r *connect.Record) (fingerprint, error) { return t.fingerprintOf(ctx, b, r) }
	later, err := t.authors.at(ctx, batch, origin.TopicPartition, stored.Offset(), identify)
	if err != nil {
		return false, err
	}
	if later != notHeld {
		own, err := identify(record)
		return later == own || later == removesAll, err
	}

	// Kafka has no record at the stored offset. Compaction and retention would have removed our earlier record too.
	// So if ours is still there, the stored offset is a transaction marker or an aborted record, and proves nothing.
	held := false
	err = batch.Read(ctx, connect.OffsetRange{TopicPartition: origin.TopicPartition, Start: origin.Offset, End: origin.Offset + 1},
		func(*connect.Record, bool) error { held = true; return nil })
	return !held, err
}

// endOf asks Kafka once per bulk: an end offset read after the replies covers every write that they conflicted with.
func (t *task) endOf(ctx context.Context, b *bulk, p *connect.TopicPartition) (end int64, err error) {
	end, asked := b.ends[p]
	if !asked {
		if end, err = t.env.EndOffset(ctx, p); err != nil {
			return 0, err
		}
		if b.ends == nil {
			b.ends = make(map[*connect.TopicPartition]int64)
		}
		b.ends[p] = end
	}
	return end, nil
}

// tie is a write that found its own version stored. An earlier attempt may have stored it, or a manual edit, which adds one.
type tie struct {
	item
	address
	document []byte
}

// breakTies compares the documents. A write that differs goes out again: to be stored
// if it is in doubt, and else to learn whether a later record has come in between.
func (t *task) breakTies(ctx context.Context, b *bulk, batch *connect.Batch) error {
	again := newBulk(len(b.outcomes))
	defer again.release()
	again.holdsLease = b.holdsLease
	for to, ties := range b.ties(batch) {
		wanted := make([]address, len(ties))
		for i := range ties {
			wanted[i] = ties[i].address
		}
		found, err := t.lookUp(ctx, to, wanted)
		unreadable := answered(err, (*serverError).forbidsRequest)
		if err != nil && !unreadable && !connect.IsPassing(err) {
			return err
		}
		for _, tie := range ties {
			origin := batch.Records[tie.record].Origin
			switch {
			case connect.IsPassing(err):
				b.outcomes[tie.record] = outcome{handedBack, err}
			case !unreadable && tie.tookEffect(found[tie.ID], origin.Rank()):
				b.outcomes[tie.record].verdict = replayed
			default:
				again.repeat(b, tie.item, origin.Past != connect.Unsent)
			}
		}
	}

	return t.sendAgain(ctx, b, again)
}

// sendAgain sends a bulk of repeated items, and gives their outcomes to the bulk that they came from.
func (t *task) sendAgain(ctx context.Context, b, again *bulk) error {
	err := t.client.sendWithin(ctx, again, t.config.bulkBytes)
	if err != nil && !connect.IsPassing(err) {
		return fmt.Errorf("write a bulk again: %w", err)
	}
	for _, it := range again.items {
		if b.outcomes[it.record] = again.outcomes[it.record]; err != nil {
			b.outcomes[it.record] = outcome{handedBack, err}
		}
	}
	return nil
}

func (b *bulk) ties(batch *connect.Batch) map[*target][]tie {
	ties := make(map[*target][]tie)
	for _, it := range b.items {
		if stored, ok := b.outcomes[it.record].storedRank(); ok && stored == batch.Records[it.record].Origin.Rank() {
			ties[it.target] = append(ties[it.target], tie{it, b.addressOf(it), b.documentOf(it)})
		}
	}
	return ties
}

func (t *tie) tookEffect(hits []hit, own connect.Rank) bool {
	if t.deletes || len(hits) != 1 {
		return t.deletes && len(hits) == 0
	}
	return connect.Rank(hits[0].Version) == own && hits[0].is(t.document)
}

// repeat adds another bulk's item, and can have it replace a document of the same version.
func (b *bulk) repeat(from *bulk, it item, replacesEqual bool) {
	lines := from.body[it.start:it.end]
	if replacesEqual {
		// The quotes in an index's name or an ID are escaped, so this is the action's own member.
		lines = bytes.Replace(lines, []byte(externalVersion), []byte(externalOrEqualVersion), 1)
	}
	it.start, b.body = len(b.body), append(b.body, lines...)
	it.end = len(b.body)
	b.items = append(b.items, it)
}
