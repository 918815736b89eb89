package history

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// MaxPicks is how many records one errand can deliver again. They fit in one record of the history.
const MaxPicks = 100_000

// Pick is a record that is to be delivered again.
type Pick struct {
	Offset int64
	// Last says that no other pick follows it in its row.
	Last bool
}

// Picks are one partition's, by rising offset.
type Picks []Pick

// PicksOf takes offsets in any order, and with repeats.
func PicksOf(offsets []int64) (picks Picks) {
	for _, offset := range slices.Compact(slices.Sorted(slices.Values(offsets))) {
		picks = append(picks, Pick{Offset: offset})
	}
	return picks
}

// Find returns the position of an offset, or of the first one after it.
func (p Picks) Find(offset int64) (int, bool) {
	return slices.BinarySearchFunc(p, offset, func(pick Pick, offset int64) int { return cmp.Compare(pick.Offset, offset) })
}

// MarshalText gives each pick a varint: twice its distance from the one before, plus one if it is Last.
func (p Picks) MarshalText() ([]byte, error) {
	var packed []byte
	var before int64
	for _, pick := range p {
		n := uint64(pick.Offset-before) << 1
		if pick.Last {
			n++
		}
		packed, before = binary.AppendUvarint(packed, n), pick.Offset
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText reads what MarshalText wrote.
func (p *Picks) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	*p = nil
	for offset := int64(0); err == nil && len(packed) > 0; {
		n, size := binary.Uvarint(packed)
		if size <= 0 {
			return errors.New("its list of offsets is corrupt")
		}
		offset, packed = offset+int64(n>>1), packed[size:]
		*p = append(*p, Pick{offset, n&1 == 1})
	}
	return err
}
