package vault

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/provider/internal/providertest"
)

const (
	confluents = "io.confluent.csid.config.provider.vault.VaultConfigProvider"
	lenses     = "io.lenses.connect.secrets.providers.VaultSecretProvider"
	secret     = providertest.Secret
	hour       = 3600
)

type (
	values = providertest.Values
	object = map[string]any
)

func with(base, more values) values {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// mock is a Vault over TLS whose tokens last three hours, and whose leases last one.
type mock struct {
	url, roots string

	mu sync.Mutex
	// logins has each one's path and body. Only the last one's token is valid, and the token "given".
	logins []string
	users  int
	// These are what a renewal grants. A negative one means that it has been revoked.
	tokenRenewal, leaseRenewal int
}

func startMock(t *testing.T) *mock {
	m := &mock{tokenRenewal: 3 * hour, leaseRenewal: hour}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		status, reply := m.answer(r)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	m.url, m.roots = server.URL, providertest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	t.Setenv("VAULT_ADDR", m.url)
	t.Setenv("VAULT_TOKEN", "")
	return m
}

func (m *mock) answer(r *http.Request) (int, object) {
	route, token := strings.TrimPrefix(r.URL.RequestURI(), "/v1/"), r.Header.Get("X-Vault-Token")
	if strings.Contains(route, "/login") {
		body, _ := io.ReadAll(r.Body)
		m.logins, m.tokenRenewal = append(m.logins, route+" "+string(body)), 3*hour
		return http.StatusOK, object{"auth": object{"client_token": fmt.Sprint(secret, len(m.logins)), "lease_duration": 3 * hour}}
	}
	if token != "given" && token != fmt.Sprint(secret, len(m.logins)) || m.tokenRenewal < 0 || strings.Contains(route, "closed") {
		return http.StatusForbidden, object{"errors": []string{"1 error occurred:\n\t* permission denied\n\n"}}
	}
	switch route {
	case "auth/token/renew-self", "auth/token/lookup-self":
		return http.StatusOK, object{"auth": object{"lease_duration": m.tokenRenewal}}
	case "sys/leases/renew":
		if m.leaseRenewal < 0 {
			return http.StatusBadRequest, object{"errors": []string{"lease not found"}}
		}
		return http.StatusOK, object{"lease_duration": m.leaseRenewal}
	case "database/creds/app":
		m.users, m.leaseRenewal = m.users+1, hour
		return http.StatusOK, object{"lease_id": "id", "lease_duration": hour, "data": values{"username": fmt.Sprint("user", m.users)}}
	case "secret/data/db", "teams/a/data/db", "secret/data/db?version=1":
		return http.StatusOK, object{"data": object{"data": values{"password": secret, "route": route, "namespace": r.Header.Get("X-Vault-Namespace")}}}
	case "old/db":
		return http.StatusOK, object{"lease_duration": hour, "data": values{"password": secret}}
	}
	return http.StatusNotFound, object{"errors": []string{}}
}

func (m *mock) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *mock) checkLogins(t *testing.T, count int, last string) {
	t.Helper()
	m.change(func() {
		if len(m.logins) != count || !strings.HasPrefix(m.logins[count-1], last) {
			t.Errorf("got the logins %q, want %d that end with %s", m.logins, count, last)
		}
	})
}

func TestSecretsAreRead(t *testing.T) {
	m := startMock(t)
	t.Setenv("VAULT_TOKEN", "given")
	forLenses, forConfluents := values{"vault.pem": m.roots}, values{"vault.ssl.pem_trust_path": m.roots}
	for _, c := range []struct {
		class  string
		params values
		path   string
		want   values
	}{
		{lenses, with(forLenses, values{"vault.namespace": "team"}), "secret/db", values{"password": secret, "namespace": "team"}},
		{lenses, with(forLenses, values{"vault.prefix.depth": "2"}), "teams/a/db", values{"password": secret}},
		{lenses, with(forLenses, values{"vault.engine.version": "1"}), "old/db", values{"password": secret}},
		{confluents, forConfluents, "secret/db?version=1", values{"route": "secret/data/db?version=1"}},
		{confluents, with(forConfluents, values{"vault.prefixpath": "teams/a/"}), "teams/a/db", values{"password": secret}},
		{confluents, values{"vault.ssl.verify.enabled": "false"}, "secret/db", values{"password": secret}},
	} {
		providertest.Gives(t, providertest.New(t, Plugins(), c.class, c.params), c.path, c.want)
	}

	p := providertest.New(t, Plugins(), lenses, forLenses)
	providertest.Refuses(t, p, "secret/absent", "password", "secret/data/absent", "404")
	providertest.Refuses(t, p, "secret/closed", "password", "secret/data/closed", "permission denied")
	providertest.Refuses(t, p, "secret/db", "pasword", "secret/db", "no key pasword")
	providertest.Refuses(t, p, "secret/../sys", "password", "no path in Vault")
	providertest.Refuses(t, providertest.New(t, Plugins(), confluents, nil), "secret/db", "password", "unknown authority")
}

