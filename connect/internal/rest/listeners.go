package rest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect/internal/settings"
)

const (
	// headerTimeout also limits a TLS handshake.
	headerTimeout  = 10 * time.Second
	readTimeout    = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// requestGrace is how long requests in progress may go on once serving should end.
	requestGrace = time.Second
)

// Listeners is the API's bound ports.
type Listeners struct {
	settings             *settings.REST
	main, admin, metrics []net.Listener
}

// Listen binds every listener. Either Serve or Close frees them.
func Listen(ctx context.Context, s *settings.REST) (*Listeners, error) {
	l := &Listeners{settings: s}
	var err error
	if l.main, err = bind(ctx, s.Listeners, &s.TLS); err == nil {
		l.admin, err = bind(ctx, s.AdminListeners, &s.AdminTLS)
	}
	if err == nil {
		l.metrics, err = bind(ctx, s.MetricsListeners, nil)
	}
	if err != nil {
		l.Close()
		return nil, fmt.Errorf("serve the REST API: %w", err)
	}
	return l, nil
}

// bind returns, with an error too, the listeners that it has bound.
func bind(ctx context.Context, wanted []settings.Listener, security *settings.ServerTLS) (bound []net.Listener, err error) {
	for _, want := range wanted {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", want.Addr)
		if err != nil {
			return bound, err
		}
		if want.Secure() {
			listener = tls.NewListener(listener, &tls.Config{
				GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return security.Config(), nil },
			})
		}
		bound = append(bound, listener)
	}
	return bound, nil
}

// Close frees the ports.
func (l *Listeners) Close() {
	for _, listener := range slices.Concat(l.metrics, l.admin, l.main) {
		_ = listener.Close()
	}
}

// Addr returns the address of the first listener.
func (l *Listeners) Addr() netip.AddrPort { return AddrOf(l.main[0]) }

// URL returns that of the first listener.
func (l *Listeners) URL() string { return l.settings.Listeners[0].Scheme + "://" + l.Addr().String() }

// Advertised returns the URL at which other workers reach this one. Its Host is the worker's ID.
func (l *Listeners) Advertised() *url.URL {
	ports := make([]int, len(l.main))
	for i, listener := range l.main {
		ports[i] = int(AddrOf(listener).Port())
	}
	return l.settings.Advertised(ports)
}

// AddrOf returns the address that a TCP listener is bound to.
func AddrOf(listener net.Listener) netip.AddrPort {
	addr, _ := netip.ParseAddrPort(listener.Addr().String()) // A TCP listener's address always parses.
	return addr
}

// Serve passes the requests that the settings admit to routes and to the page, until ctx ends or a listener fails.
func (l *Listeners) Serve(ctx context.Context, routes http.Handler, log *slog.Logger) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(listeners []net.Listener, handler http.Handler) {
		server := &http.Server{
			Handler:           addHeaders(l.settings.Headers, handler),
			ReadHeaderTimeout: headerTimeout,
			ReadTimeout:       readTimeout,
			WriteTimeout:      requestTimeout + readTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
			ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		for _, listener := range listeners {
			group.Go(func() error {
				if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
					return fmt.Errorf("serve the REST API: %w", err)
				}
				return nil
			})
		}
		group.Go(func() error {
			<-ctx.Done()
			closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestGrace)
			defer cancel()
			if server.Shutdown(closing) != nil {
				_ = server.Close()
			}
			return nil
		})
	}
	if len(l.metrics) > 0 {
		scrapes := http.NewServeMux()
		scrapes.Handle("GET /metrics", routes)
		start(l.metrics, scrapes)
	}
	if l.settings.SeparateAdmin {
		start(l.admin, protect(l.settings, onlyRoutes(adminRoutes, routes)))
		routes = onlyRoutes(mainRoutes, routes)
	}
	start(l.main, withPage(protectPage(l.settings, pageRoutes(routes)), protect(l.settings, routes)))
	return group.Wait()
}
