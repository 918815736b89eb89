package catalog

import (
	"fmt"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/dedup"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

const (
	keySupport  = "exactly.once.support"
	keyBoundary = "transaction.boundary"
	keyInterval = "transaction.boundary.interval.ms"

	// KeyOffsetsTopic is a connector's.
	KeyOffsetsTopic = "offsets.storage.topic"
	// KeyWorkerSupport is the worker's.
	KeyWorkerSupport = "exactly.once.source.support"
)

// Support is how far a worker is in the roll-out of exactly-once sources (KIP-618).
type Support string

// The values of exactly.once.source.support.
const (
	SupportDisabled Support = "disabled"
	// SupportPreparing lets a leader fence tasks, and has it write the config topic in transactions.
	SupportPreparing Support = "preparing"
	// SupportEnabled also has every source task write in transactions.
	SupportEnabled Support = "enabled"
)

// SourcePolicy is what the worker's config says about sources.
type SourcePolicy struct {
	Support      Support
	createTopics bool
}

// Define implements [connect.Configurable].
func (p *SourcePolicy) Define(def *connect.ConfigDef) {
	connect.Enum(def, &p.Support, KeyWorkerSupport, "Whether sources write in transactions. All workers go to preparing before any goes to enabled.",
		SupportDisabled, SupportPreparing, SupportEnabled).Default(string(SupportDisabled))
	def.Bool(&p.createTopics, keyWorkerCreation, "Let sources create their topics by their topic.creation rules.").Default("true")
}

// Fences reports whether a leader locks out zombies.
func (p SourcePolicy) Fences() bool {
	return p.Support == SupportPreparing || p.Support == SupportEnabled
}

// Boundary says where a source's transactions end.
type Boundary string

// The values of transaction.boundary.
const (
	BoundaryPoll      Boundary = "poll"
	BoundaryInterval  Boundary = "interval"
	BoundaryConnector Boundary = "connector"
)

// SourceConfig holds the settings that every source has.
type SourceConfig struct {
	// Transactional is set on a worker that has exactly-once sources enabled.
	Transactional bool
	Boundary      Boundary
	// Interval is negative if the worker is to choose.
	Interval time.Duration
	// OffsetsTopic is "" for the worker's.
	OffsetsTopic string
	// Creation is nil if topics are left to the broker.
	Creation *TopicCreation
	// Staging is set for a [connect.QueueConnector] that has to deliver exactly once.
	Staging *dedup.Config
	// Leftover is set in its place for one that does not, and may have done before.
	Leftover *dedup.Config
	// Reader is for the staging topic and for a topic of offsets.
	Reader kafka.ClientConfig

	support string
	groups  []string
}

func (s *SourceConfig) define(def *connect.ConfigDef) {
	def.Group(creationGroup)
	defineAliases(def, &s.groups, keyCreationGroups, "Aliases of the rules by which missing topics are created, in the order in which they are tried.")
	def.Group("Exactly Once Support")
	connect.Enum(def, &s.support, keySupport, "With required, a config that cannot deliver exactly once is refused.", "requested", "required").
		Default("requested").Importance(connect.ImportanceMedium)
	connect.Enum(def, &s.Boundary, keyBoundary, "Whether a transaction ends after a poll, after an interval, or where the connector says.",
		BoundaryPoll, BoundaryInterval, BoundaryConnector).Default(string(BoundaryPoll)).Importance(connect.ImportanceMedium)
	s.Interval = -1
	def.Millis(&s.Interval, keyInterval, "That interval, in place of the worker's offset.flush.interval.ms.")
	def.Group("offsets.topic")
	def.Func(connect.ConfigString, KeyOffsetsTopic, "A topic for this connector's offsets, in place of the worker's.", func(name string) error {
		s.OffsetsTopic = name
		return kafka.CheckTopicName(name)
	})
}

func (s *SourceConfig) isRequired() bool { return s.support == "required" }

// refuseRequired uses Java's words.
func (d *Definition) refuseRequired(obstacle error) error {
	if !d.Source.Transactional {
		return verbatimError("This worker does not have exactly-once source support enabled.")
	}
	return verbatimError("The connector does not provide exactly-once semantics with the provided configuration: " + obstacle.Error())
}

func (d *Definition) isQueue() bool {
	_, is := d.Connector.(connect.QueueConnector)
	return is
}

// resolveSource reads what the runtime needs beside the producer.
func (d *Definition) resolveSource(r *Report, props map[string]string, defaults Defaults) {
	s := &d.Source
	if d.checkBoundary(r, props); s.Transactional {
		r.disregardGiven("producer.override.acks", "transactions wait for all replicas.", props)
	}
	s.Creation = resolveCreation(r, s.groups, props, defaults.Sources)

	if d.isQueue() {
		d.resolveStaging(r, props, defaults)
	}
	if defaults.GroupID == "" {
		s.OffsetsTopic = ""
		r.disregardGiven(KeyOffsetsTopic, "a standalone worker keeps offsets in its file.", props)
	}

	if s.Transactional || s.OffsetsTopic != "" {
		r.AddClient("consumer.override.", &s.Reader, defaults.Consumer, props, defaults.Files)
	}
	if d.Errors.DeadLetterTopic == "" && (defaults.Sources.Fences() || s.OffsetsTopic != "" || s.Creation != nil) {
		r.AddClient("admin.override.", &d.Admin, defaults.Admin, props, defaults.Files)
	}
}

func (d *Definition) resolveStaging(r *Report, props map[string]string, defaults Defaults) {
	config := &dedup.Config{}
	r.Add("", "", config, props, defaults.Files)
	if config.NameTopic(defaults.GroupID, d.Name); d.Guarantee == connect.ExactlyOnce {
		d.Source.Staging = config
		return
	}
	unread := []string{"staging.", "dedup.window.ms"}
	if d.Source.Transactional {
		d.Source.Leftover, unread = config, []string{"staging.partitions", "staging.replication.factor", "staging.max.backlog"}
	}
	for _, prefix := range unread {
		r.disregardGiven(prefix, "only exactly_once stages messages.", props)
	}
}

const noOwnBoundaries = "The connector does not support connector-defined transaction boundaries with the given configuration. " +
	"Please reconfigure it to use a different transaction boundary definition."

func (d *Definition) checkBoundary(r *Report, props map[string]string) {
	s := &d.Source
	if s.Boundary == BoundaryConnector && r.Err() == nil {
		definer, ok := d.Connector.(connect.TransactionDefiner)
		if !ok || d.isQueue() || !definer.DefinesTransactions() {
			r.find(keyBoundary).Err = verbatimError(noOwnBoundaries)
		}
	}
	switch timeout := d.Producer.TransactionTimeout; {
	case r.Err() != nil:
	case !s.Transactional:
		for _, key := range []string{keyBoundary, "producer.override.transaction.timeout.ms"} {
			r.disregardGiven(key, "the worker's "+KeyWorkerSupport+" is not enabled.", props)
		}
	case s.Boundary != BoundaryInterval:
		r.disregardGiven(keyInterval, keyBoundary+" is not interval.", props)
	case s.Interval >= timeout:
		r.fault(keyInterval, fmt.Errorf("no transaction would last that long: the producer's transaction.timeout.ms is %d", timeout.Milliseconds()))
	}
}
