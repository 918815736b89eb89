package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lockstep/lockstep/connect/internal/retry"
)

// ErrTransactionLost means that a [Transactor] is of no more use: another has
// claimed its ID, its transaction timed out, or the broker has forgotten it.
// Kafka does not say which. Whether a commit in progress took effect is known
// only to one who claims the ID again, and then reads.
var ErrTransactionLost = errors.New("the transaction timed out or was fenced")

// The coordinator turns a request away until the last transaction's markers are written, which takes about a round trip.
var coordinatorPolicy = retry.Policy{First: time.Millisecond, Longest: time.Second}

// Transactor makes one transaction after another under a transactional ID. It
// is for one goroutine. After an error, all that is left to try is [Transactor.Conclude].
type Transactor struct {
	client      *Client
	id          string
	timeout     time.Duration
	coordinator string

	identity
	// noted is set while the epoch's timeout is the note of an outcome.
	noted bool
	// sequences holds those of this epoch.
	sequences map[PartitionName]*sequence
	// joined holds the partitions of the open transaction.
	joined map[PartitionName]bool
	// spent is set once the epoch is of no use for a new transaction. A commit or an abort
	// of the last one may still arrive, and would end another of the same epoch half done.
	spent bool

	// ending is the outcome that has been asked for, until unproven, the partitions that may lack its marker, is empty.
	ending   outcome
	unproven []PartitionName
	// unchecked is set for a broker that cannot describe transactions. Those are too old to skip markers.
	unchecked bool
	// unseen holds the partitions that had no leader at the claim.
	unseen map[PartitionName]bool
	// marked holds a leader epoch of each partition that an empty transaction has marked, from before it did.
	marked map[PartitionName]int32
	// leaders is as last seen, for the partitions that have been written.
	leaders map[PartitionName]string
}

func (c *Client) newTransactor(id string, timeout time.Duration) *Transactor {
	return &Transactor{
		client: c, id: id, timeout: timeout, identity: nobody,
		joined: make(map[PartitionName]bool), unseen: make(map[PartitionName]bool),
		marked: make(map[PartitionName]int32), leaders: make(map[PartitionName]string),
	}
}

// Producer returns one whose records are part of the open transaction. The first opens it.
func (t *Transactor) Producer(config ProducerConfig) *Producer {
	config.Acks = "all"
	p := NewProducer(t.client, config)
	p.transactor, p.sequencer = t, nil
	return p
}

// IsOpen reports whether there is a transaction to end.
func (t *Transactor) IsOpen() bool { return len(t.joined) > 0 }

