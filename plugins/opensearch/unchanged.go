package opensearch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
)

// Debezium sends a placeholder for a large column that an update left alone. The encoder leaves a
// gap for it, which is filled here with the value from the key's previous document, byte for byte.
//
// A partition's batches are written one at a time, so that document is the stored one, or that of an
// earlier record of the batch. The record is then written whole and with its own version like any
// other, and so can be repeated as safely.

// gap is a place in a document where the gapFiller stands in for an earlier value.
type gap struct {
	// record is a position in the batch, and offset one in that record's document.
	record, offset int
	path           []string
}

const gapFiller = "null"

// row names a key's document.
type row struct {
	index, id string
}

// rowState is a key's document as the records so far leave it.
type rowState struct {
	// layers is empty if there is no document. Under upserts, later ones lie over earlier ones.
	layers [][]byte
	// version is that of the last write, if writes have any.
	version int64
	// isStored says that no record of the batch has changed it yet.
	isStored bool
}

// newerDocumentError is a conflict that has been seen without a write. It holds the document's version.
type newerDocumentError int64

func (e newerDocumentError) Error() string {
	return fmt.Sprintf("its key's document has the higher version %d", int64(e))
}

// gapFilling is the work on one bulk.
type gapFilling struct {
	*task
	bulk  *bulk
	batch *connect.Batch
	// items holds each record's item, if it has one.
	items map[int]item
	// rows holds those that matter: of records with gaps, and of keys that are changed.
	rows map[row]*rowState
}

// keepUnchanged fills the bulk's gaps, and takes out the items for which it cannot.
func (t *task) keepUnchanged(ctx context.Context, b *bulk, batch *connect.Batch) error {
	t.departures.forgetBehind(batch.Ranges)
	if len(b.gaps) == 0 && !t.hasKeyChange(batch) {
		return nil
	}
	f := &gapFilling{task: t, bulk: b, batch: batch, items: make(map[int]item, len(b.items)), rows: make(map[row]*rowState)}
	for _, it := range b.items {
		f.items[it.record] = it
	}
	gaps := make(map[int][]gap)
	for _, g := range b.gaps {
		gaps[g.record] = append(gaps[g.record], g)
	}
	if err := f.fetchRows(ctx, gaps); err != nil {
		return err
	}

	body, items := make([]byte, 0, len(b.body)), make([]item, 0, len(b.items))
	// A record that cannot be read just now may be of any key.
	blocked := slices.IndexFunc(b.outcomes, outcome.isDueAgain)
	for i := range batch.Records {
		it, hasItem := f.items[i]
		document := f.documentAt(i)
		if hasItem && len(gaps[i]) > 0 && blocked >= 0 && blocked < i {
			b.outcomes[i] = outcome{handedBack, errMustFollow}
			continue
		}
		document, err := f.follow(ctx, i, document, gaps[i])
		if err != nil {
			return err
		}
		if hasItem && b.outcomes[i].verdict == settled {
			start := len(body)
			body = b.appendWithDocument(body, it, document)
			it.start, it.end = start, len(body)
			items = append(items, it)
		}
	}
	b.body, b.items = body, items
	return nil
}

// appendWithDocument appends an item's lines, with another document in them.
func (b *bulk) appendWithDocument(dst []byte, it item, document []byte) []byte {
	if it.deletes {
		return append(dst, b.body[it.start:it.end]...)
	}
	start, end := b.documentBounds(it)
	return append(append(append(dst, b.body[it.start:start]...), document...), b.body[end:it.end]...)
}

func (f *gapFilling) documentAt(i int) []byte {
	if it, hasItem := f.items[i]; hasItem {
		return f.bulk.documentOf(it)
	}
	return nil
}

