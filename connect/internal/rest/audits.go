package rest

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/lockstep/lockstep/connect/internal/cluster"
)

// routeAudits adds the routes that audit a sink on the leader, and repair what that finds.
func (a *api) routeAudits(r chi.Router) {
	r.Post("/lockstep/connectors/{name}/audit", a.serve(a.beginAudit))
	r.Get("/lockstep/connectors/{name}/audit", a.serve(a.getAudit))
	r.Delete("/lockstep/connectors/{name}/audit", a.serve(a.endAudit))
	r.Post("/lockstep/connectors/{name}/repair", a.serve(a.repair))
}

func (a *api) beginAudit(r *http.Request) (reply, error) {
	var request cluster.AuditRequest
	if err := readForm(r, &request, `{"since": ..., "ignore_fields": [...], "examples": ..., "timeout_ms": ..., "wait_ms": ...}, or a part of that`); err != nil {
		return reply{}, err
	}
	status, err := a.node.BeginAudit(r.Context(), nameParam(r), request)
	return reply{status: http.StatusAccepted, body: status}, err
}

func (a *api) getAudit(r *http.Request) (reply, error) {
	status, err := a.node.Audit(nameParam(r))
	return reply{status: http.StatusOK, body: status}, err
}

func (a *api) endAudit(r *http.Request) (reply, error) {
	return reply{status: http.StatusNoContent}, a.node.EndAudit(nameParam(r))
}

func (a *api) repair(r *http.Request) (reply, error) {
	var request struct {
		Audit        string `json:"audit"`
		AllowDoubles bool   `json:"allow_doubles"`
	}
	if err := readForm(r, &request, `{"audit": ..., "allow_doubles": false}`); err != nil {
		return reply{}, err
	}
	status, err := a.node.Repair(r.Context(), nameParam(r), request.Audit, request.AllowDoubles)
	return reply{status: http.StatusAccepted, body: status}, err
}
