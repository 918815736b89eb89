package twophase

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

// Step is one thing for the caller to do: either commit or publish.
type Step struct {
	Commit partition.Positions
	// Manifest, unless it is nil, must be stored before the commit.
	Manifest *checkpoint.Manifest
	Publish  connect.Token
}

// Machine is the protocol's state for the partitions of one assignment.
//
// It decides, and leaves all effects to its caller, who does each step before it asks for the next. If a step
// fails, the caller drops the machine and recovers a new one. If a commit gets no reply, the caller must first
// join the group in a new generation. Otherwise that commit could still land on top of later ones.
type Machine struct {
	// Table may be changed directly only while Next has no step.
	*checkpoint.Table
	// stages holds the unfinished ones. Only recovery finds more than one.
	stages []*stage
}

type stage struct {
	checkpoint.Outcome
	next  phase
	token connect.Token
	// ends holds this task's partitions in the stage.
	ends partition.Offsets
	// anchor is nil if another task has it.
	anchor *connect.TopicPartition
	// shared is set if another task has an intent.
	shared bool
}

type phase int

const (
	intend phase = iota
	decide
	publish
	passIntents
	passAnchor
)

// NewMachine returns the machine for a table that was just opened from the group. Its first steps finish what earlier owners left.
func NewMachine(g *checkpoint.Group, table *checkpoint.Table) *Machine {
	m := &Machine{Table: table}
	stages := make(map[string]*stage)
	// An outcome is kept only while some partition has an intent that needs it.
	unneeded := func(o checkpoint.Outcome) bool { return g.Intents[o.Stage] == 0 }
	for _, p := range table.Partitions() {
		entry := table.Entry(p)
		if slices.ContainsFunc(entry.Settled, unneeded) {
			table.Edit(p).Settled = slices.DeleteFunc(entry.Settled, unneeded)
		}
		s := stages[entry.Stage]
		if s == nil {
			if s = resume(g, entry.Stage); s != nil {
				stages[entry.Stage], m.stages = s, append(m.stages, s)
			}
		}
		switch {
		case s != nil:
			if s.ends[p] = entry.End; entry.Token != "" {
				s.anchor = p
			}
		case entry.Stage != "" || entry.End != 0:
			// The intent's maker has lost this partition, and is fenced, so its stage will never be decided.
			table.Edit(p).Stage, entry.End = "", 0
		}
	}
	for _, s := range m.stages {
		s.shared = g.Intents[s.Stage] > len(s.intents())
	}
	return m
}

// resume returns a stage at the step that it has reached, or nil if it was never decided.
func resume(g *checkpoint.Group, id string) *stage {
	if settled, found := g.Outcomes[id]; found {
		return &stage{Outcome: settled, next: passIntents, ends: make(partition.Offsets)}
	}
	if token, found := g.Decisions[id]; found {
		return &stage{Outcome: checkpoint.Outcome{Stage: id}, next: publish, token: token, ends: make(partition.Offsets)}
	}
	return nil
}

// Decide begins to publish a prepared stage, which holds the records from each
// partition's offset up to its end. The ID is random. Call it only when Next has
// no step, so that a stage is decided only after the one before it is published.
func (m *Machine) Decide(id string, token connect.Token, ends partition.Offsets) error {
	if err := checkText("token", string(token), connect.MaxTokenBytes); err != nil {
		return err
	}
	// The one with the least else to store has the most room for the token.
	burdens := make(map[*connect.TopicPartition]int, len(ends))
	for p := range ends {
		burdens[p] = burden(m.Entry(p))
	}
	anchor := slices.MinFunc(slices.Collect(maps.Keys(ends)), func(a, b *connect.TopicPartition) int {
		return cmp.Or(cmp.Compare(burdens[a], burdens[b]), partition.Compare(a, b))
	})
	m.stages = append(m.stages, &stage{Outcome: checkpoint.Outcome{Stage: id}, token: token, ends: ends, anchor: anchor})
	return nil
}

// Refuse reports that the last step's token is unpublishable. Once Next has no
// step, the caller reads again from Offsets.
func (m *Machine) Refuse(note string) error {
	m.stages[0].Unpublishable, m.stages[0].Note = true, note
	return checkText("note", note, connect.MaxNoteBytes)
}

func checkText(what, text string, limit int) error {
	if len(text) > limit || !utf8.ValidString(text) {
		return fmt.Errorf("the connector made a %s of %d bytes; it must be UTF-8, and at most %d", what, len(text), limit)
	}
	return nil
}

// Next returns the next step, or false if there is nothing to do.
func (m *Machine) Next() (Step, bool) {
	positions, manifest := m.TakeUnsaved()
	for ; positions == nil && len(m.stages) > 0; positions, manifest = m.TakeUnsaved() {
		s := m.stages[0]
		current := s.next
		s.next++
		switch current {
		case intend:
			// A crash from here leaves intents that the next owners drop, and a stage that is garbage.
			m.each(s.intents(), func(p *checkpoint.Entry, end int64) { p.Stage, p.End = s.Stage, end })
		case decide:
			// A crash from here leaves a token, which each new owner of a partition publishes.
			m.each(s.anchored(), func(p *checkpoint.Entry, end int64) { p.Stage, p.End, p.Token = s.Stage, end, s.token })
		case publish:
			return Step{Publish: s.token}, true
		case passIntents:
			// The token stays meanwhile, for any intent that a crash leaves.
			m.each(s.intents(), s.pass)
		case passAnchor:
			m.each(s.anchored(), s.pass)
			if s.anchor != nil && s.shared {
				anchor := m.Edit(s.anchor)
				anchor.Settled = append(anchor.Settled, s.Outcome)
			}
			m.stages = m.stages[1:]
		}
	}
	return Step{Commit: positions, Manifest: manifest}, positions != nil
}

func (m *Machine) each(ends partition.Offsets, change func(*checkpoint.Entry, int64)) {
	for p, end := range ends {
		change(m.Edit(p), end)
	}
}

func (s *stage) intents() partition.Offsets {
	intents := maps.Clone(s.ends)
	delete(intents, s.anchor)
	return intents
}

func (s *stage) anchored() partition.Offsets {
	if s.anchor == nil {
		return nil
	}
	return partition.Offsets{s.anchor: s.ends[s.anchor]}
}

// pass applies the stage's outcome to one of its partitions.
func (s *stage) pass(p *checkpoint.Entry, end int64) {
	p.Stage, p.End, p.Token = "", 0, ""
	if s.Unpublishable {
		p.Replays = condense(append(p.Replays, checkpoint.Replay{End: end, Note: s.Note}), 0)
		end = p.Offset
	}
	p.MoveTo(end)
}

// burden returns how much of a checkpoint's room is taken by earlier stages.
func burden(p *checkpoint.Entry) int {
	size := len(p.Settled) + len(p.Replays)
	for _, o := range p.Settled {
		size += len(o.Note)
	}
	for _, r := range p.Replays {
		size += len(r.Note)
	}
	return size
}
