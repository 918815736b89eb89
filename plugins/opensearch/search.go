package opensearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
)

const (
	// pageSize is below the default index.max_result_window of 10,000.
	pageSize = 5000
	// documentPageSize is for pages that have the documents' content.
	documentPageSize = 500
	// spansPerSearch keeps a search below the default limit of 1,024 clauses. A span counts as three.
	spansPerSearch = 200
)

// A reply that has documents must not be filtered: filter_path has OpenSearch round their numbers to doubles.
const (
	wholeReply = "allow_partial_search_results=false"
	stampsOnly = wholeReply + "&filter_path=timed_out,_shards,hits.hits._index,hits.hits._id,hits.hits._routing,hits.hits.sort,hits.hits.matched_queries"
)

// stampSearch is the body of a search for stamps. Offsets come back as sort values,
// since a source may be disabled, and aggregations round them to doubles.
const stampSearch = `{"size":%d,"_source":%t,"track_total_hits":false,"query":{"bool":{"should":[%s]}},"sort":[` +
	`{"` + fieldOffset + `":{"order":%q,"unmapped_type":"long"}},{"` + fieldBatch + `":{"unmapped_type":"long","missing":0}}]}`

// spanQuery has a name, by which a hit says whose it is. Its source cannot be a sort value, since that may be mapped as text.
const spanQuery = `{"bool":{"_name":"%d","filter":[{"term":{"` + fieldSource + `":%q}},{"range":{"` + fieldOffset + `":{"gte":%d,"lt":%d}}}]}}`

var errPartialReply = connect.Retriable(errors.New("not every shard answered in full"))

// span is some offsets of one source.
type span struct {
	source     string
	start, end int64
	// visit is given the copies of one offset at a time, in rising order.
	visit func(copies []storedCopy)
}

// stampScan reads the stamps in one index, alias or data stream.
type stampScan struct {
	client *client
	index  string
	// withContent has the documents themselves come along.
	withContent bool
}

// storedCopy is a stamped document.
type storedCopy struct {
	Index   string `json:"_index"`
	ID      string `json:"_id"`
	Routing string `json:"_routing"`
	// Sort holds the offset and the batch, which is zero if there is none.
	Sort    [2]int64       `json:"sort"`
	Content jsontext.Value `json:"_source"`
	// Spans holds the positions, in the search, of those that it lies in.
	Spans []string `json:"matched_queries"`
}

func (c storedCopy) offset() int64 { return c.Sort[0] }
func (c storedCopy) batch() int64  { return c.Sort[1] }

type shardCounts struct {
	Total      int `json:"total"`
	Successful int `json:"successful"`
	Failed     int `json:"failed"`
}

// searchReply is one page of hits.
type searchReply[Hit any] struct {
	ScrollID string       `json:"_scroll_id"`
	TimedOut bool         `json:"timed_out"`
	Shards   *shardCounts `json:"_shards"`
	Hits     struct {
		Hits  []Hit `json:"hits"`
		Total struct {
			Value int `json:"value"`
		} `json:"total"`
	} `json:"hits"`
}

// fetch accepts only a complete answer, because a partial one would make stored records look missing.
func (r *searchReply[Hit]) fetch(ctx context.Context, c *client, path string, body any) error {
	*r = searchReply[Hit]{}
	if err := c.call(ctx, http.MethodPost, path, body, r); err != nil {
		return err
	}
	if shards := r.Shards; r.TimedOut || shards == nil || shards.Failed > 0 || shards.Successful < shards.Total {
		return errPartialReply
	}
	return nil
}

// search returns the first copies in some spans, in the order "asc" or "desc" of their offsets.
func (s stampScan) search(ctx context.Context, spans []span, order string, size int) ([]storedCopy, error) {
	var queries []byte
	for i, within := range spans {
		if i > 0 {
			queries = append(queries, ',')
		}
		queries = fmt.Appendf(queries, spanQuery, i, within.source, within.start, within.end)
	}
	parameters := stampsOnly
	if s.withContent {
		parameters = wholeReply
	}
	var reply searchReply[storedCopy]
	body := jsontext.Value(fmt.Appendf(nil, stampSearch, size, s.withContent, queries, order))
	if err := reply.fetch(ctx, s.client, "/"+s.index+"/_search?"+parameters, body); err != nil {
		return nil, fmt.Errorf("search %s: %w", s.index, err)
	}
	return reply.Hits.Hits, nil
}

// countOthers counts the documents that have none of some sources, up to a limit.
func (s stampScan) countOthers(ctx context.Context, sources []string, limit int) (int, error) {
	type object = map[string]any
	others := object{"bool": object{"must_not": object{"terms": object{fieldSource: sources}}}}
	var reply searchReply[storedCopy]
	if err := reply.fetch(ctx, s.client, "/"+s.index+"/_search?"+wholeReply, object{"size": 0, "track_total_hits": limit, "query": others}); err != nil {
		return 0, fmt.Errorf("search %s: %w", s.index, err)
	}
	return reply.Hits.Total.Value, nil
}

// visit visits the copies in some spans, which it uses up.
func (s stampScan) visit(ctx context.Context, spans ...span) error {
	return s.visitBy(ctx, slices.DeleteFunc(spans, span.isEmpty), spansPerSearch)
}

func (s span) isEmpty() bool { return s.start >= s.end }

func (s stampScan) visitBy(ctx context.Context, spans []span, perSearch int) error {
	for some := range slices.Chunk(spans, perSearch) {
		if err := s.visitTogether(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// visitTogether pages by offset, which needs neither a scroll nor a point in time.
func (s stampScan) visitTogether(ctx context.Context, spans []span) error {
	size := pageSize
	if s.withContent {
		size = documentPageSize
	}
	for ; len(spans) > 0; spans = slices.DeleteFunc(spans, span.isEmpty) {
		page, err := s.search(ctx, spans, "asc", size)
		if err != nil {
			return err
		}
		next, stuck := int64(math.MaxInt64), false
		if len(page) == size {
			// The next page may have more of the last offset, and starts with it.
			lowest := slices.MinFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) }).start
			first, last := max(page[0].offset(), lowest), page[size-1].offset()
			next, stuck = max(last, first+1), last <= first
		}
		bySpan, told := sortBySpan(page, len(spans))
		if len(spans) > 1 && (stuck || !told) {
			return s.visitBy(ctx, spans, (len(spans)+1)/2)
		}
		for i := range spans {
			spans[i].advance(bySpan[i], next)
		}
	}
	return nil
}

// sortBySpan returns the copies of each span, and whether each copy has told whose it is.
func sortBySpan(page []storedCopy, spans int) (bySpan [][]storedCopy, told bool) {
	if spans == 1 {
		return [][]storedCopy{page}, true
	}
	bySpan = make([][]storedCopy, spans)
	for _, c := range page {
		if len(c.Spans) == 0 {
			return nil, false
		}
		for _, name := range c.Spans {
			i, err := strconv.Atoi(name)
			if err != nil || i < 0 || i >= spans {
				return nil, false
			}
			bySpan[i] = append(bySpan[i], c)
		}
	}
	return bySpan, true
}

// advance visits the copies before an offset, and has the span start there.
func (s *span) advance(copies []storedCopy, next int64) {
	for len(copies) > 0 && copies[0].offset() < next {
		n := 1
		for n < len(copies) && copies[n].offset() == copies[0].offset() {
			n++
		}
		s.visit(copies[:n])
		copies = copies[n:]
	}
	s.start = max(s.start, next)
}
