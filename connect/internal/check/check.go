// Package check says what would become of connectors' configs on this worker. It changes nothing.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
)

// judgeTimeout ends a validation that hangs, as on a key file that is a pipe.
const judgeTimeout = time.Minute

// Connector is a config to check.
type Connector struct {
	Name string
	// From is the file or the cluster that it is from.
	From   string
	Config map[string]string
	// Remote says that it is from a cluster.
	Remote bool
	// Notes go into its verdict.
	Notes []string
	// Err says why the config could not be read.
	Err error
}

// Finding is something about a key, or without one about the whole config.
type Finding struct {
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
}

// Delivery is a strategy, and what it guarantees.
type Delivery struct {
	Guarantee connect.Guarantee `json:"guarantee"`
	Strategy  string            `json:"strategy"`
	How       string            `json:"how"`
}

func deliveryOf(s connect.Strategy) *Delivery { return &Delivery{s.Guarantee, s.Name, s.Doc} }

// Verdict is what becomes of one connector.
type Verdict struct {
	Name  string       `json:"name"`
	From  string       `json:"from"`
	Class string       `json:"class,omitempty"`
	Type  catalog.Kind `json:"type"`
	// Runs says that there are no Errors, and that no trial has failed.
	Runs      bool      `json:"runs"`
	Errors    []Finding `json:"errors,omitempty"`
	Unchecked []Finding `json:"unchecked,omitempty"`
	NoEffect  []Finding `json:"no_effect,omitempty"`
	Notes     []string  `json:"notes,omitempty"`
	// Delivery is nil if the connector does not run, or its unchecked keys decide.
	Delivery *Delivery `json:"delivery,omitempty"`
	// Raise is set if it delivers at least once.
	Raise *Raise `json:"raise,omitempty"`
	// Live is empty unless it was asked for.
	Live []Trial `json:"live,omitempty"`

	// defaults are those that it was judged under.
	defaults   *catalog.Defaults
	namesFiles bool
}

// Result is the verdicts, and what they rest on.
type Result struct {
	Assumed []string `json:"assumed,omitempty"`
	// WorkerErrors are those of the worker's config on this machine.
	WorkerErrors []string  `json:"worker_errors,omitempty"`
	Connectors   []Verdict `json:"connectors"`
}

// Failures returns how many connectors would not run.
func (r *Result) Failures() (n int) {
	for i := range r.Connectors {
		if !r.Connectors[i].Runs {
			n++
		}
	}
	return n
}

// Check judges each connector. Its only error is that of ctx.
func (w *Worker) Check(ctx context.Context, connectors []Connector) (*Result, error) {
	result := &Result{Assumed: w.assumed, WorkerErrors: w.errors, Connectors: []Verdict{}}
	for _, c := range connectors {
		plugin, unknown := w.plugins.ConnectorOf(c.Config)
		blank := Verdict{Name: c.Name, From: c.From, Class: cmp.Or(plugin.Class, c.Config[catalog.KeyClass]), Type: plugin.Kind, Notes: c.Notes}
		verdict, err := blank, cmp.Or(c.Err, unknown)
		if err == nil {
			judging, cancel := context.WithTimeout(ctx, judgeTimeout)
			verdict, err = guard.Call(judging, 0, func() (Verdict, error) { return w.judge(judging, blank, c.Config) })
			cancel()
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, guard.ErrHung) {
			err = fmt.Errorf("its validation did not end within %v", judgeTimeout)
		}
		if err != nil {
			verdict = blank
			verdict.Errors = []Finding{{Message: err.Error()}}
		}
		if len(w.plugins.Foreign(c.Config)) > 0 && w.given == nil && !verdict.Runs {
			verdict.Notes = append(verdict.Notes, "A class that is not built in can run in the Java host. Give the --config of a worker that has it on plugin.path.")
		}
		result.Connectors = append(result.Connectors, verdict)
	}
	return result, nil
}

func (w *Worker) judge(ctx context.Context, v Verdict, config map[string]string) (Verdict, error) {
	if given, named := config[catalog.KeyName]; named && given != v.Name {
		v.Errors = append(v.Errors, Finding{catalog.KeyName, fmt.Sprintf("The config has the name %q, which is not the connector's", given)})
	}
	config = with(config, map[string]string{catalog.KeyName: v.Name})
	defaults := w.defaults
	a, err := w.plugins.Assess(config, defaults)
	if err != nil {
		return v, err
	}
	// Nobody has said that the workers lack what the source asks for.
	if w.given == nil && v.Type == catalog.Source && a.Err() != nil {
		defaults.Sources.Support = catalog.SupportEnabled
		if enabled, err := w.plugins.Assess(config, defaults); err == nil && len(errorsOf(enabled)) < len(errorsOf(a)) {
			a, v.Notes = enabled, append(v.Notes, "It needs workers that have "+catalog.KeyWorkerSupport+"=enabled.")
		} else {
			defaults = w.defaults
		}
	}

	v.Errors = slices.Concat(v.Errors, w.lacks(config), errorsOf(a))
	w.addKeys(&v, a)
	if len(v.Errors) == 0 {
		judgeTopics(ctx, &v, a)
	}
	v.defaults, v.namesFiles = &defaults, len(a.Files) > 0
	if v.Runs = len(v.Errors) == 0; !v.Runs || a.Strategy.Name == "" {
		return v, nil
	}
	if v.Delivery = deliveryOf(a.Strategy); a.Strategy.Guarantee != connect.ExactlyOnce {
		v.Raise = w.raise(v.Type, config, defaults)
	}
	return v, nil
}

func errorsOf(a *catalog.Assessment) (found []Finding) {
	for _, s := range a.Settings {
		if s.Err != nil {
			found = append(found, Finding{s.Key.Name, s.Err.Error()})
		}
	}
	return found
}

// addKeys adds all that is no error.
func (w *Worker) addKeys(v *Verdict, a *catalog.Assessment) {
	var choices []string
	for _, s := range a.Settings {
		if key := s.Key.Name; s.NoEffect && !hasUncheckedReader(key, a) {
			v.NoEffect = append(v.NoEffect, Finding{key, strings.TrimPrefix(s.Key.Doc, "No effect: ")})
			delete(a.Unchecked, key)
		} else if a.Unchecked[key] != "" && len(catalog.ChoicesOf(s.Key)) > 0 {
			choices = append(choices, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.Unchecked)) {
		v.Unchecked = append(v.Unchecked, Finding{key, a.Unchecked[key]})
	}
	v.Notes = append(v.Notes, a.Notes()...)
	if len(choices) > 0 {
		v.Notes = append(v.Notes, "Its guarantee may depend on "+strings.Join(choices, ", ")+", which could not be checked.")
	}
	if w.given == nil && len(a.Files) > 0 {
		v.Notes = append(v.Notes, "The worker's file.allowed.paths must cover the value of "+strings.Join(a.Files, ", ")+".")
	}
}

// hasUncheckedReader reports whether a key may belong to a plugin that an unchecked key names.
func hasUncheckedReader(key string, a *catalog.Assessment) bool {
	for unchecked := range a.Unchecked {
		if key != unchecked && strings.HasPrefix(key, strings.TrimSuffix(unchecked, ".type")+".") {
			return true
		}
	}
	return false
}

func with(config, changes map[string]string) map[string]string {
	changed := make(map[string]string, len(config)+len(changes))
	maps.Copy(changed, config)
	maps.Copy(changed, changes)
	return changed
}
