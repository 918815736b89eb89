// Package builtin lists the plugins of this repository, for the commands that carry them all.
package builtin

import (
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery"
	"github.com/lockstep/lockstep/plugins/converter"
	"github.com/lockstep/lockstep/plugins/file"
	"github.com/lockstep/lockstep/plugins/opensearch"
	"github.com/lockstep/lockstep/plugins/provider"
	"github.com/lockstep/lockstep/plugins/provider/aws"
	"github.com/lockstep/lockstep/plugins/provider/google"
	"github.com/lockstep/lockstep/plugins/provider/kubernetes"
	"github.com/lockstep/lockstep/plugins/provider/vault"
	"github.com/lockstep/lockstep/plugins/pubsub"
	"github.com/lockstep/lockstep/plugins/spanner"
	"github.com/lockstep/lockstep/plugins/transform"
)

// Plugins returns every plugin.
func Plugins() []connect.Plugin {
	return slices.Concat(
		bigquery.Plugins(),
		opensearch.Plugins(),
		pubsub.Plugins(),
		spanner.Plugins(),
		file.Plugins(),
		converter.Plugins(),
		transform.Plugins(),
		provider.Plugins(),
		kubernetes.Plugins(),
		google.Plugins(),
		aws.Plugins(),
		vault.Plugins(),
	)
}
