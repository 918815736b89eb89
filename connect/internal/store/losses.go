package store

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// lossTimeout limits a look at what was lost.
const lossTimeout = 5 * time.Second

// content is what a report of lost records has to know about a topic.
type content struct {
	// subjectOf returns what a record is about, or "".
	subjectOf func(*kafka.Record) string
	// connectorOf is nil where the subjects are connectors' names.
	connectorOf func(subject string) string
	// effect tells an operator what the loss means.
	effect string
}

var (
	configContent  = content{connectorOfConfig, nil, "the last changes to these connectors are undone; check their configs and states, and make the changes again"}
	offsetContent  = content{keyOf, connectorOfOffset, "these sources stop if they are exactly once; the others go on from earlier offsets, and send again what came after those"}
	historyContent = content{groupOfHistory, nil, "the workers that were running write these groups' history again"}
	statusContent  = content{connectorOfStatus, nil, "statuses are written again as these connectors start"}
)

func (t *topic) reportLosses(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lossTimeout)
	defer cancel()
	losses, err := t.reader.Losses(ctx)
	if err != nil {
		t.log.Warn("cannot tell which records of an internal topic Kafka has lost, if any", "topic", t.name, "error", err)
	}
	for _, loss := range losses {
		t.log.Error("Kafka has lost records of an internal topic", "topic", t.name, "partition", loss.Partition,
			"first_offset", loss.Start, "last_offset", loss.End-1, "connectors", strings.Join(t.content.connectors(loss.Subjects), ","), "effect", t.content.effect)
	}
}

// hasLosses reports false if it cannot tell soon.
func (t *topic) hasLosses(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, lossTimeout)
	defer cancel()
	losses, _ := t.reader.Losses(ctx)
	return len(losses) > 0
}

func (c content) connectors(subjects []string) []string {
	if c.connectorOf == nil {
		return subjects
	}
	var names []string
	for _, subject := range subjects {
		if name := c.connectorOf(subject); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func connectorOfConfig(r *kafka.Record) string {
	key := string(r.Key)
	for _, prefix := range []string{connectorPrefix, targetPrefix, commitPrefix, restartPrefix, fencingPrefix} {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			return name
		}
	}
	if id, ok := strings.CutPrefix(key, taskPrefix); ok {
		name, _, _ := cutTask(id)
		return name
	}
	return ""
}

func keyOf(r *kafka.Record) string { return string(r.Key) }

func connectorOfOffset(key string) string {
	var name [1]string // The partition follows it.
	_ = json.Unmarshal([]byte(key), &name)
	return name[0]
}

func connectorOfStatus(r *kafka.Record) string {
	key := string(r.Key)
	if strings.HasPrefix(key, topicStatusPrefix) || strings.HasPrefix(key, noticePrefix) {
		_, name, _ := strings.Cut(key, subjectSeparator)
		return name
	}
	unit, _ := parseStatusKey(key)
	return unit.Connector
}

func groupOfHistory(r *kafka.Record) string {
	key, _ := parseHistoryKey(r.Key)
	return key.Group
}
