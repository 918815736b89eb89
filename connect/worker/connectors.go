package worker

import (
	"errors"

	"github.com/spf13/cobra"
)

// connectorCommands are the subcommands of `worker connectors`.
var connectorCommands = []func(*operator) *cobra.Command{
	listLine, statusLine, applyLine, diffLine, pauseLine, stopLine, resumeLine, restartLine, continueLine,
	deleteLine, moveLine, redeliverLine, skipLine, rewindLine,
}

func connectorsLine(p *process) *cobra.Command {
	o := &operator{process: p}
	line := &cobra.Command{
		Use:   "connectors COMMAND",
		Short: "Look at and change the connectors of a running cluster",
		Long:  "Look at and change the connectors of a running cluster. Each of its commands takes these flags.",
		Args:  cobra.NoArgs,
		RunE: func(line *cobra.Command, _ []string) error {
			line.SilenceUsage = false
			return errors.New("no command was given")
		},
	}
	o.declare(line.PersistentFlags())
	for _, command := range connectorCommands {
		line.AddCommand(command(o))
	}
	return line
}
