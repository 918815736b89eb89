package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

// maxReplyBytes is well above any reply to a request that workers pass on.
const maxReplyBytes = 32 << 20

// ForwardFailure starts the error of a request that another worker has not answered.
const ForwardFailure = "IO Error trying to forward REST request: "

// Elsewhere is the error of a request that another worker has to serve.
type Elsewhere struct { //nolint:errname // It is an address first, which Send takes too.
	URL string
	// gone is closed if that worker is known to have lost the role.
	gone <-chan struct{}
}

func (e *Elsewhere) Error() string { return "the request is for the worker at " + e.URL }

// Request is one to another worker.
type Request struct {
	Method string
	// Target is the escaped path, and the query.
	Target string
	Header http.Header
	Body   []byte
}

// Response is another worker's.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send makes one attempt at a request. If it is worth another, [Node.Persist] sees so from the error.
func (n *Node) Send(ctx context.Context, to *Elsewhere, r Request) (Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A leader that is frozen or cut off would otherwise keep the request until it times out.
	go func() {
		select {
		case <-to.gone:
			cancel(ErrRebalancing)
		case <-ctx.Done():
		}
	}()
	var sent atomic.Bool
	res, err := n.exchange(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}), to.URL, r)
	switch {
	case err == nil && res.saysRebalancing():
		return res, ErrRebalancing
	case err == nil:
		return res, nil
	case errors.Is(context.Cause(ctx), ErrRebalancing):
		return res, ErrRebalancing
	case sent.Load():
		return res, refuse(Failed, ForwardFailure+"%v", err)
	}
	return res, refuse(Unreachable, ForwardFailure+"%v", err)
}

func (n *Node) exchange(ctx context.Context, workerURL string, r Request) (Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, strings.TrimSuffix(workerURL, "/")+r.Target, bytes.NewReader(r.Body))
	if err != nil {
		return Response{}, err
	}
	if r.Header != nil {
		req.Header = r.Header.Clone()
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	res, err := n.Peers.Do(req)
	if err != nil {
		return Response{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, res.Body, maxReplyBytes))
	return Response{res.StatusCode, res.Header, body}, err
}

// saysRebalancing recognizes the errors with which Java turns a request away unserved.
func (r Response) saysRebalancing() bool {
	return (r.Status == http.StatusConflict && bytes.Contains(r.Body, []byte(`"message":"Cannot complete request`))) ||
		(r.Status == http.StatusInternalServerError && bytes.Contains(r.Body, []byte(`"message":"Request cannot be completed because a rebalance`)))
}

type authorizationKey struct{}

// WithAuthorization has the requests made on a user's behalf carry that user's header.
func WithAuthorization(ctx context.Context, value string) context.Context {
	return context.WithValue(ctx, authorizationKey{}, value)
}

// OnBehalf returns the header for such a request.
func OnBehalf(ctx context.Context) http.Header {
	header := make(http.Header)
	if value, _ := ctx.Value(authorizationKey{}).(string); value != "" {
		header.Set("Authorization", value)
	}
	return header
}
