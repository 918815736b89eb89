package letters

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Progress is how far a sink's letters are dealt with. The zero value is that of a sink that has had no redelivery.
type Progress struct {
	// Done ends the letters that are dealt with.
	Done history.QueueOffsets `json:"done,omitempty"`
	// Until ends those of a redelivery that takes several rounds, and After is the last record that these have had.
	// Rounds go by records and not by letters, since one record may have several.
	Until history.QueueOffsets `json:"until,omitempty"`
	After *record              `json:"after,omitempty"`
	// Unsure holds the records that were left out as such, and so are not dealt with, wherever their letters are.
	Unsure []leftOver `json:"unsure,omitempty"`
}

// leftOver is some records of one log.
type leftOver struct {
	Topic     string        `json:"topic"`
	Partition int32         `json:"partition"`
	Log       string        `json:"log"`
	Offsets   history.Picks `json:"offsets"`
}

// leave takes records in their order.
func (p *Progress) leave(r record, log string) {
	if n := len(p.Unsure); n == 0 || p.Unsure[n-1].Log != log || p.Unsure[n-1].Topic != r.Topic || p.Unsure[n-1].Partition != r.Partition {
		p.Unsure = append(p.Unsure, leftOver{Topic: r.Topic, Partition: r.Partition, Log: log})
	}
	last := &p.Unsure[len(p.Unsure)-1]
	last.Offsets = append(last.Offsets, history.Pick{Offset: r.Offset})
}

type record struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func (r record) compare(other record) int {
	return cmp.Or(cmp.Compare(r.Topic, other.Topic), cmp.Compare(r.Partition, other.Partition), cmp.Compare(r.Offset, other.Offset))
}

func (r record) name() kafka.PartitionName {
	return kafka.PartitionName{Topic: r.Topic, Partition: r.Partition}
}

// Sink is what a choice depends on.
type Sink struct {
	Name string
	// Held has the partitions that it reads.
	Held      []connect.OffsetRange
	Committed history.Positions
	Book      *history.Book
	Skipped   []history.Place
	Rereading history.Rereading
	Progress  Progress
	// Wary leaves out the records that may have been delivered since their letters, which would double them.
	Wary bool
	// Limit is how many records one round takes, beside the skipped ones.
	Limit int
}

// Tally counts records, except in Unknown.
type Tally struct {
	// Records are to be delivered again, and Later of them in further rounds.
	Records int `json:"records"`
	Later   int `json:"later"`
	// Gone ones are no longer in the sink's topics.
	Gone int `json:"gone"`
	// Unsure ones may have been delivered since, and are left out.
	Unsure int `json:"unsure"`
	// Unknown counts the letters that do not say where they come from.
	Unknown int `json:"unknown"`
}

// Choice is one round of a redelivery.
type Choice struct {
	Tally
	Offsets map[connect.TopicPartition][]int64
	// Repeats says that some of them may have been delivered since their letters.
	Repeats bool
	// Progress holds once they are delivered.
	Progress Progress
}

// verdict is on a record. Of those on its several letters, the highest counts.
type verdict uint8

const (
	gone verdict = iota + 1
	unsure
	due
)

// Chooser is shown the letters that [Chooser.Unread] names, and then makes its choice.
type Chooser struct {
	sink     Sink
	held     map[kafka.PartitionName]connect.OffsetRange
	verdicts map[record]verdict
	unknown  int
	until    history.QueueOffsets
}

// NewChooser returns one that has seen no letter.
func NewChooser(s Sink) *Chooser {
	c := &Chooser{sink: s, held: make(map[kafka.PartitionName]connect.OffsetRange), verdicts: make(map[record]verdict), until: history.QueueOffsets{}}
	for _, r := range s.Held {
		c.held[kafka.NameOf(r.TopicPartition)] = r
	}
	return c
}

// Unread returns the part of a queue's partition that is to be shown.
func (c *Chooser) Unread(r connect.OffsetRange) connect.OffsetRange {
	id, progress := history.TopicID(r.TopicID), c.sink.Progress
	if r.Start = max(r.Start, progress.Done[id][r.Partition]); progress.After != nil {
		r.End = min(r.End, max(progress.Until[id][r.Partition], progress.Done[id][r.Partition]))
	}
	NoteEnd(c.until, r)
	return r
}

// NoteEnd adds where a queue's partition ends.
func NoteEnd(ends history.QueueOffsets, r connect.OffsetRange) {
	id := history.TopicID(r.TopicID)
	if ends[id] == nil {
		ends[id] = make(map[int32]int64)
	}
	ends[id][r.Partition] = r.End
}

