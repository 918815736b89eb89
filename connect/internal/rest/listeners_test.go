package rest

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

// serveOK puts the settings before routes that answer every request with 200.
func serveOK(t *testing.T, s *settings.REST) *Listeners {
	listeners, err := Listen(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- listeners.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" {
				http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
			}
		}), slog.New(slog.DiscardHandler))
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return listeners
}

func statusOf(t *testing.T, client *http.Client, method, url string, headers ...string) (int, error) {
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Close = true
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Set(name, value); name == "Host" {
			req.Host = value
		}
	}
	res, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	_, err = io.Copy(io.Discard, res.Body)
	return res.StatusCode, err
}

var loopback = []settings.Listener{{Scheme: "http", Addr: "127.0.0.1:0"}}

func TestWhichRequestsReachTheRoutes(t *testing.T) {
	locked := serveOK(t, &settings.REST{Listeners: loopback, Passwords: map[string]string{"alice": "p:w"}}).URL()
	as := func(user string) string { return strings.Replace(locked, "//", "//"+user+"@", 1) }
	split := serveOK(t, &settings.REST{Listeners: loopback, AdminListeners: loopback, SeparateAdmin: true})
	admin := "http://" + split.admin[0].Addr().String()
	noAdmin := serveOK(t, &settings.REST{Listeners: loopback, SeparateAdmin: true}).URL()
	shared := serveOK(t, &settings.REST{Listeners: loopback, Origins: []string{"https://*.ui.test"}, Methods: []string{"GET", "PUT"}}).URL()
	lockedAndShared := serveOK(t, &settings.REST{Listeners: loopback, Origins: []string{"*"}, Passwords: map[string]string{"a": "b"}}).URL()
	const ui, other = "Origin: https://a.ui.test", "Origin: https://other.test"

	for _, c := range []struct {
		want        int
		method, url string
		headers     []string
	}{
		{200, "GET", as("alice:p:w") + "/admin/loggers", nil},
		{401, "GET", as("alice:p") + "/", nil},
		{401, "GET", as("bob:") + "/", nil},
		{401, "GET", locked + "/health", nil},
		{200, "POST", locked + "/connectors/a%2Fb/tasks/", nil},
		{200, "PUT", locked + "/connectors/a/fence", nil},
		{401, "GET", locked + "/connectors/a/tasks", nil},
		{401, "POST", locked + "/connectors/a%2Ftasks", nil},
		{401, "POST", locked + "/connectors/a/tasks/0/restart", nil},

		{200, "GET", admin + "/admin/loggers", nil},
		{404, "GET", admin + "/connectors", nil},
		{200, "GET", split.URL() + "/connectors", nil},
		{404, "GET", split.URL() + "//admin/loggers", nil},
		{404, "GET", noAdmin + "/admin/loggers", nil},

		{403, "PUT", noAdmin + "/connectors/a/pause", []string{ui}},
		{200, "PUT", shared + "/connectors/a/pause", []string{ui}},
		{403, "PUT", shared + "/connectors/a/pause", []string{other}},
		{403, "POST", shared + "/connectors/a/restart", []string{ui}},
		{200, "OPTIONS", lockedAndShared, []string{ui, "Access-Control-Request-Method: GET", "Access-Control-Request-Headers: authorization"}},
		{401, "GET", lockedAndShared, []string{ui}},
		{431, "GET", shared, []string{"Large: " + strings.Repeat("x", maxHeaderBytes+8<<10)}},
	} {
		if got, err := statusOf(t, http.DefaultClient, c.method, c.url, c.headers...); got != c.want {
			t.Errorf("%s %s %.40q: got %d, %v; want %d", c.method, c.url, c.headers, got, err, c.want)
		}
	}
}

