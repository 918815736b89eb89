//go:build e2e

package opensearch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestValues(t *testing.T) {
	t.Parallel()
	testbed.Together(t, map[string]func(*testing.T){
		"new index":                 newIndex(nil),
		"new index, schema ignored": newIndex(props{"schema.ignore": "true"}),
		"new index, upserts":        newIndex(props{"index.write.method": "upsert"}),
		"template":                  templatesMapping,
		"an earlier worker's index": earlierMapping,
		"change data":               changeData,
		"kept digits":               keptDigits,
	})
}

// column is a field of a record with a schema, as JsonConverter writes it.
type column struct{ name, schema, value string }

func logicalColumn(name, physical, logical, value string) column {
	return column{name, fmt.Sprintf(`"type":%q,"name":%q`, physical, logical), value}
}

func timeColumn(name, logical, value string) column {
	physical := map[string]string{"Date": "int32", "ZonedTimestamp": "string"}[logical]
	return logicalColumn(name, cmp.Or(physical, "int64"), "io.debezium.time."+logical, value)
}

func decimalColumn(name string, scale int, value string) column {
	return column{name, fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}`, scale), value}
}

var (
	// These are 99999999999999.9999, 1234567890123456789 and 3.14159.
	priceColumn = decimalColumn("price", 4, `"DeC2s6dj//8="`)
	bigColumn   = decimalColumn("big", 0, `"ESIQ9H3pgRU="`)
	freeColumn  = column{"free", `"type":"struct","name":"io.debezium.data.VariableScaleDecimal",` +
		`"fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`, `{"scale":5,"value":"BMsv"}`}
	tierColumn = column{"tier", `"type":"int32","default":7`, "null"}
)

func structOf(columns []column) (schema, payload string) {
	var fields, members []string
	for _, c := range columns {
		fields = append(fields, fmt.Sprintf(`{"field":%q,"optional":true,%s}`, c.name, c.schema))
		members = append(members, fmt.Sprintf(`%q:%s`, c.name, c.value))
	}
	return `"type":"struct","fields":[` + strings.Join(fields, ",") + `]`, "{" + strings.Join(members, ",") + "}"
}

func row(key string, columns ...column) *kgo.Record {
	schema, payload := structOf(columns)
	return keyed(key, string(testbed.Envelope("{"+schema+"}", []byte(payload))))
}

var withSchemas = props{"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "true"}

// expectHits runs a query, and compares the IDs that it finds.
func (p *pipeline) expectHits(t *testing.T, query string, want ...string) {
	t.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				ID string `json:"_id"`
			}
		}
	}
	p.change(t, http.MethodPost, p.topic+"/_refresh", "")
	must(t, p.search.Do(t.Context(), http.MethodPost, "/"+p.topic+"/_search", json.RawMessage(`{"query":`+query+`}`), &reply))
	var got []string
	for _, hit := range reply.Hits.Hits {
		got = append(got, hit.ID)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s finds %q, want %q", query, got, want)
	}
}

// expectAt wants a date field to be read as an instant, to the precision of its type.
func (p *pipeline) expectAt(t *testing.T, field, instant string, want ...string) {
	t.Helper()
	p.expectHits(t, fmt.Sprintf(`{"range":{%q:{"gte":%q,"lte":%[2]q,"format":"uuuu-MM-dd'T'HH:mm:ss.SSSSSSX"}}}`, field, instant), want...)
}

func (p *pipeline) expectSource(t *testing.T, id string, members ...string) {
	t.Helper()
	sources, err := p.search.Sources(t.Context(), p.topic)
	must(t, err)
	for _, member := range members {
		if source := sources[id]; !strings.Contains(source, member+",") && !strings.Contains(source, member+"}") {
			t.Errorf("document %s lacks %s: %s", id, member, source)
		}
	}
}

func (p *pipeline) writeWorkerConfig(t *testing.T) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "worker.properties")
	must(t, os.WriteFile(path, []byte(p.workerConfig.Lines()), 0o600))
	return path
}

