package serverless

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (s *Server) search(e *Exchange) (r reply) {
	if s.config.Cluster {
		r = s.forward(e.request.Method, e.request.URL.RequestURI(), e.Body)
	} else {
		r = s.searchVisible(e)
	}
	if r.status == http.StatusOK && e.Partial {
		// Even if the client asked for an error instead: that the service heeds it is unconfirmed.
		r.body = []byte(`{"timed_out":false,"_shards":{"total":2,"successful":1,"skipped":0,"failed":1},"hits":{"hits":[]}}`)
	}
	return r
}

// searchVisible hides each document for exactly the delay, and so shows it as late as
// the bound allows, where the service's periodic refresh shows most of them sooner.
func (s *Server) searchVisible(e *Exchange) reply {
	request := map[string]json.RawMessage{"query": json.RawMessage(`{"match_all":{}}`)}
	if err := json.Unmarshal(e.Body, &request); err != nil && len(e.Body) > 0 {
		return refusal(http.StatusBadRequest, "parsing_exception", err.Error())
	}
	if e.request.URL.Query().Has("scroll") {
		return reply{status: http.StatusNotFound}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(s.hidden, func(_ string, until time.Time) bool { return !until.After(now) })
	hidden := jsonReply(0, slices.AppendSeq([]string{}, maps.Keys(s.hidden))).body
	request["query"] = fmt.Appendf(nil, `{"bool":{"must":%s,"must_not":{"ids":{"values":%s}}}}`, request["query"], hidden)

	r := s.forward(http.MethodPost, strings.TrimSuffix(e.request.URL.EscapedPath(), "_search")+"_refresh", nil)
	if r.status == http.StatusOK {
		r = s.forward(http.MethodPost, e.request.URL.RequestURI(), jsonReply(0, request).body)
	}
	return r
}
