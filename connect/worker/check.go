package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/check"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

type checkCommand struct {
	// Sources are connectors' files and clusters' URLs.
	Sources    []string
	Properties string
	JSON, Live bool
	Timeout    time.Duration
	access     accessFlags
}

func checkLine(p *process) *cobra.Command {
	var command checkCommand
	line := &cobra.Command{
		Use:   "check {CONNECTOR_FILE | CLUSTER_URL}...",
		Short: "Say whether connectors run here unchanged, and with what guarantee. No data is changed",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if c.Flags().Changed("timeout") && (!command.Live || command.Timeout <= 0) {
				return errors.New("--timeout needs --live, and a time above zero")
			}
			command.Sources = args
			return command.Run(c.Context(), p, c.OutOrStdout())
		},
	}
	flags := line.Flags()
	flags.StringVar(&command.Properties, "config", "", "the worker's properties `FILE`, for its converters, providers and policies")
	flags.BoolVar(&command.JSON, "json", false, "print JSON")
	flags.BoolVar(&command.Live, "live", false, "also try each config against its destination, with its own credentials")
	flags.DurationVar(&command.Timeout, "timeout", 2*time.Minute, "the `TIME` that --live may take for one connector")
	command.access.declare(flags, "", passwordVariable)
	return line
}

func (c *checkCommand) Run(ctx context.Context, p *process, out io.Writer) error {
	worker, err := c.worker(p)
	if err != nil {
		return err
	}
	var connectors []check.Connector
	for _, source := range c.Sources {
		found, err := c.read(ctx, p, source)
		if err != nil {
			return err
		}
		connectors = append(connectors, found...)
	}
	result, err := worker.Check(ctx, connectors)
	if err != nil {
		return err
	}
	if c.Live {
		worker.TryLive(ctx, connectors, result, c.Timeout)
	}

	// An interrupted check still says what it has left behind.
	err = cmp.Or(printReport(out, result, c.JSON), ctx.Err())
	if failures := result.Failures(); err == nil && failures > 0 {
		return fmt.Errorf("%d of %d connectors would not run", failures, len(connectors))
	}
	return err
}

func (c *checkCommand) worker(p *process) (*check.Worker, error) {
	if c.Properties == "" {
		return check.AssumedWorker(p.plugins), nil
	}
	props, err := settings.FromFile(c.Properties)
	if err != nil {
		return nil, err
	}
	if props["key.converter"] == "" || props[catalog.KeyClass] != "" {
		return nil, fmt.Errorf("%s is not a worker's properties file, which has key.converter and no %s", c.Properties, catalog.KeyClass)
	}
	return check.NewWorker(p.plugins, props), nil
}

func (c *checkCommand) read(ctx context.Context, p *process, source string) ([]check.Connector, error) {
	if scheme, _, _ := strings.Cut(strings.ToLower(source), "://"); scheme == "http" || scheme == "https" {
		cluster, err := c.access.client(p, source)
		if err != nil {
			return nil, err
		}
		return check.ClusterConnectors(ctx, cluster)
	}
	if _, err := os.Stat(source); err != nil && strings.Contains(source, ":") {
		// It is not quoted, in case it is a URL with a password.
		return nil, errors.New("an argument is neither a file nor a URL that starts with http:// or https://")
	}

	creation, err := readConnector(source)
	connector := check.Connector{Name: creation.Name, From: source, Config: creation.Config, Err: err}
	if err == nil && creation.Name == "" {
		connector.Name = strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
		connector.Notes = []string{"The file gives no name, which a worker needs from the file or from the URL of a PUT."}
		if connector.Config[catalog.KeyName] == "" {
			delete(connector.Config, catalog.KeyName)
		}
	}
	return []check.Connector{connector}, nil
}
