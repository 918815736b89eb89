package opensearch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/opensearch-project/opensearch-go/v4/opensearchtransport"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/waiting"
)

// client sends each request once. Whether to send it again is the runtime's decision.
type client struct {
	transport *opensearchtransport.Client
	timeout   *adaptiveTimeout
	// signer is nil unless requests are signed.
	signer     *signer
	compresses bool
	// apiKey is the value of the header Authorization, if there is a key.
	apiKey string
}

func newClient(ctx context.Context, c *connectionConfig, connections int, readTimeout time.Duration) (_ *client, err error) {
	result := &client{timeout: newAdaptiveTimeout(readTimeout), compresses: c.compresses, apiKey: c.apiKeyHeader()}
	wire := &http.Transport{
		DialContext:            dialer(c.connectTimeout),
		Proxy:                  http.ProxyURL(c.proxy.url()),
		OnProxyConnectResponse: checkTunnel,
		MaxIdleConnsPerHost:    connections,
		IdleConnTimeout:        max(c.idleTimeout, 0),
		DisableCompression:     true,
	}
	c.tls.secure(wire)
	var roundTripper http.RoundTripper = waiting.Transport{Next: wire}
	if c.aws.signs() {
		if result.signer, err = newSigner(ctx, &c.aws, wire); err != nil {
			return nil, err
		}
		roundTripper = result.signer
	}
	result.transport, err = opensearchtransport.New(opensearchtransport.Config{
		URLs:     c.urls,
		Username: c.username,
		Password: c.password.Reveal(),
		// This also keeps the library from copying every body.
		DisableRetry: true,
		// A user who may only write has no right to the routes that these poll.
		NodeStatsInterval: -1,
		HealthCheck:       opensearchtransport.NoOpHealthCheck,
		Transport:         roundTripper,
	})
	if err != nil {
		return nil, fmt.Errorf("make the client: %w", err)
	}
	return result, nil
}

// checkTunnel keeps a proxy's refusal from being taken for an outage.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
	if reply.StatusCode == http.StatusProxyAuthRequired || reply.StatusCode == http.StatusForbidden {
		return lastingError{fmt.Errorf("proxy.host answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))}
	}
	return nil
}

// lastingError is a failure to send a request that waiting will not cure.
type lastingError struct{ error }

func (c *client) close() error { return c.transport.Close() }

type request struct {
	method string
	// path is not escaped yet.
	path, query string
	contentType string
	body        []byte
	// holdsLease, if set, must be true until the last of the body is sent.
	holdsLease func() bool
}

// do puts the body of the reply into reply, and has finished with req.body when
// it returns. A status other than 2xx gives a [*serverError]. Errors that may
// pass are marked [connect.Retriable] or [connect.Unknown].
func (c *client) do(ctx context.Context, req request, reply *bytes.Buffer) error {
	if c.compresses && len(req.body) > 0 {
		packer := packers.Get().(*packer)
		defer packers.Put(packer)
		req.body = packer.pack(req.body)
	}
	err := c.attempt(ctx, req, reply)
	if c.signer == nil || !answered(err, (*serverError).forbidsRequest) {
		return err
	}
	// Credentials may be withdrawn early, and a signature goes stale in a frozen process.
	c.signer.credentials.Invalidate()
	if err = c.attempt(ctx, req, reply); answered(err, (*serverError).forbidsRequest) {
		return fmt.Errorf("check the AWS credentials, aws.region, aws.service.signing.name and the access policy: %w", err)
	}
	return err
}

func (c *client) attempt(ctx context.Context, req request, reply *bytes.Buffer) error {
	limit := c.timeout.current()
	timedCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	body := &lentBody{rest: req.body, holdsLease: req.holdsLease}
	start := time.Now()
	status, err := c.exchange(timedCtx, req, body, reply)
	sent := body.reclaim()
	if err != nil {
		if timedCtx.Err() != nil && ctx.Err() == nil {
			c.timeout.expired(limit)
			err = fmt.Errorf("no reply within %v (read.timeout.ms; the next wait is longer): %w", limit, err)
		}
		return markTransportError(err, sent)
	}
	c.timeout.answered(time.Since(start))
	if status/100 != 2 {
		return parseServerError(status, reply.Bytes()).marked()
	}
	return nil
}

func (c *client) exchange(ctx context.Context, req request, body *lentBody, reply *bytes.Buffer) (status int, err error) {
	// The transport chooses the node and completes the URL.
	target := url.URL{Path: req.path, RawQuery: req.query}
	httpReq, err := http.NewRequestWithContext(ctx, req.method, target.String(), nil)
	if err != nil {
		return 0, err
	}
	if len(req.body) > 0 {
		httpReq.Body, httpReq.ContentLength = io.NopCloser(body), int64(len(req.body))
		httpReq.Header.Set("Content-Type", req.contentType)
		if c.compresses {
			httpReq.Header.Set("Content-Encoding", "gzip")
		}
	}
	if c.apiKey != "" {
		httpReq.Header.Set("Authorization", c.apiKey)
	}
	if c.signer != nil {
		setPayloadHash(httpReq, req.body)
	}
	resp, err := c.transport.Stream(httpReq)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	reply.Reset()
	if _, err := reply.ReadFrom(resp.Body); err != nil {
		return 0, fmt.Errorf("read the reply: %w", err)
	}
	return resp.StatusCode, nil
}

func markTransportError(err error, sent bool) error {
	_, lasting := errors.AsType[lastingError](err)
	switch {
	case lasting || tlsIsMisconfigured(err):
		return err
	case sent:
		return connect.Unknown(err)
	default:
		return connect.Retriable(err)
	}
}

// call sends body and decodes the reply into result. Either may be nil. The path may end in a query.
func (c *client) call(ctx context.Context, method, path string, body, result any) (err error) {
	req := request{method: method, contentType: "application/json"}
	req.path, req.query, _ = strings.Cut(path, "?")
	if body != nil {
		if req.body, err = marshal(body); err != nil {
			return err
		}
	}
	var reply bytes.Buffer
	if err := c.do(ctx, req, &reply); err != nil || result == nil {
		return err
	}
	if err := unmarshal(reply.Bytes(), result); err != nil {
		return connect.Retriable(fmt.Errorf("parse the reply: %w", err))
	}
	return nil
}
