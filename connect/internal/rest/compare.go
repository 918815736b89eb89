package rest

import "net/http"

func (a *api) compareConfig(r *http.Request) (reply, error) {
	config, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	comparison, err := a.node.Compare(r.Context(), nameParam(r), config)
	return reply{status: http.StatusOK, body: comparison}, err
}
