package kubernetes

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

const accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount/"

// The variables with which Strimzi's client is told what a pod would know by itself.
const (
	envServer    = "KUBERNETES_MASTER"
	envTokenFile = "KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN"
	envRootsFile = "KUBERNETES_CERTS_CA_FILE"
	envNamespace = "KUBERNETES_NAMESPACE"
)

// read returns an object's data. Without a namespace, it looks in the pod's own.
func read(ctx context.Context, namespace, resource, name string) (map[string]string, error) {
	server, err := apiServer()
	if err != nil {
		return nil, err
	}
	if namespace = cmp.Or(namespace, os.Getenv(envNamespace)); namespace == "" {
		if namespace, err = accountFile("", "namespace"); err != nil {
			return nil, err
		}
	}
	reply, err := get(ctx, server.JoinPath("api/v1/namespaces", namespace, resource, name))
	if err != nil {
		return nil, err
	}
	var object struct {
		Data map[string]string
		// Message is that of a refusal.
		Message string
	}
	switch err := json.Unmarshal(reply.Body, &object); {
	case reply.Status != http.StatusOK:
		return nil, reply.Refusal(object.Message)
	case err != nil:
		return nil, remote.ErrUnreadable
	}
	return object.Data, nil
}

func apiServer() (*url.URL, error) {
	address := os.Getenv(envServer)
	if host := os.Getenv("KUBERNETES_SERVICE_HOST"); address == "" && host != "" {
		address = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
	}
	if address == "" {
		return nil, errors.New("the worker is not in a pod: neither KUBERNETES_SERVICE_HOST nor " + envServer + " is set")
	}
	server, err := remote.ParseURL(address)
	if err != nil || server.Scheme != "https" {
		return nil, errors.New(envServer + " must be https://HOST[:PORT]")
	}
	return server, nil
}

// get reads the account's files each time, since Kubernetes replaces them while a pod runs.
func get(ctx context.Context, object *url.URL) (remote.Reply, error) {
	token, err := accountFile(os.Getenv(envTokenFile), "token")
	if err != nil {
		return remote.Reply{}, err
	}
	authority, err := accountFile(os.Getenv(envRootsFile), "ca.crt")
	if err != nil {
		return remote.Reply{}, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(authority)) {
		return remote.Reply{}, errors.New("the service account's ca.crt has no certificate")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, object.String(), nil)
	if err != nil {
		return remote.Reply{}, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Accept", "application/json")
	return remote.Send(ctx, remote.NewClient(&tls.Config{RootCAs: roots}), req)
}

// accountFile returns the text of one of the service account's files, or of its replacement.
// Its error has no path, since people put the token itself in place of that.
func accountFile(replacement, name string) (string, error) {
	text, err := os.ReadFile(cmp.Or(replacement, accountFolder+name))
	if err != nil {
		return "", fmt.Errorf("read the service account's %s: %w", name, cmp.Or(errors.Unwrap(err), err))
	}
	return strings.TrimSpace(string(text)), nil
}
