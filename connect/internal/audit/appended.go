package audit

import (
	"cmp"
	"math"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/history"
)

// appended counts the records that each add a row. Several share a subject if they are
// alike and have only a key, or if a transform has given their topics one name.
type appended struct {
	// due counts those whose row must be there, and lacking those of them that have found none.
	due, lacking int64
	// deleted counts those whose row must be gone, and optional those that may have one.
	deleted, optional int64

	firstDue, firstLacking, firstDeletion *entry
	// unfound holds the first of the lacking ones, as many as a repair takes.
	unfound []*entry
	letters letterTally
}

// deletes returns the record that is certain to have removed what a record appended, or else why that is open.
func (k *keyed) deletes(e *entry) (*entry, reason) {
	switch {
	case k == nil:
		return nil, certain
	case k.lanes > 1 || (!k.latest.follows(e) && !e.follows(k.latest)):
		return nil, unordered
	case k.deletion != nil && k.deletion.follows(e):
		return k.deletion, certain
	case k.latest.follows(e):
		return nil, overtaken
	}
	return nil, certain
}

func (g *group) addAppend(e *entry) {
	a := &g.appended
	var match *variant
	for _, v := range g.variants {
		if len(g.differences(e, v.entry)) == 0 {
			if v.recognised = true; v.spare > 0 {
				match = v
			}
		}
	}
	deletion, why := g.purge.deletes(e)
	sure, doubtful := g.truncationsAfter(e, math.MaxInt64)
	if deletion = cmp.Or(deletion, sure); why == certain && doubtful != nil {
		why = overtaken
	}
	switch {
	case e.isOpenLetter() && deletion == nil:
		a.letters.add(e)
	case e.isOpenLetter():
		a.deleted, a.firstDeletion = a.deleted+1, cmp.Or(a.firstDeletion, deletion)
	case e.doubt != certain && sure != nil:
		a.firstDeletion = cmp.Or(a.firstDeletion, sure)
	case e.doubt != certain:
		a.optional++
	case deletion != nil:
		a.deleted, a.firstDeletion = a.deleted+1, cmp.Or(a.firstDeletion, deletion)
	case why != certain:
		a.optional++
		g.report.skip(why, 1, g.example(e, ""))
	default:
		a.due, a.firstDue = a.due+1, cmp.Or(a.firstDue, e)
		if match != nil {
			match.spare--
		} else {
			a.lacking, a.firstLacking = a.lacking+1, cmp.Or(a.firstLacking, e)
			if len(a.unfound) < history.MaxPicks {
				a.unfound = append(a.unfound, e.bare())
			}
		}
	}
}

func (g *group) concludeAppends() error {
	a, report := &g.appended, g.report
	if claimed := g.claimForLetters(); claimed > 0 {
		a.due, a.firstDue = a.due+claimed, cmp.Or(a.firstDue, a.letters.first)
	} else {
		a.optional += a.letters.count // An earlier config may have stored them.
	}
	report.Judged += a.due + a.deleted
	for _, v := range g.variants {
		if !v.recognised && g.isReused(v.position) {
			report.skip(unmatched, v.spare, g.example(v.entry, "another record had this offset before"))
			g.rows, v.spare = g.rows-v.spare, 0
		}
	}
	var row *variant
	if i := slices.IndexFunc(g.variants, func(v *variant) bool { return v.spare > 0 }); i >= 0 {
		row = g.variants[i]
	}

	spare := g.rows - (a.due - a.lacking)
	altered := min(a.lacking, spare)
	var removed bool
	if altered > 0 {
		report.Stale.add(altered, g.example(a.firstLacking, g.differenceDetail(g.differences(a.firstLacking, row.entry))))
		removed = g.mendAltered(a.unfound, a.lacking)
	}
	if a.lacking > altered {
		report.Missing.add(a.lacking-altered, g.example(a.firstLacking, ""))
	}
	if altered == 0 && a.lacking > 0 {
		g.mend(int64(len(a.unfound)), a.unfound, nil)
		report.Repair.Later += a.lacking - int64(len(a.unfound))
	}
	if spare -= altered + a.optional; spare <= 0 {
		return nil
	}
	return g.concludeSpare(row, spare, removed)
}

// concludeSpare judges the rows that no record has claimed. Removed says that the repair has them already.
func (g *group) concludeSpare(row *variant, spare int64, removed bool) error {
	a, report := &g.appended, g.report
	// Kafka holds all that followed a delete, so a row that none of it explains came before.
	purged := g.purge != nil && g.purge.lanes == 1 && g.purge.deletion == g.purge.latest
	placed := row.partition != unknown
	deletion := a.firstDeletion
	if deletion == nil && a.due+a.optional == 0 {
		if deletion, _ = g.truncationsAfter(row.entry, math.MaxInt64); purged {
			deletion = g.purge.deletion
		}
	}
	switch {
	case deletion != nil:
		report.Stale.add(spare, g.example(deletion, outlives(deletion)))
		g.mend(spare, nil, nil) // The delete would also remove the key's later rows.
	case a.due > 0 && (placed || row.recognised && (g.item == "" || purged || g.hasHistory())):
		report.Doubled.add(spare, g.example(a.firstDue, copiesDetail(g.rows)))
		if !removed {
			g.mend(spare, nil, g.spareHandles(true))
		}
	case placed && a.optional == 0:
		return g.addOrphan(row.entry, spare)
	default:
		g.places[g.place].hasStrangers = g.places[g.place].hasStrangers || !placed
		report.skip(unmatched, spare, g.example(row.entry, ""))
	}
	return nil
}
