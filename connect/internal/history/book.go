package history

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// The kinds of entry. A later release that cannot be read as these takes other names.
const (
	kindLineage    = "lineage1"
	kindMarks      = "marks1"
	kindManifest   = "manifest1"
	kindSelection  = "selection1"
	kindErrand     = "errand1"
	kindErrandStop = "errand-stop1"
)

// ErrOutdated means that a topic ID is one that another has replaced.
var ErrOutdated = errors.New("the topic has been made anew since")

// revisingLanes is how many groups a worker revises at once. Each waits for Kafka several times.
const revisingLanes = 16

// Archive is the history of all groups, as one worker uses it.
type Archive struct {
	store *store.History
	// revising keeps one worker's tasks from losing races to each other. A group always takes the same lane.
	revising [revisingLanes]chan struct{}
}

// NewArchive returns the archive in a store.
func NewArchive(s *store.History) *Archive {
	a := &Archive{store: s}
	for i := range a.revising {
		a.revising[i] = make(chan struct{}, 1)
	}
	return a
}

// Topic returns the name of the topic that holds the history, or "" for a file.
func (a *Archive) Topic(ctx context.Context) (string, error) { return a.store.Topic(ctx) }

// Book is one group's history, as of one moment.
type Book struct {
	// Lineages is by topic.
	Lineages map[string]*Lineage

	archive   *Archive
	group     string
	read      time.Time
	revisions map[string]*revisions
	sheets    []sheet
	// pieces is by manifest.
	pieces     map[string][]piece
	selections []*Selection
	// latest is made on demand from the sheets.
	latest map[slot]Mark
	// spent holds the sheets of replaced topics that nobody needs any more.
	spent map[store.HistoryKey]bool
}

// revisions are the entries of one lineage.
type revisions struct {
	number  int
	current store.HistoryEntry
	all     []store.HistoryKey
}

type revision struct {
	Number int `json:"revision"`
	*Lineage
}

// TopicID returns the form in which the history has a topic's ID, which is Kafka's own.
func TopicID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Read returns a group's history.
func (a *Archive) Read(ctx context.Context, group string) (*Book, error) {
	entries, err := a.store.Read(ctx, func(k store.HistoryKey) bool { return k.Group == group })
	if err != nil {
		return nil, err
	}
	return a.parse(group, entries)
}

// Revised returns a channel that is closed when this worker next reads a revision of one of a group's lineages.
func (a *Archive) Revised(group string) <-chan struct{} { return a.store.Written(kindLineage, group) }

func (a *Archive) parse(group string, entries []store.HistoryEntry) (*Book, error) {
	b := &Book{archive: a, group: group, read: time.Now(), Lineages: make(map[string]*Lineage), revisions: make(map[string]*revisions), pieces: make(map[string][]piece)}
	for _, entry := range entries {
		var err error
		switch entry.Kind {
		case kindLineage:
			err = b.addRevision(entry)
		case kindMarks:
			s := sheet{key: entry.HistoryKey}
			err = json.Unmarshal(entry.Value, &s)
			b.sheets = append(b.sheets, s)
		case kindManifest:
			err = b.addPiece(entry)
		case kindSelection:
			err = b.addSelection(entry)
		default:
			err = errors.New("it was written by a later release")
		}
		if err != nil {
			return nil, connect.Lasting(fmt.Errorf("the history of group %s has an entry for topic %s that cannot be read: %w", group, entry.Topic, err))
		}
	}
	slices.SortStableFunc(b.sheets, func(a, b sheet) int { return b.compare(a.stamp) })
	return b, nil
}

func (b *Book) addRevision(entry store.HistoryEntry) error {
	read := revision{Lineage: &Lineage{}}
	if err := json.Unmarshal(entry.Value, &read); err != nil {
		return err
	}
	if err := read.check(); err != nil {
		return err
	}
	r := b.revisions[entry.Topic]
	if r == nil {
		r = &revisions{}
		b.revisions[entry.Topic] = r
	}
	if r.all = append(r.all, entry.HistoryKey); read.Number > r.number {
		r.number, r.current, b.Lineages[entry.Topic] = read.Number, entry, read.Lineage
	}
	return nil
}

