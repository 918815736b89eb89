package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

// handler serves a request on this worker, or returns a [cluster.Elsewhere].
type handler func(*http.Request) (reply, error)

// dispatch has a request served by the worker whose job it is, and waits out a
// rebalance. The handler may be called several times.
func (a *api) dispatch(r *http.Request, handle handler) (result reply, err error) {
	r = r.WithContext(cluster.WithAuthorization(r.Context(), r.Header.Get("Authorization")))
	body := &replayedBody{source: r.Body}
	r.Body = body
	err = a.node.Persist(r.Context(), func() error {
		body.reader = nil
		result, err = handle(r)
		if to, ok := errors.AsType[*cluster.Elsewhere](err); ok {
			result, err = a.forward(r, to, body, result.onward)
		}
		return err
	})
	return result, err
}

// onward is what a request with a config needs in order to be passed on. A Java leader knows no [hidden], and masks nothing.
type onward struct {
	// body takes the place of the client's, unless it is nil.
	body any
	// config is the one that the leader will judge, and may quote.
	config map[string]string
}

// forward passes a request on as Java does: first with forward=true, then with
// forward=false, and no further. Two hops reach the leader and then a task's owner.
func (a *api) forward(r *http.Request, to *cluster.Elsewhere, body *replayedBody, on onward) (reply, error) {
	query := r.URL.Query()
	if query.Has("forward") && !flag(r, "forward") {
		return reply{}, cluster.ErrRebalancing
	}
	query.Set("forward", strconv.FormatBool(!query.Has("forward")))
	body.reader = nil
	// As text, since Java reads no byte order mark.
	text, err := readText(body)
	if err == nil && on.body != nil {
		var replaced bytes.Buffer
		err = writeJSON(&replaced, on.body)
		text = replaced.Bytes()
	}
	if err != nil {
		return reply{}, err
	}
	header := cluster.OnBehalf(r.Context())
	header[ifMatch] = r.Header[ifMatch]
	res, err := a.node.Send(r.Context(), to, cluster.Request{
		Method: r.Method, Target: r.URL.EscapedPath() + "?" + query.Encode(), Header: header, Body: text,
	})
	if err != nil {
		return reply{}, err
	}

	result := reply{status: res.Status, header: http.Header{"Warning": res.Header["Warning"]}, raw: res.Body}
	if contentType := res.Header.Get("Content-Type"); contentType != "" {
		result.header.Set("Content-Type", contentType)
	}
	result.body = a.withoutPasswords(res, nameParam(r), on.config)
	if location, err := url.Parse(res.Header.Get("Location")); err == nil && location.Path != "" {
		result.location = origin(r) + location.EscapedPath()
	}
	if res.Status < http.StatusBadRequest {
		// So that the client's next read, here, shows its write. That is done whatever becomes of this.
		_ = a.node.CatchUp(r.Context())
	}
	return result, nil
}

// withoutPasswords returns the body for another worker's reply about a connector, or nil if that can go as it is.
// A nil config stands for the stored one.
func (a *api) withoutPasswords(res cluster.Response, name string, config map[string]string) any {
	if config == nil {
		stored, _ := a.node.Connector(name) // One that is unknown has no passwords.
		config = stored.Config
	}
	passwords := a.node.Catalog.Passwords(config)
	var (
		refusal httpError
		info    connectorInfo
		status  connectorStatus
	)
	switch {
	case json.Unmarshal(res.Body, &refusal) == nil && refusal.Code != 0:
		refusal.Message = passwords.Conceal(refusal.Message)
		return refusal
	case a.node.Defaults.MaskPasswords && json.Unmarshal(res.Body, &info) == nil && info.Config != nil:
		info.Config = a.shown(info.Config)
		return info
	case json.Unmarshal(res.Body, &status) == nil && status.Connector.State != "":
		status.Connector.Trace = passwords.Conceal(status.Connector.Trace)
		for i := range status.Tasks {
			status.Tasks[i].Trace = passwords.Conceal(status.Tasks[i].Trace)
		}
		return status
	}
	return nil
}

func origin(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// replayedBody is a request's body that can be read again, once reader is set to nil.
type replayedBody struct {
	source io.ReadCloser
	// content and err are what reading the source gave, if loaded is set.
	loaded  bool
	content []byte
	err     error

	reader *bytes.Reader
}

func (b *replayedBody) Read(p []byte) (int, error) {
	if !b.loaded {
		b.content, b.err = io.ReadAll(b.source)
		b.loaded = true
	}
	if b.err != nil {
		return 0, b.err
	}
	if b.reader == nil {
		b.reader = bytes.NewReader(b.content)
	}
	return b.reader.Read(p)
}

func (b *replayedBody) Close() error { return b.source.Close() }

// PeerClient returns the client for requests to other workers. Over https it
// trusts what the listeners trust, and shows their certificate. Contexts set its time limits.
func PeerClient(s *settings.REST) *http.Client {
	dialer := &net.Dialer{Timeout: headerTimeout}
	return &http.Client{
		Transport: &http.Transport{
			DialContext: dialer.DialContext,
			DialTLSContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, 2*headerTimeout)
				defer cancel()
				conn, err := dialer.DialContext(ctx, network, addr)
				if err != nil {
					return nil, err
				}
				return s.TLS.Handshake(ctx, conn, addr)
			},
			// Under Jetty's 30 seconds, so that a request never meets a connection as a Java worker closes it.
			IdleConnTimeout: 20 * time.Second,
		},
		// A request carries its user's password, which is for no one but a worker.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
