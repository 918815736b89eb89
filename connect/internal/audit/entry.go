package audit

import (
	"encoding/binary"
	"hash/maphash"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// entry is what is kept of a record or a stored row, while the two wait to be compared.
type entry struct {
	subject
	// effect is [connect.EffectNone] for a stored row.
	effect connect.Effect
	// position is unknown for a row that does not carry it.
	position
	versioned bool
	version   int64

	// doubt, for a record, is why it may or may not have had its effect.
	doubt reason
	// recordKey is the start of a record's own key.
	recordKey string
	// identity is null if nothing says which records are meant to share its row.
	identity digest
	// truncates marks a delete that stands for a truncation. Such an entry is never sorted.
	truncates bool
	// attempt, for a row, numbers the scan of its place that saw it.
	attempt int
	// handle is that of a row which can be removed.
	handle string

	// opaque is set if the fields are not known.
	opaque bool
	fields map[string]digest
}

// subject is what the entries that are judged together have in common.
type subject struct {
	place     int
	key, item string
}

// position is a place in Kafka.
type position struct {
	// partition is an index of [ledger.partitions], or unknown.
	partition int
	offset    int64
	// step and kafkaKey are known only of a record.
	step     step
	kafkaKey digest
}

const unknown = -1

func (e *entry) isRow() bool { return e.effect == connect.EffectNone }

// isOpenLetter reports whether a record is in the dead-letter queue, and it is known what its row would be.
func (e *entry) isOpenLetter() bool { return e.doubt == deadLettered && !e.opaque && !e.truncates }

// keeps reports whether a record leaves a field as it was.
func (e *entry) keeps(field string) bool {
	for !e.fields[field].isKept() {
		end := strings.LastIndexByte(field, '/')
		if end < 0 {
			return false
		}
		field = field[:end]
	}
	return true
}

// follows reports whether a record is known to come after another of its key.
func (e *entry) follows(other *entry) bool {
	if e.partition == other.partition {
		return e.offset > other.offset
	}
	return other.step.precedes(e.step)
}

// lane is the same for records whose order is known without their steps.
func (e *entry) lane() int {
	if e.versioned {
		return unknown
	}
	return e.partition
}

// digest stands for a field's value.
type digest uint64

const (
	null digest = iota
	anything
	nested
)

var seed = maphash.MakeSeed()

func digestOf(text string) digest {
	switch text {
	case "":
		return null
	case connect.AnyValue:
		return anything
	case connect.NestedValue:
		return nested
	}
	if placeholder, isKept := strings.CutPrefix(text, connect.KeptValue); isKept {
		return digestOf(placeholder) | keptBit
	}
	return digest(maphash.String(seed, text))&^keptBit | 4
}

// keptBit marks the digest of a placeholder, in a field that is to keep its earlier value.
const keptBit digest = 8

func (d digest) isKept() bool { return d&keptBit != 0 }

// admits reports whether a record, taken alone, allows a row to have this value.
func (d digest) admits(stored digest) bool {
	if d.isKept() {
		return stored == null || stored != d&^keptBit
	}
	return d == anything || d == stored
}

// maxNames keeps documents whose field names are data from filling the memory.
const maxNames = 1 << 14

// codec writes entries so that their bytes sort by subject. Within one, rows come
// first, and then each lane's records in the order in which they take effect.
type codec struct {
	// names holds the fields' names that are written as numbers, from 1.
	names   []string
	numbers map[string]int
}

func (c *codec) append(b []byte, e *entry) []byte {
	b = appendText(appendText(appendInt(b, int64(e.place)), e.key), e.item)
	b = appendBool(appendBool(b, !e.isRow()), e.versioned)
	if e.versioned {
		// Of two records with one version the earlier stands, so it goes last.
		b = appendInt(appendInt(appendInt(b, e.version), -e.offset), int64(e.partition))
	} else {
		b = appendInt(appendInt(appendInt(b, int64(e.step)), int64(e.partition)), e.offset)
	}
	b = appendBool(append(b, byte(e.effect), byte(e.doubt)), e.opaque)
	b = appendText(binary.AppendUvarint(b, uint64(e.attempt)), e.recordKey)
	b = binary.BigEndian.AppendUint64(appendText(b, e.handle), uint64(e.identity))
	b = binary.BigEndian.AppendUint64(b, uint64(e.kafkaKey))
	for name, value := range e.fields {
		number := c.number(name)
		if b = binary.AppendUvarint(b, uint64(number)); number == 0 {
			b = appendText(b, name)
		}
		b = binary.BigEndian.AppendUint64(b, uint64(value))
	}
	return b
}

func (c *codec) number(name string) int {
	if c.numbers[name] == 0 && len(c.names) < maxNames {
		if c.numbers == nil {
			c.numbers = make(map[string]int)
		}
		name = strings.Clone(name)
		c.names = append(c.names, name)
		c.numbers[name] = len(c.names)
	}
	return c.numbers[name]
}

func (c *codec) read(r reader) *entry {
	e := &entry{subject: subject{int(r.int()), r.text(), r.text()}, fields: make(map[string]digest)}
	r.bool()
	if e.versioned = r.bool(); e.versioned {
		e.version, e.offset, e.partition = r.int(), -r.int(), int(r.int())
	} else {
		e.step, e.partition, e.offset = step(r.int()), int(r.int()), r.int()
	}
	e.effect, e.doubt, e.opaque = connect.Effect(r.next(1)[0]), reason(r.next(1)[0]), r.bool()
	e.attempt, e.recordKey, e.handle, e.identity = r.count(), r.text(), r.text(), r.digest()
	e.kafkaKey = r.digest()
	for len(r) > 0 {
		var name string
		if number := r.count(); number > 0 {
			name = c.names[number-1]
		} else {
			name = r.text()
		}
		e.fields[name] = r.digest()
	}
	return e
}

// appendInt keeps the order of numbers.
func appendInt(b []byte, n int64) []byte { return binary.BigEndian.AppendUint64(b, uint64(n)^1<<63) }

// appendText puts the empty text first.
func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendBool(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

// reader takes apart what this process has written, and so checks nothing.
type reader []byte

func (r *reader) next(n int) (head []byte) {
	head, *r = (*r)[:n], (*r)[n:]
	return head
}

func (r *reader) count() int {
	n, size := binary.Uvarint(*r)
	r.next(size)
	return int(n)
}

func (r *reader) int() int64     { return int64(binary.BigEndian.Uint64(r.next(8)) ^ 1<<63) }
func (r *reader) digest() digest { return digest(binary.BigEndian.Uint64(r.next(8))) }
func (r *reader) text() string   { return string(r.next(r.count())) }
func (r *reader) bool() bool     { return r.next(1)[0] != 0 }
