package testbed

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/lockstep/lockstep/internal/standin/serverless"
)

// Forwarder returns a handler that passes each request on to the node.
func (o *OpenSearch) Forwarder(t *testing.T) http.Handler {
	t.Helper()
	upstream, err := url.Parse(o.URL)
	Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = o.Transport
	return proxy
}

// StartBreakingProxy resets the connections of the first two bulks, and counts all.
func (o *OpenSearch) StartBreakingProxy(t *testing.T) (proxyURL string, bulks *atomic.Int64) {
	t.Helper()
	forward, count := o.Forwarder(t), new(atomic.Int64)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/_bulk" {
			switch count.Add(1) {
			case 1: // in the middle of the request
				_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
				panic(http.ErrAbortHandler)
			case 2: // after it has been applied
				forward.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, count
}

// StartFaultyProxy puts the stand-in's faults alone before the node, and returns the keys that point a sink at it.
func (o *OpenSearch) StartFaultyProxy(t *testing.T, intercept serverless.Interceptor) Properties {
	endpoint := httptest.NewServer(serverless.New(serverless.Config{Backend: o.URL, Transport: o.Transport, Cluster: true, Intercept: intercept}))
	t.Cleanup(endpoint.Close)
	return Properties{"connection.url": endpoint.URL}
}

// StartCollection puts the Serverless stand-in before the node, and returns the keys that point a sink at it.
func (o *OpenSearch) StartCollection(t *testing.T, config serverless.Config) Properties {
	const keyID, secret = "AKIATEST", "test-secret"
	config.Backend, config.Region = o.URL, "eu-west-1"
	config.Keys = map[string]serverless.Key{keyID: {Secret: secret}}
	endpoint := httptest.NewServer(serverless.New(config))
	t.Cleanup(endpoint.Close)
	return Properties{
		"connection.url": endpoint.URL, "aws.service.signing.name": "aoss", "aws.region": config.Region,
		"aws.access_key_id": keyID, "aws.secret_access_key": secret,
	}
}
