package cluster

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// backlogLasts is how long a measure is believed. Each takes a new connection to Kafka.
const backlogLasts = 3 * time.Second

// backlog is a sink's lag while none of its tasks has partitions, as when they have failed or it is stopped.
type backlog struct {
	last      atomic.Pointer[measuredLag]
	measuring atomic.Bool
}

type measuredLag struct {
	at  time.Time
	lag map[kafka.PartitionName]int64
}

// backlogOf takes a connector's slot, and returns nil if the tasks report the lag. If Kafka does not answer before ctx ends, it goes by what it last saw.
func (n *Node) backlogOf(ctx context.Context, sl *slot) map[kafka.PartitionName]int64 {
	b := &sl.backlog
	c, exists := n.store.Configs.Connector(sl.unit.Connector)
	working, troubled := n.tasksAtWork(c)
	if !exists || n.Kind(c) != catalog.Sink || working > troubled {
		b.last.Store(nil)
		return nil
	}
	if last := b.last.Load(); (last == nil || time.Since(last.at) > backlogLasts) && ctx.Err() == nil && b.measuring.CompareAndSwap(false, true) {
		if lag, err := n.measureBacklog(ctx, c, troubled > 0); err == nil {
			b.last.Store(&measuredLag{time.Now(), lag})
		}
		b.measuring.Store(false)
	}
	if last := b.last.Load(); last != nil {
		return last.lag
	}
	return nil
}

// tasksAtWork counts those that are running or paused, and those of them that wait out an outage.
func (n *Node) tasksAtWork(c store.Connector) (working, troubled int) {
	for task := range c.Tasks {
		if s, _ := n.store.Statuses.Get(store.TaskUnit(c.Name, task)); s.State == store.StateRunning || s.State == store.StatePaused {
			if working++; s.Trace != "" {
				troubled++
			}
		}
	}
	return working, troubled
}

// measureBacklog is told whether tasks may be in the group. One that cannot open its destination has not joined it.
func (n *Node) measureBacklog(ctx context.Context, c store.Connector, mayHaveJoined bool) (map[kafka.PartitionName]int64, error) {
	d, _, err := n.define(ctx, c.Config)
	if err != nil {
		return nil, err
	}
	if d.ClientsErr != nil {
		return nil, d.ClientsErr
	}
	client := newClient(d.Consumer.Client, "connector-adminclient-"+d.Name, slog.New(slog.DiscardHandler))
	defer client.Close()
	group := sinkGroup{kafka.NewMember(client, d.Consumer.Group, ""), client, n.Tasks.History, d}
	if mayHaveJoined {
		if members, err := group.Members(ctx); err != nil || len(members) > 0 {
			return nil, err
		}
	}
	state, err := group.read(ctx)
	if err != nil {
		return nil, err
	}
	held, err := client.Held(ctx, d.Subscription, d.Consumer.Fetch.Isolation)
	lag := make(map[kafka.PartitionName]int64, len(held))
	for _, r := range held {
		name, next := kafka.NameOf(r.TopicPartition), r.Start
		if position, found := state.Positions[name]; found {
			next = position.Offset
		} else if d.Consumer.Reset == kafka.ResetLatest {
			next = r.End
		}
		lag[name] = max(r.End-next, 0)
	}
	return lag, err
}
