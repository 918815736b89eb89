// Package cluster decides what runs on this worker, and is the one way in for
// changes: a request becomes a record in the config topic, and the record, read
// back, starts or stops something.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/logging"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// Config is what a [Node] is made of.
type Config struct {
	WorkerID string
	// URL is where other workers reach this one, and Peers how it reaches them.
	URL   string
	Peers *http.Client
	// Version is reported as that of every built-in plugin.
	Version string
	Client  kafka.ClientConfig
	Group   kafka.GroupConfig
	Topics  store.Topics
	Options Options
	// OffsetFile is set for a standalone worker, which has neither group nor topics.
	OffsetFile string

	Catalog  *catalog.Catalog
	Defaults catalog.Defaults
	// Tasks lacks its history and its functions, which the node adds.
	Tasks task.Runtime
	Log   *slog.Logger
}

// Node is this worker's part in a cluster. Its other methods may be called once Ready is closed.
type Node struct {
	Config
	Levels *logging.Levels

	client     *kafka.Client
	store      *store.Store
	supervisor *supervisor

	ready chan struct{}
	// term is the last generation of the workers' group that this one was in.
	term atomic.Pointer[term]
	// configChanged holds a signal once a record of the config topic has been read.
	configChanged chan struct{}
	// writing is held from reading the config topic's state until the write that depends on it is read back.
	writing chan struct{}
	changes changeQueue
	// claimDue holds a signal while a transaction on the config topic may be open that nobody is ending.
	claimDue chan struct{}
	// lastClaim belongs to whoever holds writing.
	lastClaim leadersClaim
	// fencing is held for a connector while its earlier tasks are being locked out.
	fencing locks
	// topicIDs says, by bootstrap.servers, whether those brokers give topics IDs.
	topicIDs sync.Map
	rereader catalog.Rereader

	// claimedUnlisted is set if the leader was last told that the Java host has not listed its plugins.
	claimedUnlisted atomic.Bool

	errands   errandDesk
	audits    auditDesk
	chronicle chronicle
}

// NewNode returns a node that is not running.
func NewNode(config Config) *Node {
	n := &Node{
		Config: config, Levels: logging.NewLevels(config.Log),
		ready: make(chan struct{}), configChanged: make(chan struct{}, 1), writing: make(chan struct{}, 1),
		claimDue: make(chan struct{}, 1), errands: errandDesk{due: make(chan struct{}, 1)},
		audits: auditDesk{asked: make(chan *auditRun), turns: make(chan struct{}, auditsAtOnce), runs: make(map[string]*auditRun)},
	}
	n.Log = n.Levels.Named(n.Log, logging.Runtime)
	return n
}

// Ready is closed once the node has joined its group and read the internal topics.
func (n *Node) Ready() <-chan struct{} { return n.ready }

// Healthy reports whether the node is in touch with its group's coordinator.
func (n *Node) Healthy() bool { return n.term.Load().holdsLease() }

// KafkaClusterID returns the ID of the Kafka cluster.
func (n *Node) KafkaClusterID() string { return n.store.ClusterID }

// CatchUp returns once reads show what any worker has written so far.
func (n *Node) CatchUp(ctx context.Context) error { return n.store.CatchUp(ctx) }

