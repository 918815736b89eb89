package worker

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/task"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

type stopList struct {
	Stops []cluster.Stop `json:"stops"`
}

// skipPlan is a [stopList] of a connector, before it is skipped.
type skipPlan struct {
	name string
	stopList
}

func (p skipPlan) Text() string {
	var page terminal.Page
	page.Line("This takes connector %s past:", p.name)
	for _, stop := range p.Stops {
		page.Line("  %s", describeStop(stop))
		if cause, _, _ := strings.Cut(stop.Cause, "\n"); !stop.Removed {
			page.Line("    %.500s", cause)
		}
	}
	return page.String()
}

func describeStop(s cluster.Stop) string {
	where := fmt.Sprintf("topic %s, partition %d", s.Topic, s.Partition)
	switch {
	case s.Removed:
		return fmt.Sprintf("%s, offsets %d to %d, which retention has removed", where, s.Offset, s.Resume-1)
	case s.Kept:
		return fmt.Sprintf("%s, offset %d, which the dead-letter queue has", where, s.Offset)
	}
	return fmt.Sprintf("%s, offset %d, which no dead-letter queue has", where, s.Offset)
}

type skipResult struct {
	Name    string         `json:"name"`
	Skipped []cluster.Stop `json:"skipped"`
	// Finished says that the command only waited for the skip of an earlier one.
	Finished bool `json:"finished_earlier,omitempty"`
}

func (r skipResult) Text() string {
	var page terminal.Page
	for _, stop := range r.Skipped {
		page.Line("Skipped %s.", describeStop(stop))
	}
	switch {
	case r.Finished:
		page.Line("The skip that was under way is done.")
	case len(r.Skipped) == 0:
		page.Line("No task of %s is stopped at a record. To see how it is doing, run: %s", r.Name, task.Command("status", r.Name))
	}
	return page.String()
}

func skipLine(o *operator) *cobra.Command {
	return &cobra.Command{
		Use:   "skip NAME",
		Short: "Take a sink past the record that failed its task, or past offsets that retention has removed, and go on",
		Args:  cobra.ExactArgs(1),
		RunE:  o.run(func(ctx context.Context, args []string) error { return o.skip(ctx, args[0]) }),
	}
}

func (o *operator) skip(ctx context.Context, name string) error {
	status, err := o.lastErrand(ctx, name)
	if err != nil {
		return err
	}
	result := skipResult{Name: name, Skipped: []cluster.Stop{}, Finished: status.Kind == history.Skip && status.State == cluster.ErrandPreparing}
	if path := remote.OwnPath(name, "/skip"); !result.Finished {
		plan := skipPlan{name: name}
		if err := o.cluster.Get(ctx, path, &plan.stopList); err != nil {
			return err
		}
		if len(plan.Stops) == 0 {
			return o.print(result)
		}
		if err := o.confirm(ctx, plan); err != nil {
			return err
		}
		if err := o.cluster.Do(ctx, http.MethodPost, path, plan.stopList, &status); err != nil {
			return err
		}
		result.Skipped = plan.Stops
	}
	if _, err := o.followUntil(ctx, name, status, func(s *cluster.ErrandStatus) bool {
		s.Held = "" // What the tasks meet next is no part of the skip.
		return s.State != cluster.ErrandPreparing
	}); err != nil {
		return err
	}
	return o.print(result)
}
