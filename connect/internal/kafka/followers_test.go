package kafka

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// racks has the first broker nominate another to any fetch that names a rack.
type racks struct {
	*readBed
	// fault is what the second broker answers with, unless it is nil.
	fault atomic.Pointer[kerr.Error]
	// followed is closed at the second broker's first fetch.
	followed chan struct{}
}

func newRacks(t *testing.T, nominee int32) *racks {
	b := &racks{readBed: newReadBed(t), followed: make(chan struct{})}
	b.SetFollowers("in", 0, []int32{1})
	follow := sync.OnceFunc(func() { close(b.followed) })
	b.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		part := kmsg.NewFetchResponseTopicPartition()
		switch fault := b.fault.Load(); {
		case b.CurrentNode() == 0 && req.(*kmsg.FetchRequest).Rack == "near":
			part.PreferredReadReplica = nominee
		case b.CurrentNode() == 0:
			return nil, nil, false
		case fault == kerr.NetworkException:
			return nil, fault, true
		case fault != nil:
			part.ErrorCode = fault.Code
		default:
			follow()
			return nil, nil, false
		}
		res := req.ResponseKind().(*kmsg.FetchResponse)
		res.Topics = []kmsg.FetchResponseTopic{{TopicID: b.p.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{part}}}
		return res, nil, true
	})
	return b
}

// readNear returns a reader that has got as far as the follower.
func (b *racks) readNear() *reading {
	b.produce("a")
	r := b.read(0, func(reader *Reader, r *reading) {
		reader.config.Rack = "near"
		tellEpochs(reader, r)
	})
	r.expect("a")
	select {
	case <-b.followed:
	case <-b.ctx.Done():
		b.t.Fatal("the follower was never asked")
	}
	b.produce("b")
	r.expect("b")
	return r
}

func TestAFollowersFaultSendsAReaderBackToTheLeader(t *testing.T) {
	for _, fault := range []*kerr.Error{kerr.OffsetOutOfRange, kerr.NotLeaderForPartition, kerr.NetworkException} {
		t.Run(fault.Message, func(t *testing.T) {
			b := newRacks(t, 1)
			r := b.readNear()
			b.fault.Store(fault)
			// A fetch that is under way may still bring one of them.
			for _, value := range []string{"c", "d"} {
				b.produce(value)
				r.expect(value)
			}
		})
	}
}

func TestOnlyTheLeaderSaysWhereAnEpochEnded(t *testing.T) {
	b := newRacks(t, 1)
	r := b.readNear()
	b.elect(0)
	b.SetFollowers("in", 0, []int32{1})
	r.expect(fmt.Sprintf("epoch %d, end 2, next 2", b.epoch()))
	b.produce("c")
	r.expect("c")
}

func TestANomineeThatIsNotInSyncIsPassedOver(t *testing.T) {
	b := newRacks(t, 7)
	r := b.read(0, func(reader *Reader, _ *reading) { reader.config.Rack = "near" })
	for _, value := range []string{"a", "b"} {
		b.produce(value)
		r.expect(value)
	}

	c := &cursor{partition: b.p}
	c.nominated.Store(&nomination{broker: 1, epoch: 5})
	l := &layout{addrs: map[int32]string{1: "follower"}, topics: map[string]topicLayout{"in": {inSync: [][]int32{{0, 1}}}}}
	reader, led := &Reader{client: b.client}, leader{addr: "leader", epoch: 5}
	b.same(reader.sourceFor(c, led, l).addr, "follower")
	b.same(reader.sourceFor(c, leader{addr: "leader", epoch: 6}, l).addr, "leader")
	l.topics["in"].inSync[0] = []int32{0}
	b.same(reader.sourceFor(c, led, l).addr, "leader")
}
