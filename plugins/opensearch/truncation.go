package opensearch

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/connect"
)

// applyTruncations follows the batch's writes. A truncation is a delete, with its own rank, of each document
// that has a lower one. So it spares those of later records whenever it runs, and OpenSearch
// turns away a late write of an earlier record just as it does after any delete.
func (t *task) applyTruncations(ctx context.Context, b *bulk, batch *connect.Batch) error {
	for _, i := range b.truncations {
		if slices.ContainsFunc(b.outcomes[:i], outcome.isDueAgain) {
			b.outcomes[i] = outcome{handedBack, errMustFollow}
			continue
		}
		record := &batch.Records[i]
		to := t.targets.of(record)
		err := t.checkTruncation(ctx, to)
		if err == nil {
			err = t.truncate(ctx, to, record.Origin.Rank(), batch.HoldsLease)
		}
		if err == nil {
			continue
		}
		if err = fmt.Errorf("apply the truncation at %v to %s: %w", record.Origin, to.name, err); !connect.IsPassing(err) && !connect.IsLasting(err) {
			return err
		}
		b.outcomes[i] = outcome{handedBack, err}
	}
	return nil
}

// checkTruncation refuses one unless the index holds all of the topic's documents, and no others.
func (t *task) checkTruncation(ctx context.Context, to *target) error {
	if to.invalid != nil {
		return connect.Lasting(to.invalid)
	}
	const remedy = "Give each topic an index of its own, or remove the documents yourself and set behavior.on.truncate=ignore"
	// The index of each topic, as far as the routers and the records so far tell.
	type write struct{ topic, index string }
	var writes []write
	for _, other := range t.targets.all() {
		writes = append(writes, write{other.route.origin, other.name})
	}
	if !t.env.SingleTopic {
		routes, err := t.env.Routes(ctx)
		if err != nil {
			return err
		}
		for _, r := range routes {
			name, _ := t.config.resources.name(r.Renamed)
			writes = append(writes, write{r.Topic, name})
		}
	}
	for _, w := range writes {
		switch own := w.topic == to.route.origin; {
		case !own && w.index == to.name:
			return connect.Lasting(fmt.Errorf("topic %s writes to that index too, and its documents cannot be told apart. %s", w.topic, remedy))
		case own && w.index != to.name && w.index != "":
			return connect.Lasting(fmt.Errorf("the topic writes to the index %s too. %s", w.index, remedy))
		}
	}
	return nil
}

func (t *task) truncate(ctx context.Context, to *target, rank connect.Rank, holdsLease func() bool) error {
	err := t.refresh(ctx, to.index)
	if answered(err, (*serverError).indexIsMissing) {
		return nil
	} else if err != nil {
		return err
	}
	if err := t.prolongDeletesIn(ctx, to); err != nil {
		return err
	}
	err = t.client.scrollVersions(ctx, to.index, func(page []hit) error {
		page = slices.DeleteFunc(page, func(h hit) bool { return connect.Rank(h.Version) >= rank })
		for some := range slices.Chunk(page, t.config.batchSize) {
			if err := t.deleteBelow(ctx, some, rank, holdsLease); err != nil {
				return err
			}
		}
		return nil
	})
	if answered(err, (*serverError).notFound) {
		return connect.Retriable(err) // The scroll has expired.
	}
	return err
}

func (t *task) deleteBelow(ctx context.Context, doomed []hit, rank connect.Rank, holdsLease func() bool) error {
	var body []byte
	for _, h := range doomed {
		body = append(appendDeleteOpening(body, h.Index, address{h.ID, h.Routing}), externalVersion...)
		body = append(strconv.AppendInt(body, int64(rank), 10), "}}\n"...)
	}
	req := bulkRequest(body)
	req.holdsLease = holdsLease
	var reply bytes.Buffer
	if err := t.client.do(ctx, req, &reply); err != nil {
		return err
	}
	results, err := parseResults(reply.Bytes(), len(doomed))
	if err != nil {
		return connect.Unknown(fmt.Errorf("parse the reply: %w", err))
	}
	for _, result := range results {
		switch refusal := result.refusal(true); {
		case refusal == nil:
			t.env.Count("truncated_documents", 1)
		case refusal.status != http.StatusConflict && !refusal.indexIsMissing(): // A conflict is with a later record's document.
			return refusal.marked()
		}
	}
	return nil
}
