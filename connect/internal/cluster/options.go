package cluster

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/cluster/rebalance"
)

const keyForce = "migration.force"

// Options are the worker's settings that say how it acts in a cluster.
type Options struct {
	// UnderStrimzi says that an operator sends each config that has a masked password again, every two minutes.
	UnderStrimzi bool

	protocol rebalance.Protocol
	maxDelay time.Duration
	force    bool

	keyTTL       time.Duration
	keyBits      int
	keyAlgorithm string
	signWith     string
	verifyWith   []string

	trackTopics, allowTopicReset bool

	healing        healingOptions
	reloadInterval time.Duration
}

// Define implements [connect.Configurable].
func (o *Options) Define(def *connect.ConfigDef) {
	connect.Enum(def, &o.protocol, "connect.protocol", "With sessioned, workers sign their requests to each other. The value eager acts as compatible.",
		rebalance.Sessioned, rebalance.Compatible, "eager").Default(string(rebalance.Sessioned))
	def.Millis(&o.maxDelay, "scheduled.rebalance.max.delay.ms", "How long the tasks of a worker that has left wait for it to return.").
		Default("300000").Between(0, math.MaxInt32)
	def.Bool(&o.force, keyForce, "Join or take over a Java cluster although some of its connectors cannot run here.").Default("false")

	known := slices.Sorted(maps.Keys(algorithms))
	def.Millis(&o.keyTTL, "inter.worker.key.ttl.ms", "The lifetime of the session key, with which workers sign. 0 is for ever.").Default("3600000").Between(0, math.MaxInt32)
	def.Int(&o.keyBits, "inter.worker.key.size", "The bits in a session key, in place of its algorithm's default.").Between(128, 4096)
	connect.Enum(def, &o.keyAlgorithm, "inter.worker.key.generation.algorithm", "The algorithm that a session key is made for.", known...).Default(defaultAlgorithm)
	connect.Enum(def, &o.signWith, "inter.worker.signature.algorithm", "The algorithm with which this worker signs.", known...).Default(defaultAlgorithm)
	def.List(&o.verifyWith, "inter.worker.verification.algorithms", "The algorithms with which other workers may sign.").Default(defaultAlgorithm).Check(func() error {
		if slices.ContainsFunc(o.verifyWith, func(name string) bool { return algorithms[name] == nil }) {
			return fmt.Errorf("each must be one of %v", known)
		}
		if o.signWith != "" && !slices.Contains(o.verifyWith, o.signWith) {
			return fmt.Errorf("it must include %s, with which this worker signs", o.signWith)
		}
		return nil
	})
	const noBackoff = "a worker that lags behind the config topic keeps its tasks, and starts new ones once it has caught up."
	def.NoEffect(connect.ConfigInt, "worker.sync.timeout.ms", noBackoff)
	def.NoEffect(connect.ConfigInt, "worker.unsync.backoff.ms", noBackoff)

	def.Bool(&o.trackTopics, "topic.tracking.enable", "Keep a list of the topics that each connector uses.").Default("true")
	def.Bool(&o.allowTopicReset, "topic.tracking.allow.reset", "Let users empty that list.").Default("true")
	o.healing.define(def)
	def.Millis(&o.reloadInterval, "config.reload.interval.ms", "How often config providers are asked whether connectors' values have changed.").
		Default("60000").Between(1, (24 * time.Hour).Milliseconds())
}

// protocols returns those to offer, the preferred one first.
func (o *Options) protocols() []rebalance.Protocol {
	if o.protocol == rebalance.Sessioned {
		return []rebalance.Protocol{rebalance.Sessioned, rebalance.Compatible}
	}
	return []rebalance.Protocol{rebalance.Compatible}
}
