package opensearch

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/connect"
)

var errUnscreened = errors.New("the batch has to be screened first")

// fill encodes a batch. Few batches need screening, so it starts only when the encoder finds a record that needs it.
func (t *task) fill(ctx context.Context, b *bulk, batch *connect.Batch) error {
	if err := t.encode(ctx, b, batch); !errors.Is(err, errUnscreened) {
		return err
	}
	clear(b.outcomes)
	b.body, b.items, b.screened = b.body[:0], b.items[:0], true
	b.gaps, b.truncations = nil, nil
	if err := t.screen(ctx, b, batch); err != nil {
		return err
	}
	return t.encode(ctx, b, batch)
}

// screen settles the records whose writes would do harm without causing a version conflict.
func (t *task) screen(ctx context.Context, b *bulk, batch *connect.Batch) error {
	aliases := make(map[*target]aliasIndexes)
	for _, l := range t.lots(batch) {
		if err := t.checkSharing(ctx, l.target); err != nil {
			return err
		}
		if !l.target.screens(connect.InDoubt) {
			continue
		}
		var err error
		indexes, listed := aliases[l.target]
		if !listed {
			indexes, err = t.indexesOf(ctx, l.target)
			aliases[l.target] = indexes
		}
		switch {
		case err != nil:
		case l.target.ids == idPosition:
			err = t.screenPositions(ctx, b, batch, l, indexes)
		case indexes.rolledOver():
			err = t.screenKeys(ctx, b, batch, l, indexes)
		}
		if err = t.unlessWaived(err); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) screens(past connect.Past) bool {
	if t.ids == idPosition {
		return past != connect.Unsent && (t.renamed || !t.plain.Load())
	}
	return t.versions != versionNone && (!t.plain.Load() || t.versions == versionRank && !t.unshared.Load())
}

// unlessWaived skips a search that the user has no permission for, if the connector is at least once.
func (t *task) unlessWaived(err error) error {
	switch {
	case !answered(err, (*serverError).forbidsRequest):
		return err
	case t.env.Guarantee != connect.ExactlyOnce:
		return nil
	default:
		return mayNotRead(err)
	}
}

func mayNotRead(err error) error {
	return fmt.Errorf("to store no record twice, the task has to read what is there; allow that, or set delivery.guarantee=at_least_once: %w", err)
}

// screenPositions passes over the records that are stored under another ID, or in an alias's earlier index.
func (t *task) screenPositions(ctx context.Context, b *bulk, batch *connect.Batch, l *lot, indexes aliasIndexes) error {
	to := l.target
	var topics []string
	if indexes.rolledOver() {
		topics = append(topics, to.idTopic)
	}
	if to.renamed {
		topics = append(topics, to.otherIDTopic())
	}
	copies, err := t.findEarlierCopies(ctx, batch, l, topics)
	for _, c := range copies {
		writable, overwritten := !indexes.rolledOver() || indexes[c.Index], c.idTopic == to.idTopic
		switch {
		case writable && overwritten:
		case c.proven:
			b.outcomes[c.record] = outcome{verdict: replayed}
		case writable && c.unrivalled && batch.Records[c.record].Origin.Past >= connect.Delivered:
			// The offsets were rewound in order to write it anew.
			if b.underOtherID == nil {
				b.underOtherID = make(map[int]bool)
			}
			b.underOtherID[c.record] = true
		}
	}
	return err
}

// leftBehindError is a key whose document is in an index that its alias does not write to.
type leftBehindError struct {
	index   string
	version int64
}

func (e *leftBehindError) Error() string {
	return fmt.Sprintf("its key's document is in %s, with version %d, and the alias has rolled over", e.index, e.version)
}

// screenKeys keeps a key from getting a second document after a rollover.
func (t *task) screenKeys(ctx context.Context, b *bulk, batch *connect.Batch, l *lot, indexes aliasIndexes) error {
	to := l.target
	ids, wanted := make(map[int]string), make([]address, 0, len(l.records))
	for _, i := range l.records {
		if id, writes := t.keyOf(ctx, b, to, &batch.Records[i]); writes {
			ids[i], wanted = id, append(wanted, address{ID: id})
		}
	}
	// An earlier index takes no more writes, so one refresh for each rollover will do.
	if current := indexes.written(); to.refreshedFor.Load() != current {
		if err := t.refreshIfAllowed(ctx, to); err != nil {
			return err
		}
		to.refreshedFor.Store(current)
		to.prolonged.Store(nil)
	}
	found, err := t.fetchEach(ctx, to, wanted, t.searchIDs)
	if err == nil && len(found) > 0 {
		_, err = t.fieldsOf(ctx, to)
	}
	for i, id := range ids {
		for _, h := range found[id] {
			if !indexes[h.Index] && b.outcomes[i].verdict != stranded {
				b.outcomes[i] = t.judgeLeftBehind(ctx, to, &batch.Records[i], &h)
			}
		}
	}
	return err
}

func (t *task) judgeLeftBehind(ctx context.Context, to *target, record *connect.Record, h *hit) outcome {
	own, failure := t.versionOf(ctx, to, record)
	err := &leftBehindError{h.Index, h.Version}
	switch {
	case failure.verdict != settled:
		return failure
	case h.Version < own:
		return outcome{stranded, err}
	case to.versions == versionHeader:
		return outcome{overtaken, err}
	case h.Version > own:
		return outcome{conflicting, err}
	case record.Origin.Past >= connect.Delivered || h.covers(t.documentOf(ctx, to, record)):
		return outcome{replayed, err}
	default:
		return outcome{stranded, err}
	}
}

func (a aliasIndexes) written() string {
	for name, written := range a {
		if written {
			return name
		}
	}
	return ""
}
