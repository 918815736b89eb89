package checkpoint

import (
	"slices"

	"github.com/lockstep/lockstep/connect/internal/partition"
)

// Unfinished returns the topics that have a partition in a stage, sorted.
func (g *Group) Unfinished() []string {
	var topics []string
	for name, p := range g.partitions {
		if p.Stage != "" {
			topics = append(topics, name.Topic)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(topics)))
}

// Moved returns what to store when a user sets a partition's offset, in a group
// with nothing unfinished.
//
// Rewinding means that the user wants the records again, so the checkpoint is dropped. Any other offset
// keeps what the checkpoint says of the records ahead, and lifts two stops: a topic whose order cannot be
// proved is then ordered by timestamps, and a sink that cannot look for records in doubt stores them again.
func (g *Group) Moved(name partition.Name, offset int64) partition.Position {
	p, found := g.partitions[name]
	if !found || offset < p.Offset {
		return partition.Position{Offset: offset}
	}
	p.Stopped, p.Replays = false, slices.Clone(p.Replays)
	if p.Doubt != nil {
		p.Doubt = new(*p.Doubt)
		p.Doubt.Waived = true
	}
	p.MoveTo(offset)
	if at, folded := g.references[name]; folded && p.overflows() {
		p.Checkpoint = *p.foldedAt(at)
	}
	return partition.Position{Offset: offset, Metadata: p.Encode()}
}

// IsReplaying reports whether a partition's checkpoint says how to write records of an unpublishable stage again. A rewind would erase that.
func (g *Group) IsReplaying(name partition.Name) bool { return len(g.partitions[name].Replays) > 0 }
