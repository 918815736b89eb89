package opensearch

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/ssl"
)

const handshakeTimeout = time.Minute

type tlsConfig struct {
	settings  ssl.Settings
	trustsAll bool
}

func (c *tlsConfig) Define(def *connect.ConfigDef) {
	def.Group("TLS")
	def.Embed(aiven.tls, &c.settings)
	def.Bool(&c.trustsAll, "connection.trust.all.certificates",
		"Whether to accept any server's certificate, which lets anyone on the way read and change requests.").Default("false")
}

// secure sets up a transport's https connections.
func (c *tlsConfig) secure(wire *http.Transport) {
	// Connections through a proxy use this, with the stores as they are now.
	wire.TLSClientConfig, wire.TLSHandshakeTimeout = c.settings.ClientConfig(""), handshakeTimeout
	if c.trustsAll {
		wire.TLSClientConfig.InsecureSkipVerify, wire.TLSClientConfig.VerifyConnection = true, nil
		return
	}
	// The others read them anew, and so follow a rotation.
	wire.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := wire.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
		defer cancel()
		return c.settings.Handshake(ctx, conn, address)
	}
}

// tlsIsMisconfigured reports whether either side has turned the other down.
func tlsIsMisconfigured(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		// crypto/tls gives a peer's alert no type to test for.
		text := alert.Err.Error()
		return strings.Contains(text, "certificate") || strings.Contains(text, "handshake failure") || strings.Contains(text, "protocol version")
	}
	return untrusted || notTLS
}