func (p *pipeline) expectAudit(t *testing.T, verdict string) {
	t.Helper()
	config := p.writeWorkerConfig(t)
	binary, err := bed.LockstepBinary(t.Context())
	must(t, err)
	output, err := exec.CommandContext(t.Context(), binary, "audit", "--json", "--config", config, p.connector.Name).Output()
	var report struct{ Verdict string }
	if json.Unmarshal(output, &report) != nil || report.Verdict != verdict {
		t.Errorf("the audit has not %s: %v\n%s", verdict, err, output)
	}
}

func newIndex(config props) func(*testing.T) {
	return func(t *testing.T) {
		p := newPipeline(t, 1, withSchemas.With(config))
		times := func(key, day, clock, stamp, zoned string) *kgo.Record {
			return row(key, timeColumn("day", "Date", day), timeColumn("clock", "MicroTime", clock),
				timeColumn("stamp", "MicroTimestamp", stamp), timeColumn("zoned", "ZonedTimestamp", zoned))
		}
		floats := column{"floats", `"type":"array","items":{"type":"double","optional":true}`, `[1.5,null,"NaN"]`}
		// The columns come one after another, as after ALTER TABLE.
		p.produce(t, row("numbers", priceColumn, bigColumn, freeColumn, tierColumn),
			times("endless", "2146033979", "86400000000", "9223372036854775807", `"-infinity"`),
			times("now", "19782", "47045500000", "1709200800123456", `"2024-02-29T12:00:00.123456+02:00"`),
			times("next", "19783", "47046000000", "1709200800123457", `"2024-03-01T00:00:00Z"`),
			times("ancient", "-735160", "0", "-1", `"-0043-03-15T12:00:00.000000Z"`),
			times("far", "3789548", "1", "327416950923000004", `"2300-01-01T00:00:00Z"`))
		quote := ""
		if config["index.write.method"] == "upsert" {
			p.produce(t, row("numbers", timeColumn("day", "Date", "0")))
			quote = `"`
		}
		if config["schema.ignore"] == "" {
			p.produce(t, row("floats", floats))
		}
		p.deploy(t, p.worker, nil)
		p.await(t, p.worker, p.committed)

		p.expectSource(t, "numbers", `"price":`+quote+`99999999999999.9999`+quote, `"big":`+quote+`1234567890123456789`+quote, `"free":3.14159`, `"tier":null`)
		p.expectHits(t, `{"range":{"free":{"gt":3.1,"lt":3.2}}}`, "numbers")
		p.expectHits(t, `{"term":{"big.keyword":"1234567890123456789"}}`, "numbers")
		p.expectHits(t, `{"term":{"tier":7}}`)

		p.expectSource(t, "now", `"day":"2024-02-29"`, `"clock":"13:04:05.5"`, `"stamp":"2024-02-29T10:00:00.123456Z"`)
		p.expectSource(t, "endless", `"day":"infinity"`, `"clock":"24:00:00"`, `"stamp":"infinity"`, `"zoned":"-infinity"`)
		p.expectHits(t, `{"term":{"_ignored":"day"}}`, "endless")
		p.expectHits(t, `{"range":{"day":{"gte":"2024-02-29","lt":"2024-03-01"}}}`, "now")
		p.expectHits(t, `{"range":{"clock":{"gt":"13:04:05"}}}`, "endless", "next", "now")
		p.expectAt(t, "stamp.nanos", "2024-02-29T10:00:00.123456Z", "now")
		p.expectAt(t, "zoned", "2024-02-29T10:00:00.123000Z", "now")
		p.expectAt(t, "day", "-0043-03-15T00:00:00.000000Z", "ancient")
		p.expectAt(t, "zoned", "-0043-03-15T12:00:00.000000Z", "ancient")
		p.expectHits(t, `{"range":{"stamp":{"gte":"1969-12-31","lte":"1970-01-01T00:00:00.000Z"}}}`, "ancient")
		p.expectAt(t, "day", "+12345-06-07T00:00:00.000000Z", "far")
		p.expectAt(t, "stamp", "+12345-06-07T01:02:03.000000Z", "far")
		p.expectAt(t, "zoned", "2300-01-01T00:00:00.000000Z", "far")
		if config["schema.ignore"] == "" {
			p.expectSource(t, "floats", `"floats":[1.5,null,"NaN"]`)
		}
		p.expectAudit(t, "passed")
	}
}

