package history

import (
	"encoding/base64"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

// maxPlaces is how many a mark keeps. Time-based indexes come and go.
const maxPlaces = 16

// Remains is the records of one partition from an offset on, which a reconciling sink may have stored
// twice. Kafka no longer has them, or no longer has the checkpoint that called for their sweep.
type Remains struct {
	TopicID   string `json:"topic_id"`
	Remakes   int32  `json:"remakes,omitempty"`
	Partition int32  `json:"partition"`
	// FirstLosses and LastLosses span the identities that they had.
	FirstLosses int32    `json:"first_losses,omitempty"`
	LastLosses  int32    `json:"last_losses,omitempty"`
	Start       int64    `json:"start"`
	Places      []string `json:"places"`
	// Since is when they were found gone, in Unix milliseconds.
	Since int64 `json:"since"`
}

// AddPlace notes where a record in doubt is about to be written.
func (m *Mark) AddPlace(place string) {
	m.Places = append(slices.Clone(m.Places[max(len(m.Places)-maxPlaces+1, 0):]), place)
}

// FirstInDoubt returns the lowest offset whose record may be stored more than once.
func (m *Mark) FirstInDoubt() int64 {
	first := checkpoint.FirstInDoubt(m.Offset, m.Checkpoint)
	if m.Unswept != nil {
		return min(first, *m.Unswept)
	}
	return first
}

// keepUnswept comes before a user's change of the position.
func (m *Mark) keepUnswept() {
	if len(m.Places) > 0 {
		m.Unswept = new(m.FirstInDoubt())
	}
}

// Leave notes the remains of a partition's records from an offset on, as they are identified so far.
func (l *Lineage) Leave(partition int32, start int64, places []string, now time.Time) {
	if len(places) == 0 {
		return
	}
	r := Remains{TopicID: l.TopicID, Remakes: l.Remakes, Partition: partition, Start: start, Places: places, Since: now.UnixMilli()}
	r.FirstLosses, _ = l.lossesAt(partition, start)
	r.LastLosses = l.LossCount(partition)
	l.Remains = append(l.Remains, r)
}

// LeaveGone notes the remains of the topics that the group has read, and that are not among these. It comes before [Book.Meet].
func (b *Book) LeaveGone(topics kafka.TopicShapes, now time.Time) {
	seen, left := make(map[slot]bool), make(map[*Lineage]int64)
	for _, s := range b.sheets {
		l := b.Lineages[s.key.Topic]
		if shape, read := topics[s.key.Topic]; l == nil || l.TopicID != s.TopicID || s.Serial <= l.Left || (read && TopicID(shape.ID) == s.TopicID) {
			continue
		}
		for partition, mark := range s.Marks {
			if at := s.slot(partition); !seen[at] && len(mark.Places) > 0 {
				seen[at], left[l] = true, max(left[l], s.Serial)
				l.Leave(partition, mark.FirstInDoubt(), mark.Places, now)
			}
		}
	}
	for l, serial := range left {
		l.Left = serial
	}
}

// Suspects returns what to sweep.
func (r *Remains) Suspects(topic string) (suspects []connect.Suspect) {
	var id [16]byte
	_, _ = base64.RawURLEncoding.Decode(id[:], []byte(r.TopicID)) // TopicID wrote it.
	for losses := r.FirstLosses; losses <= r.LastLosses; losses++ {
		p := &connect.TopicPartition{Topic: topic, TopicID: id, Partition: r.Partition, Remakes: r.Remakes, Losses: losses}
		for _, place := range r.Places {
			suspects = append(suspects, connect.Suspect{OffsetRange: connect.OffsetRange{TopicPartition: p, Start: r.Start, End: math.MaxInt64}, Place: place})
		}
	}
	return suspects
}
