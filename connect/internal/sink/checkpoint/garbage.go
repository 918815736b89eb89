package checkpoint

import (
	"iter"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/partition"
)

// Maker is the task that stored a manifest: the owner of a partition in a generation.
type Maker struct {
	Generation int32
	Partition  partition.Name
}

// Collector is a task that looks for garbage, at a moment when it has no commit of its own under way.
type Collector struct {
	Generation int32
	Partitions []*connect.TopicPartition
	// Reads reports whether the group read a topic in that generation.
	Reads func(topic string) bool
}

// Garbage returns the IDs of those manifests that no checkpoint refers to, and none ever will.
//
// The metadata are all that the group has, and the copies in its history. They must have been read while the collector had
// its partitions, and that must be confirmed after the manifests were listed. Their earlier owners are then fenced. Any
// other task may be about to commit, so its manifests are left to whoever has its partition, unless that topic has gone since.
func (c Collector) Garbage(manifests map[string]Maker, metadata iter.Seq[string]) []string {
	unused := maps.Clone(manifests)
	for text := range metadata {
		delete(unused, ManifestOf(text))
	}
	maps.DeleteFunc(unused, func(_ string, m Maker) bool {
		own := func(p *connect.TopicPartition) bool { return partition.NameOf(p) == m.Partition }
		orphaned := m.Generation < c.Generation && !c.Reads(m.Partition.Topic)
		return !orphaned && !slices.ContainsFunc(c.Partitions, own)
	})
	return slices.Sorted(maps.Keys(unused))
}
