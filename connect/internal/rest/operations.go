package rest

import (
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/lockstep/lockstep/connect/internal/metrics"
)

// routeOperations adds the routes that say how connectors are doing, beyond their states.
func (a *api) routeOperations(r chi.Router) {
	r.Get("/lockstep/overview", a.serve(a.getOverview))
	r.Get("/lockstep/connectors/{name}/delivery", a.serve(a.getDelivery))
	r.Post("/lockstep/delivery", a.serve(a.foreseeDelivery))
	r.Get("/lockstep/connectors/{name}/partitions", a.serve(a.getPartitions))
	r.Delete("/lockstep/connectors/{name}/notices", a.serve(a.acknowledge))
	r.Post("/lockstep/connectors/{name}/continue", a.serve(a.continueConnector))
	r.Post("/lockstep/connectors/{name}/diff", a.serve(a.compareConfig))
	r.Get("/admin/pprof/{profile}", a.getProfile)

	scrapes := sync.OnceValue(func() http.Handler { return metrics.Handler(a.node, a.settings.MetricNames) })
	r.Get("/metrics", func(w http.ResponseWriter, r *http.Request) { scrapes().ServeHTTP(w, r) })
}
