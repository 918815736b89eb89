package rest

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/lockstep/lockstep/connect/internal/cluster"
)

// routeErrands adds the routes that move a sink's offsets for a user, and follow that.
func (a *api) routeErrands(r chi.Router) {
	r.Get("/lockstep/connectors/{name}/errand", a.serve(a.getErrand))
	r.Get("/lockstep/connectors/{name}/skip", a.serve(a.planSkip))
	r.Post("/lockstep/connectors/{name}/skip", a.serve(a.skip))
	r.Get("/lockstep/connectors/{name}/rewind", a.serve(a.planRewind))
	r.Post("/lockstep/connectors/{name}/rewind", a.serve(a.rewind))
	r.Get("/lockstep/connectors/{name}/redeliver", a.serve(a.planRedelivery))
	r.Post("/lockstep/connectors/{name}/redeliver", a.serve(a.redeliver))
}

func (a *api) getErrand(r *http.Request) (reply, error) {
	status, err := a.node.Errand(r.Context(), nameParam(r))
	return reply{status: http.StatusOK, body: status}, err
}

type stopList struct {
	Stops []cluster.Stop `json:"stops"`
}

func (a *api) planSkip(r *http.Request) (reply, error) {
	stops, err := a.node.Stops(r.Context(), nameParam(r))
	return reply{status: http.StatusOK, body: stopList{stops}}, err
}

func (a *api) skip(r *http.Request) (reply, error) {
	var seen stopList
	if err := readForm(r, &seen, `{"stops": [{"topic": ..., "partition": ..., "offset": ...}]}`); err != nil {
		return reply{}, err
	}
	status, err := a.node.Skip(r.Context(), nameParam(r), seen.Stops)
	return reply{status: http.StatusAccepted, body: status}, err
}

func (a *api) planRewind(r *http.Request) (reply, error) {
	plan, err := a.node.PlanRewind(r.Context(), nameParam(r), r.URL.Query().Get("to"))
	return reply{status: http.StatusOK, body: plan}, err
}

func (a *api) rewind(r *http.Request) (reply, error) {
	var request struct {
		To           string `json:"to"`
		AllowDoubles bool   `json:"allow_doubles"`
	}
	if err := readForm(r, &request, `{"to": ..., "allow_doubles": false}`); err != nil {
		return reply{}, err
	}
	status, err := a.node.Rewind(r.Context(), nameParam(r), request.To, request.AllowDoubles)
	return reply{status: http.StatusAccepted, body: status}, err
}
