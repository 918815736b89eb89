package settings

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Worker is the worker's config, parsed.
type Worker struct {
	Client   kafka.ClientConfig
	Group    kafka.GroupConfig
	Topics   store.Topics
	Cluster  cluster.Options
	REST     REST
	Defaults catalog.Defaults
	// Props is the config with its placeholders replaced, for the Java host.
	Props map[string]string

	CommitInterval time.Duration
	CommitTimeout  time.Duration
	Grace          time.Duration
	// BufferBytes is zero if the worker is to choose.
	BufferBytes int64
	// OffsetFile is set for a standalone worker.
	OffsetFile string

	allowedPaths []string
	java         javahost.Options
}

// Parse returns the settings and a warning for each key that has no effect, or
// every problem together.
func Parse(given map[string]string, plugins *catalog.Catalog) (*Worker, []string, error) {
	w, report, logins := &Worker{}, &catalog.Report{}, &loginFile{}
	configureJava(plugins, given)
	w.Defaults.Providers = plugins.ResolveProviders(report, given)
	expansion := plugins.Expand(given, w.Defaults)
	given, w.Defaults.Secrets = expansion.Props, expansion.Secrets
	w.Props = given
	equipJava(plugins, w)
	report.Add("", "", logins, given, connect.FileAccess{})

	props := logins.clientDefaults()
	maps.Copy(props, ownClientDefaults(given["group.id"]))
	maps.Copy(props, given)
	// The operator wrote these, so they may name any file.
	report.Add("", "", w, props, connect.FilesAnywhere())
	w.Defaults.GroupID, w.Defaults.Files = w.Group.ID, connect.FilesUnder(w.allowedPaths...)
	w.Defaults.Converters = plugins.ResolveConverters(report, props, connect.FilesAnywhere())
	w.addSecurity(report, given, logins)

	w.Topics.History = cmp.Or(w.Topics.History, w.Topics.Offsets.Name+"-history")
	undeclared := maps.Clone(given)
	takeTopicConfigs(&w.Topics.Config, "config.storage.", undeclared)
	takeTopicConfigs(&w.Topics.Offsets, "offset.storage.", undeclared)
	takeTopicConfigs(&w.Topics.Status, "status.storage.", undeclared)
	report.AddUndeclared(undeclared, func(string) string { return "nothing in the worker reads this key." })
	warnOfNoJava(plugins, report, given)
	expansion.Finish(report)
	return w, report.Warnings(), report.Err()
}

// ownClientDefaults returns where the worker's own Kafka client differs from a task's.
func ownClientDefaults(groupID string) map[string]string {
	return map[string]string{"client.id": "connect-" + groupID, "request.timeout.ms": "40000"}
}

// Define implements [connect.Configurable].
func (w *Worker) Define(def *connect.ConfigDef) {
	def.Group("Connection to Kafka")
	w.Client.Define(def)
	def.Group("Cluster")
	def.String(&w.Group.ID, "group.id", "The name of the Connect cluster.").Required().Check(notEmpty(&w.Group.ID))
	w.Group.DefineSession(def, "10000")
	def.Millis(&w.Group.RebalanceTimeout, "rebalance.timeout.ms", "How long a rebalance waits for a worker.").
		Default("60000").AtLeast(1)
	w.Cluster.Define(def)
	def.Group("Internal topics")
	w.defineTopics(def)
	def.Group("REST API")
	w.REST.define(def)
	def.Bool(&w.Defaults.MaskPasswords, "rest.mask.passwords", "Show passwords in replies as [hidden].").Default("true")

	def.Group("Connectors and tasks")
	var key, value, header string
	def.String(&key, "key.converter", "The default converter for keys.").Required().Check(notEmpty(&key))
	def.String(&value, "value.converter", "The default converter for values.").Required().Check(notEmpty(&value))
	def.String(&header, "header.converter", "The default converter for headers.").
		Default("org.apache.kafka.connect.storage.SimpleHeaderConverter").Check(notEmpty(&header))

	def.Millis(&w.CommitInterval, "offset.flush.interval.ms", "The time between commits, and so the most that an at-least-once task repeats after a crash.").
		Default("60000").AtLeast(1)
	def.Millis(&w.CommitTimeout, "offset.flush.timeout.ms", "The limit on each request to Kafka while a task stops.").Default("5000")
	def.Millis(&w.Grace, "task.shutdown.graceful.timeout.ms",
		"How long a task's writes may go on when it has to stop. They are then cancelled, and after as long again abandoned. "+
			"A two-phase sink may wait longer for its last stage to be published.").
		Default("5000")
	def.Long(&w.BufferBytes, "record.buffer.bytes", "The memory for records, over all tasks. By default it is 256 MiB, or less in a small container.").
		AtLeast(1 << 20)
	def.List(&w.allowedPaths, "file.allowed.paths", "The directories whose files connectors may name. By default there are none.")

	w.Defaults.Overrides.Define(def)
	w.Defaults.Sources.Define(def)

	def.Group("Java plugins")
	w.java.Define(def)
}

