package vault

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// login is one way to come by a token: it is given, or Vault answers a request to path with one.
type login struct {
	token string
	path  string
	body  func() (map[string]string, error)
	// lacks names a parameter that the method needs, and has not got.
	lacks string
}

func ifEmpty(value, parameter string) string {
	if value == "" {
		return parameter
	}
	return ""
}

func fixed(body map[string]string) func() (map[string]string, error) {
	return func() (map[string]string, error) { return body, nil }
}

func tokenLogin(parameter string, given connect.Secret) login {
	token := cmp.Or(given.Reveal(), strings.TrimSpace(os.Getenv("VAULT_TOKEN")))
	return login{token: token, lacks: ifEmpty(token, parameter+" or VAULT_TOKEN")}
}

func roleLogin(mount, parameter, role string, secret connect.Secret) login {
	return login{
		path: "auth/" + mount + "/login", lacks: ifEmpty(role, parameter),
		body: fixed(map[string]string{"role_id": role, "secret_id": secret.Reveal()}),
	}
}

func passwordLogin(mount, parameter, user string, password connect.Secret) login {
	return login{
		path: "auth/" + mount + "/login/" + url.PathEscape(user), lacks: ifEmpty(user, parameter),
		body: fixed(map[string]string{"password": password.Reveal()}),
	}
}

// jwtLogin reads the JWT for each login, since Kubernetes replaces it.
func jwtLogin(mount, parameter, role string, read func() ([]byte, error)) login {
	return login{path: "auth/" + mount + "/login", lacks: ifEmpty(role, parameter), body: func() (map[string]string, error) {
		jwt, err := read()
		return map[string]string{"role": role, "jwt": strings.TrimSpace(string(jwt))}, err
	}}
}

func certificateLogin(mount string) login {
	return login{path: "auth/" + mount + "/login", body: fixed(map[string]string{})}
}
