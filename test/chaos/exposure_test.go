//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A glance is the cluster at one moment, less what could not be found out within a second.
type glance struct {
	sent       [2]positions
	groups     map[string][]testbed.GroupMember
	commits    kadm.FetchOffsetsResponses
	open       kadm.ListedTransactions
	connectors map[string]struct{ Status testbed.ConnectorStatus }
}

func (r *round) glance(ctx context.Context) *glance {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	groups := groupsOf(r.where((*pipeline).isSink))
	g := &glance{sent: [2]positions{r.feed.sent(events), r.feed.sent(changes)}}
	var asking sync.WaitGroup
	asking.Go(func() { g.groups, _ = testbed.GroupMembers(ctx, r.kafka.admin, groups...) })
	asking.Go(func() { g.commits = r.kafka.admin.FetchManyOffsets(ctx, groups...) })
	asking.Go(func() { g.open, _ = r.kafka.admin.ListTransactions(ctx, nil, []string{"Ongoing"}) })
	asking.Go(func() { _ = r.anyWorker().Do(ctx, http.MethodGet, "/connectors?expand=status", nil, &g.connectors) })
	asking.Wait()
	return g
}

// sinkIsBusy reports whether a task owns a partition that has records beyond its committed offset.
func (g *glance) sinkIsBusy(p *pipeline, on *worker) bool {
	commits, known := g.commits[p.connector.Group()]
	if !known || commits.Err != nil {
		return false
	}
	late := g.sent[p.input].beyond(commits.Fetched)
	return slices.ContainsFunc(g.groups[p.connector.Group()], func(member testbed.GroupMember) bool {
		owns := func(at place) bool { return member.Partitions.Lookup(at.topic, at.partition) }
		return (on == nil || strings.HasPrefix(member.ID, on.name)) && slices.ContainsFunc(late, owns)
	})
}

// sourceIsBusy reports whether a task has a transaction open.
func (g *glance) sourceIsBusy(cluster string, p *pipeline, on *worker) bool {
	for i, task := range g.connectors[p.connector.Name].Status.Tasks {
		_, isOpen := g.open[fmt.Sprintf("%s-%s-%d", cluster, p.connector.Name, i)]
		if isOpen && task.State == "RUNNING" && (on == nil || strings.HasSuffix(on.URL, task.WorkerID)) {
			return true
		}
	}
	return false
}

// busyOn returns the pipelines that are known to have records in flight on a worker, or on any for nil.
func (r *round) busyOn(ctx context.Context, w *worker) []*pipeline {
	g := r.glance(ctx)
	return r.where(func(p *pipeline) bool {
		if p.origin != nil {
			return g.sourceIsBusy(r.config["group.id"], p, w)
		}
		return g.sinkIsBusy(p, w)
	})
}

// awaitBusy is [round.busyOn], but gives a worker that has just come back a few seconds to get work.
func (r *round) awaitBusy(ctx context.Context, w *worker) (busy []*pipeline) {
	for range 10 {
		if busy = r.busyOn(ctx, w); len(busy) > 0 {
			break
		}
		pause(ctx, wavePace)
	}
	return busy
}

// busyAmong is [round.busyOn] for a fault that concerns only some pipelines, on any worker.
func (r *round) busyAmong(ctx context.Context, concerned []*pipeline) []*pipeline {
	return slices.DeleteFunc(r.busyOn(ctx, nil), func(p *pipeline) bool { return !slices.Contains(concerned, p) })
}
