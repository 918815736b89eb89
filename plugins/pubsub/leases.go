package pubsub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2/apierror"

	"github.com/lockstep/lockstep/connect"
)

const (
	defaultMaxHold   = time.Hour
	defaultLeaseStep = 30 * time.Second
	renewalCheck     = time.Second
	// settleTimeout limits a request about leases. Much later, it would be of no use.
	settleTimeout = 5 * time.Second
	// ackPatience is how long acknowledgements are retried. A dropped one causes a redelivery, perhaps after the ID is forgotten.
	ackPatience = 10 * time.Minute
	// idsInRequest keeps a request below the service's 512 KB.
	idsInRequest = 1000

	countAckFailures = "acks_failed"
)

// leases keeps the messages that a task holds from being delivered again, and
// acknowledges them. Any of its requests may fail, which only causes a redelivery.
type leases struct {
	client        pubsubpb.SubscriberClient
	subscription  string
	env           connect.TaskEnv
	maxHold, step time.Duration
	wake          chan struct{}
	// exact says that the subscription is known to have exactly-once delivery.
	exact  atomic.Bool
	warned time.Time
	// failingSince is zero while acknowledgements get through.
	failingSince time.Time

	mu sync.Mutex
	// held is in the order of arrival.
	held []*lease
	// done has the ack IDs that are yet to be sent.
	done []string
}

// lease covers the messages of one reply.
type lease struct {
	ackIDs                       []string
	renewedAt, renewAt, giveUpAt time.Time
}

func newLeases(client pubsubpb.SubscriberClient, config *subscriptionConfig, env connect.TaskEnv) *leases {
	return &leases{
		client: client, subscription: config.path(), env: env, wake: make(chan struct{}, 1),
		maxHold: cmp.Or(config.maxHold, defaultMaxHold), step: min(max(cmp.Or(config.leaseStep, defaultLeaseStep), shortestLease), longestLease),
	}
}

// shortest is the least that a lease is asked for.
func (l *leases) shortest() time.Duration {
	if l.exact.Load() {
		return shortestExactLease
	}
	return shortestLease
}

func (l *leases) extension() time.Duration { return max(l.step, l.shortest()) }

// arrival is the messages of one reply. Its lease outlives them, and so does not refer to them.
type arrival struct {
	messages []*pubsubpb.ReceivedMessage
	lease    *lease
}

