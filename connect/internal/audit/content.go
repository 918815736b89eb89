package audit

import (
	"encoding/binary"
	"hash/maphash"
)

// Rows that carry no origin are matched by their content. Which fields count is known only once
// all records are read, so such entries wait in a sorter of their own, and get their subjects then.

// keyByContent moves the waiting entries to the others.
func (l *ledger) keyByContent() error {
	return l.unkeyed.drain(func(item []byte) error {
		e := l.codec.read(item)
		e.key, e.item = "", l.places[e.place].contentOf(e)
		l.scratch = l.codec.append(l.scratch[:0], e)
		return l.entries.add(l.scratch)
	})
}

var secondSeed = maphash.MakeSeed()

// contentOf stands for the values in the fields that records fill, and that none leaves to the destination.
func (p *place) contentOf(e *entry) string {
	var sums [2]uint64
	for name, value := range e.fields {
		if value != null && p.filled[name] && !p.open[name] {
			field := struct {
				name  string
				value digest
			}{name, value}
			sums[0] += maphash.Comparable(seed, field)
			sums[1] += maphash.Comparable(secondSeed, field)
		}
	}
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, sums[0]), sums[1]))
}
