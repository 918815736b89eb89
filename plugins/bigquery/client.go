package bigquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/httptransport"
	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/api/option"
	storage "google.golang.org/api/storage/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/waiting"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

// callTimeout ends a request that hangs, and the retries that the client
// library makes of repeatable ones, so that the runtime sees the outage.
const callTimeout = time.Minute

// clients are a task's connections to Google. None is opened before it is used.
type clients struct {
	// bigquery retries by itself, so it is only for calls that can be repeated.
	// Its project is the one in which jobs run.
	bigquery *bq.Client
	// http adds credentials, and repeats nothing.
	http *http.Client
	// restURL and gcsURL are a scheme and a host.
	restURL, gcsURL string

	// storage repeats nothing. Its calls need [clients.storageHeaders].
	storage     storagepb.BigQueryWriteClient
	connections *connections

	credentials *auth.Credentials
	// quotaProject is empty unless the credentials name one, as a user's must.
	quotaProject string
	transport    *http.Transport
	conn         *grpc.ClientConn
}

func newClients(ctx context.Context, config *config) (_ *clients, err error) {
	c := &clients{
		restURL: cmp.Or(config.restEndpoint, gcp.PublicEndpoint("bigquery")).String(),
		gcsURL:  cmp.Or(config.gcsEndpoint, gcp.PublicEndpoint("storage")).String(),
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: config.concurrency,
			IdleConnTimeout:     90 * time.Second,
		},
	}
	reported := waiting.Transport{Next: c.transport, Repeated: true, LongPoll: awaitsQuery}
	// A redirect would take the credentials along.
	c.http = &http.Client{Transport: reported, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if c.credentials, err = config.credentials.load(&http.Client{Transport: reported, Timeout: callTimeout}); err != nil {
		return nil, fmt.Errorf("load the credentials: %w", err)
	}
	if c.credentials != nil {
		if c.quotaProject, err = c.credentials.QuotaProjectID(ctx); err != nil {
			return nil, fmt.Errorf("find the credentials' quota project: %w", err)
		} else if c.quotaProject != "" {
			c.http.Transport = withQuotaProject{reported, c.quotaProject}
		}
		if err := httptransport.AddAuthorizationMiddleware(c.http, c.credentials); err != nil {
			return nil, err
		}
	}

	project, err := c.jobProject(ctx, config)
	if err != nil {
		return nil, err
	}
	if c.bigquery, err = c.restClient(ctx, project, c.http); err != nil {
		return nil, err
	}
	if c.conn, err = gcp.Dial(cmp.Or(config.storageEndpoint, gcp.PublicEndpoint("bigquerystorage")), gcp.PingAfter(time.Minute)); err != nil {
		return nil, err
	}
	c.storage, c.connections = storagepb.NewBigQueryWriteClient(c.conn), newConnections(c)
	return c, nil
}

// withQuotaProject adds the header that the library's middleware for credentials leaves out.
type withQuotaProject struct {
	next    http.RoundTripper
	project string
}

func (q withQuotaProject) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set(gcp.QuotaProjectHeader, q.project)
	return q.next.RoundTrip(request)
}

// awaitsQuery recognises jobs.query and jobs.getQueryResults, which answer when the query is done.
func awaitsQuery(req *http.Request) bool { return strings.Contains(req.URL.Path, "/queries") }

func (c *clients) restClient(ctx context.Context, project string, through *http.Client) (*bq.Client, error) {
	return bq.NewClient(ctx, project, option.WithHTTPClient(through), option.WithEndpoint(c.restURL+"/bigquery/v2/"))
}

func (c *clients) jobProject(ctx context.Context, config *config) (string, error) {
	if !config.credentials.payWithOwnProject {
		return config.project, nil
	}
	if c.credentials != nil {
		project, err := c.credentials.ProjectID(ctx)
		if err != nil || project != "" {
			return project, connect.Retriable(err)
		}
	}
	return "", errors.New("useCredentialsProjectId is true, but the credentials name no project")
}

// storageHeaders returns the headers for a call about a resource, which the
// request holds in the named field. Google routes the call to its region by them.
//
// The token is fetched here because gRPC would report a token server's outage
// as a refusal.
func (c *clients) storageHeaders(ctx context.Context, field, resource string) (metadata.MD, error) {
	headers := metadata.Pairs(gcp.RoutingHeader(field, resource))
	if c.credentials != nil {
		token, err := c.credentials.Token(ctx)
		if err != nil {
			return nil, classify(fmt.Errorf("get an access token: %w", err))
		}
		headers.Set("authorization", "Bearer "+token.Value)
	}
	if c.quotaProject != "" {
		headers.Set(gcp.QuotaProjectHeader, c.quotaProject)
	}
	return headers, nil
}

// callStorage makes one unary call, with its headers and a time limit.
func (c *clients) callStorage(ctx context.Context, field, resource string, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	headers, err := c.storageHeaders(ctx, field, resource)
	if err != nil {
		return err
	}
	return call(metadata.NewOutgoingContext(ctx, headers))
}

// createBufferedStream returns the new stream's name.
func (c *clients) createBufferedStream(ctx context.Context, id tableID) (name string, err error) {
	err = c.callStorage(ctx, "parent", id.path(), func(ctx context.Context) error {
		created, err := c.storage.CreateWriteStream(ctx, &storagepb.CreateWriteStreamRequest{
			Parent: id.path(), WriteStream: &storagepb.WriteStream{Type: storagepb.WriteStream_BUFFERED},
		})
		name = created.GetName()
		return err
	})
	return name, err
}

func (c *clients) flushRows(ctx context.Context, end streamEnd) error {
	return c.callStorage(ctx, "write_stream", end.Stream, func(ctx context.Context) error {
		_, err := c.storage.FlushRows(ctx, &storagepb.FlushRowsRequest{WriteStream: end.Stream, Offset: wrapperspb.Int64(end.Rows - 1)})
		return err
	})
}

func (c *clients) table(id tableID) *bq.Table {
	return c.bigquery.DatasetInProject(id.Project, id.Dataset).Table(id.Table)
}

func (c *clients) close() error {
	c.transport.CloseIdleConnections()
	return errors.Join(c.conn.Close(), c.bigquery.Close())
}

func (c *clients) cloudStorage(ctx context.Context) (*storage.Service, error) {
	return storage.NewService(ctx, option.WithHTTPClient(c.http), option.WithEndpoint(c.gcsURL+"/storage/v1/"))
}
