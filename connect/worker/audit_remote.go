package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/connect/internal/audit"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// runOn has a cluster's leader audit the connector, and repair it if that was asked for.
func (c *auditCommand) runOn(ctx context.Context, o *operator) error {
	errand, err := o.lastErrand(ctx, c.Connector)
	if err == nil && c.repair && !errand.IsOver() {
		o.say(fmt.Sprintf("A %s is under way, and comes first.\n", errand.Kind))
		err = c.await(ctx, o, errand)
	}
	if err != nil {
		return err
	}
	found, err := c.auditOn(ctx, o)
	if err != nil {
		return err
	}
	if plan := (repairPlan{found.Report, c.allowDoubles}); c.repair && plan.changes() {
		if err := o.confirm(ctx, plan); err != nil {
			return errors.Join(err, found.Report.Err())
		}
		request := map[string]any{"audit": found.ID, "allow_doubles": c.allowDoubles}
		if err := o.cluster.Do(ctx, http.MethodPost, remote.OwnPath(c.Connector, "/repair"), request, &errand); err != nil {
			return err
		}
		if err := c.await(ctx, o, errand); err != nil {
			return err
		}
		o.say("The repair is done. Auditing again.\n")
		if found, err = c.auditOn(ctx, o); err != nil {
			return err
		}
	}
	return errors.Join(o.print(found.Report), found.Report.Err())
}

// await returns nil once an errand's records are delivered.
func (c *auditCommand) await(ctx context.Context, o *operator, errand cluster.ErrandStatus) error {
	errand, err := o.followErrand(ctx, c.Connector, errand)
	if err == nil && errand.Held != "" {
		err = errors.New(heldSentence(c.Connector, errand.Held))
	}
	return err
}

func milliseconds(d time.Duration) int32 { return int32(min(d.Milliseconds(), math.MaxInt32)) }

// auditOn returns an audit that is done. It begins anew if the leader crashes, or changes.
func (c *auditCommand) auditOn(ctx context.Context, o *operator) (status cluster.AuditStatus, err error) {
	path := remote.OwnPath(c.Connector, "/audit")
	request := cluster.AuditRequest{
		Since: c.since, IgnoreFields: c.IgnoredFields, Examples: &c.Examples, TimeoutMS: milliseconds(c.Patience), WaitMS: new(milliseconds(c.Wait)),
	}
	if err := o.cluster.Do(ctx, http.MethodPost, path, request, &status); err != nil {
		return status, err
	}
	var step string
	answered := time.Now()
	for pause := 50 * time.Millisecond; status.State == cluster.AuditRunning; pause = min(pause+pause/2, time.Second) {
		if status.Step != step {
			step = status.Step
			o.progress.Begin(step, status.Total)
		}
		o.progress.Show(status.Done)

		var next cluster.AuditStatus
		if err = retry.Sleep(ctx, pause); err != nil {
			parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			return status, errors.Join(err, o.cluster.Do(parting, http.MethodDelete, path, nil, nil))
		}
		if err = o.cluster.Get(ctx, path, &next); err == nil && next.ID != status.ID {
			o.say("The worker has lost the audit. Beginning again.\n")
			next = cluster.AuditStatus{}
			err = o.cluster.Do(ctx, http.MethodPost, path, request, &next)
		}
		if err == nil {
			status, answered = next, time.Now()
		} else if ctx.Err() == nil && !mayAnswerLater(err, answered) {
			return status, err
		}
	}
	if status.Report == nil {
		return status, errors.New(status.Error)
	}
	return status, nil
}

// repairPlan is a report, and what its repair will change.
type repairPlan struct {
	*audit.Report
	allowDoubles bool
}

func (p repairPlan) writes() int {
	if p.allowDoubles {
		return p.Repair.Write + p.Repair.Unsure
	}
	return p.Repair.Write
}

func (p repairPlan) changes() bool { return p.writes()+p.Repair.Remove > 0 }

func (p repairPlan) Text() string {
	var page terminal.Page
	page.Line("")
	page.Line("This removes %d rows, and has connector %s write %d records again. It stops the connector for a moment.", p.Repair.Remove, p.Connector, p.writes())
	if p.Undelivered > 0 {
		page.Line("It also tries the undelivered records that the current config accepts. One that the destination refuses is a bad record again.")
	}
	return p.Report.Text() + page.String()
}
