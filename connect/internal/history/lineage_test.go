package history

import (
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/order"
)

func TestRanksRiseAfterARewindToBeforeLossesThatNoPlanHasSeen(t *testing.T) {
	l := &Lineage{Losses: map[int32][]Loss{0: {{Offset: 10, Count: 1}, {Offset: 20, Count: 2, Epoch: 1}}}}
	for _, start := range []int64{30, 0} {
		if err := l.Adopt(order.Segments{{Start: []int64{start}}}); err != nil {
			t.Fatal(err)
		}
	}
	var last connect.Era
	for offset := range int64(40) {
		p := &connect.TopicPartition{}
		l.Identify(p, offset)
		era := l.EraOf(p, offset, nil)
		if era < last {
			t.Fatalf("offset %d has era %d, after %d", offset, era, last)
		}
		last = era
	}
}

func TestFewerPartitionsAloneDoNotShowANewTopic(t *testing.T) {
	l := &Lineage{TopicID: TopicID([16]byte{1}), Segments: []Segment{{Segment: order.Segment{Start: []int64{0, 0}}}}}
	b := &Book{Lineages: map[string]*Lineage{"t": l}}
	if remade, err := b.Meet(t.Context(), "t", kafka.TopicShape{Partitions: 1}, nil); remade || err != nil {
		t.Errorf("got %v, %v", remade, err)
	}
}
