package rest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect/internal/settings"
)

const pageHeader = "X-Requested-With: Lockstep"

func TestWhichRequestsReachThePage(t *testing.T) {
	open := serveOK(t, &settings.REST{Listeners: loopback, Origins: []string{"*"}}).URL()
	locked := serveOK(t, &settings.REST{Listeners: loopback, Passwords: map[string]string{"a": "b"}}).URL()
	split := serveOK(t, &settings.REST{Listeners: loopback, AdminListeners: loopback, SeparateAdmin: true})

	for _, c := range []struct {
		want        int
		method, url string
		headers     []string
	}{
		{200, "GET", open + "/ui", nil},
		{200, "HEAD", open + "/ui/main.js", nil},
		{405, "POST", open + "/ui/", nil},
		{404, "GET", open + "/ui/absent.js", nil},
		{404, "GET", open + "/ui/%2E%2E/ui.go", nil},
		{404, "GET", "http://" + split.admin[0].Addr().String() + "/ui/", nil},

		{200, "PUT", open + "/ui/api/connectors/a/pause", []string{pageHeader, "Sec-Fetch-Site: same-origin"}},
		{200, "PUT", open + "/ui/api/connectors/a/pause", []string{pageHeader, "Origin: http://proxy.test"}},
		{403, "PUT", open + "/ui/api/connectors/a/pause", []string{pageHeader, "Sec-Fetch-Site: same-site"}},
		{403, "GET", open + "/ui/api/connectors", nil},
		{403, "OPTIONS", open + "/ui/api/connectors", []string{"Origin: https://other.test", "Access-Control-Request-Method: GET"}},
		{404, "GET", open + "/ui/api/admin/loggers", []string{pageHeader}},
		{404, "GET", open + "/ui/api//admin/loggers", []string{pageHeader}},

		{401, "GET", locked + "/ui/main.js", nil},
		{401, "GET", locked + "/ui/api/connectors", []string{pageHeader}},
		{401, "POST", locked + "/ui/api/connectors/a/tasks", []string{pageHeader}},
		{200, "GET", strings.Replace(locked, "//", "//a:b@", 1) + "/ui/api/connectors", []string{pageHeader}},
	} {
		if got, err := statusOf(t, http.DefaultClient, c.method, c.url, c.headers...); got != c.want {
			t.Errorf("%s %s %q: got %d, %v; want %d", c.method, c.url, c.headers, got, err, c.want)
		}
	}
}

func TestOnlyPathsBelowThePageAskForAPassword(t *testing.T) {
	locked := serveOK(t, &settings.REST{Listeners: loopback, Passwords: map[string]string{"a": "b"}}).URL()
	for path, want := range map[string]bool{"/ui/": true, "/ui/api/connectors": true, "/ui": false, "/ui%2F": false, "/": false, "/connectors": false} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, locked+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Close = true
		res, err := http.DefaultTransport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		res.Body.Close()
		if challenge := res.Header.Get("WWW-Authenticate"); (challenge != "") != want {
			t.Errorf("%s: got %d with the challenge %q", path, res.StatusCode, challenge)
		}
	}
}

func TestThePagesCallsKeepTheirEscapes(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.RequestURI()) })
	const target = "/connectors/a%2Fb%3F%25/restart?includeTasks=true"
	req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, pageAPIPath+target, nil)
	req.Header.Set("X-Requested-With", "Lockstep")
	res := httptest.NewRecorder()
	pageRoutes(echo).ServeHTTP(res, req)
	if got := res.Body.String(); got != target {
		t.Errorf("the routes got %s", got)
	}
}