// addressAt returns where a record's document is, also if the record has no item.
func (f *gapFilling) addressAt(ctx context.Context, i int) (*target, address, bool) {
	record := &f.batch.Records[i]
	to := f.targets.of(record)
	if it, hasItem := f.items[i]; hasItem {
		return to, f.bulk.addressOf(it), to.placeholder != nil
	}
	if to.placeholder == nil || to.invalid != nil {
		return to, address{}, false
	}
	id, failure := f.bulk.keyText(ctx, record, "a document ID", errNullKey)
	at := address{ID: strings.Clone(id)}
	if f.config.routing.by == routeByKey {
		at.Routing = at.ID
	}
	return to, at, failure.verdict == settled && id != "" && len(id) <= maxIDBytes
}

// fetchRows reads the stored documents. Those of later records may be among them, after a retry or in a replay.
func (f *gapFilling) fetchRows(ctx context.Context, gaps map[int][]gap) error {
	wanted := make(map[*target][]address)
	for i := range f.batch.Records {
		if len(gaps[i]) == 0 && lastHeader(&f.batch.Records[i], newKeyHeader) == nil {
			continue
		}
		if to, at, ok := f.addressAt(ctx, i); ok && f.rows[row{to.name, at.ID}] == nil {
			f.rows[row{to.name, at.ID}], wanted[to] = &rowState{version: -1}, append(wanted[to], at)
		}
	}
	if !f.config.readsOwnWrites() {
		return nil
	}
	for to, addresses := range wanted {
		indexes, err := f.indexesOf(ctx, to)
		if err != nil {
			return err
		}
		found, err := f.fetchEach(ctx, to, addresses, f.getFrom(cmp.Or(indexes.written(), to.index)))
		if answered(err, (*serverError).forbidsRequest) && len(gaps) > 0 {
			return fmt.Errorf("to keep a column that an update left alone, the task has to read its document; allow that: %w", err)
		} else if err != nil && !answered(err, (*serverError).forbidsRequest) {
			return err
		}
		for id, hits := range found {
			f.rows[row{to.name, id}] = &rowState{layers: [][]byte{hits[0].Content}, version: hits[0].Version, isStored: true}
		}
	}
	return nil
}

// follow returns the document of the record at a position without gaps, or gives the record
// an outcome. Either way it brings the rows up to date.
func (f *gapFilling) follow(ctx context.Context, i int, document []byte, gaps []gap) (_ []byte, err error) {
	record, result := &f.batch.Records[i], &f.bulk.outcomes[i]
	if record.Truncation {
		f.truncateRows(record)
		return nil, nil
	}
	to, at, ok := f.addressAt(ctx, i)
	state := f.rows[row{to.name, at.ID}]
	if !ok || state == nil {
		return document, nil
	}
	version := state.version + 1
	if to.versions != versionNone {
		version, _ = f.versionOf(ctx, to, record) // A record without one has been refused.
	}
	f.departures.note(record, row{to.name, at.ID}, state, version)

	switch {
	case len(gaps) == 0:
	case version < state.version && to.versions == versionHeader:
		*result = outcome{overtaken, newerDocumentError(state.version)}
	case version < state.version:
		*result = outcome{conflicting, newerDocumentError(state.version)}
	default:
		var lacking []string
		if document, lacking = f.filled(to, document, gaps, f.earlierLayers(ctx, to, record, state, version)); lacking != nil {
			if *result, err = f.withoutEarlierValue(ctx, i, to, at.ID, lacking); err != nil {
				return nil, err
			}
		}
	}

	it, hasItem := f.items[i]
	switch {
	case version <= state.version, !hasItem && result.verdict == settled:
	case result.verdict != settled || it.deletes:
		// It is unknown what a refused record would have changed, so no earlier value may be used after it.
		*state = rowState{version: version}
	case to.upserts:
		*state = rowState{layers: append(slices.Clip(state.layers), document), version: version}
	default:
		*state = rowState{layers: [][]byte{document}, version: version}
	}
	return document, nil
}

func (f *gapFilling) truncateRows(truncation *connect.Record) {
	index, rank := f.targets.of(truncation).name, int64(truncation.Origin.Rank())
	for r, state := range f.rows {
		if r.index == index && state.version < rank {
			*state = rowState{version: rank}
		}
	}
}

