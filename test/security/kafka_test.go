//go:build e2e

package security

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	versions := []string{testbed.KafkaVersion}
	if testbed.Full() {
		versions = append(versions, testbed.OlderKafkaVersion)
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			b := startBroker(t, version)
			t.Run("records flow", b.testRecordsFlow)
			t.Run("a refusal stops the worker", b.testRefusals)
			t.Run("a connector logs in as itself", b.testOverrides)
			t.Run("a certificate rotates", b.testRotation)
			if version == testbed.KafkaVersion {
				t.Run("the REST API", b.testREST)
				t.Run("under Strimzi", b.testStrimzi)
			}
		})
	}
}

func (b *broker) oauth(secret string) props {
	options := fmt.Sprintf(`clientId="connect" clientSecret=%q scope="connect" extension_cluster="one" ssl.truststore.location=%q;`, secret, store("ca.pem"))
	return b.login("LOGIN", "OAUTHBEARER", oauthModule+options).With(props{
		"sasl.login.callback.handler.class":   "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
		"sasl.oauthbearer.token.endpoint.url": b.issuer.tokenURL,
	})
}

func (b *broker) iam(options string) props {
	return b.login("IAM", "AWS_MSK_IAM", iamModule+options).
		With(props{"sasl.client.callback.handler.class": "software.amazon.msk.auth.iam.IAMClientCallbackHandler"})
}

func (b *broker) testRecordsFlow(t *testing.T) {
	const notTheRoles = "aws-other-secret"
	for name, c := range map[string]struct {
		client    props
		awsSecret string
	}{
		"JKS":    {client: b.at("MUTUAL").With(keyStore(store("key.jks"))).With(props{"ssl.key.password": "key-secret"})},
		"PKCS12": {client: b.at("MUTUAL").With(keyStore(store("key.p12"))).With(trustStore(store("trust.p12"))).With(props{"ssl.protocol": "TLSv1.2"})},
		"PEM": {client: props{
			"bootstrap.servers": b.addrs["MUTUAL"], "security.protocol": "SSL", "ssl.truststore.location": store("ca.pem"),
			"ssl.keystore.key": readFile(t, store("encrypted.pem")), "ssl.key.password": "key-secret",
			"ssl.keystore.certificate.chain": readFile(t, store("node.pem")),
		}},
		"PLAIN":             {client: b.login("LOGIN", "PLAIN", plainModule+account)},
		"PLAIN without TLS": {client: b.login("CLEAR", "PLAIN", plainModule+account)},
		"SCRAM-SHA-256":     {client: b.login("LOGIN", "SCRAM-SHA-256", scramModule+account)},
		"SCRAM-SHA-512":     {client: b.login("LOGIN", "SCRAM-SHA-512", scramModule+account)},
		"OAuth":             {client: b.oauth(clientSecret)},
		"a token in a file": {client: b.login("LOGIN", "OAUTHBEARER", oauthModule+";").
			With(props{"sasl.oauthbearer.token.endpoint.url": "file://" + tempFile(t, b.issuer.token("pod")+"\n")})},
		"an unsigned token": {client: b.login("CLEAR", "OAUTHBEARER", oauthModule+`unsecuredLoginStringClaim_sub="dev";`)},
		"IAM":               {b.iam(";"), awsSecret},
		"an IAM role": {b.login("IAM", "OAUTHBEARER", oauthModule+`awsRoleArn="arn:aws:iam::1:role/connect" awsRoleExternalId="outside";`).
			With(props{"sasl.login.callback.handler.class": "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"}), notTheRoles},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := b.startWorker(t, b.workerProps(c.client), c.awsSecret)
			must(t, err)
			w.startPipe(t, nil).pass(t, "one")
			w.checkLog(t)
		})
	}
}

func (b *broker) testRefusals(t *testing.T) {
	const wrong = `username="alice" password="wrong-secret";`
	for name, c := range map[string]struct {
		client props
		want   string
	}{
		"no certificate":       {b.at("MUTUAL"), "remote error: tls"},
		"unknown certificate":  {b.at("MUTUAL").With(keyStore(store("stranger.p12"))), "remote error: tls"},
		"unknown broker":       {b.at("MUTUAL").With(keyStore(store("key.p12"))).With(trustStore(store("stranger.p12"))), "unknown authority"},
		"PLAIN":                {b.login("LOGIN", "PLAIN", plainModule+wrong), "Invalid username or password"},
		"SCRAM":                {b.login("LOGIN", "SCRAM-SHA-512", scramModule+wrong), "invalid credentials"},
		"a mechanism it lacks": {b.login("CLEAR", "SCRAM-SHA-512", scramModule+account), "does not support the requested SASL mechanism"},
		"OAuth":                {b.oauth("wrong-secret"), "invalid_client"},
		"an unsigned token":    {b.login("LOGIN", "OAUTHBEARER", oauthModule+`unsecuredLoginStringClaim_sub="dev";`), "SASL Authentication failed"},
		"IAM":                  {b.iam(";"), "SASL Authentication failed"},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := b.startWorker(t, b.workerProps(c.client), "wrong-secret")
			if err == nil || !strings.Contains(err.Error(), "exit status 1") || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want an exit with %q", err, c.want)
			}
			w.checkLog(t)
		})
	}
}

func (b *broker) testOverrides(t *testing.T) {
	config := b.workerProps(b.login("LOGIN", "SCRAM-SHA-256", scramModule+account)).With(props{
		"consumer.sasl.jaas.config":               scramModule + `username="nobody" password="wrong-secret";`,
		"connector.client.config.override.policy": "Principal",
		"config.providers":                        "dir",
		"config.providers.dir.class":              "org.apache.kafka.common.config.provider.DirectoryConfigProvider",
	})
	w, err := b.startWorker(t, config, "")
	must(t, err)
	w.awaitFailure(t, w.startPipe(t, nil).sink, "invalid credentials")

	own := props{
		"consumer.override.sasl.jaas.config": "${dir:" + filepath.Dir(tempFile(t, scramModule+account+"\n")) + ":file}",
		"errors.deadletterqueue.topic.name":  testbed.UniqueName("dead"), "errors.deadletterqueue.topic.replication.factor": "1",
	}
	w.startPipe(t, own).pass(t, "as itself, and with the worker's login to create the dead-letter queue")
	w.awaitFailure(t, w.startPipe(t, own.With(props{"admin.override.sasl.mechanism": "OAUTHBEARER", "admin.override.sasl.jaas.config": oauthModule + "unsecuredLoginStringClaim_sub=dev;"})).sink,
		"prepare the dead-letter queue")
	w.checkLog(t)
}

func (b *broker) testRotation(t *testing.T) {
	rotating := tempFile(t, readFile(t, store("key.p12")))
	w, err := b.startWorker(t, b.workerProps(b.at("MUTUAL").With(keyStore(store("key.p12")))).With(props{
		"producer.ssl.keystore.location": rotating, "producer.connections.max.idle.ms": "1",
	}), "")
	must(t, err)
	p := w.startPipe(t, nil)
	p.pass(t, "before")

	writeFile(t, rotating, readFile(t, store("stranger.p12")))
	p.write(t, "with a certificate that the broker does not know")
	eventually(t, func(context.Context) error {
		if !regexp.MustCompile(`still trying.*remote error: tls`).MatchString(readFile(t, w.LogPath())) {
			return errors.New("the log does not show the refusal")
		}
		return nil
	})
	writeFile(t, rotating, readFile(t, store("key-legacy.p12")))
	p.pass(t, "after")
}
