package audit

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sieve"
)

// A record that today's config refuses or drops is unplaced: only its key in Kafka says which row is its own. An earlier
// config may have stored it. So a repair does not write an older record over a row that may be such a record's.

// exposure is the picks that would change one row, which no placed record accounts for.
type exposure struct {
	// first and end bound them in [Repair.picks].
	first, end int
	findings   int64
	absent     bool
	withdrawn  bool
}

// exposedPick is one of an exposure's.
type exposedPick struct {
	*exposure
	record *entry
}

// kafkaKeyOf is the same for all of a topic's records that have no key.
func kafkaKeyOf(topic string, raw *kafka.Record) digest {
	return digest(maphash.Comparable(seed, [...]uint64{maphash.String(seed, topic), maphash.Bytes(seed, raw.Key)}))
}

// addUnplaced takes a keyed sink's record that today's config refuses, or else drops.
func (l *ledger) addUnplaced(at position, raw *kafka.Record, isRefused bool, doubt reason) error {
	if !isRefused && !sieve.MayHaveRow(raw) {
		return nil
	}
	e := &entry{position: at, effect: connect.EffectReplace, doubt: doubt}
	if raw.Value == nil {
		e.effect = connect.EffectDelete
	}
	l.scratch = l.codec.append(l.scratch[:0], e)
	return l.unplaced.add(l.scratch)
}

// mendRow is [ledger.mend] for the records of a key.
func (g *group) mendRow(findings int64, records []*entry) {
	x := &exposure{first: len(g.report.Repair.picks), findings: findings, absent: g.rows == 0}
	g.mend(findings, records, nil)
	if x.end = len(g.report.Repair.picks); x.end > x.first && !g.keyed.recognised {
		for _, e := range records {
			g.exposed[e.kafkaKey] = append(g.exposed[e.kafkaKey], exposedPick{x, e.bare()})
		}
	}
}

// mayBeOf reports whether the row, or the lack of one, may be an unplaced record's doing.
func (x *exposure) mayBeOf(e *entry) bool {
	// One that was once accepted may be a delete in an envelope.
	return x.absent == (e.effect == connect.EffectDelete) || x.absent && e.doubt == unreadable
}

// withdrawExposed takes those picks out of the repair that a later unplaced record may have overtaken.
func (l *ledger) withdrawExposed() error {
	if len(l.exposed) == 0 {
		return nil
	}
	r := &l.report.Repair
	var example *entry
	err := l.unplaced.drain(func(item []byte) error {
		e := l.codec.read(item)
		for _, p := range l.exposed[e.kafkaKey] {
			if !p.withdrawn && p.mayBeOf(e) && !p.record.follows(e) {
				p.withdrawn, example, r.Impossible = true, cmp.Or(example, e), r.Impossible+p.findings
				clear(r.picks[p.first:p.end])
			}
		}
		return nil
	})
	if example != nil {
		r.picks = slices.DeleteFunc(r.picks, func(p repairPick) bool { return p.partition == nil })
		at := l.locate(example.position)
		l.report.note(fmt.Sprintf("A repair leaves the rows that may come from a later record which today's config refuses or drops, "+
			"such as offset %d of topic %s, partition %d. Have the config accept it, or produce the key's value again.", at.Offset, at.Topic, at.Partition))
	}
	return err
}
