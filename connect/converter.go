package connect

import (
	"context"
	"errors"
	"log/slog"
)

// Role is the part of a record that a converter is used for.
type Role string

// The roles of a converter.
const (
	RoleKey    Role = "key"
	RoleValue  Role = "value"
	RoleHeader Role = "header"
)

// Converter translates between bytes in Kafka and values. An instance is used
// by one goroutine at a time, so it needs no locks; a task may make several.
//
// An error costs the one record, under errors.tolerance. A [Retriable] one is
// first retried for errors.retry.timeout. So a converter that depends on a
// service waits out its outages until ctx ends, which also keeps records in
// order, and wraps [ErrMisconfigured] around what waiting cannot cure.
type Converter interface {
	Configurable

	// Decode reads raw, which is nil for Kafka's null. The value may share
	// memory with raw, but the schema must not: it outlives the record, and the
	// same schema should come back as the same pointer.
	Decode(ctx context.Context, topic string, raw []byte) (*Schema, Value, error)

	// Encode returns bytes that nobody changes afterwards, or nil for Kafka's null.
	Encode(ctx context.Context, topic string, schema *Schema, value Value) ([]byte, error)
}

// JSONChecker is a [Converter] whose input can often skip decoding.
type JSONChecker interface {
	// IsPlainJSON reports whether raw may stand in for the result of Decode and
	// [AppendJSON]: it is strictly valid JSON on one line, it decodes without a
	// schema, and both texts mean the same. False is always a safe answer.
	IsPlainJSON(raw []byte) bool
}

// HeaderFramed is a [Converter] whose messages may have their first bytes in a header.
type HeaderFramed interface {
	// FrameHeader is that header's name. If a sink's record has it, Decode is
	// given the last one's value followed by the message.
	FrameHeader() string
}

// ErrMisconfigured is in a converter's error if no record is to blame, as when
// a service refuses its password. It fails the task whatever errors.tolerance says.
var ErrMisconfigured = errors.New("the converter cannot work as it is configured")

// Logging is a [Converter] or a [Transform] that has more to report than its errors.
type Logging interface {
	// SetLogger gives it the task's logger, before any record.
	SetLogger(log *slog.Logger)
}
