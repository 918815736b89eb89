package transform

import (
	"context"
	"errors"
	"log/slog"

	"github.com/lockstep/lockstep/connect"
)

// tombstoneHandler drops or refuses tombstones. Confluent's and Aiven's differ only in their words for that.
type tombstoneHandler struct {
	warnings
	silent, warn string
	// hasDefault says that warn is the default.
	hasDefault bool

	behavior string
}

func (h *tombstoneHandler) Define(def *connect.ConfigDef) {
	key := connect.Enum(def, &h.behavior, "behavior", "Whether a tombstone is dropped silently, dropped with a warning, or a bad record.", h.silent, h.warn, "fail")
	if h.hasDefault {
		key.Default(h.warn)
	} else {
		key.Required()
	}
}

func (h *tombstoneHandler) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	if isTombstone, err := (&recordIsTombstone{}).Test(ctx, record); err != nil || !isTombstone {
		return err == nil, err
	}
	switch h.behavior {
	case h.silent:
	case h.warn:
		h.report(ctx, slog.LevelWarn, "TombstoneHandler drops tombstones", record)
	default:
		return false, errors.New("the record is a tombstone, and behavior is fail")
	}
	return false, nil
}
