package google

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/plugins/provider/internal/providertest"
)

const (
	class  = "io.confluent.csid.config.provider.gcloud.SecretManagerConfigProvider"
	secret = providertest.Secret
)

type values = providertest.Values

// startGoogle is the service, the token endpoint and the metadata server, and leaves the process no other credentials.
func startGoogle(t *testing.T) (params func(values) values) {
	routes := http.NewServeMux()
	token := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string]any{"access_token": name + "-" + secret, "expires_in": 3600, "token_type": "Bearer"})
		}
	}
	routes.Handle("POST /token", token("key"))
	routes.Handle("GET /computeMetadata/v1/instance/service-accounts/default/token", token("machine"))
	routes.HandleFunc("GET /v1/projects/p/secrets/", func(w http.ResponseWriter, r *http.Request) {
		caller, known := strings.CutSuffix(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "-"+secret)
		data, found := values{
			"db/versions/latest:access":  `{"password":"` + secret + `","port":5432,"id":12345678901234567890,"none":null,"caller":"` + caller + `"}`,
			"db/versions/1:access":       `{"password":"old"}`,
			"raw/versions/latest:access": secret + "\n",
			"bin/versions/latest:access": secret + "\xff",
		}[strings.TrimPrefix(r.URL.Path, "/v1/projects/p/secrets/")]
		if !known || !found {
			w.WriteHeader(http.StatusForbidden)
			_ = json.NewEncoder(w).Encode(map[string]values{"error": {"message": "Permission 'secretmanager.versions.access' denied"}})
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"payload": map[string][]byte{"data": []byte(data)}})
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
	return func(more values) values {
		all := values{"project.id": "p", "endpoint": server.URL}
		maps.Copy(all, more)
		return all
	}
}

func TestSecretsAreRead(t *testing.T) {
	params := startGoogle(t)
	p := providertest.New(t, Plugins(), class, params(nil))
	providertest.Gives(t, p, "db", values{"password": secret, "port": "5432", "id": "12345678901234567890", "caller": "machine"})
	providertest.Gives(t, p, "db?version=1", values{"password": "old"})
	providertest.Refuses(t, p, "db", "none", `"db"`, "no key none")
	providertest.Refuses(t, p, "closed", "password", `"closed"`, "secretmanager.versions.access")
	providertest.Refuses(t, p, "raw", "password", `"raw"`, "not a JSON object")
	providertest.Refuses(t, p, "db?release=1", "password", "NAME?version=VERSION")
	providertest.Refuses(t, p, "../../q/secrets/db", "password", "only letters")

	p = providertest.New(t, Plugins(), class, params(values{"use.json": "false"}))
	providertest.Gives(t, p, "raw", values{"raw": secret + "\n"})
	providertest.Refuses(t, p, "bin", "bin", "not text")
}

func TestAKeyReplacesTheMachinesAccount(t *testing.T) {
	params := startGoogle(t)
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := json.Marshal(values{
		"type": "service_account", "client_email": "connect@p.example", "token_uri": params(nil)["endpoint"] + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
	})
	for _, given := range []values{
		{"credential.location": "File", "credential.file": providertest.File(t, string(key))},
		{"credential.location": "Inline", "credential.inline": string(key)},
	} {
		providertest.Gives(t, providertest.New(t, Plugins(), class, params(given)), "db", values{"caller": "key"})
	}
	for want, given := range map[string]values{
		"File or Inline":          {"credential.inline": string(key)},
		"not a Google credential": {"credential.location": "Inline", "credential.inline": secret},
		"no such file":            {"credential.location": "File", "credential.file": t.TempDir() + "/absent"},
	} {
		_, err := providertest.Configure(t, Plugins(), class, params(given))
		providertest.Names(t, err, want)
	}
}
