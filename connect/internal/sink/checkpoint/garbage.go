package checkpoint

import (
	"iter"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
)

// Garbage returns the IDs of those manifests that no checkpoint refers to, and none ever will. Each is listed with its partition.
// The caller owns some partitions, and has no commit under way.
//
// The metadata are all that the group has, and the copies in its history. They must have been read while the caller had
// its partitions, and that must be confirmed after the manifests were listed. Their earlier owners are then fenced. Any
// other task may be about to commit, even in a topic that the caller does not know, so its manifests are left to it.
func Garbage(manifests map[string]partition.Name, owned []*connect.TopicPartition, metadata iter.Seq[string]) []string {
	unused := maps.Clone(manifests)
	for text := range metadata {
		delete(unused, ManifestOf(text))
	}
	maps.DeleteFunc(unused, func(_ string, name partition.Name) bool {
		return !slices.ContainsFunc(owned, func(p *connect.TopicPartition) bool { return partition.NameOf(p) == name })
	})
	return slices.Sorted(maps.Keys(unused))
}
