//go:build e2e

package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A database is PostgreSQL, and the Java worker on which Debezium reads it.
type database struct {
	postgres *testbed.Postgres
	debezium *testbed.Worker
	kafka    *testbed.Kafka
	// tables is what the last script left.
	tables []table
	// avro and json carry the same changes.
	avro, json feed
}

// A feed is one of Debezium's connectors.
type feed struct {
	// prefix is its name, its slot's, and the start of its topics'.
	prefix string
	// reader is what a sink changes in an example to read it.
	reader props
}

// A table is one of PostgreSQL's. A cell is nil, the text that PostgreSQL prints, or a list of those.
type table struct {
	Schema, Name string
	Columns      []column
	Rows         []row
}

type row = map[string]any

type column struct {
	Name string
	// Type is PostgreSQL's own name for its type or, in an array, that of its elements.
	Type  string
	InKey bool
}

func (f feed) topic(tb table) string { return f.prefix + "." + tb.Schema + "." + tb.Name }

// partitions gives work to both tasks of an example, except where the order of different keys matters.
func (tb table) partitions() int32 {
	if tb.Name == "truncated" || tb.Name == "rekeyed" {
		return 1
	}
	return 2
}

// uniqueName is also a valid name in SQL and in Avro.
func uniqueName(prefix string) string {
	return strings.ReplaceAll(testbed.UniqueName(prefix), "-", "_")
}

// startDatabase runs a script, and then has Debezium take a snapshot and follow the changes.
func startDatabase(t *testing.T, kafka *testbed.Kafka, script string) *database {
	postgres, err := bed.StartPostgres(t.Context())
	must(t, err)
	testbed.CleanUp(t, func(ctx context.Context) error {
		_, err := postgres.Terminate(ctx)
		return err
	})
	db := &database{postgres: postgres, kafka: kafka}
	db.run(t, script)

	config := testbed.SmallCluster(kafka)
	kafka.DeleteAfter(t, testbed.InternalTopics(config)...)
	db.debezium, err = bed.StartDebezium(t.Context(), config)
	must(t, err)
	db.debezium.KillAfter(t)
	registry := srfake.New()
	t.Cleanup(registry.Close)

	const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	db.avro = db.startFeed(t, converters(props{
		"": testbed.DebeziumAvroConverter, ".schema.registry.url": registry.URL(), ".ignore.default.for.nullables": "true",
	}))
	db.avro.reader = converters(props{".schema.registry.url": registry.URL()})
	db.json = db.startFeed(t, converters(props{"": jsonConverter, ".replace.null.with.default": "false"}))
	db.json.reader = converters(props{"": jsonConverter})
	return db
}

// converters gives keys and values the same settings, each named by what follows "converter".
func converters(settings props) props {
	config := props{}
	for suffix, value := range settings {
		config["key.converter"+suffix], config["value.converter"+suffix] = value, value
	}
	return config
}

func (db *database) startFeed(t *testing.T, writer props) feed {
	f := feed{prefix: uniqueName("shop")}
	partitions := map[string]int32{f.prefix + ".message": 1}
	for _, tb := range db.tables {
		partitions[f.topic(tb)] = tb.partitions()
	}
	db.kafka.DeleteAfter(t, slices.Collect(maps.Keys(partitions))...)
	for topic, n := range partitions {
		must(t, db.kafka.CreateTopic(t.Context(), topic, n, nil))
	}
	must(t, db.debezium.CreateConnector(t.Context(), testbed.Connector{Name: f.prefix, Config: writer.With(props{
		"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname": "127.0.0.1", "database.port": db.postgres.Port,
		"database.user": testbed.PostgresUser, "database.dbname": testbed.PostgresUser,
		"topic.prefix": f.prefix, "slot.name": f.prefix, "publication.name": f.prefix,
		"plugin.name": "pgoutput", "skipped.operations": "none", "interval.handling.mode": "string",
	})}))
	return f
}

// run runs a script, and reads the tables again.
func (db *database) run(t *testing.T, script string) {
	db.query(t, string(readFile(t, "testdata", script)))
	db.tables = nil
	for line := range bytes.Lines(db.query(t, string(readFile(t, "testdata", "tables.sql")))) {
		var tb table
		must(t, json.Unmarshal(line, &tb))
		db.tables = append(db.tables, tb)
	}
}

func (db *database) query(t *testing.T, sql string) []byte {
	t.Helper()
	output, err := db.postgres.Run(t.Context(), sql)
	must(t, err)
	return output
}

// awaitFeeds returns once Kafka has every change so far. A worker stores an offset only after all
// records before it, so it is enough to see the offset of a message that was logged later.
func (db *database) awaitFeeds(t *testing.T) {
	const logMessage = "SELECT pg_logical_emit_message(true, 'tick', '') - '0/0'"
	first, err := strconv.ParseInt(string(bytes.TrimSpace(db.query(t, logMessage))), 10, 64)
	must(t, err)
	for _, f := range []feed{db.avro, db.json} {
		eventually(t, func(ctx context.Context) error {
			if err := db.debezium.Failed(ctx, f.prefix); err != nil {
				return err
			}
			db.query(t, logMessage) // One from before the slot was made is never sent.
			var stored struct {
				Offsets []struct {
					Offset struct {
						Streamed int64 `json:"lsn_proc"`
					}
				}
			}
			if err := db.debezium.Do(ctx, http.MethodGet, "/connectors/"+f.prefix+"/offsets", nil, &stored); err != nil {
				return err
			}
			if len(stored.Offsets) == 0 || stored.Offsets[0].Offset.Streamed < first {
				return fmt.Errorf("%s is at %v, short of %d", f.prefix, stored.Offsets, first)
			}
			return nil
		})
	}
}
