package audit

import "slices"

// An orphan is a row that says where its record was read, and matches none. Retention,
// compaction and a filter all explain that. If the offset is a hole in a partition that
// has lost nothing, the row is of a record that does not count, and should not be there.

// addHole takes offsets from one up to another at which a partition has no record.
func (l *ledger) addHole(from position, end int64) error {
	if l.partitions[from.partition].compacted {
		return nil
	}
	return l.holes.add(appendInt(appendBool(l.holeKey(from), false), end))
}

func (l *ledger) addOrphan(row *entry, copies int64) error {
	return l.holes.add(l.codec.append(appendInt(appendBool(l.holeKey(row.position), true), copies), row))
}

func (l *ledger) holeKey(at position) []byte {
	return appendInt(appendInt(l.scratch[:0], int64(at.partition)), at.offset)
}

func (l *ledger) judgeOrphans() error {
	// holeEnd is that of the last hole which begins at or before the item at hand.
	var holeEnd position
	return l.holes.drain(func(item []byte) error {
		r := reader(item)
		at := position{partition: int(r.int()), offset: r.int()}
		if isOrphan := r.bool(); !isOrphan {
			holeEnd = position{partition: at.partition, offset: r.int()}
			return nil
		}
		copies, p := r.int(), l.partitions[at.partition]
		row := l.codec.read(r)
		if at.partition == holeEnd.partition && at.offset < holeEnd.offset && p.Start <= at.offset && at.offset < p.committed {
			l.report.Stale.add(copies, l.example(row, "the topic has no record at this offset: its transaction was aborted, or it is of an earlier topic"))
			l.mend(copies, nil, slices.DeleteFunc([]string{row.handle}, func(handle string) bool { return handle == "" }))
		} else {
			l.report.skip(unmatched, copies, l.example(row, ""))
		}
		return nil
	})
}
