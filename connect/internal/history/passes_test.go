package history

import (
	"math/rand/v2"
	"testing"
)

func TestSetbacksMissNoRecordThatIsReadAgain(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var m Mark
		var committed []int64
		for range 3 * maxSetbacks {
			committed = append(committed, random.Int64N(5))
			m.EndPass(committed[len(committed)-1])
			for pass, end := range committed {
				isExact := len(committed) <= maxSetbacks
				if !m.MayReread(int32(pass), end) || isExact && m.MayReread(int32(pass), end-1) {
					t.Fatalf("seed %d: %v misjudges pass %d of %v", seed, m.Setbacks, pass, committed)
				}
			}
			if len(m.Setbacks) > maxSetbacks || m.MayReread(m.Pass(), 9) {
				t.Fatalf("seed %d: %v after %v", seed, m.Setbacks, committed)
			}
		}
	}
}