// join tells the coordinator of the partitions that are about to be written, and gives each lane its sequence.
func (t *Transactor) join(ctx context.Context, lanes []*lane) error {
	if t.ending != unknown || t.spent {
		return fmt.Errorf("%w: the last transaction of the ID %s has not ended", ErrTransactionLost, t.id)
	}
	var missing []PartitionName
	for _, l := range lanes {
		if t.sequences[l.PartitionName] == nil {
			t.sequences[l.PartitionName] = &sequence{identity: t.identity}
		}
		if l.sequence = t.sequences[l.PartitionName]; !t.joined[l.PartitionName] {
			missing = append(missing, l.PartitionName)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := t.checkUnseen(ctx, missing); err != nil {
		return err
	}
	return t.add(ctx, missing)
}

func (t *Transactor) add(ctx context.Context, partitions []PartitionName) error {
	req := &sarama.AddPartitionsToTxnRequest{
		Version: 2, TransactionalID: t.id, ProducerID: t.producerID, ProducerEpoch: t.epoch, TopicPartitions: make(map[string][]int32),
	}
	for _, p := range partitions {
		// Already now: a request that gets no reply may have opened the transaction.
		t.joined[p] = true
		req.TopicPartitions[p.Topic] = append(req.TopicPartitions[p.Topic], p.Partition)
	}
	return t.atCoordinator(ctx, "open a transaction of", func() error {
		res, err := request(ctx, t.client, t.coordinator, 0, (*sarama.Broker).AddPartitionsToTxn, req)
		if err != nil {
			return err
		}
		for topic, partitions := range res.Errors {
			for _, p := range partitions {
				if p.Err != sarama.ErrNoError && p.Err != sarama.ErrOperationNotAttempted {
					return blame(PartitionName{Topic: topic, Partition: p.Partition}, brokerError(p.Err))
				}
			}
		}
		return nil
	})
}

// Commit returns nil once the open transaction, if there is one, is committed in all its partitions.
func (t *Transactor) Commit(ctx context.Context) error { return t.end(ctx, committed) }

// Conclude discards the open transaction, if there is one. But if its commit has been asked for, it goes on with
// that: a coordinator that did not answer may yet commit some partitions, while its successor would abort the others.
func (t *Transactor) Conclude(ctx context.Context) error { return t.end(ctx, aborted) }

func (t *Transactor) end(ctx context.Context, wanted outcome) error {
	switch {
	case t.ending == unknown && !t.IsOpen():
		return nil
	case t.ending == unknown:
		t.ending, t.unproven, t.spent = wanted, slices.Collect(maps.Keys(t.joined)), true
	case t.ending == aborted && wanted == committed:
		return fmt.Errorf("%w: the transaction of the ID %s is being aborted", ErrTransactionLost, t.id)
	}
	if err := t.decide(ctx); err != nil {
		return err
	}
	return t.prove(ctx)
}

// decide returns once the coordinator has stored how the open transaction ends.
func (t *Transactor) decide(ctx context.Context) error {
	if !t.IsOpen() {
		return nil
	}
	what := "commit a transaction of"
	if t.ending == aborted {
		what = "abort a transaction of"
	}
	err := t.atCoordinator(ctx, what, func() error { return t.sendEnd(ctx, t.identity, t.ending) })
	if err == nil {
		clear(t.joined)
	}
	return err
}

// sendEnd makes one attempt.
func (t *Transactor) sendEnd(ctx context.Context, holder identity, o outcome) error {
	res, err := request(ctx, t.client, t.coordinator, 0, (*sarama.Broker).EndTxn, &sarama.EndTxnRequest{
		Version: 2, TransactionalID: t.id, ProducerID: holder.producerID, ProducerEpoch: holder.epoch, TransactionResult: o == committed,
	})
	switch {
	case err != nil:
		return err
	case res.Err == sarama.ErrUnknown:
		// Kafka 4.3 answers so while another's claim is about to fence the holder. The next attempt hears how that ended.
		return fmt.Errorf("%w, or %w", kerr.UnknownServerError, kerr.ConcurrentTransactions)
	}
	return brokerError(res.Err)
}

// atCoordinator repeats an attempt until it has a lasting outcome.
func (t *Transactor) atCoordinator(ctx context.Context, what string, attempt func() error) error {
	what += " transactional ID " + t.id
	passing := func(err error) bool { return isPassing(err) || errors.Is(err, kerr.ConcurrentTransactions) }
	_, err := retry.Do(ctx, coordinatorPolicy.Outage(t.client.log, what), passing, func() (none struct{}, err error) {
		if t.coordinator == "" {
			if t.coordinator, err = t.client.findCoordinator(ctx, sarama.CoordinatorTransaction, t.id); err != nil {
				return none, err
			}
		}
		if err = attempt(); isPassing(err) && !errors.Is(err, kerr.ConcurrentTransactions) {
			t.coordinator = ""
		}
		return none, err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", what, lostOr(err))
	}
	return nil
}

// lostOr marks the errors after which a new claim can go on.
func lostOr(err error) error {
	for _, lost := range []error{
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.TransactionAbortable,
		kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.OutOfOrderSequenceNumber,
	} {
		if errors.Is(err, lost) {
			return fmt.Errorf("%w: %w", ErrTransactionLost, err)
		}
	}
	return err
}
