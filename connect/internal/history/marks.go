package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// marksPerSheet keeps a sheet within one record, whatever its checkpoints hold.
const marksPerSheet = 64

// Mark is what is known of one partition. Each offset in it is an exclusive end.
type Mark struct {
	// Offset and Checkpoint are a copy of the committed position, or of the one before.
	Offset     int64  `json:"offset"`
	Checkpoint string `json:"checkpoint,omitempty"`
	// Cleared says that a user has removed the position, and so it is not to be restored.
	Cleared bool `json:"cleared,omitempty"`
	// Ahead says that a user has set Offset beyond all that was read, and that no session has begun there yet.
	Ahead bool `json:"ahead,omitempty"`
	// Epoch is the last leader epoch under which records were read.
	Epoch *int32 `json:"epoch,omitempty"`

	// Delivered is the highest offset that was ever committed, and Sent ends the records that were given to the plugin.
	Delivered int64 `json:"delivered,omitempty"`
	Sent      int64 `json:"sent,omitempty"`
	// Inherited ends the records that a worker without a history may have had.
	Inherited int64 `json:"inherited,omitempty"`
	// Manner is how the last session's config stored records, and Unlike ends those that were sent in another.
	Manner string `json:"manner,omitempty"`
	Unlike int64  `json:"unlike,omitempty"`
	// FirstPass numbers the first reading of the partition, and Setbacks end those that are over. See [Mark.Pass].
	FirstPass int32     `json:"first_pass,omitempty"`
	Setbacks  []Setback `json:"setbacks,omitempty"`
	// Places are the latest where a reconciling sink has written records that were in doubt.
	Places []string `json:"places,omitempty"`
	// Unswept is the first offset that was in doubt when a user erased the checkpoint.
	Unswept *int64 `json:"unswept,omitempty"`
	// Open says that a session has the partition, or ended without a word. Any record may then have been sent.
	Open bool `json:"open,omitempty"`
	// Awaits is a revision of the topic's lineage that asks for a plan. The session has seen it, and reads nothing until there is one.
	Awaits int `json:"awaits,omitempty"`
	// Foreign says that a worker which keeps no history, such as Java's, may have sent records beyond Sent.
	Foreign bool `json:"foreign,omitempty"`

	// Selection is the session's, and is stored by itself. It is nil unless only some records are to be delivered again.
	Selection *Selection `json:"-"`
}

// Past returns what the mark says of a record, once it accounts for all earlier sessions.
func (m *Mark) Past(offset int64) connect.Past {
	switch selected := m.Selection.covers(offset); {
	case selected && m.Selection.isDamaged(offset):
		return connect.Damaged
	case selected && m.Selection.Kind == Redeliver:
		return connect.InDoubt
	case offset < m.Delivered:
		return connect.Delivered
	case offset < m.Inherited:
		return connect.Inherited
	case offset < m.Sent:
		return connect.InDoubt
	}
	return connect.Unsent
}

// IsAhead reports whether an offset that a user has set lies beyond all that was read.
func (m *Mark) IsAhead(offset int64) bool {
	return offset > max(m.Delivered, m.Sent) && (m.Ahead || offset != m.Offset)
}

// Truncate forgets the records from an offset on.
func (m *Mark) Truncate(end int64) {
	m.Delivered, m.Sent, m.Inherited = min(m.Delivered, end), min(m.Sent, end), min(m.Inherited, end)
	m.Unlike = min(m.Unlike, end)
}

// SetManner notes how records are stored from now on.
func (m *Mark) SetManner(manner string) {
	if m.Manner != "" && m.Manner != manner {
		m.Unlike = max(m.Unlike, m.Delivered, m.Sent)
	}
	m.Manner = manner
}

// stamp orders sessions. Generations alone would not, since they start again when a group expires.
type stamp struct {
	Serial     int64 `json:"serial"`
	Generation int32 `json:"generation"`
	// Read is when it read the history, in Unix milliseconds. Under the consumer protocol, a static member's
	// successor has the same generation. It begins a worker's session timeout later, so clocks can tell them apart.
	Read int64 `json:"read"`
}

func (s stamp) compare(other stamp) int {
	return cmp.Or(cmp.Compare(s.Serial, other.Serial), cmp.Compare(s.Generation, other.Generation), cmp.Compare(s.Read, other.Read))
}

