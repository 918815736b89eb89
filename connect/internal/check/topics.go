package check

import (
	"context"
	"log/slog"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
)

// judgeTopics reports the listed topics that a sink has no place for. A worker accepts such a config, and stops at their first record.
func judgeTopics(ctx context.Context, v *Verdict, a *catalog.Assessment) {
	checker, ok := a.Definition.Connector.(connect.TopicChecker)
	if !ok {
		return
	}
	err := checker.CheckTopics(deliveredTopics(ctx, a.Definition))
	if err == nil {
		return
	}
	const key = "topics"
	switch message := a.Definition.Secrets.Conceal(err.Error()); {
	case !lacksSettings(a):
		v.Errors = append(v.Errors, Finding{key, message})
	case a.Unchecked[key] == "":
		v.Unchecked = append(v.Unchecked, Finding{key, "on this machine: " + message})
	}
}

// deliveredTopics returns the names that the sink is sure to be given, for those of its topics that have records.
func deliveredTopics(ctx context.Context, d *catalog.Definition) (topics []string) {
	if slices.ContainsFunc(d.Transforms, leavesTopicsOpen) {
		return nil
	}
	rehearsal, err := pipeline.NewRehearsal(d, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil // A converter or a transform needs an unchecked key.
	}
	for _, topic := range d.Subscription.Topics {
		if renamed, known := rehearsal.Route(ctx, topic); known {
			topics = append(topics, renamed)
		}
	}
	return topics
}

// leavesTopicsOpen reports whether a step may drop a whole topic, or is one that the check cannot run.
func leavesTopicsOpen(step catalog.TransformStep) bool {
	return step.IsFilter() && step.GoesByTopic() || isForeign(step.Factory) || step.Predicate != nil && isForeign(*step.Predicate)
}

// isForeign also holds for a plugin whose class an unchecked key names.
func isForeign[T connect.Configurable](f catalog.Factory[T]) bool { return f.Class == "" || f.InJava() }

// lacksSettings reports whether an unchecked key could bear on names, as one for a file or a password cannot.
func lacksSettings(a *catalog.Assessment) bool {
	return slices.ContainsFunc(a.Settings, func(s connect.Setting) bool {
		return a.Unchecked[s.Key.Name] != "" && s.Key.Type != connect.ConfigPassword && !slices.Contains(a.Files, s.Key.Name)
	})
}