func (w *Worker) defineTopics(def *connect.ConfigDef) {
	t := &w.Topics
	t.Config.Partitions = 1
	def.NoEffect(connect.ConfigInt, "config.storage.partitions", "the config topic has one partition.")
	def.Int(&t.Offsets.Partitions, "offset.storage.partitions", "The partitions of the offsets topic, if it has to be created.").Default("25").AtLeast(-1)
	def.Int(&t.Status.Partitions, "status.storage.partitions", "The partitions of the status topic, if it has to be created.").Default("5").AtLeast(-1)

	const keyCreate = "internal.topics.automatic.creation.enable"
	var create bool
	def.Bool(&create, keyCreate, "Create the internal topics that are missing. Otherwise the worker exits, and names one.").Default("true")

	names := make(map[string]bool)
	for _, topic := range []struct {
		prefix, doc string
		spec        *kafka.TopicSpec
	}{
		{"config.storage.", "The compacted topic for connectors' configs, with one partition.", &t.Config},
		{"offset.storage.", "The compacted topic for sources' offsets.", &t.Offsets},
		{"status.storage.", "The compacted topic for the states of connectors and tasks.", &t.Status},
	} {
		spec, replicasGiven := topic.spec, false
		def.String(&spec.Name, topic.prefix+"topic", topic.doc+" It is created if it is missing.").Required().Check(func() error {
			if names[spec.Name] {
				return errors.New("the three internal topics must differ")
			}
			names[spec.Name] = true
			return kafka.CheckTopicName(spec.Name)
		})
		def.Short(&spec.ReplicationFactor, topic.prefix+"replication.factor", "That topic's replication factor, if it has to be created. Unless it is set, it is no more than the number of brokers.").
			Default("3").AtLeast(-1).Given(&replicasGiven).Check(func() error {
			if spec.FewerReplicas, spec.Group = !replicasGiven, w.Group.ID; !create {
				spec.Forbidden = errors.New("it does not exist, and " + keyCreate + " is false: create it with cleanup.policy=compact")
			}
			return nil
		})
		def.NoEffect(connect.ConfigString, topic.prefix+"cleanup.policy", "internal topics are always compacted.")
	}
	def.String(&t.History, "history.storage.topic", "The topic for the sinks' history. By default it is offset.storage.topic with -history appended.").
		Check(func() error {
			switch t.History {
			case "":
				return nil
			case t.Config.Name, t.Status.Name:
				return errors.New("of the other internal topics, only that of the offsets can hold the history")
			}
			return kafka.CheckTopicName(t.History)
		})
	def.NoEffect(connect.ConfigString, keyOffsetFile, "offsets are kept in offset.storage.topic.")
}

func notEmpty(value *string) func() error {
	return func() error {
		if *value == "" {
			return errors.New("it must not be empty")
		}
		return nil
	}
}

// takeTopicConfigs moves the keys under prefix that are Kafka's topic configs from props to spec.
func takeTopicConfigs(spec *kafka.TopicSpec, prefix string, props map[string]string) {
	spec.Configs = catalog.WithPrefix(props, prefix)
	for _, own := range []string{"topic", "partitions", "replication.factor", "cleanup.policy", "file.filename"} {
		delete(spec.Configs, own)
	}
	for key := range spec.Configs {
		delete(props, prefix+key)
	}
}
