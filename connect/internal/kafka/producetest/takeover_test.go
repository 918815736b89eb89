//go:build e2e

package producetest

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/internal/testbed"
)

// sealed is a transactional ID, whose transactions end with a record in a second topic.
type sealed struct {
	*plain
	t    *testing.T
	seal kafka.Seal
}

func newSealed(t *testing.T) *sealed {
	s := &sealed{plain: newPlain(t, nil), t: t}
	s.seal = kafka.Seal{Topic: s.topic + "-offsets", Reader: s.Client}
	must(t, s.broker.CreateTopic(t.Context(), s.seal.Topic, 1, nil))
	s.broker.DeleteAfter(t, s.seal.Topic)
	return s
}

func (s *sealed) claim(ctx context.Context) (*kafka.Transactor, error) {
	return s.Claim(ctx, s.topic, patience, kafka.Reach{Topics: []string{s.topic, s.seal.Topic}, Seal: s.seal})
}

func (s *sealed) mustClaim() *kafka.Transactor {
	transactor, err := s.claim(s.t.Context())
	must(s.t, err)
	return transactor
}

func (s *sealed) fill(transactor *kafka.Transactor, value string, topics ...string) {
	for _, topic := range topics {
		must(s.t, write(s.t.Context(), transactor.Producer(s.config), topic, 1, value))
	}
}

func (s *sealed) expect(want ...string) {
	s.t.Helper()
	expect(s.t, s.broker, s.topic, want...)
	expect(s.t, s.broker, s.seal.Topic, want...)
}

func TestASuccessorCommitsATransactionThatIsComplete(t *testing.T) {
	s := newSealed(t)
	s.fill(s.mustClaim(), "a", s.topic, s.seal.Topic)
	s.fill(s.mustClaim(), "b", s.topic, s.seal.Topic)
	must(t, s.Fence(t.Context(), s.topic, s.seal))
	s.expect("a", "b")
}

func TestASuccessorAbortsATransactionWhoseLastRecordIsOnlyAnnounced(t *testing.T) {
	s := newSealed(t)
	holder := s.mustClaim()
	s.fill(holder, "a", s.topic, s.seal.Topic)
	must(t, holder.Commit(t.Context()))
	s.fill(holder, "b", s.topic)
	ctx, die := context.WithCancel(t.Context())
	s.holdNext(t, kmsg.Produce, die)
	if err := write(ctx, holder.Producer(s.config), s.seal.Topic, 1, "b"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.mustClaim()
	s.expect("a")
}

// Java's worker sends its offsets while records are still on their way.
func TestASuccessorAbortsAnotherClientsTransaction(t *testing.T) {
	s := newSealed(t)
	other, err := s.broker.Client(kgo.TransactionalID(s.topic), kgo.TransactionTimeout(patience))
	must(t, err)
	defer other.Close()
	must(t, other.BeginTransaction())
	must(t, other.ProduceSync(t.Context(), &kgo.Record{Topic: s.topic}, &kgo.Record{Topic: s.seal.Topic}).FirstErr())
	s.mustClaim()
	s.expect()
}

func TestASuccessorsLateCommitReachesNoLaterTransaction(t *testing.T) {
	s := newSealed(t)
	holder := s.mustClaim()
	s.fill(holder, "a", s.topic, s.seal.Topic)
	ctx, die := context.WithCancel(t.Context())
	release := s.holdNext(t, kmsg.EndTxn, die)
	if _, err := s.claim(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	must(t, holder.Commit(t.Context()))
	s.fill(holder, "half", s.topic)
	s.land(kmsg.EndTxn, release)
	must(t, holder.Conclude(t.Context()))
	s.expect("a")
}

func TestTransactionsGoOnWhenTheEpochsAreUsedUp(t *testing.T) {
	testbed.NeedFull(t, "makes 32,000 claims")
	s := newSealed(t)
	other, err := s.broker.Client()
	must(t, err)
	defer other.Close()
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &s.topic, int32(time.Minute.Milliseconds())
	for epoch := int16(0); epoch < math.MaxInt16-30; {
		res, err := req.RequestWith(t.Context(), other)
		must(t, err)
		epoch = res.ProducerEpoch
	}
	holder, want := s.mustClaim(), []string(nil)
	for range 40 {
		s.fill(holder, "a", s.topic, s.seal.Topic)
		must(t, holder.Commit(t.Context()))
		want = append(want, "a")
	}
	s.expect(want...)
}
