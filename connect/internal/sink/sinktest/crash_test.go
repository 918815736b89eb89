package sinktest_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
	"github.com/lockstep/lockstep/connect/internal/sink/sinktest"
	"github.com/lockstep/lockstep/connect/internal/sink/sinktest/destination"
)

// Tasks run through the real session loop on a fake clock. They crash, stop, outlast rebalances and turn into zombies, while
// requests and commits are refused, delayed or left without a reply. A seed chooses the mishaps, and Go's
// scheduler who meets them, so a seed that fails may need several runs to fail again.

const (
	partitionCount = 4
	generations    = 12
	// longestDelay is far beyond a reconciling task's settle time, and well within its watch.
	longestDelay = 2 * time.Second
)

var seeds = flag.Uint64("seeds", 25, "how many schedules to try for each protocol")

var errNetwork = errors.New("the network failed")

type world struct {
	kafka *sinktest.Kafka
	table *destination.Table
	tasks sync.WaitGroup
	// produced holds each partition's values, and is the test goroutine's alone.
	produced [partitionCount][]string
	values   connect.Converter
	// staying holds the members that keep their partitions in the next generation. It is that goroutine's too.
	staying []*sinktest.Member

	mu          sync.Mutex
	random      *rand.Rand
	calm        bool
	deadLetters map[string]bool
	failures    []error
}

func (w *world) intN(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.random.IntN(n)
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.intN(int(d))) }

func (w *world) mishap(percent int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.calm && w.random.IntN(100) < percent
}

func (w *world) network(_ context.Context, request func()) error {
	time.Sleep(w.upTo(5 * time.Millisecond))
	isRefused, losesReply, arrivesLate := w.mishap(5), w.mishap(5), w.mishap(5)
	switch {
	case isRefused:
		return connect.Retriable(errNetwork)
	case losesReply:
		request()
		return connect.Unknown(errNetwork)
	case arrivesLate:
		time.AfterFunc(w.upTo(longestDelay), request)
		return connect.Unknown(errNetwork)
	case w.mishap(3):
		time.Sleep(w.upTo(longestDelay)) // The process is frozen, and may have been replaced when it wakes.
	}
	request()
	return nil
}

func (w *world) commit(positions partition.Positions, store func(partition.Positions) error) error {
	if time.Sleep(w.upTo(5 * time.Millisecond)); w.mishap(2) {
		time.Sleep(w.upTo(longestDelay))
	}
	if !w.mishap(4) {
		return store(positions)
	}
	some := maps.Clone(positions)
	maps.DeleteFunc(some, func(*connect.TopicPartition, partition.Position) bool { return w.mishap(50) })
	return errors.Join(store(some), kafka.ErrCommitInDoubt)
}

func (w *world) Send(_ context.Context, faults []pipeline.Fault) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range faults {
		w.deadLetters[string(f.Raw.Value)] = true
	}
	return nil
}

func (*world) Close() {}

type converter struct{ connect.Converter }

func (converter) Define(*connect.ConfigDef) {}

func (converter) Decode(_ context.Context, _ string, raw []byte) (*connect.Schema, connect.Value, error) {
	if isBad(raw) {
		return nil, connect.Value{}, errors.New("it is bad")
	}
	return nil, connect.SharedStringValue(raw), nil
}

// heavyConverter says that its values are so large that a batch holds only a few, and a job takes several batches.
type heavyConverter struct{ converter }

func (heavyConverter) Estimator() func([]byte) int {
	return func(raw []byte) int { return int(raw[len(raw)-1]%4) << 20 }
}

func isBad(value []byte) bool { return bytes.HasPrefix(value, []byte("bad")) }

func (w *world) produce(records int) {
	added := make(map[int32][]kafka.Record)
	for range records {
		p := int32(w.intN(partitionCount))
		value := fmt.Sprintf("%d-%d", p, len(w.produced[p]))
		if w.intN(25) == 0 {
			value = "bad " + value
		}
		w.produced[p], added[p] = append(w.produced[p], value), append(added[p], kafka.Record{Value: []byte(value)})
	}
	w.kafka.Append(added)
}

// running is a task in one generation.
type running struct {
	runner *sinktest.Runner
	member *sinktest.Member
	stop   context.CancelFunc
	ended  chan struct{}
}

func (w *world) newRunner(t *testing.T) *sinktest.Runner {
	values := connect.ConverterPlugin{Class: "Converter", New: func(connect.Role) connect.Converter { return w.values }}
	runner, err := w.kafka.NewRunner(sinktest.Task{
		Plugin: w.table.Open(), Strategy: w.table.Strategy(), DeadLetters: w, Log: slog.New(slog.DiscardHandler),
		Converters:     catalog.Converters{connect.RoleValue: catalog.FactoryOf[connect.Converter](values, connect.RoleValue)},
		CommitInterval: 100 * time.Millisecond, Grace: time.Minute,
	})
	if err != nil {
		t.Fatal(err)
	}
	return runner
}

func (w *world) start(ctx context.Context, runner *sinktest.Runner, member *sinktest.Member) running {
	ctx, stop := context.WithCancel(ctx)
	r := running{runner, member, stop, make(chan struct{})}
	member.Committing = w.commit
	w.tasks.Go(func() {
		defer close(r.ended)
		err := member.Deliver(ctx, runner)
		if !errors.Is(err, context.Canceled) && !errors.Is(err, kafka.ErrFenced) && !errors.Is(err, kafka.ErrCommitInDoubt) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.failures = append(w.failures, fmt.Errorf("a task failed: %w", err))
		}
	})
	return r
}

