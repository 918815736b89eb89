package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
)

// errNeverFlushed marks the error of a flush that has not happened, and never will.
var errNeverFlushed = errors.New("BigQuery has ended the stream before its last rows were published")

// flushes is what has become of a stage's streams.
type flushes struct {
	done []streamEnd
	// abandoned says why the others never will be flushed. It is nil if there are none.
	abandoned error
}

// untriedFlushes holds the stream ends that a task has prepared, and that nobody can have asked to flush. Another
// task learns of one only in a later generation, in which this task has discarded its stage, or can commit nothing.
type untriedFlushes struct{ ends sync.Map }

func (u *untriedFlushes) add(end streamEnd) { u.ends.Store(end, nil) }

// take reports whether the caller is the first to try.
func (u *untriedFlushes) take(end streamEnd) bool {
	_, first := u.ends.LoadAndDelete(end)
	return first
}

func (u *untriedFlushes) forget() { u.ends.Clear() }

// flushAll returns an error unless each stream is either flushed or abandoned.
func (c *core) flushAll(ctx context.Context, ends []streamEnd, outcome *flushes) error {
	var calls errgroup.Group
	calls.SetLimit(c.config.concurrency)
	lost := make([]error, len(ends))
	for i, end := range ends {
		calls.Go(func() error {
			err := c.flush(ctx, end)
			if errors.Is(err, errNeverFlushed) {
				lost[i], err = err, nil
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	for i, end := range ends {
		if lost[i] == nil {
			outcome.done = append(outcome.done, end)
		} else if outcome.abandoned == nil {
			outcome.abandoned = lost[i]
		}
	}
	return nil
}

// flush publishes a stream up to an offset. Any task may repeat it safely.
func (c *core) flush(ctx context.Context, end streamEnd) error {
	first := c.untried.take(end)
	err := c.clients.flushRows(ctx, end)
	switch {
	case err == nil, status.Code(err) == codes.AlreadyExists:
		return nil
	case isMissing(err):
		return c.explainMissing(ctx, end.Stream, err)
	case status.Code(err) == codes.OutOfRange, isFinalized(err) && first:
		// A stream that is too short for this flush was never flushed that far.
		if first {
			c.untried.add(end) // Another stream may have this Publish repeated.
		}
		return fmt.Errorf("write stream %s: %w: %w", end.Stream, errNeverFlushed, err)
	case isFinalized(err):
		return c.errUnknownFate(end.Stream, "was finalized by BigQuery", err)
	case first && judge(err) == turnedAway:
		c.untried.add(end)
	}
	return classify(fmt.Errorf("flush write stream %s: %w", end.Stream, err))
}

// explainMissing returns the error of a flush that did not find its stream or table.
// The service does that to a new or truncated table now and then, even after taking its rows.
func (c *core) explainMissing(ctx context.Context, stream string, refusal error) error {
	id, err := tableOfStream(stream)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	meta, err := c.clients.table(id).Metadata(ctx)
	switch {
	case job.HTTPStatus(err) == http.StatusNotFound, storageCode(status.Convert(refusal)) == storagepb.StorageError_STREAM_NOT_FOUND:
	case err != nil:
		return classify(fmt.Errorf("read table %v, whose flush was refused: %w", id, err))
	default:
		if err := c.clients.confirmDenial(ctx, id, refusal); err != nil {
			return err
		}
		truncated := status.Code(refusal) == codes.NotFound && time.Since(meta.LastModifiedTime) < maxMetadataLag
		if truncated || time.Since(meta.CreationTime) < maxMetadataLag {
			return connect.Retriable(fmt.Errorf("BigQuery has yet to act on a recent change to table %v: %w", id, refusal))
		}
	}
	return c.errUnknownFate(stream, "has expired, or its table is gone or closed to us", refusal)
}

// errUnknownFate stops the task. Replaying the records could double them: nothing tells whether the flush had happened.
func (c *core) errUnknownFate(stream, what string, refusal error) error {
	return fmt.Errorf("write stream %s %s, so its last rows may never have been published; check the table, stop the connector, "+
		"and set the offsets of group %s with kafka-consumer-groups.sh, which drops this token: %w", stream, what, c.env.Group, refusal)
}
