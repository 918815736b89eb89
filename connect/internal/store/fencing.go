package store

import (
	"context"
	"encoding/json"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Fencing is the record that all of a source's earlier tasks have been locked out (KIP-618).
// It outlives its connector. The zero value stands for a connector that never had one.
type Fencing struct {
	// Tasks is how many have been allowed to start since.
	Tasks int `json:"task-count"`
	// next is the offset after the record.
	next int64
}

// Covers reports whether the connector's current tasks may start.
func (f Fencing) Covers(c Connector) bool { return f.next > c.TasksRevision }

func (s *configState) applyFencing(name string, r *kafka.Record) error {
	f := Fencing{Tasks: -1, next: r.Offset + 1}
	if json.Unmarshal(r.Value, &f) != nil || f.Tasks < 0 {
		return errUnreadable
	}
	s.fencings[name] = f
	return nil
}

// Fencing returns a connector's latest.
func (c *Configs) Fencing(name string) Fencing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.fencings[name]
}

// CatchUpToOpen is [Store.CatchUp] for a worker that is starting. It does not wait for the transaction of a
// leader that crashed: only the next leader ends that before its timeout, and this worker may be the one.
func (s *Store) CatchUpToOpen(ctx context.Context) error {
	if t, ok := s.Configs.journal.(*topic); ok {
		if err := t.reader.CatchUpToOpen(ctx); err != nil {
			return err
		}
	}
	return s.Statuses.journal.catchUp(ctx)
}
