package pubsub

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

// The service's bounds on a lease.
const (
	shortestLease = 10 * time.Second
	longestLease  = 10 * time.Minute
	// shortestExactLease is what Google's clients ask for on an exactly-once subscription, where a lease that runs out voids its ack ID.
	shortestExactLease = time.Minute
)

// subscriptionConfig says what to read, and how.
type subscriptionConfig struct {
	project, name string
	access        gcp.Access

	pullSize     int
	streaming    bool
	streams      int
	flowMessages int64
	flowBytes    int64
	// These two are zero for the default.
	maxHold, leaseStep time.Duration
}

func (c *subscriptionConfig) Define(def *connect.ConfigDef) {
	def.Group("Pub/Sub")
	def.String(&c.project, "cps.project", "The project that owns the subscription.").Required().Check(pathSegment(&c.project))
	def.String(&c.name, "cps.subscription", "The subscription's short name.").Required().Check(pathSegment(&c.name))
	defineAccess(def, &c.access)

	def.Int(&c.pullSize, "cps.maxBatchSize", "The most messages to ask for in one pull, when not streaming.").Default("100").AtLeast(1).
		NoEffectIf(func() bool { return c.streaming }, "cps.streamingPull.enabled is true.")
	def.Bool(&c.streaming, "cps.streamingPull.enabled", "Whether to use streaming pull, which is faster.").
		Default("false").Importance(connect.ImportanceMedium)
	def.NoEffectIf(func() bool { return !c.streaming }, "cps.streamingPull.enabled is false.", func() {
		def.Long(&c.flowMessages, "cps.streamingPull.flowControlMessages", "The most unacknowledged messages on a task's streams.").Default("1000").AtLeast(1)
		def.Long(&c.flowBytes, "cps.streamingPull.flowControlBytes", "The most bytes of unacknowledged messages on a task's streams.").Default("104857600").AtLeast(1)
		def.Int(&c.streams, "cps.streamingPull.parallelStreams", "How many streams each task opens.").Default("1").Between(1, 64)
	})
	def.Millis(&c.maxHold, "cps.streamingPull.maxAckExtensionMs", "How long a task keeps extending a message's deadline, streaming or not. 0 means an hour.").
		Default("0")
	def.Millis(&c.leaseStep, "cps.streamingPull.maxMsPerAckExtension", "How long each extension lasts, from 10 to 600 seconds. 0 means 30 seconds.").
		Default("0").Between(0, math.MaxInt32)
}

func defineAccess(def *connect.ConfigDef, access *gcp.Access) {
	def.Bool(&access.Plain, "cps.useEmulator", "Whether to connect without TLS or credentials, to the worker's PUBSUB_EMULATOR_HOST or else to cps.endpoint.").Default("false")
	access.Define(def, "pubsub", "cps.endpoint")
}

func pathSegment(value *string) func() error {
	return func() error {
		if *value == "" || strings.Contains(*value, "/") {
			return errors.New("it must be a name, not empty and not a path")
		}
		return nil
	}
}

func (c *subscriptionConfig) path() string {
	return "projects/" + c.project + "/subscriptions/" + c.name
}
