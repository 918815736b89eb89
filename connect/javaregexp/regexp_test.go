package javaregexp_test

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect/javaregexp"
)

func compile(t *testing.T, pattern string) *javaregexp.Regexp {
	t.Helper()
	re, err := javaregexp.Compile(pattern)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return re
}

func TestRegexpMatchesAsJava(t *testing.T) {
	for _, c := range []struct{ pattern, match, mismatch string }{
		{`orders`, "orders", "orders2"},
		{`a|ab`, "ab", "abc"},
		{`^(?!_).*`, "orders", "_schemas"},
		{`.*(?<!\.dlq)`, "orders", "orders.dlq"},
		{`^db\.\w+$`, "db.t_1", "db.té"},
		{`\p{Alpha}+\p{Digit}`, "ab1", "é1"},
		{`\p{L}\p{IsGreek}\PL`, "éλ1", "éa1"},
		{`[a-z&&[^aeiou]]+`, "xyz", "xaz"},
		{`[^a[b]]`, "c", "b"},
		{`[]a]`, "]", "b"},
		{`[\w-.]+`, "a-b.c", "a,b"},
		{`[[:alpha:]]`, ":", "b"},
		{`(?i)k`, "K", "\u212a"},
		{`(?i)[^a]`, "b", "A"},
		{`(a(?i)b)c`, "aBc", "aBC"},
		{`\Qa.b\E+`, "a.bb", "axb"},
		{`a++b|a++a`, "aab", "aa"},
		{`(?>a|ab)c`, "ac", "abc"},
		{`(?<x>\w)(\w)\k<x>\2`, "abab", "abba"},
		{`(a)\11`, "aa1", "a\t"},
		{`a{02}`, "aa", "a{02}"},
		{`\x41\u0042\x{1F600}\0103`, "AB😀C", "ABC"},
		{`.`, "😀", "\r"},
		{`(?s).`, "\r", ""},
		{`a$\s*`, "a\r\n", "a\n\n"},
		{`.*\bb`, "a-b", "a_b"},
		{`a}]`, "a}]", "a"},
	} {
		re := compile(t, c.pattern)
		if !re.Matches(c.match) || re.Matches(c.mismatch) {
			t.Errorf("%s should match %q and not %q", c.pattern, c.match, c.mismatch)
		}
	}
}

func TestRegexpRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		`(a`:             "Unclosed group",
		`a)`:             "Unmatched closing",
		`[a`:             "Unclosed character class",
		`*.orders`:       "Dangling meta character '*'",
		`a**`:            "Dangling",
		`(?P<n>a)`:       "Dangling",
		`a{,2}`:          "Illegal repetition",
		`a{3,2}`:         "Illegal repetition range",
		`[z-a]`:          "Illegal character range",
		`a\`:             "trailing backslash",
		`\y`:             "unsupported escape",
		`\X`:             "unsupported escape",
		`(?<n>a)(?<n>b)`: "already defined",
		`(?x)a b`:        "(?x) is not supported",
		`\p{InGreek}`:    "not supported",
		`(?i)\p{Lu}`:     "not supported",
		`(?i)(a)\1`:      "not supported",
		`(?<=(a))b`:      "not supported",
		`\2(a)`:          "before its group",
		`(?<!a.*)b`:      "maximum length",
		`[a&&[b]&]`:      "needs a backslash",
		`[a&&]`:          "both sides",
		`\uD83D\uDE00`:   "surrogate",

		strings.Repeat("a", 40_000): "longer than",
		strings.Repeat(`\pL`, 1000): "too complex",
	} {
		if _, err := javaregexp.Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestRewriterReplacesAsJava(t *testing.T) {
	for _, c := range []struct{ pattern, replacement, in, want string }{
		{`(.*)`, "x-$1", "a", "x-a"},
		{`b`, "x", "abc", "abc"},
		{`(\w+)\.(\w+)`, "$2_$1", "a.b", "b_a"},
		{`(?<db>\w+)\.(\w+)`, "$1-$2-${db}", "a.b", "a-b-a"},
		{`(?!_)(?<db>.+)\.(.+)`, "$2$1", "é.b", "bé"},
		{`(a)`, "$10$0", "a", "a0a"},
		{`(a)`, `\$1\\`, "a", `$1\`},
		{`(a)|(b)`, "<$1>", "b", "<>"},
		{`a|ab`, "x", "ab", "xb"},
		{`(.*?)`, "x", "ab", "xab"},
		{`(.*)+`, "<$1>", "ab", "<>"},
		{`.*`, "", "ab", ""},
	} {
		rewrite, err := compile(t, c.pattern).Rewriter(c.replacement)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := rewrite(c.in); got != c.want || err != nil {
			t.Errorf("%s to %s on %s: got %q, %v; want %q", c.pattern, c.replacement, c.in, got, err, c.want)
		}
	}
}

func TestRewriterRefusesBadReplacements(t *testing.T) {
	for _, replacement := range []string{"$2", "${other}", "${1}", "$", "$x", `a\`} {
		if _, err := compile(t, `(?<name>a)`).Rewriter(replacement); err == nil {
			t.Errorf("%s was accepted", replacement)
		}
	}
}

func TestRegexpEndsOnExponentialPatterns(t *testing.T) {
	topic := strings.Repeat("a", 200)
	if !compile(t, `(a|aa)+b|a*`).Matches(topic) {
		t.Error("a pattern without look-around did not match")
	}
	rewrite, err := compile(t, `(?!_)(a|aa)+\1b|a*`).Rewriter("x")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := rewrite(topic); err == nil {
		t.Error("backtracking did not give up")
	}
}

func FuzzCompileRegexp(f *testing.F) {
	f.Add(`^(?!_)(?<n>[a-z&&[^b]]+)\.\p{Alpha}{1,2}\Q.\E$`, "a.b")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := javaregexp.Compile(pattern)
		if err != nil {
			return
		}
		// An empty look-ahead changes nothing but the engine.
		backtracking, err := javaregexp.Compile("(?=)" + pattern)
		if err == nil && len(text) < 12 && re.Matches(text) != backtracking.Matches(text) {
			t.Errorf("the engines disagree on %q", text)
		}
	})
}

func TestReplacerReplacesEveryMatch(t *testing.T) {
	for _, c := range []struct{ pattern, replacement, text, want string }{
		{`(.+)-v\d`, "$1", "é-v1", "é"},
		{`.*`, "t", "orders", "tt"},
		{`^.*`, "t", "orders", "t"},
		{`(.*)`, "$1_x", "é", "é_x_x"},
		{`a|ab`, "x", "abéa", "xbéx"},
		{`z`, "x", "ab", "ab"},
	} {
		replace, err := compile(t, c.pattern).Replacer(c.replacement)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := replace(c.text); got != c.want || err != nil {
			t.Errorf("%s on %s: got %q, %v; want %q", c.pattern, c.text, got, err, c.want)
		}
	}
}
