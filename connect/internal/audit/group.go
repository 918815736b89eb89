package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
)

// maxVariants is how many rows of different content are told apart under one subject, beside
// one for each partition: topics that a router has given one name share their subjects.
const maxVariants = 64

// group judges the rows and records of one subject. Rows come first, so that any
// number of records can be held against them one at a time.
type group struct {
	*ledger
	subject

	rows     int64
	variants []*variant
	handled  []handled

	// A group's records either change the row of a key, or each append one.
	keyed    keyed
	appended appended
	// purge is what the deletes of the key have done, if this is one of its items.
	purge *keyed
}

// variant is the rows that have the same content.
type variant struct {
	*entry
	// spare counts those that no record has claimed, and recognised says that a record has that content.
	spare      int64
	recognised bool
}

// nextGroup concludes a group, which may be nil, and starts the one after it.
func (l *ledger) nextGroup(last *group, s subject) (*group, error) {
	next := &group{ledger: l, subject: s}
	if last == nil {
		return next, nil
	}
	if last.place == s.place && last.key == s.key {
		if next.purge = last.purge; last.keyed.lanes > 0 {
			next.purge = &last.keyed
		}
	}
	return next, last.conclude()
}

func (g *group) add(e *entry) {
	switch e.effect {
	case connect.EffectNone:
		g.addStored(e)
	case connect.EffectAppend:
		g.addAppend(e)
	default:
		g.truncateBefore(e)
		g.addChange(e)
	}
}

func (g *group) addStored(row *entry) {
	g.rows++
	i := slices.IndexFunc(g.variants, func(v *variant) bool { return maps.Equal(v.fields, row.fields) })
	if i < 0 {
		if len(g.variants) < maxVariants+len(g.partitions) {
			g.variants = append(g.variants, &variant{entry: row})
		}
		i = len(g.variants) - 1
	}
	g.variants[i].spare++
	if row.handle != "" && len(g.handled) < history.MaxPicks {
		g.handled = append(g.handled, handled{row.handle, g.variants[i]})
	}
}

func (g *group) conclude() error {
	if g.keyed.lanes == 0 {
		return g.concludeAppends()
	}
	if n := g.appended.due + g.appended.deleted; n > 0 {
		// One topic's key is spelt like another's offset.
		g.report.skip(unordered, n, g.example(g.keyed.latest, ""))
	}
	g.reportLetters(g.appended.letters, g.appended.letters.count)
	g.concludeChanges()
	return nil
}

func outlives(deletion *entry) string {
	if deletion.truncates {
		return "the row should be gone, since this record truncates its table"
	}
	return "the row should be gone, since this record deletes it"
}

func copiesDetail(rows int64) string { return fmt.Sprintf("there are %d rows", rows) }

func (g *group) differenceDetail(names []string) string {
	const most = 5
	slices.Sort(names)
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return "the row differs in " + g.report.quote(strings.Join(names, ", "), maxKeyBytes)
}
