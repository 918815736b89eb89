package main

import (
	"context"

	"github.com/lockstep/lockstep/internal/testbed"
)

// confluentsClass turns the OpenSearch sink into that for Elasticsearch. The other keys that the benchmark sets are the same.
var confluentsClass = testbed.Properties{"connector.class": "io.confluent.connect.elasticsearch.ElasticsearchSinkConnector"}

// An elasticsearchIndex is on a node that takes only TLS and known users.
type elasticsearchIndex struct {
	openSearchIndex
	login testbed.Properties
}

func openElasticsearchIndex(ctx context.Context, h heat) (destination, error) {
	node, err := h.bed.Elasticsearch(ctx)
	if err != nil {
		return nil, err
	}
	return elasticsearchIndex{openSearchIndex{node.OpenSearch, h.input}, node.Login}, nil
}

func (i elasticsearchIndex) connector() testbed.Properties {
	return i.openSearchIndex.connector().With(confluentsClass).With(i.login)
}
