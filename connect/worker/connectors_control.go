package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lockstep/lockstep/connect/internal/remote"
)

// waitFlags say whether a command waits for the outcome of its change.
type waitFlags struct {
	enabled bool
	timeout time.Duration
}

func (w *waitFlags) declare(flags *pflag.FlagSet, byDefault bool) {
	flags.BoolVar(&w.enabled, "wait", byDefault, "wait until the tasks have followed, and fail if one fails")
	flags.DurationVar(&w.timeout, "timeout", 2*time.Minute, "the `TIME` after which that wait fails")
}

func (w *waitFlags) check() error {
	if w.timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	return nil
}

func (o *operator) await(ctx context.Context, cluster *remote.Cluster, names []string, want remote.State, wait waitFlags) ([]remote.Connector, error) {
	o.progress.Begin("Waiting for the tasks", int64(len(names)))
	return cluster.Await(ctx, names, want, wait.timeout, o.progress.Show)
}

// control is a command that sends one request about a connector, and shows what comes of it.
type control struct {
	use, short string
	plan       string
	send       func(ctx context.Context, cluster *remote.Cluster, name string) error
	outcome    remote.State
}

func (c control) line(o *operator) *cobra.Command {
	var wait waitFlags
	line := &cobra.Command{
		Use: c.use + " NAME", Short: c.short, Args: cobra.ExactArgs(1),
		RunE: o.run(func(ctx context.Context, args []string) error {
			if err := wait.check(); err != nil {
				return err
			}
			cluster, connector, err := o.find(ctx, args[0])
			if err != nil {
				return err
			}
			plan := fmt.Sprintf("%s is %s at %s. ", connector.Name, connector.State, cluster.URL()) + c.plan
			if err := o.confirm(ctx, sentence(plan)); err != nil {
				return err
			}
			if err := c.send(ctx, cluster, connector.Name); err != nil {
				return err
			}
			if !wait.enabled {
				return o.print(requested{connector.Name, c.use})
			}
			now, err := o.await(ctx, cluster, args, c.outcome, wait)
			if len(now) == 0 {
				return err
			}
			return cmp.Or(o.print(details(now[0])), err)
		}),
	}
	wait.declare(line.Flags(), true)
	return line
}

type requested struct {
	Name    string `json:"name"`
	Request string `json:"requested"`
}

func (r requested) Text() string {
	return sentence("Asked " + r.Name + " to " + r.Request + ".").Text()
}

func stateLine(state remote.State, use, short, plan string) func(*operator) *cobra.Command {
	return control{use, short, plan, func(ctx context.Context, cluster *remote.Cluster, name string) error {
		return cluster.SetState(ctx, name, state)
	}, state}.line
}

var (
	pauseLine = stateLine(remote.Paused, "pause", "Pause a connector. Its tasks keep their partitions",
		"This pauses it: its tasks take no more records until it is resumed.")
	stopLine = stateLine(remote.Stopped, "stop", "Stop a connector, so that its offsets can be changed",
		"This stops it: its tasks commit and end, until it is resumed.")
	resumeLine = stateLine(remote.Running, "resume", "Resume a paused or stopped connector",
		"This resumes it: its tasks go on from their offsets.")
)

func restartLine(o *operator) *cobra.Command {
	var onlyFailed bool
	line := control{
		use: "restart", short: "Restart a connector and its tasks",
		plan: "This restarts it and its tasks, or with --only-failed those that have failed. They go on from their offsets.",
		send: func(ctx context.Context, cluster *remote.Cluster, name string) error {
			return cluster.Do(ctx, http.MethodPost, remote.Path(name, fmt.Sprint("/restart?includeTasks=true&onlyFailed=", onlyFailed)), nil, nil)
		},
	}.line(o)
	line.Flags().BoolVar(&onlyFailed, "only-failed", false, "restart only what has failed")
	return line
}

var continueLine = control{
	use: "continue", short: "Go on from a stop that waits for your word",
	plan: "This ends its stop, and restarts its tasks. A sink delivers its backlog in the order of its timestamps, and outranks all that it has stored. " +
		"A source goes on from the offsets that Kafka holds, and may repeat records.",
	send: func(ctx context.Context, cluster *remote.Cluster, name string) error {
		if err := cluster.RequireLockstep(ctx); err != nil {
			return err
		}
		return cluster.Do(ctx, http.MethodPost, remote.OwnPath(name, "/continue"), nil, nil)
	},
}.line
