package rest

import (
	"net/http"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/ui"
)

const (
	pagePath = "/ui"
	// pageAPIPath has the API once more. A browser repeats a password only below
	// the path that asked for it, and Connect's own routes never ask.
	pageAPIPath = pagePath + "/api"
)

// withPage gives the requests below [pagePath] to page, and the rest to others.
func withPage(page, others http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.EscapedPath(); {
		case path == pagePath:
			// Asked for its password here, a browser would send it to every path.
			// The location is relative, which keeps a proxy's prefix.
			w.Header().Set("Location", "."+pagePath+"/")
			w.WriteHeader(http.StatusFound)
		case strings.HasPrefix(path, pagePath+"/"):
			page.ServeHTTP(w, r)
		default:
			others.ServeHTTP(w, r)
		}
	})
}

// pageRoutes serves the page's files, and the routes that it calls.
func pageRoutes(routes http.Handler) http.Handler {
	files := http.StripPrefix(pagePath, http.HandlerFunc(ui.Serve))
	calls := requirePage(http.StripPrefix(pageAPIPath, onlyRoutes(mainRoutes, routes)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.EscapedPath(), pageAPIPath+"/") {
			w.Header().Set("Cache-Control", "no-store") // Configs may hold passwords.
			calls.ServeHTTP(w, r)
		} else {
			files.ServeHTTP(w, r)
		}
	})
}
