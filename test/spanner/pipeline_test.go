//go:build e2e

package spanner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/standin/kafkaproxy"
	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	partitions = 6
	// A wave has this many new keys. It also updates, and in part deletes, those of the wave before.
	waveKeys = 60
)

// A mode is a config, and the table changes that it writes to.
type mode struct {
	config props
	ddl    string
	// keyed says that a record replaces its key's row, where others add one.
	keyed bool
}

var (
	blindMode  = mode{atLeastOnce, "CREATE TABLE changes (id INT64, n INT64) PRIMARY KEY (id)", true}
	upsertMode = mode{exactlyOnce, blindMode.ddl, true}
	// A repeat ends in ALREADY_EXISTS.
	insertMode = mode{
		exactlyOnce.With(props{"insert.mode": "insert", "pk.mode": "record_value"}),
		"CREATE TABLE changes (id INT64, n INT64) PRIMARY KEY (n)", false,
	}
	// A repeat is one more row.
	journalMode = mode{
		insertMode.config.With(props{"commit.timestamp.column": "t"}),
		"CREATE TABLE changes (id INT64, n INT64, t TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (n, t)", false,
	}
)

// A pipeline is one connector on a worker of its own, with its topic and its database.
type pipeline struct {
	mode
	*database
	kafka     *testbed.Kafka
	client    *kgo.Client
	worker    *testbed.Worker
	connector testbed.Connector

	waves, sent int
	// want has the id of each n that the table should hold, and latest the reverse if it is keyed.
	want, latest map[int]int
}

func newPipeline(t *testing.T, m mode, config props) *pipeline {
	t.Helper()
	p := &pipeline{mode: m, database: newDatabase(t, m.ddl), want: map[int]int{}, latest: map[int]int{}}
	var err error
	p.kafka, err = bed.Kafka(t.Context())
	must(t, err)
	p.client, err = p.kafka.Client(kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(p.client.Close)
	topic := testbed.UniqueName("spanner")
	must(t, p.kafka.CreateTopic(t.Context(), topic, partitions, nil))
	p.kafka.DeleteAfter(t, topic)

	broker, err := kafkaproxy.Start(t.Context(), p.kafka.Addr, p.proxy.wire.InterceptCommit)
	must(t, err)
	t.Cleanup(func() { _ = broker.Close() })
	p.connector = testbed.Connector{Name: topic, Config: p.database.config().With(props{
		"topics": topic, "tasks.max": "2", "table.name.format": "changes", "retry.backoff.ms": "20",
		"consumer.override.bootstrap.servers": broker.Addr(),
	}).With(m.config).With(config)}
	p.worker = p.startWorker(t)
	p.deploy(t, p.worker, nil)
	p.awaitMembers(t, p.worker, 2)
	return p
}

// startWorker starts a cluster of one.
func (p *pipeline) startWorker(t *testing.T) *testbed.Worker {
	t.Helper()
	config := testbed.SmallCluster(p.kafka).With(props{"offset.storage.partitions": "1", "status.storage.partitions": "1"})
	p.kafka.DeleteAfter(t, testbed.InternalTopics(config)...)
	return bed.MustStartLockstep(t, config)
}

func (p *pipeline) request(t *testing.T, worker *testbed.Worker, method, path string, body any) {
	t.Helper()
	must(t, worker.Do(t.Context(), method, "/connectors/"+p.connector.Name+path, body, nil))
}

func (p *pipeline) deploy(t *testing.T, worker *testbed.Worker, overrides props) {
	t.Helper()
	p.request(t, worker, http.MethodPut, "/config", p.connector.Config.With(overrides))
}

// change returns a record with a number of its own, and notes what it should do.
func (p *pipeline) change(id int, deletes bool) *kgo.Record {
	p.sent++
	record := &kgo.Record{Topic: p.connector.Name, Key: []byte(strconv.Itoa(id))}
	if p.keyed {
		delete(p.want, p.latest[id])
		if p.latest[id] = p.sent; deletes {
			return record
		}
	}
	p.want[p.sent] = id
	record.Value = fmt.Appendf(nil, `{"id":%d,"n":%d}`, id, p.sent)
	return record
}

// sendWave changes some keys for the last time, so that a later wave cannot heal what a fault did.
func (p *pipeline) sendWave(t *testing.T) {
	t.Helper()
	var records []*kgo.Record
	p.waves++
	for i := range waveKeys {
		id := p.waves*waveKeys + i
		records = append(records, p.change(id, false), p.change(id-waveKeys, i%4 == 0))
	}
	p.send(t, records...)
}

func (p *pipeline) send(t *testing.T, records ...*kgo.Record) {
	t.Helper()
	must(t, p.client.ProduceSync(t.Context(), records...).FirstErr())
}

// await fails at once if a task does.
func (p *pipeline) await(t *testing.T, worker *testbed.Worker, check func(context.Context) error) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		if err := worker.Failed(ctx, p.connector.Name); err != nil {
			return err
		}
		return check(ctx)
	})
}

