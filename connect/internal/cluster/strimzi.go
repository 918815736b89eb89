package cluster

import (
	"maps"

	"github.com/lockstep/lockstep/connect/internal/store"
)

// warnOfPassedAnnotations says what Strimzi's operator leaves out, without a word, for a config that differs from its resource.
func (n *Node) warnOfPassedAnnotations(c store.Connector) {
	if n.Options.UnderStrimzi && !maps.Equal(n.Catalog.Shown(c.Config, n.Defaults), c.Config) {
		n.Log.Warn("Strimzi's operator passes over autoRestart and the annotations for restarts and offsets, since this config has a masked password. "+
			"Write a placeholder in its place, or set rest.mask.passwords=false", "connector", c.Name)
	}
}
