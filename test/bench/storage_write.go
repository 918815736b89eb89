package main

import (
	"context"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/internal/standin/writecounter"
	"github.com/lockstep/lockstep/internal/testbed"
)

// A writeEndpoint takes rows by the Storage Write API, and only counts them.
type writeEndpoint struct {
	server *writecounter.Server
	// published counts the rows that a reader of the table would see.
	published func(*writecounter.Server) int64
}

var (
	openWriteEndpoint = writeEndpointOpener(func(server *writecounter.Server) int64 {
		_, flushed := server.Rows()
		return flushed
	})
	openMergeEndpoint = writeEndpointOpener((*writecounter.Server).Merged)
)

// writeEndpointOpener gives Java a sink that discards.
func writeEndpointOpener(published func(*writecounter.Server) int64) func(context.Context, heat) (destination, error) {
	return func(ctx context.Context, h heat) (destination, error) {
		if h.contender == javaStock || h.contender == javaTuned {
			return newDiscardCount(h.bed)
		}
		server, err := writecounter.Start(ctx)
		return writeEndpoint{server, published}, err
	}
}

func (e writeEndpoint) connector() testbed.Properties {
	return testbed.Properties{
		"connector.class":         "com.wepay.kafka.connect.bigquery.BigQuerySinkConnector",
		"project":                 "bench",
		"defaultDataset":          "bench",
		"keySource":               "NONE",
		"bigQueryEndpoint":        e.server.Endpoint(),
		"bigQueryStorageEndpoint": e.server.StorageEndpoint(),
		"useStorageWriteApi":      "true",
	}
}

func (e writeEndpoint) pollInterval() time.Duration { return 5 * time.Millisecond }

// received counts appended rows. Counting flushed ones would put rows in the second
// half of the run whose cost was paid in the first.
func (e writeEndpoint) received(context.Context) (int, error) {
	appended, _ := e.server.Rows()
	return int(appended), nil
}

// stored waits for the last stages to be published.
func (e writeEndpoint) stored(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	var published int64
	err := testbed.WaitFor(ctx, func() error {
		appended, _ := e.server.Rows()
		if published = e.published(e.server); published < appended {
			return fmt.Errorf("%d of %d rows are published", published, appended)
		}
		return nil
	})
	return int(published), err
}

func (e writeEndpoint) close(context.Context) error { return e.server.Close() }