// Each format is given an instant that it holds, and OpenSearch has to read that one back.
func templatesMapping(t *testing.T) {
	p := newPipeline(t, 1, withSchemas)
	type sample struct {
		micros  int64
		instant string
	}
	var (
		day     = sample{1704153600000000, "2024-01-02T00:00:00.000000Z"}
		minute  = sample{1709200860000000, "2024-02-29T10:01:00.000000Z"}
		milli   = sample{1709200862123000, "2024-02-29T10:01:02.123000Z"}
		micro   = sample{1709200862123456, "2024-02-29T10:01:02.123456Z"}
		early   = sample{2024000, "1970-01-01T00:00:02.024000Z"}
		clock   = sample{60000000, "1970-01-01T00:01:00.000000Z"}
		ancient = sample{-63517780800000000, "-0043-03-15T12:00:00.000000Z"}
	)
	formats := map[string]sample{
		"strict_date_optional_time||epoch_millis": ancient, "date_optional_time": early, "strict_date_optional_time_nanos": micro,
		"epoch_millis": micro, "epoch_second": micro, "epoch_micros": micro, "epoch_second||epoch_millis": early,
		"strict_date": day, "year_month_day": day, "basic_date": day, "yyyy-dd-MM||strict_date_optional_time": day,
		"date_time": micro, "strict_date_time": milli, "date_time_no_millis": minute, "basic_date_time": milli, "basic_date_time_no_millis": minute,
		"date_hour_minute": minute, "date_hour_minute_second": minute, "date_hour_minute_second_millis": milli, "date_hour_minute_second_fraction": micro,
		"hour_minute": clock, "hour_minute_second": clock, "hour_minute_second_millis": early, "hour_minute_second_fraction": early,
		"yyyy-MM-dd HH:mm:ss||yyyy/MM/dd HH:mm:ss.SSSSSSZ": micro, "dd.MM.uuuu'T'HH:mm:ssXXX": minute,
	}
	properties, instants := map[string]props{"whole": {"type": "date", "format": "strict_date"}, "f": {"type": "double"}}, props{}
	var columns []column
	for format, s := range formats {
		name := fmt.Sprint("f", len(columns), "_", strings.ReplaceAll(format, ".", ""))
		properties[name], instants[name] = props{"type": "date", "format": format}, s.instant
		if s == micro {
			properties[name]["type"] = "date_nanos"
		}
		columns = append(columns, timeColumn(name, "MicroTimestamp", fmt.Sprint(s.micros)))
	}
	template := map[string]any{"index_patterns": []string{p.topic}, "template": map[string]any{"mappings": map[string]any{"properties": properties}}}
	must(t, p.search.Do(t.Context(), http.MethodPut, "/_index_template/"+p.topic, template, nil))
	testbed.CleanUp(t, func(ctx context.Context) error {
		return p.search.Do(ctx, http.MethodDelete, "/_index_template/"+p.topic, nil, nil)
	})

	p.produce(t, row("a", columns...))
	p.deploy(t, p.worker, nil)
	p.await(t, p.worker, p.committed)
	for name, instant := range instants {
		p.expectAt(t, name, instant, "a")
	}
	p.expectAudit(t, "passed")

	p.produce(t, row("b", timeColumn("whole", "Date", "2146033979")))
	p.expectFailure(t, "whole", "behavior.on.infinite.dates=clamp")
	p.deploy(t, p.worker, props{"behavior.on.infinite.dates": "clamp"})
	eventually(t, p.committed)
	p.expectHits(t, `{"range":{"whole":{"gt":"now"}}}`, "b")

	p.produce(t, row("c", column{"f", `"type":"double"`, `"NaN"`}))
	p.expectFailure(t, "[f]", "ignore_malformed")
}

