package cluster

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
)

// Resend asks for some of a sink's records to be delivered again, through today's config, under their own identity and rank.
type Resend struct {
	// Kind is [history.Redeliver] or [history.Repair].
	Kind history.ErrandKind
	// After is the serial of the last errand when the records were chosen. A later one may have delivered them.
	After int64
	// Records holds offsets by topic, topic ID and partition, in any order.
	Records map[connect.TopicPartition][]int64
	// Judged ends the records of each partition that are known not to supersede one of those.
	Judged map[connect.TopicPartition]int64
	// Repeats says that some of the records may have been delivered since they were passed over.
	Repeats bool
	// Note comes back in [ErrandStatus.Notes] if, and only if, the records are delivered.
	Note json.RawMessage
}

// Resend begins the errand. Each record lands once, whatever crashes, unless a later one has set its row.
func (n *Node) Resend(ctx context.Context, name string, request Resend) (ErrandStatus, error) {
	return n.ask(ctx, name, func(s *errandScene) (*history.Errand, error) { return s.resend(request) })
}

func (s *errandScene) resend(request Resend) (*history.Errand, error) {
	e := &history.Errand{Kind: request.Kind, Repeats: request.Repeats, Note: request.Note}
	var picks int
	add := func(p connect.TopicPartition) {
		m := history.Move{
			Topic: p.Topic, TopicID: history.TopicID(p.TopicID), Partition: p.Partition, Picks: history.PicksOf(request.Records[p]), Judged: request.Judged[p],
		}
		e.Moves, picks = append(e.Moves, m), picks+len(m.Picks)
	}
	for p := range request.Records {
		add(p)
	}
	for p := range request.Judged {
		if _, added := request.Records[p]; !added {
			add(p)
		}
	}
	slices.SortFunc(e.Moves, func(a, b history.Move) int { return a.Name().Compare(b.Name()) })

	switch {
	case picks > history.MaxPicks:
		return nil, refuse(Invalid, "At most %d records can be delivered again at a time, and %d were asked for", history.MaxPicks, picks)
	case slices.ContainsFunc(e.Moves, func(m history.Move) bool { return len(m.Picks) > 0 && m.Picks[0].Offset < 0 }):
		return nil, refuse(Invalid, "An offset cannot be negative")
	case s.definition.BesideJava:
		return nil, refuse(Conflict, "A Java worker is in the cluster, and would deliver all records from the first of these on. Stop it first")
	case s.status.Serial != request.After:
		return nil, refuse(Conflict, "Connector %s has begun a %s since these records were chosen. Choose them again", s.connector.Name, s.status.Kind)
	}
	return e, nil
}
