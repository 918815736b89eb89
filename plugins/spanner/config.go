package spanner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
	"github.com/lockstep/lockstep/connect/infer"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
	"github.com/lockstep/lockstep/plugins/spanner/internal/column"
)

type insertMode string

const (
	modeUpsert  insertMode = "upsert"
	modeReplace insertMode = "replace"
	modeInsert  insertMode = "insert"
)

type keyMode string

const (
	keyFromKey   keyMode = "record_key"
	keyFromValue keyMode = "record_value"
	keyFromKafka keyMode = "kafka"
)

type config struct {
	access                            gcp.Access
	project, instance, database, role string

	tableFormat     string
	mode            insertMode
	keyMode         keyMode
	keyFields       []string
	deletes         bool
	timestampColumn string
	create, evolve  bool
	pins            infer.Pins[column.Pin]
	sharedTables    bool
	fenceTable      tableName
	infinity        column.Infinity
	placeholder     changedata.Placeholder

	batchSize, inFlight  int
	linger, retryBackoff time.Duration
}

func (c *config) Define(def *connect.ConfigDef) {
	def.Group("Connection")
	defineID(def, &c.project, "gcp.spanner.project.id", "The project that owns the Spanner instance.")
	defineID(def, &c.instance, "gcp.spanner.instance.id", "The Spanner instance that holds the database.")
	defineID(def, &c.database, "gcp.spanner.database.id", "The database, which must exist and have the GoogleSQL dialect.")
	def.String(&c.role, "gcp.spanner.database.role", "The database role to use, with fine-grained access control.")
	c.access.Define(def, "spanner", "gcp.spanner.endpoint")

	c.defineRows(def)
	c.defineTables(def)

	def.Group("Batches")
	def.Int(&c.batchSize, "max.batch.size", "The most records in one commit. Spanner's own limits can lower it.").Default("2000").Between(1, maxMutations)
	def.Int(&c.inFlight, "max.in.flight.requests", "The most commits that a task has in progress. Each covers different partitions.").Default("4").Between(1, 100)
	def.Millis(&c.linger, "linger.ms", "How long a batch that is not full waits for more records.").Default("0")
	def.Millis(&c.retryBackoff, "retry.backoff.ms", "The first pause before a commit is tried again. Later ones grow.").Default("100")
}

func defineID(def *connect.ConfigDef, p *string, name, doc string) {
	def.Func(connect.ConfigString, name, doc, func(text string) error {
		if text == "" || strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-_.:") != "" {
			return errors.New("it must be an ID alone, of letters, digits, hyphens and underscores")
		}
		*p = text
		return nil
	}).Required()
}

func (c *config) defineRows(def *connect.ConfigDef) {
	def.Group("Rows")
	connect.Enum(def, &c.mode, "insert.mode", "upsert keeps the columns that a record lacks, and replace clears them. "+
		"insert refuses a record whose row exists, and needs exactly_once.", modeUpsert, modeReplace, modeInsert).
		Default(string(modeUpsert)).Importance(connect.ImportanceHigh)
	connect.Enum(def, &c.keyMode, "pk.mode", "Where a row's primary key comes from. kafka adds the columns kafka_topic, kafka_partition and kafka_offset.",
		keyFromKey, keyFromValue, keyFromKafka).Default(string(keyFromKey)).Importance(connect.ImportanceHigh)
	def.List(&c.keyFields, "pk.fields", "With record_key, the key's fields to use, or the column for a plain key. "+
		"With record_value, the fields that form a new table's primary key.").
		Importance(connect.ImportanceMedium).Check(c.checkKeyFields)
	def.Bool(&c.deletes, "delete.enabled", "Whether a tombstone deletes its key's row, which needs pk.mode=record_key. If false, tombstones are skipped.").
		Default("true").Importance(connect.ImportanceMedium)
	def.Func(connect.ConfigString, "commit.timestamp.column", "A column for each row's commit timestamp. "+
		"It must have allow_commit_timestamp.", func(text string) error {
		if c.timestampColumn = text; text == "" {
			return nil
		}
		return checkIdentifier(text)
	})
	connect.Enum(def, &c.infinity, column.InfinityKey, "What a DATE or TIMESTAMP column does with PostgreSQL's infinity and -infinity. "+
		"clamp writes the end of the year 9999 or the start of the year 1.", column.RefuseInfinity, column.ClampInfinity).Default(string(column.RefuseInfinity))
	def.Embed("", &c.placeholder)
}

// lastRecordWins reports whether a record can replace or delete the row of another.
func (c *config) lastRecordWins() bool {
	if c.mode == modeInsert {
		return c.keyMode == keyFromKey && c.deletes
	}
	return c.keyMode != keyFromKafka
}

// ownsTables reports whether, under exactly once, each table is kept to one topic. Nothing orders
// the records of two, so with a key in both, one would replace the other at random.
func (c *config) ownsTables() bool { return c.lastRecordWins() && !c.sharedTables }

// isJournal reports whether a table's key gives each record a row of its own.
func (c *config) isJournal(t *table) bool {
	return slices.ContainsFunc(t.key, func(k *tableColumn) bool {
		return k == t.column(c.timestampColumn) || c.keyMode == keyFromKafka && (k == t.column(offsetColumn) || k.defaulted && c.mode == modeInsert)
	})
}

func (c *config) checkKeyFields() error {
	switch {
	case c.keyMode == keyFromKafka && len(c.keyFields) > 0:
		return errors.New("it must not be set when pk.mode is kafka")
	case c.keyMode == keyFromValue && c.create && len(c.keyFields) == 0:
		return errors.New("auto.create needs it when pk.mode is record_value")
	}
	for i, name := range c.keyFields {
		if err := checkIdentifier(name); err != nil {
			return err
		}
		if slices.ContainsFunc(c.keyFields[:i], sameName(name)) {
			return fmt.Errorf("it has %s twice", name)
		}
	}
	return nil
}

func (c *config) defineTables(def *connect.ConfigDef) {
	def.Group("Tables")
	def.Func(connect.ConfigString, "table.name.format", "A record's table, as TABLE or SCHEMA.TABLE. In "+topicPlaceholder+
		", each character that a name cannot have becomes an underscore.", func(text string) error {
		c.tableFormat = text
		_, err := c.tableFor("topic")
		return err
	}).Default(topicPlaceholder).Importance(connect.ImportanceHigh)
	def.Bool(&c.create, "auto.create", "Whether a missing table is created from its first record.").Default("false").Importance(connect.ImportanceMedium)
	def.Bool(&c.evolve, "auto.evolve", "Whether to add a column for each new field. If false, such a record is refused.").
		Default("false").Importance(connect.ImportanceMedium)
	def.Func(connect.ConfigList, "schemaless.column.types", "Comma-separated column:TYPE pairs, such as count:INT64, for new columns whose types are not to be inferred.",
		func(list string) (err error) {
			c.pins, err = infer.ParsePins(list, column.Pins()...)
			return err
		}).NoEffectIf(func() bool { return !c.create && !c.evolve }, "without auto.create or auto.evolve, no column is made.")
	def.Bool(&c.sharedTables, "allow.shared.tables", "Whether several topics may change the rows of one table. If they share a key, the last write wins.").
		Default("false").OnlyFor(fencedUpsertStrategy, fencedInsertStrategy)
	def.Func(connect.ConfigString, "fence.table", "The table in which exactly_once keeps each partition's owner and position. It is created if it is missing.",
		func(text string) (err error) {
			c.fenceTable, err = parseTableName(text)
			return err
		}).Default("lockstep_fences").OnlyFor(fencedUpsertStrategy, fencedInsertStrategy)
}
