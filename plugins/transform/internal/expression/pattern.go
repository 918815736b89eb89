package expression

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	perPatternByte  cost = 5
	perUnicodeClass cost = 500
	// Under (?i), the parser visits each character of a range that may have another case.
	perRuneFolded cost = 0.2
	lastFolded    rune = 0x1ffff

	perInstruction cost = 2
	perClassBound  cost = 0.05
	// maxConstantPattern is the most that compiling a pattern may cost at validation.
	maxConstantPattern cost = 1_000_000
)

// matcher is one call of matches(). It keeps the last pattern, but charges
// for it each time, so that no record's fate depends on the one before.
type matcher struct {
	constant bool
	pattern  pattern
}

// pattern is a regular expression that is parsed, and compiled once it has been paid for.
type pattern struct {
	source string
	// instructions is about the size of its program, and compiling the cost of making that.
	instructions, compiling cost
	compiled                *regexp.Regexp
}

// newMatcher takes the pattern if that is a constant, and otherwise nil.
func newMatcher(constant ref.Val) (*matcher, error) {
	source, isConstant := constant.(types.String)
	m := &matcher{constant: isConstant, pattern: parsePattern(string(source))}
	if m.pattern.compiling > maxConstantPattern {
		return m, errors.New("the pattern is too large")
	}
	return m, m.pattern.compile()
}

func (m *matcher) price(args []ref.Val, room cost) (total cost) {
	if source, _ := args[1].(types.String); !m.constant {
		if total = priceOfParsing(string(source)); total > room {
			return total
		}
		if m.pattern.source != string(source) {
			m.pattern = parsePattern(strings.Clone(string(source)))
		}
		total += m.pattern.compiling
	}
	// At worst, each instruction is tried at each byte.
	return total + textLength(args[0])*m.pattern.instructions*perByteRead
}

// match follows price.
func (m *matcher) match(args []ref.Val) ref.Val {
	text, isText := args[0].(types.String)
	if _, isPattern := args[1].(types.String); !isText || !isPattern {
		return types.NewErr("no such overload: matches")
	}
	if err := m.pattern.compile(); err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(m.pattern.compiled.MatchString(string(text)))
}

func priceOfParsing(source string) cost {
	total := cost(len(source))*perPatternByte + cost(strings.Count(source, `\p`)+strings.Count(source, `\P`))*perUnicodeClass
	if !strings.Contains(source, "(?") {
		return total
	}
	for after := range strings.SplitSeq(source, "-") {
		last, _ := utf8.DecodeRuneInString(after)
		if strings.HasPrefix(after, `\x{`) {
			last = lastFolded
		}
		if after != "" {
			total += cost(min(last, lastFolded)) * perRuneFolded
		}
	}
	return total
}

// parsePattern leaves it to compile to say what is wrong with a pattern.
func parsePattern(source string) pattern {
	p := pattern{source: source}
	if tree, err := syntax.Parse(source, syntax.Perl); err == nil {
		p.add(tree, 1)
	}
	return p
}

// add counts a part of which the program has some copies.
func (p *pattern) add(part *syntax.Regexp, copies cost) {
	instructions := copies
	switch part.Op {
	case syntax.OpLiteral:
		instructions *= cost(len(part.Rune))
	case syntax.OpCharClass:
		p.compiling += copies * cost(len(part.Rune)) * perClassBound
	case syntax.OpRepeat:
		instructions *= cost(max(part.Max-part.Min, 1))
		copies *= cost(max(part.Min, part.Max, 1))
	case syntax.OpAlternate:
		instructions *= cost(len(part.Sub))
	default:
	}
	p.instructions, p.compiling = p.instructions+instructions, p.compiling+instructions*perInstruction
	for _, sub := range part.Sub {
		p.add(sub, copies)
	}
}

func (p *pattern) compile() (err error) {
	if p.compiled == nil {
		p.compiled, err = regexp.Compile(p.source)
	}
	return err
}
