package converter

import (
	"bytes"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

// checker decides whether JSON can be copied instead of decoded and written
// again. It refuses what is not strict JSON on one line, and what decoding
// would change: duplicate keys, lone surrogates, numbers out of range.
//
// Its methods take the position of a value, and return that of its end or invalid.
type checker struct {
	// keys holds the keys of the objects that are open.
	keys     []string
	outlines outlines
}

func (c *checker) isPlain(b []byte) bool {
	i := skipBlanks(b, 0)
	// A bare null decodes to a tombstone.
	isPlain := byteAt(b, i) != 'n' && skipBlanks(b, c.value(b, i, 0, c.outlines.root())) == len(b)
	c.dropKeys(0)
	return isPlain
}

// dropKeys clears them, since they share their record's memory.
func (c *checker) dropKeys(first int) {
	clear(c.keys[first:])
	c.keys = c.keys[:first]
}

func skipBlanks(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\t') {
		i++
	}
	return i
}

func (c *checker) value(b []byte, i, depth int, o *outline) int {
	switch byteAt(b, i) {
	case '"':
		if i = plainEnd(b, i+1); byteAt(b, i) == '"' {
			return i + 1
		}
		end, found := stringEnd(b, i)
		if found&hasLoneSurrogate != 0 {
			return invalid
		}
		return end
	case '{':
		return c.object(b, i, depth+1, o)
	case '[':
		return c.array(b, i, depth+1, o)
	case 't':
		return wordEnd(b, i, "true")
	case 'f':
		return wordEnd(b, i, "false")
	case 'n':
		return wordEnd(b, i, "null")
	}
	if end := shortNumberEnd(b, i); end != invalid {
		return end
	}
	end, form := numberEnd(b, i)
	if end == invalid || !isPlainNumber(b[i:end], form) {
		return invalid
	}
	return end
}

func (c *checker) array(b []byte, i, depth int, o *outline) int {
	if depth > maxDepth {
		return invalid
	}
	if i = skipBlanks(b, i+1); byteAt(b, i) == ']' {
		return i + 1
	}
	for {
		switch i = skipBlanks(b, c.value(b, i, depth, o)); byteAt(b, i) {
		case ',':
			i = skipBlanks(b, i+1)
		case ']':
			return i + 1
		default:
			return invalid
		}
	}
}

func (c *checker) object(b []byte, i, depth int, o *outline) int {
	if depth > maxDepth {
		return invalid
	}
	if i = skipBlanks(b, i+1); byteAt(b, i) == '}' {
		return i + 1
	}
	members, met := o.expected(), 0
	for ; met < len(members) && hasAt(b, i, members[met].label); met++ {
		m := &members[met]
		switch i = skipBlanks(b, c.value(b, skipBlanks(b, i+len(m.label)), depth, &m.inner)); byteAt(b, i) {
		case ',':
			i = skipBlanks(b, i+1)
		case '}':
			return i + 1
		default:
			return invalid
		}
	}
	return c.otherMembers(b, i, depth, o, members[:met])
}

// otherMembers takes the rest of an object, from the first key that was not expected.
func (c *checker) otherMembers(b []byte, i, depth int, o *outline, met []member) int {
	var sieve keySieve
	first := len(c.keys)
	for n := range met {
		sieve.add(met[n].key)
		c.keys = append(c.keys, met[n].key)
	}
	for byteAt(b, i) == '"' {
		end := plainEnd(b, i+1) + 1
		if byteAt(b, end-1) != '"' {
			var found escapes
			// An escape could hide that two keys are the same.
			if end, found = stringEnd(b, end-1); end == invalid || found != 0 {
				return invalid
			}
		}
		key := connect.SharedStringValue(b[i+1 : end-1]).Text()
		if sieve.add(key) && len(c.keys)-first < fewKeys && slices.Contains(c.keys[first:], key) {
			return invalid
		}
		c.keys = append(c.keys, key)

		if i = skipBlanks(b, end); byteAt(b, i) != ':' {
			return invalid
		}
		switch i = skipBlanks(b, c.value(b, skipBlanks(b, i+1), depth, nil)); byteAt(b, i) {
		case ',':
			i = skipBlanks(b, i+1)
		case '}':
			if !c.closeObject(o, first) {
				return invalid
			}
			return i + 1
		default:
			return invalid
		}
	}
	return invalid
}

// closeObject takes an object's keys off the stack, and reports whether they differ.
func (c *checker) closeObject(o *outline, first int) bool {
	keys := c.keys[first:]
	var lesson []string
	if o.miss() {
		lesson = slices.Clone(keys)
	}
	if len(keys) > fewKeys && hasDuplicate(keys) {
		return false
	}
	if lesson != nil {
		c.outlines.learn(o, lesson)
	}
	c.dropKeys(first)
	return true
}

// hasDuplicate reorders keys.
func hasDuplicate(keys []string) bool {
	slices.Sort(keys)
	return len(slices.Compact(keys)) < len(keys)
}

// shortNumberEnd takes the commonest plain numbers: those from 1 up without an exponent, whose digits are few.
func shortNumberEnd(b []byte, start int) int {
	i := digitsEnd(b, start)
	if byteAt(b, i) == '.' {
		i = digitsEnd(b, i+1)
	}
	if byteAt(b, start) == '0' || i-start > safeDigits || isExponentMark(byteAt(b, i)) {
		return invalid
	}
	return i
}

// isPlainNumber reports whether a reader gets the same INT64 or FLOAT64 from
// text as from its decoded and rewritten form.
func isPlainNumber(text []byte, form numberForm) bool {
	digits := text
	if text[0] == '-' {
		digits = text[1:]
	}
	if digits[0] == '0' && (isDigit(byteAt(digits, 1)) || text[0] == '-' && isZero(digits)) {
		return false
	}
	switch {
	case form == integerForm && len(digits) > safeDigits:
		_, ok := parseInteger(text)
		return ok
	case form == exponentForm && len(bytes.TrimRight(text, "0123456789")) < len(text)-2:
		return false
	}
	// With an exponent of two digits at most, this is far from overflow and underflow.
	return len(text) <= 100
}
