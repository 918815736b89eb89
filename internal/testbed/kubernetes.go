package testbed

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// KubernetesVersion is the version of the API server and of kubectl that the testbed installs.
const KubernetesVersion = "1.34"

// A Kubernetes is an API server that enforces roles, with its etcd. It has no controllers and no nodes, so no pod runs by itself.
type Kubernetes struct {
	// Addr is the HOST:PORT on which it serves HTTPS.
	Addr string
	// Certificate is the PEM text that clients must trust.
	Certificate []byte

	programs, dir string
}

// InstallKubernetes is [Install] for Kubernetes' API server, etcd, kubectl and Helm, with micromamba.
func InstallKubernetes(ctx context.Context) (Installation, error) {
	return install(ctx, func(in Installation) []component {
		return []component{condaComponent("Kubernetes "+KubernetesVersion, in.kubernetesDir(),
			"kubernetes-server="+KubernetesVersion, "kubernetes-client="+KubernetesVersion, "kubernetes-helm=4.2", "etcd")}
	})
}

func (in Installation) kubernetesDir() string {
	return filepath.Join(in.Dir, "kubernetes-"+KubernetesVersion)
}

// StartKubernetes starts an empty cluster.
func (b *Bed) StartKubernetes(ctx context.Context) (*Kubernetes, error) {
	in, err := InstallKubernetes(ctx)
	if err != nil {
		return nil, err
	}
	programs := filepath.Join(in.kubernetesDir(), "bin")
	etcd, err := b.startEtcd(ctx, programs)
	if err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("kube-apiserver")
	if err != nil {
		return nil, err
	}
	k, token := &Kubernetes{Addr: addr, programs: programs, dir: p.dir}, rand.Text()
	if err := k.writeCredentials(token); err != nil {
		return nil, err
	}
	p.argv = []string{
		filepath.Join(programs, "kube-apiserver"), "--etcd-servers=" + etcd, "--cert-dir=.", "--secure-port=" + portOf(addr),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--authorization-mode=RBAC", "--token-auth-file=tokens.csv", "--service-account-issuer=https://" + addr,
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
	}
	p.ready = k.ready
	return k, p.Start(ctx)
}

// startEtcd returns the URL for clients.
func (b *Bed) startEtcd(ctx context.Context, programs string) (string, error) {
	clients, errClients := FreeAddr()
	peers, errPeers := FreeAddr()
	p, err := b.newProcess("etcd")
	if err := errors.Join(errClients, errPeers, err); err != nil {
		return "", err
	}
	clients, peers = "http://"+clients, "http://"+peers
	p.argv = []string{
		filepath.Join(programs, "etcd"), "--data-dir=data", "--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
	}
	p.ready = func(ctx context.Context) error { return API{URL: clients}.Do(ctx, http.MethodGet, "/health", nil, nil) }
	return clients, p.Start(ctx)
}

const kubeconfig = `{apiVersion: v1, kind: Config, current-context: testbed,
  contexts: [{name: testbed, context: {cluster: testbed, user: admin}}],
  clusters: [{name: testbed, cluster: {server: "https://%s", certificate-authority: apiserver.crt}}],
  users: [{name: admin, user: {token: %q}}]}
`

func (k *Kubernetes) writeCredentials(adminToken string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(k.dir, "accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600),
		os.WriteFile(filepath.Join(k.dir, "tokens.csv"), []byte(adminToken+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(filepath.Join(k.dir, "kubeconfig"), fmt.Appendf(nil, kubeconfig, k.Addr, adminToken), 0o600))
}

func (k *Kubernetes) ready(ctx context.Context) (err error) {
	// The server makes this file as it starts.
	if k.Certificate, err = os.ReadFile(filepath.Join(k.dir, "apiserver.crt")); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(k.Certificate)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+k.Addr+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// Kubectl runs kubectl as the cluster's administrator, with that standard input, and returns what it printed.
func (k *Kubernetes) Kubectl(ctx context.Context, input string, args ...string) ([]byte, error) {
	return k.run(ctx, "kubectl", input, args)
}

// Helm is [Kubernetes.Kubectl] for Helm.
func (k *Kubernetes) Helm(ctx context.Context, input string, args ...string) ([]byte, error) {
	return k.run(ctx, "helm", input, args)
}

// RenderChart runs `helm template`, which needs no cluster, with that standard input.
func (b *Bed) RenderChart(ctx context.Context, input string, args ...string) ([]byte, error) {
	in, err := InstallKubernetes(ctx)
	if err != nil {
		return nil, err
	}
	nowhere := Kubernetes{programs: filepath.Join(in.kubernetesDir(), "bin"), dir: b.dir}
	return nowhere.Helm(ctx, input, append([]string{"template"}, args...)...)
}

func (k *Kubernetes) run(ctx context.Context, program, input string, args []string) ([]byte, error) {
	command := exec.CommandContext(ctx, filepath.Join(k.programs, program), args...)
	// The caller's own variables and home could name another cluster.
	command.Env = []string{"HOME=" + k.dir, "KUBECONFIG=" + filepath.Join(k.dir, "kubeconfig")}
	var complaints bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		return output, fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &complaints)
	}
	return output, nil
}
