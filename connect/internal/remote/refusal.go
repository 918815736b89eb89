package remote

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// RefusalError is a reply whose status is not 2xx.
type RefusalError struct {
	Status int
	// Message is the worker's own, or else names the request and the status.
	Message string
}

func (e *RefusalError) Error() string { return e.Message }

// StatusOf returns the status of a [*RefusalError], or zero.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return refusal.Status
	}
	return 0
}

// isRebalance goes by Kafka Connect's words, since other refusals have the same statuses.
func isRebalance(err error) bool {
	return StatusOf(err) != 0 && (strings.HasPrefix(err.Error(), "Cannot complete request") || strings.HasPrefix(err.Error(), "Request cannot be completed"))
}

// refusal quotes nothing of a reply but a worker's message, since a proxy's page may repeat the request.
func (c *Client) refusal(request string, status int, answer []byte) error {
	var body struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}
	plain := fmt.Sprintf("%d %s", status, http.StatusText(status))
	if json.Unmarshal(answer, &body) == nil && body.Code != 0 && body.Message != "" && body.Message != "HTTP "+plain && status != http.StatusUnauthorized {
		return &RefusalError{status, body.Message}
	}
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		plain += hint("; see ", c.access.LoginHint)
	}
	return &RefusalError{status, request + ": status " + plain}
}
