package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/store"
)

// ErrUnusable means that a transferred history is not one that this release can go on from.
var ErrUnusable = errors.New("the history cannot be taken over")

// Transferred is an entry on its way to another cluster's archive.
type Transferred struct {
	Key   store.HistoryKey `json:"key"`
	Value json.RawMessage  `json:"value"`
}

func belongsTo(group string) func(store.HistoryKey) bool {
	return func(k store.HistoryKey) bool {
		return k.Group == group || isErrandOf(k, group) || k == rereadingKey(group)
	}
}

// isReadable checks the kinds that are not in a [Book].
func (t Transferred) isReadable(group string) bool {
	switch t.Key.Kind {
	case kindErrand:
		var e Errand
		return json.Unmarshal(t.Value, &e) == nil && e.Group == group
	case kindRereading:
		r := Rereading{Letters: QueueOffsets{}}
		return json.Unmarshal(t.Value, &r) == nil && r.Letters != nil
	}
	return t.Value != nil
}

// Export returns all that is kept of a group, oldest first.
func (a *Archive) Export(ctx context.Context, group string) ([]Transferred, error) {
	entries, err := a.store.Read(ctx, belongsTo(group))
	transferred := make([]Transferred, len(entries))
	for i, entry := range entries {
		transferred[i] = Transferred{entry.HistoryKey, entry.Value}
	}
	return transferred, err
}

// Import replaces all that is kept of a group without members. If it fails, it has to be repeated before a task runs.
func (a *Archive) Import(ctx context.Context, group string, transferred []Transferred) error {
	entries := make([]store.HistoryEntry, len(transferred))
	for i, t := range transferred {
		if !belongsTo(group)(t.Key) || !t.isReadable(group) {
			return fmt.Errorf("%w: entry %d is not one of group %s", ErrUnusable, i, group)
		}
		entries[i] = store.HistoryEntry{HistoryKey: t.Key, Value: t.Value}
	}
	if _, err := a.parse(group, slices.DeleteFunc(slices.Clone(entries), func(e store.HistoryEntry) bool { return e.Group == "" })); err != nil {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	// A stop does not move, since only a pending errand needs it. One left here would be taken for that of a later errand with its serial.
	earlier, err := a.store.Read(ctx, func(k store.HistoryKey) bool { return belongsTo(group)(k) || k == stopKey(group) })
	if err != nil {
		return err
	}
	for i := range earlier {
		earlier[i].Value = nil
	}
	if err := a.store.Write(ctx, earlier...); err != nil {
		return err
	}
	return a.store.Write(ctx, entries...)
}
