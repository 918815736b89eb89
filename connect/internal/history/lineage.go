// Package history is what a sink remembers of its topics beyond its group's offsets, which
// Kafka deletes with a topic and after a week of rest.
//
// An offset names a record, and orders it, only until a topic is made anew, loses its tail
// or gains partitions. A [Lineage] records those events, and so gives each record an identity
// and an era. A [Mark] copies a partition's position, and says what may lie beyond it.
//
// The history is a log without transactions or fences. Of two revisions of a lineage the first
// counts, and of two sessions' marks those of the later. So a task that has been replaced cannot undo anything.
package history

import (
	"errors"
	"math"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/order"
)

const (
	// erasPerLevel leaves each level of a segment room for a partition's losses.
	erasPerLevel = 16
	// maxSegmentOffsets keeps a lineage within one record.
	maxSegmentOffsets = 60_000
)

var errNoEras = errors.New("its ranks have run out; deliver it to a new destination, under a new connector name")

// Lineage is the story of one topic's name, as one group has met it.
type Lineage struct {
	// TopicID is the present topic's, and FormerID its predecessor's.
	TopicID  string `json:"topic_id"`
	FormerID string `json:"former_id,omitempty"`
	Remakes  int32  `json:"remakes,omitempty"`
	// Cluster and FormerCluster are the IDs of those that have them.
	Cluster       string `json:"cluster,omitempty"`
	FormerCluster string `json:"former_cluster,omitempty"`
	// Met is how many partitions were there before the group. The others hold nothing that it could have declined.
	Met int `json:"met,omitempty"`
	// Had is how many an older release's checkpoints say that the topic had.
	Had int `json:"had,omitempty"`
	// Era is that of the records before any segment.
	Era connect.Era `json:"era,omitempty"`
	// Losses has each partition's, by rising offset.
	Losses   map[int32][]Loss `json:"losses,omitempty"`
	Segments []Segment        `json:"segments,omitempty"`
	// Remains are still to be swept, also those of earlier topics. Left is the serial of the last marks that have added to them.
	Remains []Remains `json:"remains,omitempty"`
	Left    int64     `json:"left,omitempty"`

	// Replan asks for new segments. They are made once no task goes by the old ones any more.
	Replan bool `json:"replan,omitempty"`
	// Due asks the same for a reason that only the partitions and their offsets show. It is how many its author saw.
	Due int `json:"due,omitempty"`
	// Tangled and Trusting are for that plan's [order.Request].
	Tangled  bool `json:"tangled,omitempty"`
	Trusting bool `json:"trusting,omitempty"`
	// Stop is why no plan could be made. It stands until a user goes on.
	Stop string `json:"stop,omitempty"`
}

// Loss is an offset from which a partition may hold other records than were delivered.
type Loss struct {
	Offset int64 `json:"offset"`
	// Count is the partition's [connect.TopicPartition.Losses] from there on.
	Count int32 `json:"count"`
	// Epoch is the leader epoch that ended there.
	Epoch int32 `json:"epoch"`
}

// Segment is an [order.Segment] with its ranks.
type Segment struct {
	order.Segment
	Era connect.Era `json:"era,omitempty"`
	// Losses has the count of each partition at the segment's start. Each further loss adds an era.
	Losses map[int32]int32 `json:"losses,omitempty"`
}

// Identify sets a partition's Remakes and Losses to those of the record at an offset.
// It returns the offset at which they change.
func (l *Lineage) Identify(p *connect.TopicPartition, offset int64) (limit int64) {
	p.Remakes = l.Remakes
	p.Losses, limit = l.lossesAt(p.Partition, offset)
	return limit
}

func (l *Lineage) lossesAt(partition int32, offset int64) (count int32, limit int64) {
	for _, loss := range l.Losses[partition] {
		if loss.Offset > offset {
			return count, loss.Offset
		}
		count = loss.Count
	}
	return count, math.MaxInt64
}

// LossCount returns how often a partition has lost records so far. The lineage may be nil.
func (l *Lineage) LossCount(partition int32) (count int32) {
	if l != nil {
		count, _ = l.lossesAt(partition, math.MaxInt64)
	}
	return count
}

// LastLoss returns the offset at which a partition that has lost records last did so.
func (l *Lineage) LastLoss(partition int32) int64 {
	losses := l.Losses[partition]
	return losses[len(losses)-1].Offset
}

