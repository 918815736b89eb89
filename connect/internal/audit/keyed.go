package audit

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

// keyed follows the records that change one key's row.
type keyed struct {
	// due counts those that must have had their effect.
	due int64
	// latest is the last record of any kind, and deletion the last certain delete.
	latest, deletion *entry
	merges           bool
	// recognised says that the row is as one of them would leave it.
	recognised bool
	// tenants holds the last record of each identity that should have a row.
	tenants map[digest]*entry

	// lanes counts the runs of such records that have an order. Nothing says which came last.
	lanes int
	lane  lane
	// best is the outcome of the earlier lanes that is most in the row's favour.
	best outcome
}

// lane is how the row stands with the records of one run so far.
type lane struct {
	// last is the record that the row should follow. If that is in doubt, only fault is held against the row.
	last *entry
	// fault is how the row stood with the last certain record, unless one in doubt since then may account for it.
	fault outcome
	// wrong holds the fields that the row has otherwise.
	wrong map[string]bool
	basis basis
	// letters are those since the last certain record.
	letters letterTally
}

type verdict uint8

// In the order in which they favour a row.
const (
	undecided verdict = iota
	absent
	outdated
	inOrder
	open
)

type outcome struct {
	verdict verdict
	record  *entry
	detail  string
	// why is set if the verdict is open.
	why reason
	// basis holds the records that would mend a row which is absent or outdated.
	basis []*entry
}

func (g *group) addChange(e *entry) {
	k := &g.keyed
	if k.lanes == 0 || (k.latest.lane() != e.lane() && (k.lanes > 1 || !e.follows(k.latest))) {
		g.endLane()
		k.lanes, k.lane = k.lanes+1, lane{wrong: make(map[string]bool)}
	}
	if e.isOpenLetter() && g.isShown(e) {
		e.doubt = certain
	} else if e.isOpenLetter() {
		k.lane.letters.add(e)
	}
	k.latest = e
	k.recognised = k.recognised || e.effect != connect.EffectDelete && !e.opaque && g.rowFollows(e) && !g.variants[0].opaque
	k.noteTenant(e)
	switch last := k.lane.last; {
	case e.effect == connect.EffectInsert && g.preempts(last, e):
		if e.doubt == certain {
			g.report.skip(refused, 1, g.example(e, "an earlier record has its key"))
		}
		return
	case e.doubt != certain:
		if g.mayAccountForRow(e) {
			k.lane.fault = outcome{}
		} else if last != nil && last.doubt == certain {
			k.lane.fault = g.laneOutcome()
		}
		if e.isOpenLetter() && e.effect != connect.EffectInsert {
			// What later records leave as it is has to come from this one, or it is not delivered.
			k.lane.basis.add(e)
			g.compare(e)
		} else {
			clear(k.lane.wrong)
		}
		if !e.isOpenLetter() {
			k.lane.letters.records = nil // It may have set the row, and is not delivered again after them.
		}
	default:
		if !e.truncates {
			k.due++
		}
		k.due, k.lane.letters = k.due+k.lane.letters.count, letterTally{}
		k.lane.basis.add(e)
		g.apply(e)
	}
	k.lane.last = e
}

// preempts reports whether the record before an insert has left a row in its way.
func (g *group) preempts(last, insert *entry) bool {
	if last == nil || last.effect == connect.EffectDelete {
		return false
	}
	return last.doubt == certain || g.rowFollows(last) && !g.rowFollows(insert)
}

func (g *group) rowFollows(e *entry) bool {
	return g.rows > 0 && len(g.differences(e, g.variants[0].entry)) == 0
}

// mayAccountForRow reports whether a record in doubt could be why the row is as it is, or why there is none.
func (g *group) mayAccountForRow(e *entry) bool {
	switch {
	case g.partitions[e.partition].compacted:
		return true // It may have displaced a record that had its effect, while the topic was being read.
	case e.effect == connect.EffectDelete:
		return g.rows == 0
	case g.rows == 0:
		return false
	}
	// An old record may have been written under other settings.
	return e.effect == connect.EffectMerge || e.opaque || e.doubt == tooOld || g.rowFollows(e)
}

