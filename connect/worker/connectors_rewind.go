package worker

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// partitionsShown keeps a plan on one screen.
const partitionsShown = 10

type rewindRequest struct {
	To           string `json:"to"`
	AllowDoubles bool   `json:"allow_doubles"`
}

type rewindPlan struct {
	name string
	cluster.RewindPlan
}

func (p rewindPlan) Text() string {
	var page terminal.Page
	page.Line("This has connector %s read up to %d records again:", p.name, p.Records)
	for _, r := range p.Partitions[:min(len(p.Partitions), partitionsShown)] {
		page.Line("  topic %s, partition %d: back from offset %d to %d", r.Topic, r.Partition, r.From, r.To)
	}
	if more := len(p.Partitions) - partitionsShown; more > 0 {
		page.Line("  and %d more partitions", more)
	}
	switch p.Effect {
	case catalog.Rewrites:
		page.Line("Their rows are written anew with the current config, and each ends as its latest record has it.")
	case catalog.Fills:
		page.Line("Those that the destination lacks are written. Rows that it has may stay as they are.")
	default:
		page.Line("The connector appends, so up to %d rows would be there twice.", p.Doubled)
	}
	if p.Effect != catalog.Doubles && p.Doubled > 0 {
		page.Line("But up to %d rows would be there twice: Java or another strategy may have stored them, in a form that the connector does not recognise.", p.Doubled)
	}
	return page.String()
}

type rewindResult struct {
	Name string `json:"name"`
	cluster.ErrandStatus
}

func (r rewindResult) Text() string {
	switch {
	case r.Total == 0:
		return sentence(fmt.Sprintf("Connector %s has committed no record from then on, so there is nothing to rewind.", r.Name)).Text()
	case r.Held != "":
		return sentence(fmt.Sprintf("Moved back by %d offsets. %s", r.Total, heldSentence(r.Name, r.Held))).Text()
	}
	return sentence(fmt.Sprintf("Connector %s has read %d offsets again, and is back where it was.", r.Name, r.Total)).Text()
}

func rewindLine(o *operator) *cobra.Command {
	var request rewindRequest
	line := &cobra.Command{
		Use:   "rewind NAME --to TIME|AGE|earliest",
		Short: "Have a sink deliver its records again from some time on, through the current config",
		Args:  cobra.ExactArgs(1),
		RunE:  o.run(func(ctx context.Context, args []string) error { return o.rewind(ctx, args[0], request) }),
	}
	line.Flags().StringVar(&request.To, "to", "", "the `TIME` of the first record: 2006-01-02, 2006-01-02T15:04:05Z, an age such as 36h or 7d, or earliest")
	line.Flags().BoolVar(&request.AllowDoubles, "allow-doubles", false, "rewind a sink that appends, and so add its rows a second time")
	_ = line.MarkFlagRequired("to") // It was just declared.
	return line
}

func (o *operator) rewind(ctx context.Context, name string, request rewindRequest) error {
	status, err := o.lastErrand(ctx, name)
	if err != nil {
		return err
	}
	if path := remote.OwnPath(name, "/rewind"); status.IsRewindTo(request.To) {
		o.say("That rewind is under way already.\n")
	} else {
		plan := rewindPlan{name: name}
		if err := o.cluster.Get(ctx, path+"?to="+url.QueryEscape(request.To), &plan.RewindPlan); err != nil {
			return err
		}
		if len(plan.Partitions) == 0 {
			return o.print(rewindResult{name, cluster.ErrandStatus{State: cluster.ErrandNone}})
		}
		if plan.Doubled > 0 && !request.AllowDoubles {
			o.say(plan.Text())
			return fmt.Errorf("%w. To double those rows, add --allow-doubles. To write only the missing ones, use worker audit --repair", errDeclined)
		}
		if err := o.confirm(ctx, plan); err != nil {
			return err
		}
		if err := o.cluster.Do(ctx, http.MethodPost, path, request, &status); err != nil {
			return err
		}
	}
	if status, err = o.followErrand(ctx, name, status); err != nil {
		return err
	}
	return o.print(rewindResult{name, status})
}
