// Package serverless makes a real OpenSearch behave like a collection of Amazon
// OpenSearch Serverless. It checks signatures, refuses the routes and the document
// IDs that the service does, and keeps new documents from searches for a while. A
// test can hold any request, lose it or its reply, and fail parts of it.
//
// It follows the service's documentation and its users' reports, and has not been
// compared with a live collection.
package serverless

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const defaultMaxBody = 10 << 20

// Config describes a collection.
type Config struct {
	// Backend is the URL of an OpenSearch without authentication, or with a Transport that logs in.
	Backend   string
	Transport http.RoundTripper
	// Cluster leaves out the service's own rules, so that a client meets the backend's and the test's faults.
	Cluster bool
	Region  string
	// Keys holds the accepted credentials, by access key ID.
	Keys map[string]Key
	// TakesIDs makes it a search collection, and not a time-series one.
	TakesIDs bool
	// MaxBody is the largest request, in bytes. The default is 10 MiB.
	MaxBody int
	// Delay is how long a document stays hidden from searches.
	Delay time.Duration
	// Intercept may be nil.
	Intercept Interceptor
}

// A Server is the collection's endpoint.
type Server struct {
	config Config

	// mu makes each bulk and each search one step, so that a slow backend does not add to the delay.
	mu sync.Mutex
	// hidden holds when each new document shows, by its ID.
	hidden map[string]time.Time
}

// New returns a collection.
func New(config Config) *Server { return &Server{config: config, hidden: make(map[string]time.Time)} }

// A Kind is a kind of request.
type Kind string

// The kinds of request.
const (
	Bulk        Kind = "bulk"
	BulkDelete  Kind = "bulk delete" // a bulk that starts with a delete
	Search      Kind = "search"
	CreateIndex Kind = "create index"
	DeleteIndex Kind = "delete index"
	SetAliases  Kind = "set aliases"
	SetMapping  Kind = "set mapping"
	SetSettings Kind = "set settings"
	Describe    Kind = "describe"
)

// routes holds those that are supported, with * for a name. The service has a few more that no sink needs.
var routes = map[string]Kind{
	"POST /_bulk": Bulk, "POST /*/_bulk": Bulk,
	"POST /*/_search": Search, "GET /*/_search": Search,
	"PUT /*": CreateIndex, "DELETE /*": DeleteIndex, "POST /_aliases": SetAliases, "PUT /*/_mapping": SetMapping, "PUT /*/_settings": SetSettings,
	"HEAD /*": Describe, "GET /*": Describe, "GET /*/_mapping": Describe, "GET /*/_settings": Describe,
	"GET /_alias": Describe, "GET /_alias/*": Describe,
}

func kindOf(r *http.Request, body []byte) (Kind, bool) {
	segments := strings.Split(r.URL.Path, "/")
	for i, segment := range segments {
		if segment != "" && segment[0] != '_' {
			segments[i] = "*"
		}
	}
	kind, supported := routes[r.Method+" "+strings.Join(segments, "/")]
	if kind == Bulk && bytes.HasPrefix(body, []byte(`{"delete"`)) {
		kind = BulkDelete
	}
	return kind, supported
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Server", "aoss-amazon")
	sent, err := io.ReadAll(r.Body)
	if err != nil {
		return // Nothing comes of a request that is cut short.
	}
	body, unpackErr := unpack(r, sent)
	kind, supported := kindOf(r, body)
	signatureErr := s.checkSignature(r, sent, time.Now())
	switch refresh := r.URL.Query().Get("refresh"); {
	case s.config.Cluster && unpackErr == nil:
		s.exchange(kind, w, r, body)
	case signatureErr != nil:
		refusal(http.StatusForbidden, "Forbidden", signatureErr.Error()).writeTo(w)
	case !supported:
		w.WriteHeader(http.StatusNotFound)
	case unpackErr != nil:
		refusal(http.StatusBadRequest, "parse_exception", unpackErr.Error()).writeTo(w)
	case len(body) > cmp.Or(s.config.MaxBody, defaultMaxBody):
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	case refresh != "" && refresh != "false":
		refusal(http.StatusBadRequest, "status_exception", refresh+" refresh policy is not supported.").writeTo(w)
	default:
		s.exchange(kind, w, r, body)
	}
}

func (s *Server) exchange(kind Kind, w http.ResponseWriter, r *http.Request, body []byte) {
	exchange := &Exchange{Kind: kind, server: s, client: w, request: r, Body: body}
	if s.config.Intercept != nil {
		s.config.Intercept(exchange)
	}
	exchange.finish()
}

func unpack(r *http.Request, body []byte) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return body, nil
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacked)
}

type reply struct {
	status int
	body   []byte
}

type cause struct {
	Type   string `json:"type"`
	Reason string `json:"reason"`
}

type failure struct {
	Status int   `json:"status"`
	Error  cause `json:"error"`
}

func refusal(status int, kind, reason string) reply {
	return jsonReply(status, failure{status, cause{kind, reason}})
}

func jsonReply(status int, value any) reply {
	body, _ := json.Marshal(value) // Each is made of plain fields and of JSON that was parsed.
	return reply{status, body}
}

func (r reply) writeTo(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // Fails only if the client has gone.
}

// forward goes on whether or not the client is still there, as the service does.
func (s *Server) forward(method, uri string, body []byte) reply {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, s.config.Backend+uri, bytes.NewReader(body))
	if err != nil {
		return badGateway(err)
	}
	req.Header.Set("Content-Type", "application/json")
	res, err := (&http.Client{Transport: s.config.Transport}).Do(req)
	if err != nil {
		return badGateway(err)
	}
	defer res.Body.Close()
	if body, err = io.ReadAll(res.Body); err != nil {
		return badGateway(err)
	}
	return reply{res.StatusCode, body}
}

func badGateway(err error) reply {
	return refusal(http.StatusBadGateway, "bad_gateway", fmt.Sprint("the stand-in's backend: ", err))
}
