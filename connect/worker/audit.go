package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/audit"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/settings"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

const maxExamples = 100_000

type auditCommand struct {
	// Properties names a file, or is empty for the environment.
	Properties string
	// Connector is a name or a file.
	Connector string
	audit.Options

	since                string
	repair, allowDoubles bool
}

func auditLine(p *process) *cobra.Command {
	var c auditCommand
	o := &operator{process: p}
	line := &cobra.Command{
		Use:   "audit [--url URL [--repair] | --config WORKER_PROPERTIES] CONNECTOR",
		Short: "Report the records that a sink's destination lacks, has twice, or has in an outdated form, and repair that",
		Long: "Compare a sink's topics with its destination. Only --repair changes anything. With --url the cluster's leader does the work.\n" +
			"With --config no worker is needed, and CONNECTOR may also be a connector's file. The exit status is 0 if it passes, 1 if a record\n" +
			"is missing, doubled, stale or undelivered or a task has failed, and 2 if it is inconclusive or could not be completed.",
		Args: cobra.ExactArgs(1),
		RunE: func(line *cobra.Command, args []string) error {
			c.Connector = args[0]
			onCluster, err := c.checkFlags(p, line.Flags().Changed("url"))
			switch {
			case err != nil:
				return err
			case onCluster:
				return o.run(func(ctx context.Context, _ []string) error { return c.runOn(ctx, o) })(line, args)
			}
			if o.line, o.progress = line, new(terminal.Progress); isTerminal(line.ErrOrStderr()) {
				o.progress.Terminal = line.ErrOrStderr()
			}
			defer o.progress.Erase()
			return c.runHere(line.Context(), o)
		},
	}
	flags := line.Flags()
	o.declare(flags)
	flags.StringVar(&c.Properties, "config", "", "the worker's properties `FILE`, in place of CONNECT_* variables")
	flags.BoolVar(&c.repair, "repair", false, "write what is missing or stale, remove doubles where the destination allows, and audit again")
	flags.BoolVar(&c.allowDoubles, "allow-doubles", false, "let the repair add rows although unmatched rows may be of the same records")
	flags.IntVar(&c.Examples, "examples", audit.DefaultExamples, "how many examples to give of each kind of finding, up to 100,000, or 1,000 with --url")
	flags.StringArrayVar(&c.IgnoredFields, "ignore-field", nil, "a top-level field or column not to compare, as the destination spells it; repeat it for each `NAME`")
	flags.DurationVar(&c.Patience, "timeout", audit.DefaultPatience, "how long to wait out an outage")
	flags.DurationVar(&c.Wait, "wait", audit.DefaultWait, "how long to wait for a running connector to commit the records that its topics hold")
	flags.Func("since", "judge only records from this `TIME` on: 2006-01-02, 2006-01-02T15:04:05Z, or an age such as 36h or 7d", func(text string) (err error) {
		c.since = text
		c.Since, err = terminal.ParseTime(text, time.Now())
		return err
	})
	return line
}