func TestEachMethodLogsIn(t *testing.T) {
	m, count := startMock(t), 0
	for want, params := range map[string]values{
		`auth/approle/login {"role_id":"r","secret_id":"s"}`: {"vault.auth.method": "approle", "app.role.id": "r", "app.role.secret.id": "s"},
		`auth/kubernetes/login {"jwt":"j","role":"r"}`:       {"vault.auth.method": "kubernetes", "kubernetes.role": "r", "kubernetes.token.path": providertest.File(t, "j\n")},
		`auth/oidc/login {"jwt":"j","role":"r"}`:             {"vault.auth.method": "jwt", "jwt.role": "r", "jwt": "j", "jwt.provider": "oidc"},
		`auth/ldap/login/u {"password":"p"}`:                 {"vault.auth.method": "LDAP", "ldap.username": "u", "ldap.password": "p"},
	} {
		providertest.Gives(t, providertest.New(t, Plugins(), lenses, with(params, values{"vault.pem": m.roots})), "secret/db", values{"password": secret})
		count++
		m.checkLogins(t, count, want)
	}
	for want, params := range map[string]values{
		"vault.token or VAULT_TOKEN": nil,
		"app.role.id":                {"vault.auth.method": "approle"},
		"must be one of":             {"vault.auth.method": "awsiam"},
		"no such file":               {"vault.token": secret, "vault.pem": t.TempDir() + "/absent"},
	} {
		_, err := providertest.Configure(t, Plugins(), lenses, params)
		providertest.Names(t, err, want)
	}
}

// age moves a provider on in time.
func age(p connect.ConfigProvider, by time.Duration) {
	token := p.(*provider).server.token
	token.end = token.end.Add(-by)
	for _, l := range p.(*provider).leases {
		l.end = l.end.Add(-by)
	}
}

func TestALeasedSecretIsKeptWhileItLasts(t *testing.T) {
	m := startMock(t)
	p := providertest.New(t, Plugins(), lenses, values{"vault.pem": m.roots, "vault.auth.method": "approle", "app.role.id": "r"})
	expect := func(user string, due time.Duration, logins int) {
		t.Helper()
		got, expiry, err := p.(*provider).GetUntil(t.Context(), "database/creds/app", []string{"username"})
		if err != nil || got["username"] != user || time.Until(expiry).Round(10*time.Minute) != due {
			t.Fatalf("got %v until %v and %v, want %s for %v", got, expiry, err, user, due)
		}
		m.checkLogins(t, logins, "auth/approle")
	}
	const whole = 40 * time.Minute
	expect("user1", whole, 1)
	age(p, 50*time.Minute)
	expect("user1", whole, 1)
	age(p, 50*time.Minute)
	expect("user1", 20*time.Minute, 1) // The token is due first.
	age(p, 20*time.Minute)
	expect("user1", whole, 1)
	providertest.Refuses(t, p, "secret/closed", "password", "permission denied")

	m.change(func() { m.leaseRenewal = hour / 2 })
	expect("user1", 10*time.Minute, 1)
	m.change(func() { m.leaseRenewal = hour / 4 })
	expect("user2", whole, 1)
	m.change(func() { m.leaseRenewal = -1 })
	expect("user3", whole, 1)

	// A lease ends with its token.
	m.change(func() { m.tokenRenewal = hour / 2 })
	age(p, 2*time.Hour)
	expect("user4", whole, 2)
	m.change(func() { m.tokenRenewal, m.leaseRenewal = -1, -1 })
	expect("user5", whole, 3)
}
