package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// AnyRevision is that of task configs from a Java worker, which does not say what it made them from.
const AnyRevision = -1

var publishPolicy = retry.Policy{First: 20 * time.Millisecond, Longest: 5 * time.Second}

func taskConfigs(ctx context.Context, d *catalog.Definition, config map[string]string) ([]map[string]string, error) {
	tasks := make([]map[string]string, d.MaxTasks)
	if source, ok := d.Connector.(connect.SourceConnector); ok {
		var err error
		if tasks, err = source.Split(ctx, d.MaxTasks); err != nil {
			return nil, err
		}
		if len(tasks) > d.MaxTasks {
			return nil, fmt.Errorf("the connector made %d tasks, and tasks.max is %d", len(tasks), d.MaxTasks)
		}
	}
	configs := make([]map[string]string, len(tasks))
	for i, own := range tasks {
		configs[i] = maps.Clone(config)
		maps.Copy(configs[i], d.Restore(own))
		configs[i][catalog.KeyTaskClass] = d.Plugin.TaskClass()
	}
	return configs, nil
}

// publishTasks has task configs written, unless they are current or the connector has moved on.
//
// Current ones come after the connector's record. Compaction removes its earlier records, and a
// worker that starts then discards a commit that it reads before any (KAFKA-17719).
// They also come after the revision stale: writing them anew restarts the tasks on every worker.
func (n *Node) publishTasks(ctx context.Context, from store.Connector, tasks []map[string]string, stale int64) error {
	outage := publishPolicy.Outage(n.Log.With("connector", from.Name), "store the task configs")
	for {
		c, exists := n.store.Configs.Connector(from.Name)
		current := c.TasksRevision > max(c.Revision, stale) && !outdated(c) && slices.EqualFunc(c.Tasks, tasks, maps.Equal)
		if current || !exists || c.Revision != from.Revision || c.Target != from.Target {
			outage.End()
			return nil
		}
		err := n.PutTasks(ctx, c.Name, c.Revision, tasks)
		if leader, ok := errors.AsType[*Elsewhere](err); ok {
			err = n.sendTasks(ctx, leader, c, tasks)
		}
		if err != nil && !errors.Is(err, store.ErrTooLarge) {
			err = outage.Wait(ctx, err)
		}
		if err != nil {
			return fmt.Errorf("store the task configs: %w", err)
		}
	}
}

func (n *Node) sendTasks(ctx context.Context, leader *Elsewhere, c store.Connector, tasks []map[string]string) error {
	body, _ := json.Marshal(tasks) // Strings always encode.
	target := fmt.Sprintf("/connectors/%s/tasks?revision=%d", url.PathEscape(c.Name), c.Revision)
	res, err := n.Send(ctx, leader, Request{http.MethodPost, target, n.signed(body), body})
	switch {
	case err != nil:
		return err
	case res.Status == http.StatusRequestEntityTooLarge:
		return store.ErrTooLarge
	case res.Status != http.StatusNoContent:
		return fmt.Errorf("the leader at %s answered %d: %.500s", leader.URL, res.Status, res.Body)
	}
	return n.store.Configs.CatchUp(ctx)
}

// PutTasks replaces a connector's task configs, unless they were made from a revision that is past.
func (n *Node) PutTasks(ctx context.Context, name string, revision int64, tasks []map[string]string) error {
	return n.change(ctx, subject{connector: name}, func() (none store.Edit, _ error) {
		c, err := n.Connector(name)
		switch {
		case err != nil:
			return none, err
		case c.Target == store.Stopped && len(tasks) > 0:
			return none, refuse(Invalid, "Cannot submit non-empty set of task configs for stopped connector %s", name)
		case revision != AnyRevision && revision != c.Revision:
			return none, nil
		}
		return store.PutTasks(name, tasks), nil
	})
}
