// Package letters works out which records a sink's dead letters ask to have delivered again. It does no I/O.
package letters

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// The headers of a dead letter.
const (
	// ContextPrefix starts the names of those that Java writes too.
	ContextPrefix = "__connect.errors."
	// StoppedHeader marks the letter of a record that failed its task. Unless a user skipped it, a later run may have delivered it.
	StoppedHeader = "__lockstep.stopped"
	// LogHeader has the record's [LogAndPass]. Java's headers alone may name a record that has taken its offset.
	LogHeader = "__lockstep.log"
)

// LogOf tells a partition from those that had its name and its offsets before.
func LogOf(p *connect.TopicPartition) string {
	return history.TopicID(p.TopicID) + "." + strconv.Itoa(int(p.Losses))
}

// LogAndPass adds the pass in which a record was read.
func LogAndPass(p *connect.TopicPartition, pass int32) string {
	return LogOf(p) + " " + strconv.Itoa(int(pass))
}

// letter is what the headers say.
type letter struct {
	connector string
	// origin is the zero value if they do not say.
	origin  connect.Origin
	log     string
	pass    int32
	stopped bool
}

func read(r *kafka.Record) letter {
	// A record that was a dead letter before has two sets of headers. Each begins with the topic, and the last is ours.
	own := make(map[string]string)
	for _, h := range slices.Backward(r.Headers) {
		name := strings.TrimPrefix(string(h.Key), ContextPrefix)
		if len(name) < len(h.Key) || name == StoppedHeader || name == LogHeader {
			if own[name] = string(h.Value); name == "topic" {
				break
			}
		}
	}
	log, number, _ := strings.Cut(own[LogHeader], " ")
	pass, _ := strconv.ParseInt(number, 10, 32) // Java gives none.
	return letter{own["connector.name"], connect.ParseOrigin(own["topic"], own["partition"], own["offset"]), log, int32(pass), own[StoppedHeader] != ""}
}

// Author returns the connector that wrote a letter, or "" if it does not say.
func Author(r *kafka.Record) string { return read(r).connector }

// Subject returns the record that a letter is about, or the zero value if it does not say.
// The topic's ID is as [history.TopicID] spells it, and empty in a letter that Java wrote.
func Subject(r *kafka.Record) (_ connect.Origin, topicID string) {
	l := read(r)
	topicID, _, _ = strings.Cut(l.log, ".")
	return l.origin, topicID
}
