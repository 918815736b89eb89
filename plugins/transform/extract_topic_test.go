package transform

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

const (
	confluents = "confluent.connect.transforms."
	aivens     = "aiven.kafka.connect.transforms."
)

func TestExtractTopic(t *testing.T) {
	const (
		schema = `{"type":"struct","optional":true,"fields":[{"field":"n","type":"int32"},{"field":"blank","type":"string"},` +
			`{"field":"a.b","type":"string"},{"field":"a","type":"struct","fields":[{"field":"b","type":"string"}]}]}`
		value = `{"n":7,"blank":" ","a.b":"flat","a":{"b":"nested"}}`
		skip  = "skip.missing.or.null"
	)
	for _, c := range []struct {
		class                string
		config               props
		want, wantsTombstone string
	}{
		{confluents, props{"field": "a.b"}, value + " topic=flat", "error: " + skip},
		{confluents, props{"field": "a.b", "field.format": "JSON_PATH", skip: "true"}, value + " topic=nested", "null"},
		{confluents, props{"field": `$["a"]['b']`}, value + " topic=nested", "error: " + skip},
		{confluents, props{"field": "$.absent"}, "error: the field absent of the value is missing", "error: " + skip},
		{confluents, props{"field": "a", skip: "true"}, "error: of type STRUCT", "null"},
		{aivens, props{"field.name": "n", skip: "true"}, value + " topic=7", "error: RecordIsTombstone"},
		{aivens, props{"field.name": "blank", skip: "true"}, value, "error: RecordIsTombstone"},
	} {
		extract := configured(t, c.class+"ExtractTopic$Value", c.config)
		expect(t, c.config, outcome(t, extract, recordOf(t, schema, value)), c.want)
		expect(t, c.config, outcome(t, extract, recordOf(t, "", value)), strings.Replace(c.want, "STRUCT", "MAP", 1))
		expect(t, c.config, outcome(t, extract, recordOf(t, schema, "")), c.wantsTombstone)
	}

	record := recordOf(t, "", "1")
	record.Key = plain(connect.StringValue("eu"))
	expect(t, "the whole key", outcome(t, configured(t, aivens+"ExtractTopic$Key", nil), record), `1 key="eu" topic=eu`)
	for _, path := range []string{"$", "$..a", "$.a[0]", "$.*"} {
		if _, err := configure(confluents+"ExtractTopic$Value", props{"field": path, "field.format": "JSON_PATH"}); err == nil {
			t.Errorf("%s passes for a path of names", path)
		}
	}
}

func TestExtractTopicKeepsAHeadersSpelling(t *testing.T) {
	decoder := &connect.Decoder{Converter: configuredAs[connect.Converter](t, "SimpleHeaderConverter", nil), Role: connect.RoleHeader}
	extract := configured(t, confluents+"ExtractTopic$Header", props{"field": "to"})
	for _, topic := range []string{"eu", "007", "1.50", "2024-02-29"} {
		record := withHeader(recordOf(t, "", "1"), "to", connect.StringValue("earlier"))
		record.Headers = append(record.Headers, connect.Header{Key: "to", Value: decoder.Defer([]byte(topic))})
		// An earlier transform may have read it.
		if _, _, err := record.Headers[1].Value.Decode(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := extract.Apply(t.Context(), record); record.Topic != topic {
			t.Errorf("the header %s makes the topic %s: %v", topic, record.Topic, err)
		}
	}
	expect(t, "no header", outcome(t, extract, recordOf(t, "", "1")), "error: the header to is missing")
}

func TestTombstoneHandler(t *testing.T) {
	for _, c := range []struct {
		class, behavior, want string
		warnings              int
	}{
		{confluents, "", "dropped", 2}, {confluents, "ignore", "dropped", 0}, {confluents, "fail", "error: is a tombstone", 0},
		{aivens, "drop_warn", "dropped", 2}, {aivens, "DROP_SILENT", "dropped", 0}, {aivens, "fail", "error: is a tombstone", 0},
	} {
		config := props{}
		if c.behavior != "" {
			config["behavior"] = c.behavior
		}
		handler := configured(t, c.class+"TombstoneHandler", config)
		var log bytes.Buffer
		handler.(connect.Logging).SetLogger(slog.New(slog.NewTextHandler(&log, nil)))
		for range 20 {
			expect(t, c, outcome(t, handler, recordOf(t, "", "")), c.want)
			expect(t, c, outcome(t, handler, recordOf(t, "", "{}")), "{}")
		}
		if got := strings.Count(log.String(), "level=WARN"); got != c.warnings {
			t.Errorf("%v logs %d warnings", c, got)
		}
	}
}
