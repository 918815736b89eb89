// Package sinktest runs a sink's task through the real session loop and commit protocols, with Kafka played in memory.
// It keeps no history but manifests, so its topic never changes but by growing.
package sinktest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/partition"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

// metadataLimit is the default of the brokers' offset.metadata.max.bytes.
const metadataLimit = 4096

// Kafka is one topic, and one consumer group that reads it. It is safe for concurrent use.
type Kafka struct {
	// Partitions is read-only.
	Partitions []*connect.TopicPartition
	// Lease is how long a member that has been replaced still takes itself for the owner. Set it before the first member joins.
	Lease time.Duration

	mu sync.Mutex
	// changed is closed and replaced whenever a record or an offset is stored.
	changed    chan struct{}
	records    [][]kafka.Record
	stored     map[partition.Name]partition.Position
	generation int
	members    []*Member
	suspects   []connect.Suspect
	// places and manifests are by a manifest's ID.
	places    map[string]partition.Name
	manifests map[string][]byte
}

// NewKafka returns an empty topic, and a group without offsets.
func NewKafka(topic string, id [16]byte, partitions int32) *Kafka {
	k := &Kafka{changed: make(chan struct{}), records: make([][]kafka.Record, partitions), stored: make(map[partition.Name]partition.Position)}
	k.places, k.manifests = make(map[string]partition.Name), make(map[string][]byte)
	for p := range partitions {
		k.Partitions = append(k.Partitions, &connect.TopicPartition{Topic: topic, TopicID: id, Partition: p})
	}
	return k
}

// Append adds records to the ends of partitions, all at one moment. It gives them their offsets.
func (k *Kafka) Append(records map[int32][]kafka.Record) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for p, added := range records {
		for _, record := range added {
			record.Offset = int64(len(k.records[p]))
			k.records[p] = append(k.records[p], record)
		}
	}
	k.notify()
}

// Rebalance begins a new generation with that many new members, and deals the partitions out to them. Members that
// stay keep theirs. The others are not told, and find out when a commit is refused.
func (k *Kafka) Rebalance(members int, staying ...*Member) []*Member {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.generation++
	free := slices.Clone(k.Partitions)
	for _, m := range k.members {
		if slices.Contains(staying, m) {
			free = slices.DeleteFunc(free, func(p *connect.TopicPartition) bool { return slices.Contains(m.partitions, p) })
		} else {
			m.replaced = time.Now()
		}
	}
	joined := make([]*Member, members)
	for i := range joined {
		joined[i] = &Member{kafka: k, generation: k.generation, crashed: make(chan struct{})}
	}
	for i, p := range free {
		joined[i%members].partitions = append(joined[i%members].partitions, p)
	}
	k.members = slices.Concat(staying, joined)
	return joined
}

// AwaitCommitted returns nil once the group's offsets have reached the ends of all partitions.
func (k *Kafka) AwaitCommitted(ctx context.Context) error {
	return k.await(ctx, func() bool {
		return !slices.ContainsFunc(k.Partitions, func(p *connect.TopicPartition) bool {
			position, found := k.stored[partition.NameOf(p)]
			return !found || position.Offset < int64(len(k.records[p.Partition]))
		})
	})
}

// Suspects returns all the records that a reconciling task has been told to sweep.
func (k *Kafka) Suspects() []connect.Suspect {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.suspects)
}

// Env returns what a task of the group is given.
func (k *Kafka) Env(env connect.TaskEnv) connect.SinkEnv {
	topic := k.Partitions[0].Topic
	return connect.SinkEnv{
		TaskEnv: env, Group: k.groupID(), SingleTopic: true, HasDeadLetterQueue: true,
		Routes: func(context.Context) ([]connect.Route, error) {
			return []connect.Route{{Topic: topic, Renamed: topic, Partitions: slices.Clone(k.Partitions)}}, nil
		},
		EndOffset: func(_ context.Context, p *connect.TopicPartition) (int64, error) { return k.ends(p)[p], nil },
		DecidedTokens: func(context.Context) ([]connect.Token, error) {
			group, err := k.readGroup()
			if err != nil {
				return nil, err
			}
			return group.Tokens(), nil
		},
	}
}

func (k *Kafka) groupID() string { return "connect-" + k.Partitions[0].Topic }

func (k *Kafka) readGroup() (*checkpoint.Group, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return checkpoint.ReadGroup(k.stored, k.manifest)
}

func (k *Kafka) ends(partitions ...*connect.TopicPartition) partition.Offsets {
	k.mu.Lock()
	defer k.mu.Unlock()
	ends := make(partition.Offsets, len(partitions))
	for _, p := range partitions {
		ends[p] = int64(len(k.records[p.Partition]))
	}
	return ends
}

// commit is the fence.
func (k *Kafka) commit(m *Member, positions partition.Positions) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !m.replaced.IsZero() {
		return kafka.ErrFenced
	}
	for p, position := range positions {
		if len(position.Metadata) > metadataLimit {
			return fmt.Errorf("the metadata of partition %d has %d bytes", p.Partition, len(position.Metadata))
		}
		k.stored[partition.NameOf(p)] = position
	}
	k.notify()
	return nil
}

func (k *Kafka) holdsLease(m *Member) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return m.replaced.IsZero() || time.Since(m.replaced) < k.Lease
}

func (k *Kafka) notify() {
	close(k.changed)
	k.changed = make(chan struct{})
}

// await returns nil once a condition holds. It calls that with the lock held.
func (k *Kafka) await(ctx context.Context, holds func() bool) error {
	for {
		k.mu.Lock()
		done, changed := holds(), k.changed
		k.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
