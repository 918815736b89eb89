package bigquery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

const (
	// maxMetadataLag is how long the servers that take rows may need to learn of a change to a table.
	maxMetadataLag = 15 * time.Minute
	// maxUpdateRaces is how often an update may lose to another writer before the error goes to the runtime, which pauses.
	maxUpdateRaces = 5
)

// table is one version of a table, as it was read. A new schema gives a new one.
type table struct {
	id     tableID
	meta   *bq.TableMetadata
	layout *row.Layout
	// doubtedSince is when the service began to contradict this version, if it does.
	doubtedSince atomic.Pointer[time.Time]
	// hasView says that the latest-row view has been brought up to this version.
	hasView atomic.Bool
	// hasStaleness says that the max_staleness which its creator wanted has been set.
	hasStaleness atomic.Bool
	// owner is the topic that is known to have the table to itself, if any is.
	owner atomic.Pointer[string]
}

// tablePolicy says how a set of tables is made and changed.
type tablePolicy struct {
	options   row.Options
	create    bool
	evolution row.Evolution
	// growsInferred adds columns to the tables that have the [inferredLabel], whatever evolution says.
	growsInferred bool
	// describe returns a new table's definition, given the columns for its first row.
	describe func(shape *shape, columns bq.Schema) (*bq.TableMetadata, error)
	// pseudoColumns are written like columns, though the table does not have them.
	pseudoColumns bq.Schema
}

// tables reads, creates and evolves tables, and remembers them. It is safe for concurrent use.
type tables struct {
	tablePolicy
	clients *clients
	env     connect.TaskEnv

	mu    sync.Mutex
	known map[tableID]knownTable
	// turn is held while a table is changed: BigQuery allows only five changes in ten seconds.
	turn chan struct{}
}

type knownTable struct {
	*table
	readAt time.Time
}

func (c *core) newTables(policy tablePolicy) *tables {
	return &tables{
		tablePolicy: policy, clients: c.clients, env: c.env.TaskEnv,
		known: make(map[tableID]knownTable), turn: make(chan struct{}, 1),
	}
}

var errNoTable = errors.New("the table does not exist")

// get returns a table as it was last read, or [errNoTable].
func (ts *tables) get(ctx context.Context, id tableID) (*table, error) {
	// When unknown fields are dropped or overflow, no row is refused, so nothing else would reveal a new column.
	const maxAgeIfIgnoring = time.Minute
	ts.mu.Lock()
	known, ok := ts.known[id]
	ts.mu.Unlock()
	if ok && (!ts.options.IgnoreUnknown && ts.options.Overflow == "" || time.Since(known.readAt) < maxAgeIfIgnoring) {
		return known.table, nil
	}
	return ts.read(ctx, id)
}

// read asks BigQuery. It returns the same *table for as long as the schema is the same.
func (ts *tables) read(ctx context.Context, id tableID) (*table, error) {
	meta, err := ts.fetch(ctx, id)
	if err != nil {
		return nil, err
	}
	return ts.remember(id, meta), nil
}

func (ts *tables) fetch(ctx context.Context, id tableID) (*bq.TableMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	meta, err := ts.clients.table(id).Metadata(ctx)
	if job.HTTPStatus(err) == http.StatusNotFound {
		ts.forget(id)
		err = fmt.Errorf("%w: %w", errNoTable, err)
	}
	if err != nil {
		return nil, classify(fmt.Errorf("read table %v: %w", id, err))
	}
	return meta, nil
}

func (ts *tables) remember(id tableID, meta *bq.TableMetadata) *table {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.known[id].table
	if t == nil || !t.meta.CreationTime.Equal(meta.CreationTime) || !reflect.DeepEqual(t.meta.Schema, meta.Schema) {
		t = &table{id: id, meta: meta, layout: row.NewLayout(slices.Concat(meta.Schema, ts.pseudoColumns), &ts.options)}
	}
	ts.known[id] = knownTable{t, time.Now()}
	return t
}

func (ts *tables) forget(id tableID) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.known, id)
}

func (ts *tables) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case ts.turn <- struct{}{}:
		return func() { <-ts.turn }, nil
	case <-ctx.Done():
		return nil, connect.Retriable(ctx.Err())
	}
}

// ensure returns a table, and creates it with the labels, for rows of a shape, if it
// is missing. Only then does it call sampled, for that shape with its samples.
// A [*row.Error] is the fault of the shape, and so of the record.
func (ts *tables) ensure(ctx context.Context, id tableID, shape *shape, sampled func(context.Context) *shape, labels map[string]string) (*table, error) {
	t, err := ts.get(ctx, id)
	switch {
	case !errors.Is(err, errNoTable), shape.Partial:
		return t, err
	case !ts.create:
		return nil, fmt.Errorf("%w, and autoCreateTables is false", err)
	}
	shape = sampled(ctx)
	columns, err := ts.columns(nil, shape)
	if err == nil && len(columns) == 0 && shape.isSchemaless() {
		err = &row.Error{Reason: "the record has only empty fields, or none that can have a column"}
	}
	if err != nil {
		return nil, fmt.Errorf("create table %v: %w", id, err)
	}
	meta, err := ts.describe(shape, columns)
	if err != nil {
		return nil, fmt.Errorf("create table %v: %w", id, err)
	}
	if meta.Labels == nil {
		meta.Labels = make(map[string]string)
	}
	if maps.Copy(meta.Labels, labels); shape.isSchemaless() {
		meta.Labels[inferredLabel] = "true"
	}
	return ts.createTable(ctx, id, meta)
}

