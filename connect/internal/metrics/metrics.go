// Package metrics shows a worker to Prometheus: Kafka Connect's metrics, as a JMX exporter would name them, and Lockstep's own.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// maxScrapes bounds the memory that replies take. Prometheus is often run as a pair.
const maxScrapes = 4

// Handler serves the node's metrics. Until the node is ready, there are only the process's.
func Handler(node *cluster.Node, names Names) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{node, names})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError,
		ErrorLog: slog.NewLogLogger(node.Log.Handler(), slog.LevelWarn),
	})
}

type collector struct {
	node  *cluster.Node
	names Names
}

// Describe sends nothing, since plugins name counters as they go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.node.Ready():
	default:
		return
	}
	s := &scrape{names: c.names, version: c.node.Version, out: out, descs: make(map[string]*prometheus.Desc)}
	activities := c.node.Activities(context.Background())
	s.worker(c.node.History(), activities)
	s.ownWorker(c.node)
	for i := range activities {
		a := &activities[i]
		if a.IsTask {
			s.task(a)
			s.ownTask(a)
			continue
		}
		// As in Java, the connector's worker counts its tasks, wherever those run.
		status, _ := c.node.Status(a.Connector)
		s.connector(a, status)
		s.ownConnector(a)
	}
}

// scrape sends one request's metrics.
type scrape struct {
	names   Names
	version string
	out     chan<- prometheus.Metric
	// descs is keyed by a metric's name and those of its labels.
	descs map[string]*prometheus.Desc
}

// labels are names and their values, in step.
type labels struct{ names, values []string }

func (l labels) with(name, value string) labels {
	n := len(l.names)
	return labels{append(l.names[:n:n], name), append(l.values[:n:n], strings.ToValidUTF8(value, "\uFFFD"))}
}

func (s *scrape) desc(name, help string, l labels) *prometheus.Desc {
	key := name + " " + strings.Join(l.names, " ")
	if s.descs[key] == nil {
		s.descs[key] = prometheus.NewDesc(name, help, l.names, nil)
	}
	return s.descs[key]
}

// send takes a name that ends in _total for a counter, as the exporter's rules do.
func (s *scrape) send(name, help string, l labels, value float64) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help, l), kind, value, l.values...)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func stateName(state store.State) string { return strings.ToLower(string(state)) }
