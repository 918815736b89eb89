package store

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// The key prefixes of the status topic (Java's KafkaStatusBackingStore).
const (
	connectorStatusPrefix = "status-connector-"
	taskStatusPrefix      = "status-task-"
	topicStatusPrefix     = "status-topic-"
)

const maxTraceBytes = 32 << 10

// State is how a unit is doing.
type State string

// The states. Only a connector can be StateStopped.
const (
	StateUnassigned State = "UNASSIGNED"
	StateRunning    State = "RUNNING"
	StatePaused     State = "PAUSED"
	StateStopped    State = "STOPPED"
	StateFailed     State = "FAILED"
	StateRestarting State = "RESTARTING"
)

var states = []State{StateUnassigned, StateRunning, StatePaused, StateStopped, StateFailed, StateRestarting}

// Status is the last word on a unit.
type Status struct {
	State    State
	Trace    string
	WorkerID string
	// Generation is that of the workers' group.
	Generation int32
	// Version is the plugin's, or "" if it is not known.
	Version string
	// ByJava is set if a Java worker wrote it.
	ByJava bool
	// BesideJava is set if the unit runs as it does while a Java worker is in the group.
	BesideJava bool
}

type statusValue struct {
	State      State   `json:"state"`
	Trace      *string `json:"trace"`
	WorkerID   string  `json:"worker_id"`
	Generation int32   `json:"generation"`
	Version    *string `json:"version"`
	// Java passes over this member.
	BesideJava bool `json:"beside_java,omitempty"`
}

// Statuses is the status topic. Writes are queued, so that an outage holds up no task.
type Statuses struct {
	journal journal
	log     *slog.Logger
	wake    chan struct{}
	// stopped is closed once nothing more is written.
	stopped chan struct{}

	// The subjects of topics are those that a connector has used.
	topics  *subjects[struct{}]
	notices *subjects[Notice]

	mu    sync.Mutex
	known map[Unit]Status
	// queued holds the latest unwritten record of each key.
	queued map[string]kafka.Record
	// flushed are closed once what is queued now has been written.
	flushed  []chan struct{}
	onChange func(Unit)
}

// OnChange has notify called after each change to a unit's status from now on. It
// runs on the topic's reader, so it must not block.
func (s *Statuses) OnChange(notify func(Unit)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onChange = notify
}

// Get returns a unit's status as the topic has it.
func (s *Statuses) Get(unit Unit) (Status, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, found := s.known[unit]
	return status, found
}

// Units returns all that have a status.
func (s *Statuses) Units() []Unit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.known))
}

// Put queues a status.
func (s *Statuses) Put(unit Unit, status Status) {
	status.Trace = status.Trace[:min(len(status.Trace), maxTraceBytes)]
	s.queue(statusRecord(unit, &status))
}

// Delete queues the removal of a unit's status.
func (s *Statuses) Delete(unit Unit) { s.queue(statusRecord(unit, nil)) }

// Flush returns once all that was queued before it shows in [Statuses.Get], or has failed to be written, which is only logged.
func (s *Statuses) Flush(ctx context.Context) error {
	flushed := make(chan struct{})
	s.enqueue(func() { s.flushed = append(s.flushed, flushed) })
	select {
	case <-flushed:
		return s.journal.catchUp(ctx)
	case <-s.stopped:
		return errors.New("statuses are no longer written")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Statuses) queue(r kafka.Record) { s.enqueue(func() { s.queued[string(r.Key)] = r }) }

func (s *Statuses) enqueue(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Statuses) writeQueued(ctx context.Context) error {
	defer close(s.stopped)
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		s.mu.Lock()
		queued, flushed := s.queued, s.flushed
		s.queued, s.flushed = make(map[string]kafka.Record), nil
		s.mu.Unlock()

		if err := s.journal.write(ctx, slices.Collect(maps.Values(queued))...); err != nil && ctx.Err() == nil {
			s.log.Error("could not write statuses", "error", err)
		}
		for _, waiter := range flushed {
			close(waiter)
		}
	}
}

func statusRecord(unit Unit, status *Status) kafka.Record {
	key := connectorStatusPrefix + unit.String()
	if unit.IsTask {
		key = taskStatusPrefix + unit.String()
	}
	if status == nil {
		return kafka.Record{Key: []byte(key)}
	}
	value := statusValue{State: status.State, WorkerID: status.WorkerID, Generation: status.Generation, BesideJava: status.BesideJava}
	if status.Trace != "" {
		value.Trace = &status.Trace
	}
	if status.Version != "" {
		value.Version = &status.Version
	}
	return jsonRecord(key, value)
}

func (s *Statuses) apply(r *kafka.Record) error {
	key := string(r.Key)
	if use, ok := strings.CutPrefix(key, topicStatusPrefix); ok {
		return s.topics.apply(use, r.Value)
	}
	if notice, ok := strings.CutPrefix(key, noticePrefix); ok {
		return s.notices.apply(notice, r.Value)
	}
	unit, err := parseStatusKey(key)
	if err != nil {
		return err
	}
	s.mu.Lock()
	err = s.applyUnit(unit, r)
	notify := s.onChange
	s.mu.Unlock()
	if err == nil && notify != nil {
		notify(unit)
	}
	return err
}

func (s *Statuses) applyUnit(unit Unit, r *kafka.Record) error {
	if r.Value == nil {
		delete(s.known, unit)
		return nil
	}

	var v statusValue
	if json.Unmarshal(r.Value, &v) != nil || !slices.Contains(states, v.State) {
		return errUnreadable
	}
	// A task's old worker may write this after the new one has started it.
	old := s.known[unit]
	if unit.IsTask && v.State == StateUnassigned && old.State == StateRunning && old.WorkerID != v.WorkerID && old.Generation >= v.Generation {
		return nil
	}
	status := Status{State: v.State, WorkerID: v.WorkerID, Generation: v.Generation, ByJava: byJava(r), BesideJava: v.BesideJava}
	if v.Trace != nil {
		status.Trace = *v.Trace
	}
	if v.Version != nil {
		status.Version = *v.Version
	}
	s.known[unit] = status
	return nil
}

func parseStatusKey(key string) (Unit, error) {
	if name, ok := strings.CutPrefix(key, connectorStatusPrefix); ok {
		return ConnectorUnit(name), nil
	}
	if id, ok := strings.CutPrefix(key, taskStatusPrefix); ok {
		name, task, err := cutTask(id)
		return TaskUnit(name, task), err
	}
	return Unit{}, errors.New("its key is of no known kind")
}
