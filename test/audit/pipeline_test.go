//go:build e2e

package audit

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A cluster is one worker, which a test's pipelines share.
type cluster struct {
	kafka  *testbed.Kafka
	worker *testbed.Worker
	config props
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	c := &cluster{kafka: kafka, config: testbed.SmallCluster(kafka)}
	kafka.DeleteAfter(t, testbed.InternalTopics(c.config)...)
	c.worker = bed.MustStartLockstep(t, c.config)
	return c
}

const partitions = 2

// A pipeline is a topic, and a connector of the same name.
type pipeline struct {
	*cluster
	testbed.Connector
	client *kgo.Client
}

func (c *cluster) newPipeline(t *testing.T) *pipeline {
	t.Helper()
	name := strings.ReplaceAll(testbed.UniqueName("audit"), "-", "_")
	must(t, c.kafka.CreateTopic(t.Context(), name, partitions, nil))
	c.kafka.DeleteAfter(t, name)
	client, err := c.kafka.Client(kgo.DefaultProduceTopic(name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(client.Close)
	return &pipeline{c, testbed.Connector{Name: name, Config: props{"name": name, "topics": name}}, client}
}

func (p *pipeline) configure(configs ...props) {
	for _, config := range configs {
		maps.Copy(p.Config, config)
	}
}

func (p *pipeline) send(t *testing.T, records ...*kgo.Record) {
	t.Helper()
	must(t, p.client.ProduceSync(t.Context(), records...).FirstErr())
}

// deliver creates the connector, and waits until it has committed its topic.
func (p *pipeline) deliver(t *testing.T) {
	t.Helper()
	must(t, p.worker.CreateConnector(t.Context(), p.Connector))
	p.awaitCommitted(t)
}

func (p *pipeline) awaitCommitted(t *testing.T) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		if err := p.worker.Failed(ctx, p.Name); err != nil {
			return err
		}
		return p.kafka.Committed(ctx, p.Group(), p.Name)
	})
}

func (p *pipeline) stop(t *testing.T) {
	t.Helper()
	must(t, p.worker.Do(t.Context(), http.MethodPut, "/connectors/"+p.Name+"/stop", nil, nil))
	eventually(t, func(ctx context.Context) error {
		groups, err := kadm.NewClient(p.client).DescribeGroups(ctx, p.Group())
		if state := groups[p.Group()].State; err == nil && state != "Empty" {
			return fmt.Errorf("the group is %s", state)
		}
		return err
	})
}

// lose commits all that a stopped connector has not read.
func (p *pipeline) lose(t *testing.T) {
	t.Helper()
	admin := kadm.NewClient(p.client)
	ends, err := admin.ListEndOffsets(t.Context(), p.Name)
	must(t, err)
	must(t, admin.CommitAllOffsets(t.Context(), p.Group(), ends.Offsets()))
}
