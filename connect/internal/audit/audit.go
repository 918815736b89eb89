// Package audit holds a sink's destination against its topics, and changes neither.
//
// A plugin's [connect.Auditor] describes records and stored rows in the same terms.
// The [ledger] sorts the two together on disk, and a [group] judges each key. The
// order of the steps is what makes that sound while the connector runs:
//
//  1. Wait for the connector to commit what the topics hold, and read the group's offsets. All below them is stored, or in the dead-letter queue.
//  2. Read the dead letters, and the topics to their ends. Records beyond the offsets are in flight.
//  3. Read the destination.
//  4. Read what the topics have gained, since step 3 may have seen its effect. That is in flight too.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Options are the user's choices.
type Options struct {
	// Examples is how many of each finding are kept.
	Examples int
	// Since leaves records with earlier timestamps unjudged, unless it is zero.
	Since time.Time
	// IgnoredFields are left out of every comparison.
	IgnoredFields []string
	// Patience is how long an outage is waited out.
	Patience time.Duration
	// Wait is how long a running connector has to commit the records that the audit covers.
	Wait time.Duration
	// History is that of the connector's group, and Skipped the records that a user has skipped.
	History *history.Book
	Skipped []history.Place
	// Statuses returns those of the connector and its tasks. It is nil if they cannot be known.
	Statuses func(context.Context) ([]store.UnitStatus, error)
	Progress Progress
}

// The defaults of [Options].
const (
	DefaultExamples = 10
	DefaultPatience = time.Minute
	// DefaultWait is above the interval at which any sink's default config commits.
	DefaultWait = 5 * time.Minute
)

// Progress is told how far an audit has come.
type Progress interface {
	// Begin starts a step. Its total is an estimate, or zero.
	Begin(step string, total int64)
	Show(done int64)
}

type audit struct {
	Options
	*ledger
	definition *catalog.Definition
	log        *slog.Logger

	client      *kafka.Client
	rehearsal   *pipeline.Rehearsal
	auditor     connect.Auditor
	deadLetters deadLetters
	// partitionIndex leads to the ledger's partitions.
	partitionIndex map[kafka.PartitionName]int
	topicNumbers   map[string]int
	// covered holds where each partition ended when the audit began.
	covered map[connect.TopicPartition]int64
	skipped map[history.Place]bool
	// rawKeys is set once the key converter has failed for no fault of a record.
	rawKeys bool
	// caveats are the notes that matter only if rows are missing or stale.
	caveats []string
}

// Run audits a connector. Its error means that the audit could not be completed.
func Run(ctx context.Context, d *catalog.Definition, options Options, log *slog.Logger) (*Report, error) {
	plugin, ok := d.Connector.(connect.Auditable)
	if !ok {
		return nil, fmt.Errorf("a connector of class %s cannot be audited, since it has no way to read a destination back", d.Plugin.Class)
	}
	report := newReport(options.Examples, d.Secrets.Conceal)
	report.Connector, report.Strategy, report.Guarantee = d.Name, d.Strategy.Name, string(d.Promise().Guarantee)
	report.Time = time.Now().UTC().Truncate(time.Millisecond)
	a := &audit{
		Options: options, ledger: newLedger(report, options.IgnoredFields, defaultSortBytes), definition: d,
		log: d.Secrets.ConcealLog(log), partitionIndex: make(map[kafka.PartitionName]int),
		topicNumbers: make(map[string]int), covered: make(map[connect.TopicPartition]int64), skipped: make(map[history.Place]bool),
	}
	for _, place := range options.Skipped {
		a.skipped[place] = true
	}
	if plugin, says := d.Connector.(connect.Overwriter); says {
		a.overwrites = plugin.Overwrites(d.Guarantee)
	}
	defer a.close()
	a.client = a.newClient(d.Consumer.Client)
	defer a.client.Close()
	if err := guard.Run(func() error { return a.run(ctx, plugin) }); err != nil {
		return nil, d.Secrets.ConcealError(err)
	}
	a.explain()
	report.finish()
	return report, nil
}

