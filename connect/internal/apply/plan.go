// Package apply brings a running cluster's connectors in line with their files.
package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/remote"
)

// Wanted is a connector as a file has it.
type Wanted struct {
	File   string
	Config remote.Config
	// State counts only if the connector is new.
	State remote.State
}

// Action is what it takes to bring one connector in line.
type Action string

// The actions.
const (
	None   Action = "none"
	Create Action = "create"
	Update Action = "update"
)

// Step is the part of a [Plan] for one connector.
type Step struct {
	Name        string               `json:"name"`
	File        string               `json:"file"`
	Action      Action               `json:"action"`
	State       remote.State         `json:"initial_state,omitempty"`
	Differences []catalog.Difference `json:"differences"`
	// Done says that the change was made.
	Done bool `json:"done,omitempty"`

	// Config is what the cluster is sent.
	Config remote.Config `json:"-"`
	// version is that of the config which it was compared with. Java has none.
	version string
}

// Plan has a step for each wanted connector. It leaves the cluster's others alone.
type Plan struct {
	Steps []Step `json:"connectors"`

	cluster *remote.Cluster
}

// Compare works out a plan, and changes nothing.
func Compare(ctx context.Context, cluster *remote.Cluster, wanted []Wanted) (*Plan, error) {
	compare := compareThere(cluster)
	if !cluster.Lockstep {
		stored, err := cluster.Configs(ctx)
		if err != nil {
			return nil, err
		}
		compare = compareHere(cluster.Plugins, stored)
	}
	p := &Plan{cluster: cluster}
	for _, w := range wanted {
		s := Step{Name: w.Config[catalog.KeyName], File: w.File, Action: None, Config: w.Config}
		switch exists, err := compare(ctx, &s); {
		case err != nil:
			return nil, s.blame(err)
		case !exists:
			s.Action, s.State = Create, w.State
		case len(s.Differences) > 0:
			s.Action = Update
		}
		p.Steps = append(p.Steps, s)
	}
	return p, nil
}

// A comparer fills in a step's differences.
type comparer func(context.Context, *Step) (exists bool, _ error)

// compareThere asks Lockstep, which does not show its passwords.
func compareThere(cluster *remote.Cluster) comparer {
	return func(ctx context.Context, s *Step) (bool, error) {
		var comparison struct {
			Exists      bool
			Version     string
			Differences []catalog.Difference
		}
		err := cluster.Do(ctx, http.MethodPost, remote.OwnPath(s.Name, "/diff"), s.Config, &comparison)
		s.Differences, s.version = comparison.Differences, comparison.Version
		return comparison.Exists, err
	}
}

// compareHere also puts stored passwords in the place of [hidden], which Java would take for a password.
func compareHere(plugins *catalog.Catalog, stored map[string]remote.Config) comparer {
	return func(_ context.Context, s *Step) (_ bool, err error) {
		config, exists := stored[s.Name]
		edit := plugins.Unmask(s.Config, config)
		s.Config = edit.Config
		s.Differences, err = edit.Differences(config)
		return exists, err
	}
}

func (s *Step) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s (%s): %w", s.Name, s.File, err)
}

// Changes counts the steps that change something.
func (p *Plan) Changes() (n int) {
	for i := range p.Steps {
		if p.Steps[i].Action != None {
			n++
		}
	}
	return n
}

// Validate returns what the cluster has against any of the changes, so that none is made unless all are valid.
func (p *Plan) Validate(ctx context.Context, progress func(done int64)) error {
	var problems []error
	for i := 0; i < len(p.Steps) && ctx.Err() == nil; i++ {
		if s := &p.Steps[i]; s.Action != None {
			problems = append(problems, s.blame(p.cluster.Validate(ctx, s.Config)))
		}
		progress(int64(i + 1))
	}
	return errors.Join(append(problems, ctx.Err())...)
}

// Run makes the changes one by one, up to the first that fails.
func (p *Plan) Run(ctx context.Context, progress func(done int64)) (err error) {
	for i := range p.Steps {
		s := &p.Steps[i]
		switch s.Action {
		case None:
			continue
		case Create:
			err = p.cluster.Create(ctx, s.Config, s.State)
		case Update:
			err = p.cluster.ReplaceVersion(ctx, s.Config, s.version)
		}
		if err != nil {
			return s.blame(err)
		}
		s.Done = true
		progress(int64(i + 1))
	}
	return nil
}
