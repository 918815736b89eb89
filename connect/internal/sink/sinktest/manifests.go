package sinktest

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

// Manifests returns how many are stored.
func (k *Kafka) Manifests() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.manifests)
}

// manifest is called with the lock held.
func (k *Kafka) manifest(id string) ([]byte, error) {
	if content, found := k.manifests[id]; found {
		return content, nil
	}
	return nil, checkpoint.ErrNoManifest
}

// KeepManifest works for a zombie too, since the history has no fence.
func (a *assignment) KeepManifest(ctx context.Context, m *checkpoint.Manifest) error {
	k := a.kafka
	k.mu.Lock()
	defer k.mu.Unlock()
	k.manifests[m.ID], k.places[m.ID] = m.Content, partition.NameOf(m.Partition)
	return ctx.Err()
}

func (a *assignment) collectManifests() {
	k := a.kafka
	k.mu.Lock()
	defer k.mu.Unlock()
	if !a.replaced.IsZero() {
		return
	}
	var metadata []string
	for _, position := range k.stored {
		metadata = append(metadata, position.Metadata)
	}
	for _, id := range checkpoint.Garbage(k.places, a.partitions, slices.Values(metadata)) {
		delete(k.places, id)
		delete(k.manifests, id)
	}
}
