package vault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

// term is the life of a token or a lease. The zero value has no end.
type term struct {
	// whole is how long it was first granted for. Near its limit, a renewal grants less.
	whole time.Duration
	end   time.Time
}

func newTerm(seconds int32) term {
	whole := time.Duration(seconds) * time.Second
	return term{whole, remote.After(whole)}
}

// due returns when to renew or replace it, which leaves a third of its life for tasks to change over.
func (t term) due() time.Time {
	if t.end.IsZero() {
		return time.Time{}
	}
	return t.end.Add(-t.whole / 3)
}

func (t term) isDue() bool { return !t.end.IsZero() && !time.Now().Before(t.due()) }

func (t *term) extend(seconds int32) { t.end = time.Now().Add(time.Duration(seconds) * time.Second) }

type token struct {
	term
	text string
}

// server is Vault, and the worker's token there. It is for one goroutine at a time.
type server struct {
	address   *url.URL
	namespace string
	security  security
	login     login
	// token is nil until the first request.
	token *token
}

func (s *server) choose(l login) error {
	if s.login = l; l.lacks != "" {
		return errors.New("this method needs " + l.lacks)
	}
	return nil
}

type answer struct {
	Data    json.RawMessage
	Lease   string `json:"lease_id"`
	Seconds int32  `json:"lease_duration"`
	Auth    struct {
		Token   string `json:"client_token"`
		Seconds int32  `json:"lease_duration"`
	}
	Errors []string
}

// refusalError is Vault's own answer, as opposed to an outage.
type refusalError struct {
	error
	status int
}

func statusOf(err error) int {
	refusal, _ := errors.AsType[refusalError](err)
	return refusal.status
}

// send makes a request with a token, which may be empty. Without a body it is a GET.
func (s *server) send(ctx context.Context, token, path string, body map[string]string) (*answer, error) {
	method, payload := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		payload, _ = json.Marshal(body) // Strings always encode.
	}
	req, err := http.NewRequestWithContext(ctx, method, s.address.JoinPath("v1").String()+"/"+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]string{"X-Vault-Token": token, "X-Vault-Namespace": s.namespace, "X-Vault-Request": "true"} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	security, err := s.security.config(s.address.Hostname())
	if err != nil {
		return nil, err
	}
	reply, err := remote.Send(ctx, remote.NewClient(security), req)
	if err != nil {
		return nil, err
	}
	a := new(answer)
	err = json.Unmarshal(reply.Body, a)
	switch reason := strings.Join(strings.Fields(strings.Join(a.Errors, "; ")), " "); {
	case reply.Status == http.StatusBadRequest, reply.Status == http.StatusForbidden:
		return nil, refusalError{reply.Refusal(reason), reply.Status}
	case reply.Status != http.StatusOK:
		return nil, reply.Refusal(reason)
	case err != nil:
		return nil, remote.ErrUnreadable
	}
	return a, nil
}

// call is send with the worker's token. It logs in again if that has been revoked.
func (s *server) call(ctx context.Context, path string, body map[string]string) (*answer, error) {
	a, err := s.send(ctx, s.token.text, path, body)
	if statusOf(err) != http.StatusForbidden || s.login.token != "" {
		return a, err
	}
	// Vault answers alike for a path that is not allowed.
	if _, lookup := s.send(ctx, s.token.text, "auth/token/lookup-self", nil); statusOf(lookup) != http.StatusForbidden {
		return nil, err
	}
	if err := s.logIn(ctx); err != nil {
		return nil, err
	}
	return s.send(ctx, s.token.text, path, body)
}

// keepToken sees to it that there is a token, and that it is not due.
func (s *server) keepToken(ctx context.Context) error {
	switch {
	case s.token == nil:
		return s.logIn(ctx)
	case !s.token.isDue():
		return nil
	}
	renewal, err := s.renewToken(ctx, s.token.text)
	if err != nil {
		return err
	}
	if renewal > 0 {
		s.token.extend(renewal)
	}
	switch {
	case !s.token.isDue():
	case s.login.token != "":
		s.token.term = term{} // There is no other, so it serves for as long as it lasts.
	default:
		return s.logIn(ctx)
	}
	return nil
}

// renewToken returns the seconds that a token has from now on, or 0 if it cannot be renewed.
func (s *server) renewToken(ctx context.Context, token string) (int32, error) {
	a, err := s.send(ctx, token, "auth/token/renew-self", map[string]string{})
	switch {
	case statusOf(err) != 0:
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("renew the token: %w", err)
	}
	return a.Auth.Seconds, nil
}

func (s *server) logIn(ctx context.Context) error {
	if given := s.login.token; given != "" {
		seconds, err := s.renewToken(ctx, given)
		if err == nil {
			s.token = &token{newTerm(seconds), given}
		}
		return err
	}
	body, err := s.login.body()
	if err != nil {
		return fmt.Errorf("log in: %w", err)
	}
	a, err := s.send(ctx, "", s.login.path, body)
	if err != nil {
		return fmt.Errorf("log in at %s: %v", s.login.path, err) //nolint:errorlint // It must not pass for the refusal of a request.
	}
	s.token = &token{newTerm(a.Auth.Seconds), a.Auth.Token}
	return nil
}
