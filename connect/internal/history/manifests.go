package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// pieceBytes keeps a piece well within a record.
const pieceBytes = 128 << 10

// piece is one entry of a manifest, which is compressed and then cut.
type piece struct {
	key       store.HistoryKey
	Manifest  string `json:"manifest"`
	Partition int32  `json:"partition"`
	Number    int    `json:"number"`
	Of        int    `json:"of"`
	Gzip      []byte `json:"gzip"`
}

// KeepManifest stores a manifest that a task is about to commit.
func (a *Archive) KeepManifest(ctx context.Context, group string, m *checkpoint.Manifest) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(m.Content) // A buffer takes all.
	_ = packer.Close()

	cut := slices.Collect(slices.Chunk(packed.Bytes(), pieceBytes))
	entries := make([]store.HistoryEntry, len(cut))
	for i, data := range cut {
		entries[i].HistoryKey = store.HistoryKey{Kind: kindManifest, Group: group, Topic: m.Partition.Topic, ID: fmt.Sprintf("%s.%d", m.ID, i)}
		entries[i].Value, _ = json.Marshal(piece{Manifest: m.ID, Partition: m.Partition.Partition, Number: i, Of: len(cut), Gzip: data})
	}
	if err := a.store.Write(ctx, entries...); err != nil {
		return fmt.Errorf("write a manifest to the sinks' history: %w", err)
	}
	return nil
}

func (b *Book) addPiece(entry store.HistoryEntry) error {
	p := piece{key: entry.HistoryKey}
	err := json.Unmarshal(entry.Value, &p)
	b.pieces[p.Manifest] = append(b.pieces[p.Manifest], p)
	return err
}

// hasManifest reports false for one that a crash has left partly written or partly deleted.
func (b *Book) hasManifest(id string) bool {
	pieces := b.pieces[id]
	return len(pieces) > 0 && len(pieces) == pieces[0].Of
}

// manifest is a [checkpoint.Manifests].
func (b *Book) manifest(id string) ([]byte, error) {
	if !b.hasManifest(id) {
		return nil, checkpoint.ErrNoManifest
	}
	var packed []io.Reader
	for _, p := range slices.SortedFunc(slices.Values(b.pieces[id]), func(a, b piece) int { return a.Number - b.Number }) {
		packed = append(packed, bytes.NewReader(p.Gzip))
	}
	unpacker, err := gzip.NewReader(io.MultiReader(packed...))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacker)
}

// isOutdated reports whether a mark refers to a manifest that is gone. A manifest is written before any mark that refers
// to it, and stays while one does. So a replaced task has stored this mark late, after its checkpoint was superseded.
func (b *Book) isOutdated(m Mark) bool {
	id := checkpoint.ManifestOf(m.Checkpoint)
	return id != "" && !b.hasManifest(id)
}

// Manifests returns the partition of each manifest, whole or not, by its ID.
func (b *Book) Manifests() map[string]kafka.PartitionName {
	places := make(map[string]kafka.PartitionName, len(b.pieces))
	for id, pieces := range b.pieces {
		places[id] = kafka.PartitionName{Topic: pieces[0].key.Topic, Partition: pieces[0].Partition}
	}
	return places
}

// Checkpoints returns the metadata of a group's stored positions, and that of its marks.
func (b *Book) Checkpoints(stored Positions) iter.Seq[string] {
	var all []string
	for _, position := range stored {
		all = append(all, position.Metadata)
	}
	for _, mark := range b.marks() {
		all = append(all, mark.Checkpoint)
	}
	return slices.Values(all)
}

// DropManifests deletes manifests.
func (b *Book) DropManifests(ctx context.Context, ids []string) error {
	var deletions []store.HistoryEntry
	for _, id := range ids {
		for _, p := range b.pieces[id] {
			deletions = append(deletions, store.HistoryEntry{HistoryKey: p.key})
		}
	}
	return b.archive.store.Write(ctx, deletions...)
}

// DropAllManifests is for a group that was empty when the book was read, and has lost its positions and marks since.
func (b *Book) DropAllManifests(ctx context.Context) error {
	return b.DropManifests(ctx, slices.Collect(maps.Keys(b.pieces)))
}
