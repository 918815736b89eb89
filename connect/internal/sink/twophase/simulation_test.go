package twophase

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

// The world here is a coordinator, a destination with a few tables, and tasks that
// drive machines, taking turns at random. Every record goes to every table. The
// coordinator limits the size of a checkpoint, and a history keeps manifests.

const (
	partitionCount = 4
	logEnd         = 12
	tableCount     = 4
	metadataLimit  = 4096
)

var seeds = flag.Uint64("seeds", 1000, "how many schedules to try")

// flaw breaks one thing that the protocol relies on, to show that the simulation would notice.
type flaw string

const (
	sound           flaw = ""
	unfenced        flaw = "the coordinator accepts a replaced task's commit"
	takesUnasked    flaw = "a task loses a partition to another, and goes on committing"
	resendsBlindly  flaw = "a task sends a commit again in the same generation, and the first lands late"
	readsOwnOnly    flaw = "a task reads only its own partitions' checkpoints"
	forgetsOutcomes flaw = "an anchor drops its token while other tasks have intents"
	ignoresReplays  flaw = "a replay writes to tables that were published"
	derivedIDs      flaw = "tokens are named after offsets, which are then reset"
	keepsEveryItem  flaw = "notes that are sets are not condensed"

	commitsFirst       flaw = "a manifest is stored after its commit"
	collectsPeers      flaw = "a task collects the manifests of tasks that began in an earlier generation"
	collectsAsZombie   flaw = "a task collects without confirming that it has its partitions"
	collectsOwnOnly    flaw = "a task collects no manifest of its predecessors"
	collectsReferenced flaw = "a task looks for references in its own partitions alone"
)

// hardship is what a world does to its tasks beside crashes.
type hardship struct {
	// resets lets an operator erase checkpoints, after which records may repeat.
	resets bool
	// doom makes nearly every stage unpublishable until the world is calm.
	doom bool
	// opaque gives each stage a note like no other, so that notes pile up.
	opaque bool
	// sprawl makes most tokens and notes too long for a checkpoint.
	sprawl bool
}

type row struct {
	table     int
	partition int32
	offset    int64
}

type stagedRows struct {
	rows []row
	// doomed is set if only the tables in the note can be published.
	doomed, published bool
	note              string
}

type request struct {
	from      *simTask
	positions partition.Positions
}

type world struct {
	random *rand.Rand
	flaw   flaw
	hardship
	calm bool
	// problem is the first thing that should not have happened.
	problem error
	// trace is set to tell the story of a seed that has failed.
	trace *strings.Builder
	seals int

	generation int
	stored     map[partition.Name]partition.Position
	delayed    []request
	// tasks holds those that run, and owners those that the group has given partitions.
	tasks, owners []*simTask
	manifests     map[string][]byte
	// places has each manifest's partition, and makers the task that stored it.
	places map[string]partition.Name
	makers map[string]*simTask

	stages  map[connect.Token]*stagedRows
	visible []row
}

type simTask struct {
	// generation is that in which it began. It commits in later ones too, until it is fenced.
	generation int
	fenced     bool
	partitions []*connect.TopicPartition
	machine    *Machine
	// step is the one that it has taken from the machine and not yet done.
	step *Step
	// halfway says that it has done the first of a step's two requests.
	halfway bool
	rewinds bool

	read    partition.Offsets
	replays []connect.Replay
	rows    []row
	reached partition.Offsets
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, format+"\n", args...)
	}
}

func (w *world) mishap(oneIn int) bool { return !w.calm && w.random.IntN(oneIn) == 0 }

// rebalance leaves some tasks as they are. It fences the others, of which some live on as zombies, and gives their partitions to new ones.
func (w *world) rebalance() {
	kept := make(map[int32]bool)
	w.owners = slices.DeleteFunc(w.owners, func(t *simTask) bool {
		t.fenced = !slices.Contains(w.tasks, t) || !w.mishap(2)
		for i, p := range t.partitions {
			kept[p.Partition] = !t.fenced && (w.flaw != takesUnasked || i > 0)
		}
		return t.fenced
	})
	w.generation++
	w.tasks = slices.DeleteFunc(w.tasks, func(t *simTask) bool { return t.fenced && !w.mishap(2) })
	owners := make([]*simTask, 1+w.random.IntN(3))
	for i := range owners {
		owners[i] = &simTask{generation: w.generation}
	}
	for p := range int32(partitionCount) {
		if kept[p] {
			continue
		}
		owner := owners[w.random.IntN(len(owners))]
		owner.partitions = append(owner.partitions, &connect.TopicPartition{Topic: "t", Partition: p})
		if name := (partition.Name{Topic: "t", Partition: p}); w.resets && w.mishap(20) {
			w.logf("reset %d", p)
			w.stored[name] = partition.Position{Offset: w.random.Int64N(w.stored[name].Offset + 1)}
			if w.flaw == derivedIDs {
				// The operator wants it loaded anew.
				w.visible = slices.DeleteFunc(w.visible, func(r row) bool { return r.partition == p && r.offset >= w.stored[name].Offset })
			}
		}
	}
	w.tasks, w.owners = append(w.tasks, owners...), append(w.owners, owners...)
	w.logf("generation %d", w.generation)
}

