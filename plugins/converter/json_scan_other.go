//go:build !amd64 || purego

package converter

func plainEnd(b []byte, i int) int { return plainEndByWords(b, i) }
