// Package jsonapi calls servers that speak JSON over HTTP, for the tests and the demonstrations.
package jsonapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// An API is a server that speaks JSON over HTTP.
type API struct {
	URL string
	// Transport is nil for the default one.
	Transport http.RoundTripper
}

// A StatusError is a reply whose status is not 2xx.
type StatusError struct {
	Request string
	Status  int
	Body    string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s: status %d: %s", e.Request, e.Status, e.Body)
}

// Do sends body and decodes the answer into reply; either may be nil.
// A *[]byte gets the answer as it is. A status other than 2xx is a [*StatusError].
func (a API) Do(ctx context.Context, method, path string, body, reply any) error {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.URL+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // A pooled connection would fail the first request after a restart.
	response, err := (&http.Client{Transport: a.Transport}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		return &StatusError{Request: method + " " + path, Status: response.StatusCode, Body: string(answer)}
	}
	if raw, ok := reply.(*[]byte); ok {
		*raw = answer
	} else if err == nil && reply != nil {
		err = json.Unmarshal(answer, reply)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}
