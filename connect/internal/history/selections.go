package history

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Selection says that a partition was moved back to deliver only some records again. Up to the offset
// from which it was moved, tasks read past all others. It is deleted once that offset is committed again.
//
// A release that does not know it stops the group's tasks, which would otherwise deliver all of those records.
type Selection struct {
	Move
	Kind ErrandKind `json:"kind"`

	key store.HistoryKey
}

func (s *Selection) covers(offset int64) bool { return s != nil && offset < s.From }

// LeavesOut reports whether the record at an offset is not to be delivered. The selection may be nil.
func (s *Selection) LeavesOut(offset int64) bool {
	if !s.covers(offset) {
		return false
	}
	_, picked := s.Picks.Find(offset)
	return !picked
}

func (s *Selection) isDamaged(offset int64) bool {
	i, picked := s.Picks.Find(offset)
	return s.Kind == Repair && picked && s.Picks[i].Last
}

func (b *Book) addSelection(entry store.HistoryEntry) error {
	s := &Selection{key: entry.HistoryKey}
	b.selections = append(b.selections, s)
	return json.Unmarshal(entry.Value, s)
}

// Selections returns all that are stored, also those that no longer hold.
func (b *Book) Selections() []*Selection { return b.selections }

// Selection returns that of a partition which has its identity, or nil. Records that have taken the offsets of lost ones are in none.
func (b *Book) Selection(p *connect.TopicPartition) (latest *Selection) {
	for _, s := range b.selections {
		if s.Name() == kafka.NameOf(p) && s.TopicID == TopicID(p.TopicID) && p.Losses <= s.Losses {
			latest = s
		}
	}
	return latest
}

// KeepSelections stores one for each of an errand's moves that has picks.
func (a *Archive) KeepSelections(ctx context.Context, e *Errand) error {
	var entries []store.HistoryEntry
	for _, m := range e.Moves {
		if len(m.Picks) > 0 {
			value, _ := json.Marshal(Selection{Move: m, Kind: e.Kind})
			key := store.HistoryKey{Kind: kindSelection, Group: e.Group, Topic: m.Topic, ID: fmt.Sprintf("%d.%d", e.Serial, m.Partition)}
			entries = append(entries, store.HistoryEntry{HistoryKey: key, Value: value})
		}
	}
	return a.store.Write(ctx, entries...)
}

// DropSelections deletes some that were read from a book.
func (a *Archive) DropSelections(ctx context.Context, selections ...*Selection) error {
	deletions := make([]store.HistoryEntry, len(selections))
	for i, s := range selections {
		deletions[i].HistoryKey = s.key
	}
	return a.store.Write(ctx, deletions...)
}