func (p *pipeline) awaitCommitted(t *testing.T, worker *testbed.Worker) {
	t.Helper()
	admin, topic := kadm.NewClient(p.client), p.connector.Name
	p.await(t, worker, func(ctx context.Context) error {
		// Anew each time, since Kafka writes a transaction's marker after it has answered the producer.
		ends, err := admin.ListEndOffsets(ctx, topic)
		if err = errors.Join(err, ends.Error()); err != nil {
			return err
		}
		commits, err := admin.FetchOffsets(ctx, p.connector.Group())
		for partition, end := range ends[topic] {
			if commit, _ := commits.Lookup(topic, partition); err == nil && commit.At != end.Offset {
				return fmt.Errorf("partition %d is committed to %d of %d", partition, commit.At, end.Offset)
			}
		}
		return err
	})
}

func (p *pipeline) flowWave(t *testing.T, worker *testbed.Worker) {
	t.Helper()
	p.sendWave(t)
	p.awaitCommitted(t, worker)
}

func (p *pipeline) awaitMembers(t *testing.T, worker *testbed.Worker, want int) {
	t.Helper()
	p.await(t, worker, func(ctx context.Context) error {
		groups, err := kadm.NewClient(p.client).DescribeGroups(ctx, p.connector.Group())
		if group := groups[p.connector.Group()]; err == nil && (len(group.Members) != want || want > 0 && group.State != "Stable") {
			return fmt.Errorf("the group is %s with %d members, not settled with %d", group.State, len(group.Members), want)
		}
		return err
	})
}

// catch holds the first request that reaches the point once cause is called.
func (p *pipeline) catch(t *testing.T, at point, cause func(*testing.T)) catch {
	t.Helper()
	caught := p.proxy.wire.Arm(at)
	cause(t)
	select {
	case c := <-caught:
		return c
	case <-time.After(patience):
		t.Fatalf("no request came %v", at)
		return catch{}
	}
}

func (p *pipeline) start(t *testing.T) {
	t.Helper()
	must(t, p.worker.Start(t.Context()))
}

// killAt leaves the worker dead.
func (p *pipeline) killAt(t *testing.T, at point, cause func(*testing.T)) {
	t.Helper()
	c := p.catch(t, at, cause)
	p.worker.Kill()
	c.Lose()
}

type audit struct {
	// These count rows.
	missing, doubled, stale int
	// These count what the proxy has seen.
	rewritten, alreadyExists, userReads int
}

// audit reads the table once and does not wait: what is committed has to be there.
func (p *pipeline) audit(t *testing.T) (a audit) {
	t.Helper()
	found := map[int]bool{}
	for _, row := range p.query(t, "SELECT id, n FROM changes") {
		n, _ := strconv.Atoi(row[1])
		if id, wanted := p.want[n]; !wanted || strconv.Itoa(id) != row[0] {
			a.stale++
		} else if found[n] {
			a.doubled++
		} else {
			found[n] = true
		}
	}
	a.missing = len(p.want) - len(found)

	p.proxy.mu.Lock()
	defer p.proxy.mu.Unlock()
	for _, commits := range p.proxy.written {
		a.rewritten += commits - 1
	}
	a.alreadyExists, a.userReads = p.proxy.alreadyExists, p.proxy.userReads
	return a
}

func (p *pipeline) mustBeExact(t *testing.T, when string) {
	t.Helper()
	if got := p.audit(t); got != (audit{}) {
		t.Fatalf("%s: got %+v, want none of each", when, got)
	}
}
