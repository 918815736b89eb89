package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// unknown stands in a table for what a worker does not tell.
const unknown = "-"

func listLine(o *operator) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "Show each connector's state, tasks, guarantee and lag",
		Args:  cobra.NoArgs,
		RunE: o.run(func(ctx context.Context, _ []string) error {
			cluster, err := o.cluster.Meet(ctx, o.plugins)
			if err != nil {
				return err
			}
			connectors, err := cluster.Connectors(ctx)
			if err != nil {
				return err
			}
			return o.print(listing{connectors})
		}),
	}
}

func statusLine(o *operator) *cobra.Command {
	return &cobra.Command{
		Use:   "status NAME",
		Short: "Show how a connector and its tasks are doing, and why one has failed or waits",
		Args:  cobra.ExactArgs(1),
		RunE: o.run(func(ctx context.Context, args []string) error {
			_, connector, err := o.find(ctx, args[0])
			if err != nil {
				return err
			}
			return o.print(details(connector))
		}),
	}
}

func (o *operator) find(ctx context.Context, name string) (*remote.Cluster, remote.Connector, error) {
	cluster, err := o.cluster.Meet(ctx, o.plugins)
	if err != nil {
		return nil, remote.Connector{}, err
	}
	connector, err := cluster.Connector(ctx, name)
	return cluster, connector, err
}

type listing struct {
	Connectors []remote.Connector `json:"connectors"`
}

func (l listing) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tTYPE\tSTATE\tTASKS\tGUARANTEE\tLAG")
	for _, c := range l.Connectors {
		lag := ""
		if c.Lag != nil {
			lag = strconv.FormatInt(*c.Lag, 10)
		}
		cells := []string{c.Name, string(c.Type), string(c.State), tally(c.Tasks), c.Guarantee, lag}
		for i, cell := range cells {
			cells[i] = terminal.Printable(cmp.Or(cell, unknown))
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A builder takes all.
	return text.String()
}

// tally counts tasks by state. One that is running and has a trace waits out an outage.
func tally(tasks []remote.Task) string {
	counts := make(map[string]int)
	for _, t := range tasks {
		if t.State == remote.Running && t.Trace != "" {
			counts["waiting"]++
		} else {
			counts[strings.ToLower(string(t.State))]++
		}
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
	}
	return strings.Join(parts, ", ")
}

type details remote.Connector

func (d details) Text() string {
	var page terminal.Page
	describeUnit(&page, d.Name, d.Unit)
	if page.Line("  class %s", d.Class); d.Guarantee != "" {
		page.Line("  %s, by %s", d.Guarantee, d.Strategy)
	}
	for _, t := range d.Tasks {
		describeUnit(&page, fmt.Sprint("Task ", t.ID), t.Unit)
	}
	return page.String()
}

func describeUnit(page *terminal.Page, what string, u remote.Unit) {
	line := what + " is " + string(u.State)
	if u.WorkerID != "" {
		line += " on " + u.WorkerID
	}
	if u.Lag != nil {
		line += fmt.Sprint(", with a lag of ", *u.Lag)
	}
	if !u.NextRestart.IsZero() {
		line += ", and is restarted at " + u.NextRestart.Format(time.RFC3339)
	}
	page.Line("%s.", line)
	for cause := range strings.Lines(remote.Cause(u.Trace)) {
		page.Line("  %s", strings.TrimSpace(cause))
	}
}