// sheet is one session's marks of some partitions of one topic. A book has the latest first.
type sheet struct {
	key store.HistoryKey
	stamp
	TopicID string         `json:"topic_id"`
	Marks   map[int32]Mark `json:"marks"`
}

// slot is a partition of one incarnation of a topic.
type slot struct {
	kafka.PartitionName
	topicID string
}

func slotOf(p *connect.TopicPartition) slot { return slot{kafka.NameOf(p), TopicID(p.TopicID)} }

func (s *sheet) slot(partition int32) slot {
	return slot{kafka.PartitionName{Topic: s.key.Topic, Partition: partition}, s.TopicID}
}

func (s *sheet) entry() store.HistoryEntry {
	value, _ := json.Marshal(s)
	return store.HistoryEntry{HistoryKey: s.key, Value: value}
}

// marks returns the latest of each slot.
func (b *Book) marks() map[slot]Mark {
	if b.latest == nil {
		b.latest = make(map[slot]Mark)
		for _, s := range slices.Backward(b.sheets) {
			for partition, mark := range s.Marks {
				b.latest[s.slot(partition)] = mark
			}
		}
	}
	return b.latest
}

// Mark returns a partition's, if it has one.
func (b *Book) Mark(p *connect.TopicPartition) (Mark, bool) {
	mark, found := b.marks()[slotOf(p)]
	return mark, found
}

// Marks is one session's. It is safe for concurrent use.
type Marks struct {
	archive *Archive

	mu      sync.Mutex
	sheets  map[kafka.PartitionName]*sheet
	unsaved map[*sheet]bool
	// garbage holds the sheets to delete once these are stored.
	garbage []store.HistoryEntry
}

// Take returns a session's marks, which replace the book's once they are saved. The caller must
// first make sure that its generation still stands, or it could outrank its successor.
func (b *Book) Take(generation int32, marks map[*connect.TopicPartition]Mark) *Marks {
	m := &Marks{archive: b.archive, sheets: make(map[kafka.PartitionName]*sheet), unsaved: make(map[*sheet]bool)}
	own := stamp{1, generation, b.read.UnixMilli()}
	if len(b.sheets) > 0 {
		own.Serial = b.sheets[0].Serial + 1
	}
	covered := make(map[slot]bool)
	var s *sheet
	for _, p := range slices.SortedFunc(maps.Keys(marks), partition.Compare) {
		if s == nil || s.key.Topic != p.Topic || len(s.Marks) == marksPerSheet {
			id := fmt.Sprintf("%d.%d.%d.%d", own.Serial, generation, own.Read, p.Partition)
			s = &sheet{key: b.key(kindMarks, p.Topic, id), stamp: own, TopicID: TopicID(p.TopicID), Marks: make(map[int32]Mark)}
		}
		s.Marks[p.Partition], m.sheets[kafka.NameOf(p)], m.unsaved[s], covered[slotOf(p)] = marks[p], s, true, true
	}

	for _, old := range b.sheets {
		needed := false
		for partition := range old.Marks {
			needed = needed || !covered[old.slot(partition)]
			covered[old.slot(partition)] = true
		}
		if !needed || b.spent[old.key] {
			m.garbage = append(m.garbage, store.HistoryEntry{HistoryKey: old.key})
		}
	}
	return m
}

// Of returns a partition's mark.
func (m *Marks) Of(p *connect.TopicPartition) Mark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sheets[kafka.NameOf(p)].Marks[p.Partition]
}

// Change changes a partition's mark, in memory.
func (m *Marks) Change(p *connect.TopicPartition, change func(*Mark)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.sheets[kafka.NameOf(p)]
	mark := s.Marks[p.Partition]
	change(&mark)
	s.Marks[p.Partition], m.unsaved[s] = mark, true
}

// Save stores what has changed.
func (m *Marks) Save(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var entries []store.HistoryEntry
	for s := range m.unsaved {
		entries = append(entries, s.entry())
	}
	if err := m.archive.store.Write(ctx, append(entries, m.garbage...)...); err != nil {
		return fmt.Errorf("write to the sinks' history: %w", err)
	}
	clear(m.unsaved)
	m.garbage = nil
	return nil
}
