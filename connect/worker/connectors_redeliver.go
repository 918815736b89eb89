package worker

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// leftOut counts what a redelivery does not deliver.
type leftOut struct {
	Gone    int64 `json:"gone"`
	Unsure  int64 `json:"unsure"`
	Unknown int64 `json:"unknown"`
}

func leftOutOf(r cluster.Redelivery) leftOut {
	return leftOut{int64(r.Gone), int64(r.Unsure), int64(r.Unknown)}
}

func (l leftOut) describe(page *terminal.Page) {
	if l.Gone > 0 {
		page.Line("Left out, since its topics no longer have them: %d. Their letters stay in the queue.", l.Gone)
	}
	if l.Unknown > 0 {
		page.Line("Left out, since their letters do not say where they come from: %d. worker audit --repair finds such records.", l.Unknown)
	}
	if l.Unsure > 0 {
		page.Line("Left out, since they may have been delivered after their letters: %d. worker audit --repair writes those that are missing, "+
			"and --allow-doubles all of them.", l.Unsure)
	}
}

type redeliveryPlan struct {
	name string
	cluster.Redelivery
}

func (p redeliveryPlan) Text() string {
	var page terminal.Page
	page.Line("This gives connector %s %d records again, through the current config, unless a later record has set their row.", p.name, p.Records)
	page.Line("It stops for a moment, and reads its topics again from the first of them. New records wait meanwhile.")
	leftOutOf(p.Redelivery).describe(&page)
	return page.String()
}

type redeliveryResult struct {
	Name string `json:"name"`
	// Given records went through the connector again, and Superseded ones did not.
	Given      int64 `json:"given"`
	Superseded int64 `json:"superseded"`
	// Doubtful ones did not either, and may be undelivered.
	Doubtful int64 `json:"doubtful"`
	leftOut
	// Remaining counts the records that have dead letters afterwards.
	Remaining int `json:"remaining"`
	// Held is the state of a connector that has yet to deliver them.
	Held string `json:"held,omitempty"`
}

func (r *redeliveryResult) Text() string {
	var page terminal.Page
	switch {
	case r.Held != "":
		page.Line("Records chosen: %d. %s", r.Given, heldSentence(r.Name, r.Held))
	case r.Given+r.Superseded+r.Doubtful == 0:
		page.Line("Connector %s has no dead letters to deliver.", r.Name)
	default:
		page.Line("Records that connector %s was given again: %d.", r.Name, r.Given)
	}
	if r.Superseded > 0 {
		page.Line("Not needed, since a later record has set their row: %d.", r.Superseded)
	}
	if r.Doubtful > 0 {
		page.Line("Left out, since a later record may have set their row, or has set a part of it: %d. worker audit --repair looks at the rows.", r.Doubtful)
	}
	r.describe(&page)
	return page.String()
}

func (r *redeliveryResult) err() error {
	switch {
	case r.Remaining > 0:
		return fmt.Errorf("records that are bad still, or have gone bad meanwhile: %d. Their new dead letters say why", r.Remaining)
	case r.Gone+r.Unknown+r.Doubtful > 0:
		return fmt.Errorf("dead letters that cannot be delivered: %d", r.Gone+r.Unknown+r.Doubtful)
	}
	return nil
}

func redeliverLine(o *operator) *cobra.Command {
	var allowDoubles bool
	line := &cobra.Command{
		Use:   "redeliver NAME",
		Short: "Deliver a sink's dead letters and skipped records through the current config: each once, and none over a newer value",
		Args:  cobra.ExactArgs(1),
		RunE:  o.run(func(ctx context.Context, args []string) error { return o.redeliver(ctx, args[0], allowDoubles) }),
	}
	line.Flags().BoolVar(&allowDoubles, "allow-doubles", false, "give a sink that appends also the records that it may have delivered since their letters")
	return line
}

func (o *operator) redeliver(ctx context.Context, name string, allowDoubles bool) error {
	if err := o.cluster.RequireLockstep(ctx); err != nil {
		return err
	}
	plan, err := o.planRedelivery(ctx, name, allowDoubles)
	if err != nil {
		return err
	}
	result := &redeliveryResult{Name: name, leftOut: leftOutOf(plan)}
	switch {
	case plan.Errand.IsRedelivery():
		o.say("A redelivery is under way already.\n")
		err = o.followRound(ctx, result, plan.Errand)
	case plan.Records > 0:
		if err = o.confirm(ctx, redeliveryPlan{name, plan}); err == nil {
			err = o.runRounds(ctx, result, allowDoubles)
		}
	default:
		return cmp.Or(o.print(result), result.err())
	}
	if err == nil && result.Held == "" {
		plan, err = o.planRedelivery(ctx, name, allowDoubles)
		if err == nil && plan.Unfinished && plan.Records > 0 {
			o.say(result.Text())
			return o.redeliver(ctx, name, allowDoubles)
		}
		result.Remaining = plan.Records
	}
	if err != nil {
		return err
	}
	return cmp.Or(o.print(result), result.err())
}

func (o *operator) planRedelivery(ctx context.Context, name string, allowDoubles bool) (plan cluster.Redelivery, _ error) {
	o.progress.Begin("Reading the dead letters", 0)
	err := o.cluster.Get(ctx, remote.OwnPath(name, fmt.Sprint("/redeliver?allow_doubles=", allowDoubles)), &plan)
	return plan, err
}

func (o *operator) runRounds(ctx context.Context, result *redeliveryResult, allowDoubles bool) error {
	for {
		var round cluster.Redelivery
		err := o.cluster.Do(ctx, http.MethodPost, remote.OwnPath(result.Name, "/redeliver"), map[string]bool{"allow_doubles": allowDoubles}, &round)
		if err == nil && round.Errand.IsRedelivery() {
			err = o.followRound(ctx, result, round.Errand)
		}
		if err != nil || round.Later == 0 || result.Held != "" {
			return err
		}
	}
}

func (o *operator) followRound(ctx context.Context, result *redeliveryResult, status cluster.ErrandStatus) error {
	status, err := o.followErrand(ctx, result.Name, status)
	result.Given, result.Superseded, result.Gone = result.Given+status.Chosen, result.Superseded+status.Superseded, result.Gone+status.Gone
	result.Held, result.Doubtful = status.Held, result.Doubtful+status.Doubtful
	return err
}
