// Package gcp is what the connectors for Google Cloud share: endpoints,
// credentials, and gRPC connections that do nothing of their own accord.
//
// Google's own constructors look for a metadata server, export metrics and repeat
// calls. Here only [WorkerCredentials] may ask a metadata server, and nothing else
// is sent but the caller's calls and the requests for their tokens.
package gcp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

// UserAgent names the worker to Google.
const UserAgent = "lockstep"

// QuotaProjectHeader names the project whose quota a call uses.
const QuotaProjectHeader = "x-goog-user-project"

// RoutingHeader returns the header by which Google routes a call to the region of a resource, which the request holds in the named field.
func RoutingHeader(field, resource string) (name, value string) {
	return "x-goog-request-params", field + "=" + url.QueryEscape(resource)
}

// Routed adds a [RoutingHeader] to the calls that are made with the context.
func Routed(ctx context.Context, field, resource string) context.Context {
	name, value := RoutingHeader(field, resource)
	return metadata.AppendToOutgoingContext(ctx, name, value)
}

// PublicEndpoint returns the address of a service such as "spanner".
func PublicEndpoint(service string) *url.URL {
	return &url.URL{Scheme: "https", Host: service + ".googleapis.com"}
}

// ParseEndpoint reads scheme://host[:port].
func ParseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") ||
		!strings.EqualFold(strings.TrimSuffix(text, "/"), u.Scheme+"://"+u.Host) {
		return nil, errors.New("it must have the form http[s]://host[:port]")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

// IsGoogles reports whether the worker's own credentials may go to an endpoint.
// Whoever writes a config must not be able to collect their access token.
func IsGoogles(endpoint *url.URL) bool {
	return endpoint.Scheme == "https" && strings.HasSuffix(endpoint.Hostname(), ".googleapis.com")
}

// PingAfter has a connection tested when calls on it have heard nothing for a while. One that a network has dropped in
// silence would otherwise take call after call until TCP gives up. A service hangs up on more pings than its own clients send.
func PingAfter(silence time.Duration) grpc.DialOption {
	return grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: silence})
}

// Dial returns a connection that is opened on first use, and repeats no call. It pings after two minutes, as Spanner's clients do.
func Dial(endpoint *url.URL, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	security, port := credentials.NewTLS(nil), "443"
	if endpoint.Scheme == "http" {
		security, port = insecure.NewCredentials(), "80"
	}
	// The runtime paces retries, so gRPC must not add minutes of its own.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, 5*time.Second
	address := net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), port))
	return grpc.NewClient("dns:///"+address, append([]grpc.DialOption{
		grpc.WithChainUnaryInterceptor(reporter(address).unary),
		grpc.WithChainStreamInterceptor(reporter(address).stream),
		grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		PingAfter(2 * time.Minute),
		grpc.WithUserAgent(UserAgent),
		grpc.WithDisableRetry(),
		grpc.WithDisableServiceConfig(),
		grpc.WithWriteBufferSize(256 << 10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64 << 20)), // Each row of a request may have an error.
	}, options...)...)
}
