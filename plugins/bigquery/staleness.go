package bigquery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	bq "cloud.google.com/go/bigquery"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/iterator"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// The REST API has a field for max_staleness, but neither stores nor shows it. Only
// DDL sets the option, and only INFORMATION_SCHEMA tells it.

// stalenessLabel has the milliseconds that a new table is yet to be given. So whichever
// task writes to it first sets them, even if its creator has crashed.
const stalenessLabel = "lockstep_pending_staleness"

func stalenessLabels(staleness time.Duration) map[string]string {
	return map[string]string{stalenessLabel: strconv.FormatInt(staleness.Milliseconds(), 10)}
}

// setPendingStaleness does what a table's label asks for, and removes that.
func (t *cdcTask) setPendingStaleness(ctx context.Context, stored *table) error {
	if stored.meta.Labels[stalenessLabel] == "" || stored.hasStaleness.Load() {
		return nil
	}
	release, err := t.encoder.tables.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	meta, err := t.encoder.tables.fetch(ctx, stored.id)
	if errors.Is(err, errNoTable) {
		return connect.Retriable(err) // The next attempt creates it, or fails for good.
	} else if err != nil {
		return err
	}
	if ms, err := strconv.ParseInt(meta.Labels[stalenessLabel], 10, 32); err == nil {
		if err := t.setStaleness(ctx, stored, time.Duration(ms)*time.Millisecond); err != nil {
			return classify(fmt.Errorf("set max_staleness, which takes bigquery.jobs.create and bigquery.tables.update "+
				"(to do without it, remove the table's label %s): %w", stalenessLabel, err))
		}
	}
	stored.hasStaleness.Store(true)
	return nil
}

func (c *core) setStaleness(ctx context.Context, t *table, staleness time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	handle := c.clients.table(t.id)
	if _, err := job.Read(ctx, c.clients.bigquery, sqlgen.SetStaleness(sqlgen.TableOf(handle, nil), staleness), t.meta.Location); err != nil {
		return err
	}
	var update bq.TableMetadataToUpdate
	update.DeleteLabel(stalenessLabel)
	_, err := handle.Update(ctx, update, "")
	return err
}

// readStaleness returns zero for a table that has no max_staleness.
func (c *core) readStaleness(ctx context.Context, t *table) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	values, err := job.FirstRow(ctx, c.clients.bigquery, sqlgen.Staleness(sqlgen.TableOf(c.clients.table(t.id), nil)), t.meta.Location)
	if errors.Is(err, iterator.Done) {
		return 0, nil
	} else if err != nil {
		return 0, classify(fmt.Errorf("read the max_staleness of table %v from INFORMATION_SCHEMA.TABLE_OPTIONS: %w", t.id, err))
	}
	interval, err := bq.ParseInterval(fmt.Sprint(values[0]))
	if err != nil {
		return 0, fmt.Errorf("table %v has the max_staleness %q: %w", t.id, values[0], err)
	}
	fraction := time.Duration(interval.SubSecondNanos)
	interval.SubSecondNanos = 0 // ToDuration overflows on them.
	return interval.ToDuration() + fraction, nil
}

// outwaitStaleness returns once no query of a table may be answered from before a time.
func (c *core) outwaitStaleness(ctx context.Context, log *slog.Logger, t *table, since time.Time) error {
	if c.config.upsertMethod != upsertByCDC {
		return nil // Only changes are applied late.
	}
	staleness, err := c.readStaleness(ctx, t)
	wait := time.Until(since.Add(staleness))
	if err != nil || wait <= 0 {
		return err
	}
	log.Info("waiting for queries to see the latest changes (max_staleness)", "table", t.id.String(), "for", wait.Round(time.Second))
	return connect.Retriable(gax.Sleep(ctx, wait))
}
