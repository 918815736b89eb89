// Package spanner is a sink connector for Cloud Spanner.
//
// An [encoder] makes a [row] of each record, for [tables] that it creates and
// extends as the config allows. The [task] commits the rows in order, in as few
// transactions as its [pace] permits; under exactly_once, each is guarded by a [fence].
package spanner

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/spanner/internal/client"
)

var (
	repeatableStrategy = connect.Strategy{
		Name: "upsert", Guarantee: connect.AtLeastOnce, Protocol: connect.Repeatable,
		Doc: "Rows are written by key, so a repeat changes nothing; a replaced task's late write can restore an older value.",
	}
	fencedUpsertStrategy = connect.Strategy{
		Name: "fenced_upsert", Guarantee: connect.ExactlyOnce, Protocol: connect.Fenced, Keyed: true,
		Doc: "Each transaction checks and moves a fence row for each partition, so a row ends as its key's latest record.",
	}
	fencedInsertStrategy = connect.Strategy{
		Name: "fenced_insert", Guarantee: connect.ExactlyOnce, Protocol: connect.Fenced,
		Doc: "Each transaction checks and moves a fence row for each partition, so no record is inserted twice.",
	}
)

// Plugins returns the sink.
func Plugins() []connect.Plugin {
	return []connect.Plugin{connect.SinkPlugin{
		Class:     "lockstep.spanner.SpannerSinkConnector",
		TaskClass: "lockstep.spanner.SpannerSinkTask",
		Strategies: []connect.Strategy{
			repeatableStrategy, keyed(repeatableStrategy, true),
			fencedUpsertStrategy, truncating(fencedUpsertStrategy, true),
			fencedInsertStrategy, keyed(fencedInsertStrategy, true), truncating(keyed(fencedInsertStrategy, true), true),
		},
		New: func() connect.SinkConnector { return new(connector) },
	}}
}

type connector struct {
	config
}

var _ connect.Rewinder = (*connector)(nil)

func (c *connector) Strategy(want connect.Guarantee) (connect.Strategy, error) {
	switch exact := want == connect.ExactlyOnce; {
	case !exact && c.mode == modeInsert:
		return connect.Strategy{}, errors.New("insert.mode=insert needs delivery.guarantee=exactly_once, or a retry would end in ALREADY_EXISTS")
	case !exact:
		return keyed(repeatableStrategy, c.lastRecordWins()), nil
	case c.mode == modeInsert || c.keyMode == keyFromKafka:
		return truncating(keyed(fencedInsertStrategy, c.lastRecordWins()), c.ownsTables()), nil
	}
	return truncating(fencedUpsertStrategy, c.ownsTables()), nil
}

var _ connect.TopicChecker = (*connector)(nil)

func (c *connector) CheckTopics(topics []string) error {
	for _, topic := range topics {
		if _, err := c.tableFor(topic); err != nil {
			return fmt.Errorf("find the table for topic %q: %w; see table.name.format", topic, err)
		}
	}
	return nil
}

var _ connect.Overwriter = (*connector)(nil)

func (c *connector) Overwrites(connect.Guarantee) bool { return c.mode != modeInsert }

// truncating is for fenced strategies. A truncation empties the table, so no other topic may have
// rows there, and only the fence keeps a repeated or late one from removing those of later records.
func truncating(strategy connect.Strategy, ownsTables bool) connect.Strategy {
	strategy.Truncates = ownsTables
	return strategy
}

func keyed(strategy connect.Strategy, lastRecordWins bool) connect.Strategy {
	strategy.Keyed = lastRecordWins
	return strategy
}

func (c *connector) Open(ctx context.Context, env connect.SinkEnv) (connect.SinkTask, error) {
	db, err := c.connect()
	if err != nil {
		return nil, err
	}
	exact := env.Guarantee == connect.ExactlyOnce
	t := &task{config: &c.config, env: env, db: db, tables: newTables(&c.config, db, env.TaskEnv), pace: newPace()}
	if exact {
		t.fence = &fence{db: db, table: c.fenceTable, group: env.Group}
	}
	if err := t.prepare(ctx); err != nil {
		_ = db.Close(ctx)
		return nil, err
	}
	if exact {
		return fencedTask{t}, nil
	}
	return t, nil
}

func (c *connector) Rewind(ctx context.Context, group string, to func(topic string, partition int32) (int64, bool)) error {
	db, err := c.connect()
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	if found, err := c.describe(ctx, db, c.fenceTable); err != nil || found == nil {
		return err
	}
	return (&fence{db: db, table: c.fenceTable, group: group}).rewind(ctx, to)
}

func (c *config) connect() (*client.Client, error) {
	return client.New(&c.access, fmt.Sprintf("projects/%s/instances/%s/databases/%s", c.project, c.instance, c.database), c.role)
}
