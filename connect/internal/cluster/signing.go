package cluster

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"
	"net/http"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Workers sign the bodies of their internal requests with a key from the config topic (KIP-507).
const (
	signatureHeader  = "X-Connect-Authorization"
	algorithmHeader  = "X-Connect-Request-Signature-Algorithm"
	defaultAlgorithm = "HmacSHA256"
)

var algorithms = map[string]func() hash.Hash{
	"HmacSHA1": sha1.New, defaultAlgorithm: sha256.New, "HmacSHA384": sha512.New384, "HmacSHA512": sha512.New,
}

// renewKey replaces the session key if that is due, and returns when it next is.
func (n *Node) renewKey(ctx context.Context, t *term) (due <-chan time.Time) {
	o := &n.Options
	if t.Protocol != rebalance.Sessioned {
		return nil
	}
	key := n.store.Configs.SessionKey()
	if key.Key == nil || (o.keyTTL > 0 && time.Since(time.UnixMilli(key.Created)) >= o.keyTTL) {
		size := cmp.Or(o.keyBits/8, algorithms[o.keyAlgorithm]().Size())
		key = store.SessionKey{Key: make([]byte, size), Algorithm: o.keyAlgorithm, Created: time.Now().UnixMilli()}
		_, _ = rand.Read(key.Key) // It never fails.
		if err := n.change(ctx, subject{}, func() (store.Edit, error) { return store.PutSessionKey(key), nil }); err != nil {
			n.Log.Debug("could not renew the session key", "error", err)
			return time.After(briefly)
		}
	}
	if o.keyTTL == 0 {
		return nil
	}
	return time.After(time.Until(time.UnixMilli(key.Created).Add(o.keyTTL)))
}

// signed returns the headers that vouch for a body.
func (n *Node) signed(body []byte) http.Header {
	header := make(http.Header)
	if mac := n.mac(n.Options.signWith, body); mac != nil {
		header.Set(algorithmHeader, n.Options.signWith)
		header.Set(signatureHeader, base64.StdEncoding.EncodeToString(mac))
	}
	return header
}

// mac returns nil while there is no key.
func (n *Node) mac(algorithm string, body []byte) []byte {
	key := n.store.Configs.SessionKey().Key
	if key == nil {
		return nil
	}
	mac := hmac.New(algorithms[algorithm], key)
	mac.Write(body)
	return mac.Sum(nil)
}

// Verify returns nil if an internal request comes from a worker of this cluster, or
// if the group's protocol has no signatures. It reads the body only if it has to.
func (n *Node) Verify(ctx context.Context, header http.Header, readBody func() ([]byte, error)) error {
	if n.term.Load().Protocol != rebalance.Sessioned {
		return nil
	}
	algorithm := header.Get(algorithmHeader)
	signature, err := base64.StdEncoding.DecodeString(header.Get(signatureHeader))
	switch {
	case algorithm == "" || header.Get(signatureHeader) == "":
		return refuse(Invalid, "Internal request missing required signature")
	case err != nil:
		return refuse(Invalid, "The signature of the internal request is not base64")
	case !slices.Contains(n.Options.verifyWith, algorithm):
		return refuse(Invalid, "This worker does not support the '%s' key signing algorithm used by other workers. "+
			"See inter.worker.verification.algorithms.", algorithm)
	}
	body, err := readBody()
	if err != nil {
		return err
	}
	// The sender may have seen a new key first.
	if err := n.store.Configs.CatchUp(ctx); err != nil {
		return err
	}
	switch mac := n.mac(algorithm, body); {
	case mac == nil:
		return refuse(Unavailable, "This worker is still starting up and has not been able to read a session key from the config topic yet")
	case !hmac.Equal(mac, signature):
		return refuse(Forbidden, "Internal request contained invalid signature.")
	}
	return nil
}
