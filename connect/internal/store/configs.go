package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Configs is the config topic. A write returns once it shows in reads. Callers
// make one write at a time.
type Configs struct {
	journal journal
	// fenced takes the writes while it is set. See [Configs.Through].
	fenced journal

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

// PutConnector stores a config and the state that the connector is to be in.
func (c *Configs) PutConnector(ctx context.Context, name string, config map[string]string, target Target) error {
	var records []kafka.Record
	// The state goes first, so that a crash in between starts nothing that should be paused.
	if current, _ := c.Connector(name); current.Target != target {
		records = append(records, targetRecord(name, target))
	}
	return c.write(ctx, append(records, propertiesRecord(connectorPrefix+name, config))...)
}

// DeleteConnector removes a connector and its tasks.
func (c *Configs) DeleteConnector(ctx context.Context, name string) error {
	return c.write(ctx, kafka.Record{Key: []byte(connectorPrefix + name)}, kafka.Record{Key: []byte(targetPrefix + name)})
}

// PutTarget stores the state that a connector is to be in.
func (c *Configs) PutTarget(ctx context.Context, name string, target Target) error {
	if target == Stopped {
		// In one batch, so that a connector cannot be left running without tasks.
		return c.write(ctx, jsonRecord(commitPrefix+name, commitValue{Tasks: new(0)}), targetRecord(name, target))
	}
	return c.write(ctx, targetRecord(name, target))
}

// PutTasks replaces a connector's task configs, all at once.
func (c *Configs) PutTasks(ctx context.Context, name string, tasks []map[string]string) error {
	records := make([]kafka.Record, len(tasks))
	for i, config := range tasks {
		records[i] = propertiesRecord(taskPrefix+name+"-"+strconv.Itoa(i), config)
	}
	// The commit follows only once none of these was refused. If a lost reply has
	// it written twice, the second leaves no tasks, and the caller sees that.
	if err := c.writer().write(ctx, records...); err != nil {
		return err
	}
	return c.write(ctx, jsonRecord(commitPrefix+name, commitValue{Tasks: new(len(tasks))}))
}

// PutRestart passes a request to the workers that are running now.
func (c *Configs) PutRestart(ctx context.Context, restart Restart) error {
	return c.write(ctx, jsonRecord(restartPrefix+restart.Connector, restart))
}

// PutLevel passes a request to the workers that are running now.
func (c *Configs) PutLevel(ctx context.Context, level Level) error {
	return c.write(ctx, jsonRecord(loggerPrefix+level.Logger, level))
}

// PutSessionKey replaces the key.
func (c *Configs) PutSessionKey(ctx context.Context, key SessionKey) error {
	return c.write(ctx, jsonRecord(sessionKeyKey, key))
}

func (c *Configs) write(ctx context.Context, records ...kafka.Record) error {
	if err := c.writer().write(ctx, records...); err != nil {
		return err
	}
	return c.CatchUp(ctx)
}

// CatchUp returns once all that is in the topic shows in reads.
func (c *Configs) CatchUp(ctx context.Context) error { return c.journal.catchUp(ctx) }

func propertiesRecord(key string, props map[string]string) kafka.Record {
	return jsonRecord(key, map[string]map[string]string{"properties": props})
}

func targetRecord(name string, target Target) kafka.Record {
	value := targetValue{State: target, StateV2: target}
	if target == Stopped {
		value.State = Paused
	}
	return jsonRecord(targetPrefix+name, value)
}

// recordValue is made of strings and numbers, and so always encodes.
type recordValue interface {
	map[string]map[string]string | commitValue | targetValue | Restart | Level | SessionKey | Fencing | statusValue | topicValue | Notice
}

func jsonRecord[V recordValue](key string, value V) kafka.Record {
	encoded, _ := json.Marshal(value)
	return kafka.Record{Key: []byte(key), Value: encoded}
}
