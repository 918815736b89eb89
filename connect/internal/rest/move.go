package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"

	"github.com/lockstep/lockstep/connect/internal/certstore"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/move"
	"github.com/lockstep/lockstep/connect/internal/remote"
)

// maxHandoverBytes has room for the marks of a few hundred thousand partitions.
const maxHandoverBytes = 64 << 20

// routeMoves adds the route that makes a move, and the two that a move calls.
func (a *api) routeMoves(r chi.Router) {
	r.Post("/lockstep/connectors/{name}/move", a.serve(func(request *http.Request) (reply, error) { return a.moveHere(request, r) }))
	r.Post("/lockstep/connectors/{name}/release", a.serve(a.releaseConnector))
	r.Post("/lockstep/connectors/{name}/adopt", a.serveUpTo(maxHandoverBytes, a.adoptConnector))
}

type moveRequest struct {
	From     string          `json:"from"`
	User     string          `json:"user"`
	Password string          `json:"password"`
	CA       string          `json:"ca"`
	Config   json.RawMessage `json:"config"`
	DryRun   bool            `json:"dry_run"`
}

func (m *moveRequest) client() (_ *remote.Client, err error) {
	access := remote.Access{LoginHint: "user and password", TrustHint: "ca"}
	if m.User != "" {
		access.Login = url.UserPassword(m.User, m.Password)
	}
	if m.CA != "" {
		if access.Roots, err = certstore.Roots([]byte(m.CA), ""); err != nil {
			return nil, badRequest("ca takes certificates in PEM: %v", err)
		}
	}
	client, err := remote.NewClient(m.From, access)
	if err != nil {
		return nil, badRequest("from is not valid: %v", err)
	}
	return client, nil
}

// moveHere does what the command does, and is a client of this worker's own routes for that.
func (a *api) moveHere(r *http.Request, routes http.Handler) (reply, error) {
	var request moveRequest
	if err := readForm(r, &request, `{"from": URL, "user": ..., "password": ..., "ca": ..., "config": {...}, "dry_run": false}`); err != nil {
		return reply{}, err
	}
	var config map[string]string
	client, err := request.client()
	if err == nil && request.Config != nil {
		config, err = parseConfig(request.Config, "The config")
	}
	if err != nil {
		return reply{}, err
	}
	own := remote.NewLocal(a.node.URL, http.HandlerFunc(func(w http.ResponseWriter, inner *http.Request) {
		inner.Header["Authorization"] = r.Header["Authorization"]
		routes.ServeHTTP(w, inner)
	}))

	// The router would take a request that has been routed once for a part of that one.
	ctx := context.WithValue(r.Context(), chi.RouteCtxKey, nil)
	m, err := move.Plan(ctx, client, own, a.node.Catalog, nameParam(r), config)
	if err != nil {
		return reply{}, badRequest("Nothing was changed: %v", err)
	}
	if !request.DryRun {
		if err := m.Run(ctx, requestTimeout, func(string) {}); err != nil {
			return reply{}, &httpError{http.StatusBadGateway, err.Error()}
		}
	}
	return ok(m)
}

func (a *api) releaseConnector(r *http.Request) (reply, error) {
	var request cluster.Release
	if err := readForm(r, &request, `{"dry_run": false, "to_java": false}`); err != nil {
		return reply{}, err
	}
	handover, err := a.node.Release(r.Context(), nameParam(r), request)
	return reply{status: http.StatusOK, body: handover}, err
}

func (a *api) adoptConnector(r *http.Request) (reply, error) {
	var handover cluster.Handover
	if err := readForm(r, &handover, `{"group": ..., "history": [...]}`); err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusNoContent}, a.node.Adopt(r.Context(), nameParam(r), handover)
}
