package serverless

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

var idRefused = failure{400, cause{"illegal_argument_exception", "Document ID is not supported in create/index operation request"}}

type item struct {
	verb  string
	hasID bool
	lines []byte
	// forwarded says whether it takes effect, and failure what the client is told in place of the result.
	forwarded bool
	failure   *failure
}

type bulkReply struct {
	Errors bool                         `json:"errors"`
	Items  []map[string]json.RawMessage `json:"items"`
}

func (s *Server) bulk(e *Exchange) reply {
	shows := time.Now().Add(s.config.Delay)
	items, err := parseItems(e.Body)
	if err != nil {
		return refusal(http.StatusBadRequest, "illegal_argument_exception", err.Error())
	}
	var body []byte
	for i := range items {
		if s.judge(&items[i], e, i); items[i].forwarded {
			body = append(body, items[i].lines...)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	var results bulkReply
	if len(body) > 0 {
		// Without the client's filter, which would leave out the IDs.
		r := s.forward(http.MethodPost, e.request.URL.EscapedPath(), body)
		if r.status != http.StatusOK || json.Unmarshal(r.body, &results) != nil {
			return r
		}
	}
	answer := bulkReply{Errors: results.Errors}
	for _, it := range items {
		var result json.RawMessage
		if it.forwarded {
			result, results.Items = results.Items[0][it.verb], results.Items[1:]
			s.hideIfNew(result, shows)
		}
		if it.failure != nil {
			answer.Errors, result = true, jsonReply(0, it.failure).body
		}
		answer.Items = append(answer.Items, map[string]json.RawMessage{it.verb: result})
	}
	return jsonReply(http.StatusOK, answer)
}

func (s *Server) judge(it *item, e *Exchange, position int) {
	status := 0
	if e.FailItem != nil {
		status = e.FailItem(position)
	}
	switch {
	case it.verb != "delete" && it.hasID && !s.config.TakesIDs && !s.config.Cluster:
		it.failure = &idRefused
	case status != 0:
		it.failure, it.forwarded = new(failureFor(status)), status == http.StatusServiceUnavailable
	default:
		it.forwarded = true
	}
}

func (s *Server) hideIfNew(result json.RawMessage, until time.Time) {
	var document struct {
		ID     string `json:"_id"`
		Result string `json:"result"`
	}
	if json.Unmarshal(result, &document) == nil && document.Result == "created" {
		s.hidden[document.ID] = until
	}
}

func parseItems(body []byte) (items []item, err error) {
	for len(body) > 0 {
		line, rest, whole := bytes.Cut(body, []byte("\n"))
		var action map[string]struct {
			ID *string `json:"_id"`
		}
		if json.Unmarshal(line, &action) != nil || len(action) != 1 {
			return nil, errors.New("an action line is malformed")
		}
		for verb, target := range action {
			if verb != "delete" {
				_, rest, whole = bytes.Cut(rest, []byte("\n"))
			}
			items = append(items, item{verb: verb, hasID: target.ID != nil, lines: body[:len(body)-len(rest)]})
		}
		if body = rest; !whole {
			return nil, errors.New("the bulk request must be terminated by a newline")
		}
	}
	return items, nil
}
