package settings

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/plugins/converter"
	"github.com/lockstep/lockstep/plugins/file"
	"github.com/lockstep/lockstep/plugins/provider"
)

const (
	keyStore   = "../../testdata/tls/key.pem"
	trustStore = "../../testdata/tls/ca.pem"
	plainLogin = "org.apache.kafka.common.security.plain.PlainLoginModule required username=u password=hunter2;"
	oauthLogin = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
	envAlias   = "config.providers=env\nconfig.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n"
)

func parseSecured(t *testing.T, text string) (*catalog.Catalog, *Worker, string, error) {
	t.Helper()
	plugins, err := catalog.New(slices.Concat(converter.Plugins(), file.Plugins(), provider.Plugins()))
	if err != nil {
		t.Fatal(err)
	}
	w, warnings, err := Parse(load(t, stock+text), plugins)
	return plugins, w, strings.Join(warnings, "\n"), err
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestUnsafeOrIncompleteSettingsStopTheWorker(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	const sasl, oauth = "security.protocol=SASL_SSL\nsasl.mechanism=", "OAUTHBEARER\nsasl.jaas.config=" + oauthLogin
	basicAuth := "rest.extension.classes=" + basicAuthExtension + "\n"
	for text, want := range map[string]string{
		`bootstrap.servers="a:1,b:2"`: "broker 2 is not host:port",
		"security.protocol=SASL_SSL":  "GSSAPI for configuration sasl.mechanism: the supported mechanisms are",
		sasl + "PLAIN":                "sasl.jaas.config: expected the class",
		sasl + "PLAIN\nsasl.jaas.config=PlainLoginModule required password=hunter2;": "username and password are required",
		sasl + "AWS_MSK_IAM\nsasl.jaas.config=" + plainLogin:                         "needs the login module IAMLoginModule",
		sasl + "AWS_MSK_IAM\nsasl.jaas.config=IAMLoginModule required awsX=hunter2;": "option awsX is not supported",
		sasl + oauth + ";": "needs sasl.oauthbearer.token.endpoint.url",
		sasl + oauth + " clientId=a;\nsasl.oauthbearer.token.endpoint.url=https://issuer": "clientId and clientSecret",
		sasl + oauth + ";\nsasl.login.callback.handler.class=my.Handler":                  "Java classes cannot be loaded",
		"consumer.security.protocol=SSL\nconsumer.ssl.truststore.location=/absent":        "consumer.ssl.truststore.location: open /absent",
		"listeners=https://:8443": "ssl.keystore.location: an https listener needs a key store",
		"admin.listeners=https://:8443\nssl.keystore.location=" + keyStore + "\nadmin.listeners.https.ssl.client.auth=none": "admin.listeners.https.ssl.keystore.location: an https",
		"listeners=https://:8443\nssl.client.auth=required\nssl.keystore.location=" + keyStore:                              "needs a trust store",
		basicAuth: "needs the entry KafkaConnect",
		basicAuth + keyLoginFile + "=" + writeFile(t, "KafkaConnect { my.Ldap required file=x; };"): "must be org.apache",
		"response.http.headers.config=add A: b, c":                                                  "entry 2 is not",
		"response.http.headers.config=setDate Expires: soon":                                        "milliseconds",
		"connector.client.config.override.allowlist=acks":                                           "counts only if",
		"config.providers=v\nconfig.providers.v.class=my.Vault":                                     "Class my.Vault could not be found",
		envAlias + "rest.port=${env:SECRET}":                                                        "Invalid value ${env:SECRET} for configuration rest.port: Not a number",
	} {
		if _, _, _, err := parseSecured(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v\nwant %q and no password", text, err, want)
		}
	}
}

func TestAFileInAnotherEncodingIsRefusedByItsLine(t *testing.T) {
	if _, err := ReadFile(writeFile(t, "{\n\"password\": \"p\xe4ss\"}")); err == nil || !strings.Contains(err.Error(), "line 2 is not UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestSettingsThatDoNothingAreSaidTo(t *testing.T) {
	for text, want := range map[string]string{
		"ssl.truststore.location=/absent":         "ssl.truststore.location: No effect: this client's security.protocol is not SSL",
		"producer.sasl.jaas.config=" + plainLogin: "producer.sasl.jaas.config: No effect: this client's security.protocol is not SASL",
		"plugin.discovery=hybrid_fail":            "plugin.discovery: No effect: plugins that have no manifest are loaded",
		"security.protocol=SSL":                   "consumer.security.protocol: it is not set",
		"client.id=${vault:a:b}":                  "client.id: its ${...} is taken as it is written",
	} {
		if _, _, warnings, err := parseSecured(t, text); err != nil || !strings.Contains(warnings, want) {
			t.Errorf("%s: got %q and %v, want %q", text, warnings, err, want)
		}
	}
}

func TestTheJAASFileIsFoundAsKafkasScriptsFindIt(t *testing.T) {
	users := writeFile(t, "\ufeffalice: pä ss\r\n")
	t.Setenv("KAFKA_OPTS", "-Xmx1g -D"+keyLoginFile+"="+writeFile(t, "KafkaClient { "+plainLogin+" };\r\nKafkaConnect {\r\n"+
		`org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule required file="`+users+`"; };`))
	_, w, _, err := parseSecured(t, "rest.extension.classes="+basicAuthExtension+"\nconsumer.security.protocol=SASL_SSL\nconsumer.sasl.mechanism=PLAIN")
	if err != nil || !maps.Equal(w.REST.Passwords, map[string]string{"alice": "pä ss"}) {
		t.Errorf("got %q, %v", w.REST.Passwords, err)
	}
}

func TestTheAdvertisedURLFollowsJavasChoice(t *testing.T) {
	const both = "listeners=https://a:0,http://b:0\n"
	for text, want := range map[string]string{
		both:                                    "http://b:2",
		both + "rest.advertised.listener=HTTPS": "https://a:1",
		"listeners=HTTPS://a:0":                 "https://a:1",
		"listeners=http://a:0\nrest.advertised.listener=https\nrest.advertised.host.name=proxy\nrest.advertised.port=443": "https://proxy:443",
	} {
		_, w, _, err := parseSecured(t, text+"\nssl.keystore.location="+keyStore)
		if err != nil || w.REST.Advertised([]int{1, 2}).String() != want+"/" {
			t.Errorf("%s: got %v, %v", text, w.REST.Advertised([]int{1, 2}), err)
		}
	}
}

func TestHeaderRulesApplyInOrder(t *testing.T) {
	rules, err := parseHeaderRules(`add A: 1, set a:2, "add A: 3, 4", addDate Expires: 1000`)
	header := http.Header{}
	for _, rule := range rules {
		rule.Apply(header, time.Unix(0, 0))
	}
	if got := fmt.Sprintf("%q", header); err != nil || got != `map["A":["2" "3, 4"] "Expires":["Thu, 01 Jan 1970 00:00:01 GMT"]]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWhatAConnectorMayOverride(t *testing.T) {
	const policy, override = "connector.client.config.override.policy=", "consumer.override."
	const secured = "consumer.security.protocol=SSL\nconsumer.ssl.truststore.location=" + trustStore
	const oauth = "consumer.security.protocol=SASL_SSL\nconsumer.sasl.mechanism=OAUTHBEARER\nconsumer.sasl.oauthbearer.token.endpoint.url=https://issuer\n" +
		"consumer.sasl.jaas.config=" + oauthLogin + ` clientId=a clientSecret=b ssl.truststore.location="` + trustStore + `";`
	for _, c := range []struct{ worker, key, value, want string }{
		{"", override + "group.id", "g", ""},
		{policy + "None", override + "group.id", "g", "The 'None' policy does not allow 'group.id' to be overridden in the connector configuration."},
		{policy + "None", "admin.override.client.id", "a", "'None' policy"},
		{policy + "org.apache.kafka.connect.connector.policy.PrincipalConnectorClientConfigOverridePolicy", override + "security.protocol", "SSL", ""},
		{policy + "Principal", override + "bootstrap.servers", "a:1", "'Principal' policy"},
		{policy + "Allowlist\nconnector.client.config.override.allowlist=group.id", override + "group.id", "g", ""},
		{policy + "Allowlist\nconnector.client.config.override.allowlist=group.id", override + "client.id", "g", "'Allowlist' policy"},

		{secured, override + "client.id", "inherits the worker's files", ""},
		{oauth, override + "client.id", "inherits the worker's files", ""},
		{secured, override + "ssl.keystore.location", keyStore, "file.allowed.paths"},
		{secured + "\nfile.allowed.paths=../..", override + "ssl.keystore.location", keyStore, ""},
		{oauth, override + "sasl.oauthbearer.token.endpoint.url", "file:" + keyStore, "file.allowed.paths"},
		{oauth, override + "sasl.jaas.config", oauthLogin + ` clientId=a clientSecret=b ssl.keystore.location="` + keyStore + `";`, "file.allowed.paths"},
	} {
		plugins, w, _, err := parseSecured(t, c.worker)
		if err != nil {
			t.Fatal(err)
		}
		_, report, err := plugins.Resolve(map[string]string{"name": "c", "connector.class": "FileStreamSink", "topics": "t", c.key: c.value}, w.Defaults)
		if err != nil {
			t.Fatal(err)
		}
		if err := report.Err(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v, want %q", c.worker, c.key, err, c.want)
		}
	}
}
