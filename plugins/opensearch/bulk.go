package opensearch

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/lockstep/lockstep/connect"
)

// bulk is the working memory of one Write.
type bulk struct {
	// body is NDJSON: each item's action line, and its document if it has one.
	body  []byte
	items []item
	// outcomes has an entry for each record of the batch.
	outcomes []outcome
	// holdsLease is nil if the bulk may be sent at any time.
	holdsLease func() bool

	screened bool
	// encoding is the position of the record at hand.
	encoding int
	// underOtherID holds the records that replace a document which has their other ID.
	underOtherID map[int]bool
	// ends holds the end offsets that conflicts have been held against.
	ends      map[*connect.TopicPartition]int64
	positions positionIDs

	// gaps holds the places in documents that await an earlier value, in the order of the items.
	gaps []gap
	// truncations holds the positions of such records.
	truncations []int

	reply   bytes.Buffer
	scratch []byte
	encoder encoder
	finder  finder
}

// item is one action of a bulk. Skipped and refused records have none.
type item struct {
	record int
	// start and end bound its lines in the body.
	start, end int
	target     *target
	deletes    bool
}

// outcome is what has become of a record. The zero outcome is success.
type outcome struct {
	verdict verdict
	err     error
}

func (o outcome) isDueAgain() bool { return o.verdict == handedBack && connect.IsPassing(o.err) }

type verdict uint8

const (
	settled verdict = iota
	// handedBack leaves the error to the runtime, because it is temporary or comes from the converter.
	handedBack
	// invalid is a record that cannot be turned into a document.
	invalid
	// malformed is a document that OpenSearch cannot take.
	malformed
	// conflicting is a write that met the same or a higher version.
	conflicting
	// replayed is a record that was stored before, or one that may have been and whose key has a later record stored.
	replayed
	// overtaken is a record that comes for the first time, and after a newer one of its key.
	overtaken
	// stranded is a record whose key has its document in an alias's earlier index, which takes no writes.
	stranded
)

// One huge record must not keep its memory in the pool.
const maxPooledBody = 16 << 20

var bulks = sync.Pool{New: func() any { return new(bulk) }}

func newBulk(records int) *bulk {
	b := bulks.Get().(*bulk)
	b.body, b.items = b.body[:0], slices.Grow(b.items[:0], records)
	b.outcomes = slices.Grow(b.outcomes[:0], records)[:records]
	return b
}

// makeRoom grows a body that is nearly full for all the records that are left, judging by
// those that are done. Garbage collections empty the pool, and a body that grows by itself allocates five times its size.
func (b *bulk) makeRoom(done, left int) {
	if (cap(b.body)-len(b.body))*done < 2*len(b.body) {
		expected := len(b.body) / done * left
		b.body = slices.Grow(b.body, min(expected+expected/8, maxPooledBody/4))
	}
}

func (b *bulk) release() {
	clear(b.outcomes)
	b.holdsLease, b.underOtherID, b.ends, b.positions.partition = nil, nil, nil, nil
	b.screened, b.encoder = false, encoder{out: b.encoder.out}
	b.gaps, b.truncations = nil, nil
	if cap(b.body) <= maxPooledBody {
		bulks.Put(b)
	}
}

// lines returns the body of a request for a run of b's items.
func (b *bulk) lines(items []item) []byte { return b.body[items[0].start:items[len(items)-1].end] }

// byVerb is an action line, or an item of a reply. Only one of its members is there.
type byVerb[T comparable] struct {
	Index  T `json:"index"`
	Create T `json:"create"`
	Update T `json:"update"`
	Delete T `json:"delete"`
}

func (v byVerb[T]) details() T { return cmp.Or(v.Index, v.Create, v.Update, v.Delete) }

func (b *bulk) actionOf(it item) []byte {
	action, _, _ := bytes.Cut(b.body[it.start:it.end], []byte("\n"))
	return action
}

func (b *bulk) addressOf(it item) address {
	var action byVerb[address]
	_ = unmarshal(b.actionOf(it), &action) // appendAction wrote it.
	return action.details()
}

// documentOf returns nil for a delete.
func (b *bulk) documentOf(it item) []byte {
	if it.deletes {
		return nil
	}
	start, end := b.documentBounds(it)
	return b.body[start:end]
}

func (b *bulk) documentBounds(it item) (start, end int) {
	start = it.start + len(b.actionOf(it)) + 1
	if it.target.upserts {
		return start + len(upsertOpening), it.end - len(upsertClosing)
	}
	return start, it.end - 1
}
