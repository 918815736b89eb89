package worker

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

// process is what every command is given.
type process struct {
	plugins *catalog.Catalog
	environ []string
	log     *slog.Logger
}

// commandLine returns the commands, ready to run args. Cobra finds no method by
// reflection, which would make the linker keep every exported method in the binary.
func commandLine(p *process, args []string) *cobra.Command {
	root := &cobra.Command{
		Use:               "worker",
		Short:             "Lockstep, a Kafka Connect worker",
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		// Once the arguments are accepted, the usage does not explain a failure.
		PersistentPreRun: func(c *cobra.Command, _ []string) { c.SilenceUsage = c.HasParent() },
		RunE:             func(*cobra.Command, []string) error { return errors.New("no command was given") },
	}
	if standIn, isScript := scriptArgs(args); isScript {
		args = standIn
	} else if callsShell(args) {
		args, root.RunE = nil, func(*cobra.Command, []string) error { return errNoShell }
	}
	root.SetArgs(append([]string{}, args...)) // Nil would mean os.Args.
	root.AddCommand(distributedLine(p), standaloneLine(p), devLine(p), checkLine(p), auditLine(p), connectorsLine(p), healthLine(p), versionLine())
	root.AddCommand(strimziLine(p), imageLine(p, "confluent", "Confluent", settings.Confluent), imageLine(p, "debezium", "Debezium", settings.Debezium))
	return root
}
