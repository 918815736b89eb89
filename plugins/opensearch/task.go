package opensearch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

// task is all that the strategies share, and the whole of those that need only repeat a write.
type task struct {
	config    *config
	env       connect.SinkEnv
	client    *client
	targets   *targets
	routes    knownRoutes
	authors   authors
	refreshes refreshes
	// removals and departures serve records that have Debezium's placeholder.
	removals   removals
	departures departures
	// stamps is nil if documents go out as they are.
	stamps *stamps
}

func newTask(config *config, s strategy, env connect.SinkEnv, client *client) *task {
	return &task{
		config:  config,
		env:     env,
		client:  client,
		targets: &targets{config: config, aivensIDs: env.BesideJava && env.SingleTopic, withoutIDs: s.withoutIDs},
		stamps:  newStamps(s.stamp, env.Group),
	}
}

func (t *task) Batching() connect.Batching { return t.config.batching() }

func (t *task) Write(ctx context.Context, batch *connect.Batch) error {
	b := newBulk(len(batch.Records))
	defer b.release()
	// A frozen task could wake after a rollover, or after a delete's version is forgotten.
	b.holdsLease = batch.HoldsLease

	if err := t.fill(ctx, b, batch); err != nil {
		return err
	}
	if err := t.keepUnchanged(ctx, b, batch); err != nil {
		return err
	}
	if err := t.prolongDeletes(ctx, b); err != nil {
		return err
	}
	if err := t.client.sendWithin(ctx, b, t.config.bulkBytes); err != nil {
		return fmt.Errorf("write a bulk: %w", err)
	}
	if err := t.findReplays(ctx, b, batch); err != nil {
		return err
	}
	if err := t.replaceDamaged(ctx, b, batch); err != nil {
		return err
	}
	b.keepOrder()
	if err := t.applyTruncations(ctx, b, batch); err != nil {
		return err
	}
	return t.settle(b, batch)
}

func (t *task) Close(context.Context) error { return t.client.close() }

var errMustFollow = connect.Retriable(errors.New("an earlier record is to be written again, so this one is too"))

// keepOrder keeps a key's writes behind the records before them, where no version
// does. That includes deletes: OpenSearch forgets their versions after
// index.gc_deletes, and an older write that took that long to succeed would bring
// the document back for good.
//
// It does not compare IDs: a record whose key could not be decoded yet has
// none, and repeating these in their order is harmless.
func (b *bulk) keepOrder() {
	first := slices.IndexFunc(b.outcomes, outcome.isDueAgain)
	if first < 0 {
		return
	}
	for _, it := range b.items {
		if o := &b.outcomes[it.record]; (it.deletes || it.target.lastWriteWins) && it.record > first && o.verdict != handedBack {
			*o = outcome{handedBack, errMustFollow}
		}
	}
}