// columns returns those that a table needs for a shape, given those that it has.
func (ts *tables) columns(existing bq.Schema, shape *shape) (bq.Schema, error) {
	stored := row.Shape{Parts: slices.DeleteFunc(slices.Clone(shape.Parts), func(part row.Part) bool {
		return row.Find(ts.pseudoColumns, part.Column) != nil
	})}
	return ts.options.ColumnsIn(existing, &stored)
}

// createTable creates a table unless someone else just has, and returns it either way.
func (ts *tables) createTable(ctx context.Context, id tableID, meta *bq.TableMetadata) (*table, error) {
	release, err := ts.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if t, err := ts.get(ctx, id); !errors.Is(err, errNoTable) {
		return t, err
	}

	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := ts.clients.table(id).Create(callCtx, meta); err == nil {
		ts.env.Log.Info("created a table", "table", id.String())
		ts.env.Count("tables_created", 1)
	} else if job.HTTPStatus(err) != http.StatusConflict {
		return nil, classify(fmt.Errorf("create table %v: %w", id, err))
	}
	t, err := ts.read(ctx, id)
	if errors.Is(err, errNoTable) {
		return nil, connect.Retriable(err) // It was there a moment ago.
	}
	return t, err
}

// evolve reads a table again, and changes its schema as far as the policy allows
// to hold rows of a shape. An error beside the table says why it cannot.
//
// The update names the version that it was worked out from, so of two at once,
// one is worked out again and neither's columns are lost.
func (ts *tables) evolve(ctx context.Context, id tableID, shape *shape) (*table, error) {
	release, err := ts.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	for races := 1; ; races++ {
		meta, err := ts.fetch(ctx, id)
		if err != nil {
			return nil, err
		}
		t := ts.remember(id, meta)
		wanted, err := ts.columns(meta.Schema, shape)
		if err != nil {
			return t, err
		}
		schema, err := ts.evolutionFor(t, shape).Evolve(meta.Schema, wanted)
		if err != nil || schema == nil {
			return t, err
		}

		callCtx, cancel := context.WithTimeout(ctx, callTimeout)
		meta, err = ts.clients.table(id).Update(callCtx, bq.TableMetadataToUpdate{Schema: schema}, meta.ETag)
		cancel()
		switch status := job.HTTPStatus(err); {
		case err == nil:
			ts.env.Log.Info("changed a table's schema", "table", id.String())
			ts.env.Count("schema_updates", 1)
			return ts.remember(id, meta), nil
		case status == http.StatusPreconditionFailed && races < maxUpdateRaces:
		case status == http.StatusPreconditionFailed:
			return nil, connect.Retriable(fmt.Errorf("change the schema of table %v: %w", id, err))
		case status == http.StatusBadRequest && judge(err) == permanent:
			return t, &row.Error{Reason: "BigQuery refused to change the table's schema for it: " + err.Error()}
		default:
			return nil, classify(fmt.Errorf("change the schema of table %v: %w", id, err))
		}
	}
}

// reconcile returns what to make of a refusal that contradicts a version of a
// table. It is retriable if the table has changed since, or so recently that the
// service may not have caught up. Otherwise waiting would heal nothing.
func (ts *tables) reconcile(ctx context.Context, t *table, refusal *staleError) error {
	meta, err := ts.fetch(ctx, t.id)
	switch {
	case errors.Is(err, errNoTable), err == nil && ts.remember(t.id, meta) != t:
		return connect.Retriable(fmt.Errorf("the table has changed: %w", refusal.err))
	case err != nil:
		return err
	}
	if err := ts.clients.confirmDenial(ctx, t.id, refusal.err); err != nil {
		return err
	}
	// A table that was truncated is not found for a while, as if it were new.
	changed := meta.CreationTime
	if meta.LastModifiedTime.After(changed) {
		changed = meta.LastModifiedTime
	}
	t.doubtedSince.CompareAndSwap(nil, new(time.Now()))
	if since := t.doubtedSince.Load(); time.Since(changed) < maxMetadataLag && (since == nil || time.Since(*since) < maxMetadataLag) {
		return connect.Retriable(fmt.Errorf("BigQuery has yet to act on a recent change to the table: %w", refusal.err))
	}
	return refusal.err
}
