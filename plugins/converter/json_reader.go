package converter

import (
	"bytes"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect/arena"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

const syntaxErrorPrefix = "Converting byte[] to Kafka Connect data failed due to serialization error: "

// reader walks through a JSON text. The first failure is kept in err and moves
// the reader to the end, so callers check once, when they are done.
type reader struct {
	text  []byte
	pos   int
	depth int
	err   error
	arena arena.Arena
	// lenient accepts what would otherwise be a [lossError].
	lenient bool
}

func (r *reader) start(text []byte, pos int) {
	r.text, r.pos, r.depth, r.err = text, pos, 0, nil
	r.arena.StartRecord()
}

// startDocument starts at the beginning, or after a byte order mark.
func (r *reader) startDocument(text []byte) {
	r.start(text, len(text)-len(bytes.TrimPrefix(text, []byte("\ufeff"))))
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.pos = len(r.text)
}

// lose fails, unless the reader is lenient.
func (r *reader) lose(err lossError) {
	if !r.lenient {
		r.fail(err)
	}
}

func (r *reader) failSyntax(problem string) {
	if r.err == nil {
		r.fail(mapping.Errorf("%s%s at byte %d of %d", syntaxErrorPrefix, problem, r.pos, len(r.text)))
	}
}

// peek skips white space, and returns the first byte of the next token.
func (r *reader) peek() byte {
	for {
		c := byteAt(r.text, r.pos)
		if c > ' ' || !isSpace(c) {
			return c
		}
		r.pos++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (r *reader) accept(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.pos++
	return true
}

// acceptLabel reads a member's name and its colon, if they are spelled so.
func (r *reader) acceptLabel(label string) bool {
	if r.peek(); !hasAt(r.text, r.pos, label) {
		return false
	}
	r.pos += len(label)
	return true
}

// enter reads the bracket that peek has seen, and reports whether an item follows.
func (r *reader) enter(closer byte) bool {
	if r.err != nil {
		return false
	}
	if r.depth == maxDepth {
		r.failSyntax("nesting deeper than 1000")
		return false
	}
	if r.pos++; r.accept(closer) {
		return false
	}
	r.depth++
	return true
}

// more reads the comma or the bracket after an item, and reports whether another follows.
func (r *reader) more(closer byte) bool {
	if r.accept(',') {
		return true
	}
	if r.depth--; !r.accept(closer) {
		r.failSyntax("expected ',' or '" + string(closer) + "'")
	}
	return false
}

// key reads a member's name and its colon.
func (r *reader) key() []byte {
	if r.peek() != '"' {
		r.failSyntax("expected a field name")
		return nil
	}
	key := r.string()
	if !r.accept(':') {
		r.failSyntax("expected ':'")
	}
	return key
}

// string reads the string that peek has seen. It is shared with the text unless it has escapes.
func (r *reader) string() []byte {
	start := r.pos + 1
	if end := plainEnd(r.text, start); byteAt(r.text, end) == '"' {
		r.pos = end + 1
		return r.text[start:end]
	}
	text, found := r.rawString()
	if found == 0 {
		return text
	}
	if found&hasLoneSurrogate != 0 {
		r.lose("Invalid string: it holds half a surrogate pair, which is no character")
	}
	out := r.arena.Bytes.Take(len(text))[:0]
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(out, text...)
		}
		char, size := readEscape(text[i:])
		out, text = utf8.AppendRune(append(out, text[:i]...), char), text[i+size:]
	}
}

// rawString reads the string that peek has seen, and leaves its escapes as they are.
func (r *reader) rawString() ([]byte, escapes) {
	start := r.pos + 1
	end, found := stringEnd(r.text, start)
	if end == invalid {
		r.failSyntax("a string that is unclosed, or holds a control character, a bad escape or invalid UTF-8,")
		return nil, 0
	}
	r.pos = end
	return r.text[start : end-1], found
}

// number reads a number. After a failure it gives a zero.
func (r *reader) number() ([]byte, numberForm) {
	end, form := numberEnd(r.text, r.pos)
	switch {
	case end == invalid:
		r.failSyntax("expected a value")
	case end-r.pos > maxNumberBytes:
		r.failSyntax("a number of more than 1000 characters")
	default:
		text := r.text[r.pos:end]
		r.pos = end
		return text, form
	}
	return []byte("0"), integerForm
}

func (r *reader) word(word string) {
	if end := wordEnd(r.text, r.pos, word); end != invalid {
		r.pos = end
	} else {
		r.failSyntax("expected a value")
	}
}

// boolean reads the true or false that peek has seen.
func (r *reader) boolean() bool {
	if r.text[r.pos] == 't' {
		r.word("true")
		return true
	}
	r.word("false")
	return false
}

type span struct{ start, end int }

func (s span) of(b []byte) []byte { return b[s.start:s.end] }

// skip checks a value's syntax, and returns its place.
func (r *reader) skip() span {
	c := r.peek()
	start := r.pos
	switch c {
	case '"':
		r.rawString()
	case '{':
		for ok := r.enter('}'); ok; ok = r.more('}') {
			r.key()
			r.skip()
		}
	case '[':
		for ok := r.enter(']'); ok; ok = r.more(']') {
			r.skip()
		}
	case 't', 'f':
		r.boolean()
	case 'n':
		r.word("null")
	default:
		r.number()
	}
	return span{start, r.pos}
}

// skipKind skips a value, and returns Jackson's name for its kind.
func (r *reader) skipKind() string {
	switch byteAt(r.text, r.skip().start) {
	case '"':
		return "STRING"
	case '{':
		return "OBJECT"
	case '[':
		return "ARRAY"
	case 't', 'f':
		return "BOOLEAN"
	case 'n':
		return "NULL"
	}
	return "NUMBER"
}

// endDocument takes white space after the value, and the NUL with which C ends a string.
func (r *reader) endDocument() {
	if r.endToken(); r.pos < len(r.text) && len(bytes.TrimLeft(r.text[r.pos:], " \t\r\n\x00")) > 0 {
		r.lose("Invalid message: more text follows its first JSON value")
	}
}

// endToken fails if text runs on from a number or a word.
func (r *reader) endToken() {
	last := byteAt(r.text, r.pos-1)
	if r.pos < len(r.text) && !isSpace(r.text[r.pos]) && last != '}' && last != ']' && last != '"' {
		r.failSyntax("unexpected character")
	}
}