func (w *world) land(r request, partly bool) bool {
	if r.from.fenced && w.flaw != unfenced {
		return false
	}
	for _, p := range slices.SortedFunc(maps.Keys(r.positions), partition.Compare) {
		if !partly || w.random.IntN(2) == 0 {
			w.stored[partition.NameOf(p)] = r.positions[p]
			w.logf("  %d at %d: %.200s", p.Partition, r.positions[p].Offset, r.positions[p].Metadata)
		}
	}
	return true
}

// act has a task do one thing, and reports whether it lives on.
func (w *world) act(t *simTask) bool {
	switch {
	case t.fenced && w.sprawl && w.mishap(2):
		// It was frozen just before it collected.
		w.collect(t)
	case t.machine == nil:
		return w.recover(t)
	case t.step != nil && (t.read == nil || w.random.IntN(3) > 0):
		return w.perform(t)
	case t.step == nil && (t.read == nil || t.rewinds):
		t.read, t.replays, t.rows, t.reached, t.rewinds = t.machine.Offsets(), t.machine.Replays(), nil, partition.Offsets{}, false
	case t.step == nil && len(t.reached) > 0 && w.random.IntN(3) == 0:
		w.seal(t)
	case len(t.partitions) > 0:
		w.stageRecord(t, t.partitions[w.random.IntN(len(t.partitions))])
	}
	return true
}

func (w *world) recover(t *simTask) bool {
	stored := maps.Clone(w.stored)
	if w.flaw == readsOwnOnly {
		maps.DeleteFunc(stored, func(name partition.Name, _ partition.Position) bool {
			return !slices.ContainsFunc(t.partitions, func(p *connect.TopicPartition) bool { return partition.NameOf(p) == name })
		})
	}
	group, err := checkpoint.ReadGroup(stored, w.manifest)
	if err != nil {
		w.problem = err
		return false
	}
	if w.flaw == forgetsOutcomes {
		clear(group.Intents)
	}
	t.machine = NewMachine(group, group.Open(checkpoint.Assignment{Partitions: t.partitions}))
	w.collect(t)
	t.advance()
	return true
}

func (w *world) manifest(id string) ([]byte, error) {
	if content, found := w.manifests[id]; found {
		return content, nil
	}
	return nil, checkpoint.ErrNoManifest
}

func (w *world) keep(t *simTask) {
	m := t.step.Manifest
	w.logf("generation %d stores %s", t.generation, m.ID)
	w.manifests[m.ID], w.places[m.ID], w.makers[m.ID] = m.Content, partition.NameOf(m.Partition), t
}

func (w *world) collect(t *simTask) {
	if len(w.places) == 0 || (t.fenced && w.flaw != collectsAsZombie) {
		return
	}
	owned := t.partitions
	if w.flaw == collectsPeers {
		for _, peer := range w.owners {
			if peer.generation < t.generation {
				owned = slices.Concat(owned, peer.partitions)
			}
		}
	}
	var metadata []string
	for name, position := range w.stored {
		if w.flaw != collectsReferenced || slices.ContainsFunc(t.partitions, func(p *connect.TopicPartition) bool { return p.Partition == name.Partition }) {
			metadata = append(metadata, position.Metadata)
		}
	}
	for _, id := range checkpoint.Garbage(w.places, owned, slices.Values(metadata)) {
		if w.flaw != collectsOwnOnly || w.makers[id] == t {
			w.logf("generation %d deletes %s", t.generation, id)
			delete(w.places, id)
			delete(w.manifests, id)
		}
	}
}

func (t *simTask) advance() {
	t.step, t.halfway = nil, false
	if step, more := t.machine.Next(); more {
		t.step = &step
	}
}

func (w *world) stageRecord(t *simTask, p *connect.TopicPartition) {
	offset := t.read[p]
	if offset == logEnd {
		return
	}
	t.read[p], t.reached[p] = offset+1, offset+1
	for table := range tableCount {
		published := slices.ContainsFunc(t.replays, func(r connect.Replay) bool {
			return r.Covers(connect.Origin{TopicPartition: p, Offset: offset}) && names(r.Note, table)
		})
		if !published || w.flaw == ignoresReplays {
			t.rows = append(t.rows, row{table, p.Partition, offset})
		}
	}
}

