//go:build e2e

// Package differential runs the same generated records and configs through
// Apache's and Debezium's jars and through our plugins, and compares each record
// after each step.
package differential

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

var must = testbed.Must

type props = map[string]string

type plugin struct {
	Class  string `json:"class"`
	Config props  `json:"config"`
}

// name is the class without its package, and without $Key or $Value.
func (p plugin) name() string {
	name, _, _ := strings.Cut(p.Class[strings.LastIndex(p.Class, ".")+1:], "$")
	return name
}

type step struct {
	Transform plugin  `json:"transform"`
	Predicate *plugin `json:"predicate"`
	Negate    bool    `json:"negate"`
}

type header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// input is a record as Kafka holds it.
type input struct {
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Timestamp *int64   `json:"timestamp"`
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []header `json:"headers"`
}

// scenario is one set of plugin instances, and the records that pass through them.
type scenario struct {
	Key    plugin `json:"key"`
	Value  plugin `json:"value"`
	Header plugin `json:"header"`
	Steps  []step `json:"steps"`
	// Encoder, if there is one, writes the value that leaves the last step.
	Encoder *plugin `json:"encoder"`
	Inputs  []input `json:"inputs"`
	// Source makes them a source's records, and not a sink's.
	Source bool `json:"source"`
}

// state is a record's description, its value's encoding in hex, or one of the ends below.
type state struct {
	Text string `json:"text"`
	// Cause is an error's message, which is not compared.
	Cause string `json:"cause"`
}

// part returns the line that describes the key or the value.
func (s state) part(label string) string {
	_, rest, _ := strings.Cut(s.Text, "\n"+label+" ")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

const (
	refused = "refused"
	failed  = "failed"
	dropped = "dropped"
)

// trace has a record's state after decoding, after each step, and after encoding, as far as it got.
type trace []state

// runJava returns a trace for each input of each scenario.
func runJava(t *testing.T, scenarios []scenario) (traces [][]trace) {
	t.Helper()
	in, err := testbed.InstallDebezium(t.Context())
	must(t, err)
	question, answer := filepath.Join(t.TempDir(), "scenarios.json"), filepath.Join(t.TempDir(), "traces.json")
	text, err := json.Marshal(scenarios)
	must(t, err)
	must(t, os.WriteFile(question, text, 0o600))
	must(t, in.RunWithDebezium(t.Context(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-Duser.timezone=UTC", "-Duser.language=en", "-Duser.country=US", "-Dold.debezium="+in.OldDebeziumJar(),
		filepath.Join("java", "Driver.java"), question, answer))
	text, err = os.ReadFile(answer)
	must(t, err)
	must(t, json.Unmarshal(text, &traces))
	return traces
}

// difference is the first point at which the two sides disagree on a record.
type difference struct {
	scenario *scenario
	input    *input
	// plugin is the converter or the transform that was at work, and before what it was given.
	plugin     plugin
	before     state
	java, ours state
}

func compare(s *scenario, in *input, java, ours trace) *difference {
	for i := range min(len(java), len(ours)) {
		if java[i].Text == ours[i].Text {
			continue
		}
		d := &difference{scenario: s, input: in, plugin: s.Value, java: java[i], ours: ours[i]}
		switch {
		case i == 0 && java[0].part("value") == ours[0].part("value") && java[0].Cause+ours[0].Cause == "":
			d.plugin = s.Header
		case i > len(s.Steps):
			d.plugin, d.before = *s.Encoder, java[i-1]
		case i > 0:
			d.plugin, d.before = s.Steps[i-1].Transform, java[i-1]
		}
		return d
	}
	return nil
}

func (d *difference) String() string {
	before := d.before.Text
	if before == "" {
		steps, _ := json.Marshal(d.scenario.Steps)
		before = fmt.Sprintf("steps %s\nvalue %q\nheaders %q", steps, d.input.Value, d.input.Headers)
	}
	return fmt.Sprintf("%s %v\n-- given\n%s\n-- Java\n%s %s\n-- ours\n%s %s",
		d.plugin.Class, d.plugin.Config, before, d.java.Text, d.java.Cause, d.ours.Text, d.ours.Cause)
}
