package testbed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// OpenSearch is a client of a one-node cluster.
type OpenSearch struct {
	API
}

// A Document is one hit of [OpenSearch.Scan].
type Document struct {
	ID      string          `json:"_id"`
	Version int64           `json:"_version"`
	Source  json.RawMessage `json:"_source"`
}

// Do repeats a request that has had no effect, because a busy node did not get to its change of the cluster's state in time.
func (o *OpenSearch) Do(ctx context.Context, method, path string, body, reply any) error {
	for {
		err := o.API.Do(ctx, method, path, body, reply)
		if refusal, ok := errors.AsType[*StatusError](err); !ok || !strings.Contains(refusal.Body, "process_cluster_event_timeout_exception") {
			return err
		}
	}
}

// Ready returns nil if every primary shard is serving.
func (o *OpenSearch) Ready(ctx context.Context) error {
	return o.Do(ctx, http.MethodGet, "/_cluster/health?wait_for_status=yellow&timeout=10s", nil, nil)
}

// DeleteIndex deletes an index, if it exists.
func (o *OpenSearch) DeleteIndex(ctx context.Context, index string) error {
	return o.Do(ctx, http.MethodDelete, "/"+index+"?ignore_unavailable=true", nil, nil)
}

// Count returns how many documents index holds, the latest writes included.
// A missing index is an error.
func (o *OpenSearch) Count(ctx context.Context, index string) (int, error) {
	if err := o.refresh(ctx, index); err != nil {
		return 0, err
	}
	var reply struct {
		Count int `json:"count"`
	}
	err := o.Do(ctx, http.MethodGet, "/"+index+"/_count", nil, &reply)
	return reply.Count, err
}

// Scan calls visit with every document of index, the latest writes included,
// and stops at its first error.
func (o *OpenSearch) Scan(ctx context.Context, index string, visit func(Document) error) error {
	if err := o.refresh(ctx, index); err != nil {
		return err
	}
	path := "/" + index + "/_search?scroll=2m&allow_partial_search_results=false"
	query := map[string]any{"size": 10_000, "sort": "_doc", "version": true}
	for {
		var page struct {
			ScrollID string `json:"_scroll_id"`
			Hits     struct {
				Hits []Document `json:"hits"`
			} `json:"hits"`
		}
		if err := o.Do(ctx, http.MethodPost, path, query, &page); err != nil {
			return err
		}
		if len(page.Hits.Hits) == 0 {
			// A node has room for 500 open scrolls, which all its users share.
			return o.Do(ctx, http.MethodDelete, "/_search/scroll", map[string]any{"scroll_id": page.ScrollID}, nil)
		}
		for _, document := range page.Hits.Hits {
			if err := visit(document); err != nil {
				return fmt.Errorf("document %s: %w", document.ID, err)
			}
		}
		path, query = "/_search/scroll", map[string]any{"scroll": "2m", "scroll_id": page.ScrollID}
	}
}

// Sources returns the source of every document of index, by its ID.
func (o *OpenSearch) Sources(ctx context.Context, index string) (map[string]string, error) {
	sources := make(map[string]string)
	err := o.Scan(ctx, index, func(document Document) error {
		sources[document.ID] = string(document.Source)
		return nil
	})
	return sources, err
}

func (o *OpenSearch) refresh(ctx context.Context, index string) error {
	return o.Do(ctx, http.MethodPost, "/"+index+"/_refresh", nil, nil)
}
