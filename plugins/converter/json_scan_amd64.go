//go:build !purego

package converter

// plainEnd is [plainEndByWords] with SSE2, which every amd64 processor has.
//
//go:noescape
func plainEnd(b []byte, i int) int
