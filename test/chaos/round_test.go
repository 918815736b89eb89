//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
	"github.com/lockstep/lockstep/test/chaos/internal/audit"
)

// A pipeline is a mode's connector in one round, with its two ends.
type pipeline struct {
	*mode
	connector testbed.Connector
	// topics are what a sink reads, or the one that a source writes.
	topics []string
	read   func(context.Context) ([]audit.Row, error)
	// trap is nil if there is nothing but Kafka to fail, and origin for a sink.
	trap       *trap
	origin     *origin
	singleTask bool
	// swept holds a key for each extra copy that a sweep has asked to delete.
	swept sync.Map
	// failed is set once it has stopped without a reason to.
	failed atomic.Bool
}

func (p *pipeline) configure(changes props) { p.connector.Config = p.connector.Config.With(changes) }

func (p *pipeline) hasTrap() bool { return p.trap != nil }

func (p *pipeline) isSink() bool { return p.input != outside }

func (p *pipeline) isExactSink() bool { return p.isSink() && p.flaw == exact }

func groupsOf(sinks []*pipeline) (groups []string) {
	for _, p := range sinks {
		groups = append(groups, p.connector.Group())
	}
	return groups
}

// A round is a new Connect cluster with a connector for each mode, on brokers that outlast it.
type round struct {
	t         *testing.T
	began     time.Time
	kafka     *brokers
	config    props
	workers   []*worker
	feed      *feed
	pipelines []*pipeline
	results   *matrix
	// turn spreads requests over the workers.
	turn atomic.Uint32
	// injected counts its faults. spoilt is set once it has failed, and needs no more of them.
	injected atomic.Int64
	spoilt   atomic.Bool
	// repositioning keeps a rewind from coming between a look at the offsets and the deletion of their topic.
	repositioning sync.Mutex
	// keyedStopIsDue is set when a topic grows whose keys no known partitioner places.
	keyedStopIsDue atomic.Bool
}

func playRound(t *testing.T, kafka *brokers, p plan, results *matrix) {
	results.beginRound(protocolOf(p.seed))
	defer func() { results.endRound(t.Failed()) }()
	r := startRound(t, kafka, p.seed, results)
	ctx := t.Context()
	defer r.operate(ctx)()
	if err := r.playFaults(ctx, p); err != nil {
		t.Error("the faults did not all pass: ", err)
	}

	// What a fault left behind must not come out with a later wave.
	err := r.settle(ctx, r.pipelines)
	if err == nil {
		err = r.flush(ctx, r.pipelines)
	}
	if err != nil {
		t.Error("not all modes recovered: ", err)
	}
	r.judge(ctx)
}

func (r *round) playFaults(ctx context.Context, p plan) error {
	err := r.flush(ctx, r.pipelines)
	if err == nil {
		err = r.open(ctx, p.opening)
	}
	if err == nil {
		r.feed.of(changes, lasting).spareKeysSoFar()
		err = r.whileFeeding(ctx, func() error {
			return together(p.lanes, func(l lane) error { return r.playLane(ctx, l, p.quota) })
		})
	}
	for _, p := range r.where((*pipeline).hasTrap) {
		p.trap.hurry()
	}
	if err != nil || !p.growsUnordered {
		return err
	}
	// The word to go on from a foreign write would also end the stop that follows.
	if err := r.flush(ctx, r.where(func(p *pipeline) bool { return p.edited })); err != nil {
		return err
	}
	return r.whileFeeding(ctx, func() error { return r.growUnorderedTopic(ctx) })
}

