package javahost

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// OffsetStore is the worker's store of sources' offsets, by the bytes of its records.
type OffsetStore interface {
	// Fetch fills in the value of each key.
	Fetch(ctx context.Context, records []kafka.Record) error
	Put(ctx context.Context, records []kafka.Record) error
	// RecordsOf returns all of a connector's.
	RecordsOf(ctx context.Context, connector string) ([]kafka.Record, error)
}

// KeepOffsetsIn sets the store of hosted sources. It precedes their first run.
func (h *Host) KeepOffsetsIn(store OffsetStore) { h.offsets.Store(&store) }

type offsetEntry struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

func recordsOf(entries []offsetEntry) []kafka.Record {
	records := make([]kafka.Record, len(entries))
	for i, e := range entries {
		records[i].Key, records[i].Value = e.Key, e.Value
	}
	return records
}

func entriesOf(records []kafka.Record) []offsetEntry {
	entries := make([]offsetEntry, len(records))
	for i := range records {
		entries[i] = offsetEntry{records[i].Key, records[i].Value}
	}
	return entries
}

// withOffsets answers with the records that use returns.
func (p *process) withOffsets(use func(OffsetStore) ([]kafka.Record, error)) (any, error) {
	store := p.host.offsets.Load()
	if store == nil {
		return nil, errors.New("only a running worker has offsets")
	}
	records, err := use(*store)
	return entriesOf(records), err
}

func (p *process) getOffsets(wanted []offsetEntry) (any, error) {
	records := recordsOf(wanted)
	return p.withOffsets(func(s OffsetStore) ([]kafka.Record, error) { return records, s.Fetch(p.alive, records) })
}

func (p *process) putOffsets(entries []offsetEntry) (any, error) {
	_, err := p.withOffsets(func(s OffsetStore) ([]kafka.Record, error) { return nil, s.Put(p.alive, recordsOf(entries)) })
	return nil, err
}

func (p *process) listOffsets(connector string) (any, error) {
	return p.withOffsets(func(s OffsetStore) ([]kafka.Record, error) { return s.RecordsOf(p.alive, connector) })
}

// Offset is a connector's position in one partition, as the REST API has it.
type Offset struct {
	Partition json.RawMessage `json:"partition"`
	// Offset is null, or absent, to clear it.
	Offset json.RawMessage `json:"offset"`
}

type offsetList struct {
	Offsets []Offset `json:"offsets"`
}

// Offsets returns what a connector has committed.
func (h *Host) Offsets(ctx context.Context, name string, props map[string]string) ([]Offset, error) {
	var list offsetList
	err := h.call(ctx, "offsets", map[string]any{"name": name, "props": props}, &list)
	return list.Offsets, err
}

// ChangeOffsets moves a stopped connector, or with nil resets it, and returns Java's words for the outcome. The connector has a say.
func (h *Host) ChangeOffsets(ctx context.Context, name string, props map[string]string, offsets []Offset) (message string, _ error) {
	request := map[string]any{"name": name, "props": props}
	if offsets != nil {
		request["offsets"] = offsetList{offsets}
	}
	err := h.call(ctx, "changeOffsets", request, &message)
	return message, err
}

// Fence locks out the first so many tasks of an exactly-once source.
func (h *Host) Fence(ctx context.Context, name string, props map[string]string, tasks int) error {
	return h.call(ctx, "fence", map[string]any{"name": name, "props": props, "tasks": tasks}, nil)
}
