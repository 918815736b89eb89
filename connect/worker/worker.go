package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect/internal/budget"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/rest"
	"github.com/lockstep/lockstep/connect/internal/settings"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// worker is a node and its REST API.
type worker struct {
	// node is the first. See [worker.runNodes].
	node      *cluster.Node
	listeners *rest.Listeners
	routes    http.Handler

	rest *settings.REST
	// nodeLog is the log before a node has put its levels on it.
	nodeLog *slog.Logger
	// levelsPath names a [levelsFile], or is empty.
	levelsPath string
	// log4j has the levels that variables have given.
	log4j map[string]string
	// api is that of the current node.
	api atomic.Pointer[http.Handler]
}

// parser is [settings.Parse], [settings.ParseStandalone] or [settings.Strimzi.Parse].
type parser func(map[string]string, *catalog.Catalog) (*settings.Worker, []string, error)

// newWorker checks the config and binds the listeners. It does not touch Kafka.
func newWorker(ctx context.Context, p *process, parse parser, props map[string]string) (*worker, error) {
	s, warnings, err := parse(props, p.plugins)
	if err != nil {
		return nil, fmt.Errorf("the worker's config is invalid:\n%w", err)
	}
	for _, warning := range warnings {
		p.log.Warn(warning)
	}

	w := &worker{rest: &s.REST, nodeLog: s.Defaults.Secrets.ConcealLog(p.log)}
	if w.listeners, err = rest.Listen(ctx, &s.REST); err != nil {
		return nil, err
	}

	id, memory := w.listeners.Advertised().Host, divideMemory(s, p.log)
	if java := p.plugins.Java; java != nil {
		java.WorkFor(javahost.Worker{ID: id, Standalone: s.OffsetFile != "", Props: s.Props})
	}
	seat := s.Group.ID + "/" + id
	clusterName := s.Group.ID
	if s.OffsetFile != "" {
		clusterName = seat // Standalone workers may each run a task of one name, and share its partitions.
	}
	w.node = cluster.NewNode(cluster.Config{
		WorkerID: id, Version: version, Log: w.nodeLog,
		Client: s.Client, Group: s.Group, Topics: s.Topics, Options: s.Cluster, OffsetFile: s.OffsetFile,
		URL: w.listeners.Advertised().String(), Peers: rest.PeerClient(&s.REST),
		Catalog: p.plugins, Defaults: s.Defaults,
		Tasks: task.Runtime{
			Budget: budget.New(memory.Records), BatchBudget: budget.New(memory.Batches),
			Seat: seat, Cluster: clusterName,
			CommitInterval: s.CommitInterval, CommitTimeout: s.CommitTimeout, Grace: s.Grace,
		},
	})
	w.answerFor(w.node)
	w.routes = http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) { (*w.api.Load()).ServeHTTP(res, req) })
	return w, nil
}

func (w *worker) answerFor(node *cluster.Node) {
	w.api.Store(new(rest.NewHandler(node, w.rest, commit())))
}

// run serves until ctx ends or the node fails.
func (w *worker) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.runNodes(ctx) })
	group.Go(func() error { return w.listeners.Serve(ctx, w.routes, w.node.Log) })
	return w.node.Defaults.Secrets.ConcealError(group.Wait())
}

// runNodes replaces a node that has read what Kafka has since lost. Only one that
// starts from nothing is sure to agree with a worker that starts later.
func (w *worker) runNodes(ctx context.Context) error {
	for node := w.node; ; {
		err := w.runNode(ctx, node)
		if !errors.Is(err, kafka.ErrTruncated) {
			return err
		}
		node.Log.Error("starting again from what the internal topics hold", "reason", err)
		config := node.Config
		config.Log = w.nodeLog
		node = cluster.NewNode(config)
		w.answerFor(node)
	}
}

func (w *worker) runNode(ctx context.Context, node *cluster.Node) error {
	group, ctx := errgroup.WithContext(ctx)
	if len(w.log4j) > 0 {
		if err := node.Levels.Configure(w.log4j); err != nil {
			node.Log.Warn("passed over log levels", "reason", err)
		}
	}
	if w.levelsPath != "" {
		levels := &levelsFile{path: w.levelsPath, node: node}
		levels.apply()
		group.Go(func() error { return levels.follow(ctx) })
	}
	group.Go(func() error { return node.Run(ctx) })
	select {
	case <-node.Ready():
		node.Log.Info("ready", "rest", w.url(), "worker_id", node.WorkerID)
		if err := releaseStartupPages(); err != nil {
			node.Log.Debug("kept the pages that starting has touched", "error", err)
		}
		<-ctx.Done()
		node.Log.Info("stopping")
	case <-ctx.Done():
	}
	return group.Wait()
}

// runWith is [worker.run] for a worker that starts with some connectors, each from its file.
func (w *worker) runWith(ctx context.Context, files []string, creations []rest.Creation) error {
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return w.run(working) })
	group.Go(func() error {
		select {
		case <-w.node.Ready():
		case <-working.Done():
			return nil
		}
		for i, creation := range creations {
			if _, err := w.node.Create(working, creation.Name, creation.Config, creation.Target); err != nil && working.Err() == nil {
				return fmt.Errorf("%s: %w", files[i], err)
			}
		}
		return nil
	})
	return group.Wait()
}

func (w *worker) url() string { return w.listeners.URL() }
