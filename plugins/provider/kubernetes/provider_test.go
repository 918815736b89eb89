package kubernetes

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep/lockstep/plugins/provider/internal/providertest"
)

const (
	secrets    = "io.strimzi.kafka.KubernetesSecretConfigProvider"
	configMaps = "io.strimzi.kafka.KubernetesConfigMapConfigProvider"
	secret     = providertest.Secret
)

type values = providertest.Values

// startPod serves a few objects, and gives the process the surroundings of a pod in the namespace "own".
func startPod(t *testing.T) {
	objects := map[string]any{
		"own/secrets/db":       map[string][]byte{"password": []byte(secret), "b.crt": []byte("B"), "a.crt": []byte("A"), "empty": {}, "store": {0xfe, 0xed}},
		"other/secrets/db":     map[string][]byte{"password": []byte("other")},
		"own/secrets/busy":     map[string][]byte{"password": []byte("at last")},
		"own/configmaps/db":    values{"host": "db.internal"},
		"own/secrets/misshape": secret,
	}
	var busy atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, message string) {
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(values{"kind": "Status", "message": message})
		}
		switch path := strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/"); {
		case r.Header.Get("Authorization") != "Bearer token-"+secret:
			refuse(http.StatusUnauthorized, "Unauthorized")
		case strings.HasPrefix(path, "closed/"):
			refuse(http.StatusForbidden, `User "system:serviceaccount:own:connect" cannot get resource "secrets"`)
		case path == "own/secrets/busy" && busy.Add(1) == 1:
			refuse(http.StatusTooManyRequests, "Too many requests")
		case objects[path] == nil:
			refuse(http.StatusNotFound, "not found")
		default:
			_ = json.NewEncoder(w).Encode(map[string]any{"data": objects[path]})
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	for name, value := range (values{
		"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port, envServer: "", envNamespace: "own",
		envTokenFile: providertest.File(t, "token-"+secret+"\n"),
		envRootsFile: providertest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
	}) {
		t.Setenv(name, value)
	}
}

func TestObjectsAreRead(t *testing.T) {
	startPod(t)
	p := providertest.New(t, Plugins(), secrets, nil)
	providertest.Gives(t, p, "db", values{"password": secret, "*.crt": "A\nB", "[!a].crt": "B", "empty": ""})
	providertest.Gives(t, p, "other/db", values{"password": "other"})
	providertest.Gives(t, p, "busy", values{"password": "at last"})
	providertest.Gives(t, providertest.New(t, Plugins(), secrets, values{"separator": ","}), "db", values{"?.crt": "A,B"})
	providertest.Gives(t, providertest.New(t, Plugins(), configMaps, nil), "own/db", values{"host": "db.internal"})
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	startPod(t)
	p := providertest.New(t, Plugins(), secrets, nil)
	providertest.Refuses(t, p, "absent", "password", "Secret absent", "404")
	providertest.Refuses(t, p, "db", "pasword", "pasword", "Secret db", "no such key")
	providertest.Refuses(t, p, "closed/db", "password", "closed/db", "system:serviceaccount:own:connect")
	providertest.Refuses(t, p, "db", "store", "store", "not text")
	providertest.Refuses(t, p, "db", "[", "syntax error")
	providertest.Refuses(t, p, "misshape", "password", "expected form")
	for _, path := range []string{"", "../db", "own/..", "a/b/c", "db?watch=1"} {
		providertest.Refuses(t, p, path, "password", "names no Secret")
	}
}

func TestTheAccountIsReadForEachRequest(t *testing.T) {
	startPod(t)
	p := providertest.New(t, Plugins(), secrets, nil)
	providertest.Gives(t, p, "db", values{"password": secret})
	if err := os.WriteFile(os.Getenv(envTokenFile), []byte("expired-"+secret), 0o600); err != nil {
		t.Fatal(err)
	}
	providertest.Refuses(t, p, "db", "password", "401")
	t.Setenv(envRootsFile, "../../../connect/testdata/tls/ca.pem")
	providertest.Refuses(t, p, "db", "password", "unknown authority")
	t.Setenv(envTokenFile, "token-"+secret)
	providertest.Refuses(t, p, "db", "password", "service account's token", "no such file")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	providertest.Refuses(t, p, "db", "password", "not in a pod")
}
