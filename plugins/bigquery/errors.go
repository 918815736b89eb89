package bigquery

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

// verdict is what an error says about the request that met it.
type verdict int

const (
	// permanent will recur.
	permanent verdict = iota
	// turnedAway had no effect, and may pass.
	turnedAway
	// inDoubt may have had its effect, and may pass.
	inDoubt
)

// classify marks the error of a call that can be repeated: it is
// [connect.Retriable] if it may pass, and else is returned as it is.
func classify(err error) error {
	if err == nil || connect.IsPassing(err) || judge(err) == permanent {
		return err
	}
	return connect.Retriable(err)
}

// classifyWrite is [classify] for a call that cannot be repeated. Its error is
// [connect.Unknown] unless the call certainly had no effect.
func classifyWrite(err error) error {
	if err != nil && !connect.IsPassing(err) && judge(err) == inDoubt {
		return connect.Unknown(err)
	}
	return classify(err)
}

func judge(err error) verdict {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return judgeHTTP(reply)
	}
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
		if gcp.TokenRefused(err) {
			return permanent
		}
		return turnedAway
	}
	if s, ok := status.FromError(err); ok {
		return judgeGRPC(s)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return permanent
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	_, isTransport := errors.AsType[*url.Error](err)
	switch {
	case isNetwork && op.Op == "dial":
		return turnedAway
	case isNetwork, isTransport, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return inDoubt
	}
	return permanent
}

func judgeHTTP(reply *googleapi.Error) verdict {
	switch {
	case reply.Code == http.StatusTooManyRequests, hasReason(reply, "rateLimitExceeded", "quotaExceeded"):
		return turnedAway
	case reply.Code == http.StatusNotImplemented:
		return permanent
	case reply.Code >= http.StatusInternalServerError, reply.Code == http.StatusRequestTimeout,
		hasReason(reply, "backendError", "internalError"):
		return inDoubt
	}
	return permanent
}

func judgeGRPC(s *status.Status) verdict {
	switch {
	case s.Code() == codes.ResourceExhausted:
		return turnedAway
	case gcp.MayPass(s):
		return inDoubt
	}
	return permanent
}

// hasReason reports whether err is a REST error with one of the reasons.
func hasReason(err error, reasons ...string) bool {
	reply, ok := errors.AsType[*googleapi.Error](err)
	return ok && slices.ContainsFunc(reply.Errors, func(item googleapi.ErrorItem) bool { return slices.Contains(reasons, item.Reason) })
}

// staleError is a refusal that contradicts what we know of a table: either our
// knowledge is out of date, or that of the server that took the rows. Nothing
// was stored. [tables.reconcile] finds out which it is.
type staleError struct{ err error }

func (e *staleError) Error() string { return e.err.Error() }

func (e *staleError) Unwrap() error { return e.err }

// blamesSchema reports whether the service's message is one that the encoder's
// checks rule out, unless the two know different schemas.
func blamesSchema(message string) bool {
	message = strings.ToLower(message)
	phrases := []string{"no such field", "missing required field", "cannot be empty", "table has no schema", "more fields than bigquery schema"}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}
