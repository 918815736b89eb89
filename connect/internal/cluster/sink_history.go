package cluster

import (
	"context"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// sinkGroup is an outsider's handle on a sink's consumer group, and on its history.
type sinkGroup struct {
	*kafka.Member
	client     *kafka.Client
	archive    *history.Archive
	definition *catalog.Definition
}

func (g sinkGroup) read(ctx context.Context) (sink.State, error) {
	return sink.ReadState(ctx, g.client, g.Member, g.archive, g.definition)
}

// checkEmpty keeps the history from changing for a request that Kafka will refuse.
func (g sinkGroup) checkEmpty(ctx context.Context) error {
	members, err := g.Members(ctx)
	if err == nil && len(members) > 0 {
		return kafka.ErrGroupInUse
	}
	return err
}

// Continue has a connector go on from a stop that waits for a user's word, and returns the status
// that shows its tasks as restarting. A sink's records from there on outrank all that it has stored.
func (n *Node) Continue(ctx context.Context, name string) (Status, error) {
	if _, err := n.lead(); err != nil {
		return Status{}, err
	}
	c, err := n.freshConnector(ctx, name)
	if err != nil {
		return Status{}, err
	}
	if n.Kind(c) == catalog.Source {
		err = n.store.Offsets.Of(name, n.Log).AcceptLosses(ctx)
	} else if !n.isHosted(c.Config) {
		err = n.continueSink(ctx, c)
	}
	if err != nil {
		return Status{}, err
	}
	return n.BeginRestart(ctx, store.Restart{Connector: name, IncludeTasks: true})
}

func (n *Node) continueSink(ctx context.Context, c store.Connector) error {
	d, _, err := n.define(ctx, c.Config)
	if err != nil {
		return err
	}
	_, err = n.Tasks.History.Revise(ctx, d.Consumer.Group.ID, func(b *history.Book) error {
		for _, l := range b.Lineages {
			l.Replan, l.Trusting, l.Stop = true, l.Trusting || l.Stop != "", ""
		}
		return nil
	})
	return err
}

// beginHistory is for a sink whose tasks may not run for a week, since it is stopped or fails.
func (n *Node) beginHistory(ctx context.Context, c store.Connector) {
	if n.Kind(c) != catalog.Sink || n.isHosted(c.Config) {
		return
	}
	d, _, _ := n.resolve(ctx, c.Config)
	if d == nil {
		return
	}
	err := n.withGroup(d, func(group sinkGroup) error {
		state, err := group.read(ctx)
		if err != nil || !state.Book.IsEmpty() || len(state.Positions) == 0 {
			return err
		}
		return group.archive.Begin(ctx, d.Consumer.Group.ID, state.Positions, state.Topics)
	})
	if err != nil && ctx.Err() == nil {
		n.connectorLog(d).Warn("cannot copy the sink's offsets to its history", "error", err)
	}
}
