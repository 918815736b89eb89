package opensearch

import (
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
)

// idSource is where a document's ID comes from.
type idSource string

const (
	idNone     idSource = "none"
	idKey      idSource = "record.key"
	idPosition idSource = "topic.partition.offset"
)

// behavior is a value of the behavior.on.* keys.
type behavior string

const (
	behaviorIgnore behavior = "ignore"
	behaviorWarn   behavior = "warn"
	behaviorReport behavior = "report"
	behaviorFail   behavior = "fail"
	behaviorDelete behavior = "delete"
	behaviorKeep   behavior = "keep"
	behaviorClamp  behavior = "clamp"
)

// writeMethod is what a record does to the document that has its ID.
type writeMethod string

const (
	methodInsert writeMethod = "insert"
	methodUpsert writeMethod = "upsert"
)

const (
	keyDropInvalid  = "drop.invalid.message"
	keyOnMalformed  = "behavior.on.malformed.documents"
	keyDistinctKeys = "key.distinct.across.topics"
	keyOnInfinity   = "behavior.on.infinite.dates"
	keyOnConflict   = "behavior.on.version.conflict"
)

type config struct {
	dialect    dialect
	connection connectionConfig
	delivery   deliveryConfig
	resources  resourceConfig
	routing    routingConfig

	batchSize    int
	bulkBytes    int
	maxInFlight  int
	maxBuffered  int
	linger       time.Duration
	retryBackoff time.Duration

	ignoreKey      bool
	ignoreKeyOf    []string
	keylessIDs     idSource
	ignoreSchema   bool
	ignoreSchemaOf []string
	compactMaps    bool
	onInfinity     behavior

	writeMethod   writeMethod
	versioned     bool
	versionHeader string
	distinctKeys  bool
	placeholder   changedata.Placeholder

	dropInvalid bool
	onNull      behavior
	onMalformed behavior
	onConflict  behavior
}

func (c *config) Define(def *connect.ConfigDef) {
	c.dialect = aiven
	c.connection.Define(def)
	c.defineDelivery(def)
	c.defineBatching(def)
	c.defineDocuments(def, c.defineKeylessIDs)
	c.defineUpdates(def, c.checkUpsertsHaveKeys)
	c.defineResources(def)
	c.defineRouting(def)
	c.defineBadRecords(def)
	defineWithoutEffect(def)
}

func (c *config) defineBatching(def *connect.ConfigDef) {
	def.Group("Batching")
	def.Int(&c.batchSize, "batch.size", "The most records in one bulk request.").
		Default("2000").AtLeast(1).Importance(connect.ImportanceMedium)
	def.Int(&c.bulkBytes, "bulk.size.bytes", "The most bytes in one bulk request before compression, or -1 for no limit. "+
		"A larger document is sent by itself.").Default("5242880").AtLeast(-1)
	def.Int(&c.maxInFlight, "max.in.flight.requests", "The most bulk requests that a task has in flight.").
		Default("5").Between(1, 1000).Importance(connect.ImportanceMedium)
	def.Int(&c.maxBuffered, "max.buffered.records", "The most records that a task has in flight. It can lower batch.size and max.in.flight.requests.").
		Default("20000").AtLeast(1)
	def.Millis(&c.linger, "linger.ms", "How long a bulk that is not full waits for more records.").Default("1")
	def.Millis(&c.retryBackoff, "retry.backoff.ms", "The first pause before records are sent again. Later ones grow.").
		Default("100")
}

// maxBatchBytes keeps a batch below the 100 MB that OpenSearch takes by default.
const maxBatchBytes = 64 << 20

func (c *config) batching() connect.Batching {
	records, bytes := min(c.batchSize, c.maxBuffered), maxBatchBytes
	if c.bulkBytes > 0 {
		// The rest is for action lines, so that a batch is usually one request.
		bytes = min(bytes, c.bulkBytes-c.bulkBytes/5)
	}
	return connect.Batching{
		MaxRecords:  records,
		MaxBytes:    bytes,
		Linger:      c.linger,
		Concurrency: min(c.maxInFlight, c.maxBuffered/records),
		// OpenSearch forgets a delete's version after index.gc_deletes. An older
		// write that was overtaken, and retried for that long, would revive the document.
		// And a column that an update left alone is read from what the key's earlier records stored.
		Ordered: c.onNull == behaviorDelete || c.lastWriteWins() || c.usesKeys() && c.keepsUnchanged() && c.readsOwnWrites(),
		// Zero would ask for the runtime's default.
		RetryBackoff: max(c.retryBackoff, time.Millisecond),
	}
}

