// Package remote calls the REST API of a running Connect cluster, Lockstep's or Java's.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// requestTimeout is above the 90 seconds after which a worker gives up, and says why.
	requestTimeout    = 100 * time.Second
	rebalancePatience = time.Minute
	maxReplyBytes     = 64 << 20
)

// Access is what a cluster may ask of its callers. The zero value has no login, and trusts what the system does.
type Access struct {
	// Login takes the place of one in the URL.
	Login       *url.Userinfo
	Roots       *x509.CertPool
	Certificate *tls.Certificate
	// LoginHint and TrustHint name the flag or field that helps, when a login is refused or a certificate unknown.
	LoginHint, TrustHint string
}

// Client calls one cluster.
type Client struct {
	base   string
	access Access
	http   *http.Client
	// ifMatch is the version of a config to which a change applies, or "" for any.
	ifMatch string
	// Warn is told of each warning that comes with a reply, unless it is nil.
	Warn func(text string)
}

// NewClient takes a URL, which may have a login in it.
func NewClient(address string, access Access) (*Client, error) {
	// No error quotes the URL. A password with "/", "?" or "#" in it would pass for some other part.
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("the cluster's URL must have the form http[s]://HOST:PORT" + hint("; give a login with ", access.LoginHint))
	}
	if access.Login == nil {
		access.Login = u.User
	}
	u.User = nil
	secure := &tls.Config{RootCAs: access.Roots}
	if access.Certificate != nil {
		secure.Certificates = []tls.Certificate{*access.Certificate}
	}
	return &Client{
		base: strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/connectors"), access: access,
		http: &http.Client{
			Timeout: requestTimeout,
			// Without a pool, no change is lost on a connection that the worker has just closed.
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true},
			// A redirect could take the password along.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func hint(lead, name string) string {
	if name == "" {
		return ""
	}
	return lead + name
}

// URL has no password, so it may be shown.
func (c *Client) URL() string { return c.base }

// Path is the route of a connector in Kafka Connect's API, with rest appended.
func Path(name, rest string) string { return "/connectors/" + url.PathEscape(name) + rest }

// OwnPath is [Path] for the routes that only Lockstep has.
func OwnPath(name, rest string) string { return "/lockstep" + Path(name, rest) }

// Get is [Client.Do] for a read.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	return c.Do(ctx, http.MethodGet, path, nil, reply)
}

// Do sends body as JSON, and decodes the answer into reply. Either may be nil. A status other than 2xx is a [*RefusalError].
// A request that a rebalance keeps the worker from serving is sent again.
func (c *Client) Do(ctx context.Context, method, path string, body, reply any) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := c.send(ctx, method, path, body, reply)
		if err != nil && !isRebalance(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(pollInterval)), backoff.WithMaxElapsedTime(rebalancePatience))
	return err
}

func (c *Client) send(ctx context.Context, method, path string, body, reply any) error {
	req, err := c.request(ctx, method, path, body)
	if err != nil {
		return err
	}
	res, err := c.http.Do(req)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w%s", err, hint("; see ", c.access.TrustHint))
	} else if err != nil {
		return err
	}
	defer res.Body.Close()
	what := method + " " + c.base + path
	answer, err := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1))
	switch {
	case res.StatusCode/100 != 2:
		return c.refusal(what, res.StatusCode, answer)
	case err != nil:
		return fmt.Errorf("%s: %w", what, err)
	case len(answer) > maxReplyBytes:
		return fmt.Errorf("%s: the reply is larger than %d bytes", what, maxReplyBytes)
	case reply != nil && json.Unmarshal(answer, reply) != nil:
		return fmt.Errorf("%s: the reply is not that of Kafka Connect 2.3 or later", what)
	}
	c.passOnWarnings(res.Header)
	return nil
}

func (c *Client) request(ctx context.Context, method, path string, body any) (_ *http.Request, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	if req.Header.Set("Accept", "application/json"); method != http.MethodGet {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.ifMatch != "" {
		req.Header.Set("If-Match", `"`+c.ifMatch+`"`)
	}
	if login := c.access.Login; login != nil {
		password, _ := login.Password()
		req.SetBasicAuth(login.Username(), password)
	}
	return req, nil
}

func (c *Client) passOnWarnings(header http.Header) {
	for _, warning := range header.Values("Warning") {
		quoted, ours := strings.CutPrefix(warning, "299 lockstep ")
		if text, err := strconv.Unquote(quoted); ours && err == nil && c.Warn != nil {
			c.Warn(text)
		}
	}
}
