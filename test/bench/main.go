// Command bench measures Lockstep and Java Connect side by side, as they move
// the same topic into endpoints that only count and into real OpenSearch.
// It prints a Markdown report, and needs Linux for /proc.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/cli"
	"github.com/lockstep/lockstep/internal/testbed"
)

func main() {
	log.SetFlags(log.Ltime)
	var opts options
	line := &cobra.Command{
		Use:     "bench",
		Short:   "Measure Lockstep beside Java Connect",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return opts.resolve() },
		RunE:    func(line *cobra.Command, _ []string) error { return run(line.Context(), opts) },
	}
	opts.declare(line)
	cli.Main(line)
}

func run(ctx context.Context, opts options) (err error) {
	notes := caveats(opts)
	for _, note := range notes {
		log.Print(note)
	}
	bed, err := testbed.New()
	if err != nil {
		return err
	}
	bed.ServerJVM = nil
	defer func() {
		if opts.KeepLogs {
			bed.Stop()
			log.Printf("Logs are in %s", bed.Dir())
			return
		}
		err = errors.Join(err, bed.Close())
	}()

	fmt.Print(heading(opts.Rounds, notes))
	all := make(map[string][]result)
	var failures []error
	for _, p := range opts.chosen {
		contenders, err := p.contenders(ctx, bed, opts)
		var text string
		switch {
		case err != nil || len(contenders) == 0:
		case p.measure != nil:
			text, err = p.measure(ctx, bed, contenders, opts)
		default:
			p.records = max(int(float64(p.records)*opts.Scale), 1)
			all[p.name], err = p.race(ctx, bed, contenders, opts.Rounds)
			text = report(p, all[p.name])
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			// One failure must not cost the hour that the others take.
			log.Print(err)
			failures, text = append(failures, err), "\n### "+p.name+" has failed\n"
		}
		fmt.Print(text)
	}
	fmt.Print(avroAgainstJSON(all[avroName], all[transformsName]))
	return errors.Join(failures...)
}
