package rest

import "net/http"

func (a *api) planRedelivery(r *http.Request) (reply, error) {
	plan, err := a.node.PlanRedelivery(r.Context(), nameParam(r), flag(r, "allow_doubles"))
	return reply{status: http.StatusOK, body: plan}, err
}

func (a *api) redeliver(r *http.Request) (reply, error) {
	var request struct {
		AllowDoubles bool `json:"allow_doubles"`
	}
	if err := readForm(r, &request, `{"allow_doubles": false}`); err != nil {
		return reply{}, err
	}
	round, err := a.node.Redeliver(r.Context(), nameParam(r), request.AllowDoubles)
	return reply{status: http.StatusAccepted, body: round}, err
}
