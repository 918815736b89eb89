// Package writecounter is a BigQuery endpoint that accepts rows on default and buffered
// Storage Write streams and only counts them. Anything that stores rows is
// slower than the worker that feeds it, and so hides that worker's speed.
package writecounter

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc"
)

const (
	maxAppendBytes = 20_000_000
	// A fixed window spares the client the pings that would size one.
	flowControlBytes = 16 << 20
)

// A Server keeps tables' definitions and jobs' IDs over REST, and streams' lengths over gRPC.
type Server struct {
	streams  *streams
	jobs     *jobs
	rest     *httptest.Server
	grpc     *grpc.Server
	grpcAddr net.Addr
	served   chan error
}

// Start serves on free loopback ports until [Server.Close].
func Start(ctx context.Context) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	tables := new(tables)
	streams := &streams{tables: tables, byName: map[string]*stream{}}
	jobs := &jobs{streams: streams}
	routes := http.NewServeMux()
	tables.register(routes)
	jobs.register(routes)
	s := &Server{
		streams: streams,
		jobs:    jobs,
		rest:    httptest.NewServer(routes),
		grpc: grpc.NewServer(grpc.MaxRecvMsgSize(maxAppendBytes),
			grpc.StaticStreamWindowSize(flowControlBytes), grpc.StaticConnWindowSize(flowControlBytes)),
		grpcAddr: listener.Addr(),
		served:   make(chan error, 1),
	}
	storagepb.RegisterBigQueryWriteServer(s.grpc, s.streams)
	go func() { s.served <- s.grpc.Serve(listener) }()
	return s, nil
}

// Endpoint is the URL of the REST API.
func (s *Server) Endpoint() string { return s.rest.URL }

// StorageEndpoint is the URL of the Storage Write API.
func (s *Server) StorageEndpoint() string { return "http://" + s.grpcAddr.String() }

// Rows returns how many rows have been appended, and how many of those are visible:
// flushed, or on a default stream.
func (s *Server) Rows() (appended, flushed int64) { return s.streams.rows() }

// Merged returns how many rows had been appended when the last MERGE came.
func (s *Server) Merged() int64 { return s.jobs.merged.Load() }

// Close ends every connection.
func (s *Server) Close() error {
	s.rest.Close()
	s.grpc.Stop()
	if err := <-s.served; !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
