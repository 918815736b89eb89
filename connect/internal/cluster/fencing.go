package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Zombie fencing, as in KIP-618. A task's successor locks it out by claiming the same transactional
// ID. But a new config may give the task's work to one of another number, or have fewer tasks.
// So before any task of a new config starts, the leader locks out all those of the last.

const (
	// ownTransactionTimeout is for the worker's own transactions, which hold a few records.
	ownTransactionTimeout = 15 * time.Second
	concurrentFences      = 16
)

var errReplaced = refuse(Unsettled, "Cannot complete request momentarily due to stale configuration (typically caused by a concurrent config change)")

func (n *Node) transactionalID(connector string, task int) string {
	return fmt.Sprintf("%s-%s-%d", n.Group.ID, connector, task)
}

// Fence is asked of the leader by a worker that is about to start an exactly-once source task.
func (n *Node) Fence(ctx context.Context, name string) error {
	if _, err := n.lead(); err != nil {
		return err
	}
	c, err := n.freshConnector(ctx, name)
	switch {
	case err != nil:
		return err
	case n.Kind(c) == catalog.Sink:
		return refuse(Invalid, "Connector %s is not a source connector", name)
	case !n.Defaults.Sources.Fences():
		return refuse(Invalid, "This worker does not have exactly-once source support enabled.")
	}

	// A second round would lock out the tasks that the first let start.
	release, err := n.fencing.acquire(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	last := n.store.Configs.Fencing(name)
	if last.Covers(c) {
		return nil
	}
	if last.Tasks != 1 || len(c.Tasks) != 1 {
		if err := n.lockOut(ctx, c, last.Tasks); err != nil {
			return fmt.Errorf("fence the earlier tasks of %s: %w", name, err)
		}
	}
	return n.change(ctx, subject{connector: name}, func() (none store.Edit, _ error) {
		if now, exists := n.store.Configs.Connector(name); !exists || now.TasksRevision != c.TasksRevision {
			return none, errReplaced
		}
		return store.PutFencing(name, len(c.Tasks)), nil
	})
}

func (n *Node) lockOut(ctx context.Context, c store.Connector, tasks int) error {
	if tasks == 0 {
		return nil
	}
	definition, _, err := n.define(ctx, c.Config)
	if err != nil && len(n.Catalog.Foreign(c.Config)) > 0 {
		definition, err = n.Catalog.ResolveForFencing(c.Config, n.Defaults)
	}
	if err != nil {
		return err
	}
	if definition.Plugin.InJava {
		return definition.Secrets.ConcealError(n.Catalog.Java.Fence(ctx, c.Name, definition.Props, tasks))
	}
	admin := newClient(definition.Admin, "connector-adminclient-"+c.Name, n.connectorLog(definition))
	defer admin.Close()
	producer := newClient(definition.Producer.Client, "connector-producer-"+c.Name, n.connectorLog(definition))
	defer producer.Close()
	consumer := newClient(definition.Source.Reader, "connector-consumer-"+c.Name, n.connectorLog(definition))
	defer consumer.Close()
	reach := n.reach(definition, consumer)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentFences)
	for task := range tasks {
		group.Go(func() error {
			id := n.transactionalID(c.Name, task)
			err := admin.Fence(ctx, id, reach.Seal)
			if err == nil && task >= len(c.Tasks) {
				// No task will claim it, and close what Kafka has left open.
				_, err = producer.Claim(ctx, id, ownTransactionTimeout, reach)
			}
			return err
		})
	}
	if err = group.Wait(); errors.Is(err, kafka.ErrTransactionLost) {
		return ErrRebalancing
	}
	return definition.Secrets.ConcealError(err)
}

// reach returns where a source may have written. Transforms can route to any topic, and those in use are not always tracked.
func (n *Node) reach(d *catalog.Definition, consumer *kafka.Client) kafka.Reach {
	offsets := cmp.Or(d.Source.OffsetsTopic, n.Topics.Offsets.Name)
	topics := append(n.store.Statuses.Topics(d.Name), offsets)
	if d.Source.Staging != nil {
		topics = append(topics, d.Source.Staging.Topic)
	}
	return kafka.Reach{Topics: topics, Anywhere: true, Seal: kafka.Seal{Topic: offsets, Reader: consumer}}
}

// claim takes over the transactional ID of a run's task. If that has been replaced, it waits for the run's end.
func (r *run) claim(ctx context.Context, clients store.Clients, d *catalog.Definition) (*kafka.Transactor, error) {
	n, c := r.node, r.connector
	if err := r.awaitTurnToClaim(ctx); err != nil {
		return nil, err
	}
	transactor, err := clients.Producer.Claim(ctx, n.transactionalID(c.Name, r.slot.unit.Task), d.Producer.TransactionTimeout, n.reach(d, clients.Consumer))
	if err != nil {
		return nil, err
	}
	// Task configs that come after this check are followed by a fencing that comes after the claim.
	return transactor, r.awaitCurrent(ctx)
}

