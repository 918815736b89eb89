// Package javaregexp matches patterns as java.util.regex does, since configs are written for that.
package javaregexp

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const backtrackingTimeout = time.Second

// Regexp is a pattern in the dialect of java.util.regex. It is safe for
// concurrent use.
//
// Matching takes linear time unless the pattern needs backtracking, as
// look-around and back references do. Then it gives up after a second.
type Regexp struct {
	translation
	whole, first matcher
}

// Compile parses a Java pattern. It refuses the few constructs that it
// cannot match as Java does.
func Compile(pattern string) (*Regexp, error) {
	t, err := translateRegexp(pattern)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", reason("Invalid regex"), err)
	}
	whole, errWhole := newMatcher(`\A(?:` + t.source + `)\z`)
	first, errFirst := newMatcher(t.source)
	if errWhole != nil || errFirst != nil {
		return nil, reason("Invalid regex: it is too complex")
	}
	if t.repeatsGroup {
		// Go and Java agree on whether (a*)+ matches, but not on what it captures.
		first.linear = nil
	}
	return &Regexp{t, whole, first}, nil
}

// Matches reports whether the pattern matches all of s. A match that gives up is false.
func (r *Regexp) Matches(s string) bool {
	groups, _ := r.whole.find(s)
	return groups != nil
}

// Rewriter returns a function that leaves a string alone unless the pattern
// matches all of it, and otherwise does what Matcher.replaceFirst does. In
// replacement, $1 and ${name} stand for groups and a backslash quotes the next
// character. The function fails only if a match gives up.
func (r *Regexp) Rewriter(replacement string) (func(string) (string, error), error) {
	pieces, err := r.parseReplacement(replacement)
	if err != nil {
		return nil, err
	}
	return func(s string) (string, error) {
		if groups, err := r.whole.find(s); groups == nil {
			return s, err
		}
		// Java searches afresh, so "a|ab" replaces only the start of "ab".
		groups, err := r.first.find(s)
		if groups == nil {
			return s, err
		}
		return string(appendReplacement([]byte(s[:groups[0]]), pieces, s, groups)) + s[groups[1]:], nil
	}, nil
}

// Replacer returns a function that does what Matcher.replaceAll does. It is otherwise like
// [Regexp.Rewriter], but always backtracks: Go's engine passes over an empty match after another match.
func (r *Regexp) Replacer(replacement string) (func(string) (string, error), error) {
	pieces, err := r.parseReplacement(replacement)
	if err != nil {
		return nil, err
	}
	return func(s string) (string, error) {
		var out []byte
		done := 0
		match, err := r.first.backtracking.FindStringMatch(s)
		for ; match != nil; match, err = r.first.backtracking.FindNextMatch(match) {
			groups := boundsOf(match)
			out, done = appendReplacement(append(out, s[done:groups[0]]...), pieces, s, groups), groups[1]
		}
		return string(out) + s[done:], err
	}, nil
}

func appendReplacement(dst []byte, pieces []replacementPiece, s string, groups []int) []byte {
	for _, p := range pieces {
		dst = append(dst, p.text...)
		if start := groups[2*p.group]; p.text == "" && start >= 0 {
			dst = append(dst, s[start:groups[2*p.group+1]]...)
		}
	}
	return dst
}

// replacementPiece is literal text, or a group if it has none.
type replacementPiece struct {
	text  string
	group int
}

var replacementToken = regexp.MustCompile(`(?s)[^\\$]+|\\.?|\$(?:\d+|\{[a-zA-Z][a-zA-Z\d]*\})?`)

func (r *Regexp) parseReplacement(replacement string) ([]replacementPiece, error) {
	var pieces []replacementPiece
	for _, token := range replacementToken.FindAllString(replacement, -1) {
		switch {
		case token == `\`:
			return nil, errors.New("character to be escaped is missing")
		case token == "$":
			return nil, reason("Illegal group reference")
		case token[0] == '\\':
			pieces = append(pieces, replacementPiece{text: token[1:]})
		case token[0] != '$':
			pieces = append(pieces, replacementPiece{text: token})
		case token[1] == '{':
			group, ok := r.names[token[2:len(token)-1]]
			if !ok {
				return nil, reason("No group with name " + token[1:])
			}
			pieces = append(pieces, replacementPiece{group: group})
		default:
			group, rest := r.groupNumber(token[1:])
			if group > r.groups {
				return nil, reason(fmt.Sprint("No group ", group))
			}
			pieces = append(pieces, replacementPiece{group: group})
			if rest != "" {
				pieces = append(pieces, replacementPiece{text: rest})
			}
		}
	}
	return pieces, nil
}

// matcher prefers Go's engine, and backtracks where that would differ from Java's.
type matcher struct {
	linear       *regexp.Regexp // nil if Go cannot express the pattern
	backtracking *regexp2.Regexp
}

func newMatcher(source string) (matcher, error) {
	backtracking, err := regexp2.Compile(source)
	if err != nil {
		return matcher{}, err
	}
	backtracking.MatchTimeout = backtrackingTimeout
	// In a text of one line, Java's $ is simply the end.
	linear, _ := regexp.Compile(strings.ReplaceAll(source, javaDollar, `\z`))
	return matcher{linear, backtracking}, nil
}

// find returns the first match as [regexp.Regexp.FindStringSubmatchIndex] does.
func (m matcher) find(s string) ([]int, error) {
	if m.linear != nil && !strings.ContainsAny(s, lineTerminators) {
		return m.linear.FindStringSubmatchIndex(s), nil
	}
	match, err := m.backtracking.FindStringMatch(s)
	if match == nil {
		return nil, err
	}
	return boundsOf(match), nil
}

func boundsOf(match *regexp2.Match) (bounds []int) {
	for _, group := range match.Groups() {
		start, length := -1, 0
		if len(group.Captures) > 0 {
			start, length = group.ByteRange()
		}
		bounds = append(bounds, start, start+length)
	}
	return bounds
}

// reason is an error in Java's own words, capitals included.
type reason string

func (r reason) Error() string { return string(r) }
