package rest

import (
	"net/http"
	"time"

	"github.com/lockstep/lockstep/connect/internal/store"
)

type notice struct {
	Kind     store.NoticeKind `json:"kind"`
	Time     time.Time        `json:"time"`
	Error    string           `json:"error"`
	Task     *int             `json:"task,omitempty"`
	Counters map[string]int64 `json:"counters,omitempty"`
}

func (a *api) notices(c store.Connector) (shown []notice) {
	for _, n := range a.node.Notices(c) {
		shown = append(shown, notice{n.Kind, n.Time, n.Error, n.Task, n.Counters})
	}
	return shown
}

func (a *api) acknowledge(r *http.Request) (_ reply, err error) {
	var through time.Time
	if query := r.URL.Query(); query.Has("through") {
		if through, err = time.Parse(time.RFC3339, query.Get("through")); err != nil || through.IsZero() {
			return reply{}, badRequest("through must be a time such as 2026-01-31T12:00:00Z")
		}
	}
	return reply{status: http.StatusNoContent}, a.node.Acknowledge(r.Context(), nameParam(r), through)
}
