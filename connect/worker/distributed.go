package worker

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/settings"
)

type distributedCommand struct {
	// Properties names a file, or is empty for the environment.
	Properties string
	// Image is the one whose variables those are.
	Image settings.Image
}

func distributedLine(p *process) *cobra.Command {
	return &cobra.Command{
		Use:   "distributed [WORKER_PROPERTIES]",
		Short: "Run a worker against a Kafka cluster, configured by a file or else by the variables of Confluent's or Debezium's image",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(line *cobra.Command, args []string) error {
			return (&distributedCommand{Properties: cmp.Or(args...)}).Run(line.Context(), p)
		},
	}
}

func imageLine(p *process, name, maker string, image settings.Image) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: "Run a distributed worker from the variables of " + maker + "'s image, whatever others are set",
		Args:  cobra.NoArgs,
		RunE: func(line *cobra.Command, _ []string) error {
			return (&distributedCommand{Image: image}).Run(line.Context(), p)
		},
	}
}

func (c *distributedCommand) Run(ctx context.Context, p *process) error {
	setup, err := p.setup(c.Properties, c.Image)
	if err != nil {
		return err
	}
	for _, warning := range setup.Warnings {
		p.log.Warn(warning)
	}
	w, err := newWorker(ctx, p, settings.Parse, setup.Props)
	if err != nil {
		return err
	}
	w.log4j = setup.Log4j
	return w.run(ctx)
}

// setup returns a worker's config from a file, or without one from the variables.
func (p *process) setup(file string, image settings.Image) (s settings.Setup, err error) {
	if file == "" {
		return settings.Environment{Variables: p.environ, Root: os.DirFS("/")}.Read(image)
	}
	if unused, _ := settings.FromEnvironment(p.environ); len(unused) > 0 {
		s.Warnings = []string{"CONNECT_* variables have no effect when a properties file is given"}
	}
	s.Props, err = settings.FromFile(file)
	return s, err
}