func (r *run) awaitTurnToClaim(ctx context.Context) error {
	// In this order, so that a zombie rarely disturbs its successor, and never goes on.
	if err := r.awaitCurrent(ctx); err != nil {
		return err
	}
	return r.awaitFencing(ctx)
}

func (r *run) awaitCurrent(ctx context.Context) error {
	configs := r.node.store.Configs
	if err := configs.CatchUp(ctx); err != nil {
		return err
	}
	if now, exists := configs.Connector(r.connector.Name); !exists || now.TasksRevision != r.connector.TasksRevision {
		<-ctx.Done() // The supervisor has seen the same.
		return ctx.Err()
	}
	return r.awaitLease(ctx)
}

func (r *run) awaitFencing(ctx context.Context) error {
	n, c := r.node, r.connector
	outage := publishPolicy.Outage(n.Log.With("connector", c.Name), "have the leader fence earlier tasks")
	for !n.store.Configs.Fencing(c.Name).Covers(c) {
		err := n.Fence(ctx, c.Name)
		if leader, ok := errors.AsType[*Elsewhere](err); ok {
			err = n.askToFence(ctx, leader, c.Name)
		}
		if refused, ok := errors.AsType[*Error](err); ok && refused.Reason != Invalid {
			err = outage.Wait(ctx, err)
		}
		if err != nil {
			return err
		}
	}
	outage.End()
	return nil
}

func (n *Node) askToFence(ctx context.Context, leader *Elsewhere, name string) error {
	res, err := n.Send(ctx, leader, Request{Method: http.MethodPut, Target: "/connectors/" + url.PathEscape(name) + "/fence", Header: n.signed(nil)})
	switch {
	case err != nil:
		return err
	case res.Status >= http.StatusMultipleChoices:
		reason := Unavailable
		if res.Status == http.StatusBadRequest || (res.Status == http.StatusInternalServerError && !bytes.Contains(res.Body, []byte("Request timed out"))) {
			reason = Invalid
		}
		return refuse(reason, "asked to fence earlier tasks, the leader at %s answered %d: %.500s", leader.URL, res.Status, res.Body)
	}
	return n.store.Configs.CatchUp(ctx)
}

// claimLife is how long after a write its claim serves the next one. A claim takes longer than a write,
// so a burst of changes shares one. An older one may have been lost, or have expired.
const claimLife = 5 * time.Second

// leadersClaim is the leader's transactional ID, as a write that succeeded has left it.
type leadersClaim struct {
	transactor *kafka.Transactor
	// deposed tells one time as leader from another.
	deposed chan struct{}
	usedAt  time.Time
}

// asLeader runs write under a claim of the leader's transactional ID, or with nil until the roll-out
// has begun. Write checks that this worker leads: one that is deposed after that is locked out.
func (n *Node) asLeader(ctx context.Context, write func(*kafka.Transactor) error) (err error) {
	if !n.Defaults.Sources.Fences() {
		return write(nil)
	}
	last, deposed := n.lastClaim, n.term.Load().deposed
	n.lastClaim = leadersClaim{}
	transactor := last.transactor
	if last.deposed != deposed || time.Since(last.usedAt) > claimLife {
		transactor, err = n.client.Claim(ctx, "connect-cluster-"+n.Group.ID, ownTransactionTimeout, kafka.Reach{Topics: []string{n.Topics.Config.Name}})
	}
	inDoubt := err != nil && ctx.Err() != nil
	if err == nil {
		err = write(transactor)
		inDoubt = n.conclude(ctx, transactor) != nil
	}
	if inDoubt {
		signal(n.claimDue)
	} else if err == nil {
		n.lastClaim = leadersClaim{transactor, deposed, time.Now()}
	}
	if errors.Is(err, kafka.ErrTransactionLost) {
		return ErrRebalancing
	}
	return err
}

// conclude keeps a write that was given up on from holding up every reader of its topic.
func (n *Node) conclude(ctx context.Context, transactor *kafka.Transactor) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.Tasks.CommitTimeout)
	defer cancel()
	return transactor.Conclude(ctx)
}

// claimWhenDue claims the leader's transactional ID at each signal, if this worker leads. That locks out the last
// leader, and ends a transaction that it or this one has left open, for which all reads of the config topic wait.
func (n *Node) claimWhenDue(ctx context.Context) {
	inFlux := func(err error) bool {
		refused, ok := errors.AsType[*Error](err)
		return ok && refused.Reason == Unsettled && n.term.Load().leads
	}
	for n.Defaults.Sources.Fences() {
		select {
		case <-n.claimDue:
		case <-ctx.Done():
			return
		}
		_, err := retry.Do(ctx, publishPolicy.Outage(n.Log, "claim the leader's transactional ID"), inFlux, func() (none struct{}, _ error) {
			return none, n.change(ctx, subject{}, func() (store.Edit, error) { return store.Edit{}, nil })
		})
		if err != nil && ctx.Err() == nil && n.term.Load().leads {
			n.Log.Warn("could not claim the leader's transactional ID", "error", err)
		}
	}
}