func TestABrowsersChangeNeedsOneOfTheWorkersNames(t *testing.T) {
	open := serveOK(t, &settings.REST{Listeners: loopback, AllowedHosts: []string{"Connect.test", "*.corp.test"}}).URL()
	anyName := serveOK(t, &settings.REST{Listeners: loopback, AllowedHosts: []string{"*"}}).URL()
	shared := serveOK(t, &settings.REST{Listeners: loopback, Origins: []string{"https://ui.test"}}).URL()
	admin := "http://" + serveOK(t, &settings.REST{Listeners: loopback, AdminListeners: loopback, SeparateAdmin: true}).admin[0].Addr().String()
	locked := strings.Replace(serveOK(t, &settings.REST{Listeners: loopback, Passwords: map[string]string{"a": "b"}}).URL(), "//", "//a:b@", 1)
	browser := func(host string) []string { return []string{"Host: " + host, "Origin: http://" + host, pageHeader} }

	for _, c := range []struct {
		want        int
		method, url string
		headers     []string
	}{
		{403, "POST", open + "/connectors", browser("other.test:8083")},
		{403, "DELETE", open + "/ui/api/connectors/a", browser("other.test")},
		{403, "PUT", admin + "/admin/loggers/root", browser("other.test")},
		{403, "POST", shared + "/connectors", browser("other.test")},
		{403, "POST", open + "/connectors", browser("localhost.other.test")},
		{403, "POST", open + "/connectors", browser("127.0.0.1.other.test")},
		{403, "POST", open + "/connectors", browser("notcorp.test")},
		{403, "POST", open + "/connectors", []string{"Host: other.test", "Sec-Fetch-Site: same-origin"}},

		{200, "POST", open + "/connectors", browser("localhost:8083")},
		{200, "POST", open + "/connectors", browser("[::1]:8083")},
		{200, "POST", open + "/connectors", browser("192.0.2.1")},
		{200, "POST", open + "/ui/api/connectors", browser("connect.test.:8083")},
		{200, "POST", open + "/connectors", browser("a.b.corp.test")},
		{200, "POST", anyName + "/connectors", browser("other.test")},
		{200, "POST", locked + "/ui/api/connectors", browser("other.test")},
		{200, "POST", shared + "/connectors", []string{"Host: other.test", "Origin: https://ui.test"}},
		{200, "GET", open + "/ui/api/connectors", browser("other.test")},
		{200, "POST", open + "/connectors", []string{"Host: other.test"}},
		// As Node's fetch and PowerShell send them.
		{200, "POST", open + "/connectors", []string{"Host: other.test", "Sec-Fetch-Mode: cors", "User-Agent: Mozilla/5.0"}},
	} {
		if got, err := statusOf(t, http.DefaultClient, c.method, c.url, c.headers...); got != c.want {
			t.Errorf("%s %s %q: got %d, %v; want %d", c.method, c.url, c.headers, got, err, c.want)
		}
	}
}

func TestWorkersReachEachOtherOverMutualTLS(t *testing.T) {
	withStores := func(key, trust string) *settings.REST {
		s := &settings.REST{Listeners: []settings.Listener{{Scheme: "https", Addr: "127.0.0.1:0"}}}
		if err := connect.Configure(&s.TLS, map[string]string{
			"client.auth":       "required",
			"keystore.location": "../../testdata/tls/" + key, "keystore.password": "store-secret",
			"truststore.location": "../../testdata/tls/" + trust, "truststore.password": "store-secret",
		}, connect.FilesAnywhere()).Err(); err != nil {
			t.Fatal(err)
		}
		return s
	}
	peer := withStores("key.p12", "trust.jks")
	url := strings.TrimSuffix(serveOK(t, peer).Advertised().String(), "/")

	for path, want := range map[string]int{"/": http.StatusOK, "/moved": http.StatusTemporaryRedirect} {
		if got, err := statusOf(t, PeerClient(peer), "GET", url+path); got != want {
			t.Errorf("%s: got %d, %v", path, got, err)
		}
	}
	for name, s := range map[string]*settings.REST{
		"is not trusted": withStores("stranger.p12", "trust.jks"), "does not trust": withStores("key.p12", "stranger.p12"),
	} {
		if got, err := statusOf(t, PeerClient(s), "GET", url); err == nil {
			t.Errorf("a worker that %s got %d", name, got)
		}
	}
}