// Split cuts a range where its partition's identity changes.
func (l *Lineage) Split(r connect.OffsetRange) (pieces []connect.OffsetRange) {
	for start := r.Start; start < r.End; {
		p := *r.TopicPartition
		end := min(l.Identify(&p, start), r.End)
		pieces, start = append(pieces, connect.OffsetRange{TopicPartition: &p, Start: start, End: end}), end
	}
	return pieces
}

// EraOf returns the era of a record in a partition that is identified for it.
func (l *Lineage) EraOf(p *connect.TopicPartition, offset int64, key []byte) connect.Era {
	for i := range slices.Backward(l.Segments) {
		if s := &l.Segments[i]; s.StartsBy(int(p.Partition), offset) {
			era := s.Era
			if len(s.Counts) > 0 {
				era += connect.Era(s.Level(key, int(p.Partition)) * erasPerLevel)
			}
			if p.Losses > 0 {
				// A rewind can move a segment's start to before losses that it has counted.
				era += connect.Era(max(p.Losses-s.Losses[p.Partition], 0))
			}
			return era
		}
	}
	return l.Era + connect.Era(p.Losses)
}

// LastEra returns the highest that a record can have had.
func (l *Lineage) LastEra() int {
	last := int(l.Era) + l.mostLosses(nil)
	for i := range l.Segments {
		last = max(last, l.lastEraOf(&l.Segments[i]))
	}
	return last
}

func (l *Lineage) lastEraOf(s *Segment) int {
	return int(s.Era) + (s.Levels()-1)*erasPerLevel + l.mostLosses(s.Losses)
}

func (l *Lineage) mostLosses(beyond map[int32]int32) (most int) {
	for partition, losses := range l.Losses {
		most = max(most, int(losses[len(losses)-1].Count-beyond[partition]))
	}
	return most
}

func (l *Lineage) checkEras() error {
	// A segment's losses must not reach past the last era either.
	if l.LastEra() > math.MaxUint16-erasPerLevel {
		return errNoEras
	}
	return nil
}

// successor returns the lineage of a topic that has taken this one's name.
func (l *Lineage) successor(topicID string) (*Lineage, error) {
	return &Lineage{
		TopicID: topicID, FormerID: l.TopicID, FormerCluster: l.Cluster, Remakes: l.Remakes + 1, Era: connect.Era(l.LastEra() + 1),
		Remains: l.Remains,
	}, l.checkEras()
}

// isRemadeAs reports whether a topic has taken another's name in the same cluster.
// In another cluster, it is a mirror, and so are its offsets.
func (l *Lineage) isRemadeAs(shape kafka.TopicShape) bool {
	switch {
	case l == nil || l.TopicID == TopicID([16]byte{}):
		return false
	case l.TopicID == TopicID(shape.ID):
		return l.FormerID != "" && l.FormerCluster == shape.Cluster
	}
	return l.Cluster == shape.Cluster
}

// HasLost reports whether the end of a leader epoch is known as a loss. A second crash can move that end back.
func (l *Lineage) HasLost(partition, epoch int32, offset int64) bool {
	return slices.ContainsFunc(l.Losses[partition], func(loss Loss) bool { return loss.Epoch == epoch && loss.Offset <= offset })
}

// Lose records that a partition's records from an offset on may have been replaced.
// Held is the first offset that it still has. It reports whether the segments no longer serve.
func (l *Lineage) Lose(partition, epoch int32, offset, held int64) (replan bool, err error) {
	losses := l.Losses[partition]
	count := l.LossCount(partition)
	losses = slices.DeleteFunc(losses, func(loss Loss) bool { return loss.Offset >= offset })
	for len(losses) > 1 && losses[1].Offset <= held {
		losses = losses[1:]
	}
	if l.Losses == nil {
		l.Losses = make(map[int32][]Loss)
	}
	l.Losses[partition] = append(losses, Loss{Offset: offset, Count: count + 1, Epoch: epoch})

	if len(l.Segments) == 0 || int(partition) >= len(l.last().Start) {
		return false, l.checkEras()
	}
	last := l.last()
	if last.Calm != nil {
		last.Calm[partition] = min(last.Calm[partition], offset)
	}
	crowded := last.Levels() > 1 && count+1-last.Losses[partition] >= erasPerLevel-1
	return offset < last.Start[partition] || crowded, l.checkEras()
}

func (l *Lineage) last() *Segment { return &l.Segments[len(l.Segments)-1] }