func (w *world) tagBytes() int {
	if w.sprawl {
		return metadataLimit / 2
	}
	return 6
}

func names(note string, table int) bool { return strings.ContainsRune(note, rune('A'+table)) }

// newNote names some tables, and never the last.
func (w *world) newNote() (note string) {
	for table := range tableCount - 1 {
		if w.random.IntN(2) == 0 {
			note += strings.Repeat(string(rune('A'+table)), w.tagBytes())
		}
	}
	if w.opaque {
		// Quotes take twice their size in a checkpoint.
		note = fmt.Sprint(w.seals) + string(slices.Compact([]byte(note)))
		note += strings.Repeat(`"`, 400-len(note))
	}
	return note
}

func (w *world) seal(t *simTask) {
	w.seals++
	id := fmt.Sprint("s", w.seals)
	token := connect.Token("token of " + id)
	if w.flaw == derivedIDs {
		token = connect.Token(fmt.Sprint(t.rows))
	}
	if w.sprawl {
		// Some fit alone, and not beside a note.
		token += connect.Token(strings.Repeat(".", metadataLimit-1000+w.random.IntN(3000)))
	}
	if w.stages[token] == nil {
		w.stages[token] = &stagedRows{rows: t.rows, doomed: w.mishap(6) || w.doom && !w.calm, note: w.newNote()}
	}
	if !w.opaque && w.flaw != keepsEveryItem {
		t.machine.Condense(w.tagBytes())
	}
	w.checkCondensed(t)
	w.logf("generation %d prepares %s: %v", t.generation, id, t.rows)
	if err := t.machine.Decide(id, token, t.reached); err != nil {
		panic(err)
	}
	t.rows, t.reached = nil, partition.Offsets{}
	t.advance()
}

func (w *world) perform(t *simTask) bool {
	if token := t.step.Publish; token != "" {
		w.logf("generation %d publishes %.20s", t.generation, token)
		s := w.stages[token]
		for _, r := range s.rows {
			if !s.published && (!s.doomed || names(s.note, r.table)) {
				w.visible = append(w.visible, r)
			}
		}
		if s.published = true; s.doomed {
			t.rewinds = t.machine.Refuse(s.note) == nil
		}
		t.advance()
		return true
	}

	// Other tasks take turns between a manifest and its commit.
	folded := t.step.Manifest != nil
	if folded && t.halfway == (w.flaw == commitsFirst) {
		if w.keep(t); t.halfway {
			t.advance()
		} else {
			t.halfway = true
		}
		return true
	}
	r := request{t, t.step.Commit}
	w.logf("generation %d commits", t.generation)
	for _, position := range r.positions {
		if len(position.Metadata) > metadataLimit {
			w.problem = fmt.Errorf("a checkpoint of %d bytes is refused", len(position.Metadata))
		}
	}
	if w.mishap(15) {
		// No reply: it may land in part, in whole or not at all, now or later.
		w.land(r, true)
		w.delayed = append(w.delayed, r)
		return w.flaw == resendsBlindly
	}
	if !w.land(r, false) {
		return false
	}
	if folded && !t.halfway {
		t.halfway = true
		return true
	}
	w.collect(t)
	t.advance()
	return true
}

// checkCondensed finds notes that grow with the number of stages that have failed.
func (w *world) checkCondensed(t *simTask) {
	sizes := make(map[*connect.TopicPartition]int)
	for _, r := range t.machine.Replays() {
		if sizes[r.TopicPartition] += len(r.Note); !w.opaque && sizes[r.TopicPartition] >= tableCount*w.tagBytes() {
			w.problem = fmt.Errorf("the notes of partition %d name a table twice", r.Partition)
		}
	}
}

func (w *world) finished() bool {
	for p := range int32(partitionCount) {
		position := w.stored[partition.Name{Topic: "t", Partition: p}]
		if position.Offset < logEnd {
			return false
		}
	}
	return true
}

