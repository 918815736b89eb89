package kafka

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// identity is whom a broker knows a batch to be from. It takes none of an epoch below the last that the partition has seen.
type identity struct {
	producerID int64
	epoch      int16
}

var nobody = identity{-1, -1}

// lastEpoch is followed by a new producer ID.
const lastEpoch = math.MaxInt16 - 1

// sequence numbers a producer's records in one partition, so that the broker stores a repeated batch once.
type sequence struct {
	identity
	next int32
	// broken is set if the next batch needs a new epoch.
	broken bool
}

func (s *sequence) stamp(batch *kmsg.RecordBatch) {
	batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = s.producerID, s.epoch, s.next
}

// advance passes that many stored records. The numbers wrap to zero.
func (s *sequence) advance(records int) { s.next = (s.next + int32(records)) & math.MaxInt32 }

// breaksSequence reports whether the broker lacks the batches before this one: its log has lost them, or is a new one.
func breaksSequence(err error) bool {
	return errors.Is(err, kerr.OutOfOrderSequenceNumber) || errors.Is(err, kerr.UnknownProducerID) || errors.Is(err, kerr.InvalidProducerEpoch)
}

// sequencer holds the sequences of a producer that is idempotent outside of transactions.
type sequencer struct {
	client *Client

	mu     sync.Mutex
	latest identity
	// idle has a place for each partition's sequence, which is empty while a call writes there.
	idle map[PartitionName]chan *sequence
}

func newSequencer(client *Client) *sequencer {
	return &sequencer{client: client, latest: nobody, idle: make(map[PartitionName]chan *sequence)}
}

// lend gives each lane its partition's sequence, once no other call has that. GiveBack is due after an error too.
func (s *sequencer) lend(ctx context.Context, lanes []*lane) (giveBack func(), _ error) {
	// Calls that all wait in one order cannot wait for each other.
	lanes = slices.SortedFunc(slices.Values(lanes), func(a, b *lane) int { return a.Compare(b.PartitionName) })
	giveBack = func() {
		for _, l := range lanes {
			if l.sequence == nil {
				return
			}
			// A batch that was given up on may still arrive. The next epoch keeps it from landing after later ones.
			l.sequence.broken = l.sequence.broken || l.doubtful > 0
			s.placeOf(l.PartitionName) <- l.sequence
		}
	}
	for _, l := range lanes {
		select {
		case l.sequence = <-s.placeOf(l.PartitionName):
		case <-ctx.Done():
			return giveBack, ctx.Err()
		}
	}
	return giveBack, nil
}

func (s *sequencer) placeOf(p PartitionName) chan *sequence {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle[p] == nil {
		s.idle[p] = make(chan *sequence, 1)
		s.idle[p] <- &sequence{identity: nobody, broken: true}
	}
	return s.idle[p]
}

// start begins each lane's sequence anew, if it is broken.
func (s *sequencer) start(ctx context.Context, lanes []*lane) error {
	for _, l := range lanes {
		if !l.sequence.broken {
			continue
		}
		next := s.after(l.sequence.identity, nobody)
		if next == nobody {
			granted, err := s.client.newProducerID(ctx)
			if err != nil {
				return err
			}
			next = s.after(l.sequence.identity, granted)
		}
		*l.sequence = sequence{identity: next}
	}
	return nil
}

// after returns an identity that is later than old. Outside of transactions a producer
// raises its own epoch (KIP-360). Spare serves if there is none to raise.
func (s *sequencer) after(old, spare identity) identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.latest != old && s.latest != nobody:
	case s.latest == nobody || s.latest.epoch >= lastEpoch:
		s.latest = spare
	default:
		s.latest.epoch++
	}
	return s.latest
}

func (c *Client) newProducerID(ctx context.Context) (identity, error) {
	return persist(ctx, c, "get a producer ID for enable.idempotence", func() (identity, error) {
		res, err := requestAny(ctx, c, (*sarama.Broker).InitProducerID, &sarama.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
		if err != nil {
			return nobody, err
		}
		return identity{res.ProducerID, res.ProducerEpoch}, brokerError(res.Err)
	})
}
