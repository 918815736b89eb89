// Package remote has what the providers share that ask a service over HTTP.
package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// Kubernetes' objects are the largest, at 1 MiB before they are encoded.
	maxReplyBytes = 8 << 20
	// Three tries fit in the time that the worker gives a provider.
	tries      = 3
	tryTimeout = 9 * time.Second
	firstPause = 200 * time.Millisecond
)

// NewClient returns a client that follows no redirect, and keeps no connection, since requests are minutes apart.
func NewClient(security *tls.Config) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: security},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       tryTimeout,
	}
}

// Reply is a service's answer. Its body may hold secrets.
type Reply struct {
	Status int
	Body   []byte
}

// Refusal returns the error for a reply that is no success, with the service's own reason if it gave one.
func (r Reply) Refusal(reason string) error {
	if reason == "" {
		reason = http.StatusText(r.Status)
	}
	return fmt.Errorf("status %d: %.500s", r.Status, reason)
}

var errBusy = errors.New("the service is busy")

// Send returns the reply to a request, whatever its status. It tries again if there is none, or the service is busy.
func Send(ctx context.Context, client *http.Client, req *http.Request) (Reply, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = firstPause
	var last Reply
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		last, err = sendOnce(client, req.Clone(ctx))
		if err == nil && (last.Status == http.StatusTooManyRequests || last.Status >= http.StatusInternalServerError) {
			err = errBusy
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(tries))
	if errors.Is(err, errBusy) {
		err = nil
	}
	return last, err
}

func sendOnce(client *http.Client, req *http.Request) (_ Reply, err error) {
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return Reply{}, err
		}
	}
	res, err := client.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		return Reply{}, backoff.Permanent(fmt.Errorf("the reply is larger than %d bytes", maxReplyBytes))
	}
	return Reply{res.StatusCode, body}, err
}

// ErrUnreadable stands in for a parser's error, which might quote a secret.
var ErrUnreadable = errors.New("the reply does not have the expected form")

// ParseURL returns a service's address. Its error does not quote the text, which may have a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, errors.New("it must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	return u, nil
}
