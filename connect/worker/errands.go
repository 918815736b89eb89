package worker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/retry"
	"github.com/lockstep/lockstep/connect/internal/task"
)

// errandPatience is how long a command waits for a worker that has stopped answering. The errand does not depend on it.
const errandPatience = 2 * time.Minute

// lastErrand is the first request of a command that needs errands.
func (o *operator) lastErrand(ctx context.Context, name string) (status cluster.ErrandStatus, _ error) {
	if err := o.cluster.RequireLockstep(ctx); err != nil {
		return status, err
	}
	err := o.cluster.Get(ctx, remote.OwnPath(name, "/errand"), &status)
	return status, err
}

// followErrand shows an errand's progress until it is done, or waits for a connector that is stopped or paused.
func (o *operator) followErrand(ctx context.Context, name string, status cluster.ErrandStatus) (cluster.ErrandStatus, error) {
	return o.followUntil(ctx, name, status, func(s *cluster.ErrandStatus) bool { return s.IsOver() || s.Held != "" })
}

func (o *operator) followUntil(ctx context.Context, name string, status cluster.ErrandStatus, reached func(*cluster.ErrandStatus) bool) (cluster.ErrandStatus, error) {
	var shown cluster.ErrandStatus
	answered := time.Now()
	for pause := 50 * time.Millisecond; !reached(&status); pause = min(pause+pause/2, time.Second) {
		if status.State != shown.State {
			o.progress.Begin(strings.ToUpper(string(status.State[:1]))+string(status.State[1:]), status.Total)
		}
		if status.Error != "" && status.Error != shown.Error {
			o.say(sentence("Waiting: " + status.Error).Text())
		}
		o.progress.Show(status.Total - status.Left)
		shown = status

		var next cluster.ErrandStatus
		err := retry.Sleep(ctx, pause)
		if err == nil {
			err = o.cluster.Get(ctx, remote.OwnPath(name, "/errand"), &next)
		}
		switch {
		case err == nil:
			status, answered = next, time.Now()
		case ctx.Err() != nil, !mayAnswerLater(err, answered):
			return status, fmt.Errorf("the %s was begun, and goes on without this command: %w", status.Kind, err)
		}
	}
	switch {
	case status.State == cluster.ErrandFailed:
		return status, errors.New("nothing was changed: " + status.Error)
	case status.Held == "FAILED":
		return status, fmt.Errorf("the connector has failed, and the %s goes on when it runs again:\n%s", status.Kind, status.Error)
	}
	return status, nil
}

// mayAnswerLater reports whether a failed request for progress may be that of a cluster which is replacing its leader.
func mayAnswerLater(err error, answered time.Time) bool {
	code := remote.StatusOf(err)
	return time.Since(answered) < errandPatience && (code/100 != 4 || code == http.StatusConflict)
}

// heldSentence says how an errand goes on that waits for its connector.
func heldSentence(name, held string) string {
	return fmt.Sprintf("Connector %s is %s. To have it deliver the records, run: %s", name, strings.ToLower(held), task.Command("resume", name))
}
