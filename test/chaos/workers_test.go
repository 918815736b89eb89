//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/standin/kafkaproxy"
	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	workerCount    = 3
	sessionTimeout = 3 * time.Second
)

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// A worker reaches Kafka through a proxy of its own.
type worker struct {
	*testbed.Worker
	// name is the client ID of its sinks.
	name  string
	proxy *kafkaproxy.Proxy
	cue   atomic.Pointer[cue]
	// away is set while a fault keeps it from serving requests.
	away atomic.Bool
}

// clusterConfig shortens waits, so that faults can come fast. It sets nothing that would spare a connector one.
func clusterConfig(kafka *brokers) props {
	replicas := strconv.Itoa(brokerCount)
	return testbed.SmallCluster(kafka.servers[0].Kafka).With(props{
		"config.storage.replication.factor": replicas, "offset.storage.replication.factor": replicas, "status.storage.replication.factor": replicas,
		"offset.storage.partitions": "1", "status.storage.partitions": "1",
		"session.timeout.ms": millis(sessionTimeout), "consumer.session.timeout.ms": millis(sessionTimeout),
		"heartbeat.interval.ms": "600", "consumer.heartbeat.interval.ms": "600",
		"offset.flush.interval.ms":         "1000",
		"consumer.fetch.max.wait.ms":       "2000",
		"scheduled.rebalance.max.delay.ms": "0",
		"exactly.once.source.support":      "enabled",
		"producer.transaction.timeout.ms":  "8000",
		"value.converter.schemas.enable":   "true",
		"file.allowed.paths":               bed.Dir(),
	})
}

func startWorker(t *testing.T, kafka *brokers, config props, number int) *worker {
	w := &worker{name: fmt.Sprint("worker", number)}
	var err error
	w.proxy, err = kafkaproxy.Start(t.Context(), kafka.servers[0].Addr, w.interceptCommit)
	must(t, err)
	t.Cleanup(func() { _ = w.proxy.Close() })
	bootstrap := make([]string, len(kafka.servers))
	for i, server := range kafka.servers {
		bootstrap[i], err = w.proxy.AddrOf(server.Addr)
		must(t, err)
	}
	w.Worker, err = bed.StartLockstep(t.Context(), config.With(props{"bootstrap.servers": strings.Join(bootstrap, ","), "consumer.client.id": w.name}))
	must(t, err)
	t.Cleanup(w.Kill)
	t.Logf("%s logs to %s", w.name, w.LogPath())
	return w
}

// A cue holds a group's next offset commit, before it reaches the broker or after, until it is released.
type cue struct {
	group     string
	delivered bool
	caught    chan struct{}
	released  <-chan struct{}
}

func (w *worker) interceptCommit(commit *kafkaproxy.Commit) {
	if c := w.cue.Load(); c != nil && c.group == commit.Group && w.cue.CompareAndSwap(c, nil) {
		if c.delivered {
			_ = commit.Deliver() // The worker hears the outcome, if it lives.
		}
		close(c.caught)
		<-c.released
	}
}

// catchCommit holds a commit until release, if one comes soon. Chance alone would rarely strike between the steps of a stage.
func (w *worker) catchCommit(ctx context.Context, c cue) (caught bool, release func()) {
	ctx, release = context.WithCancel(ctx)
	c.caught, c.released = make(chan struct{}), ctx.Done()
	w.cue.Store(&c)
	defer w.cue.Store(nil)
	select {
	case <-c.caught:
		return true, release
	case <-time.After(1500 * time.Millisecond):
		return false, release
	}
}
