package opensearch

import (
	"context"
	"fmt"
	"net/http"

	"github.com/lockstep/lockstep/connect"
)

// The filter shrinks a reply to a tenth.
const bulkQuery = "filter_path=errors,items.*.status,items.*.error"

func bulkRequest(body []byte) request {
	return request{method: http.MethodPost, path: "/_bulk", query: bulkQuery, contentType: "application/x-ndjson", body: body}
}

// sendWithin is send in requests of at most limit bytes, if that is positive.
func (c *client) sendWithin(ctx context.Context, b *bulk, limit int) error {
	if limit <= 0 || len(b.body) <= limit {
		return c.send(ctx, b, b.items)
	}
	var runs [][]item
	for rest := b.items; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].end-rest[0].start <= limit {
			n++
		}
		runs, rest = append(runs, rest[:n]), rest[n:]
	}
	return c.sendEach(ctx, b, runs...)
}

// send writes a run of b's items and notes their outcomes. An error is about all of them.
func (c *client) send(ctx context.Context, b *bulk, items []item) error {
	if len(items) == 0 {
		return nil
	}
	req := bulkRequest(b.lines(items))
	req.holdsLease = b.holdsLease
	err := c.do(ctx, req, &b.reply)
	switch {
	case err == nil:
		return b.noteReply(items)
	case c.compresses && answered(err, (*serverError).refusesGzip):
		return fmt.Errorf("the server takes no compressed requests; set connection.compression=false: %w", err)
	case answered(err, (*serverError).needsTypes):
		return fmt.Errorf("the server wants mapping types, and the sink needs Elasticsearch 7 or later: %w", err)
	case !answered(err, (*serverError).blamesSomeItem):
		return err
	case len(items) == 1:
		b.outcomes[items[0].record] = outcome{malformed, err}
		return nil
	default:
		// None was applied, so halving narrows the refusal down.
		return c.sendEach(ctx, b, items[:len(items)/2], items[len(items)/2:])
	}
}

func (c *client) sendEach(ctx context.Context, b *bulk, runs ...[]item) error {
	for _, run := range runs {
		err := c.send(ctx, b, run)
		if err == nil {
			continue
		}
		if !connect.IsPassing(err) {
			return err
		}
		// The other runs may be stored, and without IDs must not be sent again.
		for _, it := range run {
			b.outcomes[it.record] = outcome{handedBack, err}
		}
	}
	return nil
}
