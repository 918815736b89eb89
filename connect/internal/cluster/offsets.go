package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Offset is a connector's position in one partition, as the REST API has it.
type Offset = javahost.Offset

// Offsets returns what a connector has committed.
func (n *Node) Offsets(ctx context.Context, name string) ([]Offset, error) {
	c, err := n.Connector(name)
	if err != nil {
		return nil, err
	}
	if n.isHosted(c.Config) {
		return n.hostedOffsets(ctx, c.Config)
	}
	if n.Kind(c) != catalog.Source {
		definition, _, err := n.define(ctx, c.Config)
		if err != nil {
			return nil, err
		}
		offsets, err := n.sinkOffsets(ctx, definition)
		return offsets, definition.Secrets.ConcealError(err)
	}
	stored, err := n.sourceOffsets(ctx, c)
	offsets := make([]Offset, len(stored))
	for i, s := range stored {
		offsets[i] = Offset{Partition: s.Partition, Offset: s.Offset}
	}
	return offsets, err
}

// AlterOffsets moves a stopped connector in some partitions, and returns Java's words for the outcome.
func (n *Node) AlterOffsets(ctx context.Context, name string, offsets []Offset) (string, error) {
	outcome := "The offsets for this connector have been altered successfully"
	err := n.whileStopped(ctx, name, func(d *catalog.Definition) (err error) {
		switch {
		case d.Plugin.InJava:
			outcome, err = n.changeHostedOffsets(ctx, d, offsets)
			return err
		case d.Plugin.Kind == catalog.Sink:
			return n.besideErrands(ctx, d, func() error { return n.alterSinkOffsets(ctx, d, offsets) })
		}
		return n.alterSourceOffsets(ctx, d, offsets)
	})
	return outcome, err
}

// ResetOffsets removes all offsets of a stopped connector, and returns Java's words for the outcome.
func (n *Node) ResetOffsets(ctx context.Context, name string) (string, error) {
	outcome := "The offsets for this connector have been reset successfully"
	err := n.whileStopped(ctx, name, func(d *catalog.Definition) (err error) {
		switch {
		case d.Plugin.InJava:
			outcome, err = n.changeHostedOffsets(ctx, d, nil)
			return err
		case d.Plugin.Kind == catalog.Sink:
			return n.besideErrands(ctx, d, func() error { return n.resetSinkOffsets(ctx, d) })
		}
		return n.changeSourceOffsets(ctx, d, func(ctx context.Context, stored *store.SourceOffsets, t *kafka.Transactor) error {
			if err := stored.Reset(ctx, t); err != nil {
				return err
			}
			return stored.AcceptLosses(ctx)
		})
	})
	return outcome, err
}

// whileStopped calls change on the leader, once a stopped connector's tasks have
// made their last commits, which would otherwise undo it.
func (n *Node) whileStopped(ctx context.Context, name string, change func(*catalog.Definition) error) error {
	for {
		t, err := n.lead()
		if err != nil {
			return err
		}
		c, err := n.freshConnector(ctx, name)
		if err != nil {
			return err
		}
		if c.Target != store.Stopped || len(c.Tasks) > 0 {
			return refuse(Invalid, "Connectors must be in the STOPPED state before their offsets can be modified. This can be done "+
				"for the specified connector by issuing a 'PUT' request to the '/connectors/%s/stop' endpoint", name)
		}
		if !t.LeaderBehind && t.ConfigOffset > c.TasksRevision && !t.plan.Claimed(name) {
			definition, _, err := n.define(ctx, c.Config)
			if err != nil {
				return err
			}
			return definition.Secrets.ConcealError(change(definition))
		}
		select {
		case <-t.over:
		case <-time.After(briefly):
		case <-ctx.Done():
			return errors.Join(errors.New("the connector's tasks have not stopped yet"), ctx.Err())
		}
	}
}

func (n *Node) alterSourceOffsets(ctx context.Context, d *catalog.Definition, offsets []Offset) error {
	changes := make([]connect.SourceOffset, len(offsets))
	for i, o := range offsets {
		var err error
		if changes[i], err = decodeOffset(o); err != nil {
			return err
		}
		checker, checks := d.Connector.(connect.OffsetChecker)
		if !checks || changes[i].Offset.IsNull() {
			continue
		}
		objection, err := guard.Call(ctx, 0, func() (error, error) { return checker.CheckOffset(changes[i]), nil })
		if err != nil {
			return err
		}
		if objection != nil {
			return refuse(Invalid, "%v", objection)
		}
	}
	return n.changeSourceOffsets(ctx, d, func(ctx context.Context, stored *store.SourceOffsets, t *kafka.Transactor) error {
		if err := stored.Store(ctx, t, changes); err != nil {
			return err
		}
		return stored.AcceptLossesAt(ctx, changes)
	})
}

func decodeOffset(o Offset) (decoded connect.SourceOffset, err error) {
	if o.Partition != nil {
		if decoded.Partition, err = store.DecodeFlat(o.Partition); err != nil {
			return decoded, refuse(Invalid, "A partition is not valid: %v", err)
		}
	}
	if o.Offset != nil {
		if decoded.Offset, err = store.DecodeFlat(o.Offset); err != nil {
			return decoded, refuse(Invalid, "An offset is not valid: %v", err)
		}
	}
	return decoded, nil
}
