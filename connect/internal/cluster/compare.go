package cluster

import (
	"context"

	"github.com/lockstep/lockstep/connect/internal/catalog"
)

// Comparison is what a PUT of a config would change, as the REST API has it.
type Comparison struct {
	Exists bool `json:"exists"`
	// Version is the stored config's, for If-Match.
	Version     string               `json:"version,omitempty"`
	Differences []catalog.Difference `json:"differences"`
}

// Compare changes nothing. Unlike a client, it can tell whether a password differs.
func (n *Node) Compare(ctx context.Context, name string, sent map[string]string) (Comparison, error) {
	if err := n.store.Configs.CatchUp(ctx); err != nil {
		return Comparison{}, err
	}
	if _, named := sent[catalog.KeyName]; !named {
		sent[catalog.KeyName] = name
	}
	c, exists := n.store.Configs.Connector(name)
	differences, err := n.Catalog.Unmask(sent, c.Config).Differences(c.Config)
	if err != nil {
		return Comparison{}, refuse(Invalid, "%v", err)
	}
	comparison := Comparison{Exists: exists, Differences: differences}
	if exists {
		comparison.Version = n.ConfigVersion(c)
	}
	return comparison, nil
}
