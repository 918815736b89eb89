package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// ledger takes records and rows in any order, and then judges them. It reaches neither Kafka nor a destination.
type ledger struct {
	report     *Report
	partitions []*partition
	places     []*place
	placeIndex map[string]int
	// ignored holds the fields that the user wants left out.
	ignored []string
	// overwrites says that a record which is delivered again takes the place of its row.
	overwrites bool

	codec   codec
	scratch []byte
	entries sorter
	entered int64
	// holes holds the ranges of offsets without a record, and the rows that claim an offset and match no record.
	holes sorter
	// unkeyed holds the entries that only their content can match, and byContent says that there are any.
	unkeyed   sorter
	byContent bool
	// unplaced holds a keyed sink's records that have no row today, and exposed the picks that they may bear on, by their key in Kafka.
	unplaced sorter
	exposed  map[digest][]exposedPick
}

type partition struct {
	// OffsetRange is what Kafka holds. Its start is as of the end of the audit, and its end as far as it has been read.
	connect.OffsetRange
	past
	// covered ends the records that have to be delivered for the audit to pass.
	committed, covered int64
	// compacted is also set if that cannot be ruled out.
	compacted bool
}

type place struct {
	name string
	// due says that a record must have had its effect there.
	due bool
	// attempt is the scan that counts.
	attempt int
	// filled holds the fields that some record has a value for, and unfilled a few of those that only rows have.
	filled   map[string]bool
	unfilled []string
	// open holds the fields whose value some record leaves to the destination.
	open map[string]bool
	// hasStrangers says that some rows match no record, and do not say where theirs was.
	hasStrangers bool
	// truncations holds those of each partition that feeds it.
	truncations map[int]truncations
}

func newLedger(report *Report, ignored []string, sortBytes int) *ledger {
	return &ledger{
		report: report, ignored: ignored, placeIndex: make(map[string]int),
		entries: sorter{limit: sortBytes}, holes: sorter{limit: sortBytes / 4}, unkeyed: sorter{limit: sortBytes / 2},
		unplaced: sorter{limit: sortBytes / 4}, exposed: make(map[digest][]exposedPick),
	}
}

func (l *ledger) close() {
	l.entries.close()
	l.holes.close()
	l.unkeyed.close()
	l.unplaced.close()
}

// maxKeyBytes is how much of a key an example shows.
const maxKeyBytes = 200

// addRecord takes a record that has an effect. Unless doubt is [certain], it may not have had it.
func (l *ledger) addRecord(at position, key string, x *connect.Expectation, doubt reason) error {
	index, known := l.placeIndex[x.Place]
	if !known {
		index = len(l.places)
		l.places = append(l.places, &place{
			name: strings.Clone(x.Place), filled: make(map[string]bool), open: make(map[string]bool), truncations: make(map[int]truncations),
		})
		l.placeIndex[l.places[index].name] = index
	}
	e, p := l.newEntry(index, at, &x.AuditRow), l.places[index]
	e.effect, e.doubt, e.recordKey, e.opaque = x.Effect, doubt, key, x.Refusal != nil
	p.due = p.due || doubt == certain || e.isOpenLetter()
	if e.effect == connect.EffectTruncate {
		l.addTruncation(e)
		return nil
	}
	if x.Identity != connect.AnyValue {
		e.identity = digestOf(x.Identity)
	}
	for name, value := range e.fields {
		known := p.filled
		if value == anything {
			known = p.open
		}
		if value != null && !known[name] {
			if number := l.codec.number(name); number > 0 {
				known[l.codec.names[number-1]] = true
			}
		}
	}
	return l.add(e)
}

// addRow takes a stored row. Its position may be unknown.
func (l *ledger) addRow(place int, at position, row *connect.AuditRow) error {
	e := l.newEntry(place, at, row)
	e.attempt, e.opaque, e.handle = l.places[place].attempt, row.Fields == nil, row.Handle
	return l.add(e)
}

func (l *ledger) newEntry(place int, at position, row *connect.AuditRow) *entry {
	e := &entry{subject: subject{place, row.Key, row.Item}, position: at, fields: make(map[string]digest, len(row.Fields))}
	if row.Version != nil {
		e.versioned, e.version = true, *row.Version
	}
	for name, text := range row.Fields {
		if !slices.ContainsFunc(l.ignored, func(outer string) bool { return name == outer || within(name, outer) }) {
			e.fields[name] = digestOf(text)
		}
	}
	return e
}

func within(field, outer string) bool {
	return len(field) > len(outer) && field[len(outer)] == '/' && strings.HasPrefix(field, outer)
}

func (l *ledger) add(e *entry) error {
	l.entered++
	l.scratch = l.codec.append(l.scratch[:0], e)
	if e.key == connect.ContentKey {
		l.byContent = true
		return l.unkeyed.add(l.scratch)
	}
	return l.entries.add(l.scratch)
}

// judge completes the report, and tells progress how many entries it has been through.
func (l *ledger) judge(ctx context.Context, progress func(done int64)) error {
	if err := l.keyByContent(); err != nil {
		return err
	}
	var done int64
	var g *group
	err := l.entries.drain(func(item []byte) (err error) {
		done++
		progress(done)
		e := l.codec.read(item)
		if e.isRow() && e.attempt != l.places[e.place].attempt {
			return nil
		}
		if g == nil || g.subject != e.subject {
			g, err = l.nextGroup(g, e.subject)
		}
		if err != nil {
			return err
		}
		g.add(e)
		return ctx.Err()
	})
	if err == nil && g != nil {
		err = g.conclude()
	}
	if err == nil {
		err = l.withdrawExposed()
	}
	if err != nil {
		return err
	}
	for _, p := range l.places {
		if slices.Sort(p.unfilled); len(p.unfilled) > 0 {
			names := l.report.quote(strings.Join(p.unfilled, ", "), 2*maxKeyBytes)
			l.report.note(fmt.Sprintf("Fields of %s that no record fills were not compared, such as %s.", p.name, names))
		}
	}
	defer l.concludeRepair()
	return l.judgeOrphans()
}

// differences returns the fields in which a row is not as a record would leave the whole of it.
func (l *ledger) differences(record, row *entry) (names []string) {
	if row.opaque {
		return nil
	}
	for name, want := range record.fields {
		if !want.admits(row.fields[name]) {
			names = append(names, name)
		}
	}
	const maxUnfilled = 10
	p := l.places[row.place]
	for name, value := range row.fields {
		switch _, named := record.fields[name]; {
		case named || value == null || record.keeps(name):
		case p.filled[name]:
			names = append(names, name)
		case len(p.unfilled) < maxUnfilled && !slices.Contains(p.unfilled, name):
			p.unfilled = append(p.unfilled, name)
		}
	}
	return names
}

// hasHistory reports whether Kafka still holds every record that it ever had.
func (l *ledger) hasHistory() bool {
	return !slices.ContainsFunc(l.partitions, func(p *partition) bool { return p.Start > 0 || p.compacted || p.reusedFrom != nil })
}

func (l *ledger) example(e *entry, detail string) Example {
	x := Example{Place: l.places[e.place].name, Row: l.report.quote(e.key, maxKeyBytes), Key: e.recordKey, Detail: detail}
	if e.partition != unknown {
		x.Position = l.locate(e.position)
	}
	return x
}

func (l *ledger) locate(at position) *Position {
	p := l.partitions[at.partition]
	return &Position{Topic: p.Topic, Partition: p.Partition, Offset: at.offset}
}
