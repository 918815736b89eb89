package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/apply"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

var errDiffers = errors.New("the cluster differs from the files")

func diffLine(o *operator) *cobra.Command {
	var format fileFormat
	line := &cobra.Command{
		Use:   "diff {FILE | FOLDER}...",
		Short: "Show what apply would change",
		Long:  "Show what apply would change. The exit status is 0 if that is nothing, 1 if there is a difference, and 2 after an error.",
		Args:  cobra.MinimumNArgs(1),
		RunE: o.run(func(ctx context.Context, paths []string) error {
			_, plan, err := o.compare(ctx, paths, format)
			if err == nil {
				err = o.print(plan)
			}
			if err == nil && plan.Changes() > 0 {
				return errDiffers
			}
			return err
		}),
	}
	declareFormat(line.Flags(), &format)
	return line
}

func (o *operator) compare(ctx context.Context, paths []string, format fileFormat) (*remote.Cluster, *apply.Plan, error) {
	wanted, err := o.readWanted(paths, format)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := o.cluster.Meet(ctx, o.plugins)
	if err != nil {
		return nil, nil, err
	}
	plan, err := apply.Compare(ctx, cluster, wanted)
	return cluster, plan, err
}

type applied struct {
	Steps []apply.Step `json:"connectors"`
	// Statuses are there after a wait.
	Statuses []remote.Connector `json:"statuses,omitempty"`
}

func (a *applied) Text() string {
	var page terminal.Page
	for _, s := range a.Steps {
		switch {
		case s.Action == apply.None:
			page.Line("%s is unchanged.", s.Name)
		case !s.Done:
			page.Line("%s was not applied.", s.Name)
		case s.Action == apply.Create:
			page.Line("Created %s.", s.Name)
		default:
			page.Line("Updated %s.", s.Name)
		}
	}
	if len(a.Statuses) > 0 {
		return page.String() + "\n" + listing{a.Statuses}.Text()
	}
	return page.String()
}

func applyLine(o *operator) *cobra.Command {
	var format fileFormat
	var wait waitFlags
	line := &cobra.Command{
		Use:   "apply {FILE | FOLDER}...",
		Short: "Create or change the connectors that differ from their files, and leave all others alone",
		Args:  cobra.MinimumNArgs(1),
		RunE: o.run(func(ctx context.Context, paths []string) error {
			if err := wait.check(); err != nil {
				return err
			}
			cluster, plan, err := o.compare(ctx, paths, format)
			if err == nil && plan.Changes() > 0 {
				err = o.approve(ctx, plan)
			}
			if err != nil {
				return err
			}
			o.progress.Begin("Applying", int64(len(plan.Steps)))
			result := &applied{Steps: plan.Steps}
			if err = plan.Run(ctx, o.progress.Show); err == nil && wait.enabled {
				// Also for those that are unchanged, so that a repeated command ends as the first would have.
				names := make([]string, len(plan.Steps))
				for i, s := range plan.Steps {
					names[i] = s.Name
				}
				result.Statuses, err = o.await(ctx, cluster, names, remote.AnyState, wait)
			}
			return cmp.Or(o.print(result), err)
		}),
	}
	declareFormat(line.Flags(), &format)
	wait.declare(line.Flags(), false)
	return line
}

func (o *operator) approve(ctx context.Context, plan *apply.Plan) error {
	o.progress.Begin("Validating", int64(len(plan.Steps)))
	if err := plan.Validate(ctx, o.progress.Show); err != nil {
		return fmt.Errorf("%w:\n%w", errDeclined, err)
	}
	return o.confirm(ctx, plan)
}
