package checkpoint

import "testing"

func FuzzCheckpoint(f *testing.F) {
	f.Add((&Checkpoint{Stage: "s", End: 7, Token: "a\nb", Replays: []Replay{{End: 3, Note: "<n>"}}}).Encode())
	f.Add((&Checkpoint{Doubt: &Doubt{Bound: 9, Watches: []Watch{{End: 1, Place: "index"}}}}).Encode())
	f.Fuzz(func(t *testing.T, metadata string) {
		c, err := decode(metadata)
		if err != nil {
			return
		}
		written := c.Encode()
		if back, err := decode(written); err != nil || back.Encode() != written {
			t.Errorf("%q is written as %q, and then as %q: %v", metadata, written, back.Encode(), err)
		}
	})
}
