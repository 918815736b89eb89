package twophase

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

var p0, p1 = &connect.TopicPartition{Topic: "t"}, &connect.TopicPartition{Topic: "t", Partition: 1}

type testGroup struct{ *checkpoint.Group }

func (g testGroup) Recover(a checkpoint.Assignment) *Machine { return NewMachine(g.Group, g.Open(a)) }

func group(t *testing.T, metadata ...string) testGroup {
	t.Helper()
	stored := map[partition.Name]partition.Position{}
	for p, text := range metadata {
		stored[partition.Name{Topic: "t", Partition: int32(p)}] = partition.Position{Offset: 5, Metadata: text}
	}
	g, err := checkpoint.ReadGroup(stored, nil)
	if err != nil {
		t.Fatal(err)
	}
	return testGroup{g}
}

func expectSteps(t *testing.T, m *Machine, want ...string) {
	t.Helper()
	var got []string
	for step, more := m.Next(); more; step, more = m.Next() {
		if step.Publish != "" {
			got = append(got, "publish "+string(step.Publish))
		}
		for _, p := range slices.SortedFunc(maps.Keys(step.Commit), partition.Compare) {
			got = append(got, fmt.Sprintf("%d@%d %s", p.Partition, step.Commit[p].Offset, step.Commit[p].Metadata))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// Users' groups hold these texts, so every later release has to read them.
func TestTheStoredFormat(t *testing.T) {
	const (
		intent   = `lockstep1 {"stage":"s","end":7}`
		decision = `lockstep1 {"stage":"s","end":9}` + "\nthe\ntoken"
		refused  = `lockstep1 {"settled":[{"stage":"s","unpublishable":true,"note":"n"}]}`
	)
	only := func(p *connect.TopicPartition) checkpoint.Assignment {
		return checkpoint.Assignment{Partitions: []*connect.TopicPartition{p}}
	}

	m := group(t, "", "another program's").Recover(checkpoint.Assignment{Partitions: []*connect.TopicPartition{p0, p1}})
	if err := m.Decide("s", "the\ntoken", partition.Offsets{p0: 9, p1: 7}); err != nil {
		t.Fatal(err)
	}
	expectSteps(t, m, "1@5 "+intent, "0@5 "+decision, "publish the\ntoken", "1@7 ", "0@9 ")

	expectSteps(t, group(t, "", intent).Recover(only(p1)), "1@5 ")
	expectSteps(t, group(t, decision, intent).Recover(only(p1)), "publish the\ntoken", "1@7 ")
	expectSteps(t, group(t, decision, intent).Recover(only(p0)), "publish the\ntoken", `0@9 lockstep1 {"settled":[{"stage":"s"}]}`)
	expectSteps(t, group(t, refused, intent).Recover(only(p1)), `1@5 lockstep1 {"replays":[{"end":7,"note":"n"}]}`)
	expectSteps(t, group(t, refused, "").Recover(only(p0)), "0@5 ")

	// An earlier release padded decisions with spaces.
	expectSteps(t, group(t, strings.Replace(decision, "}", "}   ", 1)).Recover(only(p0)), "publish the\ntoken", "0@9 ")

	expectSteps(t, group(t, `lockstep1 {"stopped":true}`).Recover(only(p0)))
}

func TestTheShapeThatAnEarlierReleaseStoredIsReadAndDropped(t *testing.T) {
	g := group(t, `lockstep1 {"shape":{"topic_id":"id","partitions":2}}`)
	if shape, read := g.Shape("t"); shape != (checkpoint.Shape{TopicID: "id", Partitions: 2}) || !read {
		t.Errorf("got %v, %v", shape, read)
	}
	expectSteps(t, g.Recover(checkpoint.Assignment{Partitions: []*connect.TopicPartition{p0}}), "0@5 ")
}

func TestALostTailTakesItsReplaysAlong(t *testing.T) {
	m := group(t, `lockstep1 {"replays":[{"end":9,"note":"n"}]}`).Recover(checkpoint.Assignment{Partitions: []*connect.TopicPartition{p0}})
	m.Truncate(p0, 7)
	expectSteps(t, m, `0@5 lockstep1 {"replays":[{"end":7,"note":"n"}]}`)
	m.Truncate(p0, 3)
	expectSteps(t, m, "0@3 ")
}

func TestACheckpointThatCannotBeReadIsNotPassedOver(t *testing.T) {
	for _, metadata := range []string{"lockstep3 {}", "lockstep2 {}", "lockstep1 {", `lockstep2 {"manifest":{"id":"gone"}}`} {
		if _, err := checkpoint.ReadGroup(map[partition.Name]partition.Position{{Topic: "t"}: {Metadata: metadata}}, nil); err == nil {
			t.Errorf("%q is accepted", metadata)
		}
	}
}

func TestTheStoredFormatOfAManifest(t *testing.T) {
	stored := map[partition.Name]partition.Position{
		{Topic: "t"}:               {Offset: 5, Metadata: `lockstep2 {"stage":"s","end":9,"manifest":{"id":"m","entry":1}}` + "\nmanifest"},
		{Topic: "t", Partition: 1}: {Offset: 5, Metadata: `lockstep2 {"stage":"r","end":7,"manifest":{"id":"m","entry":0}}`},
	}
	g, err := checkpoint.ReadGroup(stored, func(string) ([]byte, error) {
		return []byte(`{"notes":["a","b"],"entries":[{"replays":[{"end":5,"note":0},{"end":8,"note":0}]},` +
			`{"token":"the token","settled":[{"stage":"r","unpublishable":true,"note":1}]}]}`), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	only := func(p *connect.TopicPartition) *Machine {
		return testGroup{g}.Recover(checkpoint.Assignment{Partitions: []*connect.TopicPartition{p}})
	}
	expectSteps(t, only(p0), "publish the token", `0@9 lockstep1 {"settled":[{"stage":"r","unpublishable":true,"note":"b"}]}`)
	expectSteps(t, only(p1), `1@5 lockstep1 {"replays":[{"end":8,"note":"a"},{"end":7,"note":"b"}]}`)
}

func TestADecisionDoesNotGrowWithItsToken(t *testing.T) {
	decide := func(tokenBytes int) Step {
		m := group(t, "").Recover(checkpoint.Assignment{Partitions: []*connect.TopicPartition{p0}})
		if err := m.Decide("s", connect.Token(strings.Repeat("t", tokenBytes)), partition.Offsets{p0: 9}); err != nil {
			t.Fatal(err)
		}
		step, _ := m.Next()
		return step
	}
	if decide(3000).Manifest != nil {
		t.Error("a token that fits has a manifest")
	}
	if few, many := decide(5000).Commit[p0].Metadata, decide(5_000_000).Commit[p0].Metadata; len(few) != len(many) || len(many) > 200 {
		t.Errorf("the decisions have %d and %d bytes", len(few), len(many))
	}
}

func TestAUserWhoSkipsSomeOfAReplayKeepsItsLongNote(t *testing.T) {
	note, name := strings.Repeat("n", 5000), partition.NameOf(p0)
	m := group(t, `lockstep1 {"replays":[{"end":9,"note":"`+note+`"}]}`).Recover(checkpoint.Assignment{Partitions: []*connect.TopicPartition{p0}})
	m.Edit(p0)
	step, _ := m.Next()
	read := func(position partition.Position) *checkpoint.Group {
		g, err := checkpoint.ReadGroup(map[partition.Name]partition.Position{name: position}, func(string) ([]byte, error) { return step.Manifest.Content, nil })
		if err != nil || len(position.Metadata) > 200 {
			t.Fatalf("the checkpoint has %d bytes: %v", len(position.Metadata), err)
		}
		return g
	}
	replays := read(read(step.Commit[p0]).Moved(name, 7)).Open(checkpoint.Assignment{Partitions: []*connect.TopicPartition{p0}}).Replays()
	if len(replays) != 1 || replays[0].Note != note {
		t.Errorf("got %.100v", replays)
	}
	if passed := read(step.Commit[p0]).Moved(name, 9); passed.Metadata != "" {
		t.Errorf("beyond the replay, the checkpoint is %s", passed.Metadata)
	}
}
