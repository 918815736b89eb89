package converter

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The functions here find the end of a token. They are shared by the checker
// and the decoder, which therefore cannot disagree about the grammar.
// BenchmarkCheck and BenchmarkDecode compare them with package jsontext.

// The limits are Jackson's.
const (
	maxDepth       = 1000
	maxNumberBytes = 1000
)

// invalid is the position returned for a token that is malformed or cut short.
const invalid = -1

// byteAt returns b[i], or outside b a byte that fits nowhere in JSON.
func byteAt(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

// escapes tells what a string holds besides plain characters.
type escapes uint8

const (
	hasEscape escapes = 1 << iota
	hasLoneSurrogate
)

// plainEndByWords returns the position of the first quote, backslash, control
// character or byte beyond ASCII from b[i] on, or len(b).
func plainEndByWords(b []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i <= len(b)-8; i += 8 {
		// Eight bytes at once. Borrows can mark other bytes, but only after a true mark.
		w := binary.LittleEndian.Uint64(b[i : i+8 : i+8])
		if marks := (w | (w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highs; marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
	for i < len(b) && ' ' <= b[i] && b[i] < utf8.RuneSelf && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

// stringEnd returns the position after the string that b[i] is a character of,
// or the closing quote.
func stringEnd(b []byte, i int) (int, escapes) {
	var found escapes
	for {
		i = plainEnd(b, i)
		switch c := byteAt(b, i); {
		case c == '"':
			return i + 1, found
		case c < ' ':
			return invalid, 0
		case c == '\\':
			r, size := readEscape(b[i:])
			if size == 0 {
				return invalid, 0
			}
			if found |= hasEscape; utf16.IsSurrogate(r) {
				found |= hasLoneSurrogate
			}
			i += size
		default:
			for byteAt(b, i) >= utf8.RuneSelf {
				_, size := utf8.DecodeRune(b[i:])
				if size == 1 {
					return invalid, 0
				}
				i += size
			}
		}
	}
}

// readEscape reads the escape that starts b, or the two that make a surrogate
// pair. The size is zero if it is malformed.
func readEscape(b []byte) (r rune, size int) {
	if i := strings.IndexByte(`"\/bfnrt`, byteAt(b, 1)); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	r, ok := readCodeUnit(b)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := readCodeUnit(b[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func readCodeUnit(b []byte) (rune, bool) {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(b[2:6]), 16, 16)
	return rune(n), err == nil
}

// numberForm is how much of the grammar a number uses.
type numberForm uint8

const (
	integerForm numberForm = iota
	fractionForm
	exponentForm
)

// numberEnd returns the position after the number that starts at b[i]. Like
// Kafka, it allows leading zeros.
func numberEnd(b []byte, i int) (int, numberForm) {
	if byteAt(b, i) == '-' {
		i++
	}
	i, form := digitsEnd(b, i), integerForm
	if byteAt(b, i) == '.' {
		i, form = digitsEnd(b, i+1), fractionForm
	}
	if isExponentMark(byteAt(b, i)) {
		if c := byteAt(b, i+1); c == '+' || c == '-' {
			i++
		}
		i, form = digitsEnd(b, i+1), exponentForm
	}
	return i, form
}

func digitsEnd(b []byte, start int) int {
	i := start
	for uint(i) < uint(len(b)) && isDigit(b[i]) {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isExponentMark(c byte) bool { return c == 'e' || c == 'E' }

// hasAt reports whether text is at b[i].
func hasAt(b []byte, i int, text string) bool {
	return uint(i) <= uint(len(b)) && len(text) <= len(b)-i && string(b[i:i+len(text)]) == text
}

// wordEnd returns the position after true, false or null.
func wordEnd(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return invalid
}

// fewKeys is how many keys of an object are compared with each other. Beyond
// it, that would take quadratic time.
const fewKeys = 64

// keySieve is a Bloom filter of an object's keys, which clears most of them of
// being duplicates without a comparison.
type keySieve [4]uint64

// add reports whether key may have been added before.
func (s *keySieve) add(key string) bool {
	hash := byte(len(key))
	if hash != 0 {
		hash = hash*59 + key[0]*31 + key[len(key)/2]*7 + key[len(key)-1]
	}
	before := s[hash/64]
	s[hash/64] |= 1 << (hash % 64)
	return s[hash/64] == before
}
