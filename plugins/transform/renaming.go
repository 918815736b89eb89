package transform

import (
	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/javaregexp"
)

// renaming is a regular expression with its replacement. Without a pattern it matches nothing.
type renaming struct {
	pattern, replacement string
	regex                *javaregexp.Regexp
	rewrite              func(string) (string, error)
}

func (n *renaming) defineRegex(def *connect.ConfigDef, key, doc string) *connect.ConfigKey {
	return def.Func(connect.ConfigString, key, doc, func(text string) (err error) {
		if n.pattern = text; text != "" {
			n.regex, err = javaregexp.Compile(text)
		}
		return err
	})
}

func (n *renaming) defineReplacement(def *connect.ConfigDef, key, doc string) *connect.ConfigKey {
	return def.String(&n.replacement, key, doc).Check(func() (err error) {
		if n.regex == nil {
			return nil
		}
		if n.rewrite, err = n.regex.Rewriter(n.replacement); err != nil {
			return err
		}
		return notBlank(n.replacement)
	})
}

// apply returns the name itself unless it matches.
func (n *renaming) apply(name string) (renamed string, matches bool, err error) {
	if n.rewrite == nil {
		return name, false, nil
	}
	renamed, err = n.rewrite(name)
	return renamed, err == nil && (renamed != name || n.regex.Matches(name)), err
}
