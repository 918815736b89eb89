package testbed

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
)

// VaultVersion is the version of Vault that the testbed installs.
const VaultVersion = "1.21.4"

// VaultRootToken may do anything in a [Vault].
const VaultRootToken = "root"

// A Vault is a server in dev mode, with version 1 of the key-value engine at secret/.
type Vault struct {
	*Process
	URL string
}

// StartVault installs Vault, which takes 400 MB, and starts it with further flags.
func (b *Bed) StartVault(ctx context.Context, flags ...string) (*Vault, error) {
	dir := func(in Installation) string { return filepath.Join(in.Dir, "vault-"+VaultVersion) }
	in, err := install(ctx, func(in Installation) []component {
		return []component{condaComponent("Vault "+VaultVersion, dir(in), "vault="+VaultVersion)}
	})
	if err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("vault")
	if err != nil {
		return nil, err
	}
	v := &Vault{p, "http://" + addr}
	p.argv = append([]string{
		filepath.Join(dir(in), "bin", "vault"), "server", "-dev", "-dev-kv-v1", "-dev-no-store-token",
		"-dev-listen-address=" + addr, "-dev-root-token-id=" + VaultRootToken,
	}, flags...)
	// One of its libraries would start a session bus.
	p.env = []string{"HOME=" + p.dir, "DBUS_SESSION_BUS_ADDRESS=disabled:"}
	p.ready = func(ctx context.Context) error { return v.Post(ctx, "secret/ready", `{"is":"true"}`) }
	return v, p.Start(ctx)
}

// Post sends JSON to a path of the API, with the root token.
func (v *Vault) Post(ctx context.Context, path, body string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, v.URL+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("X-Vault-Token", VaultRootToken)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("POST %s: %s", path, res.Status)
	}
	return nil
}
