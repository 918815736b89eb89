package bigquery

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
	"github.com/lockstep/lockstep/connect/topicmap"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

// upsertMethod is how rows are replaced and deleted.
type upsertMethod string

const (
	upsertByMerge upsertMethod = "MERGE"
	upsertByCDC   upsertMethod = "CDC"
)

// partitioning is a value of timePartitioningType.
type partitioning string

const (
	partitionByDay partitioning = "DAY"
	unpartitioned  partitioning = "NONE"
)

type config struct {
	project string
	// dataset is empty if the keys of 1.x choose one for each topic.
	dataset     string
	v1          v1Config
	credentials credentialsConfig
	// An endpoint is nil for Google's own.
	restEndpoint, storageEndpoint, gcsEndpoint *url.URL

	topicTables    map[string]string
	sanitizeTopics bool

	rows                  row.Options
	legacyVariableDecimal bool
	placeholder           changedata.Placeholder
	unavailableAsNull     bool
	keyColumn             string
	kafkaDataColumn       string
	originalCoordinates   bool
	trackAttempts         bool

	createTables bool
	evolution    row.Evolution
	// choseEvolution says which of those keys are set, to either value.
	choseEvolution  row.Evolution
	decorator       bool
	messageTime     bool
	partitionColumn string
	partitioning    partitioning
	partitionExpiry time.Duration
	clusterColumns  []string

	useStorageWrite bool
	// choseAPI says that useStorageWriteApi is set, to either value.
	choseAPI      bool
	batchMode     bool
	commitSeconds int
	stageInterval time.Duration
	concurrency   int
	retryWait     time.Duration

	upsert, delete bool
	upsertMethod   upsertMethod
	sharedTables   bool
	maxStaleness   time.Duration

	intermediateSuffix string
	// mergeIntervalMs and mergeRecords are -1 when they are off.
	mergeIntervalMs, mergeRecords int64
	mergeConfig

	batchLoadTopics []string
	loadSeconds     int
	loadsPerDay     int
	bucket, folder  string
	createBucket    bool
}

func (c *config) Define(def *connect.ConfigDef) {
	c.defineConnection(def)
	c.defineNames(def)
	c.defineColumns(def)
	c.defineValues(def)
	c.defineTables(def)
	c.defineSchemaless(def)
	c.definePartitions(def)
	c.defineAppend(def)
	c.defineUpsert(def)
	c.defineMerge(def)
	c.defineLoad(def)
	c.defineV1(def)
	defineWithoutEffect(def)
}

// forbid returns an error if a combination of settings is present.
func forbid(present bool, why string) error {
	if present {
		return errors.New(why)
	}
	return nil
}

// checked declares a key whose text must pass a rule.
func checked(def *connect.ConfigDef, p *string, name, doc string, rule func(string) error) *connect.ConfigKey {
	return def.Func(connect.ConfigString, name, doc, func(text string) error {
		*p = text
		return rule(text)
	})
}

func notEmpty(text string) error { return forbid(text == "", "it must not be empty") }

func (c *config) defineConnection(def *connect.ConfigDef) {
	def.Group("Connection")
	checked(def, &c.project, "project", "The project that holds the tables.", checkProject).Required()
	def.Func(connect.ConfigString, "defaultDataset", "The dataset that holds the tables, which must exist. Only a config with datasets may leave it out.",
		func(text string) error {
			c.dataset = strings.TrimPrefix(text, ".*=") // Aiven's instructions have it in the form of datasets.
			return checkDataset(c.dataset)
		}).Importance(connect.ImportanceHigh).
		Check(func() error { return forbid(c.dataset == "" && !c.v1.listed, "it must be set, unless datasets is") })
	def.Embed("", &c.credentials)
	c.defineEndpoint(def, &c.restEndpoint, "bigQueryEndpoint", "BigQuery's REST API")
	c.defineEndpoint(def, &c.storageEndpoint, "bigQueryStorageEndpoint", "the Storage Write API")
	c.defineEndpoint(def, &c.gcsEndpoint, "gcsEndpoint", "Cloud Storage")
}

