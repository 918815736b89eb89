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
// they are one transaction. Refused has [ErrTooLarge] in the place of each edit that was left out.
func (c *Configs) Write(ctx context.Context, t *kafka.Transactor, edits ...Edit) (refused []error, err error) {
	j := c.journal
	if t != nil {
		j = within(j, t)
	}
	refused = make([]error, len(edits))
	wrote := false
	for _, part := range []func(Edit) []kafka.Record{
		func(e Edit) []kafka.Record { return e.bulky },
		func(e Edit) []kafka.Record { return e.small },
	} {
		var records []kafka.Record
		var owners []int
		for i, e := range edits {
			if refused[i] == nil {
				records, owners = append(records, part(e)...), append(owners, slices.Repeat([]int{i}, len(part(e)))...)
			}
		}
		if len(records) == 0 {
			continue
		}
		wrote, err = true, j.write(ctx, records...)
		if refusals, ok := errors.AsType[refusalsError](err); ok {
			for _, r := range refusals {
				refused[owners[r.Index]] = refusalsError{r}
			}
		} else if err != nil {
			return refused, err
		}
	}
	if !wrote {
		return refused, nil
	}
	if t != nil {
		if err := t.Commit(ctx); err != nil {
			return refused, err
		}
	}
	return refused, c.CatchUp(ctx)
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
