package task

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
)

// Stuck is where a sink's task has failed, if it can go on by passing one record, or offsets that retention has removed.
// It travels as the last line of the task's trace, which any worker can read, and which ends with the failure.
type Stuck struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Resume is the offset to go on from.
	Resume int64 `json:"resume_at"`
	// Kept says that the dead-letter queue has the record.
	Kept bool `json:"kept"`
}

const (
	keptSentence = "The dead-letter queue has the record. "
	// maxCauseBytes leaves room for the last line in a status.
	maxCauseBytes = 24 << 10
)

var stuckLine = regexp.MustCompile(`(?m)^(` + regexp.QuoteMeta(keptSentence) + `)?To go on at offset (\d+) of topic (\S+), partition (\d+), run: worker connectors skip .*$`)

// Failure returns the task's error.
func (s Stuck) Failure(d *catalog.Definition, cause string) error {
	// A secret that is cut in two would not be found.
	if cause = d.Secrets.Conceal(cause); len(cause) > maxCauseBytes {
		cause = strings.ToValidUTF8(cause[:maxCauseBytes], "") + "…"
	}
	var kept string
	if s.Kept {
		kept = keptSentence
	}
	return connect.Lasting(fmt.Errorf("%s\n%sTo go on at offset %d of topic %s, partition %d, run: %s", cause, kept, s.Resume, s.Topic, s.Partition, Command("skip", d.Name)))
}

// FindStuck reads a failed task's trace. It takes the last such line, since the cause may quote a record that imitates one.
func FindStuck(trace string) (s Stuck, found bool) {
	lines := stuckLine.FindAllStringSubmatch(trace, -1)
	if lines == nil {
		return s, false
	}
	parts := lines[len(lines)-1]
	resume, offsetErr := strconv.ParseInt(parts[2], 10, 64)
	partition, partitionErr := strconv.ParseInt(parts[4], 10, 32)
	return Stuck{Topic: parts[3], Partition: int32(partition), Resume: resume, Kept: parts[1] != ""}, offsetErr == nil && partitionErr == nil
}

var plainWord = regexp.MustCompile(`^\w[\w.@/:+-]*$`)

// Command spells one of `worker connectors` for a connector, so that it can be pasted into a shell.
func Command(verb, name string) string {
	if !plainWord.MatchString(name) {
		name = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	return "worker connectors " + verb + " " + name
}