func (c *config) defineEndpoint(def *connect.ConfigDef, p **url.URL, name, service string) {
	doc := "Where " + service + " is, as scheme://host[:port], if not at Google's public address. With http there is no TLS."
	def.Func(connect.ConfigString, name, doc, func(text string) (err error) {
		if text != "" {
			*p, err = gcp.ParseEndpoint(text)
		}
		return err
	}).Check(func() error {
		return forbid(*p != nil && c.credentials.areTheWorkers() && !gcp.IsGoogles(*p),
			"application default credentials go only to https hosts under googleapis.com; give a keyfile, or set keySource=NONE")
	})
}

func (c *config) defineNames(def *connect.ConfigDef) {
	def.Group("Names")
	def.Func(connect.ConfigString, "topic2TableMap",
		"Comma-separated topic:table pairs. If it is set, other topics go to tables of the same name, without sanitising.",
		c.parseTopicTables).Default("").Importance(connect.ImportanceMedium)
	def.Bool(&c.sanitizeTopics, "sanitizeTopics", "Whether to replace what is not a letter or digit in a table's name with _.").
		Default("false").Importance(connect.ImportanceMedium)
	def.Bool(&c.rows.SanitizeNames, "sanitizeFieldNames", "Whether to replace what is not a letter or digit in a column's name with _.").
		Default("false").Importance(connect.ImportanceMedium)
}

func (c *config) parseTopicTables(list string) (err error) {
	c.topicTables, err = topicmap.Parse(list, "table", checkTableName)
	return err
}

func (c *config) defineColumns(def *connect.ConfigDef) {
	def.Group("Columns")
	checked(def, &c.keyColumn, "kafkaKeyFieldName", "The column for the record's key. Unset, the key is left out.", notEmpty).
		Check(func() error {
			return forbid(c.merges() && c.keyColumn == "",
				"it must be set when upsertEnabled or deleteEnabled is true")
		})
	checked(def, &c.kafkaDataColumn, "kafkaDataFieldName",
		"The column for the record's topic, partition and offset, and the time of its writing. Unset, there is none.", notEmpty).
		Given(&c.v1.namedKafkaData)
	def.Bool(&c.originalCoordinates, "preserveKafkaTopicPartitionOffset",
		"Whether the Kafka data column has the topic and partition from before any transform.").Default("false")
	def.Bool(&c.trackAttempts, "trackPutAttempts", "Whether the Kafka data column has a putAttemptId, which is new for each write.").
		Default("false")
	def.Bool(&c.rows.AllNullable, "allBQFieldsNullable", "Whether to create required fields as NULLABLE columns.").Default("false")
}

func (c *config) defineTables(def *connect.ConfigDef) {
	def.Group("Tables")
	def.Bool(&c.createTables, "autoCreateTables", "Whether to create a table that is missing.").
		Default("true").Importance(connect.ImportanceHigh)
	def.Bool(&c.evolution.Add, "allowNewBigQueryFields", "Whether to add columns for new fields. If it is not set, a table that was made from schemaless records gets them.").
		Default("false").Given(&c.choseEvolution.Add).Importance(connect.ImportanceMedium)
	def.Bool(&c.evolution.Relax, "allowBigQueryRequiredFieldRelaxation", "Whether REQUIRED columns may become NULLABLE.").
		Default("false").Given(&c.choseEvolution.Relax).Importance(connect.ImportanceMedium)
	def.Bool(&c.evolution.Union, "allowSchemaUnionization",
		"Whether a record may change a table even though its schema lacks some of the table's columns.").
		Default("false").Given(&c.choseEvolution.Union).Importance(connect.ImportanceMedium)
	def.Bool(&c.rows.IgnoreUnknown, "ignoreUnknownFields", "Whether to drop the fields for which the table has no column.").
		Default("false")
}