// Revise stores what change does to a book's lineages, and returns the book that results.
// If another worker got there first, change is called again with that one's revision.
func (a *Archive) Revise(ctx context.Context, group string, change func(*Book) error) (*Book, error) {
	lane := a.revising[crc32.ChecksumIEEE([]byte(group))%revisingLanes]
	select {
	case lane <- struct{}{}:
		defer func() { <-lane }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var offered []store.HistoryEntry
	for {
		b, err := a.Read(ctx, group)
		if err != nil {
			return nil, err
		}
		lost := func(e store.HistoryEntry) bool {
			r := b.revisions[e.Topic]
			return r == nil || r.current.HistoryKey != e.HistoryKey
		}
		if len(offered) > 0 && !slices.ContainsFunc(offered, lost) {
			return b, a.store.Write(ctx, b.supersededRevisions()...)
		}
		if err := change(b); err != nil {
			return nil, err
		}
		if offered = b.changes(); len(offered) == 0 {
			return b, nil
		}
		if err := a.store.Write(ctx, offered...); err != nil {
			return nil, err
		}
	}
}

// changes returns the next revision of each lineage that differs from the stored one.
func (b *Book) changes() (entries []store.HistoryEntry) {
	for topic, l := range b.Lineages {
		r := b.revisions[topic]
		if r == nil {
			r = &revisions{}
		}
		if same, _ := json.Marshal(revision{r.number, l}); !bytes.Equal(same, r.current.Value) {
			value, _ := json.Marshal(revision{r.number + 1, l})
			entries = append(entries, store.HistoryEntry{HistoryKey: b.key(kindLineage, topic, rand.Text()), Value: value})
		}
	}
	return entries
}

func (b *Book) supersededRevisions() (deletions []store.HistoryEntry) {
	for _, r := range b.revisions {
		for _, key := range r.all {
			if key != r.current.HistoryKey {
				deletions = append(deletions, store.HistoryEntry{HistoryKey: key})
			}
		}
	}
	return deletions
}

func (b *Book) key(kind, topic, id string) store.HistoryKey {
	return store.HistoryKey{Kind: kind, Group: b.group, Topic: topic, ID: id}
}

// Meet makes sure that the book has the lineage of a topic as it is now, and reports whether that has replaced another.
//
// A group that has never read the topic takes over what others know of it, so that a
// connector which succeeds another in the same destination gives records the same identities.
func (b *Book) Meet(ctx context.Context, topic string, shape kafka.TopicShape, stored *checkpoint.Group) (remade bool, err error) {
	id, l := TopicID(shape.ID), b.Lineages[topic]
	switch {
	case l == nil:
		l = &Lineage{TopicID: id}
		if earlier, read := stored.Shape(topic); !read {
			l, err = b.borrow(ctx, topic, id)
		} else if earlier.TopicID == id {
			l.Had = earlier.Partitions
		}
		if err == nil {
			l.Met, b.Lineages[topic] = shape.Partitions, l
		}
	case l.FormerID == id:
		err = fmt.Errorf("topic %s: %w", topic, ErrOutdated)
	case l.TopicID == TopicID([16]byte{}):
		l.TopicID = id // The brokers have learned to give IDs.
	case l.TopicID != id && shape.ID != [16]byte{}:
		b.Lineages[topic], err = l.successor(id)
		remade = true
	}
	if err == nil {
		b.Lineages[topic].Cluster = shape.Cluster
	}
	return remade, err
}

func (b *Book) borrow(ctx context.Context, topic, id string) (*Lineage, error) {
	entries, err := b.archive.store.Read(ctx, func(k store.HistoryKey) bool { return k.Kind == kindLineage && k.Topic == topic })
	best := &Lineage{TopicID: id}
	// Where many groups read one topic, most know the same of it.
	for _, entry := range slices.CompactFunc(entries, func(a, b store.HistoryEntry) bool { return bytes.Equal(a.Value, b.Value) }) {
		other := &Lineage{}
		if json.Unmarshal(entry.Value, other) != nil || other.check() != nil {
			continue // Its own group will say so.
		}
		if other.TopicID != id {
			if other, err = other.successor(id); err != nil {
				return nil, err
			}
		} else if len(other.Segments) > 0 && other.LastEra() > int(other.Era) {
			other.Era = connect.Era(other.LastEra() + 1)
		}
		if other.Remakes > best.Remakes || (other.Remakes == best.Remakes && other.LastEra() > best.LastEra()) {
			best = &Lineage{TopicID: id, Remakes: other.Remakes, Era: other.Era, Losses: other.Losses}
		}
	}
	return best, err
}

// Of returns the lineage of a partition's topic, or nil if the book, which may be nil, has not met that topic.
func (b *Book) Of(p *connect.TopicPartition) *Lineage {
	if b == nil {
		return nil
	}
	if l := b.Lineages[p.Topic]; l != nil && l.TopicID == TopicID(p.TopicID) {
		return l
	}
	return nil
}
