//go:build e2e

package javahost

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// jdbcSinkVersion is one of Debezium's sink for databases.
const jdbcSinkVersion = "3.2.0.Final"

func TestPluginsThatOthersWroteRunUnmodified(t *testing.T) {
	testbed.NeedFull(t, "fetches and scans a large plugin")
	jdbc, err := testbed.InstallJavaPlugin(t.Context(), "io.debezium", "debezium-connector-jdbc", jdbcSinkVersion)
	must(t, err)
	// Maven also brings a Jackson of the plugin's own, with which Hibernate cannot load the Jackson modules among Kafka's jars.
	pluginPath := t.TempDir()
	must(t, os.CopyFS(pluginPath, os.DirFS(jdbc)))
	jacksons, _ := filepath.Glob(filepath.Join(pluginPath, "libs", "jackson-*"))
	for _, jar := range jacksons {
		must(t, os.Remove(jar))
	}
	s, postgres := newSite(t, props{"plugin.path": pluginPath, "plugin.discovery": "hybrid_warn"}), startPostgres(t)
	s.start(t)

	const schema = `{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"item","type":"string"}]}`
	records := []string{
		string(testbed.Envelope(schema, []byte(`{"id":1,"item":"kettle"}`))), string(testbed.Envelope(schema, []byte(`{"id":2,"item":"notebook"}`))),
	}
	topic := s.topic(t, records...)
	s.kafka.DeleteAfter(t, "east."+topic, "mm2-offset-syncs.west.internal")
	const bytes = "org.apache.kafka.connect.converters.ByteArrayConverter"
	s.put(t, props{
		"connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector", "topics": topic, "key.converter": bytes, "value.converter": bytes,
		"source.cluster.alias": "east", "source.cluster.bootstrap.servers": s.kafka.Addr,
		"target.cluster.alias": "west", "target.cluster.bootstrap.servers": s.kafka.Addr,
		"replication.factor": "1", "offset-syncs.topic.replication.factor": "1", "sync.topic.acls.enabled": "false",
	}, 1)
	if mirrored := s.consume(t, "east."+topic, atLeast(2)); !slices.Equal(mirrored, records) {
		t.Errorf("MirrorMaker wrote %q", mirrored)
	}

	s.put(t, props{
		"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": "east." + topic,
		"value.converter": "org.apache.kafka.connect.json.JsonConverter",
		"connection.url":  "jdbc:postgresql://127.0.0.1:" + postgres.Port + "/postgres", "connection.username": testbed.PostgresUser, "connection.password": "unasked",
		"insert.mode": "upsert", "primary.key.mode": "record_value", "primary.key.fields": "id", "schema.evolution": "basic", "collection.name.format": "items",
	}, 1)
	eventually(t, func(ctx context.Context) error {
		rows, err := postgres.Run(ctx, "SELECT id, item FROM items ORDER BY id")
		if err == nil && string(rows) != "1|kettle\n2|notebook\n" {
			err = fmt.Errorf("the table has %q", rows)
		}
		return err
	})
}
