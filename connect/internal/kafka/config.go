package kafka

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// ClientConfig holds the settings that all of Java's clients share.
type ClientConfig struct {
	Bootstrap      []string
	ID             string
	RequestTimeout time.Duration
	MetadataMaxAge time.Duration

	dialTimeout time.Duration
	// maxIdle is zero for no limit of the user's.
	maxIdle  time.Duration
	security security
}

// Define implements [connect.Configurable].
func (c *ClientConfig) Define(def *connect.ConfigDef) {
	def.List(&c.Bootstrap, "bootstrap.servers", "The brokers to connect to first, as host:port.").
		Required().Check(c.checkBootstrap)
	def.String(&c.ID, "client.id", "The name that brokers see.")
	def.Millis(&c.RequestTimeout, "request.timeout.ms", "How long to wait for a reply before trying again.").
		Default("30000").AtLeast(1)
	def.Millis(&c.MetadataMaxAge, "metadata.max.age.ms", "How often to look for new topics. Those in use are looked at every ten seconds, if that is sooner.").
		Default("300000").AtLeast(1)
	def.Millis(&c.dialTimeout, "socket.connection.setup.timeout.ms", "How long to wait for a broker to accept a connection.").
		Default("10000").AtLeast(1)
	def.Millis(&c.maxIdle, "connections.max.idle.ms", "How long an idle connection may be used again, three minutes at most.").
		AtLeast(-1).Check(func() error {
		c.maxIdle = max(c.maxIdle, 0)
		return nil
	})
	c.security.define(def)
}

func (c *ClientConfig) checkBootstrap() error {
	if len(c.Bootstrap) == 0 {
		return errors.New("name at least one broker")
	}
	for i, addr := range c.Bootstrap {
		// Java passes over a listener name, as in PLAINTEXT://kafka:9092.
		if _, rest, found := strings.Cut(addr, "://"); found {
			c.Bootstrap[i] = rest
		}
		_, port, _ := net.SplitHostPort(c.Bootstrap[i])
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("broker %d is not host:port", i+1)
		}
	}
	return nil
}

// GroupConfig holds the settings of a group's member.
type GroupConfig struct {
	ID                string
	SessionTimeout    time.Duration
	HeartbeatInterval time.Duration
	RebalanceTimeout  time.Duration
	// InstanceID is empty unless the member is static.
	InstanceID string
}

func (c *GroupConfig) instance() *string { return optional(c.InstanceID) }

// GroupProtocol is how the members of a consumer group come by their partitions.
type GroupProtocol string

// The values of [KeyProtocol].
const (
	ClassicProtocol  GroupProtocol = "classic"
	ConsumerProtocol GroupProtocol = "consumer"
)

// Some of a consumer's keys.
const (
	KeyProtocol       = "group.protocol"
	KeyRemoteAssignor = "group.remote.assignor"
	keyInstance       = "group.instance.id"
)

// instanceID leaves room for a task's number within Kafka's 249 characters.
var instanceID = regexp.MustCompile(`^[a-zA-Z0-9._-]{0,240}$`)

// DefineSession declares the two keys that workers and consumers spell alike.
func (c *GroupConfig) DefineSession(def *connect.ConfigDef, defaultTimeout string) {
	const maxMillis = 1<<31 - 1
	def.Millis(&c.SessionTimeout, "session.timeout.ms", "How long a silent member keeps its place in the group.").
		Default(defaultTimeout).Between(1, maxMillis)
	def.Millis(&c.HeartbeatInterval, "heartbeat.interval.ms", "The time between heartbeats.").
		Default("3000").Between(1, maxMillis).
		Check(func() error {
			if c.SessionTimeout > 0 && c.HeartbeatInterval >= c.SessionTimeout {
				return errors.New("it must be less than session.timeout.ms")
			}
			return nil
		})
}

// Isolation says whether a reader sees the records of open and aborted transactions.
type Isolation string

// The isolation levels.
const (
	ReadUncommitted Isolation = "read_uncommitted"
	ReadCommitted   Isolation = "read_committed"
)

// Reset says where to read a partition that has no usable offset.
type Reset string

// The values of auto.offset.reset.
const (
	ResetEarliest Reset = "earliest"
	ResetLatest   Reset = "latest"
	ResetNone     Reset = "none"
)

// FetchConfig holds the settings of a [Reader].
type FetchConfig struct {
	Isolation         Isolation
	MaxWait           time.Duration
	MinBytes          int
	MaxBytes          int
	MaxPartitionBytes int
	// MaxRecordBytes is the weight beyond which a record is delivered as [Record.Oversize].
	// If it is zero, none is, and one of more than 256 MiB ends the reading.
	MaxRecordBytes int
	// Rack is where the reader runs. If it is set, a leader may have it read from a follower.
	Rack string
}

