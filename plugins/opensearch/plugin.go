// Package opensearch is a sink connector for OpenSearch and Elasticsearch, under the
// class names and config keys of Aiven's and of Confluent's.
//
// Each batch becomes one bulk request. A document's ID is its record's key, with
// the record's rank as its external version, or else the record's place in Kafka. Either
// way a write can be repeated, late and by anyone, and change nothing. Where IDs
// are refused or do not help, strategy.go has five other ways.
package opensearch

import (
	"context"

	"github.com/lockstep/lockstep/connect"
)

// Plugins returns the sink, once for each class name that Aiven has given it, and once as Confluent's.
func Plugins() []connect.Plugin {
	openSearch := func() connect.SinkConnector { return new(connector) }
	return []connect.Plugin{
		sinkPlugin("io.aiven.kafka.connect.opensearch.OpenSearchSink", openSearch), // since 4.0
		sinkPlugin("io.aiven.kafka.connect.opensearch.OpensearchSink", openSearch),
		sinkPlugin("io.confluent.connect.elasticsearch.ElasticsearchSink", func() connect.SinkConnector { return new(elasticsearchConnector) }),
	}
}

func sinkPlugin(stem string, create func() connect.SinkConnector) connect.SinkPlugin {
	return connect.SinkPlugin{
		Class:      stem + "Connector",
		TaskClass:  stem + "Task",
		Strategies: declaredStrategies(),
		New:        create,
	}
}

type connector struct {
	config
}

func (c *connector) Strategy(want connect.Guarantee) (connect.Strategy, error) {
	s, err := c.chooseStrategy(want)
	return s.Strategy, err
}

var _ connect.RouteChecker = (*connector)(nil)

func (c *connector) CheckRoute(pattern string) error {
	if usesDateMath(pattern) {
		return errWallClock
	}
	return nil
}

var _ connect.TopicChecker = (*connector)(nil)

func (c *connector) CheckTopics(topics []string) error {
	for _, topic := range topics {
		if _, err := c.resources.name(topic); err != nil {
			return err
		}
	}
	return nil
}

var _ connect.TopicComparer = (*connector)(nil)

// ComparesTopics holds where documents have their records' ranks as versions.
func (c *connector) ComparesTopics() bool {
	return c.ordersKeys() && !c.lastWriteWins() && !c.distinctKeys
}

// Open does not contact the cluster. The first write does, and retries through an outage.
func (c *connector) Open(ctx context.Context, env connect.SinkEnv) (connect.SinkTask, error) {
	s, err := c.chooseStrategy(env.Guarantee)
	if err != nil {
		return nil, err
	}
	if (c.connection.username == "") != (c.connection.password.Reveal() == "") {
		env.Log.Warn("basic authentication is off: it needs both connection.username and connection.password")
	}
	readTimeout := c.connection.readTimeout
	if s.Protocol != connect.Repeatable && readTimeout > 0 {
		// Giving up on a request puts it in doubt, which costs more than waiting for it.
		readTimeout = max(readTimeout, c.delivery.settle)
	}
	client, err := newClient(ctx, &c.connection, c.maxInFlight+1, readTimeout)
	if err != nil {
		return nil, err
	}
	t := newTask(&c.config, s, env, client)
	switch s.Protocol {
	case connect.Reconcile:
		return &reconcilingTask{task: t, strategy: s}, nil
	case connect.TwoPhase:
		return newStagingTask(t), nil
	default:
		return t, nil
	}
}