func (c *config) defineDocuments(def *connect.ConfigDef, defineIDs func(*connect.ConfigDef)) {
	def.Group("Documents")
	def.Bool(&c.ignoreKey, "key.ignore",
		"If false, the key is the document's ID, and the offset its version. If true, the record's place in Kafka is the ID, by default.").
		Default("false").Importance(connect.ImportanceHigh)
	def.List(&c.ignoreKeyOf, "topic.key.ignore", "Topics, as named after transforms, for which key.ignore is true.").
		Default("")
	defineIDs(def)
	def.Bool(&c.distinctKeys, keyDistinctKeys,
		"Set it if topics that share an index have no key in common. Otherwise, with keys as IDs, only one topic may write there.").Default("false")
	def.Bool(&c.ignoreSchema, "schema.ignore",
		"Whether to leave mappings to "+c.dialect.server+", except those of times and decimals, and write maps as JsonConverter does.").Default("false")
	def.List(&c.ignoreSchemaOf, "topic.schema.ignore", "Topics, as named after transforms, for which schema.ignore is true.").
		Default("")
	def.Bool(&c.compactMaps, "compact.map.entries",
		"Whether maps with string keys become objects, instead of arrays of key and value.").Default("true")
	connect.Enum(def, &c.onInfinity, keyOnInfinity, "Whether a date field keeps the word infinity, or gets its last or first possible day.",
		behaviorKeep, behaviorClamp).Default(string(behaviorKeep))
	connect.Enum(def, &c.onNull, "behavior.on.null.values", "What to do with a tombstone.",
		behaviorIgnore, behaviorDelete, behaviorFail).Default(string(c.dialect.onNull))
}

func (c *config) defineKeylessIDs(def *connect.ConfigDef) {
	connect.Enum(def, &c.keylessIDs, "key.ignore.id.strategy", "Where IDs come from when the key is ignored.",
		idNone, idKey, idPosition).Default(string(idPosition))
}

func (c *config) checkUpsertsHaveKeys() error {
	if c.writeMethod == methodUpsert && c.ignoreKey && c.keylessIDs != idKey {
		return errors.New("an upsert needs the key as the document's ID; set key.ignore=false")
	}
	return nil
}

func (c *config) defineUpdates(def *connect.ConfigDef, checkMethod func() error) {
	def.Group("Updates")
	connect.Enum(def, &c.writeMethod, c.dialect.keyWriteMethod, "Whether a record replaces its key's document, or is merged into it.",
		methodInsert, methodUpsert).Default(string(methodInsert)).Check(checkMethod)
	def.Bool(&c.versioned, "external.version.enabled",
		"Whether a document whose ID is its key has a version, so that an older record cannot replace it.").Default("true")
	def.String(&c.versionHeader, "external.version.header", "A header whose value is the document's version, instead of the offset.").
		Default("").Check(func() error {
		if c.versionHeader != "" && (c.lastWriteWins() || !c.usesKeys() || c.resources.streams()) {
			return errors.New("only inserts into an index with the key as ID have a version, and only with external.version.enabled")
		}
		return nil
	})
	c.placeholder.Define(def)
}

// keepsUnchanged reports whether Debezium's placeholder is looked for.
func (c *config) keepsUnchanged() bool { return c.placeholder.Text() != "" }

// readsOwnWrites reports whether a key's document can be fetched as its latest record left it, and then replaced.
func (c *config) readsOwnWrites() bool {
	return !c.resources.streams() && !c.connection.aws.serverless()
}

// usesKeys reports whether the key is the ID for some topic.
func (c *config) usesKeys() bool { return !c.ignoreKey || c.keylessIDs == idKey }

// idsOf takes a topic as it is named after transforms.
func (c *config) idsOf(topic string) idSource {
	if c.ignoreKey || slices.Contains(c.ignoreKeyOf, topic) {
		return c.keylessIDs
	}
	return idKey
}

// ordersKeys reports whether a key's last record in Kafka is to win.
func (c *config) ordersKeys() bool {
	return c.usesKeys() && c.versionHeader == "" && !c.resources.streams()
}

// lastWriteWins reports whether nothing but their order keeps a key's older record from replacing a newer one.
func (c *config) lastWriteWins() bool {
	return c.usesKeys() && (c.writeMethod == methodUpsert || !c.versioned)
}

func (c *config) defineBadRecords(def *connect.ConfigDef) {
	def.Group("Bad records")
	def.Bool(&c.dropInvalid, keyDropInvalid,
		"Whether to log and skip a record that cannot become a document, such as one with a null key.").Default("false")
	connect.Enum(def, &c.onMalformed, keyOnMalformed, "What to do with a document that "+c.dialect.server+" cannot take.",
		behaviorIgnore, behaviorWarn, behaviorFail, behaviorReport).Default(string(behaviorFail))
	connect.Enum(def, &c.onConflict, keyOnConflict,
		"What to do when another writer has left the same or a higher version. A replay is never an error.",
		behaviorIgnore, behaviorWarn, behaviorFail, behaviorReport).Default(string(behaviorFail))
}
