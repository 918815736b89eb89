package sink

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/sink/protocol"
)

func (o *owner) KeepPlaces(ctx context.Context, suspects []connect.Suspect) error {
	for _, s := range suspects {
		if !slices.Contains(o.marks.Of(s.TopicPartition).Places, s.Place) {
			o.marks.Change(s.TopicPartition, func(m *history.Mark) { m.AddPlace(s.Place) })
		}
	}
	return o.marks.Save(ctx)
}

// KeepSweeps moves to the history the sweeps that were due when a user set or removed an offset, which erases its checkpoint.
func (r *recovery) KeepSweeps(ctx context.Context) error {
	if err := r.survey(ctx); err != nil {
		return err
	}
	erased := make(map[*connect.TopicPartition]history.Mark)
	for _, p := range r.partitions {
		if mark, _ := r.book.Mark(p); len(mark.Places) > 0 && (mark.Unswept != nil || !r.group.HasDoubt(p)) {
			erased[p] = mark
		}
	}
	if len(erased) == 0 {
		return nil
	}
	_, err := r.History.Revise(ctx, r.groupID(), func(b *history.Book) error {
		now := time.Now()
		for p, mark := range erased {
			if l := b.Of(p); l != nil {
				l.Leave(p.Partition, mark.FirstInDoubt(), mark.Places, now)
			}
		}
		return nil
	})
	return err
}

func (o *owner) Split(r connect.OffsetRange) []connect.OffsetRange {
	return o.lineages[r.Topic].Split(r)
}

func (o *owner) Remains(ctx context.Context) (map[protocol.RemainsID][]connect.Suspect, error) {
	book, err := o.History.Read(ctx, o.groupID())
	if err != nil {
		return nil, err
	}
	all := make(map[protocol.RemainsID][]connect.Suspect)
	for topic, l := range book.Lineages {
		for _, r := range l.Remains {
			id := protocol.RemainsID{Topic: topic, Since: r.Since}
			all[id] = append(all[id], r.Suspects(topic)...)
		}
	}
	return all, nil
}

func (o *owner) ForgetRemains(ctx context.Context, id protocol.RemainsID) error {
	_, err := o.History.Revise(ctx, o.groupID(), func(b *history.Book) error {
		l := b.Lineages[id.Topic]
		l.Remains = slices.DeleteFunc(l.Remains, func(r history.Remains) bool { return r.Since == id.Since })
		return nil
	})
	return err
}
