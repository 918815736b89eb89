package kafka

import "context"

// Consumer is a member of a consumer group. From its first Next until it leaves, a goroutine of its own
// sends its heartbeats and takes part in rebalances. Next, Leave and Suspend are for one goroutine.
type Consumer struct {
	*Member
	config       ConsumerConfig
	subscription Subscription

	// holdings and stop are nil while it is out of the group.
	holdings *holdings
	stop     func()
}

// NewConsumer returns a consumer that has not joined. See [NewMember] for seat. Role names its
// task, which runs in one place at a time: any other member with that role is what a crash has left.
func NewConsumer(client *Client, config ConsumerConfig, subscription Subscription, seat, role string) *Consumer {
	member := NewMember(client, config.Group, seat)
	member.roleTag, member.succeeds, member.serverAssigns = tagOf(role), true, config.Protocol == ConsumerProtocol
	return &Consumer{Member: member, config: config, subscription: subscription}
}

// Next gives up the last assignment, of which nothing may be read or committed any more, and waits for the next.
func (c *Consumer) Next(ctx context.Context) (*Assignment, error) {
	if c.holdings == nil {
		c.start(ctx)
	}
	c.holdings.release()
	return c.holdings.take(ctx, c)
}

// start has the membership outlast ctx, so that the task can commit on its way out.
func (c *Consumer) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	h, ended := newHoldings(), make(chan struct{})
	c.holdings, c.stop = h, func() {
		cancel()
		<-ended
		c.holdings, c.stop = nil, nil
	}
	keep := (&classicSeat{Consumer: c}).keep
	if c.serverAssigns {
		keep = c.keepByHeartbeats
	}
	go func() {
		defer close(ended)
		err := keep(ctx)
		h.change(func() {
			if h.failure, h.granted = err, nil; h.held != nil {
				h.held.end(err)
			}
		})
	}()
}

// Leave is [Member.Leave], and gives up the last assignment.
func (c *Consumer) Leave(ctx context.Context) {
	if c.stop != nil {
		c.stop()
	}
	c.Member.Leave(ctx)
}

// Suspend is Leave for a task that is about to start again. The partitions of a static member wait for it, for up to a session timeout.
func (c *Consumer) Suspend(ctx context.Context) {
	if c.config.Group.InstanceID == "" {
		c.Leave(ctx)
		return
	}
	if c.stop != nil {
		c.stop()
	}
	if c.serverAssigns && c.id != "" {
		if err := c.signOff(ctx, c.self(), suspendedEpoch); err != nil {
			c.client.log.Warn("could not tell the group that the task will return", "group", c.config.Group.ID, "error", err)
		}
	}
}
