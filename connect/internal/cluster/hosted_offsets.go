package cluster

import (
	"context"
	"errors"
	"net/http"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

// JavasRefusal gives an exception from the host the status that Java would answer with.
func JavasRefusal(err error) error {
	thrown, ok := errors.AsType[*javahost.Error](err)
	switch {
	case !ok:
		return err
	case thrown.Status == http.StatusBadRequest:
		return &Error{Invalid, err.Error()}
	case thrown.Status == http.StatusNotFound:
		return &Error{NotFound, err.Error()}
	}
	return &Error{Failed, err.Error()}
}

func (n *Node) hostedOffsets(ctx context.Context, config map[string]string) ([]Offset, error) {
	d, _, err := n.define(ctx, config)
	if err != nil {
		return nil, err
	}
	offsets, err := n.Catalog.Java.Offsets(ctx, d.Name, d.Props)
	return offsets, JavasRefusal(d.Secrets.ConcealError(err))
}

// changeHostedOffsets resets them all if there are none, and returns Java's words for the outcome.
func (n *Node) changeHostedOffsets(ctx context.Context, d *catalog.Definition, offsets []Offset) (string, error) {
	if d.Source.Transactional {
		if err := n.Fence(ctx, d.Name); err != nil {
			return "", err
		}
	}
	message, err := n.Catalog.Java.ChangeOffsets(ctx, d.Name, d.Props, offsets)
	if err != nil || d.Plugin.Kind != catalog.Source {
		return message, JavasRefusal(d.Secrets.ConcealError(err))
	}

	stored := n.store.Offsets.Of(d.Name, n.Log)
	if offsets == nil {
		return message, stored.AcceptLosses(ctx)
	}
	changes := make([]connect.SourceOffset, len(offsets))
	for i, o := range offsets {
		if changes[i], err = decodeOffset(o); err != nil {
			return "", err
		}
	}
	return message, stored.AcceptLossesAt(ctx, changes)
}
