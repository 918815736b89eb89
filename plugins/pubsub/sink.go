package pubsub

import (
	"context"
	"errors"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

var publishing = connect.Strategy{
	Name:      "publish",
	Guarantee: connect.AtLeastOnce,
	Protocol:  connect.Repeatable,
	Doc:       "An offset is committed once Pub/Sub has its message. A record that is published again becomes another message.",
}

// The service's limits on a request. Its size leaves room for what surrounds the messages.
const (
	maxRequestMessages = 1000
	maxRequestBytes    = 9_990_000
)

type sink struct {
	project, topic string
	access         gcp.Access
	composer       composer

	requestMessages                       int
	requestBytes                          int64
	outstandingMessages, outstandingBytes int64
	linger, requestTimeout                time.Duration
	compresses                            bool
	compressFrom                          int64
}

var topicName = regexp.MustCompile(`^[A-Za-z][\w.~+%-]{2,254}$`)

func (s *sink) Define(def *connect.ConfigDef) {
	def.Group("Pub/Sub")
	def.String(&s.project, "cps.project", "The project that owns the topic.").Required().Check(pathSegment(&s.project))
	// The service would refuse another name as it does a bad message, and each record would be blamed for it.
	def.String(&s.topic, "cps.topic", "The topic's short name.").Required().Check(func() error {
		if !topicName.MatchString(s.topic) || strings.HasPrefix(s.topic, reservedPrefix) {
			return errors.New("it must be a letter and 2 to 254 letters, digits and the signs - _ . ~ + %, and not begin with " + reservedPrefix)
		}
		return nil
	})
	defineAccess(def, &s.access)

	def.Embed("", &s.composer)

	def.Group("Requests")
	def.Int(&s.requestMessages, "maxBufferSize", "The most messages in one request. More than 1,000 count as 1,000.").Default("100").AtLeast(1)
	def.Long(&s.requestBytes, "maxBufferBytes", "The most bytes in one request. A larger message travels alone.").Default("9500000").Between(1, 10_000_000)
	def.Millis(&s.linger, "delayThresholdMs", "How long a batch that is not full waits for more records.").Default("100")
	s.outstandingMessages, s.outstandingBytes = math.MaxInt64, math.MaxInt64
	def.Long(&s.outstandingMessages, "maxOutstandingMessages", "The most messages that a task has on their way.").AtLeast(1)
	def.Long(&s.outstandingBytes, "maxOutstandingRequestBytes", "The most bytes that those have as records in Kafka.").AtLeast(1)
	def.Millis(&s.requestTimeout, "maxRequestTimeoutMs", "How long to wait for a reply before a request is sent again.").Default("10000").AtLeast(10_000)
	def.Bool(&s.compresses, "enableCompression", "Whether to compress requests with gzip.").Default("false")
	def.Long(&s.compressFrom, "compressionBytesThreshold", "The size from which a request is compressed.").Default("240").
		NoEffectIf(func() bool { return !s.compresses }, "enableCompression is false.")

	def.Group("No effect")
	def.NoEffect(connect.ConfigInt, "maxTotalTimeoutMs", "the task retries for as long as an outage lasts.")
	def.NoEffect(connect.ConfigInt, "maxShutdownTimeoutMs", "the worker's task.shutdown.graceful.timeout.ms applies.")
}

func (s *sink) path() string { return "projects/" + s.project + "/topics/" + s.topic }

func (*sink) Strategy(want connect.Guarantee) (connect.Strategy, error) {
	if want == connect.ExactlyOnce {
		return connect.Strategy{}, errors.New("a message is stored in Pub/Sub as often as it is published; dedup.attribute lets subscribers drop the copies")
	}
	return publishing, nil
}

func (s *sink) batching() connect.Batching {
	const concurrency, maxRecords, maxBytes = 4, 2000, 4 << 20
	// Each batch gets an equal share of what may be outstanding.
	batches := min(concurrency, s.outstandingMessages, s.outstandingBytes)
	return connect.Batching{
		MaxRecords:  int(min(maxRecords, s.outstandingMessages/batches)),
		MaxBytes:    int(min(maxBytes, s.outstandingBytes/batches)),
		Linger:      s.linger,
		Concurrency: int(batches),
		Ordered:     s.composer.ordering != unordered,
	}
}

func (s *sink) Open(ctx context.Context, env connect.SinkEnv) (connect.SinkTask, error) {
	conn, err := dial(&s.access)
	if err != nil {
		return nil, err
	}
	p := newPublisher(s, conn, env.TaskEnv)
	if err := p.inspect(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return p, nil
}