// generation runs some tasks for a while, and returns those that have wound up in order, and so may join again.
func (w *world) generation(ctx context.Context, t *testing.T, idle []*sinktest.Runner) []*sinktest.Runner {
	var tasks []running
	for _, member := range w.kafka.Rebalance(1+w.intN(3), w.staying...) {
		if len(idle) == 0 {
			idle = append(idle, w.newRunner(t))
		}
		tasks, idle = append(tasks, w.start(ctx, idle[0], member)), idle[1:]
	}
	for range 1 + w.intN(4) {
		w.produce(w.intN(40))
		time.Sleep(w.upTo(150 * time.Millisecond))
	}
	w.produce(w.intN(40))
	time.Sleep(w.upTo(15 * time.Millisecond))
	w.staying = slices.DeleteFunc(w.staying, func(*sinktest.Member) bool { return w.intN(2) == 0 })
	for _, task := range tasks {
		switch w.intN(4) {
		case 0:
			task.member.Crash()
		case 1:
			task.stop()
			<-task.ended
			idle = append(idle, task.runner)
		case 2:
			w.staying = append(w.staying, task.member)
		default: // It runs on as a zombie.
		}
	}
	return idle
}

// run returns what is wrong with the destination after one schedule.
func run(t *testing.T, seed uint64, protocol connect.Protocol, flaw destination.Flaw) (verdict error) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{kafka: sinktest.NewKafka("t", [16]byte{1}, partitionCount), random: rand.New(rand.NewPCG(seed, 0)), deadLetters: make(map[string]bool)}
		w.values = []connect.Converter{converter{}, heavyConverter{}}[seed%2]
		w.kafka.Lease = 50 * time.Millisecond
		w.table = &destination.Table{Protocol: protocol, Flaw: flaw, Network: w.network, Expires: func() bool { return w.mishap(5) }}
		w.table.Sprawls = func() bool { return w.intN(2) == 0 }
		ctx, stop := context.WithTimeoutCause(t.Context(), 5*time.Minute, errors.New("the last task never caught up"))
		var idle []*sinktest.Runner
		for range generations {
			idle = w.generation(ctx, t, idle)
		}

		w.mu.Lock()
		w.calm = true
		w.mu.Unlock()
		w.start(ctx, w.newRunner(t), w.kafka.Rebalance(1)[0])
		stuck := w.kafka.AwaitCommitted(ctx)
		time.Sleep(destination.Watch + longestDelay) // Late requests arrive, and are swept.
		stop()
		w.tasks.Wait()
		// A zombie may have stored a manifest since the last commit. That is left to the next task that starts.
		ctx, stop = context.WithCancel(t.Context())
		w.start(ctx, w.newRunner(t), w.kafka.Rebalance(1)[0])
		time.Sleep(longestDelay)
		stop()
		w.tasks.Wait()
		verdict = errors.Join(append(w.failures, stuck, w.judge())...)
	})
	return verdict
}

// judge compares the destination and the dead letters with what was produced.
func (w *world) judge() error {
	if left := w.kafka.Manifests(); left > 0 {
		return fmt.Errorf("%d manifests are left", left)
	}
	copies := make(map[string]int)
	last := make(map[int32]int64)
	keepsOrder := w.table.Protocol == connect.TwoPhase || w.table.Protocol == connect.Fenced
	for _, row := range w.table.Rows() {
		if copies[row.Text]++; copies[row.Text] > 1 {
			return fmt.Errorf("%s is stored twice", row.Text)
		}
		if keepsOrder && row.Offset < last[row.Partition] {
			return fmt.Errorf("%s is stored after offset %d", row.Text, last[row.Partition])
		}
		last[row.Partition] = row.Offset
	}
	for _, values := range w.produced {
		for _, value := range values {
			bad, stored := isBad([]byte(value)), copies[strconv.Quote(value)] > 0
			if stored == bad || w.deadLetters[value] != bad {
				return fmt.Errorf("%q is lost or misplaced: stored %v, dead letter %v", value, stored, w.deadLetters[value])
			}
		}
	}
	return nil
}

func TestEachProtocolIsExactThroughCrashesLostRepliesAndZombies(t *testing.T) {
	for _, protocol := range []connect.Protocol{connect.Repeatable, connect.TwoPhase, connect.Reconcile, connect.Fenced} {
		t.Run(string(protocol), func(t *testing.T) {
			for seed := range *seeds {
				if err := run(t, seed, protocol, ""); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

// Most schedules find each of these, so that one in a hundred does is no matter of luck.
func TestTheSchedulesFindAFlawedTask(t *testing.T) {
	for flaw, protocol := range map[destination.Flaw]connect.Protocol{
		destination.ForgetsIDs:      connect.Repeatable,
		destination.PublishesTwice:  connect.TwoPhase,
		destination.FindsEverything: connect.Reconcile,
		destination.SweepsNothing:   connect.Reconcile,
		destination.IgnoresPosition: connect.Fenced,
		destination.IgnoresFence:    connect.Fenced,
	} {
		var found error
		for seed := uint64(0); seed < 100 && found == nil; seed++ {
			found = run(t, seed, protocol, flaw)
		}
		if t.Logf("%s: %v", flaw, found); found == nil {
			t.Errorf("nothing goes wrong when a %s task %s", protocol, flaw)
		}
	}
}
