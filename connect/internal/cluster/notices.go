package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// Notices returns those of a connector that nobody has acknowledged, in the order of their subjects.
func (n *Node) Notices(c store.Connector) (notices []store.Notice) {
	stored := n.store.Statuses.Notices(c.Name)
	for _, subject := range slices.Sorted(maps.Keys(stored)) {
		if notice := stored[subject]; notice.Kind == store.NoticeRemoved || c.Target == store.Stopped {
			notices = append(notices, notice)
		}
	}
	return notices
}

// Acknowledge removes a connector's notices up to a time, or all of them if that is zero.
func (n *Node) Acknowledge(ctx context.Context, name string, through time.Time) error {
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	if _, err := n.Connector(name); err != nil {
		return err
	}
	return n.store.Statuses.RemoveNotices(ctx, name, func(notice store.Notice) bool { return through.IsZero() || !notice.Time.After(through) })
}

// noteRemoved adds offsets to their partition's notice, and returns once that is stored. A task that starts anew may report some again.
func (n *Node) noteRemoved(ctx context.Context, unit store.Unit, removed connect.OffsetRange) error {
	statuses := n.store.Statuses
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	subject := fmt.Sprintf("removed-%s-%d", removed.Topic, removed.Partition)
	first, last, count := removed.Start, removed.End-1, removed.End-removed.Start
	if earlier, found := statuses.Notices(unit.Connector)[subject]; found && earlier.Last <= last {
		first, count = earlier.First, earlier.Counters[task.CountRemovedUnread]+min(count, last-earlier.Last)
	}
	return statuses.KeepNotice(ctx, unit.Connector, subject, store.Notice{
		Kind: store.NoticeRemoved, Time: time.Now(), Task: &unit.Task, First: first, Last: last,
		Counters: map[string]int64{task.CountRemovedUnread: count},
		Error: fmt.Sprintf("Kafka removed %d of the offsets %d to %d of topic %s, partition %d before they were read. The sink went on without their records.",
			count, first, last, removed.Topic, removed.Partition),
	})
}

// keepLastError saves what a stop is about to erase: why a unit has failed, or what last went wrong in a task. The caller holds the lock.
func (s *supervisor) keepLastError(sl *slot) {
	notice, incident, subject := store.Notice{Kind: store.NoticeLastError}, sl.watch.Last(), "connector"
	if sl.failure != nil {
		notice.Kind, incident = store.NoticeFailure, &sl.failure.Incident
	}
	if _, exists := s.node.store.Configs.Connector(sl.unit.Connector); !exists || incident == nil {
		return
	}
	if sl.unit.IsTask {
		notice.Task, notice.Counters, subject = &sl.unit.Task, sl.counters.Snapshot(), "task-"+strconv.Itoa(sl.unit.Task)
	}
	notice.Time, notice.Error = incident.Time, incident.Error
	s.node.store.Statuses.PutNotice(sl.unit.Connector, subject, notice)
}

// tidyNotices drops those of deleted connectors, and what was kept of tasks that have successors.
func (n *Node) tidyNotices() {
	for _, name := range n.store.Statuses.Noticed() {
		n.store.Statuses.DropNotices(name, func(notice store.Notice) bool {
			c, exists := n.store.Configs.Connector(name)
			return !exists || notice.Kind != store.NoticeRemoved && c.Target != store.Stopped && len(c.Tasks) > 0
		})
	}
}