// earlierLayers returns the document that a record's row had before it.
func (f *gapFilling) earlierLayers(ctx context.Context, to *target, record *connect.Record, state *rowState, version int64) [][]byte {
	oldKey := lastHeader(record, oldKeyHeader)
	switch {
	case !f.config.readsOwnWrites():
		return nil
	case oldKey == nil:
		return state.layers
	}
	if layers := f.departures.find(ctx, to, record, oldKey); layers != nil {
		return layers
	}
	// Any other document of the new key is that of another row.
	if state.isStored && (version == state.version || to.versions == versionNone && record.Origin.Past != connect.Unsent) {
		return state.layers
	}
	return nil
}

// filled returns the document with earlier values in its gaps, or the path of one that has none.
func (f *gapFilling) filled(to *target, document []byte, gaps []gap, layers [][]byte) (whole []byte, lacking []string) {
	done := 0
	for _, g := range gaps {
		var value jsontext.Value
		for i := len(layers) - 1; i >= 0 && value == nil; i-- {
			value = f.bulk.finder.find(layers[i], g.path)
		}
		// A column that is stored apart is never null. And a worker that did not know the placeholder may have stored it.
		if value == nil || value.Kind() == 'n' || isStoredPlaceholder(to.placeholder, value) {
			return nil, g.path
		}
		// Only the blanks go, since the document has to stay on one line.
		if value = value.Clone(); value.Compact(lenientJSON) != nil {
			return nil, g.path
		}
		whole, done = append(append(whole, document[done:g.offset]...), value...), g.offset+len(gapFiller)
	}
	return append(whole, document[done:]...), nil
}

func isStoredPlaceholder(p *changedata.Placeholder, value jsontext.Value) bool {
	var tree any
	return p.MayBeIn(value) && unmarshal(value, &tree) == nil && p.Is(valueOfTree(tree))
}

// valueOfTree is exact only for what a placeholder is made of.
func valueOfTree(tree any) connect.Value {
	switch tree := tree.(type) {
	case string:
		return connect.StringValue(tree)
	case float64:
		return connect.Int64Value(int64(tree))
	case []any:
		elems := make([]connect.Value, len(tree))
		for i, elem := range tree {
			elems[i] = valueOfTree(elem)
		}
		return connect.ArrayValue(elems...)
	case map[string]any:
		var entries []connect.Entry
		for name, member := range tree {
			entries = append(entries, connect.Entry{Key: connect.StringValue(name), Value: valueOfTree(member)})
		}
		return connect.MapValue(entries...)
	default:
		return connect.Value{}
	}
}

// withoutEarlierValue refuses a record, unless its document is gone because a later record has removed it.
func (f *gapFilling) withoutEarlierValue(ctx context.Context, i int, to *target, id string, path []string) (outcome, error) {
	record := &f.batch.Records[i]
	if f.isDeletedLater(i, to, id) {
		return outcome{verdict: overtaken}, nil
	}
	if record.Origin.Past != connect.Unsent && f.config.readsOwnWrites() {
		switch removed, err := f.isRemovedLater(ctx, f.bulk, f.batch, record.Origin, fingerprintFor(to, id)); {
		case err != nil:
			return outcome{}, fmt.Errorf("look for a later delete of the key at %v: %w", record.Origin, err)
		case removed:
			return outcome{verdict: replayed}, nil
		}
	}
	if !f.batch.HoldsLease() {
		return outcome{}, errMaybeReplaced
	}
	// Dropping the record would leave the document outdated for good, so none of this sink's own policies drops it.
	return outcome{handedBack, inField(path, changedata.ErrUnavailable)}, nil
}

// isDeletedLater looks within the batch, where an earlier attempt may have stored the delete and not the record.
func (f *gapFilling) isDeletedLater(i int, to *target, id string) bool {
	return slices.ContainsFunc(f.bulk.items, func(it item) bool {
		return it.deletes && it.record > i && it.target == to && f.bulk.addressOf(it).ID == id
	})
}
