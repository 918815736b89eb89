package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/audit"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/store"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// An audit changes nothing, so the leader keeps it in memory only. After a crash it is run again.

const (
	// auditsAtOnce bounds the memory that audits take from the tasks.
	auditsAtOnce = 2
	// reportLife is how long a report is kept, and can be repaired from.
	reportLife = 15 * time.Minute
	// maxServedExamples keeps a report small.
	maxServedExamples = 1000
)

// AuditRequest is a user's choices, as the REST API has them.
type AuditRequest struct {
	Since        string   `json:"since,omitempty"`
	IgnoreFields []string `json:"ignore_fields,omitempty"`
	Examples     *int     `json:"examples,omitempty"`
	TimeoutMS    int32    `json:"timeout_ms,omitempty"`
	WaitMS       *int32   `json:"wait_ms,omitempty"`
}

// AuditState is how far an audit has come.
type AuditState string

// The states. An audit that has a report is done, whatever its verdict.
const (
	AuditNone    AuditState = "none"
	AuditRunning AuditState = "running"
	AuditDone    AuditState = "done"
	AuditFailed  AuditState = "failed"
)

// AuditStatus is a connector's last audit, as the REST API has it.
type AuditStatus struct {
	ID    string     `json:"id,omitempty"`
	State AuditState `json:"state"`
	// Step is what it is doing. Total is an estimate, or zero.
	Step   string        `json:"step,omitempty"`
	Done   int64         `json:"done"`
	Total  int64         `json:"total"`
	Error  string        `json:"error,omitempty"`
	Report *audit.Report `json:"report,omitempty"`
}

// auditDesk holds the last audit of each connector.
type auditDesk struct {
	// asked hands new ones to runAudits, and turns holds a signal for each that is at work.
	asked chan *auditRun
	turns chan struct{}

	mu   sync.Mutex
	runs map[string]*auditRun
}

type auditRun struct {
	name    string
	request AuditRequest
	options audit.Options
	// called is closed when it is called off.
	called  chan struct{}
	callOff func()

	mu     sync.Mutex
	status AuditStatus
	// config and after are the connector's config and its last errand when it began. After is negative if that was not over.
	config map[string]string
	after  int64
}

func (r *auditRun) change(f func(*AuditStatus)) AuditStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.status)
	return r.status
}

func (r *auditRun) Begin(step string, total int64) {
	r.change(func(s *AuditStatus) { s.Step, s.Done, s.Total = step, 0, total })
}

func (r *auditRun) Show(done int64) { r.change(func(s *AuditStatus) { s.Done = done }) }

func (r *auditRun) read() AuditStatus {
	if r == nil {
		return AuditStatus{State: AuditNone}
	}
	return r.change(func(*AuditStatus) {})
}

func (d *auditDesk) of(name string) *auditRun {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.runs[name]
}

// forget calls an audit off, or drops its report. It may be nil.
func (d *auditDesk) forget(r *auditRun) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r == nil {
		return
	}
	if r.callOff(); d.runs[r.name] == r {
		delete(d.runs, r.name)
	}
}

func (r AuditRequest) options() (o audit.Options, err error) {
	o = audit.Options{
		Examples: audit.DefaultExamples, IgnoredFields: r.IgnoreFields, Wait: audit.DefaultWait,
		Patience: cmp.Or(time.Duration(r.TimeoutMS)*time.Millisecond, audit.DefaultPatience),
	}
	if r.Examples != nil {
		o.Examples = *r.Examples
	}
	if r.WaitMS != nil {
		o.Wait = time.Duration(*r.WaitMS) * time.Millisecond
	}
	if r.Since != "" {
		if o.Since, err = terminal.ParseTime(r.Since, time.Now()); err != nil {
			return o, refuse(Invalid, "Cannot audit since %q: %v", r.Since, err)
		}
	}
	if o.Examples < 0 || o.Examples > maxServedExamples || o.Patience < 0 || o.Wait < 0 {
		return o, refuse(Invalid, "A worker gives from 0 to %d examples, and takes no negative time", maxServedExamples)
	}
	return o, nil
}

