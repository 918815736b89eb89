package worker

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// scriptCommands has the command that stands for each script of Confluent's and Debezium's images.
var scriptCommands = map[string]string{
	"/etc/confluent/docker/run":            "confluent",
	"/etc/confluent/docker/healthcheck.sh": "health",
	"/docker-entrypoint.sh start":          "debezium",
	"start":                                "debezium",
}

var errNoShell = errors.New("the worker was given a shell's command, and runs none. " +
	"Remove the container's command, and mount the plugins or files that it installed")

// scriptArgs returns the command that stands for another image's script, if argv calls one. A container's
// command reaches the worker as its arguments, and an entry point as its own name, through a link.
func scriptArgs(argv []string) (args []string, isScript bool) {
	if command, found := scriptCommands[strings.Join(argv, " ")]; found {
		return []string{command}, true
	}
	if len(argv) != 1 {
		return nil, false
	}
	return strimziArgs(argv[0])
}

func callsShell(args []string) bool {
	return len(args) > 0 && slices.Contains([]string{"sh", "bash"}, filepath.Base(args[0]))
}
