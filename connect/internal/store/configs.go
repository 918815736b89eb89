package store

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Configs is the config topic.
type Configs struct {
	journal journal

	mu       sync.Mutex
	state    configState
	onChange func(Change)
}

// OnChange has notify called after each record from now on. It runs on the
// topic's reader, so it must not block.
func (c *Configs) OnChange(notify func(Change)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onChange = notify
}

func (c *Configs) apply(r *kafka.Record) error {
	c.mu.Lock()
	change, err := c.state.apply(r)
	notify := c.onChange
	c.mu.Unlock()
	if err != nil {
		change = Change{}
	}
	if notify != nil {
		notify(change)
	}
	return err
}

// pass moves the position over what is no record to this worker. A Java worker in the middle of the
// roll-out of exactly-once sources reads aborted records too, and nobody must wait to catch up with it.
func (c *Configs) pass(next int64) {
	c.mu.Lock()
	moved, notify := next > c.state.position.Next, c.onChange
	c.state.position.Next = max(next, c.state.position.Next)
	c.mu.Unlock()
	if moved && notify != nil {
		notify(Change{})
	}
}

// Position returns how far the topic has been read.
func (c *Configs) Position() Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.position
}

// Units returns every connector and task, as of the position.
func (c *Configs) Units() ([]Unit, Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var units []Unit
	for _, connector := range c.state.connectors {
		units = append(units, connector.Units()...)
	}
	return units, c.state.position
}

// SessionKey returns the latest key, which is empty if there is none.
func (c *Configs) SessionKey() SessionKey {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.sessionKey
}

// Connector returns the named connector.
func (c *Configs) Connector(name string) (Connector, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.connector(name)
}

// Names returns the connectors' names, sorted.
func (c *Configs) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.state.connectors))
}

// CatchUp returns once all that is in the topic shows in reads.
func (c *Configs) CatchUp(ctx context.Context) error { return c.journal.catchUp(ctx) }
