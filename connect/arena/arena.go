// Package arena carves the slices of many records from a few allocations.
package arena

import (
	"math"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

const (
	// maxSlabItems keeps a slab below the size at which Go's allocator gets slow.
	maxSlabItems = 1000
	// maxRecycledItems is for a slab that holds a whole batch, and is allocated once.
	maxRecycledItems = 1 << 16
	// maxStackItems is the largest stack that is kept from one record to the next.
	maxStackItems = 1 << 12
)

// Arena is the memory of one decoder or transform. Values stay valid for as long
// as anyone holds them, or until Recycle. The zero Arena allocates each slice alone.
type Arena struct {
	Values  Slab[connect.Value]
	Entries Slab[connect.Entry]
	Bytes   Slab[byte]
}

// StartRecord replaces all slabs once one has run out. If a record could span
// old slabs and new, each would keep its predecessors from being collected.
func (a *Arena) StartRecord() {
	if a.Values.spent() || a.Entries.spent() || a.Bytes.spent() {
		a.Values.renew(maxSlabItems)
		a.Entries.renew(maxSlabItems / 2)
		a.Bytes.renew(maxSlabItems * 24)
	}
}

// Recycle takes back all that was handed out, and makes room for as much in one piece.
func (a *Arena) Recycle() {
	a.Values.recycle(maxRecycledItems)
	a.Entries.recycle(maxRecycledItems / 2)
	a.Bytes.recycle(maxRecycledItems * 24)
}

// Slab hands out items of one type.
type Slab[T any] struct {
	items []T
	// wanted is how many items were asked for, which may be more than there are.
	wanted int
	// earlier is how many were asked of its predecessors since the last recycling.
	earlier int
}

func (s *Slab[T]) spent() bool { return s.wanted > len(s.items) }

func (s *Slab[T]) renew(limit int) {
	*s = Slab[T]{items: make([]T, min(s.wanted+s.wanted/2, limit)), earlier: min(s.earlier+s.wanted, math.MaxInt32)}
}

func (s *Slab[T]) recycle(limit int) {
	if needed := min(s.earlier+s.wanted, limit); needed > len(s.items) {
		*s = Slab[T]{items: make([]T, needed+needed/8)}
		return
	}
	clear(s.items[:min(s.wanted, len(s.items))])
	s.wanted, s.earlier = 0, 0
}

// Take returns n zero items.
func (s *Slab[T]) Take(n int) []T {
	start := s.wanted
	if s.wanted += n; s.spent() {
		return make([]T, n)
	}
	return s.items[start:s.wanted:s.wanted]
}

// Clone returns a copy of items.
func (s *Slab[T]) Clone(items []T) []T {
	clone := s.Take(len(items))
	copy(clone, items)
	return clone
}

// Pop moves the items of stack, from first on, to the slab.
func (s *Slab[T]) Pop(stack *[]T, first int) []T {
	if first == 0 && cap(*stack) > maxStackItems {
		// One large record must not leave its memory with the decoder.
		defer func() { *stack = nil }()
		if 2*len(*stack) > cap(*stack) {
			return slices.Clip(*stack)
		}
	}
	items := s.Clone((*stack)[first:])
	clear((*stack)[first:])
	*stack = (*stack)[:first]
	return items
}
