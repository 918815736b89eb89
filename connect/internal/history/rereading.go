package history

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lockstep/lockstep/connect/internal/store"
)

const kindRereading = "rereading1"

// QueueOffsets is by topic ID and partition of a dead-letter queue.
type QueueOffsets map[string]map[int32]int64

// Rereading is what had been passed over when a group's offsets were last moved back. Those records may have been delivered since.
type Rereading struct {
	// Letters ends the dead letters that were there.
	Letters QueueOffsets `json:"letters,omitempty"`
	Skipped []Place      `json:"skipped,omitempty"`
}

// rereadingKey has no group, so that it is no obstacle to a release that does not know it.
func rereadingKey(group string) store.HistoryKey {
	return store.HistoryKey{Kind: kindRereading, ID: group}
}

// Rereading returns a group's, which is empty if its offsets were never moved back.
func (a *Archive) Rereading(ctx context.Context, group string) (Rereading, error) {
	r := Rereading{Letters: QueueOffsets{}}
	entries, err := a.store.Read(ctx, func(k store.HistoryKey) bool { return k == rereadingKey(group) })
	if len(entries) > 0 && json.Unmarshal(entries[0].Value, &r) != nil {
		err = fmt.Errorf("the history of group %s has an entry %s that cannot be read", group, kindRereading)
	}
	return r, err
}

// KeepRereading replaces a group's.
func (a *Archive) KeepRereading(ctx context.Context, group string, r Rereading) error {
	value, _ := json.Marshal(r)
	return a.store.Write(ctx, store.HistoryEntry{HistoryKey: rereadingKey(group), Value: value})
}
