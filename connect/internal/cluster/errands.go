package cluster

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// errandDesk is where the leader takes on errands.
type errandDesk struct {
	// due holds a signal while there may be one that nobody is running.
	due chan struct{}
	// asking is held for a connector from the look at its last errand until the next is stored, or a user's own move is made.
	asking locks
	// running holds the groups whose errand this worker is at, and troubles the last error of each.
	running, troubles sync.Map
}

// ErrandState is how far an errand has come, for a user.
type ErrandState string

// The states.
const (
	ErrandNone ErrandState = "none"
	// ErrandPreparing lasts until the offsets are moved, and the connector is back in its state.
	ErrandPreparing ErrandState = "preparing"
	// ErrandDelivering lasts until the tasks have committed the offsets that they had before.
	ErrandDelivering ErrandState = "delivering"
	ErrandDone       ErrandState = "done"
	ErrandFailed     ErrandState = "failed"
)

// ErrandStatus is a sink's last errand, as the REST API has it.
type ErrandStatus struct {
	Serial int64              `json:"serial"`
	Kind   history.ErrandKind `json:"kind,omitempty"`
	Asked  string             `json:"asked,omitempty"`
	State  ErrandState        `json:"state"`
	// Held is set while no delivering can be done: the state of the connector, or FAILED for that of a task.
	Held string `json:"held,omitempty"`
	// Error is why it has failed, what holds up its preparation, or that task's trace.
	Error string `json:"error,omitempty"`
	// Total counts the offsets to be read again, and Left those of them that are not committed yet.
	Total int64 `json:"total"`
	Left  int64 `json:"left"`
	// Chosen counts the records among them that are delivered again, unless all are.
	Chosen int64 `json:"chosen"`
	history.Omissions
	// Selective says that the committed offsets are behind records which are delivered, and will not be again.
	Selective bool `json:"selective"`

	Notes   map[history.ErrandKind]json.RawMessage `json:"-"`
	Skipped []history.Place                        `json:"-"`
}

// IsOver reports whether nothing is left to do.
func (s *ErrandStatus) IsOver() bool {
	return s.State != ErrandPreparing && s.State != ErrandDelivering
}

// errandScene is a sink as a request finds it.
type errandScene struct {
	sinkGroup
	sink.State
	connector store.Connector
	// last is nil if the group has had no errand.
	last   *history.Errand
	status ErrandStatus
}

// withScene calls use on the leader.
func (n *Node) withScene(ctx context.Context, name string, use func(*errandScene) error) error {
	if _, err := n.lead(); err != nil {
		return err
	}
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	c, err := n.Connector(name)
	if err != nil {
		return err
	}
	if n.Kind(c) == catalog.Source {
		return refuse(Invalid, "Connector %s is a source, and this is for sinks", name)
	}
	if n.isHosted(c.Config) {
		return refuse(Invalid, "Connector %s runs in the Java host, and this is for built-in sinks", name)
	}
	d, _, err := n.define(ctx, c.Config)
	if err != nil {
		return err
	}
	return d.Secrets.ConcealError(n.withGroup(d, func(group sinkGroup) (err error) {
		s := &errandScene{sinkGroup: group}
		// In this order, or offsets from before a move could be taken for those after it.
		if s.last, err = group.archive.Errand(ctx, d.Consumer.Group.ID); err != nil {
			return err
		}
		if s.State, err = group.read(ctx); err != nil {
			return err
		}
		// An errand that has ended meanwhile has changed the target.
		if s.connector, err = n.Connector(name); err != nil {
			return err
		}
		s.status = n.errandStatus(s)
		return use(s)
	}))
}

// Errand returns how a sink's last errand stands.
func (n *Node) Errand(ctx context.Context, name string) (status ErrandStatus, _ error) {
	err := n.withScene(ctx, name, func(s *errandScene) error { status = s.status; return nil })
	return status, err
}

func (n *Node) errandStatus(s *errandScene) ErrandStatus {
	e := s.last
	if e == nil {
		return ErrandStatus{State: ErrandNone}
	}
	status := ErrandStatus{Serial: e.Serial, Kind: e.Kind, Asked: e.Asked, Error: e.Error, Omissions: e.Omissions, Notes: e.Notes, Skipped: e.Skipped}
	for i := range e.Moves {
		m := &e.Moves[i]
		status.Total, status.Chosen = status.Total+max(m.From-m.To, 0), status.Chosen+int64(len(m.Picks))
		if e.Kind == history.Rewind {
			status.Left += s.leftOf(m)
		}
	}
	// They outlast their errand if a record is skipped meanwhile.
	for _, selection := range s.Book.Selections() {
		left := s.leftOf(&selection.Move)
		status.Left, status.Selective = status.Left+left, status.Selective || left > 0
	}
	switch status.Total = max(status.Total, status.Left); {
	case e.IsPending():
		status.State, status.Left = ErrandPreparing, status.Total
		if trouble, found := n.errands.troubles.Load(e.Group); found {
			status.Error, _ = trouble.(string)
		}
	case e.Error != "":
		status.State = ErrandFailed
	case status.Left > 0:
		status.State = ErrandDelivering
		status.Held, status.Error = n.holdUp(s.connector)
	default:
		status.State = ErrandDone
	}
	return status
}

