package rest

import (
	"crypto/sha256"
	"crypto/subtle"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rs/cors"

	"github.com/lockstep/lockstep/connect/internal/settings"
)

// protect puts everything before the routes that decides whether a request reaches them.
func protect(s *settings.REST, routes http.Handler) http.Handler {
	// A browser's preflight request carries no password, so the origin comes first.
	return limitOrigins(s, requirePassword(s.Passwords, "", routes))
}

// protectPage is [protect] for the page. CORS does not count here, where a
// browser adds its user's password to a request whichever site has made it.
func protectPage(s *settings.REST, page http.Handler) http.Handler {
	return limitHosts(s, requirePassword(s.Passwords, `Basic realm="Lockstep", charset="UTF-8"`, page))
}

// requirePage admits the page's own calls. Another origin can send their header only after
// a preflight, which lacks it and is refused. Unlike a comparison of Origin with Host, this
// holds for reads too, and works behind a proxy that changes Host.
func requirePage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site := r.Header.Get("Sec-Fetch-Site") // Sent only over HTTPS and loopback.
		if !fromPage(r) || site != "" && site != "same-origin" {
			refusing(http.StatusForbidden)(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func fromPage(r *http.Request) bool { return r.Header.Get("X-Requested-With") == "Lockstep" }

func addHeaders(rules []settings.HeaderRule, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, rule := range rules {
			rule.Apply(w.Header(), time.Now())
		}
		next.ServeHTTP(w, r)
	})
}

// limitOrigins keeps a web page from driving a worker through its visitor's
// browser, unless CORS allows that page's origin and the method.
func limitOrigins(s *settings.REST, next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(refusing(http.StatusForbidden))
	sameOrigin := protection.Handler(limitHosts(s, next))
	if len(s.Origins) == 0 {
		return sameOrigin
	}
	return cors.New(cors.Options{
		AllowedOrigins: s.Origins, AllowedMethods: s.Methods, MaxAge: 60,
		AllowedHeaders:       []string{"Accept", "Authorization", "Content-Type", "Origin", "X-Requested-With"},
		OptionsSuccessStatus: http.StatusOK,
	}).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The library sets this header only for what it allows.
		if w.Header().Get("Access-Control-Allow-Origin") != "" {
			next.ServeHTTP(w, r)
		} else {
			sameOrigin.ServeHTTP(w, r)
		}
	}))
}

// limitHosts refuses a browser's change under a name that is not the worker's. A site can point a name
// of its own at the worker, and then counts as the same origin. It can show no certificate for that
// name, and the browser has no password for it.
func limitHosts(s *settings.REST, next http.Handler) http.Handler {
	if len(s.Passwords) > 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
		// A browser adds Origin to every change, and no script can take it away.
		fromBrowser := r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
		if host := hostOf(r); fromBrowser && !reads && r.TLS == nil && !s.AnswersTo(host) {
			errorReply(&httpError{http.StatusForbidden, "This worker has no authentication, so it refuses a browser's change under the host name " +
				host + ". If that name is the worker's, add it to " + settings.KeyAllowedHosts}).write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hostOf(r *http.Request) string { return (&url.URL{Host: r.Host}).Hostname() }

// requirePassword answers as Java's BasicAuthSecurityRestExtension does, which
// has no challenge. With one, a browser asks its user for the password.
func requirePassword(passwords map[string]string, challenge string, next http.Handler) http.Handler {
	if len(passwords) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		right, known := passwords[user]
		// Digests have one length, so the comparison's time says nothing.
		got, want := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(right))
		if subtle.ConstantTimeCompare(got[:], want[:]) == 1 && known || betweenWorkers(r) {
			next.ServeHTTP(w, r)
			return
		}
		if challenge != "" {
			w.Header().Set("WWW-Authenticate", challenge)
		}
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, "User cannot access the resource.")
	})
}

// betweenWorkers reports whether r is for one of the two routes that workers
// call on their own behalf. They have no password, and sign the request instead.
func betweenWorkers(r *http.Request) bool {
	path := segments(r)
	return len(path) == 3 && path[0] == "connectors" &&
		(r.Method == http.MethodPost && path[2] == "tasks" || r.Method == http.MethodPut && path[2] == "fence")
}

// onlyRoutes hides either the routes under /admin or all the others.
func onlyRoutes(group routeGroup, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isAdmin := segments(r)[0] == "admin"; isAdmin != (group == adminRoutes) {
			refusing(http.StatusNotFound)(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type routeGroup int

const (
	mainRoutes routeGroup = iota
	adminRoutes
)

// segments cuts the path as the router does.
func segments(r *http.Request) []string {
	return strings.Split(strings.Trim(r.URL.EscapedPath(), "/"), "/")
}

// LocalOnly refuses a request that does not name this machine. A web page can
// reach a loopback port through a name of its own, which then counts as the same origin.
func LocalOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host := hostOf(r); host != "localhost" && !net.ParseIP(host).IsLoopback() {
			errorReply(&httpError{http.StatusForbidden, "Use localhost or a loopback address, or set file.allowed.paths"}).write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}