func (g *group) apply(e *entry) {
	k := &g.keyed
	if e.effect == connect.EffectDelete {
		k.deletion = e
	}
	g.compare(e)
}

// compare notes how the row stands with a record that follows those of its lane.
func (g *group) compare(e *entry) {
	k := &g.keyed
	k.merges = k.merges || e.effect == connect.EffectMerge
	if g.rows == 0 {
		return
	}
	row, wrong := g.variants[0].entry, k.lane.wrong
	for _, want := range e.fields {
		k.merges = k.merges || want.isKept()
	}
	if e.effect != connect.EffectMerge {
		// After a delete, that is every field which a later merge does not set.
		maps.DeleteFunc(wrong, func(name string, _ bool) bool { return !e.keeps(name) })
		for _, name := range g.differences(e, row) {
			wrong[name] = true
		}
		return
	}
	for name, want := range e.fields {
		if want != nested && !want.isKept() {
			maps.DeleteFunc(wrong, func(inner string, _ bool) bool { return within(inner, name) })
		}
		switch admitted := row.opaque || want.admits(row.fields[name]); {
		case admitted && !want.isKept():
			delete(wrong, name)
		case !admitted && len(wrong) < maxNames:
			wrong[name] = true
		}
	}
}

func (g *group) endLane() {
	if k := &g.keyed; k.lanes > 0 {
		g.reportLetters(k.lane.letters, k.lane.letters.count)
		if o := g.laneOutcome(); o.verdict > k.best.verdict {
			k.best = o
		}
	}
}

func (g *group) laneOutcome() outcome {
	last, wrong, fault := g.keyed.lane.last, g.keyed.lane.wrong, g.keyed.lane.fault
	o := outcome{verdict: inOrder, record: last}
	switch {
	case last.doubt != certain && (fault.verdict == absent || fault.verdict == outdated):
		return fault
	case last.doubt != certain:
		o.verdict, o.why = open, overtaken
	case g.rows == 0:
		if last.effect != connect.EffectDelete {
			o.verdict = absent
		}
	case last.versioned && g.variants[0].version > last.version:
		o.verdict, o.why = open, outranked
	case last.effect == connect.EffectDelete:
		o.verdict, o.detail = outdated, outlives(last)
	case len(wrong) > 0:
		o.verdict, o.detail = outdated, g.differenceDetail(slices.Collect(maps.Keys(wrong)))
	}
	if o.verdict == absent || o.verdict == outdated {
		o.basis = g.keyed.lane.basis.records()
	}
	return o
}

func (g *group) concludeChanges() {
	g.truncateBefore(nil)
	g.endLane()
	g.mendLetters()
	k, report := &g.keyed, g.report
	o := k.best
	if k.lanes > 1 && (o.verdict == inOrder || o.verdict == outdated && k.merges) {
		o.verdict, o.why = open, unordered
	}
	switch evicted, n := g.evicted(); {
	case k.due == 0 && (o.verdict != outdated || !o.record.truncates):
		return
	case n > 0:
		report.Missing.add(n, g.example(evicted, sharesRow))
		g.mend(n, nil, nil)
	case g.rows > 1 && o.record.effect != connect.EffectDelete:
		report.Doubled.add(g.rows-1, g.example(o.record, copiesDetail(g.rows)))
		g.mend(g.rows-1, nil, nil)
	case o.verdict == open:
		report.skip(o.why, k.due, g.example(o.record, ""))
		return
	case o.verdict == absent:
		report.Missing.add(1, g.example(o.record, ""))
		g.mendKey(o)
	case o.verdict == outdated:
		report.Stale.add(g.rows, g.example(o.record, o.detail))
		g.mendKey(o)
	}
	report.Judged += k.due
}
