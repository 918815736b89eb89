package move

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/dedup"
	"github.com/lockstep/lockstep/connect/internal/remote"
)

// release has Lockstep say what stands against the move. Unless this is a dry run, it then waits for the last commits, and returns the history.
func (m *Move) release(ctx context.Context, dryRun bool) (history json.RawMessage, _ error) {
	if !m.from.Lockstep {
		return json.RawMessage("{}"), nil
	}
	request := map[string]bool{"dry_run": dryRun, "to_java": !m.to.Lockstep}
	err := m.from.Do(ctx, http.MethodPost, remote.OwnPath(m.Name, "/release"), request, &history)
	return history, err
}

// copyHistory also has a Lockstep that takes over from Java wait until Java's tasks have left the consumer group.
func (m *Move) copyHistory(ctx context.Context) error {
	history, err := m.release(ctx, false)
	if err != nil || !m.to.Lockstep {
		return err
	}
	return m.to.Do(ctx, http.MethodPost, remote.OwnPath(m.Name, "/adopt"), history, nil)
}

// offsets is keyed by partition. Both are JSON, with sorted keys and numbers as they were written.
type offsets map[string]string

func offsetsOf(ctx context.Context, cluster *remote.Cluster, name string) (offsets, error) {
	var text json.RawMessage
	if err := cluster.Get(ctx, remote.Path(name, "/offsets"), &text); err != nil {
		return nil, err
	}
	var list struct {
		Offsets []struct{ Partition, Offset map[string]any }
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&list) != nil {
		return nil, fmt.Errorf("the offsets of %s at %s are not in Kafka Connect's form", name, cluster.URL())
	}
	all := make(offsets)
	for _, o := range list.Offsets {
		// A staging topic stays with its cluster, which lets go of a connector only when that topic is passed on.
		if _, staged := o.Partition[dedup.KeyTopic]; o.Offset != nil && !staged {
			partition, _ := json.Marshal(o.Partition)
			offset, _ := json.Marshal(o.Offset)
			all[string(partition)] = string(offset)
		}
	}
	return all, nil
}

// checkGroupIsShared finds what the plan cannot: two Kafka clusters with one ID, and workers whose consumers have brokers of their own.
func (m *Move) checkGroupIsShared(ctx context.Context) error {
	if m.kind != catalog.Sink || m.Offsets == 0 {
		return nil
	}
	have, err := offsetsOf(ctx, m.to, m.Name)
	if err != nil || len(have) > 0 {
		return err
	}
	return errors.Join(fmt.Errorf("nothing was changed: %s finds no offsets in the sink's consumer group, so the two use different Kafka clusters. "+
		"If Kafka has only let the offsets expire, run the sink once where it is", m.To), m.to.Do(ctx, http.MethodDelete, remote.Path(m.Name, ""), nil, nil))
}

// copyOffsets sets only those that differ. A sink's are shared already, and setting one would erase its checkpoint.
func (m *Move) copyOffsets(ctx context.Context) error {
	want, err := offsetsOf(ctx, m.from, m.Name)
	if err != nil {
		return err
	}
	have, err := offsetsOf(ctx, m.to, m.Name)
	if m.Offsets = len(want); err != nil || maps.Equal(have, want) {
		return err
	}
	var changes []map[string]json.RawMessage
	for _, partition := range slices.Sorted(maps.Keys(want)) {
		if have[partition] != want[partition] {
			changes = append(changes, map[string]json.RawMessage{"partition": []byte(partition), "offset": []byte(want[partition])})
		}
	}
	// These are from an earlier connector of the name.
	for _, partition := range slices.Sorted(maps.Keys(have)) {
		if want[partition] == "" {
			changes = append(changes, map[string]json.RawMessage{"partition": []byte(partition), "offset": nil})
		}
	}
	for some := range slices.Chunk(changes, offsetsAtOnce) {
		if err := m.to.Do(ctx, http.MethodPatch, remote.Path(m.Name, "/offsets"), map[string]any{"offsets": some}, nil); err != nil {
			return err
		}
	}
	if have, err = offsetsOf(ctx, m.to, m.Name); err == nil && !maps.Equal(have, want) {
		err = fmt.Errorf("%s does not show the offsets that it was given", m.To)
	}
	return err
}

// offsetsAtOnce keeps a request within a worker's limit.
const offsetsAtOnce = 500
