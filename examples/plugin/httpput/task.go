package httpput

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/lockstep/lockstep/connect"
)

const concurrency = 8

type task struct {
	*connector
	client *http.Client
}

func newTask(c *connector) *task {
	return &task{c, &http.Client{
		Timeout:   c.timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: concurrency},
		// Go would follow most redirects with a GET, whose 200 would pass for a stored record.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Batching lets batches overtake each other, since no two records share a URL.
func (*task) Batching() connect.Batching {
	return connect.Batching{MaxRecords: 100, Concurrency: concurrency}
}

func (t *task) Write(ctx context.Context, batch *connect.Batch) error {
	var refused connect.RecordErrors
	for i := range batch.Records {
		record := &batch.Records[i]
		document, err := encode(ctx, &record.Value)
		if err != nil {
			refused = append(refused, connect.RecordError{Index: i, Err: err})
			continue
		}
		if err := t.put(ctx, record.Origin, document); errors.Is(err, errRefused) {
			refused = append(refused, connect.RecordError{Index: i, Err: err})
		} else if err != nil {
			return fmt.Errorf("store %v: %w", record.Origin, err)
		}
	}
	return refused.OrNil()
}

// encode returns bytes of its own: the batch's go back to the runtime when Write
// returns, and net/http may read a body for longer.
func encode(ctx context.Context, data *connect.Data) ([]byte, error) {
	if document, ok := data.PlainJSON(); ok {
		return bytes.Clone(document), nil
	}
	schema, value, err := data.Decode(ctx)
	if err != nil {
		return nil, err
	}
	return connect.AppendJSON(nil, schema, value, connect.JSONFormat{})
}

var errRefused = errors.New("the server refuses the document")

func (t *task) put(ctx context.Context, origin connect.Origin, document []byte) error {
	// The topic's ID keeps a topic that is created anew from overwriting the old one's records.
	name := fmt.Sprintf("%x-%d-%d", origin.TopicID, origin.Partition, origin.Offset)
	status, err := t.send(ctx, http.MethodPut, t.base.JoinPath(origin.Source(), name), document)
	if err != nil {
		return err
	}
	return outcome(status)
}

// head stores nothing. The base URL need not be a document, so most answers will do.
func (t *task) head(ctx context.Context) error {
	defer t.client.CloseIdleConnections()
	status, err := t.send(ctx, http.MethodHead, t.base, nil)
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("status %d; check http.token", status)
	}
	return err
}

func (t *task) send(ctx context.Context, method string, to *url.URL, document []byte) (status int, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(document))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token := t.token.Reveal(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := t.client.Do(request)
	if err != nil {
		return 0, connect.Unknown(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096) // Only so that the connection can be used again.
	return response.StatusCode, nil
}

func outcome(status int) error {
	if status/100 == 2 {
		return nil
	}
	err := fmt.Errorf("status %d", status)
	switch {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", errRefused, err)
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return connect.Retriable(err)
	case status >= http.StatusInternalServerError:
		return connect.Unknown(err)
	}
	// A wrong token or URL is no record's fault, and must not send them all to the dead letters.
	return err
}

func (t *task) Close(context.Context) error {
	t.client.CloseIdleConnections()
	return nil
}
