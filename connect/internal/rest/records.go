package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/preview"
)

const (
	maxRecords         = 100
	defaultPreviewed   = 5
	defaultDeadLetters = 20
	// maxPeeks is how many requests may hold records at once. Their memory is outside record.buffer.bytes.
	maxPeeks = 4
)

var errLimit = badRequest("limit must be a whole number from 1 to %d", maxRecords)

// routeRecords adds the routes that show records.
func (a *api) routeRecords(r chi.Router) {
	turns := make(chan struct{}, maxPeeks)
	inTurn := func(handle handler) handler {
		return func(r *http.Request) (reply, error) {
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
				return handle(r)
			case <-r.Context().Done():
				return reply{}, fmt.Errorf("wait for other previews: %w", r.Context().Err())
			}
		}
	}
	r.Post("/lockstep/preview", a.serve(func(r *http.Request) (reply, error) {
		// Before its turn, so that a slow client holds up nobody.
		request, err := readPreviewRequest(r)
		if err != nil {
			return reply{}, err
		}
		return inTurn(a.preview(request))(r)
	}))
	r.Get("/lockstep/connectors/{name}/dead-letters", a.serve(inTurn(a.getDeadLetters)))
}

func (a *api) getDeadLetters(r *http.Request) (_ reply, err error) {
	limit := defaultDeadLetters
	if query := r.URL.Query(); query.Has("limit") {
		if limit, err = parseLimit(query.Get("limit")); err != nil {
			return reply{}, err
		}
	}
	topic, records, err := a.node.DeadLetters(r.Context(), nameParam(r), limit)
	return reply{status: http.StatusOK, body: struct {
		Topic   string              `json:"topic,omitempty"`
		Records []preview.RawRecord `json:"records"`
	}{topic, records}}, err
}

func parseLimit(text string) (int, error) {
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxRecords {
		return 0, errLimit
	}
	return limit, nil
}

func (a *api) preview(request cluster.PreviewRequest) handler {
	return func(r *http.Request) (reply, error) {
		traces, warnings, err := a.node.Preview(r.Context(), request)
		return reply{status: http.StatusOK, body: struct {
			Warnings []string        `json:"warnings"`
			Records  []preview.Trace `json:"records"`
		}{warnings, traces}}, err
	}
}

func readPreviewRequest(r *http.Request) (cluster.PreviewRequest, error) {
	request := cluster.PreviewRequest{Limit: defaultPreviewed}
	body, err := readBody(r)
	if err != nil {
		return request, err
	}
	members, err := parseObject(body, requestBody)
	switch {
	case err != nil:
		return request, err
	case members["config"] == nil:
		return request, badRequest(`The request body must have the form {"config": {...}}`)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if name != "config" && name != "limit" && name != "records" {
			return request, badRequest("The request body has the unknown member %.100q. It may have config, limit and records", name)
		}
	}
	if request.Config, err = parseConfig(members["config"], "The config"); err != nil {
		return request, err
	}
	if limit := members["limit"]; limit != nil {
		if request.Limit, err = parseLimit(string(limit)); err != nil {
			return request, err
		}
	}
	if records := members["records"]; records != nil {
		request.Records, err = parseRecords(records)
	}
	return request, err
}

func parseRecords(text json.RawMessage) ([]kafka.Message, error) {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil || len(items) > maxRecords {
		return nil, badRequest("records must be a list of at most %d", maxRecords)
	}
	records := make([]kafka.Message, len(items))
	for i, item := range items {
		var err error
		if records[i], err = parseRecord(item); err != nil {
			return nil, badRequest("records[%d]: %v", i, err)
		}
	}
	return records, nil
}

func parseRecord(text json.RawMessage) (record kafka.Message, err error) {
	var given struct {
		Topic      string
		Key, Value *preview.Bytes
		Headers    []preview.RawHeader
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.DisallowUnknownFields(); decoder.Decode(&given) != nil {
		return record, errors.New(`a record has the form {"topic": ..., "key": BYTES, "value": BYTES, "headers": [{"key": ..., "value": BYTES}]}, ` +
			`where BYTES is {"text": ...}, {"base64": ...} or null`)
	}
	if record.Topic = given.Topic; record.Topic != "" {
		err = kafka.CheckTopicName(record.Topic)
	}
	decode := func(what string, b *preview.Bytes) []byte {
		raw, failure := b.Decode()
		if failure != nil && err == nil {
			err = fmt.Errorf("%s: %w", what, failure)
		}
		return raw
	}
	record.Key, record.Value = decode("its key", given.Key), decode("its value", given.Value)
	for _, h := range given.Headers {
		record.Headers = append(record.Headers, kafka.Header{Key: []byte(h.Key), Value: decode("a header's value", h.Value)})
	}
	return record, err
}
