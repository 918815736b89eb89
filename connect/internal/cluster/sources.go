package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/dedup"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink"
	"github.com/lockstep/lockstep/connect/internal/source"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// withOffsets calls use with a source's offsets and clients, which are named after user.
func (n *Node) withOffsets(
	ctx context.Context, d *catalog.Definition, user string, log *slog.Logger, use func(context.Context, *source.Runtime) error,
) error {
	s := &source.Runtime{Offsets: n.store.Offsets.Of(d.Name, log), Clients: store.Clients{
		Admin:    newClient(d.Admin, "connector-adminclient-"+user, log),
		Consumer: newClient(d.Source.Reader, "connector-consumer-"+user, log),
		Producer: newClient(d.Producer.Client, "connector-producer-"+user, log),
	}}
	defer s.Clients.Admin.Close()
	defer s.Clients.Consumer.Close()
	defer s.Clients.Producer.Close()
	defer s.Offsets.Close()

	using, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	spec := n.Topics.Offsets
	var err error
	if spec.Name, err = n.ownOffsetsTopic(ctx, d, s.Clients); spec.Name != "" {
		err = s.Offsets.UseTopic(ctx, s.Clients, spec, fail)
	}
	if err != nil {
		return fmt.Errorf("open the connector's offsets: %w", err)
	}
	err = use(using, s)
	storing, cancel := n.outlast(ctx)
	defer cancel()
	s.Offsets.StoreStops(storing, err != nil && ctx.Err() == nil)
	if ctx.Err() != nil || using.Err() == nil {
		return err
	}
	return context.Cause(using)
}

// ownOffsetsTopic returns "" if a source's offsets go to the worker's topic. A transaction
// cannot span two clusters, so a source that writes to another has its offsets there.
func (n *Node) ownOffsetsTopic(ctx context.Context, d *catalog.Definition, clients store.Clients) (string, error) {
	if !d.Source.Transactional && d.Source.OffsetsTopic == "" {
		return "", nil
	}
	var cluster string
	for _, client := range []*kafka.Client{clients.Producer, clients.Consumer, clients.Admin} {
		id, err := client.ClusterID(ctx)
		if err != nil {
			return "", err
		}
		if cluster = cmp.Or(cluster, id); id != cluster {
			return "", errors.New("its producer, consumer and admin client reach different Kafka clusters: give all three the same bootstrap.servers")
		}
	}
	name := cmp.Or(d.Source.OffsetsTopic, n.Topics.Offsets.Name)
	if cluster != n.store.ClusterID {
		return name, nil
	}
	switch name {
	case n.Topics.Config.Name, n.Topics.Status.Name:
		return "", fmt.Errorf("offsets.storage.topic is %s, which the worker uses for something else", name)
	case n.Topics.Offsets.Name:
		return "", nil
	}
	return name, nil
}

// work runs the task, and lends a source what it needs from the cluster.
func (r *run) work(ctx context.Context, t *task.Task) error {
	d := t.Definition
	if d.Plugin.InJava {
		return r.workHosted(ctx, t)
	}
	if d.Plugin.Kind != catalog.Source {
		return sink.Run(ctx, t)
	}
	return r.node.withOffsets(ctx, d, fmt.Sprintf("%s-%d", d.Name, t.Number), t.Log, func(ctx context.Context, s *source.Runtime) error {
		if s.Tasks = len(r.connector.Tasks); d.Source.Transactional {
			s.Claim = func(ctx context.Context) (*kafka.Transactor, error) {
				return r.claim(ctx, s.Clients, d)
			}
		}
		return runUnlessStopped(ctx, t, s)
	})
}

func (n *Node) sourceOffsets(ctx context.Context, c store.Connector) (stored []store.Stored, _ error) {
	definition, _, err := n.define(ctx, c.Config)
	if err != nil {
		if c.Config[catalog.KeyOffsetsTopic] != "" {
			return nil, err
		}
		// The offsets of a connector that cannot run here are still worth seeing.
		return n.store.Offsets.Of(c.Name, n.Log).List(ctx)
	}
	err = n.withOffsets(ctx, definition, c.Name, n.connectorLog(definition), func(ctx context.Context, s *source.Runtime) (err error) {
		stored, err = s.Offsets.List(ctx)
		return err
	})
	return stored, definition.Secrets.ConcealError(err)
}

// changeSourceOffsets calls change for a stopped source. Where its tasks wrote in transactions,
// they are locked out first, and change gets the transactor of the first.
func (n *Node) changeSourceOffsets(
	ctx context.Context, d *catalog.Definition, change func(context.Context, *store.SourceOffsets, *kafka.Transactor) error,
) error {
	return d.Secrets.ConcealError(n.withOffsets(ctx, d, d.Name, n.connectorLog(d), func(ctx context.Context, s *source.Runtime) (err error) {
		var transactor *kafka.Transactor
		if d.Source.Transactional {
			if err := n.Fence(ctx, d.Name); err != nil {
				return err
			}
			reach := n.reach(d, s.Clients.Consumer)
			if transactor, err = s.Clients.Producer.Claim(ctx, n.transactionalID(d.Name, 0), d.Producer.TransactionTimeout, reach); err != nil {
				return err
			}
			defer func() { _ = n.conclude(ctx, transactor) }() // Or else the next claim does.
		}
		if err := s.Offsets.CatchUp(ctx); err != nil {
			return err
		}
		return change(ctx, s.Offsets, transactor)
	}))
}

// checkStagingTopicIsOwn refuses a staging topic that is another connector's: each would emit and delete the other's messages.
func (n *Node) checkStagingTopicIsOwn(d *catalog.Definition) error {
	if d.Source.Staging == nil {
		return nil
	}
	topic := d.Source.Staging.Topic
	for _, name := range n.store.Configs.Names() {
		if other, _ := n.store.Configs.Connector(name); name != d.Name && n.stagingTopicOf(other) == topic {
			return refuse(Invalid, "Connector %s already has %s as its %s, and each needs its own", name, topic, dedup.KeyTopic)
		}
	}
	return nil
}

// stagingTopicOf returns the topic that a stored connector would stage in. It asks no plugin, so it may be called under a lock.
func (n *Node) stagingTopicOf(c store.Connector) string {
	staging := dedup.Config{Topic: strings.TrimSpace(c.Config[dedup.KeyTopic])}
	if n.Kind(c) == catalog.Source {
		staging.NameTopic(n.Defaults.GroupID, c.Name)
	}
	return staging.Topic
}
