package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// followerPause is how long a reader names no rack once a follower has failed it. The
	// leader would choose the same one again, and returns no records when it chooses.
	followerPause = 30 * time.Second
	// handoverRest keeps a partition out of fetches while it moves to another broker's fetcher.
	handoverRest = 100 * time.Millisecond
)

// nomination is a leader's choice of a follower to read from (KIP-392). It holds for
// one leader epoch: only under that is the follower's log known to be the leader's.
type nomination struct{ broker, epoch int32 }

// rackFor returns the rack to name in a fetch, or "" to have the leader itself answer.
// A leader checks no epoch when it nominates, so each position must have proved good before.
func (r *Reader) rackFor(asked []*cursor) string {
	if r.config.Rack == "" || slices.ContainsFunc(asked, func(c *cursor) bool { return c.epoch == noEpoch || c.epoch != c.leaderEpoch }) {
		return ""
	}
	if until := r.noRackUntil.Load(); until != nil && time.Now().Before(*until) {
		return ""
	}
	return r.config.Rack
}

// leaveFollower sends a partition back to its leader, which alone can say what an error means.
func (r *Reader) leaveFollower(c *cursor, cause error) {
	r.dropNomination(c, cause.Error())
	r.handOver(c)
}

func (r *Reader) dropNomination(c *cursor, why string) {
	if n := c.nominated.Swap(nil); n != nil {
		r.noRackUntil.Store(new(time.Now().Add(followerPause)))
		r.client.log.Info("reading from the leader, in place of a follower",
			"topic", c.partition.Topic, "partition", c.partition.Partition, "follower", n.broker, "reason", why)
	}
}

func (r *Reader) handOver(c *cursor) {
	c.restUntil = time.Now().Add(handoverRest)
	r.doubtLeaders()
}

// sourceFor returns the follower that a leader has nominated, or else that leader.
func (r *Reader) sourceFor(c *cursor, led leader, l *layout) leader {
	n := c.nominated.Load()
	if n == nil || n.epoch != led.epoch {
		return led
	}
	addr, known := l.addrs[n.broker]
	// One that is cut off from its leader reports no error.
	if !known || addr == led.addr || !slices.Contains(l.topics[c.partition.Topic].inSync[c.partition.Partition], n.broker) {
		r.dropNomination(c, "it is no follower in sync")
		return led
	}
	return leader{addr: addr, epoch: led.epoch, isFollower: true}
}

// redirects reports whether a reply sends a partition to a follower, or back from one.
func (r *Reader) redirects(c *cursor, part *kmsg.FetchResponseTopicPartition) bool {
	switch err := kerr.ErrorForCode(part.ErrorCode); {
	case c.atFollower && err != nil:
		r.leaveFollower(c, err)
	case !c.atFollower && err == nil && part.PreferredReadReplica >= 0 && r.config.Rack != "":
		c.nominated.Store(&nomination{part.PreferredReadReplica, c.leaderEpoch})
		r.handOver(c)
	default:
		return false
	}
	return true
}