// The index is as an earlier release leaves it: Debezium's types are mapped by their physical form, and decimals as doubles.
func earlierMapping(t *testing.T) {
	p := newPipeline(t, 1, withSchemas)
	p.change(t, http.MethodPut, p.topic, `{"mappings":{"properties":{"big":{"type":"double"},"day":{"type":"integer"},"stamp":{"type":"long"},"zoned":{"type":"text"},
		"millis":{"type":"date","format":"epoch_millis||strict_date_optional_time"},"free":{"properties":{"scale":{"type":"integer"},"value":{"type":"binary"}}}}}}`)
	p.produce(t, row("a", bigColumn, timeColumn("day", "Date", "19782"), timeColumn("stamp", "MicroTimestamp", "1709200800123456"),
		timeColumn("zoned", "ZonedTimestamp", `"infinity"`), logicalColumn("millis", "int64", "org.apache.kafka.connect.data.Timestamp", "2024"),
		freeColumn, timeColumn("added", "Date", "19782")))
	p.deploy(t, p.worker, nil)
	document := `{"big":1234567890123456789,"day":19782,"stamp":1709200800123456,"zoned":"infinity","millis":2024,"free":{"scale":5,"value":"BMsv"},"added":"2024-02-29"}`
	p.expectDocuments(t, p.topic, map[string]string{"a": document})
	p.expectAt(t, "millis", "1970-01-01T00:00:02.024000Z", "a")
	p.expectAudit(t, "passed")

	p.change(t, http.MethodPut, p.topic+"/_doc/a?version=0&version_type=external_gte", strings.Replace(document, "1234567890123456789", "1.2345678901234568E18", 1))
	p.expectAudit(t, "failed")
}

// event returns a change as Debezium sends it, for a table whose key is an order and a line.
func event(op string, line int, body string, headers ...kgo.RecordHeader) *kgo.Record {
	schema, image := structOf([]column{{"body", `"type":"string"`, `"` + body + `"`}, {"op", `"type":"string"`, `"` + op + `"`}})
	before, after := "null", image
	switch op {
	case "d":
		before, after = image, "null"
	case "t":
		after = "null"
	}
	envelope, payload := structOf([]column{{"before", schema, before}, {"after", schema, after}, {"op", `"type":"string"`, `"` + op + `"`}})
	record := keyed(lineKey(line), string(testbed.Envelope(`{"name":"shop.Envelope",`+envelope+"}", []byte(payload))), headers...)
	if op == "t" {
		record.Key = nil
	}
	return record
}

func lineKey(line int) string { return fmt.Sprintf(`{"order":7,"line":%d}`, line) }

func changeData(t *testing.T) {
	p := newPipeline(t, 1, withSchemas.With(props{
		"key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": "false",
		"transforms": "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
		"behavior.on.null.values": "delete", "behavior.on.truncate": "apply", "batch.size": "3",
	}))
	const unchanged = "__debezium_unavailable_value"
	p.produce(t, event("c", 1, "gone"), event("c", 2, "gone"), event("c", 9, "gone"), event("u", 1, unchanged), event("t", 0, ""),
		event("c", 2, "two"), event("c", 3, "three"), event("u", 3, unchanged), event("u", 2, unchanged), event("u", 3, unchanged),
		event("d", 3, "", kgo.RecordHeader{Key: "__debezium.newkey", Value: []byte(lineKey(4))}),
		keyed(lineKey(3), "", kgo.RecordHeader{Key: "__debezium.newkey", Value: []byte(lineKey(4))}),
		event("c", 4, unchanged, kgo.RecordHeader{Key: "__debezium.oldkey", Value: []byte(lineKey(3))}))
	p.deploy(t, p.worker, nil)
	want := map[string]string{`{"line":2,"order":7}`: `{"body":"two","op":"u"}`, `{"line":4,"order":7}`: `{"body":"three","op":"c"}`}
	p.expectDocuments(t, p.topic, want)
	p.expectAudit(t, "passed")

	p.replay(t)
	p.expectDocuments(t, p.topic, want)

	p.produce(t, event("u", 5, unchanged))
	p.expectFailure(t, `field "body"`, "REPLICA IDENTITY FULL")
}

// The value that an update left alone is read back from the index behind the alias, and must not be rounded on the way.
func keptDigits(t *testing.T) {
	p := newPipeline(t, 1, nil)
	index := p.topic + "-1"
	p.change(t, http.MethodPut, index, `{"mappings":{"dynamic":false},"aliases":{"`+p.topic+`":{}}}`)
	p.produce(t, keyed("a", `{"prices":[99999999999999.9999],"n":1}`))
	p.deploy(t, p.worker, nil)
	p.await(t, p.worker, p.committed)
	p.produce(t, keyed("a", `{"prices":["__debezium_unavailable_value"],"n":2}`))
	p.expectDocuments(t, index, map[string]string{"a": `{"prices":[99999999999999.9999],"n":2}`})
}
