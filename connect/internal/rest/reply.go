package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// maxWarnings keeps a reply within clients' limits on headers. The log has all warnings.
const maxWarnings = 10

type reply struct {
	status int
	// body is written as JSON. If it is nil, raw is written as it is.
	body     any
	raw      []byte
	header   http.Header
	location string
	// warnings go into headers, since tools depend on the shape of bodies.
	warnings []string
	// onward goes with a [cluster.Elsewhere].
	onward onward
}

func ok(body any) (reply, error) { return reply{status: http.StatusOK, body: body}, nil }

func (r reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	if r.location != "" {
		w.Header().Set("Location", r.location)
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	for _, warning := range r.warnings[:min(len(r.warnings), maxWarnings)] {
		w.Header().Add("Warning", fmt.Sprintf("299 lockstep %+.300q", warning))
	}
	if r.body == nil {
		w.WriteHeader(r.status)
		_, _ = w.Write(r.raw) // It fails only if the client has gone.
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_ = writeJSON(w, r.body) // It fails only if the client has gone.
}

func writeJSON(w io.Writer, body any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(body)
}

// httpError is both an error and its body.
type httpError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *httpError) Error() string { return e.Message }

func statusError(status int) error {
	return &httpError{status, fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))}
}

func badRequest(format string, args ...any) error {
	return &httpError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var statusOfReason = map[cluster.Reason]int{
	cluster.Invalid:     http.StatusBadRequest,
	cluster.NotFound:    http.StatusNotFound,
	cluster.Conflict:    http.StatusConflict,
	cluster.Outdated:    http.StatusPreconditionFailed,
	cluster.Unsettled:   http.StatusConflict,
	cluster.Forbidden:   http.StatusForbidden,
	cluster.Unavailable: http.StatusServiceUnavailable,
	cluster.Failed:      http.StatusInternalServerError,
	cluster.Unreachable: http.StatusInternalServerError,
}

func errorReply(err error) reply {
	body := &httpError{http.StatusInternalServerError, err.Error()}
	if known, ok := errors.AsType[*httpError](err); ok {
		body = known
	} else if refused, ok := errors.AsType[*cluster.Error](err); ok {
		body.Code = statusOfReason[refused.Reason]
	} else if errors.Is(err, store.ErrTooLarge) {
		body.Code = http.StatusRequestEntityTooLarge
	} else if errors.Is(err, context.DeadlineExceeded) {
		body.Message = "Request timed out. " + body.Message
	}
	return reply{status: body.Code, body: body}
}
