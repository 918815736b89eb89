package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/sink"
	"github.com/lockstep/lockstep/connect/internal/source"
)

// Handover is what goes with a connector to another cluster, beside its config and its offsets. Only a sink that leaves Lockstep has any.
type Handover struct {
	Group   string                `json:"group,omitempty"`
	History []history.Transferred `json:"history,omitempty"`
}

// Release asks for a connector's [Handover].
type Release struct {
	// DryRun only asks whether anything stands against it. The connector may then be running.
	DryRun bool `json:"dry_run"`
	ToJava bool `json:"to_java"`
}

// Release returns once a stopped connector's offsets are final, and say all that it has delivered.
func (n *Node) Release(ctx context.Context, name string, request Release) (h Handover, _ error) {
	release := func(d *catalog.Definition) error {
		if d.Plugin.Kind != catalog.Sink {
			return n.releaseSource(ctx, d, request)
		}
		return n.withGroup(d, func(group sinkGroup) (err error) {
			h, err = n.releaseSink(ctx, group, request)
			return err
		})
	}
	if !request.DryRun {
		err := n.whileStopped(ctx, name, release)
		return h, err
	}
	c, err := n.Connector(name)
	if err != nil {
		return h, err
	}
	d, _, err := n.define(ctx, c.Config)
	if err != nil {
		return h, err
	}
	err = d.Secrets.ConcealError(release(d))
	return h, err
}

func (n *Node) releaseSource(ctx context.Context, d *catalog.Definition, request Release) error {
	if d.Source.Staging != nil {
		return refuse(Invalid, "Connector %s keeps acknowledged messages in its staging topic, which stays with this cluster. "+
			"Set delivery.guarantee=at_least_once, let its tasks pass them on, and move it then", d.Name)
	}
	return n.withOffsets(ctx, d, d.Name, n.connectorLog(d), func(ctx context.Context, s *source.Runtime) error {
		// A task whose worker has crashed may have left a transaction, or may only be frozen.
		if d.Source.Transactional && !request.DryRun {
			if err := n.Fence(ctx, d.Name); err != nil {
				return err
			}
		}
		if err := s.Offsets.CheckStops(ctx); connect.IsLasting(err) {
			return refuse(Invalid, "Connector %s cannot be moved while it is stopped for this: %v", d.Name, err)
		} else if err != nil || d.Source.Leftover == nil {
			return err
		}
		backlog, err := stagedBacklog(ctx, *d.Source.Leftover, s)
		if backlog > 0 {
			return refuse(Invalid, "Connector %s has yet to pass on %d offsets of its staging topic. Let it run until it has", d.Name, backlog)
		}
		return err
	})
}

func (n *Node) releaseSink(ctx context.Context, group sinkGroup, request Release) (h Handover, err error) {
	d := group.definition
	var state sink.State
	if request.DryRun {
		state, err = group.read(ctx)
	} else if err = group.awaitEmpty(ctx); err == nil {
		state, err = n.finishStages(ctx, d, group)
	}
	if err != nil {
		return h, err
	}
	errand, err := group.archive.Errand(ctx, d.Consumer.Group.ID)
	if err != nil {
		return h, err
	}
	if errand.IsPending() || request.ToJava && len(state.Book.Selections()) > 0 {
		return h, refuse(Conflict, "Connector %s is delivering some of its records again, or is being prepared for that. Move it when that is done", d.Name)
	}
	if topic := renumberedTopic(d, state.Book); request.ToJava && topic != "" {
		return h, refuse(Invalid, "The records of topic %s have other IDs or versions than Java would give them, since the topic has changed. "+
			"Java would replace the wrong rows, or fail to replace the right ones. Run it there under a new name, into a new index or table", topic)
	}
	if !request.DryRun && !request.ToJava {
		h.Group = d.Consumer.Group.ID
		h.History, err = group.archive.Export(ctx, h.Group)
	}
	return h, err
}

// renumberedTopic returns one whose records the destination knows by more than their offsets, or "".
func renumberedTopic(d *catalog.Definition, book *history.Book) string {
	if s := d.Strategy; !s.Keyed && (cmp.Or(s.Protocol, connect.Repeatable) != connect.Repeatable || s.Guarantee != connect.ExactlyOnce) {
		return ""
	}
	for _, topic := range slices.Sorted(maps.Keys(book.Lineages)) {
		if book.Lineages[topic].LastEra() > 0 {
			return topic
		}
	}
	return ""
}

// Adopt gives a stopped sink the history that it had in another cluster, once that one's tasks have left its group.
// Without a history it only waits for that, and with a source it does nothing.
func (n *Node) Adopt(ctx context.Context, name string, h Handover) error {
	return n.whileStopped(ctx, name, func(d *catalog.Definition) error {
		if h.Group != "" && h.Group != d.Consumer.Group.ID {
			return refuse(Invalid, "Connector %s had the consumer group %s, and must have the same here", name, h.Group)
		}
		if d.Plugin.Kind != catalog.Sink {
			return nil
		}
		return n.withGroup(d, func(group sinkGroup) error {
			if err := group.awaitEmpty(ctx); err != nil || h.Group == "" {
				return err
			}
			err := group.archive.Import(ctx, h.Group, h.History)
			if errors.Is(err, history.ErrUnusable) {
				return refuse(Invalid, "%v", err)
			}
			return err
		})
	})
}

// awaitEmpty outlasts the session of a task whose worker has crashed.
func (g sinkGroup) awaitEmpty(ctx context.Context) error {
	for {
		if err := g.checkEmpty(ctx); !errors.Is(err, kafka.ErrGroupInUse) || retry.Sleep(ctx, briefly) != nil {
			return err
		}
	}
}
