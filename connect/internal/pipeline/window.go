package pipeline

import (
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// A call to the Java host costs as much as a hundred records do. So a chain with a Java plugin takes a window
// of records through each step together. Every record still meets the steps in order, and each step the records.
const (
	windowRecords = 1024
	// windowWeight ends a window early. What its records weigh is not yet in any batch's account.
	windowWeight = 2 << 20
)

// window is records that go through a chain together.
type window struct {
	records []passage
	// next is the first that has not been taken.
	next   int
	weight int

	steps []javahost.Step
	// stepped holds the record of each step.
	stepped []*passage
}

// passage is a record in a window, and what has become of it.
type passage struct {
	connect.Record
	// origin stays, whatever a transform does with the record's.
	origin  connect.Origin
	dropped bool
	fault   *Fault
	// message is a source's record, once it is encoded.
	message kafka.Message
}

func (w *window) reset() {
	clear(w.records)
	w.records, w.next, w.weight = w.records[:0], 0, 0
}

func (w *window) fail(f *Fault) {
	for i := range w.records {
		w.records[i].dropped, w.records[i].fault = true, new(*f)
	}
}

// add reports whether another record may follow.
func (c *Chain) add(during retry.Phases, record connect.Record) (more bool) {
	w := c.window
	w.records = append(w.records, passage{Record: record, origin: record.Origin})
	weight, f := c.Check(during.Writes, &w.records[len(w.records)-1].Record)
	w.weight += weight
	return f == nil && w.weight < windowWeight && len(w.records) < windowRecords
}

// IsAhead reports whether a record has been through the transforms already. Its batch should
// take it, since a transform that has state would otherwise see it twice.
func (c *Chain) IsAhead(raw Consumed) bool {
	w := c.window
	if w == nil || len(w.records) == 0 || w.records[0].origin.TopicPartition != raw.Partition {
		return false
	}
	for w.next < len(w.records) && w.records[w.next].origin.Offset < raw.Offset {
		w.next++
	}
	return w.next < len(w.records) && w.records[w.next].origin.Offset == raw.Offset
}

// ReadAhead takes the first of a partition's records through the converters and transforms, for [Chain.Transform] to find.
// It does nothing if the chain has no Java plugin, or the very first has been through them.
func (c *Chain) ReadAhead(during retry.Phases, p *connect.TopicPartition, records []kafka.Record) {
	if c.window == nil || c.IsAhead(Consumed{p, &records[0]}) {
		return
	}
	c.window.reset()
	decoders := c.Decoders(p)
	for i := 0; i < len(records) && records[i].Oversize == 0; i++ {
		var record connect.Record
		if decoders.Fill(&record, Consumed{p, &records[i]}); !c.add(during, record) {
			break
		}
	}
	c.decodeWindow(during.Writes)
	c.transformWindow(during)
}

// takeAhead returns nil unless the record is the window's next.
func (c *Chain) takeAhead(record *connect.Record) *passage {
	w := c.window
	if w == nil || w.next >= len(w.records) || w.records[w.next].origin != record.Origin {
		return nil
	}
	w.next++
	return &w.records[w.next-1]
}

func (c *Chain) transformWindow(during retry.Phases) {
	w := c.window
	for i := range c.transforms {
		next := &c.transforms[i]
		w.stepped = w.stepped[:0]
		for j := range w.records {
			switch p := &w.records[j]; {
			case p.dropped:
			case p.Truncation || !next.UsesJava():
				var outcome Outcome
				outcome, p.fault = c.apply(during, next, &p.Record)
				p.dropped = outcome == Dropped
			default:
				w.stepped = append(w.stepped, p)
			}
		}
		if len(w.stepped) > 0 {
			c.applyTogether(during, next)
		}
	}
}

// applyTogether is [Chain.apply] for the window's stepped records.
func (c *Chain) applyTogether(during retry.Phases, next *step) {
	w := c.window
	if next.predicate != nil {
		var together callAll
		if java, ok := next.predicate.(*javahost.Predicate); ok {
			together = java.TestAll
		}
		c.runTogether(during, next.Predicate.Class, next.predicate.Test, together, func(p *passage, holds bool) bool {
			p.dropped = p.fault != nil
			return !p.dropped && holds != next.Negate
		})
	}
	var together callAll
	if java, ok := next.transform.(*javahost.Transform); ok {
		together = java.ApplyAll
	}
	c.runTogether(during, next.Class, next.transform.Apply, together, func(p *passage, keep bool) bool {
		if p.Origin, p.dropped = p.origin, !keep; keep && p.Truncation {
			var outcome Outcome
			outcome, p.fault = c.meetTruncation(during, next, &p.Record)
			p.dropped = outcome == Dropped
		}
		return false
	})
	clear(w.steps)
}

// runTogether is [Chain.run] for the stepped records, in one call unless together is nil. Those for which then is true stay stepped.
func (c *Chain) runTogether(during retry.Phases, class string, one callOne, together callAll, then func(p *passage, result bool) bool) {
	w := c.window
	w.steps = w.steps[:0]
	for _, p := range w.stepped {
		w.steps = append(w.steps, javahost.Step{Record: &p.Record})
	}
	if together != nil {
		together(during.Writes, w.steps)
	}
	staying := w.stepped[:0]
	for i, p := range w.stepped {
		s := &w.steps[i]
		if together == nil {
			s.Yes, s.Err = one(during.Writes, s.Record)
		}
		if s.Err != nil {
			s.Yes, p.fault = c.runAgain(during, class, one, s.Record, s.Err)
		}
		if then(p, s.Yes) {
			staying = append(staying, p)
		}
	}
	w.stepped = staying
}

// Convert takes a source's records through the transforms and converters, and leaves the records as they are.
// It calls emit for each in order, with a nil message for one that is dropped or has a fault.
func (c *Chain) Convert(during retry.Phases, records []connect.Record, emit func(i int, m *kafka.Message, f *Fault)) {
	if c.window == nil {
		var p passage
		for i := range records {
			p.Record = records[i]
			keep, f := c.Transform(during, &p.Record)
			if p.dropped, p.fault = !keep, f; c.checkOutgoing(during, &p) {
				p.message, p.fault = c.Encode(during, &p.Record)
			}
			emit(i, p.outgoing(), p.fault)
		}
		return
	}
	w := c.window
	defer w.reset()
	for first := 0; first < len(records); first += len(w.records) {
		w.reset()
		for _, record := range records[first:] {
			if !c.add(during, record) {
				break
			}
		}
		c.transformWindow(during)
		w.stepped = w.stepped[:0]
		for i := range w.records {
			w.stepped = append(w.stepped, &w.records[i])
		}
		c.encodeTogether(during, slices.DeleteFunc(w.stepped, func(p *passage) bool { return !c.checkOutgoing(during, p) }))
		for i := range w.records {
			emit(first+i, w.records[i].outgoing(), w.records[i].fault)
		}
	}
}

// checkOutgoing reports whether a source's record that has left the transforms is to be encoded.
func (c *Chain) checkOutgoing(during retry.Phases, p *passage) bool {
	if !p.dropped && len(c.transforms) > 0 {
		_, p.fault = c.Check(during.Writes, &p.Record)
	}
	return !p.dropped && p.fault == nil
}

func (p *passage) outgoing() *kafka.Message {
	if p.dropped || p.fault != nil {
		return nil
	}
	return &p.message
}
