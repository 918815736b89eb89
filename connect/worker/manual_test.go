package worker

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/keytable"
)

func TestManualHasEveryCommand(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Written by `make docs`, from the commands' own help -->\n\n" +
		"[The worker](worker.md), [Checking connectors](check.md), [Managing connectors](manage.md) and [Audit](audit.md) explain these commands.\n")
	var commands []*cobra.Command
	for _, command := range commandLine(new(process), nil).Commands() {
		commands = append(append(commands, command), command.Commands()...)
	}
	for _, command := range commands {
		command.DisableFlagsInUseLine = true
		usage := command.UseLine() + "\n"
		if command.HasLocalFlags() {
			usage += "\n" + command.LocalFlags().FlagUsages()
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n```\n%s```\n", command.CommandPath(), cmp.Or(command.Long, command.Short+"."), usage)
	}
	if err := keytable.CheckPage("../../docs/commands.md", page.String()); err != nil {
		t.Error(err)
	}
}
