//go:build e2e

package security

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule required "
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required "
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
	iamModule   = "software.amazon.msk.auth.iam.IAMLoginModule required "
	password    = `kafka"secret;`
	account     = `username="alice" password="kafka\"secret;";`
)

// The broker's listeners beside the plain one, with their protocols.
var listeners = map[string]string{"MUTUAL": "SSL", "LOGIN": "SASL_SSL", "LASTING": "SASL_SSL", "IAM": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}

type broker struct {
	*testbed.KafkaServer
	issuer *issuer
	addrs  map[string]string
}

func startBroker(t *testing.T, version string) *broker {
	ctx, b := t.Context(), &broker{issuer: startIssuer(t), addrs: make(map[string]string)}
	keySet := "file://" + tempFile(t, b.issuer.keySet())
	const users = plainModule + `user_alice="kafka\"secret;";`
	options := testbed.KafkaOptions{
		Version: version, Classes: t.TempDir(),
		JVMFlags: []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keySet},
		Properties: keyStore(store("key.p12")).With(trustStore(store("trust.p12"))).With(props{
			"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"num.network.threads":            "1",
			"connections.max.reauth.ms":      "1000",

			"listener.name.mutual.ssl.client.auth": "required",

			"listener.name.login.sasl.enabled.mechanisms":                        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.login.plain.sasl.jaas.config":                         users,
			"listener.name.login.scram-sha-256.sasl.jaas.config":                 scramModule + ";",
			"listener.name.login.scram-sha-512.sasl.jaas.config":                 scramModule + ";",
			"listener.name.login.oauthbearer.sasl.jaas.config":                   oauthModule + ";",
			"listener.name.login.oauthbearer.sasl.server.callback.handler.class": "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler",
			"sasl.oauthbearer.jwks.endpoint.url":                                 keySet,
			"sasl.oauthbearer.expected.audience":                                 audience,
			"sasl.oauthbearer.expected.issuer":                                   "test",

			// Under load a login of one second ends before its client has renewed it, and the broker hangs up.
			// Java's worker then gives up all its connectors, in the middle of the requests that test it.
			"listener.name.lasting.connections.max.reauth.ms":      "0",
			"listener.name.lasting.sasl.enabled.mechanisms":        "SCRAM-SHA-512",
			"listener.name.lasting.scram-sha-512.sasl.jaas.config": scramModule + ";",

			"listener.name.iam.sasl.enabled.mechanisms":                        "OAUTHBEARER",
			"listener.name.iam.oauthbearer.sasl.jaas.config":                   oauthModule + `unsecuredLoginStringClaim_sub="broker" secret="` + awsSecret + `";`,
			"listener.name.iam.oauthbearer.sasl.server.callback.handler.class": "IamValidator",

			"listener.name.clear.sasl.enabled.mechanisms":      "PLAIN,OAUTHBEARER",
			"listener.name.clear.plain.sasl.jaas.config":       users,
			"listener.name.clear.oauthbearer.sasl.jaas.config": oauthModule + `unsecuredLoginStringClaim_sub="broker";`,
		}),
	}
	for name, protocol := range listeners {
		b.addrs[name] = testbed.MustFreeAddr(t)
		options.Listeners = append(options.Listeners, name+"://"+b.addrs[name])
		options.Properties["listener.security.protocol.map"] += "," + name + ":" + protocol
	}
	in, err := testbed.Install(ctx)
	must(t, err)
	must(t, in.CompileJava(ctx, options.Classes, "testdata/IamValidator.java"))
	b.KafkaServer, err = bed.StartKafkaWith(ctx, testbed.AnyPort, options)
	must(t, err)
	t.Cleanup(b.Kill)
	b.addScramUser(t, kadm.ScramSha256, "alice", password)
	b.addScramUser(t, kadm.ScramSha512, "alice", password)
	return b
}

func (b *broker) addScramUser(t *testing.T, mechanism kadm.ScramMechanism, user, password string) {
	must(t, b.Admin(func(admin *kadm.Client) error {
		altered, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
		if err != nil {
			return err
		}
		return altered.Error()
	}))
	// The controller answers before the broker has heard.
	eventually(t, func(ctx context.Context) error {
		return b.Admin(func(admin *kadm.Client) error {
			users, err := admin.DescribeUserSCRAMs(ctx, user)
			if !slices.ContainsFunc(users[user].CredInfos, func(c kadm.CredInfo) bool { return c.Mechanism == mechanism }) {
				return errors.Join(err, errors.New("the broker does not know the user"))
			}
			return nil
		})
	})
}

// at returns a client's settings for a listener, short of its credentials.
func (b *broker) at(listener string) props {
	settings := props{"bootstrap.servers": b.addrs[listener], "security.protocol": listeners[listener]}
	if strings.HasSuffix(listeners[listener], "SSL") {
		return settings.With(trustStore(store("trust.jks")))
	}
	return settings
}

func (b *broker) login(listener, mechanism, jaas string) props {
	return b.at(listener).With(props{"sasl.mechanism": mechanism, "sasl.jaas.config": jaas})
}

// workerProps gives the worker's own client and its tasks' the same settings.
func (b *broker) workerProps(client props) props {
	return testbed.WorkerProperties(b.Kafka).With(client).With(prefixed("consumer.", client)).With(prefixed("producer.", client)).With(props{
		"offset.storage.partitions": "1", "status.storage.partitions": "1", "offset.flush.interval.ms": "100",
	})
}

// awsEnv leaves AWS's library no source of credentials, and no address, but these.
func (b *broker) awsEnv(secret string) []string {
	return []string{
		"AWS_ACCESS_KEY_ID=USER", "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_SESSION_TOKEN=", "AWS_REGION=eu-west-1", "AWS_PROFILE=",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_ENDPOINT_URL=" + b.issuer.stsURL,
	}
}
