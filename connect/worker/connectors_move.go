package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/move"
	"github.com/lockstep/lockstep/connect/internal/remote"
)

const fromPasswordVariable = "LOCKSTEP_FROM_PASSWORD"

type moveCommand struct {
	*operator
	from       string
	fromAccess accessFlags
	file       string
	format     fileFormat
	wait       waitFlags
}

func moveLine(o *operator) *cobra.Command {
	c := &moveCommand{operator: o}
	line := &cobra.Command{
		Use:   "move NAME --from URL",
		Short: "Take a connector and its offsets over from another cluster. Either may be Java's",
		Args:  cobra.ExactArgs(1),
		RunE:  o.run(func(ctx context.Context, args []string) error { return c.move(ctx, args[0]) }),
	}
	flags := line.Flags()
	flags.StringVar(&c.from, "from", "", "the `URL` of any worker of the cluster that has the connector")
	flags.StringVar(&c.file, "file", "", "a `FILE` with the config that it is to have, in place of the one that it has")
	c.fromAccess.declare(flags, "from-", fromPasswordVariable)
	declareFormat(flags, &c.format)
	c.wait.declare(flags, true)
	return line
}

func (c *moveCommand) move(ctx context.Context, name string) error {
	if c.from == "" {
		return errors.New("name the cluster that has the connector with --from")
	}
	config, err := c.config(name)
	if err = cmp.Or(err, c.wait.check()); err != nil {
		return err
	}
	from, err := c.fromAccess.client(c.process, c.from)
	if err != nil {
		return err
	}
	c.progress.Begin("Looking at both clusters", 0)
	m, err := move.Plan(ctx, from, c.cluster, c.plugins, name, config)
	if err != nil {
		return fmt.Errorf("%w: %w", errDeclined, err)
	}
	if m.Stage == move.Done {
		return c.print(m)
	}
	if err := c.confirm(ctx, m); err != nil {
		return err
	}
	if err := m.Run(ctx, c.wait.timeout, func(step string) { c.say(sentence(step + ".").Text()) }); err != nil {
		return err
	}
	if c.wait.enabled {
		_, err = c.await(ctx, m.NewCluster(), []string{name}, m.State, c.wait)
	}
	return cmp.Or(c.print(m), err)
}

// config returns nil without a file.
func (c *moveCommand) config(name string) (remote.Config, error) {
	if c.file == "" {
		return nil, nil //nolint:nilnil // No config is a result.
	}
	creations, err := readConnectorFile(c.file, c.format)
	if err != nil {
		return nil, err
	}
	for _, creation := range creations {
		if creation.Name == name || creation.Name == "" && len(creations) == 1 {
			return creation.Config, nil
		}
	}
	return nil, fmt.Errorf("%s has no connector %s", c.file, name)
}
