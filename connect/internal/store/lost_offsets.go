package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// stopPrefix starts the key of a stop. To Java, it is an offset of a connector that cannot exist.
const stopPrefix = `["",{"lost-offset-of":`

var stopPolicy = retry.Policy{First: 100 * time.Millisecond, Longest: 5 * time.Second}

// stopKey names a record that Kafka has lost. Workers that had read equally far write the same key, and others cannot overwrite it.
type stopKey struct {
	Connector string `json:"lost-offset-of"`
	// Partition is the source's, as JSON.
	Partition string `json:"partition"`
	Topic     string `json:"topic"`
	// Own is set for a connector's topic, which may have the name of the worker's in another cluster.
	Own       bool  `json:"own"`
	Timestamp int64 `json:"timestamp"`
	At        int64 `json:"at"`
}

type stopValue struct {
	// Offset is JSON too, and null if the lost record removed it.
	Offset string `json:"offset"`
}

// stop is a source's offset that Kafka has lost. It is kept in the worker's offsets topic until someone accepts the loss.
type stop struct {
	stopKey
	stopValue
	key []byte
	// id is the canonical form of the lost record's key.
	id string
}

// Verify gives [kafka.ErrTruncated] if Kafka has lost offsets that were read. It waits for no transaction.
func (o *Offsets) Verify(ctx context.Context) error {
	if t, inKafka := o.journal.(*topic); inKafka {
		if err := t.reader.CatchUpToOpen(ctx); err != nil {
			return fmt.Errorf("read topic %s: %w", t.name, err)
		}
	}
	return nil
}

// noteWritten takes records that this worker has stored, and when it began to.
func (o *Offsets) noteWritten(records []kafka.Record, began time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range records {
		o.written[string(r.Key)] = storedOffset{value: r.Value, timestamp: began.UnixMilli()}
	}
}

// StoreStops stores a stop for each offset that was read and that Kafka has lost. It
// is for when [Store.Run] has ended, and keeps trying until ctx does.
func (s *Store) StoreStops(ctx context.Context, log *slog.Logger) {
	s.Offsets.storeStops(ctx, s.Offsets, func(string) bool { return true }, log)
}

// storeStops writes to o, which is the worker's offsets, the stops for what read has lost.
// That is o itself or a connector's own offsets, and no longer follows its topic.
func (o *Offsets) storeStops(ctx context.Context, read *Offsets, chosen func(connector string) bool, log *slog.Logger) {
	t, inKafka := read.journal.(*topic)
	if !inKafka || o.reopen == nil {
		return
	}
	always := func(error) bool { return true }
	outage := stopPolicy.Outage(log, "stop the sources whose offsets are lost")
	losses, err := retry.Do(ctx, outage, always, func() ([]kafka.Loss, error) { return t.reader.Losses(ctx) })
	var records []kafka.Record
	for _, loss := range losses {
		for _, key := range loss.Subjects {
			if r, needed := read.stopFor([]byte(key), loss, read != o); needed && chosen(connectorOfOffset(key)) {
				records = append(records, r)
			}
		}
	}
	if len(records) > 0 {
		_, err = retry.Do(ctx, outage, always, func() (none struct{}, _ error) {
			j, err := o.reopen(ctx)
			if err != nil {
				return none, err
			}
			return none, j.write(ctx, records...)
		})
	}
	if err != nil {
		log.Error("cannot stop the sources whose offsets Kafka may have lost; they may send records again", "topic", t.name, "error", err)
	}
}

// stopFor returns the record to write for a key whose last record is lost.
func (o *Offsets) stopFor(key []byte, loss kafka.Loss, own bool) (_ kafka.Record, needed bool) {
	id, _ := canonical(key)
	o.mu.Lock()
	defer o.mu.Unlock()
	if earlier, found := o.stops[string(key)]; found {
		value, _ := json.Marshal(earlier.stopValue)
		return kafka.Record{Key: key, Value: value}, true
	}
	lost := o.offsets[id]
	if unread, found := o.written[string(key)]; found && unread.timestamp >= lost.timestamp {
		lost.value, lost.timestamp = unread.value, unread.timestamp
	}
	k := stopKey{Topic: loss.Topic, Own: own, Timestamp: lost.timestamp, At: lost.at}
	var partition json.RawMessage
	if !bytes.Equal(lost.key, key) || json.Unmarshal(key, &[2]any{&k.Connector, &partition}) != nil || k.Connector == "" {
		return kafka.Record{}, false
	}
	k.Partition = string(partition)
	stopping, _ := json.Marshal([2]any{"", k})
	value, _ := json.Marshal(stopValue{cmp.Or(string(lost.value), "null")})
	// A removal does no harm where all that it removed is lost too.
	return kafka.Record{Key: stopping, Value: value}, lost.value != nil || loss.Start > 0
}

func (o *Offsets) applyStop(r *kafka.Record) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.Value == nil {
		delete(o.stops, string(r.Key))
		return nil
	}
	s := stop{key: bytes.Clone(r.Key)}
	if json.Unmarshal(r.Key, &[2]any{new(string), &s.stopKey}) != nil || json.Unmarshal(r.Value, &s.stopValue) != nil {
		return errUnreadable
	}
	name, _ := json.Marshal(s.Connector)
	s.id, _ = canonical(fmt.Appendf(nil, "[%s,%s]", name, s.Partition))
	o.stops[string(r.Key)] = s
	close(o.stopAdded)
	o.stopAdded = make(chan struct{})
	return nil
}

// stopsOf returns a connector's stops by partition, and in each the latest first.
func (o *Offsets) stopsOf(connector string) (stops []stop) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.stops {
		if s.Connector == connector {
			stops = append(stops, s)
		}
	}
	slices.SortFunc(stops, func(a, b stop) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(b.Timestamp, a.Timestamp), cmp.Compare(b.At, a.At))
	})
	return stops
}

func (o *Offsets) removeStops(ctx context.Context, stops []stop) error {
	if len(stops) == 0 {
		return nil
	}
	tombstones := make([]kafka.Record, len(stops))
	for i, s := range stops {
		tombstones[i].Key = s.key
	}
	return o.journal.write(ctx, tombstones...)
}
