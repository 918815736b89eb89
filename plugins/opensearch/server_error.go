package opensearch

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// serverError is OpenSearch's refusal of a request, or of one item of a bulk.
type serverError struct {
	status int
	cause
}

type cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	CausedBy *cause `json:"caused_by"`
}

// parseServerError keeps nothing of a body that is not OpenSearch's: a proxy's
// error page may echo the request, credentials included.
func parseServerError(status int, body []byte) *serverError {
	var reply struct {
		Error cause `json:"error"`
	}
	if unmarshal(body, &reply) != nil {
		return &serverError{status: status}
	}
	return &serverError{status: status, cause: reply.Error}
}

func (e *serverError) Error() string {
	parts := []string{fmt.Sprintf("the server answered %d %s", e.status, http.StatusText(e.status))}
	for c := &e.cause; c != nil && c.Type != ""; c = c.CausedBy {
		parts = append(parts, c.Type, c.Reason)
	}
	return strings.Join(parts, ": ")
}

// marked returns e, marked as temporary if a retry can succeed.
func (e *serverError) marked() error {
	switch {
	case e.status >= 500, e.status == http.StatusRequestTimeout:
		return connect.Unknown(e)
	case e.status == http.StatusTooManyRequests,
		e.status == http.StatusPaymentRequired, // Serverless is at its capacity
		e.Type == "cluster_block_exception",
		e.Type == "index_closed_exception",
		e.indexIsMissing():
		return connect.Retriable(e)
	default:
		return e
	}
}

func (e *serverError) notFound() bool { return e.status == http.StatusNotFound }

func (e *serverError) forbidsRequest() bool {
	return e.status == http.StatusForbidden && e.Type != "cluster_block_exception"
}

func (e *serverError) alreadyExists() bool { return e.Type == "resource_already_exists_exception" }

func (e *serverError) indexIsMissing() bool { return e.Type == "index_not_found_exception" }

// refusesIDs recognises Serverless collections and append-only indexes.
func (e *serverError) refusesIDs() bool {
	return strings.HasPrefix(e.Reason, "Document ID is not supported") ||
		e.Type == "validation_exception" && strings.Contains(e.Reason, "index.append_only.enabled")
}

// refusesGzip recognises a server that reads a compressed body as JSON, and stops at its first byte.
func (e *serverError) refusesGzip() bool { return strings.Contains(e.Reason, "(CTRL-CHAR, code 31)") }

// needsTypes recognises Elasticsearch 6 and earlier, which refuse every action that the sink makes.
func (e *serverError) needsTypes() bool { return strings.Contains(e.Reason, "type is missing;") }

// blamesDocument reports whether an item's error is about that document alone.
// Blaming a document for an error that every document would get could discard a whole topic.
func (e *serverError) blamesDocument() bool {
	switch e.Type {
	case "mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception",
		"action_request_validation_exception":
		return true
	case "illegal_argument_exception":
		return !e.refusesIDs() &&
			!strings.HasPrefix(e.Reason, "no write index is defined") &&
			!strings.HasPrefix(e.Reason, "only write ops with an op_type of create") &&
			!strings.HasPrefix(e.Reason, "pipeline with id")
	default:
		return false
	}
}

// withRemedy says how to store a value that a field's type has no place for.
func (e *serverError) withRemedy() error {
	switch text := e.Error(); {
	case strings.Contains(text, "supports only finite values"):
		return fmt.Errorf("%w. To keep such a number in _source alone, set ignore_malformed in the field's mapping", e)
	case strings.Contains(text, "date field [infinity]"), strings.Contains(text, "date field [-infinity]"):
		return fmt.Errorf("%w. Set %s=clamp, or to keep the word in _source alone, set ignore_malformed in the field's mapping", e, keyOnInfinity)
	default:
		return e
	}
}

// blamesSomeItem reports whether a whole bulk was refused because of one of its
// items, or because of its total size.
func (e *serverError) blamesSomeItem() bool {
	return e.status == http.StatusRequestEntityTooLarge ||
		e.status == http.StatusBadRequest && !e.refusesGzip() && !e.needsTypes() &&
			(e.Type == "action_request_validation_exception" || e.Type == "json_parse_exception" || e.Type == "x_content_parse_exception")
}

func answered(err error, test func(*serverError) bool) bool {
	refusal, ok := errors.AsType[*serverError](err)
	return ok && test(refusal)
}

// harmless is for the error of a request that wrote no document, and so leaves none in doubt.
func harmless(err error) error {
	if connect.IsUnknown(err) {
		return connect.Retriable(err)
	}
	return err
}