// run returns what is wrong with the destination in the end, or at any time before.
func (w *world) run() error {
	w.rebalance()
	for turn := 0; !w.finished(); turn++ {
		switch {
		case turn > 20_000:
			return fmt.Errorf("no progress: %v", w.stored)
		case turn == 600:
			w.calm = true
			w.rebalance()
		case w.mishap(40):
			w.rebalance()
		case len(w.delayed) > 0 && w.mishap(20):
			w.logf("a late commit")
			w.land(w.delayed[0], true)
			w.delayed = w.delayed[1:]
		case len(w.tasks) > 0:
			if t := w.tasks[w.random.IntN(len(w.tasks))]; !w.act(t) {
				w.tasks = slices.DeleteFunc(w.tasks, func(other *simTask) bool { return other == t })
			}
		}
		if err := cmp.Or(w.problem, w.checkCommitted()); err != nil {
			return err
		}
	}
	if err := w.checkNothingIsLeft(); err != nil {
		return err
	}
	if w.resets {
		return nil
	}
	next := map[row]int64{}
	for _, r := range w.visible {
		lane := row{table: r.table, partition: r.partition}
		if r.offset != next[lane] {
			return fmt.Errorf("%+v is repeated or out of order", r)
		}
		next[lane]++
	}
	return nil
}

// checkNothingIsLeft has the tasks of one more generation recover, which drops the outcomes that nobody needs.
func (w *world) checkNothingIsLeft() error {
	w.calm = true
	w.rebalance()
	for _, t := range w.tasks {
		for lives := w.recover(t); lives && t.step != nil; {
			lives = w.perform(t)
		}
	}
	if w.problem == nil && len(w.manifests) > 0 {
		return fmt.Errorf("%d manifests are left", len(w.manifests))
	}
	return w.problem
}

func (w *world) checkCommitted() error {
	var seen [tableCount][partitionCount][logEnd]bool
	for _, r := range w.visible {
		seen[r.table][r.partition][r.offset] = true
	}
	for name, position := range w.stored {
		for table := range tableCount {
			if lost := slices.Index(seen[table][name.Partition][:position.Offset], false); lost >= 0 {
				return fmt.Errorf("partition %d is committed at %d, and table %d lacks offset %d", name.Partition, position.Offset, table, lost)
			}
		}
	}
	return nil
}

// firstFailure returns the story of the first seed that goes wrong, or "".
func firstFailure(flaw flaw, h hardship) string {
	run := func(seed uint64, trace *strings.Builder) error {
		return (&world{
			random: rand.New(rand.NewPCG(seed, 0)), flaw: flaw, hardship: h, trace: trace,
			manifests: map[string][]byte{}, places: map[string]partition.Name{}, makers: map[string]*simTask{},
			stored: map[partition.Name]partition.Position{}, stages: map[connect.Token]*stagedRows{},
		}).run()
	}
	count := *seeds
	if h.doom || h.sprawl {
		count /= 40 // Large checkpoints are slow to parse.
	}
	if flaw != sound {
		count = *seeds // It ends at the first failure.
	}
	for seed := range count {
		if run(seed, nil) != nil {
			var story strings.Builder
			return fmt.Sprintf("seed %d: %v\n%s", seed, run(seed, &story), &story)
		}
	}
	return ""
}

func TestEveryScheduleIsExactlyOnceAndInOrder(t *testing.T) {
	if story := firstFailure(sound, hardship{}); story != "" {
		t.Fatal(story)
	}
}

func TestErasingCheckpointsLosesNothing(t *testing.T) {
	if story := firstFailure(sound, hardship{resets: true}); story != "" {
		t.Fatal(story)
	}
}

func TestAnyRunOfUnpublishableStagesNamesEachTableOnce(t *testing.T) {
	if story := firstFailure(sound, hardship{doom: true}); story != "" {
		t.Fatal(story)
	}
	if firstFailure(keepsEveryItem, hardship{doom: true}) == "" {
		t.Errorf("nothing goes wrong when %s", keepsEveryItem)
	}
}

func TestTokensAndNotesOfAnySizeAreKeptUntilTheyAreNoLongerNeeded(t *testing.T) {
	for _, h := range []hardship{{sprawl: true}, {sprawl: true, resets: true}, {sprawl: true, doom: true}, {doom: true, opaque: true}} {
		if story := firstFailure(sound, h); story != "" {
			t.Fatalf("%+v: %s", h, story)
		}
	}
	for _, f := range []flaw{commitsFirst, collectsPeers, collectsAsZombie, collectsOwnOnly, collectsReferenced} {
		if firstFailure(f, hardship{sprawl: true}) == "" {
			t.Errorf("nothing goes wrong when %s", f)
		}
	}
}

func TestEachRuleIsNeeded(t *testing.T) {
	for _, f := range []flaw{unfenced, takesUnasked, resendsBlindly, readsOwnOnly, forgetsOutcomes, ignoresReplays, derivedIDs} {
		if firstFailure(f, hardship{resets: f == derivedIDs}) == "" {
			t.Errorf("nothing goes wrong when %s", f)
		}
	}
}
