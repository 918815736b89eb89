package kafka

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect"
)

// Assignor is a way to share partitions among a group's members, by its name in the group protocol.
type Assignor string

// Those of Java's consumer.
const (
	Range             Assignor = "range"
	RoundRobin        Assignor = "roundrobin"
	Sticky            Assignor = "sticky"
	CooperativeSticky Assignor = "cooperative-sticky"
)

// KeyAssignors is the consumer's key that lists them.
const KeyAssignors = "partition.assignment.strategy"

const assignorPackage = "org.apache.kafka.clients.consumer."

var assignorOfClass = map[string]Assignor{
	assignorPackage + "RangeAssignor":             Range,
	assignorPackage + "RoundRobinAssignor":        RoundRobin,
	assignorPackage + "StickyAssignor":            Sticky,
	assignorPackage + "CooperativeStickyAssignor": CooperativeSticky,
}

func defineAssignors(def *connect.ConfigDef, assignors *[]Assignor) {
	var classes []string
	def.List(&classes, KeyAssignors, "How partitions are shared among tasks, in order of preference.").
		Default(assignorPackage + "CooperativeStickyAssignor").Check(func() error {
		*assignors = nil
		for _, class := range classes {
			assignor, known := assignorOfClass[class]
			if !known {
				return fmt.Errorf("%s is not supported: use RoundRobinAssignor, RangeAssignor, StickyAssignor or CooperativeStickyAssignor, "+
					"with %s before the name", class, assignorPackage)
			}
			*assignors = append(*assignors, assignor)
		}
		return nil
	})
}

// stance is what a consumer tells the leader.
type stance struct {
	topics TopicShapes
	// previous is its last assignment, and claims is what it may still be reading.
	previous kmsg.StickyMemberMetadata
	claims   []connect.TopicPartition
	// nameless is set while it has no member ID.
	nameless bool
}

// offers ends with range, which is all that earlier releases offer, and Java's first choice.
func (s stance) offers(assignors []Assignor) (offers []Offer) {
	// A coordinator starts no rebalance for a follower that rejoins unchanged. So this follows what Java reads.
	trailer := strconv.AppendBool(s.topics.digest(), s.nameless)
	for _, assignor := range slices.Concat(assignors, []Assignor{Range}) {
		if slices.ContainsFunc(offers, func(o Offer) bool { return o.Name == string(assignor) }) {
			continue
		}
		subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: slices.Sorted(maps.Keys(s.topics))}
		switch assignor {
		case Sticky:
			subscription.UserData = s.previous.AppendTo(nil)
		case CooperativeSticky:
			// Java reads a generation here, and ignores the claims of members that have a lower one.
			generation := uint32(noGeneration)
			if len(s.claims) > 0 {
				generation, subscription.OwnedPartitions = uint32(s.previous.Generation), owned(s.claims)
			}
			subscription.UserData = s.previous.AppendTo(binary.BigEndian.AppendUint32(nil, generation))
		default:
		}
		subscription.UserData = append(subscription.UserData, trailer...)
		offers = append(offers, Offer{string(assignor), subscription.AppendTo(nil)})
	}
	return offers
}

func owned(claims []connect.TopicPartition) (topics []kmsg.ConsumerMemberMetadataOwnedPartition) {
	for _, p := range claims {
		if len(topics) == 0 || topics[len(topics)-1].Topic != p.Topic {
			topics = append(topics, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.Partition)
	}
	return topics
}

const (
	// noGeneration is -1.
	noGeneration   = math.MaxUint32
	generationSize = 4
)

// subscriber is a member as the leader sees it.
type subscriber struct {
	id     string
	topics map[string]bool
	// had is what it would like to keep. Of two that name a partition, the one with the higher generation had it last.
	had        []PartitionName
	generation int32
	// stillReads is set for a cooperative member, which has not given those up.
	stillReads bool

	share []PartitionName
	// counts has how much of a sticky share is in each topic.
	counts map[string]int
}

// subscribersOf returns the members in the order of their IDs.
func subscribersOf(e Election) (members []*subscriber, _ error) {
	for _, id := range slices.Sorted(maps.Keys(e.Members)) {
		var subscription kmsg.ConsumerMemberMetadata
		if err := subscription.ReadFrom(e.Members[id]); err != nil {
			return nil, fmt.Errorf("read the subscription of member %s: %w", id, err)
		}
		s := &subscriber{id: id, topics: make(map[string]bool, len(subscription.Topics)), counts: make(map[string]int)}
		for _, topic := range subscription.Topics {
			s.topics[topic] = true
		}
		switch assignor, data := Assignor(e.Offer), subscription.UserData; {
		case assignor == Sticky:
			s.readPrevious(data)
		case assignor == CooperativeSticky && len(subscription.OwnedPartitions) > 0:
			s.generation, s.stillReads = math.MaxInt32, true
			for _, t := range subscription.OwnedPartitions {
				s.addHad(t.Topic, t.Partitions)
			}
		case assignor == CooperativeSticky && len(data) > generationSize:
			s.readPrevious(data[generationSize:])
		}
		members = append(members, s)
	}
	return members, nil
}

// readPrevious takes what it cannot read for a new member's.
func (s *subscriber) readPrevious(data []byte) {
	var previous kmsg.StickyMemberMetadata
	if previous.ReadFrom(data) != nil {
		return
	}
	s.generation = previous.Generation
	for _, t := range previous.CurrentAssignment {
		s.addHad(t.Topic, t.Partitions)
	}
}

func (s *subscriber) addHad(topic string, partitions []int32) {
	for _, p := range partitions {
		s.had = append(s.had, PartitionName{Topic: topic, Partition: p})
	}
}

func (s *subscriber) assignment() []byte {
	byTopic := make(map[string][]int32)
	for _, p := range s.share {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.Partition)
	}
	var assignment kmsg.ConsumerMemberAssignment
	for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
		slices.Sort(byTopic[topic])
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: byTopic[topic]})
	}
	return assignment.AppendTo(nil)
}