// See takes one letter.
func (c *Chooser) See(queue *connect.TopicPartition, raw *kafka.Record) {
	l := read(raw)
	if l.connector != c.sink.Name && l.connector != "" {
		return
	}
	if l.connector == "" || l.origin.TopicPartition == nil || l.origin.Offset < 0 {
		c.unknown++
		return
	}
	r := record{l.origin.Topic, l.origin.Partition, l.origin.Offset}
	if after := c.sink.Progress.After; after != nil && r.compare(*after) <= 0 {
		return
	}
	log, first := c.logAt(r)
	reread := raw.Offset < c.sink.Rereading.Letters[history.TopicID(queue.TopicID)][queue.Partition]
	if held, found := c.held[r.name()]; found {
		mark, _ := c.sink.Book.Mark(held.TopicPartition)
		reread = reread || mark.MayReread(l.pass, r.Offset)
	}
	// Java's letters name no log, and do not say whether their record failed the task.
	c.judge(r, l.log == log || l.log == "" && first, l.stopped || reread || l.log == "")
}

// logAt returns the log that has a record's offset now, and whether the sink knows of none before it.
func (c *Chooser) logAt(r record) (log string, first bool) {
	held, found := c.held[r.name()]
	if !found {
		return "", false
	}
	p := *held.TopicPartition
	if lineage := c.sink.Book.Of(&p); lineage != nil {
		lineage.Identify(&p, r.Offset)
	}
	return LogOf(&p), p.Remakes == 0 && p.Losses == 0
}

func (c *Chooser) judge(r record, sameLog, mayBeDelivered bool) {
	held, found := c.held[r.name()]
	v := due
	switch {
	case !found || !sameLog || r.Offset < held.Start || r.Offset >= held.End:
		v = gone
	case mayBeDelivered && r.Offset >= c.sink.Committed[r.name()].Offset:
		return // The sink has yet to read it. Any other uncommitted record it has passed, and commits when it is stopped.
	case mayBeDelivered:
		v = unsure
	}
	c.verdicts[r] = max(c.verdicts[r], v)
}

// Choose returns the next round.
func (c *Chooser) Choose() Choice {
	skipped := make(map[record]bool)
	for _, p := range c.sink.Skipped {
		r := record{p.Topic, p.Partition, p.Offset}
		held, found := c.held[r.name()]
		c.judge(r, found && history.TopicID(held.TopicID) == p.TopicID, slices.Contains(c.sink.Rereading.Skipped, p))
		skipped[r] = true
	}
	carried := make(map[record]bool)
	for _, left := range c.sink.Progress.Unsure {
		for _, pick := range left.Offsets {
			r := record{left.Topic, left.Partition, pick.Offset}
			if log, _ := c.logAt(r); log == left.Log && r.Offset >= c.held[r.name()].Start {
				c.judge(r, true, true)
				carried[r] = true
			}
		}
	}

	choice := Choice{Tally: Tally{Unknown: c.unknown}, Offsets: make(map[connect.TopicPartition][]int64)}
	var taken int
	var last record
	for _, r := range slices.SortedFunc(maps.Keys(c.verdicts), record.compare) {
		v := c.verdicts[r]
		switch {
		case v == gone:
			choice.Gone++
		case v == unsure && c.sink.Wary:
			choice.Unsure++
		case taken == c.sink.Limit && !skipped[r]:
			choice.Records, choice.Later = choice.Records+1, choice.Later+1
		default:
			if choice.Records++; !skipped[r] {
				taken, last = taken+1, r
			}
			p := *c.held[r.name()].TopicPartition
			choice.Offsets[p], choice.Repeats = append(choice.Offsets[p], r.Offset), choice.Repeats || v == unsure
			continue
		}
		// The letters of a record that is left to a later round are read again then.
		if v == unsure && (c.sink.Wary || carried[r]) {
			log, _ := c.logAt(r)
			choice.Progress.leave(r, log)
		}
	}

	if choice.Later > 0 {
		if before := c.sink.Progress.After; before != nil && last.compare(*before) < 0 {
			last = *before // The round has had room only for records that earlier ones left out.
		}
		choice.Progress.Done, choice.Progress.Until, choice.Progress.After = c.sink.Progress.Done, c.until, &last
		return choice
	}
	// Other queues' offsets stay, in case the config goes back to one.
	choice.Progress.Done = history.QueueOffsets{}
	maps.Copy(choice.Progress.Done, c.sink.Progress.Done)
	maps.Copy(choice.Progress.Done, c.until)
	return choice
}
