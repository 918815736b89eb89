package opensearch

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const scrollLife = "5m"

// hit is a stored document, as a search or a get returns it.
type hit struct {
	Index   string         `json:"_index"`
	ID      string         `json:"_id"`
	Routing string         `json:"_routing"`
	Version int64          `json:"_version"`
	Content jsontext.Value `json:"_source"`
	Sort    jsontext.Value `json:"sort"`
}

type documentSearch struct {
	Size    int            `json:"size"`
	Version bool           `json:"version"`
	Content bool           `json:"_source"`
	Sort    jsontext.Value `json:"sort"`
	After   jsontext.Value `json:"search_after,omitzero"`
}

type scrollRequest struct {
	ID   string `json:"scroll_id"`
	Life string `json:"scroll,omitempty"`
}

// scroll visits the documents of an index as they are at one moment.
func (c *client) scroll(ctx context.Context, index string, visit func([]hit) error) error {
	return c.scrollThrough(ctx, index, documentSearch{Size: documentPageSize, Content: true}, visit)
}

// scrollVersions is scroll without the documents' content.
func (c *client) scrollVersions(ctx context.Context, index string, visit func([]hit) error) error {
	return c.scrollThrough(ctx, index, documentSearch{Size: pageSize}, visit)
}

func (c *client) scrollThrough(ctx context.Context, index string, first documentSearch, visit func([]hit) error) error {
	var page searchReply[hit]
	var id string
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if id != "" {
			_ = c.call(ctx, http.MethodDelete, "/_search/scroll", scrollRequest{ID: id}, nil) // It would soon expire anyway.
		}
	}()
	first.Version, first.Sort = true, jsontext.Value(`["_doc"]`)
	err := page.fetch(ctx, c, "/"+index+"/_search?scroll="+scrollLife+"&"+wholeReply, first)
	for err == nil {
		if id = page.ScrollID; len(page.Hits.Hits) == 0 {
			break
		}
		if err = visit(page.Hits.Hits); err == nil {
			err = page.fetch(ctx, c, "/_search/scroll", scrollRequest{id, scrollLife})
		}
	}
	return err
}

// pageByID is for Serverless, which has no scroll. On a cluster, that order would take heap for every ID.
func (c *client) pageByID(ctx context.Context, index string, visit func([]hit) error) error {
	// An index that has never had a document lacks even these fields.
	const order = `[{"_id":{"unmapped_type":"keyword"}},{"_index":{"unmapped_type":"keyword"}}]`
	search := documentSearch{Size: documentPageSize, Version: true, Content: true, Sort: jsontext.Value(order)}
	for {
		var page searchReply[hit]
		if err := page.fetch(ctx, c, "/"+index+"/_search?"+wholeReply, search); err != nil || len(page.Hits.Hits) == 0 {
			return err
		}
		if err := visit(page.Hits.Hits); err != nil {
			return err
		}
		search.After = page.Hits.Hits[len(page.Hits.Hits)-1].Sort
	}
}
