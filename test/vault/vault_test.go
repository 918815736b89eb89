//go:build e2e

// Package vault tests the config provider for Vault against the real server.
package vault

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/internal/testbed"
	"github.com/lockstep/lockstep/plugins/provider/vault"
)

type props = testbed.Properties

var (
	bed        *testbed.Bed
	must       = testbed.Must
	eventually = testbed.Polling{Patience: 2 * time.Minute}.Eventually
)

func TestMain(m *testing.M) {
	if !testbed.Full() {
		fmt.Println("Vault takes 400 MB to install; set LOCKSTEP_FULL=1")
		return
	}
	os.Exit(testbed.RunSuite(m, &bed))
}

func newProvider(t *testing.T, vendor string, params props) connect.ConfigProvider {
	for _, plugin := range vault.Plugins() {
		if p := plugin.(connect.ProviderPlugin); strings.Contains(p.Class, vendor) {
			provider := p.New()
			must(t, connect.Configure(provider, params, connect.FilesAnywhere()).Err())
			return provider
		}
	}
	t.Fatal("no provider is from " + vendor)
	return nil
}

// gives returns an error unless a secret's password, or the provider's error, has the wanted text.
func gives(ctx context.Context, p connect.ConfigProvider, path, want string) error {
	values, err := p.Get(ctx, path, []string{"password"})
	if got := fmt.Sprint(values["password"], " ", err); !strings.Contains(got, want) {
		return fmt.Errorf("%s: got %s, want %s", path, got, want)
	}
	return nil
}

// start returns a server's URL, and a function that writes to it. It has the policy "connect".
func start(t *testing.T, flags ...string) (url string, post func(path, body string)) {
	server, err := bed.StartVault(t.Context(), flags...)
	must(t, err)
	server.KillAfter(t)
	post = func(path, body string) {
		eventually(t, func(ctx context.Context) error { return server.Post(ctx, path, body) }) // A new engine needs a moment.
	}
	post("sys/policies/acl/connect", `{"policy":"path \"teams/a/data/d*\" {capabilities=[\"read\"]}\npath \"secret/*\" {capabilities=[\"read\"]}"}`)
	return server.URL, post
}

func TestVersionsAndRefusals(t *testing.T) {
	ctx := t.Context()
	url, post := start(t)
	post("sys/mounts/teams/a", `{"type":"kv","options":{"version":"2"}}`)
	post("teams/a/data/db", `{"data":{"password":"first"}}`)
	post("teams/a/data/db", `{"data":{"password":"second"}}`)
	post("secret/db", `{"password":"plain"}`)
	post("sys/auth/userpass", `{"type":"userpass"}`)
	post("auth/userpass/users/connect", `{"password":"right","token_policies":"connect"}`)
	post("auth/token/create", `{"id":"given","policies":["connect"],"period":"1h"}`)

	base := props{"vault.address": url, "vault.prefixpath": "teams/a"}
	user := base.With(props{"vault.auth.method": "UserPass", "vault.auth.username": "connect", "vault.auth.password": "right"})
	for _, params := range []props{user, base.With(props{"vault.auth.token": "given"})} {
		p := newProvider(t, "confluent", params)
		must(t, gives(ctx, p, "teams/a/db", "second"))
		must(t, gives(ctx, p, "teams/a/db?version=1", "first"))
		must(t, gives(ctx, p, "teams/a/dropped", "404"))
		must(t, gives(ctx, p, "teams/a/closed", "permission denied"))
	}
	root := base.With(props{"vault.auth.token": testbed.VaultRootToken, "vault.secrets.version": "1"})
	must(t, gives(ctx, newProvider(t, "confluent", root), "secret/db", "plain"))
	must(t, gives(ctx, newProvider(t, "confluent", user.With(props{"vault.auth.password": "wrong"})), "teams/a/db", "invalid username or password"))
}

func TestLeases(t *testing.T) {
	ctx := t.Context()
	url, post := start(t, "-dev-leased-kv") // Each read of a secret then has a lease.
	post("sys/auth/approle", `{"type":"approle"}`)
	role := func(name, lifetimes string) props {
		post("auth/approle/role/"+name, `{"role_id":"`+name+`","token_policies":"connect",`+lifetimes+`}`)
		post("auth/approle/role/"+name+"/custom-secret-id", `{"secret_id":"id-of-`+name+`"}`)
		return props{"vault.addr": url, "vault.engine.version": "1", "vault.auth.method": "approle", "app.role.id": name, "app.role.secret.id": "id-of-" + name}
	}

	t.Run("a lease is kept until it or its token is revoked", func(t *testing.T) {
		p := newProvider(t, "lenses", role("lasting", `"token_ttl":"1h"`))
		post("secret/db", `{"password":"first","ttl":"1h"}`)
		must(t, gives(ctx, p, "secret/db", "first"))
		post("secret/db", `{"password":"second","ttl":"1h"}`)
		must(t, gives(ctx, p, "secret/db", "first"))
		post("sys/leases/revoke-prefix/secret/db", `{"sync":true}`)
		must(t, gives(ctx, p, "secret/db", "second"))
		post("secret/db", `{"password":"third","ttl":"1h"}`)
		post("sys/leases/revoke-prefix/auth/approle", `{"sync":true}`)
		eventually(t, func(ctx context.Context) error { return gives(ctx, p, "secret/db", "third") })
	})

	t.Run("a lease is replaced with its token", func(t *testing.T) {
		p := newProvider(t, "lenses", role("brief", `"token_ttl":"3s","token_max_ttl":"6s"`))
		post("secret/brief", `{"password":"first","ttl":"1h"}`)
		must(t, gives(ctx, p, "secret/brief", "first"))
		post("secret/brief", `{"password":"second","ttl":"1h"}`)
		eventually(t, func(ctx context.Context) error { return gives(ctx, p, "secret/brief", "second") })
	})
}