// Run works until ctx ends, stops every task cleanly and returns nil; or returns
// why the worker cannot go on.
func (n *Node) Run(ctx context.Context) error {
	err := n.run(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (n *Node) run(ctx context.Context) (err error) {
	client := kafka.NewClient(n.Client, n.Log)
	defer client.Close()
	defer n.Peers.CloseIdleConnections()
	if n.store, err = n.openStore(ctx, client); err != nil {
		return err
	}
	n.client, n.Tasks.History = client, history.NewArchive(n.store.History)
	if java := n.Catalog.Java; java != nil {
		java.KeepOffsetsIn(n.store.Offsets)
		java.FollowLevels(n.Levels)
	}
	var known []string
	if n.OffsetFile == "" {
		known = append(known, n.Topics.Config.Name)
	}
	if _, err := n.askBrokers(ctx, client, n.Client, known...); err != nil {
		return err
	}

	// The store outlasts ctx: tasks that wind up still write offsets and statuses.
	storing, stopStoring := context.WithCancelCause(context.WithoutCancel(ctx))
	working, stopWorking := context.WithCancelCause(ctx)
	var storer sync.WaitGroup
	storer.Go(func() { stopWorking(n.store.Run(storing)) })
	defer storer.Wait()
	defer stopStoring(nil)

	// This worker may be the only one to know which offsets are lost, and is about to forget.
	var once sync.Once
	storeStops := func(cause error) {
		if errors.Is(cause, kafka.ErrTruncated) {
			once.Do(func() {
				stopStoring(cause)
				storer.Wait()
				ctx, cancel := n.outlast(ctx)
				defer cancel()
				n.store.StoreStops(ctx, n.Log)
			})
		}
	}
	stopWorking(n.work(working, client, storeStops))
	storeStops(context.Cause(working))
	return context.Cause(working)
}

func (n *Node) openStore(ctx context.Context, client *kafka.Client) (*store.Store, error) {
	if n.OffsetFile == "" {
		return store.Open(ctx, client, n.Topics, n.Log)
	}
	s, err := store.OpenStandalone(n.OffsetFile, n.Log)
	if err == nil {
		s.ClusterID, err = client.ClusterID(ctx)
	}
	return s, err
}

// work takes part in the cluster until ctx ends.
func (n *Node) work(ctx context.Context, client *kafka.Client, beforeLeaving func(cause error)) error {
	// Restarts and levels that were asked for before now are not this process's to act on.
	if err := n.store.CatchUpToOpen(ctx); err != nil {
		return err
	}
	n.supervisor = newSupervisor(context.WithoutCancel(ctx), n)
	n.store.Configs.OnChange(n.react)
	n.store.Statuses.OnChange(n.supervisor.defendStatus)

	working, stopWorking := context.WithCancelCause(ctx)
	defer stopWorking(nil)
	takePart, leave := n.workAlone, func(context.Context) {}
	if n.OffsetFile == "" {
		m := &membership{node: n, member: kafka.NewMember(client, n.Group, n.WorkerID), stopWorking: stopWorking}
		if err := n.checkTakeover(ctx, m.member); err != nil {
			return err
		}
		takePart, leave = m.run, m.member.Leave
	}

	// The membership lasts until the tasks are down and their stops are stored, or others would start them too early.
	member, resign := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	helpers.Go(func() { stopWorking(takePart(member)) })
	helpers.Go(func() { n.doLeadersChores(working) })
	helpers.Go(func() { n.claimWhenDue(working) })
	helpers.Go(func() { n.runErrands(working) })
	helpers.Go(func() { n.runAudits(working) })
	<-working.Done()
	n.supervisor.stop()
	beforeLeaving(context.Cause(working))
	resign()
	helpers.Wait()

	// A write that was given up on has yet to end its transaction.
	concluding, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.Tasks.CommitTimeout)
	defer cancel()
	_ = n.alone(concluding, func() error { return nil })

	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.Tasks.CommitTimeout)
	defer cancel()
	_ = n.store.Statuses.Flush(leaving) // The next owners write them all anew.
	leave(leaving)
	return context.Cause(working)
}

// react carries out a record of the config topic. It does not block.
func (n *Node) react(change store.Change) {
	n.supervisor.reconcile(change.Connector)
	if change.Restart != nil {
		n.supervisor.restartChosen(*change.Restart)
	}
	if level := change.Level; level != nil {
		if _, err := n.Levels.Set(level.Logger, level.Level); err != nil {
			n.Log.Warn("passed over a request to set a logger's level", "reason", err)
		}
	}
	signal(n.configChanged)
}

// signal leaves a signal in a channel with room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
