package metrics

import (
	"cmp"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/meter"
	"github.com/lockstep/lockstep/connect/internal/task"
)

func (s *scrape) worker(h cluster.History, activities []cluster.Activity) {
	var tasks int64
	for i := range activities {
		if activities[i].IsTask {
			tasks++
		}
	}
	b := s.bean("connect-worker", labels{})
	b.starts("connector", int64(len(activities))-tasks, h.ConnectorStarts)
	b.starts("task", tasks, h.TaskStarts)

	b = s.bean("connect-worker-rebalance", labels{})
	b.count("completed-rebalances-total", h.Rebalances.Count)
	b.count("epoch", int64(h.Generation))
	b.text("leader-name", h.Leader)
	b.text("connect-protocol", h.Protocol)
	b.number("rebalancing", oneIf(h.Rebalancing))
	b.times("rebalance", h.Rebalances)
	if !h.LastRebalance.IsZero() {
		b.count("time-since-last-rebalance-ms", time.Since(h.LastRebalance).Milliseconds())
	}
}

func (b bean) starts(unit string, here int64, starts cluster.Starts) {
	b.count(unit+"-count", here)
	b.count(unit+"-startup-attempts-total", starts.Succeeded+starts.Failed)
	b.count(unit+"-startup-success-total", starts.Succeeded)
	b.count(unit+"-startup-failure-total", starts.Failed)
	b.outcomes(unit+"-startup", float64(starts.Succeeded), float64(starts.Failed))
}

// outcomes sends Java's "percentages", which go from 0 to 1.
func (b bean) outcomes(of string, succeeded, failed float64) {
	if all := succeeded + failed; all > 0 {
		succeeded, failed = succeeded/all, failed/all
	}
	b.number(of+"-success-percentage", succeeded)
	b.number(of+"-failure-percentage", failed)
}

func (b bean) times(of string, s meter.Summary) {
	b.number(of+"-avg-time-ms", s.Avg)
	b.number(of+"-max-time-ms", s.Max)
}

func (b bean) sizes(of string, s meter.Summary) {
	b.number(of+"-avg", s.Avg)
	b.number(of+"-max", s.Max)
}

func (b bean) flow(of string, s meter.Summary) {
	b.number(of+"-rate", s.SumRate)
	b.number(of+"-total", s.Sum)
}

func (b bean) plugin(a *cluster.Activity) {
	b.text("status", stateName(a.State))
	if a.Description != nil {
		b.text("connector-class", a.Plugin.Class)
		b.text("connector-type", string(a.Plugin.Kind))
		b.text("connector-version", cmp.Or(a.Plugin.Version, b.version))
	}
}

func (s *scrape) connector(a *cluster.Activity, status cluster.Status) {
	l := labels{}.with("connector", a.Connector)
	s.bean("connector", l).plugin(a)

	counts := make(map[string]int64)
	for _, unit := range status.Units {
		if unit.IsTask {
			counts["total"]++
			counts[stateName(unit.State)]++
		}
	}
	b := s.bean("connect-worker", l)
	for _, state := range []string{"total", "running", "paused", "failed", "unassigned", "restarting", "destroyed"} {
		b.count("connector-"+state+"-task-count", counts[state])
	}
}

func taskLabels(a *cluster.Activity) labels {
	return labels{}.with("connector", a.Connector).with("task", strconv.Itoa(a.Task))
}

func (s *scrape) task(a *cluster.Activity) {
	l := taskLabels(a)
	b := s.bean("connector-task", l)
	b.plugin(a)
	b.number("running-ratio", a.Running)
	b.number("pause-ratio", a.Paused)
	// Of a task in the Java host, the worker learns only the sums.
	if a.Description == nil || !a.Plugin.InJava {
		b.sizes("batch-size", a.Of[meter.BatchSent])
	}
	b.times("offset-commit", a.Of[meter.CommitTime])
	b.outcomes("offset-commit", float64(a.Of[meter.CommitTime].Recent), float64(a.Of[meter.FailedCommits].Recent))
	s.bean("task-error", l).errors(a)
	if a.Description == nil {
		return
	}
	b.text("task-class", a.Plugin.TaskClass())
	for role, class := range a.Converters {
		b.text(string(role)+"-converter-class", class)
	}
	if a.Plugin.Kind == catalog.Sink {
		s.bean("sink-task", l).sink(a)
	} else {
		s.bean("source-task", l).source(a)
	}
}

func (b bean) sink(a *cluster.Activity) {
	b.flow("sink-record-read", a.Of[meter.BatchRead])
	b.flow("sink-record-send", a.Of[meter.BatchSent])
	b.count("sink-record-active-count", int64(a.Active))
	b.sizes("sink-record-active-count", a.Of[meter.Active])
	b.times("put-batch", a.Of[meter.CallTime])

	b.worstLag(a)
	b.count("partition-count", int64(len(a.Lag)))

	done, failed := a.Of[meter.CommitTime], a.Of[meter.FailedCommits]
	b.count("offset-commit-seq-no", done.Count+failed.Count)
	b.count("offset-commit-completion-total", done.Count)
	b.number("offset-commit-completion-rate", done.CountRate)
	b.flow("offset-commit-skip", failed)
}

func (b bean) worstLag(a *cluster.Activity) {
	var worst int64
	for _, lag := range a.Lag {
		worst = max(worst, lag)
	}
	b.count("sink-record-lag-max", worst)
}

func (b bean) source(a *cluster.Activity) {
	b.flow("source-record-poll", a.Of[meter.BatchRead])
	b.flow("source-record-write", a.Of[meter.BatchProduced])
	b.count("source-record-active-count", int64(a.Active))
	b.sizes("source-record-active-count", a.Of[meter.Active])
	b.times("poll-batch", a.Of[meter.CallTime])
	b.sizes("transaction-size", a.Of[meter.TransactionSize])
	b.number("transaction-size-min", a.Of[meter.TransactionSize].Min)
}

func (b bean) errors(a *cluster.Activity) {
	c := a.Counters
	b.count("total-record-errors", c[task.CountBad])
	b.count("total-record-failures", c[task.CountBad]+c[task.CountRetries])
	b.count("total-records-skipped", c[task.CountSkipped])
	b.count("total-retries", c[task.CountRetries])
	b.count("total-errors-logged", c[task.CountLogged])
	b.count("deadletterqueue-produce-requests", c[task.CountDeadLettered]+c[task.CountLettersRefused])
	b.count("deadletterqueue-produce-failures", c[task.CountLettersRefused])
	var last int64
	if a.LastError != nil {
		last = a.LastError.Time.UnixMilli()
	}
	b.count("last-error-timestamp", last)
}
