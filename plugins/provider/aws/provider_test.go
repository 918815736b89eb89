package aws

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect/expiring"
	"github.com/lockstep/lockstep/plugins/provider/internal/providertest"
)

const (
	amazons       = "com.amazonaws.kafka.config.providers.SecretsManagerConfigProvider"
	confluents    = "io.confluent.csid.config.provider.aws.SecretsManagerConfigProvider"
	custenborders = "com.github.jcustenborder.kafka.config.aws.SecretsManagerConfigProvider"
	lenses        = "io.lenses.connect.secrets.providers.AWSSecretProvider"
	secret        = providertest.Secret
)

type values = providertest.Values

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\d+/([\w-]+)/secretsmanager/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

// signerOf checks a request by Signature Version 4, and returns its key's ID and its region, or "".
func signerOf(r *http.Request, body []byte) string {
	match := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil {
		return ""
	}
	id, scope, region, signed, signature := match[1], match[2], match[3], match[4], match[5]
	r.Header.Set("Host", r.Host)
	var headers strings.Builder
	for name := range strings.SplitSeq(signed, ";") {
		headers.WriteString(name + ":" + r.Header.Get(name) + "\n")
	}
	canonical := fmt.Appendf(nil, "POST\n/\n\n%s\n%s\n%x", &headers, signed, sha256.Sum256(body))
	key := []byte("AWS4" + id + "-" + secret)
	for _, part := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256(canonical))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != signature {
		return ""
	}
	return id + " in " + region
}

func getSecretValue(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var asked values
	_ = json.Unmarshal(body, &asked)
	caller := signerOf(r, body)
	reply, found := map[string]any{
		"db":      values{"SecretString": `{"password":"` + secret + `","caller":"` + caller + `","base64_user":"YXBw","utf8_file_key":"x"}`},
		"db1":     values{"SecretString": `{"password":"old"}`},
		"prod/db": map[string][]byte{"SecretBinary": []byte(`{"password":"prod"}`)},
		"raw":     values{"SecretString": secret},
		"arn:aws:secretsmanager:eu-west-1:1:secret:db": values{"SecretString": `{"password":"shared"}`},
	}[asked["SecretId"]+asked["VersionId"]]
	switch {
	case caller == "" || r.Header.Get("X-Amz-Target") != "secretsmanager.GetSecretValue":
		reply = values{"__type": "InvalidSignatureException", "message": "The signature does not match.\n\nx-amz-security-token:" + secret}
	case asked["SecretId"] == "closed":
		reply = values{"__type": "AccessDeniedException", "Message": "not authorized to perform: secretsmanager:GetSecretValue"}
	case !found:
		reply = values{"__type": "ResourceNotFoundException"}
	default:
		_ = json.NewEncoder(w).Encode(reply)
		return
	}
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(reply)
}

// startAWS is the service and a container's source of credentials, and leaves AWS's library no other address.
func startAWS(t *testing.T) (url string) {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /{$}", getSecretValue)
	routes.HandleFunc("GET /credentials", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(values{"AccessKeyId": "ROLE", "SecretAccessKey": "ROLE-" + secret, "Token": secret})
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range (values{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_REGION": "eu-west-1",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": server.URL,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": server.URL + "/credentials", "AWS_ENDPOINT_URL": server.URL,
	}) {
		t.Setenv(name, value)
	}
	return server.URL
}

func TestEachClassTakesItsOwnParameters(t *testing.T) {
	url := startAWS(t)
	for _, c := range []struct {
		class  string
		params values
		path   string
		want   values
	}{
		{amazons, nil, "db", values{"password": secret, "caller": "ROLE in eu-west-1", "password?ttl=1000": secret, "base64_user": "YXBw"}},
		{amazons, values{"region": "us-east-2", "endpoint": url}, "db", values{"caller": "ROLE in us-east-2"}},
		{amazons, values{"NotFoundStrategy": "ignore"}, "db", values{"absent": ""}},
		{amazons, values{"NotFoundStrategy": "ignore"}, "absent", values{"password": ""}},
		{confluents, values{"aws.access.key": "USER", "aws.secret.key": "USER-" + secret, "endpoint.override": url}, "db", values{"caller": "USER in eu-west-1"}},
		{amazons, nil, "arn%3Aaws%3Asecretsmanager%3Aeu-west-1%3A1%3Asecret%3Adb", values{"password": "shared"}},
		{confluents, nil, "db?version=1", values{"password": "old"}},
		{confluents, values{"secret.prefix": "prod/"}, "db", values{"password": "prod"}},
		{confluents, values{"use.json": "false"}, "raw", values{"raw": secret}},
		{custenborders, values{"secret.prefix": "prod"}, "db", values{"password": "prod"}},
		{lenses, values{"aws.auth.method": "default", "aws.region": "us-east-2"}, "db", values{"caller": "ROLE in us-east-2", "base64_user": "app"}},
		{lenses, values{"aws.auth.method": "default", "secret.type": "STRING"}, "raw", values{"value": secret}},
	} {
		providertest.Gives(t, providertest.New(t, Plugins(), c.class, c.params), c.path, c.want)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	startAWS(t)
	p := providertest.New(t, Plugins(), amazons, nil)
	providertest.Refuses(t, p, "absent", "password", `"absent"`, "no such secret")
	providertest.Refuses(t, p, "db", "pasword", `"db"`, "no key pasword")
	providertest.Refuses(t, p, "raw", "password", `"raw"`, "not a JSON object")
	providertest.Refuses(t, p, "db", "password?ttl=soon", "MILLISECONDS")
	providertest.Refuses(t, p, "", "password", "needs a name")
	providertest.Refuses(t, providertest.New(t, Plugins(), amazons, values{"NotFoundStrategy": "ignore"}), "closed", "password", "secretsmanager:GetSecretValue")
	providertest.Refuses(t, providertest.New(t, Plugins(), lenses, values{"aws.auth.method": "default"}), "db", "utf8_file_key", "writes none")
	providertest.Refuses(t, providertest.New(t, Plugins(), confluents, values{"aws.access.key": "USER", "aws.secret.key": secret}), "db", "password", "InvalidSignature")

	_, err := providertest.Configure(t, Plugins(), lenses, nil)
	providertest.Names(t, err, "aws.auth.method", "aws.access.key")
	t.Setenv("AWS_REGION", "")
	providertest.Refuses(t, providertest.New(t, Plugins(), amazons, nil), "db", "password", "AWS_REGION")
}

func TestTheShortestLifetimeCounts(t *testing.T) {
	startAWS(t)
	p, before := providertest.New(t, Plugins(), amazons, nil).(expiring.Provider), time.Now()
	_, expiry, err := p.GetUntil(t.Context(), "db", []string{"caller", "password?ttl=60000", "password?ttl=86400000"})
	if err != nil || expiry.Before(before.Add(time.Minute)) || expiry.After(time.Now().Add(time.Minute)) {
		t.Errorf("got %v and %v, want a minute after %v", expiry, err, before)
	}
}