func (l *leases) hold(messages []*pubsubpb.ReceivedMessage) arrival {
	if len(messages) == 0 {
		return arrival{}
	}
	now := time.Now()
	held := &lease{renewAt: now.Add(shortestLease / 3), giveUpAt: now.Add(l.maxHold)}
	for _, m := range messages {
		held.ackIDs = append(held.ackIDs, m.GetAckId())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = append(l.held, held)
	return arrival{messages, held}
}

// acknowledge does not block.
func (l *leases) acknowledge(done *lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held, l.done = slices.DeleteFunc(l.held, func(held *lease) bool { return held == done }), append(l.done, done.ackIDs...)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// keep sends acknowledgements and renewals until ctx ends.
func (l *leases) keep(ctx context.Context) {
	for tick := time.Tick(renewalCheck); ; {
		select {
		case <-l.wake:
			if l.failingSince.IsZero() {
				l.sendAcks(ctx)
			}
		case now := <-tick:
			if again := l.setDeadline(ctx, l.due(now), l.extension()); again {
				l.undoRenewals(now)
			}
			l.sendAcks(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// due returns the ack IDs to renew now.
func (l *leases) due(now time.Time) (ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = slices.DeleteFunc(l.held, func(held *lease) bool { return now.After(held.giveUpAt) })
	for _, held := range l.held {
		if now.After(held.renewAt) {
			held.renewedAt, held.renewAt, ids = now, now.Add(l.extension()/3), append(ids, held.ackIDs...)
		}
	}
	return ids
}

// undoRenewals has the leases that were due at a time be due again. Their next turn may come too late.
func (l *leases) undoRenewals(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, held := range l.held {
		if held.renewedAt.Equal(at) {
			held.renewAt = at
		}
	}
}

// release is called last, once keep has returned.
func (l *leases) release(ctx context.Context) {
	l.sendAcks(ctx)
	var ids []string
	l.mu.Lock()
	if len(l.done) > 0 {
		l.giveUp(len(l.done), errors.New("the task stops before they could be acknowledged"))
	}
	for _, held := range l.held {
		ids = append(ids, held.ackIDs...)
	}
	l.mu.Unlock()
	l.setDeadline(ctx, ids, 0)
}

// sendAcks keeps for later the acknowledgements that failed with a temporary error, or because ctx ended.
func (l *leases) sendAcks(ctx context.Context) {
	l.mu.Lock()
	done := l.done
	l.done = nil
	l.mu.Unlock()
	var again []string
	patient := l.failingSince.IsZero() || time.Since(l.failingSince) < ackPatience
	for len(done) > 0 {
		ids := done[:min(len(done), idsInRequest)]
		call, cancel := context.WithTimeout(toSubscription(ctx, l.subscription), settleTimeout)
		_, err := l.client.Acknowledge(call, &pubsubpb.AcknowledgeRequest{Subscription: l.subscription, AckIds: ids})
		cancel()
		if err != nil && (ctx.Err() != nil || patient && mayPass(err)) {
			break
		}
		done = done[len(ids):]
		passing, lasting := l.sortFailures(ids, err)
		if patient {
			again = append(again, passing...)
		} else {
			lasting += len(passing)
		}
		if lasting > 0 {
			l.giveUp(lasting, err)
		}
	}
	if again = append(again, done...); len(again) == 0 {
		l.failingSince = time.Time{}
	} else if l.failingSince.IsZero() {
		l.failingSince = time.Now()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.done = append(again, l.done...)
}

// sortFailures returns the ack IDs of a request for which it may yet succeed, and the number of those for which
// it never will. An exactly-once subscription names the ones that failed, and so is known by that too.
func (l *leases) sortFailures(ids []string, err error) (passing []string, lasting int) {
	if err == nil {
		return nil, 0
	} else if mayPass(err) {
		return ids, 0
	}
	var verdicts map[string]string
	if detailed, ok := apierror.FromError(err); ok {
		verdicts = detailed.Metadata()
	}
	for _, id := range ids {
		if verdict, failed := verdicts[id]; strings.HasPrefix(verdict, "TRANSIENT_") {
			passing = append(passing, id)
		} else if failed {
			lasting++
		}
	}
	if len(passing)+lasting == 0 {
		return nil, len(ids)
	}
	l.exact.Store(true)
	return passing, lasting
}

func (l *leases) giveUp(acks int, err error) {
	l.env.Count(countAckFailures, int64(acks))
	l.warn(err)
}

// setDeadline reports whether some failed for a cause that may pass.
func (l *leases) setDeadline(ctx context.Context, all []string, deadline time.Duration) (again bool) {
	for ids := range slices.Chunk(all, idsInRequest) {
		call, cancel := context.WithTimeout(toSubscription(ctx, l.subscription), settleTimeout)
		_, err := l.client.ModifyAckDeadline(call, &pubsubpb.ModifyAckDeadlineRequest{
			Subscription: l.subscription, AckIds: ids, AckDeadlineSeconds: int32(deadline / time.Second),
		})
		cancel()
		if err != nil && ctx.Err() == nil {
			l.warn(err)
		}
		passing, _ := l.sortFailures(ids, err)
		again = again || len(passing) > 0
	}
	return again
}

func (l *leases) warn(err error) {
	if time.Since(l.warned) > time.Minute {
		l.warned = time.Now()
		l.env.Log.Warn("Pub/Sub did not take word of some messages, and will deliver them again", "error", err)
	}
}
