package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Edit is a change to the config topic that is not written yet. The zero value changes nothing.
type Edit struct {
	// bulky records hold configs, which Kafka may refuse. The small ones follow only if it has taken all of those.
	bulky, small []kafka.Record
}

func smallEdit(records ...kafka.Record) Edit { return Edit{small: records} }

// PutConnector stores a config, and moves the connector from the state that the topic has for it to another.
func PutConnector(name string, config map[string]string, from, to Target) Edit {
	var records []kafka.Record
	// The state goes first, so that a crash in between starts nothing that should be paused.
	if from != to {
		records = append(records, targetRecord(name, to))
	}
	return Edit{bulky: append(records, propertiesRecord(connectorPrefix+name, config))}
}

// DeleteConnector removes a connector and its tasks.
func DeleteConnector(name string) Edit {
	return smallEdit(kafka.Record{Key: []byte(connectorPrefix + name)}, kafka.Record{Key: []byte(targetPrefix + name)})
}

// PutTarget stores the state that a connector is to be in.
func PutTarget(name string, target Target) Edit {
	if target == Stopped {
		// In one batch, so that a connector cannot be left running without tasks.
		return smallEdit(jsonRecord(commitPrefix+name, commitValue{Tasks: new(0)}), targetRecord(name, target))
	}
	return smallEdit(targetRecord(name, target))
}

// PutTasks replaces a connector's task configs, all at once. If a lost
// reply has their commit written twice, the second leaves no tasks, and the caller sees that.
func PutTasks(name string, tasks []map[string]string) Edit {
	e := smallEdit(jsonRecord(commitPrefix+name, commitValue{Tasks: new(len(tasks))}))
	for i, config := range tasks {
		e.bulky = append(e.bulky, propertiesRecord(taskPrefix+name+"-"+strconv.Itoa(i), config))
	}
	return e
}

// PutFencing records that a connector's current tasks, of which there are that many, may start.
func PutFencing(name string, tasks int) Edit {
	return smallEdit(jsonRecord(fencingPrefix+name, Fencing{Tasks: tasks}))
}

// PutRestart passes a request to the workers that are running now.
func PutRestart(restart Restart) Edit {
	return smallEdit(jsonRecord(restartPrefix+restart.Connector, restart))
}

// PutLevel passes a request to the workers that are running now.
func PutLevel(level Level) Edit { return smallEdit(jsonRecord(loggerPrefix+level.Logger, level)) }

// PutSessionKey replaces the key.
func PutSessionKey(key SessionKey) Edit { return smallEdit(jsonRecord(sessionKeyKey, key)) }

// Write stores edits of different connectors, and returns once they show in reads. With a transactor,
// they are one transaction. Refused has [ErrTooLarge] in the place of each edit that did not take effect.
func (c *Configs) Write(ctx context.Context, t *kafka.Transactor, edits ...Edit) (refused []error, _ error) {
	w := editing{journal: c.journal, edits: edits, refused: make([]error, len(edits))}
	if !slices.ContainsFunc(edits, func(e Edit) bool { return len(e.bulky)+len(e.small) > 0 }) {
		return w.refused, nil
	}
	if t != nil {
		w.journal = within(c.journal, t)
	}
	bulky := func(e Edit) []kafka.Record { return e.bulky }
	whole, err := w.write(ctx, bulky)
	// A transaction can take back what Kafka has stored of a refused edit.
	for t != nil && !whole && err == nil {
		if err = t.Conclude(ctx); err == nil {
			whole, err = w.write(ctx, bulky)
		}
	}
	if err == nil {
		_, err = w.write(ctx, func(e Edit) []kafka.Record { return e.small })
	}
	if err == nil && t != nil {
		err = t.Commit(ctx)
	}
	if err == nil {
		err = c.CatchUp(ctx)
	}
	return w.refused, err
}

// editing is one call of [Configs.Write].
type editing struct {
	journal journal
	edits   []Edit
	refused []error
}

// write stores a part of each edit that has not been refused, and reports whether Kafka took all of that.
func (w *editing) write(ctx context.Context, part func(Edit) []kafka.Record) (whole bool, _ error) {
	var records []kafka.Record
	var owners []int
	for i, e := range w.edits {
		if w.refused[i] == nil {
			records, owners = append(records, part(e)...), append(owners, slices.Repeat([]int{i}, len(part(e)))...)
		}
	}
	err := w.journal.write(ctx, records...)
	refusals, some := errors.AsType[refusalsError](err)
	if !some {
		return true, err
	}
	for _, r := range refusals {
		w.refused[owners[r.Index]] = refusalsError{r}
	}
	return false, nil
}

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
