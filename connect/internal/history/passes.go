package history

import (
	"math/rand/v2"
	"slices"
)

// A dead letter is written before its record is committed. If the session ends between the two, the record is read
// again, and may be delivered then. So a letter names its pass: the reading of its partition up to the next such setback.

// maxSetbacks keeps a mark small. Beyond it the oldest are merged, which only casts doubt on more letters.
const maxSetbacks = 16

// Setback ends the passes up to one. They had committed the records before Offset.
type Setback struct {
	Pass   int32 `json:"pass"`
	Offset int64 `json:"offset"`
}

// BeginPasses numbers the passes from a random start, so that another history's letters name none of them.
func (m *Mark) BeginPasses() {
	if m.FirstPass == 0 {
		m.FirstPass, m.Setbacks = 1+rand.Int32N(1<<30), nil
	}
}

// Pass returns the number of the present pass.
func (m *Mark) Pass() int32 {
	if len(m.Setbacks) == 0 {
		return m.FirstPass
	}
	return m.Setbacks[len(m.Setbacks)-1].Pass + 1
}

// EndPass notes that the present pass gets no further than an offset.
func (m *Mark) EndPass(committed int64) {
	all := slices.Clone(m.Setbacks) // Copies of the mark share them.
	if n := len(all); n > 0 && all[n-1].Offset == committed {
		all = all[:n-1]
	} else if n == maxSetbacks {
		all[1].Offset, all = min(all[0].Offset, all[1].Offset), all[1:]
	}
	all = append(all, Setback{m.Pass(), committed})
	m.Setbacks = all
}

// MayReread reports whether a pass that met a record may have ended without committing it, or is not known here.
func (m *Mark) MayReread(pass int32, offset int64) bool {
	i := slices.IndexFunc(m.Setbacks, func(s Setback) bool { return s.Pass >= pass })
	return pass < m.FirstPass || pass > m.Pass() || i >= 0 && offset >= m.Setbacks[i].Offset
}
