// Package bigquery is a sink connector for BigQuery, under the class name and
// config keys of Aiven's and Confluent's.
//
// Every strategy takes the same path. A [mapping] says what row each record
// becomes; [encoder] writes the rows, creating and evolving [tables] as they
// need; and each table's [rowSet] is sent, either to be visible at once, or to a
// [stage] whose [token] any task can publish.
package bigquery

import (
	"context"

	"github.com/lockstep/lockstep/connect"
)

// Plugins returns the sink.
func Plugins() []connect.Plugin {
	strategies := []connect.Strategy{cdcStrategy, mergeStrategy, withSharedTables(cdcStrategy), withSharedTables(mergeStrategy)}
	for _, appending := range []connect.Strategy{insertAllStrategy, defaultStreamStrategy, bufferedStreamStrategy, stagedInsertStrategy, loadStrategy, loadBesideInsertAllStrategy} {
		strategies = append(strategies, appending, withLatestView(appending))
	}
	return []connect.Plugin{connect.SinkPlugin{
		Class:      "com.wepay.kafka.connect.bigquery.BigQuerySinkConnector",
		TaskClass:  "com.wepay.kafka.connect.bigquery.BigQuerySinkTask",
		Strategies: strategies,
		New:        func() connect.SinkConnector { return new(connector) },
	}}
}

type connector struct {
	config
}

// mode is a strategy, and the way to start a task that follows it.
type mode struct {
	strategy connect.Strategy
	open     func(*core) connect.SinkTask
}

func (c *config) mode(want connect.Guarantee) mode {
	switch {
	case c.keyed() && c.upsertMethod == upsertByCDC:
		return mode{cdcStrategy, newCDCTask}
	case c.keyed():
		return mode{mergeStrategy, newMergeTask}
	case len(c.batchLoadTopics) > 0 && want == connect.ExactlyOnce:
		return mode{loadStrategy, newLoadTask}
	case len(c.batchLoadTopics) > 0:
		return mode{loadBesideInsertAllStrategy, newLoadTask}
	case (want == connect.ExactlyOnce || c.batchMode) && c.mayInsert():
		return mode{stagedInsertStrategy, newMergeTask}
	case want == connect.ExactlyOnce, c.batchMode:
		return mode{bufferedStreamStrategy, newBufferedStreamTask}
	case c.useStorageWrite:
		return mode{defaultStreamStrategy, newDefaultStreamTask}
	default:
		return mode{insertAllStrategy, newInsertAllTask}
	}
}

func (c *connector) Strategy(want connect.Guarantee) (connect.Strategy, error) {
	strategy := c.mode(want).strategy
	if c.latestViewSuffix != "" {
		return withLatestView(strategy), nil
	}
	if c.sharedTables {
		return withSharedTables(strategy), nil
	}
	return strategy, nil
}

// withSharedTables returns a strategy as it is when topics may share a table. No
// row tells which topic it came from, so one topic's rows cannot be truncated.
func withSharedTables(keyed connect.Strategy) connect.Strategy {
	keyed.Truncates = false
	return keyed
}

// withLatestView returns a strategy as it is when a view shows each key's last record.
func withLatestView(appending connect.Strategy) connect.Strategy {
	appending.Keyed = true
	return appending
}

var _ connect.TopicChecker = (*connector)(nil)

func (c *connector) CheckTopics(topics []string) error {
	router := newRouter(&c.config)
	for _, topic := range topics {
		if _, err := router.route(topic); err != nil {
			return err
		}
	}
	return nil
}

var _ connect.Overwriter = (*connector)(nil)

func (c *connector) Overwrites(connect.Guarantee) bool { return c.upsert }

var _ connect.GuaranteeChooser = (*connector)(nil)

// DefaultGuarantee keeps a config from buffered streams if it opts out, or if they cannot do what it asks.
func (c *connector) DefaultGuarantee() connect.Guarantee {
	switch {
	case c.keyed(), c.batchMode:
		return connect.ExactlyOnce
	case c.choseAPI && !c.useStorageWrite,
		// Buffered streams take no partition decorator, and the jobs of an exact append are not to be run unasked.
		c.messageTime && c.decorates(),
		// The config has its own endpoint, so rows must not go to Google's public one unless it asks for that.
		c.restEndpoint != nil && c.storageEndpoint == nil && !c.useStorageWrite:
		return connect.AtLeastOnce
	}
	return connect.ExactlyOnce
}

// Open does not contact BigQuery. The first write does, and retries through an outage.
func (c *connector) Open(ctx context.Context, env connect.SinkEnv) (connect.SinkTask, error) {
	clients, err := newClients(ctx, &c.config)
	if err != nil {
		return nil, err
	}
	task := c.start(env, clients)
	if t, loads := task.(*loadTask); loads {
		t.objects.interval = t.loadInterval(ctx)
	}
	return task, nil
}

func (c *config) start(env connect.SinkEnv, clients *clients) connect.SinkTask {
	mode := c.mode(env.Guarantee)
	for _, warning := range c.warnings(mode.strategy) {
		env.Log.Warn("a setting has no effect", "reason", warning)
	}
	return mode.open(&core{config: c, env: env, clients: clients, router: newRouter(c)})
}

// core is what the tasks of every strategy are built on. It makes each of them a [connect.Publisher].
type core struct {
	config  *config
	env     connect.SinkEnv
	clients *clients
	router  *router
	untried untriedFlushes
}

var _ connect.Publisher = (*core)(nil)

func (c *core) Close(context.Context) error { return c.clients.close() }