func (c *config) definePartitions(def *connect.ConfigDef) {
	def.Group("Partitioning")
	def.Bool(&c.decorator, "bigQueryPartitionDecorator",
		"Whether the connector chooses the day of each row in a table that is partitioned by ingestion time.").
		Default("true").Importance(connect.ImportanceHigh)
	def.Bool(&c.messageTime, "bigQueryMessageTimePartitioning", "Whether a row's partition is the day of its record's timestamp, instead of today.").
		Default("false")
	def.String(&c.partitionColumn, "timestampPartitionFieldName",
		"The column by which new tables are partitioned. If unset, they are partitioned by ingestion time.").
		Check(func() error {
			return forbid(c.partitionColumn != "" && c.decorates(), "it needs bigQueryPartitionDecorator=false")
		})
	connect.Enum(def, &c.partitioning, "timePartitioningType", "How much time a partition of a new table spans.",
		"HOUR", partitionByDay, "MONTH", "YEAR", unpartitioned).Default(string(partitionByDay)).
		Check(func() error {
			return forbid(c.partitioning != partitionByDay && c.decorates() && c.createTables,
				"any type but DAY needs bigQueryPartitionDecorator=false")
		})
	def.Millis(&c.partitionExpiry, "partitionExpirationMs", "How long a partition of a new table is kept. Unset, for ever.").AtLeast(1)
	def.List(&c.clusterColumns, "clusteringPartitionFieldNames", "The columns by which new tables are clustered.").
		Check(func() error { return forbid(len(c.clusterColumns) > 4, "a table is clustered by at most 4 columns") })
}

// decorates reports whether the connector chooses partitions. Batch mode and
// CDC set the decorator aside, since it is on by default.
func (c *config) decorates() bool {
	return c.decorator && c.upsertMethod != upsertByCDC && (!c.batchMode || c.messageTime)
}

func (c *config) defineAppend(def *connect.ConfigDef) {
	def.Group("Appending")
	def.Bool(&c.useStorageWrite, "useStorageWriteApi", "Whether at-least-once appends use the Storage Write API instead of insertAll. "+
		"Setting it to false also turns exactly once off, unless delivery.guarantee asks for it.").
		Given(&c.choseAPI).Importance(connect.ImportanceMedium).
		Check(func() error {
			return forbid(c.useStorageWrite && (c.merges() || len(c.batchLoadTopics) > 0),
				"it cannot be combined with enableBatchLoad, nor with upsertEnabled or deleteEnabled unless upsertMethod is CDC")
		})
	def.Bool(&c.batchMode, "enableBatchMode", "Whether rows become visible every commitInterval, exactly once.").Default("false").
		Check(func() error { return forbid(c.batchMode && !c.useStorageWrite, "it needs useStorageWriteApi=true") }).
		Check(func() error {
			return forbid(c.batchMode && c.keyed(), "it cannot be combined with upsertEnabled or deleteEnabled")
		})
	def.Int(&c.commitSeconds, "commitInterval", "The seconds between commits with enableBatchMode.").Default("60").Between(15, 14400).
		OnlyFor(bufferedStreamStrategy, stagedInsertStrategy).NoEffectIf(func() bool { return !c.batchMode }, "enableBatchMode is false.")
	def.Millis(&c.stageInterval, "stageIntervalMs",
		"How long appended rows wait to become visible, unless enableBatchMode is set.").
		Default("1000").Between(1, (4*time.Hour).Milliseconds()).OnlyFor(bufferedStreamStrategy).
		NoEffectIf(func() bool { return c.batchMode }, "with enableBatchMode, commitInterval applies.")
	def.Int(&c.concurrency, "threadPoolSize", "The most requests that a task has in flight.").Default("10").AtLeast(1)
	def.Millis(&c.retryWait, "bigQueryRetryWait", "The first pause before a write is repeated. Later ones grow.").Default("1000")
}

// keyed reports whether a record's key identifies its row.
func (c *config) keyed() bool { return c.upsert || c.delete }

// lastRecordWins reports whether a key's record can replace or hide its earlier ones.
func (c *config) lastRecordWins() bool { return c.keyed() || c.latestViewSuffix != "" }

