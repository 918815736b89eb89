// Package vault has the config provider for HashiCorp Vault, with the parameters of each Java class that it replaces.
package vault

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/provider/internal/fields"
	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

// Plugins returns the provider under its Java class names.
func Plugins() []connect.Plugin {
	plugin := func(class string, define func(*provider, *connect.ConfigDef), reading fields.Reading) connect.Plugin {
		return connect.ProviderPlugin{Class: class, New: func() connect.ConfigProvider { return newProvider(define, reading) }}
	}
	return []connect.Plugin{
		plugin("io.confluent.csid.config.provider.vault.VaultConfigProvider", (*provider).defineConfluents, fields.Plain),
		plugin("io.lenses.connect.secrets.providers.VaultSecretProvider", (*provider).defineLenses, fields.Lenses),
	}
}

func (p *provider) defineServer(def *connect.ConfigDef, addressKey, versionKey, fallback string) {
	s := &p.server
	remote.DefineURL(def, &s.address, addressKey, "Vault's URL. By default it is that of VAULT_ADDR.").
		Default(cmp.Or(os.Getenv("VAULT_ADDR"), fallback)).Check(func() error {
		if s.address == nil {
			return errors.New("set it, or VAULT_ADDR")
		}
		return nil
	})
	def.String(&s.namespace, "vault.namespace", "The namespace of the login and the secrets.")
	def.Int(&p.engineVersion, versionKey, "The version of the key-value engine.").Default("2").Between(1, 2)
}

func (p *provider) defineConfluents(def *connect.ConfigDef) {
	var method, mount, user, role, prefix, roots, certificate, key string
	var token, password, secret connect.Secret
	var verify bool
	p.defineServer(def, "vault.address", "vault.secrets.version", "")
	def.String(&prefix, "vault.prefixpath", "Where the key-value engine is mounted, if that has several parts.").Check(func() error {
		p.mountDepth = strings.Count(strings.Trim(prefix, "/"), "/") + 1
		return nil
	})
	def.Bool(&verify, "vault.ssl.verify.enabled", "Check Vault's certificate.").Default("true")
	def.String(&certificate, "vault.ssl.pem_cert_path", "The worker's certificate, in PEM.")
	def.String(&key, "vault.ssl.pem_key_path", "Its private key, in PEM.")
	def.String(&roots, "vault.ssl.pem_trust_path", "The certificates to trust, in place of the system's.").Default("").Check(func() error {
		p.server.security.unverified, p.server.security.certificate, p.server.security.key = !verify, certificate, key
		return p.server.security.open(map[string]string{"truststore.location": roots})
	})

	def.Password(&token, "vault.auth.token", "A token. By default it is that of VAULT_TOKEN.")
	def.String(&mount, "vault.auth.mount", "Where the method is mounted.")
	def.String(&user, "vault.auth.username", "For UserPass and LDAP.")
	def.Password(&password, "vault.auth.password", "For UserPass and LDAP.")
	def.String(&role, "vault.auth.role", "AppRole's role ID.")
	def.Password(&secret, "vault.auth.secret", "AppRole's secret ID.")
	connect.Enum(def, &method, "vault.auth.method", "How to log in.", "Token", "AppRole", "UserPass", "LDAP", "Certificate").Default("Token").Check(func() error {
		return p.server.choose(map[string]login{
			"Token":       tokenLogin("vault.auth.token", token),
			"AppRole":     roleLogin(cmp.Or(mount, "approle"), "vault.auth.role", role, secret),
			"UserPass":    passwordLogin(cmp.Or(mount, "userpass"), "vault.auth.username", user, password),
			"LDAP":        passwordLogin(cmp.Or(mount, "ldap"), "vault.auth.username", user, password),
			"Certificate": certificateLogin(cmp.Or(mount, "cert")),
		}[method])
	})
	def.NoEffect(connect.ConfigBoolean, "vault.url.logging.enabled", "requests to Vault are not logged.")
	remote.DefineConfluents(def)
	p.locate = remote.CutVersion
}

func (p *provider) defineLenses(def *connect.ConfigDef) {
	text := func(name, fallback, doc string) *string {
		value := new(string)
		def.String(value, name, doc).Default(fallback)
		return value
	}
	password := func(name, doc string) *connect.Secret {
		value := new(connect.Secret)
		def.Password(value, name, doc)
		return value
	}
	p.defineServer(def, "vault.addr", "vault.engine.version", "http://localhost:8200")
	def.Int(&p.mountDepth, "vault.prefix.depth", "How many parts of a path name the key-value engine.").Default("1").AtLeast(1)
	def.Millis(&p.lifetime, "secret.default.ttl", "How soon to read a secret without a lease again, if that is before the worker's config.reload.interval.ms.")
	def.NoEffect(connect.ConfigInt, "token.renewal.ms", "a token is renewed after two thirds of its life.")
	def.Unsupported(connect.ConfigString, "vault.client.pem", "put the key and its certificate in one file, and name that in vault.ssl.keystore.location.")

	var roots string
	const mountDoc = "Where that method is mounted."
	pem := text("vault.pem", "", "The certificates to trust, in PEM.")
	keys, keysPassword := text("vault.ssl.keystore.location", "", "The worker's key store."), password("vault.ssl.keystore.password", "Its password.")
	def.String(&roots, "vault.ssl.truststore.location", "The certificates to trust, in place of the system's.").Default("").Check(func() error {
		return p.server.security.open(map[string]string{
			"truststore.location": cmp.Or(roots, *pem), "keystore.location": *keys, "keystore.password": keysPassword.Reveal(),
		})
	})

	var method string
	token := password("vault.token", "A token. By default it is that of VAULT_TOKEN.")
	role, roleSecret, roleMount := text("app.role.id", "", "For approle."), password("app.role.secret.id", "For approle."), text("app.role.path", "approle", mountDoc)
	user, userPassword, userMount := text("username", "", "For userpass."), password("password", "For userpass."), text("mount", "userpass", mountDoc)
	ldap, ldapPassword, ldapMount := text("ldap.username", "", "For ldap."), password("ldap.password", "For ldap."), text("ldap.mount", "ldap", mountDoc)
	jwtRole, jwt, jwtMount := text("jwt.role", "", "For jwt."), password("jwt", "For jwt."), text("jwt.provider", "jwt", mountDoc)
	podRole, podMount := text("kubernetes.role", "", "For kubernetes."), text("kubernetes.auth.path", "auth/kubernetes", mountDoc)
	podToken := text("kubernetes.token.path", "/var/run/secrets/kubernetes.io/serviceaccount/token", "The service account's token.")
	certMount := text("cert.mount", "cert", mountDoc)
	connect.Enum(def, &method, "vault.auth.method", "How to log in.", "token", "approle", "kubernetes", "userpass", "ldap", "jwt", "cert").Default("token").Check(func() error {
		return p.server.choose(map[string]login{
			"token":      tokenLogin("vault.token", *token),
			"approle":    roleLogin(*roleMount, "app.role.id", *role, *roleSecret),
			"kubernetes": jwtLogin(strings.TrimPrefix(*podMount, "auth/"), "kubernetes.role", *podRole, func() ([]byte, error) { return os.ReadFile(*podToken) }),
			"userpass":   passwordLogin(*userMount, "username", *user, *userPassword),
			"ldap":       passwordLogin(*ldapMount, "ldap.username", *ldap, *ldapPassword),
			"jwt":        jwtLogin(*jwtMount, "jwt.role", *jwtRole, func() ([]byte, error) { return []byte(jwt.Reveal()), nil }),
			"cert":       certificateLogin(*certMount),
		}[method])
	})
}
