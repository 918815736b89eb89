// Package client makes the few calls to Spanner that a sink needs, on the generated
// stubs of cloud.google.com/go/spanner. That module's own client costs every worker
// memory at start, asks a metadata server for its region, and exports metrics.
//
// A temporary error is marked [connect.Retriable] or [connect.Unknown].
package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

const (
	// callTimeout ends a call that hangs, so that the runtime sees the outage.
	callTimeout = time.Minute
	// tidyTimeout limits calls that release what the service would soon release by itself.
	tidyTimeout = 2 * time.Second
)

// A Client is a connection to one database. It is safe for concurrent use.
type Client struct {
	database, role string
	conn           *grpc.ClientConn
	api            spannerpb.SpannerClient

	mu sync.Mutex
	// idle holds the sessions that have no call in progress, nor one that may yet arrive.
	idle []string
}

// New does not contact Spanner. It takes the database's full name, and a role that may be empty.
func New(access *gcp.Access, database, role string) (*Client, error) {
	c := &Client{database: database, role: role}
	var err error
	if c.conn, err = access.Dial(grpc.WithUnaryInterceptor(c.intercept)); err != nil {
		return nil, err
	}
	c.api = spannerpb.NewSpannerClient(c.conn)
	return c, nil
}

// intercept gives each call its time limit, and the headers by which Google routes it.
func (c *Client) intercept(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	field, resource := "database", c.database
	switch request := request.(type) {
	case interface{ GetSession() string }:
		field, resource = "session", request.GetSession()
	case interface{ GetResource() string }:
		field, resource = "resource", request.GetResource()
	case interface{ GetName() string }:
		field, resource = "name", request.GetName()
	}
	return invoke(c.routed(ctx, field, resource), method, request, reply, conn, options...)
}

func (c *Client) routed(ctx context.Context, field, resource string) context.Context {
	return metadata.AppendToOutgoingContext(gcp.Routed(ctx, field, resource),
		"google-cloud-resource-prefix", c.database, "x-goog-spanner-route-to-leader", "true")
}

// withSession lends a session, which runs one transaction at a time.
func (c *Client) withSession(ctx context.Context, use func(session string) error) error {
	session, found := c.takeIdle()
	if !found {
		created, err := c.api.CreateSession(ctx, &spannerpb.CreateSessionRequest{Database: c.database, Session: &spannerpb.Session{CreatorRole: c.role}})
		if err != nil {
			return fmt.Errorf("open a session on %s: %w", c.database, classify(err))
		}
		session = created.GetName()
	}
	err := use(session)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case sessionExpired(err):
		c.idle = nil // The others have been idle for longer.
	case isAborted(err), !connect.IsPassing(err):
		c.idle = append(c.idle, session)
	}
	// Any other is left to expire: a call that arrives late would end its next transaction.
	return err
}

func (c *Client) takeIdle() (session string, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.idle) - 1
	if last < 0 {
		return "", false
	}
	session, c.idle = c.idle[last], c.idle[:last]
	return session, true
}

// Query runs a query with a small result, whose STRING parameters are @p1, @p2 and so on.
func (c *Client) Query(ctx context.Context, sql string, params ...string) (rows []*structpb.ListValue, err error) {
	request := &spannerpb.ExecuteSqlRequest{
		Sql: sql, Params: &structpb.Struct{Fields: map[string]*structpb.Value{}}, ParamTypes: map[string]*spannerpb.Type{},
	}
	for i, param := range params {
		name := fmt.Sprint("p", i+1)
		request.Params.Fields[name], request.ParamTypes[name] = structpb.NewStringValue(param), &spannerpb.Type{Code: spannerpb.TypeCode_STRING}
	}
	err = c.withSession(ctx, func(session string) error {
		request.Session = session
		result, err := c.api.ExecuteSql(ctx, request)
		rows = result.GetRows()
		return classify(err)
	})
	return rows, err
}

// Close must not run concurrently with another call.
func (c *Client) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	var errs []error
	for _, session := range c.idle {
		if _, err := c.api.DeleteSession(ctx, &spannerpb.DeleteSessionRequest{Name: session}); !sessionExpired(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(append(errs, c.conn.Close())...)
}