func startRound(t *testing.T, kafka *brokers, seed uint64, results *matrix) *round {
	r := &round{t: t, began: time.Now(), kafka: kafka, config: clusterConfig(kafka), results: results}
	r.config["consumer.group.protocol"] = protocolOf(seed)
	t.Cleanup(r.deleteTopics)
	cluster := r.config["group.id"]
	var err error
	r.feed, err = newFeed(t.Context(), kafka, cluster, seed)
	must(t, err)
	t.Cleanup(r.feed.close)

	for i := range modes {
		p := &pipeline{mode: &modes[i], connector: testbed.Connector{Name: cluster + "-" + modes[i].name, Config: props{"tasks.max": "2"}}}
		if p.input == outside {
			p.topics = []string{p.connector.Name}
			p.read = func(ctx context.Context) ([]audit.Row, error) { return kafka.readRows(ctx, p.topics[0]) }
			must(t, kafka.createTopic(t.Context(), p.topics[0], nil))
		} else {
			p.topics = r.feed.topics(p.input)
			p.configure(props{"topics": strings.Join(p.topics, ",")})
		}
		if p.flaw != exact {
			p.configure(props{"delivery.guarantee": "at_least_once"})
		}
		if p.flaw != exact && p.isSink() { // So that only the faults damage it.
			p.configure(props{"consumer.override.isolation.level": "read_committed"})
		}
		p.open(t, p)
		p.configure(p.config)
		r.pipelines = append(r.pipelines, p)
	}
	for number := range workerCount {
		r.workers = append(r.workers, startWorker(t, kafka, r.config, number+1))
	}
	must(t, together(r.pipelines, func(p *pipeline) error { return r.deploy(t.Context(), p) }))
	return r
}

// deleteTopics leaves those of a failed round for inspection.
func (r *round) deleteTopics() {
	if r.t.Failed() {
		return
	}
	must(r.t, await(context.WithoutCancel(r.t.Context()), func(ctx context.Context) error {
		topics, err := r.kafka.admin.ListTopics(ctx)
		if err == nil {
			_, err = r.kafka.admin.DeleteTopics(ctx, topics.Names()...)
		}
		return err
	}))
}

func (r *round) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%s (%5.1f s) %s", time.Now().Format("15:04:05.000"), time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

func together[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { errs[i] = do(item) })
	}
	running.Wait()
	return errors.Join(errs...)
}

func (r *round) where(chosen func(*pipeline) bool) []*pipeline {
	return slices.DeleteFunc(slices.Clone(r.pipelines), func(p *pipeline) bool { return !chosen(p) })
}

// anyWorker returns one that no fault has taken away. There is one at most that has.
func (r *round) anyWorker() *worker {
	turn := r.turn.Add(1)
	if w := r.workers[turn%workerCount]; !w.away.Load() {
		return w
	}
	return r.workers[(turn+1)%workerCount]
}

// ask makes a request about a connector, and outlasts a fault.
func (r *round) ask(ctx context.Context, method string, p *pipeline, route string, body any) error {
	return await(ctx, func(ctx context.Context) error {
		err := r.anyWorker().Do(ctx, method, "/connectors/"+p.connector.Name+route, body, nil)
		if refusal, ok := errors.AsType[*testbed.StatusError](err); ok && refusal.Status == http.StatusBadRequest {
			return testbed.Permanent(err)
		}
		return err
	})
}

func (r *round) deploy(ctx context.Context, p *pipeline) error {
	return r.ask(ctx, http.MethodPut, p, "/config", p.connector.Config)
}

func (r *round) feedSources() error {
	return together(r.where(func(p *pipeline) bool { return p.origin != nil }), func(p *pipeline) error { return p.origin.sendWave() })
}

// whileFeeding sends waves for as long as do runs, and lets the last one end.
func (r *round) whileFeeding(ctx context.Context, do func() error) error {
	wanted, cancel := context.WithCancel(ctx)
	var feeding sync.WaitGroup
	for _, s := range r.feed.streams {
		feeding.Go(func() {
			for ; wanted.Err() == nil; pause(wanted, s.pace) {
				attempt, cancel := context.WithTimeout(ctx, 20*time.Second)
				if _, err := s.send(attempt); err != nil {
					r.logf("a wave of %s is in doubt: %v", s.topic, err)
				}
				cancel()
			}
		})
	}
	feeding.Go(func() {
		for ; wanted.Err() == nil; pause(wanted, wavePace) {
			if err := r.feedSources(); err != nil {
				r.t.Error(err)
				return
			}
		}
	})
	defer feeding.Wait()
	defer cancel()
	return do()
}

// flush sends one more wave, and waits until it has arrived.
func (r *round) flush(ctx context.Context, pipelines []*pipeline) error {
	if err := errors.Join(r.feed.commitWave(ctx), r.feedSources()); err != nil {
		return err
	}
	return r.settle(ctx, pipelines)
}
