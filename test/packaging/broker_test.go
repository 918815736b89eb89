//go:build e2e

package packaging

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/testbed"
)

const kafkaUser, kafkaPassword = "lockstep", "sesame"

// A securedBroker takes only one user, by SCRAM over TLS.
type securedBroker struct {
	*testbed.KafkaServer
	// mutual also wants the client's certificate.
	secured, mutual string
}

var oneBroker struct {
	sync.Mutex
	*securedBroker
}

func tlsPath(t *testing.T, name string) string {
	return filepath.Join(checkout(t), "connect", "testdata", "tls", name)
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func broker(t *testing.T) *securedBroker {
	oneBroker.Lock()
	defer oneBroker.Unlock()
	if oneBroker.securedBroker != nil {
		return oneBroker.securedBroker
	}
	const module = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	b := &securedBroker{secured: testbed.MustFreeAddr(t), mutual: testbed.MustFreeAddr(t)}
	var err error
	b.KafkaServer, err = bed.StartKafkaWith(t.Context(), testbed.AnyPort, testbed.KafkaOptions{
		Listeners: []string{"SECURED://" + b.secured, "MUTUAL://" + b.mutual},
		Properties: testbed.Properties{
			"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURED:SASL_SSL,MUTUAL:SASL_SSL",
			"ssl.keystore.location":          tlsPath(t, "key.p12"),
			"ssl.keystore.password":          "store-secret",
			"ssl.truststore.location":        tlsPath(t, "trust.jks"),
			"sasl.enabled.mechanisms":        "SCRAM-SHA-512",

			"listener.name.mutual.ssl.client.auth":                 "required",
			"listener.name.mutual.scram-sha-512.sasl.jaas.config":  module,
			"listener.name.secured.scram-sha-512.sasl.jaas.config": module,
		},
	})
	must(t, err)
	must(t, b.Admin(func(admin *kadm.Client) error {
		user := kadm.UpsertSCRAM{User: kafkaUser, Mechanism: kadm.ScramSha512, Iterations: 4096, Password: kafkaPassword}
		altered, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{user})
		return errors.Join(err, altered.Error())
	}))
	oneBroker.securedBroker = b
	return b
}

// newTopic creates a topic. The broker hears of the user before it hears of that.
func (b *securedBroker) newTopic(t *testing.T) string {
	topic := testbed.UniqueName("lines")
	must(t, b.CreateTopic(t.Context(), topic, 1, nil))
	return topic
}
