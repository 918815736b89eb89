package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Offsets is the topic of sources' offsets.
//
// Java finds an offset by the bytes of its key, in which the partition's entries
// are in whatever order its map had. So keys are matched here by meaning, and
// one that the topic already has is written again in the same bytes.
type Offsets struct {
	journal journal
	// reopen returns the worker's topic to write to, and creates it if it is gone. It is nil for other journals.
	reopen func(context.Context) (journal, error)

	mu sync.Mutex
	// offsets is keyed by the canonical form of the record's key.
	offsets map[string]storedOffset
	// written holds, by the record's key, what this worker has stored last. Kafka may lose that before it is read back.
	written map[string]storedOffset
	// stops is keyed by the record's key. Each new one closes and replaces stopAdded.
	stops     map[string]stop
	stopAdded chan struct{}
}

type storedOffset struct {
	key, value []byte
	// timestamp and at are the record's time and offset.
	timestamp, at int64
}

func newOffsets() *Offsets {
	return &Offsets{
		offsets: make(map[string]storedOffset), written: make(map[string]storedOffset),
		stops: make(map[string]stop), stopAdded: make(chan struct{}),
	}
}

// held returns what is stored under the canonical form of a key.
func (o *Offsets) held(id string) storedOffset {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.offsets[id]
}

// known returns a partition's offset, or null.
func (o *Offsets) known(connector string, partition connect.Value) (connect.Value, error) {
	stored, err := o.find(connector, partition)
	if err != nil || stored.value == nil {
		return connect.Value{}, err
	}
	offset, err := DecodeFlat(stored.value)
	if err != nil {
		return connect.Value{}, fmt.Errorf("the offset stored under %s: %w", stored.key, err)
	}
	return offset, nil
}

// Stored is one of a connector's offsets, as JSON.
type Stored struct {
	Partition, Offset json.RawMessage
	key               []byte
	// id is the canonical form of key.
	id string
}

func (o *Offsets) of(connector string) []Stored {
	o.mu.Lock()
	defer o.mu.Unlock()
	var list []Stored
	for _, id := range slices.Sorted(maps.Keys(o.offsets)) {
		var key []json.RawMessage
		var name string
		stored := o.offsets[id]
		if stored.value != nil && json.Unmarshal(stored.key, &key) == nil && len(key) == 2 && json.Unmarshal(key[0], &name) == nil && name == connector {
			list = append(list, Stored{key[1], stored.value, stored.key, id})
		}
	}
	return list
}

func (o *Offsets) records(connector string, offsets []connect.SourceOffset) ([]kafka.Record, error) {
	records := make([]kafka.Record, len(offsets))
	for i, offset := range offsets {
		stored, err := o.find(connector, offset.Partition)
		if err != nil {
			return nil, err
		}
		records[i].Key = stored.key
		if offset.Offset.IsNull() {
			continue
		}
		if records[i].Value, err = appendFlat(nil, offset.Offset); err != nil {
			return nil, fmt.Errorf("the offset for %s: %w", stored.key, err)
		}
	}
	return records, nil
}

// find returns what is stored, or else just the key to store it under.
func (o *Offsets) find(connector string, partition connect.Value) (storedOffset, error) {
	key, _ := connect.AppendJSON([]byte("["), nil, connect.StringValue(connector), connect.JSONFormat{})
	key, err := appendFlat(append(key, ','), partition)
	if err != nil {
		return storedOffset{}, fmt.Errorf("a source partition: %w", err)
	}
	key = append(key, ']')
	id, err := canonical(key)
	if err != nil {
		return storedOffset{}, err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if stored, found := o.offsets[id]; found {
		return stored, nil
	}
	return storedOffset{key: key}, nil
}

func (o *Offsets) apply(r *kafka.Record) error {
	if bytes.HasPrefix(r.Key, []byte(historyPrefix)) {
		return nil
	}
	if bytes.HasPrefix(r.Key, []byte(stopPrefix)) {
		return o.applyStop(r)
	}
	id, err := canonical(r.Key)
	if err != nil {
		return errors.New("its key is not JSON")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// Two spellings of a key lie in different partitions, where only time orders them.
	if old, found := o.offsets[id]; found && !bytes.Equal(old.key, r.Key) && old.timestamp > r.Timestamp {
		return nil
	}
	o.offsets[id] = storedOffset{bytes.Clone(r.Key), bytes.Clone(r.Value), r.Timestamp, r.Offset}
	return nil
}
