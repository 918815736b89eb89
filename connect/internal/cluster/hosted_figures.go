package cluster

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// hostedFigures copies a hosted task's metrics from Java's to the worker's.
type hostedFigures struct {
	task *task.Task
	run  *javahost.Run
	last map[string]float64
}

// update does not give up on a slow host, which names a topic only once. A host that hangs is killed, and that ends the call.
func (h *hostedFigures) update(ctx context.Context) {
	figures, err := h.run.Figures(context.WithoutCancel(ctx))
	if err != nil {
		return
	}
	t, now := h.task, figures.Metrics
	// A task has a sink's metrics or a source's, so the other kind's add nothing.
	grown := func(names ...string) (sum int64) {
		for _, name := range names {
			sum += int64(now[name] - h.last[name])
		}
		return sum
	}
	refused := grown("deadletterqueue-produce-failures")
	read, written := grown("sink-record-read-total", "source-record-poll-total"), grown("sink-record-send-total", "source-record-write-total")
	for name, n := range map[string]int64{
		task.CountRead: read, task.CountWritten: written, task.CountBad: grown("total-record-errors"),
		task.CountSkipped: grown("total-records-skipped"), task.CountRetries: grown("total-retries"), task.CountLogged: grown("total-errors-logged"),
		task.CountDeadLettered: grown("deadletterqueue-produce-requests") - refused, task.CountLettersRefused: refused,
	} {
		t.Counters.Add(name, n)
	}
	if read > 0 || written > 0 {
		t.Meter.Add(meter.BatchRead, float64(read))
		t.Meter.Add(meter.BatchSent, float64(written))
		t.Meter.Add(meter.BatchProduced, float64(written))
		t.Meter.Add(meter.CallTime, now["put-batch-avg-time-ms"]+now["poll-batch-avg-time-ms"])
	}
	for range grown("offset-commit-completion-total") {
		t.Meter.Committed(time.Now().Add(-time.Duration(now["offset-commit-avg-time-ms"]*float64(time.Millisecond))), nil)
	}
	t.Meter.Hold(int(now["sink-record-active-count"]+now["source-record-active-count"]) - t.Meter.Figures().Active)
	h.last = now

	lags := make(map[kafka.PartitionName]int64, len(figures.Lags))
	for _, lag := range figures.Lags {
		lags[kafka.PartitionName{Topic: lag.Topic, Partition: lag.Partition}] = lag.Records
	}
	t.Meter.Lag.Report(lags)
	for _, topic := range figures.Topics {
		t.UsesTopic(topic)
	}
}

// finish takes the last figures of a task that is about to stop, which will then hold no records and no partitions.
func (h *hostedFigures) finish(ctx context.Context) {
	h.update(ctx)
	h.task.Meter.Hold(-h.task.Meter.Figures().Active)
	h.task.Meter.Lag.Report(nil)
}
