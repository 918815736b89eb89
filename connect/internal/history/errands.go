package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Errand is a move of a sink's offsets that a user has asked for. It is stored before each of its
// steps, so that another leader can finish it. A group keeps only its latest.
//
// Its key has no group, so that it is no obstacle to a release that does not know errands.
type Errand struct {
	Group     string `json:"group"`
	Connector string `json:"connector"`
	// Serial counts the group's errands, and Revision how often this one was stored. A deposed leader's late write has lower ones.
	Serial   int64 `json:"serial"`
	Revision int   `json:"revision"`

	Kind ErrandKind `json:"kind"`
	Step Step       `json:"step"`
	// Asked is what the user gave as the goal of a rewind.
	Asked string `json:"asked,omitempty"`
	// Target is the state that the connector goes back to. It is empty until the errand stops it.
	Target store.Target `json:"target,omitempty"`
	Moves  []Move       `json:"moves,omitempty"`
	// Repeats says that some of the picks may have been delivered since they were passed over.
	Repeats bool `json:"repeats,omitempty"`
	Omissions
	// Error is why it was given up. No offset has then moved.
	Error string `json:"error,omitempty"`

	// Note replaces that of its kind in Notes once the errand is bound to be carried out.
	Note json.RawMessage `json:"note,omitempty"`
	Legacy
}

// Legacy is what each errand hands on to the next.
type Legacy struct {
	Notes map[ErrandKind]json.RawMessage `json:"notes,omitempty"`
	// Skipped holds the last records that a user has skipped, and that no errand has delivered since.
	Skipped []Place `json:"skipped,omitempty"`
}

// Omissions counts the records that were asked for, and are not delivered again.
type Omissions struct {
	// Superseded ones are followed by a record that has set their row.
	Superseded int64 `json:"superseded"`
	// Doubtful ones are followed by a record that may have set their row, or has set a part of it.
	Doubtful int64 `json:"doubtful"`
	// Gone ones are no longer in Kafka.
	Gone int64 `json:"gone"`
	// Ahead ones are not committed yet, and will be read in the usual way.
	Ahead int64 `json:"ahead"`
}

// ErrandKind says what an [Errand] is for.
type ErrandKind string

// The kinds. The last two deliver only some records again.
const (
	Skip      ErrandKind = "skip"
	Rewind    ErrandKind = "rewind"
	Redeliver ErrandKind = "redeliver"
	Repair    ErrandKind = "repair"
)

// Step is how far an [Errand] has come.
type Step string

// The steps, in their order.
const (
	// Asked errands have moves without a From. The connector may be running.
	Asked Step = "asked"
	// Planned errands have their final moves, which may have been made. No task reads meanwhile.
	Planned Step = "planned"
	// Moved errands have only to start the connector again.
	Moved Step = "moved"
	// Ended errands leave the rest to the tasks.
	Ended Step = "ended"
)

// Place is where a record is.
type Place struct {
	Topic     string `json:"topic"`
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Move is what an [Errand] does to one partition.
type Move struct {
	Topic     string `json:"topic"`
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
	// From is the committed offset before the move, and To the one after it.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Picks are the records between the two that are delivered again. Without any, all are.
	Picks Picks `json:"picks,omitempty"`
	// Judged ends the records that were taken into account when the picks were chosen. None of them supersedes a pick.
	Judged int64 `json:"judged,omitempty"`
	// Losses is how often the partition had lost records by then.
	Losses int32 `json:"losses,omitempty"`
}

// Name returns what the group's offsets know the partition by.
func (m *Move) Name() kafka.PartitionName {
	return kafka.PartitionName{Topic: m.Topic, Partition: m.Partition}
}

// IsIn reports whether the move's topic is one of these, and has not been made anew.
func (m *Move) IsIn(topics kafka.TopicShapes) bool {
	shape, found := topics[m.Topic]
	return found && TopicID(shape.ID) == m.TopicID
}

// IsPending reports whether a leader has something left to do. The errand may be nil.
func (e *Errand) IsPending() bool { return e != nil && e.Step != Ended }

// Errand returns a group's latest, or nil.
func (a *Archive) Errand(ctx context.Context, group string) (*Errand, error) {
	errands, err := a.errands(ctx, func(k store.HistoryKey) bool { return isErrandOf(k, group) })
	return errands[group], err
}

// Errands returns the latest of each group.
func (a *Archive) Errands(ctx context.Context) (map[string]*Errand, error) {
	return a.errands(ctx, func(k store.HistoryKey) bool { return k.Kind == kindErrand })
}

func isErrandOf(k store.HistoryKey, group string) bool {
	_, rest, _ := strings.Cut(k.ID, " ")
	return k.Kind == kindErrand && rest == group
}

func (a *Archive) errands(ctx context.Context, chosen func(store.HistoryKey) bool) (map[string]*Errand, error) {
	entries, err := a.store.Read(ctx, chosen)
	latest := make(map[string]*Errand)
	for _, entry := range entries {
		e := new(Errand)
		if err := json.Unmarshal(entry.Value, e); err != nil {
			return nil, fmt.Errorf("the history has an errand %q that cannot be read: %w", entry.ID, err)
		}
		if last := latest[e.Group]; last == nil || cmp.Or(cmp.Compare(e.Serial, last.Serial), cmp.Compare(e.Revision, last.Revision)) > 0 {
			latest[e.Group] = e
		}
	}
	return latest, err
}

// stopKey has an entry of its own, since a user's request does not wait for the step that the leader is at.
func stopKey(group string) store.HistoryKey { return store.HistoryKey{Kind: kindErrandStop, ID: group} }

// KeepStop records that a user has stopped the connector during an errand.
func (a *Archive) KeepStop(ctx context.Context, e *Errand) error {
	return a.store.Write(ctx, store.HistoryEntry{HistoryKey: stopKey(e.Group), Value: fmt.Append(nil, e.Serial)})
}

// HasStop reports whether that was so.
func (a *Archive) HasStop(ctx context.Context, e *Errand) (bool, error) {
	entries, err := a.store.Read(ctx, func(k store.HistoryKey) bool { return k == stopKey(e.Group) })
	return len(entries) > 0 && string(entries[0].Value) == fmt.Sprint(e.Serial), err
}

// KeepErrand stores the next revision of an errand, and deletes those before it.
func (a *Archive) KeepErrand(ctx context.Context, e *Errand) error {
	earlier, err := a.store.Read(ctx, func(k store.HistoryKey) bool { return isErrandOf(k, e.Group) })
	if err != nil {
		return err
	}
	var deletions []store.HistoryEntry
	for _, entry := range earlier {
		var serial int64
		var revision int
		_, _ = fmt.Sscanf(entry.ID, "%d.%d", &serial, &revision) // It was written below.
		if cmp.Or(cmp.Compare(serial, e.Serial), cmp.Compare(revision, e.Revision)) > 0 {
			return fmt.Errorf("another worker has gone on with errand %d of group %s", e.Serial, e.Group)
		}
		deletions = append(deletions, store.HistoryEntry{HistoryKey: entry.HistoryKey})
	}
	e.Revision++
	entry := store.HistoryEntry{HistoryKey: store.HistoryKey{Kind: kindErrand, ID: fmt.Sprintf("%d.%d %s", e.Serial, e.Revision, e.Group)}}
	entry.Value, _ = json.Marshal(e)
	// In two writes, so that the deletions cannot land alone.
	if err := a.store.Write(ctx, entry); err != nil {
		return fmt.Errorf("write an errand to the sinks' history: %w", err)
	}
	return a.store.Write(ctx, deletions...)
}