// checkFlags reports whether a running cluster is to do the work.
func (c *auditCommand) checkFlags(p *process, hasURL bool) (onCluster bool, _ error) {
	switch {
	case c.Examples < 0 || c.Examples > maxExamples:
		return false, fmt.Errorf("--examples must be from 0 to %d", maxExamples)
	case c.Patience <= 0:
		return false, errors.New("--timeout must be more than 0")
	case c.Wait < 0:
		return false, errors.New("--wait cannot be negative")
	case c.allowDoubles && !c.repair:
		return false, errors.New("--allow-doubles goes with --repair")
	case c.Properties != "" && (hasURL || c.repair):
		return false, errors.New("--config audits without a worker, and so goes with neither --url nor --repair")
	}
	address, _ := p.variable(urlVariable)
	return hasURL || c.repair || address != "" && c.Properties == "" && !namesFile(c.Connector), nil
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// runHere needs no worker.
func (c *auditCommand) runHere(ctx context.Context, o *operator) error {
	p := o.process
	s, err := c.workerSettings(p)
	if err != nil {
		return err
	}
	definition, err := c.definition(ctx, p, s)
	if err != nil {
		return s.Defaults.Secrets.ConcealError(err)
	}
	if err := c.readHistory(ctx, p, s, definition.Consumer.Group.ID); err != nil {
		return s.Defaults.Secrets.ConcealError(fmt.Errorf("read the sinks' history: %w", err))
	}
	if c.Progress = o.progress; s.OffsetFile == "" {
		client := kafka.NewClient(s.Client, s.Defaults.Secrets.ConcealLog(p.log))
		defer client.Close()
		c.Statuses = func(ctx context.Context) ([]store.UnitStatus, error) {
			statuses, err := store.LookUpStatuses(ctx, client, s.Topics.Status.Name, definition.Name)
			for i := range statuses {
				// A Java worker leaves passwords in its traces.
				statuses[i].Trace = p.plugins.Passwords(definition.Props).Conceal(statuses[i].Trace)
			}
			return statuses, s.Defaults.Secrets.ConcealError(err)
		}
	}
	report, err := audit.Run(ctx, definition, c.Options, p.log)
	if err != nil {
		return err
	}
	return errors.Join(o.print(report), report.Err())
}

func (c *auditCommand) workerSettings(p *process) (*settings.Worker, error) {
	setup, err := p.setup(c.Properties, settings.AnyImage)
	if err != nil {
		return nil, err
	}
	props := setup.Props
	if c.Properties == "" && len(props) == 0 {
		return nil, errors.New("name a worker with --url, or its properties file with --config, or set its CONNECT_* variables")
	}
	parse := settings.Parse
	if props["offset.storage.file.filename"] != "" && (props["group.id"] == "" || props["config.storage.topic"] == "") {
		parse = settings.ParseStandalone
	}
	s, _, err := parse(props, p.plugins) // The warnings are the worker's business.
	if err != nil {
		return nil, fmt.Errorf("the worker's config is invalid:\n%w", err)
	}
	divideMemory(s, p.log) // The audit refuses the records that the worker does.
	return s, nil
}

func (c *auditCommand) definition(ctx context.Context, p *process, s *settings.Worker) (*catalog.Definition, error) {
	config, err := c.connectorConfig(ctx, p, s)
	if err != nil {
		return nil, err
	}
	definition, report, err := p.plugins.Resolve(config, s.Defaults)
	if err == nil && definition == nil {
		err = fmt.Errorf("the connector's config is invalid:\n%w", report.Err())
	}
	return definition, err
}

func (c *auditCommand) connectorConfig(ctx context.Context, p *process, s *settings.Worker) (map[string]string, error) {
	if standalone := s.OffsetFile != ""; standalone || namesFile(c.Connector) {
		creation, err := readConnector(c.Connector)
		if standalone && errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("a standalone worker has no config topic, so name the connector's file: %w", err)
		}
		return creation.Config, err
	}
	client := kafka.NewClient(s.Client, s.Defaults.Secrets.ConcealLog(p.log))
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	connector, err := store.LookUp(ctx, client, s.Topics.Config.Name, c.Connector)
	if err == nil {
		s.Defaults.Surroundings, err = cluster.Survey(ctx, client, s.Group, s.Topics.Config.Name)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the config topic %s could not be read within --timeout; see bootstrap.servers", s.Topics.Config.Name)
	}
	return connector.Config, err
}

func (c *auditCommand) readHistory(ctx context.Context, p *process, s *settings.Worker, group string) (err error) {
	var kept *store.History
	if log := s.Defaults.Secrets.ConcealLog(p.log); s.OffsetFile != "" {
		kept, err = store.ReadHistoryFile(s.OffsetFile, log)
	} else {
		client := kafka.NewClient(s.Client, log)
		defer client.Close()
		ctx, cancel := context.WithTimeout(ctx, c.Patience)
		defer cancel()
		if kept, err = store.ReadHistory(ctx, client, s.Topics.Offsets.Name); errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("no answer came from Kafka within --timeout")
		}
	}
	if err != nil {
		return err
	}
	archive := history.NewArchive(kept)
	if c.History, err = archive.Read(ctx, group); err != nil {
		return err
	}
	last, err := archive.Errand(ctx, group)
	if last != nil {
		c.Skipped = last.Skipped
	}
	return err
}

// namesFile keeps a file that happens to have a connector's name from standing in for it.
func namesFile(text string) bool {
	_, err := os.Stat(text)
	return err == nil && (filepath.Base(text) != text || formatOf(text) != "")
}