func (a *audit) run(ctx context.Context, plugin connect.Auditable) (err error) {
	d := a.definition
	if a.rehearsal, err = pipeline.NewRehearsal(d, a.History, a.log); err != nil {
		return err
	}
	if err := a.awaitCoverage(ctx); err != nil {
		return err
	}
	if err := a.survey(ctx); err != nil {
		return err
	}
	env := connect.AuditEnv{Guarantee: d.Guarantee, Group: d.Consumer.Group.ID, Log: a.log, Note: a.report.note}
	err = a.persist(ctx, "open the destination", func() (err error) {
		a.auditor, err = plugin.Audit(ctx, env)
		return err
	})
	if err != nil {
		return err
	}
	defer a.auditor.Close(ctx) // It has only read.

	for _, step := range []func(context.Context) error{a.readDeadLetters, a.readTopics, a.readDestination, a.readLateRecords} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	a.Progress.Begin("Comparing", a.entered)
	return a.judge(ctx, a.Progress.Show)
}

func (a *audit) readDestination(ctx context.Context) error {
	a.Progress.Begin("Reading the destination", a.entered)
	for i, p := range a.places {
		if !p.due {
			continue
		}
		before := a.report.Rows
		err := a.persist(ctx, "read "+p.name, func() error {
			p.attempt++
			a.report.Rows = before
			return a.auditor.Scan(ctx, p.name, func(row connect.AuditRow) error {
				a.report.Rows++
				a.Progress.Show(a.report.Rows)
				if row.Fields == nil && row.Key == connect.ContentKey {
					return errors.New("its rows have nothing to match them to records by, since it does not give their content back")
				}
				if row.Fields == nil && row.Key != "" {
					a.report.note("Some rows of " + p.name + " do not give their content back, so it was not compared.")
				}
				return a.addRow(i, a.positionOf(row.Origin), &row)
			})
		})
		if err != nil {
			return fmt.Errorf("read %s: %w", p.name, err)
		}
		a.report.Places = append(a.report.Places, p.name)
	}
	return nil
}

func (a *audit) positionOf(origin connect.Origin) position {
	if origin.TopicPartition != nil {
		if i, known := a.partitionIndex[kafka.NameOf(origin.TopicPartition)]; known {
			return position{partition: i, offset: origin.Offset}
		}
	}
	return position{partition: unknown}
}

func (a *audit) caveat(sentence string) { a.caveats = append(a.caveats, sentence) }

// explain notes the settings that may account for the findings.
func (a *audit) explain() {
	d, r := a.definition, a.report
	if d.Errors.Tolerance == catalog.TolerateAll && d.Errors.DeadLetterTopic == "" {
		a.caveat("With errors.tolerance=all and no dead-letter queue, a record that the destination refused leaves no trace, and counts as missing or stale.")
	}
	if d.Consumer.Reset == kafka.ResetLatest {
		a.caveat("With auto.offset.reset=latest, the connector never read what came before its first start: see --since.")
	}
	if r.Missing.Count+r.Stale.Count > 0 {
		for _, sentence := range a.caveats {
			r.note(sentence)
		}
	}
	if r.Doubled.Count+r.Stale.Count > 0 && d.Strategy.Guarantee == connect.AtLeastOnce {
		r.note("The connector delivers at least once. " + d.Strategy.Doc)
	}
	if a.byContent {
		r.note("The rows do not say which records they are of, so they were counted by their content. One that was altered counts as missing and as unmatched.")
	}
	if a.Statuses == nil {
		r.note("Whether a task has failed is not known here.")
	}
	if len(a.IgnoredFields) > 0 {
		r.note(fmt.Sprintf("The fields %q were not compared.", a.IgnoredFields))
	}
}

func (a *audit) newClient(config kafka.ClientConfig) *kafka.Client {
	config.ID = cmp.Or(config.ID, "connector-audit-"+a.definition.Name)
	return kafka.NewClient(config, a.log)
}

// persist repeats a call into a plugin while its error may pass, and the patience lasts.
func (a *audit) persist(ctx context.Context, what string, call func() error) error {
	err := call()
	if !connect.IsPassing(err) {
		return err
	}
	outage := retry.Policy{First: 100 * time.Millisecond, Longest: 5 * time.Second}.Outage(a.log, what)
	for connect.IsPassing(err) && outage.Lasted() < a.Patience && outage.Wait(ctx, err) == nil {
		err = call()
	}
	return err
}

var errSilence = errors.New("no answer came from Kafka within --timeout")

// inTime limits a call to Kafka, which by itself would wait for ever.
func inTime[T any](ctx context.Context, patience time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilence)
	defer cancel()
	result, err := call(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}