// BeginAudit starts an audit of a sink, unless the same one is running.
func (n *Node) BeginAudit(ctx context.Context, name string, request AuditRequest) (AuditStatus, error) {
	options, err := request.options()
	if err != nil {
		return AuditStatus{}, err
	}
	err = n.withScene(ctx, name, func(s *errandScene) error {
		if _, auditable := s.definition.Connector.(connect.Auditable); !auditable {
			return refuse(Invalid, "A connector of class %s cannot be audited, since it has no way to read a destination back", s.definition.Plugin.Class)
		}
		return nil
	})
	if err != nil {
		return AuditStatus{}, err
	}

	d := &n.audits
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.runs[name]
	if status := last.read(); status.State == AuditRunning {
		if !reflect.DeepEqual(last.request, request) {
			return status, refuse(Conflict, "Another audit of connector %s is running. Try again when it is done", name)
		}
		return status, nil
	}
	r := &auditRun{name: name, request: request, options: options, called: make(chan struct{})}
	r.callOff = sync.OnceFunc(func() { close(r.called) })
	r.status = AuditStatus{ID: rand.Text(), State: AuditRunning, Step: "Waiting for other audits"}
	select {
	case d.asked <- r:
	case <-ctx.Done():
		return AuditStatus{}, ctx.Err()
	}
	if d.runs[name] = r; last != nil {
		last.callOff()
	}
	return r.read(), nil
}

// Audit returns how a connector's last audit stands.
func (n *Node) Audit(name string) (AuditStatus, error) {
	if _, err := n.lead(); err != nil {
		return AuditStatus{}, err
	}
	_, err := n.Connector(name)
	return n.audits.of(name).read(), err
}

// EndAudit calls a connector's audit off, or drops its report.
func (n *Node) EndAudit(name string) error {
	_, err := n.Audit(name)
	if err == nil {
		n.audits.forget(n.audits.of(name))
	}
	return err
}

// runAudits runs those that are asked for, until ctx ends.
func (n *Node) runAudits(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		select {
		case r := <-n.audits.asked:
			working, cancel := context.WithCancel(ctx)
			// What another leader does meanwhile would not outdate the report.
			deposed := n.term.Load().deposed
			running.Go(func() {
				defer cancel()
				defer n.audits.forget(r)
				select {
				case <-r.called:
				case <-deposed:
				case <-working.Done():
				}
			})
			running.Go(func() {
				defer cancel()
				n.runAudit(working, r)
				select {
				case <-time.After(reportLife):
				case <-working.Done():
				}
			})
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) runAudit(ctx context.Context, r *auditRun) {
	select {
	case n.audits.turns <- struct{}{}:
		defer func() { <-n.audits.turns }()
	case <-ctx.Done():
		return
	}
	var report *audit.Report
	err := n.withScene(ctx, r.name, func(s *errandScene) (err error) {
		if r.config, r.after = s.connector.Config, s.status.Serial; !s.status.IsOver() {
			r.after = -1
		}
		o := r.options
		o.History, o.Skipped, o.Progress = s.Book, s.status.Skipped, r
		o.Statuses = func(ctx context.Context) ([]store.UnitStatus, error) {
			err := n.CatchUp(ctx)
			status, _ := n.Status(r.name) // Without one, no task has failed.
			return status.Units, err
		}
		report, err = audit.Run(ctx, s.definition, o, n.connectorLog(s.definition))
		return err
	})
	if ctx.Err() != nil {
		return
	}
	r.change(func(s *AuditStatus) {
		if *s = (AuditStatus{ID: s.ID, State: AuditDone, Report: report}); err != nil {
			s.State, s.Error = AuditFailed, err.Error()
		}
	})
}

// Repair removes the rows that an audit has found too many, and begins to deliver the records whose rows are missing or stale.
func (n *Node) Repair(ctx context.Context, name, auditID string, allowDoubles bool) (ErrandStatus, error) {
	return n.ask(ctx, name, func(s *errandScene) (*history.Errand, error) {
		r := n.audits.of(name)
		status := r.read()
		if status.ID != auditID || status.State != AuditDone || r.after != s.status.Serial || !maps.Equal(r.config, s.connector.Config) {
			return nil, refuse(Conflict, "That audit of connector %s has expired, or the connector has been changed or repaired since it began. Audit again", name)
		}
		request := Resend{Kind: history.Repair, After: r.after}
		request.Records, request.Judged = status.Report.Repair.Records(allowDoubles)
		e, err := s.resend(request)
		if err == nil {
			err = s.checkFree(e.Kind)
		}
		if err != nil {
			return nil, err
		}
		// After a crash between the two, the next audit finds the records of stale rows missing.
		return e, status.Report.Repair.RemoveRows(ctx, s.definition, n.connectorLog(s.definition))
	})
}
