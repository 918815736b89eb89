package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// AnyVersion is among the [Versions] of a client that only asks for the connector to exist.
const AnyVersion = "*"

// Versions are those of a config to which a change applies. Without any, it applies to whatever is stored.
type Versions []string

// ConfigVersion differs after each change to a config, and is the same on every worker.
//
// A standalone worker counts revisions anew when it starts, so the content counts too. Passwords are left out, or they could be guessed from it.
func (n *Node) ConfigVersion(c store.Connector) string {
	content, _ := json.Marshal(n.Catalog.Shown(c.Config, catalog.Defaults{MaskPasswords: true}))
	return fmt.Sprintf("%d-%.8x", c.Revision, sha256.Sum256(content))
}

func (n *Node) checkVersion(name string, c store.Connector, exists bool, read Versions) error {
	switch {
	case len(read) == 0:
		return nil
	case !exists:
		return refuse(Outdated, "Connector %s does not exist, so nothing was stored", name)
	case !slices.Contains(read, AnyVersion) && !slices.Contains(read, n.ConfigVersion(c)):
		return refuse(Outdated, "The config of %s has changed since it was read, so nothing was stored. Read it again, and repeat the change", name)
	}
	return nil
}
