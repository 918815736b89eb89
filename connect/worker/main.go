// Package worker builds a Kafka Connect worker from a list of plugins. A worker
// with plugins of your own is:
//
//	func main() {
//		worker.Main(slices.Concat(converter.Plugins(), transform.Plugins(), mine.Plugins())...)
//	}
package worker

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/audit"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// Main runs the command line and exits. SIGTERM or an interrupt stops the worker
// cleanly, and a second one at once. The plugins must include the converters
// that the worker's config names, SimpleHeaderConverter among them by default.
func Main(plugins ...connect.Plugin) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	log, fatal, err := newLog(os.Getenv(envLogFormat), os.Stderr)
	if err == nil {
		slog.SetDefault(log)
		tuneMemory(log)
		args, linked := scriptArgs(os.Args)
		if !linked {
			args = os.Args[1:]
		}
		err = Run(ctx, args, log, plugins...)
	}
	if err != nil {
		// It may quote a record, or a server's reply.
		fatal(errors.New(terminal.PrintableLines(err.Error())))
		os.Exit(failureStatus(os.Args[1:], err))
	}
	os.Exit(0)
}

// failureStatus is 1, except that audit and diff keep that for what they find.
func failureStatus(args []string, err error) int {
	command, _, _ := commandLine(new(process), args).Find(args)
	if finding := map[string]error{"audit": audit.ErrFindings, "diff": errDiffers}[command.Name()]; finding != nil && !errors.Is(err, finding) {
		return 2
	}
	return 1
}

// Run is [Main] for a worker that shares its process. It runs the command that
// args name until ctx ends, and leaves signals and the garbage collector alone.
func Run(ctx context.Context, args []string, log *slog.Logger, plugins ...connect.Plugin) error {
	known, err := catalog.New(plugins)
	if err != nil {
		return err
	}
	known.Java = javahost.New(os.Environ(), log)
	defer known.Java.Close()
	return commandLine(&process{plugins: known, environ: os.Environ(), log: log}, args).ExecuteContext(ctx)
}
