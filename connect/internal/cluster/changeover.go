package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/dedup"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/source"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// When a Java worker joins, every worker starts its tasks anew, and those that were exact by
// default go on at least once. Java would pass over a sink's decided stage, or a source's staging topic.
// So the leader gives it no work until the tasks, or their successors, have published or emitted those.

var changeoverPolicy = retry.Policy{First: leasePoll, Longest: 2 * time.Second}

// seesJava reports whether the group has a Java worker, in this generation or the one that is forming.
func (m *membership) seesJava(ctx context.Context, t *term) (bool, error) {
	if t.leads || t.javaURL != "" {
		return t.javaURL != "", nil
	}
	// No heartbeat keeps up the new lease meanwhile.
	ctx, cancel := context.WithTimeout(ctx, m.node.Group.SessionTimeout/2)
	defer cancel()
	members, err := m.member.Members(ctx)
	return slices.ContainsFunc(members, isJava), err
}

func isJava(memberID string) bool { return !kafka.IsLockstep(memberID) }

// awaitChangeover returns nil once a Java worker could take over any task, and otherwise when ctx ends.
func (n *Node) awaitChangeover(ctx context.Context) error {
	for _, name := range n.Names() {
		// In this order, since a task that has not started anew may leave more behind.
		for _, check := range []changeoverCheck{n.checkStartedAnew, n.checkNothingLeft} {
			outage := changeoverPolicy.Outage(n.Log.With("connector", name), "give work to the Java worker")
			always := func(error) bool { return true }
			if _, err := retry.Do(ctx, outage, always, func() (none struct{}, _ error) { return none, n.checkYielding(ctx, name, check) }); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

type changeoverCheck func(context.Context, store.Connector, *catalog.Definition) error

// checkYielding applies a check to a connector, if that is one which changes over.
func (n *Node) checkYielding(ctx context.Context, name string, check changeoverCheck) error {
	ctx, cancel := context.WithTimeout(ctx, n.Group.SessionTimeout)
	defer cancel()
	c, exists := n.store.Configs.Connector(name)
	if !exists || len(c.Tasks) == 0 {
		return nil
	}
	d, _, _ := n.resolve(ctx, c.Config) // One that is invalid here runs no task here.
	if d == nil || (!d.YieldsToJava() && d.Source.Leftover == nil) {
		return ctx.Err()
	}
	return d.Secrets.ConcealError(check(ctx, c, d))
}

func (n *Node) checkStartedAnew(_ context.Context, c store.Connector, _ *catalog.Definition) error {
	for i := range c.Tasks {
		if s, found := n.store.Statuses.Get(store.TaskUnit(c.Name, i)); found && s.State != store.StateUnassigned && !s.BesideJava && !s.ByJava {
			return fmt.Errorf("task %d has not started anew yet", i)
		}
	}
	return nil
}

func (n *Node) checkNothingLeft(ctx context.Context, c store.Connector, d *catalog.Definition) error {
	switch {
	case d.Plugin.Kind == catalog.Sink:
		return n.withGroup(d, func(group sinkGroup) error { return checkPublished(ctx, group) })
	case d.Source.Leftover != nil:
		return n.withOffsets(ctx, d, c.Name, n.connectorLog(d), func(ctx context.Context, s *source.Runtime) error {
			backlog, err := stagedBacklog(ctx, *d.Source.Leftover, s)
			if err == nil && backlog > 0 {
				err = errors.New("its staging topic has messages that are not yet emitted; resume it if it is paused")
			}
			return err
		})
	}
	return nil
}

func checkPublished(ctx context.Context, group sinkGroup) error {
	state, err := group.read(ctx)
	if err == nil && len(state.Tokens()) > 0 {
		err = errors.New("a stage is decided and not yet published; see the connector's tasks")
	}
	return err
}

// stagedBacklog counts the offsets that a source has yet to emit from its staging topic, if it has one.
func stagedBacklog(ctx context.Context, config dedup.Config, s *source.Runtime) (int64, error) {
	topic, err := dedup.Find(ctx, config, s.Clients.Admin, s.Clients.Consumer, s.Offsets)
	if topic == nil {
		return 0, err
	}
	return topic.Backlog(ctx)
}
