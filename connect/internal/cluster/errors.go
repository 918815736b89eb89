package cluster

import "fmt"

// Reason is why a request was refused.
type Reason int

// The reasons.
const (
	Invalid Reason = iota
	NotFound
	Conflict
	// Outdated is a change to a config that is no longer the one that was read.
	Outdated
	Forbidden
	Unavailable
	Failed
	// Unsettled and Unreachable pass with a rebalance, or so it is hoped.
	Unsettled
	Unreachable
)

// ErrRebalancing is the refusal of a request that has found nobody to serve it.
var ErrRebalancing = refuse(Unsettled, "Cannot complete request because of a conflicting operation (e.g. worker rebalance)")

// Error is a refused request. Its message is Kafka Connect's, which tools match on.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}
