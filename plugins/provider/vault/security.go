package vault

import (
	"crypto/tls"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/ssl"
)

// security is how to make a TLS connection to Vault.
type security struct {
	stores ssl.Settings
	// certificate and key name two files that replace the key store.
	certificate, key string
	unverified       bool
}

func (s *security) open(stores map[string]string) error {
	if err := connect.Configure(&s.stores, stores, connect.FilesAnywhere()).Err(); err != nil {
		return err
	}
	_, err := s.config("")
	return err
}

// config reads the files as they are now.
func (s *security) config(host string) (*tls.Config, error) {
	config := s.stores.ClientConfig(host)
	config.InsecureSkipVerify = s.unverified
	if s.certificate == "" && s.key == "" {
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(s.certificate, s.key)
	config.Certificates = []tls.Certificate{pair}
	return config, err
}
