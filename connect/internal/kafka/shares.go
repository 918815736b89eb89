package kafka

import (
	"cmp"
	"maps"
	"slices"

	"github.com/IBM/sarama"
)

// share gives each member its share of some topics, of which it is told how many partitions they have. Each has a subscriber.
func (a Assignor) share(members []*subscriber, counts map[string]int) error {
	var partitions []PartitionName
	for _, topic := range slices.Sorted(maps.Keys(counts)) {
		for i := range int32(counts[topic]) {
			partitions = append(partitions, PartitionName{Topic: topic, Partition: i})
		}
	}
	switch a {
	case RoundRobin:
		shareInTurn(members, partitions)
	case Sticky, CooperativeSticky:
		shareStickily(members, partitions)
		withholdWhatIsRead(members)
	default:
		return shareByRange(members, partitions)
	}
	return nil
}

func shareByRange(members []*subscriber, partitions []PartitionName) error {
	subscriptions := make(map[string]sarama.ConsumerGroupMemberMetadata, len(members))
	for _, m := range members {
		subscriptions[m.id] = sarama.ConsumerGroupMemberMetadata{Topics: slices.Collect(maps.Keys(m.topics))}
	}
	byTopic := make(map[string][]int32)
	for _, p := range partitions {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.Partition)
	}
	plan, err := sarama.NewBalanceStrategyRange().Plan(subscriptions, byTopic)
	for _, m := range members {
		for topic, numbers := range plan[m.id] {
			for _, n := range numbers {
				m.share = append(m.share, PartitionName{Topic: topic, Partition: n})
			}
		}
	}
	return err
}

func shareInTurn(members []*subscriber, partitions []PartitionName) {
	turn := 0
	for _, p := range partitions {
		for !members[turn].topics[p.Topic] {
			turn = (turn + 1) % len(members)
		}
		members[turn].share = append(members[turn].share, p)
		turn = (turn + 1) % len(members)
	}
}

// shareStickily leaves partitions where they were, and then moves as few as make the shares even.
func shareStickily(members []*subscriber, partitions []PartitionName) {
	keepers := make(map[PartitionName]*subscriber)
	for _, m := range members {
		for _, p := range m.had {
			if rival := keepers[p]; m.topics[p.Topic] && (rival == nil || rival.generation < m.generation) {
				keepers[p] = m
			}
		}
	}
	var free []PartitionName
	for _, p := range partitions {
		if m := keepers[p]; m != nil {
			m.give(p)
		} else {
			free = append(free, p)
		}
	}
	for _, p := range free {
		lightest(members, p.Topic).give(p)
	}
	for byLoad, moved := slices.Clone(members), true; moved; {
		slices.SortStableFunc(byLoad, func(a, b *subscriber) int { return cmp.Compare(len(b.share), len(a.share)) })
		moved = slices.ContainsFunc(byLoad, func(m *subscriber) bool { return m.handOver(members) })
	}
}

// lightest returns the subscriber of a topic that has the fewest partitions, and then the fewest of that topic.
func lightest(members []*subscriber, topic string) (found *subscriber) {
	for _, m := range members {
		if m.topics[topic] && (found == nil || cmp.Or(len(m.share)-len(found.share), m.counts[topic]-found.counts[topic]) < 0) {
			found = m
		}
	}
	return found
}

// handOver gives one partition to a member that has at least two fewer, and reports whether it could.
// It takes the topic of which that member has the least by comparison, so that a busy topic is spread too.
func (s *subscriber) handOver(members []*subscriber) bool {
	var to *subscriber
	var topic string
	for _, t := range slices.Sorted(maps.Keys(s.counts)) {
		m := lightest(members, t)
		if s.counts[t] > 0 && len(m.share)+1 < len(s.share) && (to == nil || s.counts[t]-m.counts[t] > s.counts[topic]-to.counts[topic]) {
			to, topic = m, t
		}
	}
	if to == nil {
		return false
	}
	i := slices.IndexFunc(s.share, func(p PartitionName) bool { return p.Topic == topic })
	to.give(s.share[i])
	s.share = slices.Delete(s.share, i, i+1)
	s.counts[topic]--
	return true
}

func (s *subscriber) give(p PartitionName) {
	s.share = append(s.share, p)
	s.counts[p.Topic]++
}

// withholdWhatIsRead gives nobody a partition that is to leave a cooperative member. That member
// finds it missing from its share, commits, and joins again. The next round then hands it out.
// So it is with one that two members claim, of which one has missed a generation.
func withholdWhatIsRead(members []*subscriber) {
	readers := make(map[PartitionName][]*subscriber)
	for _, m := range members {
		for _, p := range m.had {
			if m.stillReads {
				readers[p] = append(readers[p], m)
			}
		}
	}
	for _, m := range members {
		m.share = slices.DeleteFunc(m.share, func(p PartitionName) bool {
			return slices.ContainsFunc(readers[p], func(reader *subscriber) bool { return reader != m })
		})
	}
}
