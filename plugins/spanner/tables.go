package spanner

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/spanner/internal/client"
)

// tables is what a task knows of the database's schema. It is safe for concurrent use.
type tables struct {
	config *config
	db     *client.Client
	log    *slog.Logger
	exact  bool

	// session is [connect.Batch.Session]. Tables read in an earlier one are out of date: a partition's
	// previous owner may have added and filled a column, and a later null for that column must not be skipped.
	session atomic.Int64
	known   sync.Map // from a folded name to knownTable
	// reading allows one read at a time, so that a slow answer cannot replace a later one.
	reading chan struct{}
}

type knownTable struct {
	*table
	session int64
}

func newTables(config *config, db *client.Client, env connect.TaskEnv) *tables {
	return &tables{config: config, db: db, log: env.Log, exact: env.Guarantee == connect.ExactlyOnce, reading: make(chan struct{}, 1)}
}

// forTopic's errors are never a record's fault.
func (ts *tables) forTopic(ctx context.Context, topic string) (*target, error) {
	name, err := ts.config.tableFor(topic)
	if err != nil {
		return nil, fmt.Errorf("topic %.250q has no table: %w; see table.name.format", topic, err)
	}
	if t, found := ts.known.Load(name.folded()); found && t.(knownTable).session == ts.session.Load() {
		return &target{name: name, table: t.(knownTable).table}, nil
	}
	t, err := ts.reload(ctx, name)
	return &target{name: name, table: t, fresh: true}, err
}

// reload returns nil for a missing table that may be created.
func (ts *tables) reload(ctx context.Context, name tableName) (*table, error) {
	select {
	case ts.reading <- struct{}{}:
		defer func() { <-ts.reading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	session := ts.session.Load()
	ts.known.Delete(name.folded())
	t, err := ts.config.describe(ctx, ts.db, name)
	switch {
	case err != nil:
		return nil, err
	case t == nil && ts.config.create:
		return nil, nil
	case t == nil:
		return nil, fmt.Errorf("database %s has no table %s that the connector may see; create it, or set auto.create=true", ts.config.database, name)
	}
	if err := ts.check(t); err != nil {
		return nil, fmt.Errorf("table %s: %w", name, err)
	}
	ts.known.Store(name.folded(), knownTable{t, session})
	return t, nil
}

// check returns an error for a table that would refuse or duplicate every record.
func (ts *tables) check(t *table) error {
	c := ts.config
	needed := c.keyFields
	if c.keyMode == keyFromKafka && !c.evolve {
		needed = kafkaColumns()
	}
	for _, name := range needed {
		if t.column(name) == nil {
			return fmt.Errorf("it has no column %s, which pk.mode and pk.fields ask for", name)
		}
	}
	if c.timestampColumn == "" {
		return nil
	}
	switch stamp := t.column(c.timestampColumn); {
	case stamp == nil && c.evolve:
	case stamp == nil || !stamp.stampable:
		return fmt.Errorf("it has no column %s with the option allow_commit_timestamp, which commit.timestamp.column asks for", c.timestampColumn)
	case slices.Contains(t.key, stamp) && !ts.exact:
		return fmt.Errorf("its primary key has the commit timestamp %s, so a retry would double rows; set delivery.guarantee=exactly_once", stamp.name)
	}
	return nil
}

// change runs DDL on the table that before describes, and returns the table's new description.
// A failure does not count if the table has changed, since tasks race to make the same change.
func (ts *tables) change(ctx context.Context, before *table, a alteration) (*table, error) {
	name, statements := a.wanted.name, a.statements
	failure := ts.db.ChangeSchema(ctx, statements...)
	after, err := ts.reload(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case after != nil && !after.equal(before):
		if failure == nil {
			ts.log.Info("changed the schema", "statements", statements)
		}
		return after, nil
	case failure != nil:
		return nil, fmt.Errorf("run %q: %w", statements, failure)
	}
	return nil, fmt.Errorf("the connector cannot see what %q made; grant it to its database role", statements)
}
