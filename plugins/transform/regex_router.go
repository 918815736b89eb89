package transform

import (
	"context"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/javaregexp"
)

type regexRouter struct {
	regex       *javaregexp.Regexp
	replacement string
	rewrite     func(string) (string, error)
	routes      routeCache[string]
}

func (r *regexRouter) Define(def *connect.ConfigDef) {
	def.Func(connect.ConfigString, "regex", "A Java regular expression. A topic is renamed if all of its name matches.", func(text string) (err error) {
		r.regex, err = javaregexp.Compile(text)
		return err
	}).Required()
	def.String(&r.replacement, "replacement", "The new name, in which $1 and ${name} stand for groups.").Required().Check(func() (err error) {
		if r.regex != nil {
			r.rewrite, err = r.regex.Rewriter(r.replacement)
		}
		return err
	})
}

func (r *regexRouter) Apply(_ context.Context, record *connect.Record) (bool, error) {
	topic, err := r.routes.get(record.Topic, r.route)
	if err != nil {
		return false, err
	}
	record.Topic = topic
	return true, nil
}

func (r *regexRouter) route(topic string) (string, error) {
	renamed, err := r.rewrite(topic)
	if err != nil {
		return "", errMatching(topic, err)
	}
	return renamed, nil
}
