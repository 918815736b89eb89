package worker

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/settings"
)

const defaultHealthURL = "http://127.0.0.1:8083"

// healthCommand is for container images that have no shell and no curl.
type healthCommand struct {
	URL  string
	Wait time.Duration
}

func healthLine(p *process) *cobra.Command {
	var c healthCommand
	line := &cobra.Command{
		Use:   "health [URL]",
		Short: "Exit with 0 if a worker is healthy, by default the one that CONNECT_* variables describe, or else the one at " + defaultHealthURL,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(line *cobra.Command, args []string) (err error) {
			if c.URL = cmp.Or(args...); len(args) == 0 {
				if c.URL, err = p.ownURL(); err != nil {
					return err
				}
			}
			return c.Run(line.Context())
		},
	}
	line.Flags().DurationVar(&c.Wait, "wait", 0, "ask again for this `DURATION`, until the worker is healthy")
	return line
}

// ownURL returns the URL of the worker that has this process's variables.
func (p *process) ownURL() (string, error) {
	setup, err := p.setup("", settings.AnyImage)
	if err != nil { // The worker's command has chosen between the images, whose listeners are named alike.
		setup, err = p.setup("", settings.Confluent)
	}
	return setup.URL(), err
}

func (c *healthCommand) Run(ctx context.Context) error {
	if c.Wait <= 0 {
		return c.ask(ctx)
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, c.ask(ctx) },
		backoff.WithBackOff(backoff.NewConstantBackOff(500*time.Millisecond)), backoff.WithMaxElapsedTime(c.Wait))
	return err
}

func (c *healthCommand) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.URL, "/")+"/health", nil)
	if err != nil {
		return err
	}
	req.Close = true // Behind a load balancer, the next request may find another worker.
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("the worker answers %s", res.Status)
	}
	return nil
}
