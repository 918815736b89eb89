package remote

import (
	"bytes"
	"io"
	"net/http"
)

// NewLocal returns a client that calls a worker's own routes, with no network between. The address is only shown.
func NewLocal(address string, routes http.Handler) *Client {
	return &Client{base: address, http: &http.Client{Transport: localTransport{routes}}}
}

type localTransport struct{ routes http.Handler }

func (t localTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := &localReply{header: make(http.Header), status: http.StatusOK}
	t.routes.ServeHTTP(reply, req.Clone(req.Context()))
	return &http.Response{StatusCode: reply.status, Header: reply.header, Body: io.NopCloser(&reply.Buffer)}, nil
}

type localReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *localReply) Header() http.Header { return r.header }

func (r *localReply) WriteHeader(status int) { r.status = status }