func (c *config) defineUpsert(def *connect.ConfigDef) {
	def.Group("Upsert and delete")
	def.Bool(&c.upsert, "upsertEnabled", "Whether a record replaces the row of its key.").
		Default("false").Importance(connect.ImportanceMedium)
	def.Bool(&c.delete, "deleteEnabled", "Whether a tombstone deletes the rows of its key.").
		Default("false").Importance(connect.ImportanceMedium)
	connect.Enum(def, &c.upsertMethod, "upsertMethod", "Whether upserts and deletes use a periodic MERGE, or BigQuery's change data capture.",
		upsertByMerge, upsertByCDC).Default(string(upsertByMerge)).
		Check(func() error {
			return forbid(c.upsertMethod == upsertByCDC && !c.upsert, "CDC needs upsertEnabled=true")
		})
	def.Bool(&c.sharedTables, "allowSharedTables",
		"Whether several topics may write to one keyed table. Set it only if they have no key in common.").Default("false").
		Check(func() error {
			return forbid(c.sharedTables && !c.lastRecordWins(), "it needs upsertEnabled, deleteEnabled or latestViewSuffix")
		})
	def.Millis(&c.maxStaleness, "cdcMaxStalenessMs",
		"The max_staleness of new CDC tables: how out of date a query's result may be, which saves merging.").
		Between(1000, (48 * time.Hour).Milliseconds()).
		Check(func() error {
			return forbid(c.maxStaleness > 0 && c.upsertMethod != upsertByCDC, "it needs upsertMethod=CDC")
		})

	checked(def, &c.intermediateSuffix, "intermediateTableSuffix", "Part of the names of intermediate tables.", notEmpty).Default("tmp").
		OnlyFor(mergeStrategy, stagedInsertStrategy)
	def.Long(&c.mergeIntervalMs, "mergeIntervalMs", "The time between merges, or -1 to merge by mergeRecordsThreshold alone.").
		Default("60000").AtLeast(-1).OnlyFor(mergeStrategy, stagedInsertStrategy).
		NoEffectIf(func() bool { return c.batchMode }, "enableBatchMode is true, so commitInterval applies.").
		Check(func() error { return forbid(c.mergeIntervalMs == 0, "it must be positive, or -1") }).
		Check(func() error {
			return forbid(c.merges() && c.mergeIntervalMs == -1 && c.mergeRecords == -1,
				"it and mergeRecordsThreshold cannot both be -1")
		})
	def.Long(&c.mergeRecords, "mergeRecordsThreshold", "How many waiting rows start a merge, or -1 for no limit.").
		Default("-1").AtLeast(-1).OnlyFor(mergeStrategy, stagedInsertStrategy).
		Check(func() error { return forbid(c.mergeRecords == 0, "it must be positive, or -1") })
}

func (c *config) defineLoad(def *connect.ConfigDef) {
	loads := []connect.Strategy{loadStrategy, loadBesideInsertAllStrategy}
	def.Group("Batch load")
	def.List(&c.batchLoadTopics, "enableBatchLoad", "The topics, as named after transforms, to load through Cloud Storage.").Default("").
		Check(func() error {
			return forbid(len(c.batchLoadTopics) > 0 && c.keyed(), "it cannot be combined with upsertEnabled or deleteEnabled")
		})
	def.Int(&c.loadSeconds, "batchLoadIntervalSec", "The seconds between loads.").Default("120").AtLeast(1).OnlyFor(loads...)
	def.Int(&c.loadsPerDay, "batchLoadJobsPerDay",
		"How many of a table's 1,500 daily load jobs all tasks together may use. "+
			"The interval is raised to stay within it, and within the same share of the project's 100,000.").Default("1350").AtLeast(1).
		OnlyFor(loads...)
	def.String(&c.bucket, "gcsBucketName", "The bucket in which rows wait to be loaded.").Default("").OnlyFor(loads...).
		Check(func() error {
			return forbid(len(c.batchLoadTopics) > 0 && c.bucket == "", "it must be set when enableBatchLoad is")
		})
	def.String(&c.folder, "gcsFolderName", "The prefix of the objects' names.").Default("").OnlyFor(loads...)
	def.Bool(&c.createBucket, "autoCreateBucket", "Whether to create the bucket if it is missing.").Default("true").OnlyFor(loads...)
}

// retryBackoff is never zero, which would ask for the runtime's default.
func (c *config) retryBackoff() time.Duration { return max(c.retryWait, time.Millisecond) }
