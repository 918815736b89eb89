package javahost

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/connect/internal/logging"
)

const (
	// afterglow is how long a config's secrets are still looked for when it is out of use. Its threads may outlive it.
	afterglow = 10 * time.Minute
	// kafkaLogger is above the loggers of Kafka's clients and runtime, which at INFO write pages for each task.
	kafkaLogger = "org.apache.kafka"

	maxLineBytes = 64 << 10
	keptLines    = 4
)

var javaLevels = map[string]slog.Level{
	"TRACE": slog.LevelDebug - 4, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo, "WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError + 4,
}

// relay writes what the host logs or prints to the worker's log, without the secrets of any config that the host has seen.
type relay struct {
	out    *slog.Logger
	levels atomic.Pointer[logging.Levels]

	mu    sync.Mutex
	veils map[string]*veil
}

type veil struct {
	conceal    func(string) string
	holders    int
	releasedAt time.Time
}

// Conceal passes the host's log through a function, until some time after release. Equal secrets should have the same ID.
func (h *Host) Conceal(id string, conceal func(string) string) (release func()) {
	r := &h.log
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.veils, func(_ string, v *veil) bool { return v.holders == 0 && time.Since(v.releasedAt) > afterglow })
	if r.veils == nil {
		r.veils = make(map[string]*veil)
	}
	if r.veils[id] == nil {
		r.veils[id] = &veil{conceal: conceal}
	}
	v := r.veils[id]
	v.holders++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		v.holders, v.releasedAt = v.holders-1, time.Now()
	}
}

// FollowLevels gives the host's loggers the levels that users set on the worker.
func (h *Host) FollowLevels(levels *logging.Levels) { h.log.levels.Store(levels) }

func (r *relay) conceal(text string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, v := range r.veils {
		text = v.conceal(text)
	}
	return text
}

func (r *relay) own() *slog.Logger {
	if levels := r.levels.Load(); levels != nil {
		return levels.Named(r.out, logging.Runtime)
	}
	return r.out
}

// javaLevels returns the level of each logger that has one. A command that is no worker wants only errors.
func (r *relay) javaLevels() map[string]string {
	levels := r.levels.Load()
	if levels == nil {
		return map[string]string{logging.Root: "ERROR"}
	}
	all := levels.All()
	set := map[string]string{logging.Root: all[logging.Root].Level}
	if all[logging.Root].Modified.IsZero() {
		set[kafkaLogger] = "WARN"
	}
	for name, setting := range all {
		if !setting.Modified.IsZero() {
			set[name] = setting.Level
		}
	}
	return set
}

type logLine struct{ Level, Logger, Context, Message, Trace string }

// write asks no level, since the host has applied them.
func (r *relay) write(line logLine) (any, error) {
	record := slog.NewRecord(time.Now(), javaLevels[line.Level], r.conceal(line.Message), 0)
	record.Add("logger", line.Logger)
	// Connect's context is "[connector|task-0] ", "[connector|task-0|offsets] " or "[connector|worker] ".
	if connector, rest, found := strings.Cut(strings.TrimPrefix(line.Context, "["), "|"); found {
		record.Add("connector", connector)
		if task, isTask := strings.CutPrefix(rest, "task-"); isTask {
			record.Add("task", strings.TrimSuffix(strings.TrimSuffix(task, "] "), "|offsets"))
		}
	}
	if line.Trace != "" {
		record.Add("trace", r.conceal(line.Trace))
	}
	_ = r.out.Handler().Handle(context.Background(), record) // As for any other line of the log.
	return nil, nil                                          //nolint:nilnil // A note has no answer.
}

// output takes what the process prints.
type output struct {
	relay   *relay
	partial []byte
	recent  []string
}

func (r *relay) capture() *output { return &output{relay: r} }

func (o *output) Write(printed []byte) (int, error) {
	for part := range bytes.Lines(printed) {
		if len(o.partial) <= maxLineBytes {
			o.partial = append(o.partial, part...)
		}
		if part[len(part)-1] == '\n' {
			o.flush()
		}
	}
	return len(printed), nil
}

func (o *output) flush() {
	// A secret that is cut off would not be recognised.
	if len(o.partial) > maxLineBytes {
		o.partial = fmt.Appendf(o.partial[:0], "left out a line of more than %d bytes", maxLineBytes)
	}
	line := strings.TrimSpace(o.relay.conceal(string(o.partial)))
	// A JVM repeats the flags that it finds in its environment, passwords and all.
	if o.partial = o.partial[:0]; line == "" || strings.HasPrefix(strings.TrimPrefix(line, "NOTE: "), "Picked up ") {
		return
	}
	o.recent = append(o.recent[max(len(o.recent)+1-keptLines, 0):], line)
	o.relay.own().Info(line, "logger", "java.stdout")
}

// last returns the last lines, once the process has ended.
func (o *output) last() string {
	o.flush()
	return strings.Join(o.recent, " ")
}
