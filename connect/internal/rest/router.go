// Package rest serves Kafka Connect's REST API, as api/openapi.yaml describes it.
package rest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/settings"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// kafkaVersion starts the version that GET / reports. Tools choose their requests by it.
const kafkaVersion = "4.3.1"

const requestTimeout = 90 * time.Second

type api struct {
	node     *cluster.Node
	settings *settings.REST
	commit   string
}

// NewHandler returns the routes of the node's API. Commit names the build's source.
func NewHandler(node *cluster.Node, s *settings.REST, commit string) http.Handler {
	a := &api{node, s, commit}
	r := chi.NewRouter()
	r.Use(routeByEscapedPath, middleware.GetHead)
	r.NotFound(refusing(http.StatusNotFound))
	r.MethodNotAllowed(listMethods(r))

	r.Get("/health", a.health)
	r.Get("/lockstep/openapi.yaml", describe)
	r.Get("/", a.serve(a.root))

	r.Get("/connectors", a.serve(a.listConnectors))
	r.Post("/connectors", a.serve(a.createConnector))
	r.Get("/connectors/{name}", a.serve(a.getConnector))
	r.Delete("/connectors/{name}", a.serve(a.deleteConnector))
	r.Get("/connectors/{name}/config", a.serve(a.getConfig))
	r.Put("/connectors/{name}/config", a.serve(a.putConfig))
	r.Patch("/connectors/{name}/config", a.serve(a.patchConfig))
	r.Get("/connectors/{name}/status", a.serve(a.getStatus))
	r.Put("/connectors/{name}/pause", a.serve(a.setTarget(store.Paused, http.StatusAccepted)))
	r.Put("/connectors/{name}/resume", a.serve(a.setTarget(store.Started, http.StatusAccepted)))
	r.Put("/connectors/{name}/stop", a.serve(a.setTarget(store.Stopped, http.StatusNoContent)))
	r.Post("/connectors/{name}/restart", a.serve(a.restartConnector))
	r.Get("/connectors/{name}/tasks", a.serve(a.getTasks))
	r.Get("/connectors/{name}/tasks/{task}/status", a.serve(a.getTaskStatus))
	r.Post("/connectors/{name}/tasks/{task}/restart", a.serve(a.restartTask))
	r.Get("/connectors/{name}/topics", a.serve(a.getTopics))
	r.Put("/connectors/{name}/topics/reset", a.serve(a.resetTopics))
	r.Get("/connectors/{name}/offsets", a.serve(a.getOffsets))
	r.Patch("/connectors/{name}/offsets", a.serve(a.alterOffsets))
	r.Delete("/connectors/{name}/offsets", a.serve(a.resetOffsets))
	r.Post("/connectors/{name}/tasks", a.serveUpTo(maxTasksBytes, a.signed(a.putTasks)))
	r.Put("/connectors/{name}/fence", a.serve(a.signed(a.fence)))

	r.Get("/connector-plugins", a.serve(a.listPlugins))
	r.Get("/connector-plugins/{name}/config", a.serve(a.getPluginKeys))
	r.Put("/connector-plugins/{name}/config/validate", a.serve(a.validate))

	r.Get("/admin/loggers", a.serve(a.listLoggers))
	r.Get("/admin/loggers/{name}", a.serve(a.getLogger))
	r.Put("/admin/loggers/{name}", a.serve(a.setLogger))

	a.routeOperations(r)
	a.routeRecords(r)
	a.routeMoves(r)
	a.routeErrands(r)
	a.routeAudits(r)
	return r
}

// serve adapts a handler. A request that comes during start-up waits for its end.
func (a *api) serve(handle handler) http.HandlerFunc { return a.serveUpTo(maxBodyBytes, handle) }

func (a *api) serveUpTo(bodyBytes int64, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, bodyBytes)

		var result reply
		err := guard.Run(func() (err error) {
			if !acceptsJSON(r) {
				return statusError(http.StatusNotAcceptable)
			}
			select {
			case <-a.node.Ready():
			case <-ctx.Done():
				return ctx.Err()
			}
			result, err = a.dispatch(r.WithContext(ctx), handle)
			return err
		})
		if err != nil {
			result = errorReply(err)
			if result.status == http.StatusInternalServerError {
				a.node.Log.Error("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
			}
		}
		result.write(w)
	}
}

// listMethods answers OPTIONS, and any other method that a path lacks.
func listMethods(routes chi.Routes) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		allowed := []string{http.MethodOptions}
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if routes.Match(chi.NewRouteContext(), method, routePath(r)) {
				allowed = append(allowed, method)
			}
		}
		if slices.Contains(allowed, http.MethodGet) {
			allowed = append(allowed, http.MethodHead)
		}
		result := reply{status: http.StatusOK}
		if r.Method != http.MethodOptions {
			result = errorReply(statusError(http.StatusMethodNotAllowed))
		}
		result.header = http.Header{"Allow": {strings.Join(allowed, ",")}}
		result.write(w)
	}
}

func routePath(r *http.Request) string { return "/" + strings.Trim(r.URL.EscapedPath(), "/") }

// routeByEscapedPath lets a name hold any character, "/" too, and accepts the
// trailing slash that kcctl and Strimzi send.
func routeByEscapedPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chi.RouteContext(r.Context()).RoutePath = routePath(r)
		next.ServeHTTP(w, r)
	})
}

func refusing(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { errorReply(statusError(status)).write(w) }
}
