//go:build e2e

package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/standin/serverless"
	"github.com/lockstep/lockstep/internal/testbed"
)

// A pipeline is a topic, a worker, and a connector that writes the one to an index of the same name.
type pipeline struct {
	kafka     *testbed.Kafka
	search    *testbed.OpenSearch
	worker    *testbed.Worker
	topic     string
	connector testbed.Connector
	// workerConfig is that of the worker which was started last.
	workerConfig props
}

func newPipeline(t *testing.T, partitions int32, config props) *pipeline {
	t.Helper()
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	return newPipelineOn(t, kafka, partitions, config)
}

// running limits the pipelines at a time. OpenSearch changes its indexes one by one, and refuses a change that has queued for 30 s.
var running = make(chan struct{}, 16)

func newPipelineOn(t *testing.T, kafka *testbed.Kafka, partitions int32, config props) *pipeline {
	t.Helper()
	search, config := destination(t, config)
	running <- struct{}{}
	t.Cleanup(func() { <-running })
	p := &pipeline{kafka: kafka, search: search, topic: testbed.UniqueName("os")}
	must(t, kafka.CreateTopic(t.Context(), p.topic, partitions, nil))
	testbed.CleanUp(t, func(ctx context.Context) error {
		return errors.Join(kafka.DeleteTopics(ctx, p.topic), search.DeleteIndex(ctx, "*"+p.topic+"*"))
	})
	p.worker = p.startWorker(t)
	p.connector = testbed.Connector{Name: p.topic, Config: props{"topics": p.topic}.With(config)}
	// A busy machine must not put requests in doubt that no fault has touched.
	p.connector.Config["read.timeout.ms"], p.connector.Config["connection.timeout.ms"] = "0", "0"
	return p
}

// destination returns the test's server, and adds the class and the keys that reach it to a config.
func destination(t *testing.T, config props) (*testbed.OpenSearch, props) {
	if onElasticsearch(t) {
		node := elasticsearch(t)
		return node.OpenSearch, inConfluentsKeys(node.Login.With(config))
	}
	search, err := bed.OpenSearch(t.Context())
	must(t, err)
	return search, props{"connector.class": sinkClass, "connection.url": search.URL}.With(config)
}

// startWorker starts the only worker of a new cluster.
func (p *pipeline) startWorker(t *testing.T) *testbed.Worker {
	t.Helper()
	config := testbed.SmallCluster(p.kafka).With(props{
		"offset.storage.partitions": "1", "status.storage.partitions": "1",
		// A stop is clean however busy the machine is.
		"task.shutdown.graceful.timeout.ms": "60000", "offset.flush.timeout.ms": "60000",
	})
	p.kafka.DeleteAfter(t, testbed.InternalTopics(config)...)
	p.workerConfig = config
	return bed.MustStartLockstep(t, config)
}

// useCollection has the pipeline write through the Serverless stand-in.
func (p *pipeline) useCollection(t *testing.T, config serverless.Config) {
	p.connector.Config = p.connector.Config.With(p.search.StartCollection(t, config))
}

// deploy creates or updates the connector.
func (p *pipeline) deploy(t *testing.T, worker *testbed.Worker, overrides props) {
	t.Helper()
	must(t, worker.Do(t.Context(), http.MethodPut, "/connectors/"+p.connector.Name+"/config", p.connector.Config.With(overrides), nil))
}

// await is [eventually], but fails as soon as a task does.
func (p *pipeline) await(t *testing.T, worker *testbed.Worker, check func(context.Context) error) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		status, err := worker.Status(ctx, p.connector.Name)
		if err != nil {
			return err
		}
		if err := status.Failure(); err != nil {
			return testbed.Permanent(err)
		}
		return check(ctx)
	})
}

func (p *pipeline) committed(ctx context.Context) error {
	return p.kafka.Committed(ctx, p.connector.Group(), p.topic)
}

func (p *pipeline) awaitMembers(t *testing.T, worker *testbed.Worker, want int) {
	t.Helper()
	p.await(t, worker, func(ctx context.Context) error {
		return p.kafka.Admin(func(admin *kadm.Client) error {
			groups, err := admin.DescribeGroups(ctx, p.connector.Group())
			if group := groups[p.connector.Group()]; err == nil && (group.State != "Stable" && want > 0 || len(group.Members) != want) {
				return fmt.Errorf("the group is %s with %d members, want %d", group.State, len(group.Members), want)
			}
			return err
		})
	})
}

// awaitFailure returns the trace of the first task that fails.
func (p *pipeline) awaitFailure(t *testing.T) (trace string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		status, err := p.worker.Status(ctx, p.connector.Name)
		if err != nil || status.Failure() == nil {
			return errors.Join(err, errors.New("no task has failed"))
		}
		trace = status.Failure().Error()
		return nil
	})
	return trace
}

func (p *pipeline) counter(t *testing.T, name string) int64 {
	t.Helper()
	sum, err := p.worker.Counter(t.Context(), p.connector.Name, name)
	must(t, err)
	return sum
}
