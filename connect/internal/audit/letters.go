package audit

import (
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
)

// A dead letter stays in its queue when its record is delivered after all. So such a record
// counts as undelivered only if the destination shows neither it nor a later record of its key.

// letterTally counts the letters of one subject that may be undelivered.
type letterTally struct {
	count int64
	first *entry
	// records holds the first of them, as many as a repair takes.
	records []*entry
}

func (l *letterTally) add(e *entry) {
	if l.count++; l.first == nil {
		l.first = e
	}
	if len(l.records) < history.MaxPicks {
		l.records = append(l.records, e.bare())
	}
}

// isShown reports whether the key's row is as a record would leave it.
func (g *group) isShown(e *entry) bool {
	switch {
	case e.effect == connect.EffectDelete:
		return g.rows == 0
	case g.rows == 0 || g.variants[0].opaque:
		return false
	case e.effect != connect.EffectMerge:
		return g.rowFollows(e)
	}
	for name, want := range e.fields {
		if !want.admits(g.variants[0].fields[name]) {
			return false
		}
	}
	return true
}

// reportLetters counts n of them as undelivered.
func (g *group) reportLetters(l letterTally, n int64) {
	if n > 0 {
		g.report.skip(deadLettered, n, g.example(l.first, ""))
	}
}

// claimForLetters takes the spare rows that dead-lettered records account for, and returns how many.
func (g *group) claimForLetters() (claimed int64) {
	l := g.appended.letters
	for _, v := range g.variants {
		if l.count > 0 && len(g.differences(l.first, v.entry)) == 0 {
			n := min(v.spare, l.count-claimed)
			v.spare, claimed = v.spare-n, claimed+n
		}
	}
	g.reportLetters(l, l.count-claimed)
	// A spare row may be theirs as an earlier config wrote it.
	if claimed < int64(len(l.records)) && !slices.ContainsFunc(g.variants, func(v *variant) bool { return v.spare > 0 }) {
		g.mend(l.count-claimed, l.records[claimed:], nil)
	}
	return claimed
}

// mendLetters has a key's undelivered records tried again, in their order.
func (g *group) mendLetters() {
	k := &g.keyed
	// Any other record that follows them may have set the row.
	if l := k.lane.letters; k.lanes == 1 && l.count > 0 && k.lane.last.isOpenLetter() && l.count == int64(len(l.records)) && (g.rows == 0 || l.first.effect != connect.EffectInsert) {
		g.mendRow(l.count, l.records)
	}
}