// holdUp returns the state that keeps a connector from delivering, if any.
func (n *Node) holdUp(c store.Connector) (state, trace string) {
	if c.Target != store.Started {
		return string(c.Target), ""
	}
	status, _ := n.Status(c.Name) // Without one, no task has failed.
	for _, unit := range status.Units {
		if unit.State == store.StateFailed {
			return string(unit.State), unit.Trace
		}
	}
	return "", ""
}

// leftOf returns how far a partition is from where it was moved back from.
func (s *errandScene) leftOf(m *history.Move) int64 {
	position, found := s.Positions[m.Name()]
	if !found || !m.IsIn(s.Topics) {
		return 0
	}
	end := m.From
	if l := s.Book.Lineages[m.Topic]; l.LossCount(m.Partition) > m.Losses {
		end = min(end, l.LastLoss(m.Partition))
	}
	return max(end-max(position.Offset, m.To), 0)
}

// checkFree refuses an errand while the last one is in its way. Only a skip may come during a selection.
func (s *errandScene) checkFree(kind history.ErrandKind) error {
	switch {
	case s.last.IsPending():
		return refusePending(s.last)
	case s.status.Selective && kind != history.Skip:
		return refuse(Conflict, "Connector %s is still delivering the records of a repair or a redelivery, with %d offsets to go. "+
			"Try again when that is done", s.connector.Name, s.status.Left)
	}
	return nil
}

func refusePending(e *history.Errand) error {
	return refuse(Conflict, "Connector %s is being prepared for a %s. Try again when that is done", e.Connector, e.Kind)
}

// ask stores the errand that compose makes of a scene, and has it run. With a nil errand, it returns the last one's status.
func (n *Node) ask(ctx context.Context, name string, compose func(*errandScene) (*history.Errand, error)) (ErrandStatus, error) {
	unlock, err := n.errands.asking.acquire(ctx, name)
	if err != nil {
		return ErrandStatus{}, err
	}
	defer unlock()
	var status ErrandStatus
	err = n.withScene(ctx, name, func(s *errandScene) error {
		e, err := compose(s)
		if status = s.status; e == nil || err != nil {
			return err
		}
		if err := s.checkFree(e.Kind); err != nil {
			return err
		}
		e.Group, e.Connector = s.definition.Consumer.Group.ID, name
		if e.Serial, e.Step = s.status.Serial+1, history.Asked; s.last != nil {
			e.Legacy = s.last.Legacy
		}
		defer signal(n.errands.due) // A write without a reply may land.
		if err := s.archive.KeepErrand(ctx, e); err != nil {
			return err
		}
		s.last = e
		status = n.errandStatus(s)
		return nil
	})
	return status, err
}

// besideErrands makes a user's own change of a sink's offsets, unless an errand is about to change them.
func (n *Node) besideErrands(ctx context.Context, d *catalog.Definition, change func() error) error {
	unlock, err := n.errands.asking.acquire(ctx, d.Name)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := n.Tasks.History.Errand(ctx, d.Consumer.Group.ID)
	if err != nil {
		return err
	}
	if e.IsPending() {
		return refusePending(e)
	}
	n.audits.forget(n.audits.of(d.Name)) // A repair from it could double what is delivered from the new offsets.
	return change()
}

// ChooseTarget is [Node.SetTarget] for a user. An errand that has stopped the connector then does not undo the user's own stop.
func (n *Node) ChooseTarget(ctx context.Context, name string, target store.Target) error {
	var underWay bool
	n.errands.running.Range(func(any, any) bool { underWay = true; return false })
	if target != store.Stopped || !underWay {
		return n.SetTarget(ctx, name, target)
	}
	unlock, err := n.errands.asking.acquire(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := n.SetTarget(ctx, name, target); err != nil {
		return err
	}
	errands, err := n.Tasks.History.Errands(ctx)
	for _, e := range errands {
		if e.Connector == name && e.IsPending() {
			return n.Tasks.History.KeepStop(ctx, e)
		}
	}
	return err
}

// overrulingSelections makes a user's moves, and ends the selections of the partitions that those take back: the user wants all of their records.
func (n *Node) overrulingSelections(ctx context.Context, d *catalog.Definition, moves map[kafka.PartitionName]*int64, move func() error) error {
	var overruled []*history.Selection
	err := n.withGroup(d, func(group sinkGroup) error {
		state, err := group.read(ctx)
		if err != nil {
			return err
		}
		for _, s := range state.Book.Selections() {
			if to, moved := moves[s.Name()]; moved && (to == nil || *to < state.Positions[s.Name()].Offset) {
				overruled = append(overruled, s)
			}
		}
		return move()
	})
	if err != nil {
		return err
	}
	return n.Tasks.History.DropSelections(ctx, overruled...)
}
