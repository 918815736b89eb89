package kafka

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareAmong takes each member's offer through its encoding, and returns the owner of each partition.
func shareAmong(t *testing.T, assignor Assignor, topics map[string]TopicShapes, before map[PartitionName]string) map[PartitionName]string {
	t.Helper()
	election, counts := Election{Offer: string(assignor), Members: make(map[string][]byte)}, make(map[string]int)
	for id, shapes := range topics {
		var previous kmsg.StickyMemberMetadata
		for p, owner := range before {
			if owner == id {
				previous.CurrentAssignment = append(previous.CurrentAssignment, kmsg.StickyMemberMetadataCurrentAssignment{Topic: p.Topic, Partitions: []int32{p.Partition}})
			}
		}
		election.Members[id] = stance{topics: shapes, previous: previous}.offers([]Assignor{assignor})[0].Metadata
		for topic, shape := range shapes {
			counts[topic] = shape.Partitions
		}
	}
	members, err := subscribersOf(election)
	if err == nil {
		err = assignor.share(members, counts)
	}
	if err != nil {
		t.Fatal(err)
	}
	owners := make(map[PartitionName]string)
	for _, m := range members {
		for _, p := range m.share {
			if owners[p] != "" || int(p.Partition) >= topics[m.id][p.Topic].Partitions {
				t.Fatalf("%s gives %v to %s, and to %q", assignor, p, m.id, owners[p])
			}
			owners[p] = m.id
			counts[p.Topic]--
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(counts)), func(left int) bool { return left != 0 }) {
		t.Fatalf("%s leaves out %v", assignor, counts)
	}
	return owners
}

func memberID(n int) string { return fmt.Sprintf("c-lockstep-%012x-", n) }

func randomTopics(random *rand.Rand) TopicShapes {
	shapes := make(TopicShapes)
	for i := range random.IntN(12) {
		shapes[fmt.Sprint("t", i)] = TopicShape{Partitions: 1 + random.IntN(7)}
	}
	return shapes
}

func TestSharesAreEvenAndStickyOnesMoveLittle(t *testing.T) {
	for seed := range uint64(200) {
		for _, assignor := range []Assignor{RoundRobin, Sticky, CooperativeSticky} {
			random := rand.New(rand.NewPCG(seed, 0))
			shapes, topics := randomTopics(random), make(map[string]TopicShapes)
			for n := range 1 + random.IntN(6) {
				topics[memberID(n+1)] = shapes
			}
			before := shareAmong(t, assignor, topics, nil)
			topics[memberID(0)] = shapes
			after := shareAmong(t, assignor, topics, before)

			loads, moves := make(map[string]int), 0
			for p, owner := range after {
				if loads[owner]++; before[p] != owner {
					moves++
				}
			}
			least := len(after) / len(topics)
			for id := range topics {
				if loads[id] != least && loads[id] != least+1 {
					t.Fatalf("seed %d: %s gives the shares %v", seed, assignor, loads)
				}
			}
			if assignor != RoundRobin && moves != least {
				t.Fatalf("seed %d: %s moves %d partitions for a member that needs %d", seed, assignor, moves, least)
			}
		}
	}
}

func TestATaskThatJoinsGetsSomeOfEachTopic(t *testing.T) {
	shapes := TopicShapes{"busy": {Partitions: 4}, "idle": {Partitions: 4}}
	before := shareAmong(t, CooperativeSticky, map[string]TopicShapes{memberID(0): shapes}, nil)
	got := make(map[string]int)
	for p, owner := range shareAmong(t, CooperativeSticky, map[string]TopicShapes{memberID(0): shapes, memberID(1): shapes}, before) {
		if owner == memberID(1) {
			got[p.Topic]++
		}
	}
	if got["busy"] != 2 || got["idle"] != 2 {
		t.Errorf("it gets %v", got)
	}
}

// So it is while a change of config or a new topic reaches the tasks.
func TestEachPartitionHasOneOwnerIfSubscriptionsDiffer(t *testing.T) {
	for seed := range uint64(200) {
		for _, assignor := range assignorOfClass {
			random := rand.New(rand.NewPCG(seed, 0))
			var owners map[PartitionName]string
			for range 3 {
				all, topics := randomTopics(random), make(map[string]TopicShapes)
				for n := range 1 + random.IntN(6) {
					topics[memberID(n)] = make(TopicShapes)
					for _, topic := range slices.Sorted(maps.Keys(all)) {
						if random.IntN(2) == 0 {
							topics[memberID(n)][topic] = all[topic]
						}
					}
				}
				owners = shareAmong(t, assignor, topics, owners)
			}
		}
	}
}

// Java's leader reads the first four bytes as a generation. A high one would void the claims of members that still read.
func TestAnOfferWithoutClaimsNamesNoGeneration(t *testing.T) {
	previous := kmsg.StickyMemberMetadata{Generation: 7, CurrentAssignment: []kmsg.StickyMemberMetadataCurrentAssignment{{Topic: "t", Partitions: []int32{0}}}}
	var offer kmsg.ConsumerMemberMetadata
	err := offer.ReadFrom(stance{topics: TopicShapes{"t": {Partitions: 1}}, previous: previous}.offers([]Assignor{CooperativeSticky})[0].Metadata)
	if err != nil || len(offer.OwnedPartitions) > 0 || string(offer.UserData[:4]) != "\xff\xff\xff\xff" {
		t.Errorf("the offer is %+v: %v", offer, err)
	}
}

func TestWhatACooperativeMemberStillReadsGoesToNobodyElse(t *testing.T) {
	reading := kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{"t"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: []int32{0, 1, 2, 3}}},
	}
	ours := stance{topics: TopicShapes{"t": {Partitions: 6}}}.offers([]Assignor{CooperativeSticky})[0].Metadata
	members, err := subscribersOf(Election{Offer: string(CooperativeSticky), Members: map[string][]byte{"a": reading.AppendTo(nil), memberID(0): ours}})
	if err == nil {
		err = CooperativeSticky.share(members, map[string]int{"t": 6})
	}
	if err != nil {
		t.Fatal(err)
	}
	if kept, given := members[0].share, members[1].share; len(kept) != 3 || !slices.Equal(given, []PartitionName{{Topic: "t", Partition: 4}, {Topic: "t", Partition: 5}}) {
		t.Errorf("the cooperative member keeps %v, and the task gets %v", kept, given)
	}
}

func TestAPartitionThatTwoMembersClaimGoesToNeither(t *testing.T) {
	claiming := func(partitions ...int32) []byte {
		owned := []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: partitions}}
		return (&kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"t"}, OwnedPartitions: owned}).AppendTo(nil)
	}
	members, err := subscribersOf(Election{Offer: string(CooperativeSticky), Members: map[string][]byte{"a": claiming(0, 1), "b": claiming(1, 2)}})
	if err == nil {
		err = CooperativeSticky.share(members, map[string]int{"t": 3})
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(members[0].share, members[1].share); got != fmt.Sprint([]PartitionName{{Topic: "t"}}, []PartitionName{{Topic: "t", Partition: 2}}) {
		t.Errorf("the shares are %s", got)
	}
}
