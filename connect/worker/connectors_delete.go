package worker

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/remote"
)

type deletion struct {
	Name string `json:"name"`
	// Deleted is false if there was no such connector, as when the command is repeated.
	Deleted bool `json:"deleted"`
}

func (d deletion) Text() string {
	if d.Deleted {
		return sentence("Deleted " + d.Name + ".").Text()
	}
	return sentence("There is no connector " + d.Name + ".").Text()
}

func deleteLine(o *operator) *cobra.Command {
	return &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a connector. Its offsets and its destination stay",
		Args:  cobra.ExactArgs(1),
		RunE: o.run(func(ctx context.Context, args []string) error {
			name := args[0]
			configs, err := o.cluster.Configs(ctx)
			if err != nil {
				return err
			}
			if _, exists := configs[name]; !exists {
				return o.print(deletion{Name: name})
			}
			plan := "This deletes the connector " + name + " and its config from " + o.cluster.URL() + ". Its offsets and its destination stay."
			if err := o.confirm(ctx, sentence(plan)); err != nil {
				return err
			}
			if err := o.cluster.Do(ctx, http.MethodDelete, remote.Path(name, ""), nil, nil); err != nil {
				return err
			}
			return o.print(deletion{name, true})
		}),
	}
}
