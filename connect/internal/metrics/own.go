package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/meter"
)

func (s *scrape) ownWorker(node *cluster.Node) {
	s.send("lockstep_worker_info", "The worker's ID, cluster and version.",
		labels{}.with("worker_id", node.WorkerID).with("group", node.Group.ID).with("version", node.Version), 1)
	s.send("lockstep_worker_healthy", "Whether the worker is in touch with its group's coordinator.", labels{}, oneIf(node.Healthy()))
}

func (s *scrape) ownConnector(a *cluster.Activity) {
	l := labels{}.with("connector", a.Connector)
	s.send("lockstep_connector_state", "The connector's own state, apart from those of its tasks.", l.with("state", stateName(a.State)), 1)
	if len(a.Lag) > 0 {
		// To Prometheus, an empty label is none.
		l = l.with("task", "")
		s.lag(a, l)
		s.bean("sink-task", l).worstLag(a)
	}
}

func (s *scrape) lag(a *cluster.Activity, l labels) {
	for p, lag := range a.Lag {
		s.send("lockstep_sink_lag", "The offsets between what the destination shows and the partition's end.",
			l.with("topic", p.Topic).with("partition", strconv.Itoa(int(p.Partition))), float64(lag))
	}
}

func (s *scrape) ownTask(a *cluster.Activity) {
	l := taskLabels(a)
	if a.Description != nil {
		s.send("lockstep_task_info", "The strategy by which the task delivers, and its guarantee.",
			l.with("strategy", a.Strategy.Name).with("guarantee", string(a.Strategy.Guarantee)), 1)
	}
	s.lag(a, l)
	s.send("lockstep_task_halted", "Whether the task has failed, and waits for a person.", l, oneIf(a.Halted()))
	s.send("lockstep_task_stalled", "Whether the task has failed or cannot progress.", l, oneIf(a.Stalled != nil))
	s.send("lockstep_task_restarts_total", "Restarts that the worker made by itself.", l, float64(a.Restarts))
	s.send("lockstep_duplicates_avoided_total", "Records that at-least-once delivery would have stored again.",
		l, float64(a.Counters[connect.DuplicatesAvoided]))
	for name, count := range a.Counters {
		s.send("lockstep_task_events_total", "The task's counters, those of its plugin too.", l.with("event", name), float64(count))
	}

	buckets := make(map[float64]uint64, len(a.Commits))
	for i, count := range a.Commits {
		buckets[meter.CommitBuckets[i]] = count
	}
	commits := a.Of[meter.CommitTime]
	desc := s.desc("lockstep_commit_duration_seconds", "The time that a commit takes, with preparing and publishing its stage.", l)
	s.out <- prometheus.MustNewConstHistogram(desc, uint64(commits.Count), commits.Sum/1000, buckets, l.values...)
}