// ConsumerConfig holds the settings of a sink task's consumer.
type ConsumerConfig struct {
	Client           ClientConfig
	Group            GroupConfig
	Fetch            FetchConfig
	Reset            Reset
	AutoCreateTopics bool
	Protocol         GroupProtocol
	// Assignors is for the classic protocol, and RemoteAssignor for the other.
	Assignors      []Assignor
	RemoteAssignor string
	// Eager has an assignment end with its generation, under any assignor. It is for the classic protocol, and has no key.
	Eager bool
}

// Define implements [connect.Configurable].
func (c *ConsumerConfig) Define(def *connect.ConfigDef) {
	c.Client.Define(def)
	def.String(&c.Group.ID, "group.id", "The consumer group that holds the offsets.")
	c.Group.DefineSession(def, "45000")
	def.Millis(&c.Group.RebalanceTimeout, "max.poll.interval.ms", "How long a rebalance waits for a member.").
		Default("300000").AtLeast(1)
	connect.Enum(def, &c.Reset, "auto.offset.reset", "Where to read a partition that has no usable offset.",
		ResetEarliest, ResetLatest, ResetNone).Default(string(ResetEarliest))
	connect.Enum(def, &c.Protocol, KeyProtocol, "Whether a task or the broker shares out the partitions. The second needs Kafka 4.0.",
		ClassicProtocol, ConsumerProtocol).Default(string(ClassicProtocol))
	defineAssignors(def, &c.Assignors)
	def.String(&c.RemoteAssignor, KeyRemoteAssignor, "Which of the broker's assignors shares them out under the consumer protocol.")
	def.String(&c.Group.InstanceID, keyInstance, "Has a task's partitions wait for it while it restarts. Tasks after the first add their numbers to it.").
		Check(func() error {
			if !instanceID.MatchString(c.Group.InstanceID) {
				return errors.New("it may have up to 240 letters, digits, dots, hyphens and underscores")
			}
			return nil
		})
	def.Bool(&c.AutoCreateTopics, "allow.auto.create.topics", "Let the broker create a missing topic.").
		Default("true")

	connect.Enum(def, &c.Fetch.Isolation, "isolation.level", "Whether to read open and aborted transactions.",
		ReadUncommitted, ReadCommitted).Default(string(ReadUncommitted))
	def.Millis(&c.Fetch.MaxWait, "fetch.max.wait.ms", "How long a broker holds a fetch that has too little.").
		Default("500")
	def.Int(&c.Fetch.MinBytes, "fetch.min.bytes", "How much a fetch waits for.").Default("1").AtLeast(0)
	def.Int(&c.Fetch.MaxBytes, "fetch.max.bytes", "The most to ask for in one fetch.").
		Default("52428800").AtLeast(0)
	def.Int(&c.Fetch.MaxPartitionBytes, "max.partition.fetch.bytes", "The most to ask of one partition.").
		Default("1048576").AtLeast(0)

	def.String(&c.Fetch.Rack, "client.rack", "The worker's rack. Brokers that have a replica selector then let it read from a replica there.")

	def.NoEffect(connect.ConfigInt, "max.poll.records", "each sink sizes its own batches.")
	def.Unsupported(connect.ConfigBoolean, "enable.auto.commit", "it would commit records that are not stored.").
		Default("false")
}

// ProducerConfig holds the settings of a [Producer].
type ProducerConfig struct {
	Client          ClientConfig
	Acks            string
	Compression     string
	MaxRequestBytes int
	// TransactionTimeout is for a [Transactor].
	TransactionTimeout time.Duration
	// unsequenced is enable.idempotence=false.
	unsequenced bool
}

// Define implements [connect.Configurable].
func (c *ProducerConfig) Define(def *connect.ConfigDef) {
	c.Client.Define(def)
	connect.Enum(def, &c.Acks, "acks", "How many replicas must have a record.", "all", "-1", "1").Default("all")
	connect.Enum(def, &c.Compression, "compression.type", "How batches are compressed.",
		"none", "gzip", "snappy", "lz4", "zstd").Default("none")
	idempotent := true
	def.Bool(&idempotent, "enable.idempotence", "Have the broker drop a batch that comes twice, or after a later one. Transactions always do.").
		Default("true").Check(func() error {
		c.unsequenced = !idempotent
		return nil
	})
	def.Int(&c.MaxRequestBytes, "max.request.size", "The limit on a request, and so on a record, before compression.").
		Default("1048576").Between(1024, 64<<20)
	def.Millis(&c.TransactionTimeout, "transaction.timeout.ms", "How long the broker lets a source's transaction stay open.").
		Default("60000").Between(1, 1<<31-1)

	def.NoEffect(connect.ConfigString, "transactional.id", "the worker names each task's transactions, so that it can fence them.")
	def.Unsupported(connect.ConfigClass, "partitioner.class", "records are placed as Java's default partitioner places them.")

	const batching = "whatever is waiting goes into the next request."
	def.NoEffect(connect.ConfigInt, "batch.size", batching)
	def.NoEffect(connect.ConfigLong, "linger.ms", batching)
	def.NoEffect(connect.ConfigLong, "buffer.memory", "the worker's record.buffer.bytes covers all tasks.")
}
