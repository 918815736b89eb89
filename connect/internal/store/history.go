package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// historyPrefix starts the key of every record of the history. To Java, such a
// record in the offsets topic is an offset of a connector that cannot exist.
const historyPrefix = `["",{"lockstep":`

// mendTimeout limits the attempt to write again what Kafka has lost of the history.
const mendTimeout = 30 * time.Second

// sharedLookWait is how long a read waits for another's look at the journal. It then makes its own, so that its task hears of an outage.
const sharedLookWait = time.Second

// HistoryKey names one entry of the sinks' history.
type HistoryKey struct {
	Kind  string `json:"lockstep"`
	Group string `json:"group,omitempty"`
	Topic string `json:"topic,omitempty"`
	ID    string `json:"id,omitempty"`
}

// HistoryEntry is a key and its value, which is nil to delete it.
type HistoryEntry struct {
	HistoryKey
	Value json.RawMessage
	// offset orders the entries as they were written.
	offset int64
}

// History keeps what sinks must remember for longer than Kafka keeps their offsets.
// It is opened by its first use, so that a cluster without sinks has none.
type History struct {
	open func(context.Context) (journal, string, error)
	// opening is held while open runs, and opened is closed once journal and topic are set.
	opening, opened chan struct{}
	journal         journal
	topic           string

	// reads counts those that have begun. The first served of them have been caught up for, and catching guards that.
	reads    atomic.Int64
	served   int64
	catching chan struct{}

	mu      sync.Mutex
	entries map[HistoryKey]HistoryEntry
	// awaited holds the channels of Written, under keys that have only a kind and a group.
	awaited map[HistoryKey]chan struct{}
}

func newHistory() *History {
	return &History{
		opening: make(chan struct{}, 1), opened: make(chan struct{}), catching: make(chan struct{}, 1),
		entries: make(map[HistoryKey]HistoryEntry), awaited: make(map[HistoryKey]chan struct{}),
	}
}

func (h *History) ensureOpen(ctx context.Context) (err error) {
	select {
	case h.opening <- struct{}{}:
		defer func() { <-h.opening }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if h.journal != nil {
		return nil
	}
	j, topic, err := h.open(ctx)
	if err == nil {
		h.journal, h.topic = j, topic
		close(h.opened)
	}
	return err
}

// Topic returns the name of the topic that holds the history, or "" for a file.
func (h *History) Topic(ctx context.Context) (string, error) {
	if err := h.ensureOpen(ctx); err != nil {
		return "", err
	}
	return h.topic, nil
}

// Read returns the chosen entries that any worker has written so far, oldest first.
func (h *History) Read(ctx context.Context, chosen func(HistoryKey) bool) ([]HistoryEntry, error) {
	if err := h.ensureOpen(ctx); err != nil {
		return nil, err
	}
	if err := h.catchUp(ctx); err != nil {
		return nil, err
	}
	return h.known(chosen), nil
}

// catchUp has one look at the journal's end serve all the reads that began before it.
func (h *History) catchUp(ctx context.Context) error {
	own := h.reads.Add(1)
	select {
	case h.catching <- struct{}{}:
		defer func() { <-h.catching }()
	case <-time.After(sharedLookWait):
		return h.journal.catchUp(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
	if own <= h.served {
		return nil
	}
	begun := h.reads.Load()
	err := h.journal.catchUp(ctx)
	if err == nil {
		h.served = begun
	}
	return err
}

func (h *History) known(chosen func(HistoryKey) bool) []HistoryEntry {
	h.mu.Lock()
	defer h.mu.Unlock()
	var entries []HistoryEntry
	for _, entry := range h.entries {
		if chosen(entry.HistoryKey) {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b HistoryEntry) int { return cmp.Compare(a.offset, b.offset) })
	return entries
}

// Written returns a channel that is closed when the next entry of a kind and a group is read.
func (h *History) Written(kind, group string) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := HistoryKey{Kind: kind, Group: group}
	if h.awaited[key] == nil {
		h.awaited[key] = make(chan struct{})
	}
	return h.awaited[key]
}

// Write stores entries, in their order.
func (h *History) Write(ctx context.Context, entries ...HistoryEntry) error {
	if err := h.ensureOpen(ctx); err != nil || len(entries) == 0 {
		return err
	}
	records := make([]kafka.Record, len(entries))
	for i, entry := range entries {
		records[i] = entry.record()
	}
	return h.journal.write(ctx, records...)
}

func (e HistoryEntry) record() kafka.Record {
	key, _ := json.Marshal([2]any{"", e.HistoryKey})
	return kafka.Record{Key: key, Value: e.Value}
}

// parseHistoryKey reports false for a source's offset.
func parseHistoryKey(text []byte) (key HistoryKey, ours bool) {
	ours = bytes.HasPrefix(text, []byte(historyPrefix)) && json.Unmarshal(text, &[2]any{new(string), &key}) == nil
	return key, ours
}

func (h *History) apply(r *kafka.Record) error {
	key, ours := parseHistoryKey(r.Key)
	if !ours {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Value == nil {
		delete(h.entries, key)
		return nil
	}
	h.entries[key] = HistoryEntry{key, bytes.Clone(r.Value), r.Offset}
	if sort := (HistoryKey{Kind: key.Kind, Group: key.Group}); h.awaited[sort] != nil {
		close(h.awaited[sort])
		delete(h.awaited, sort)
	}
	return nil
}

// follow keeps up with the journal once it is open. If Kafka loses the end of
// that, this worker may hold the only copy, and writes it again before it starts over.
func (h *History) follow(ctx context.Context) error {
	select {
	case <-h.opened:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := h.journal.follow(ctx)
	if errors.Is(err, kafka.ErrTruncated) || errors.Is(context.Cause(ctx), kafka.ErrTruncated) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), mendTimeout)
		defer cancel()
		return errors.Join(err, h.mend(ctx))
	}
	return err
}

// mend writes every entry again.
func (h *History) mend(ctx context.Context) error {
	j, _, err := h.open(ctx) // The topic may be gone altogether.
	if err != nil {
		return err
	}
	var records []kafka.Record
	for _, entry := range h.known(func(HistoryKey) bool { return true }) {
		records = append(records, entry.record())
	}
	return j.write(ctx, records...)
}
