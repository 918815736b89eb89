package kafka

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/auth"
	"github.com/IBM/sarama"

	"github.com/lockstep/lockstep/connect"
)

// startGoogle is the metadata server and the token endpoints, and leaves the process no other credentials.
func startGoogle(t *testing.T) (url string) {
	routes := http.NewServeMux()
	reply := func(pattern string, status int, body string) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	const machine, token = "/computeMetadata/v1/instance/service-accounts/default/", `{"access_token":"access","expires_in":3600,"token_type":"Bearer"}`
	reply(machine+"token", http.StatusOK, token)
	reply(machine+"email", http.StatusOK, "machine@p.example")
	reply("/token", http.StatusOK, token)
	reply("/serviceAccounts/", http.StatusOK, `{"accessToken":"access","expireTime":"`+time.Now().Add(time.Hour).UTC().Format(time.RFC3339)+`"}`)
	reply("/refuse", http.StatusBadRequest, `{"error":"invalid_grant"}`)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
	return server.URL
}

// logInToGoogle returns the three parts of the token that a connection would send.
func logInToGoogle(t *testing.T, key, principal string) ([]string, error) {
	path := ""
	if key != "" {
		path = filepath.Join(t.TempDir(), "key.json")
		if err := os.WriteFile(path, []byte(key), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
	t.Setenv(envGooglePrincipal, principal)
	var client ClientConfig
	if err := connect.Configure(&client, map[string]string{
		"bootstrap.servers": "127.0.0.1:9092", "security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER",
		"sasl.login.callback.handler.class": "com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler",
		"sasl.jaas.config":                  "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;",
	}, connect.FileAccess{}).Err(); err != nil {
		t.Fatal(err)
	}
	config := sarama.NewConfig()
	client.security.sasl.login(t.Context(), "127.0.0.1:9092", config)
	token, err := config.Net.SASL.TokenProvider.Token()
	parts := strings.Split(token.Token, ".")
	for i, part := range parts {
		text, undecodable := base64.RawURLEncoding.DecodeString(part)
		parts[i], err = string(text), errors.Join(err, undecodable)
	}
	return parts, err
}

func TestGooglesTokenNamesTheDefaultCredentialsAccount(t *testing.T) {
	url := startGoogle(t)
	generated, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(generated)})
	account := func(tokenPath string) string {
		return fmt.Sprintf(`{"type":"service_account","client_email":"key@p.example","private_key":%q,"token_uri":%q}`, private, url+tokenPath)
	}
	federated := fmt.Sprintf(`{"type":"external_account","audience":"//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/p",`+
		`"subject_token_type":"jwt","token_url":%q,"credential_source":{"url":%[1]q}`, url+"/token")
	for want, c := range map[string]struct{ key, principal string }{
		"machine@p.example": {},
		"key@p.example":     {key: account("/token")},
		"other@p.example":   {key: federated + `,"service_account_impersonation_url":"` + url + `/serviceAccounts/other@p.example:generateAccessToken"}`},
		"given":             {federated + "}", "given"},
	} {
		parts, err := logInToGoogle(t, c.key, c.principal)
		var claims struct {
			Sub, Scope string
			Iat, Exp   int64
		}
		if err != nil || len(parts) != 3 || json.Unmarshal([]byte(parts[1]), &claims) != nil || claims.Sub != want || claims.Scope != "kafka" ||
			claims.Exp <= claims.Iat || claims.Exp > claims.Iat+3600 || parts[0] != `{"typ":"JWT","alg":"GOOG_OAUTH2_TOKEN"}` || parts[2] != "access" {
			t.Errorf("got %q and %v, want a token for %s", parts, err, want)
		}
	}
	for want, key := range map[string]string{"invalid_grant": account("/refuse"), envGooglePrincipal: federated + "}"} {
		if _, err := logInToGoogle(t, key, ""); !errors.Is(err, errTokenDenied) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %s", err, want)
		}
	}
}

// A user's credentials have a fixed token endpoint, which no test may ask.
func TestAUsersAccountIsInTheIDToken(t *testing.T) {
	t.Setenv(envGooglePrincipal, "")
	user := auth.NewCredentials(&auth.CredentialsOptions{JSON: []byte(`{"type":"authorized_user"}`)})
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"email":"user@p.example"}`))
	if got, err := googlePrincipal(t.Context(), user, &auth.Token{Metadata: map[string]any{"id_token": "e30." + claims + ".e30"}}); got != "user@p.example" {
		t.Errorf("got %q and %v", got, err)
	}
}
