package bigquery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/load"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

var (
	loadStrategy = connect.Strategy{
		Name:      "batch_load",
		Guarantee: connect.ExactlyOnce,
		Protocol:  connect.TwoPhase,
		Doc:       "Rows wait in Cloud Storage for a load job whose ID follows from the decided stage. Other topics wait in buffered streams.",
	}
	loadBesideInsertAllStrategy = connect.Strategy{
		Name:      "batch_load_and_insert_all",
		Guarantee: connect.AtLeastOnce,
		Protocol:  connect.TwoPhase,
		Doc:       "The topics in enableBatchLoad are loaded exactly once, and any others are streamed by insertAll.",
	}
)

// loadTask loads the topics in enableBatchLoad, and appends the others.
//
// A table's share of a stage is either loaded or flushed, never both, so that a
// note can say of the whole table whether it was published.
type loadTask struct {
	*core
	// loaded has the tables of the topics in enableBatchLoad, once there has been a write.
	loaded map[tableID]bool
	// isolated has those that this stage streams all the same, because it replays
	// their records: a load fails for one bad row, while an append names it.
	isolated map[tableID]bool

	// Each encoder passes over the records that go the other ways.
	forObjects, forStreams *encoder
	objects                *objectStage
	streams                *stage
	// direct takes the other topics, unless they are to be exactly once.
	direct *insertAllTask
}

var _ connect.TwoPhaseTask = (*loadTask)(nil)

// way is how a record reaches its table.
type way int

const (
	byLoad way = iota
	byStream
	byInsertAll
)

func newLoadTask(c *core) connect.SinkTask {
	t := &loadTask{core: c, isolated: make(map[tableID]bool)}
	t.objects = &objectStage{core: c, shares: make(map[tableID]*load.Share)}
	t.streams = c.newStage()
	t.forObjects, t.forStreams = t.encoderFor(byLoad, row.LoadJSON), t.encoderFor(byStream, row.Proto)
	if c.env.Guarantee != connect.ExactlyOnce {
		t.direct = &insertAllTask{core: c, encoder: t.encoderFor(byInsertAll, row.InsertJSON)}
	}
	return t
}

func (t *loadTask) encoderFor(own way, format row.Format) *encoder {
	e := t.newAppendEncoder(format)
	streamed, loaded := e.mapping, (&appendMapping{recordColumns: newRecordColumns(t.config)}).draft
	e.mapping = func(ctx context.Context, record *connect.Record, d *draft) error {
		switch {
		case t.wayOf(record, d.target.tableID) != own:
			return nil
		case own != byInsertAll && t.loaded[d.target.tableID]:
			return loaded(ctx, record, d)
		default:
			return streamed(ctx, record, d)
		}
	}
	return e
}

func (t *loadTask) wayOf(record *connect.Record, to tableID) way {
	switch {
	case t.direct != nil && !slices.Contains(t.config.batchLoadTopics, record.Topic):
		return byInsertAll
	case t.loaded[to] && !t.isolated[to]:
		return byLoad
	default:
		return byStream
	}
}

// loadToken puts the flushes first. They are settled by then, so a note that
// follows a failed load can tell of them.
func loadToken(ends []streamEnd, objects *load.Receipt) token {
	var parts []tokenPart
	if len(ends) > 0 {
		parts = append(parts, tokenPart{Flush: ends})
	}
	if len(objects.Shares) > 0 {
		parts = append(parts, tokenPart{Load: objects})
	}
	return newToken(parts...)
}

// Batching lingers, so that a trickle of records does not become an object each.
// A write uploads one for each of its tables, so more tables linger longer.
func (t *loadTask) Batching() connect.Batching {
	const lingerPerTable = 25 * time.Millisecond
	linger := min(max(time.Second, lingerPerTable*time.Duration(len(t.config.batchLoadTopics))), t.objects.interval/10)
	return connect.Batching{MaxRecords: 50_000, MaxBytes: 16 << 20, Linger: linger, RetryBackoff: t.config.retryBackoff()}
}

func (t *loadTask) Staging() connect.Staging {
	return connect.Staging{Interval: t.objects.interval, WindUp: jobWindUp, NoteItemBytes: noteTagBytes}
}

func (t *loadTask) Write(ctx context.Context, batch *connect.Batch) error {
	t.objects.begin()
	if err := t.chooseWays(batch); err != nil {
		return err
	}
	// Every check that can refuse the whole batch runs before anything is staged.
	var rows [3]*rowBatch
	for way, e := range t.encoders() {
		encoded, err := e.encode(ctx, batch)
		if err != nil {
			return err
		}
		defer encoded.release()
		rows[way] = encoded
	}
	if err := t.objects.reserve(ctx, rows[byLoad]); err != nil {
		return err
	}

	var failures connect.RecordErrors
	gather := func(err error) error {
		if some, partial := errors.AsType[connect.RecordErrors](err); partial {
			failures = append(failures, some...)
			return nil
		}
		return err
	}
	if err := gather(t.streams.write(ctx, rows[byStream])); err != nil {
		return err
	}
	if err := gather(t.objects.write(ctx, rows[byLoad])); err != nil {
		return err
	}
	if t.direct == nil {
		return failures.OrNil()
	}
	staged := len(failures)
	if err := gather(t.direct.send(ctx, rows[byInsertAll])); err != nil {
		return err
	}
	// An insertAll in doubt is no reason to discard the stage.
	for i := staged; i < len(failures); i++ {
		if connect.IsUnknown(failures[i].Err) {
			failures[i].Err = connect.Retriable(failures[i].Err)
		}
	}
	return failures.OrNil()
}

// encoders is indexed by way.
func (t *loadTask) encoders() []*encoder {
	if t.direct == nil {
		return []*encoder{t.forObjects, t.forStreams}
	}
	return []*encoder{t.forObjects, t.forStreams, t.direct.encoder}
}

func (t *loadTask) chooseWays(batch *connect.Batch) error {
	if t.loaded == nil {
		loaded := make(map[tableID]bool)
		for _, topic := range t.config.batchLoadTopics {
			to, err := t.router.route(topic)
			if err != nil {
				return err
			}
			loaded[to] = true
		}
		t.loaded = loaded
	}
	if len(batch.Replays) == 0 {
		return nil
	}
	for i := range batch.Records {
		record := &batch.Records[i]
		to, err := t.router.route(record.Topic)
		if err != nil {
			return err
		}
		if again, published := replayed(batch, record, to); again && !published && t.wayOf(record, to) == byLoad {
			if t.objects.shares[to] != nil {
				return connect.ErrStageFull
			}
			t.isolated[to] = true
			t.forObjects.tables.forget(to) // The load may have failed because the table has changed.
		}
	}
	return nil
}

// Prepare sends nothing, as the objects and rows are durable already. If the
// token is never decided, a stage after their deadline deletes the objects.
func (t *loadTask) Prepare(ctx context.Context) (connect.Token, error) {
	objects, err := t.objects.prepare()
	if err != nil {
		return "", err
	}
	ends, err := t.streams.prepare(ctx)
	if err != nil || len(ends)+len(objects.Shares) == 0 {
		return "", err
	}
	clear(t.isolated)
	return loadToken(ends, objects).encode()
}

func (t *loadTask) Discard(context.Context) {
	t.objects.discard()
	t.streams.discard()
	clear(t.isolated)
}

func (t *loadTask) Close(ctx context.Context) error {
	t.streams.discard()
	return t.core.Close(ctx)
}
