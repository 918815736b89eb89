package bigquery

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/grpc/codes"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
)

const unavailable = changedata.DefaultPlaceholder

// document returns a record whose status is its offset.
func document(offset int64, id int, body string) connect.Record {
	record := change(offset, id, 0)
	record.Value = typed(fieldID+`,{"field":"status","type":"int32"},{"field":"body","type":"string"}`,
		fmt.Sprintf(`{"id":%d,"status":%d,"body":%q}`, id, offset, body))
	return record
}

func truncation(offset int64) connect.Record {
	record := recordAt("t", offset, connect.Data{})
	record.Truncation = true
	return record
}

func TestMergeKeepsAnUnchangedColumn(t *testing.T) {
	s := startService(t)
	sink := s.open(withRealTimeView)
	sink.store(document(0, 1, "stored"), document(1, 2, "old"), document(2, 3, "deleted"), document(3, 4, "old"))
	sink.mustWrite(
		document(4, 1, unavailable), document(5, 1, unavailable),
		document(6, 2, "staged"), document(7, 2, unavailable),
		change(8, 3, 0), document(9, 3, "anew"), document(10, 3, unavailable),
		document(11, 4, unavailable), document(12, 4, "later"),
		document(13, 5, unavailable), change(14, 5, 0))
	for _, table := range []string{"d.t_now", "d.t", "d.t_now"} {
		s.expect("SELECT status, body FROM "+table,
			`{"body":"stored","status":5}`, `{"body":"staged","status":7}`, `{"body":"anew","status":10}`, `{"body":"later","status":12}`)
		sink.commit()
	}
}

func TestMergeKeepsAColumnOfEachType(t *testing.T) {
	asBytes := `"` + base64.StdEncoding.EncodeToString([]byte(unavailable)) + `"`
	spelledOut := strings.ReplaceAll(fmt.Sprintf("%d", []byte(unavailable)), " ", ",")
	var fields, full, partial []string
	for i, c := range []struct{ schema, value, placeholder string }{
		{`"type":"string","optional":true`, `null`, `"` + unavailable + `"`},
		{`"type":"bytes"`, `"AP8="`, asBytes},
		{`"type":"string","name":"io.debezium.data.Json"`, `"{}"`, fmt.Sprintf("%q", fmt.Sprintf("{%q:%[1]q}", unavailable))},
		{`"type":"map","keys":{"type":"string"},"values":{"type":"string"}`, `{"a":"b"}`, fmt.Sprintf("{%q:%[1]q}", unavailable)},
		{arrayOf(`"type":"string"`), `["a",null]`, `["` + unavailable + `"]`},
		{arrayOf(`"type":"bytes"`), `["AP8="]`, `[` + asBytes + `]`},
		{arrayOf(`"type":"int32"`), `[1,null,3]`, spelledOut},
		{`"type":"array","items":{` + debeziumTime("int32", "Date") + `}`, `[19782]`, spelledOut},
	} {
		fields = append(fields, fmt.Sprintf(`{"field":"c%d",%s}`, i, c.schema))
		full, partial = append(full, fmt.Sprintf(`"c%d":%s`, i, c.value)), append(partial, fmt.Sprintf(`"c%d":%s`, i, c.placeholder))
	}
	record := func(offset int64, id int, values []string) connect.Record {
		record := change(offset, id, 0)
		record.Value = typed(strings.Join(fields, ","), "{"+strings.Join(values, ",")+"}")
		return record
	}
	s := startService(t)
	sink := s.open(byMerge.with(props{"arrayNullHandlingMode": "WRAP"}))
	sink.store(record(0, 1, full))
	want, err := s.texts(t.Context(), "SELECT * EXCEPT (k) FROM d.t")
	if err != nil {
		t.Fatal(err)
	}
	sink.store(record(1, 1, partial), record(2, 2, full), record(3, 2, partial))
	s.expect("SELECT * EXCEPT (k) FROM d.t", want[0], want[0])
}

func TestMergeStopsAtAColumnWithoutAnEarlierValue(t *testing.T) {
	for name, before := range map[string]connect.Record{"no row": document(1, 2, "other"), "a delete": change(1, 1, 0), "a truncation": truncation(1)} {
		t.Run(name, func(t *testing.T) {
			s := startService(t)
			config := byMerge.with(props{"allBQFieldsNullable": "true"})
			sink := s.open(config)
			first := document(0, 1, "gone")
			if name == "no row" {
				first = document(0, 2, "other")
			}
			sink.store(first)
			token := sink.stage(before, document(2, 1, unavailable))
			err := sink.publish(token)
			if expectFatal(t, err, `offset 2: column "body"`); !errors.Is(err, changedata.ErrUnavailable) {
				t.Errorf("got %v", err)
			}
			s.expect("SELECT status FROM d.t", `{"status":0}`)
			s.open(config.with(props{"mergeUnavailableAsNull": "true"})).mustPublish(token)
			s.expect("SELECT status, body FROM d.t WHERE id = 1", `{"body":null,"status":2}`)
		})
	}
}

func TestPlaceholderIsRefusedWhereNoValueCanBeKept(t *testing.T) {
	rekeyed, nested := document(1, 2, unavailable), change(1, 1, 0)
	rekeyed.Headers = []connect.Header{{Key: "__debezium.oldkey", Value: schemaless(`{"id":1}`)}}
	nested.Value = typed(`{"field":"after","type":"struct","fields":[{"field":"body","type":"string"}]}`, `{"after":{"body":"`+unavailable+`"}}`)
	for name, c := range map[string]struct {
		mode   props
		record connect.Record
	}{
		"CDC":             {byCDC, document(1, 1, unavailable)},
		"latest view":     {props{"kafkaKeyFieldName": "k", "kafkaDataFieldName": "kafka", "latestViewSuffix": "_latest"}, document(1, 1, unavailable)},
		"a changed key":   {byMerge, rekeyed},
		"within a struct": {byMerge.with(evolving), nested},
	} {
		t.Run(name, func(t *testing.T) {
			s := startService(t)
			s.open(c.mode).storeAllBut(1, changedata.ErrUnavailable.Error(), document(0, 1, "text"), c.record)
			s.expect("SELECT body FROM d.t", `{"body":"text"}`)
		})
	}

	s := startService(t)
	s.open(byCDC.with(props{"unavailable.value.placeholder": ""})).store(document(0, 1, unavailable))
	s.expect("SELECT body FROM d.t", `{"body":"`+unavailable+`"}`)
}

func TestTruncation(t *testing.T) {
	for name, mode := range map[string]props{
		"MERGE": byMerge, "CDC": byCDC, "delete alone": byMerge.with(props{"upsertEnabled": "false"}), "CDC without deletes": byCDC.with(props{"deleteEnabled": "false"}),
	} {
		t.Run(name, func(t *testing.T) {
			s := startService(t)
			sink := s.open(mode)
			sink.store(truncation(0)) // There is no table yet.
			sink.store(change(1, 1, 1), change(2, 2, 1))
			sink.store(change(3, 3, 1), truncation(4), change(5, 4, 1), truncation(6), change(7, 2, 2), change(8, 5, 2))
			s.expectStatuses("d.t", [2]int{2, 2}, [2]int{5, 2})
			sink.store(truncation(9))
			s.expectStatuses("d.t")
		})
	}
}

func TestCDCTruncationOutlastsReplaysAndLateWrites(t *testing.T) {
	s := startService(t)
	sink, zombie := s.open(byCDC), s.open(byCDC)
	sink.store(change(0, 1, 1), change(1, 2, 1), truncation(2), change(3, 2, 2), change(4, 3, 2))
	zombie.store(change(0, 1, 1), change(1, 2, 1))
	s.expectStatuses("d.t", [2]int{2, 2}, [2]int{3, 2})
	zombie.store(truncation(2))
	s.expectStatuses("d.t", [2]int{2, 2}, [2]int{3, 2})
}

func TestCDCTruncationWaitsForEarlierRecords(t *testing.T) {
	s := startService(t)
	sink := s.open(byCDC)
	s.inject(1, bqstandin.Append, bqstandin.Before, bqstandin.Refuse(&bqstandin.Error{Code: codes.Unavailable}))
	records := []connect.Record{change(0, 1, 1), truncation(1)}
	if failures, _ := errors.AsType[connect.RecordErrors](sink.write(records...)); len(failures) != 2 || !isWaitedOut(failures) {
		t.Fatalf("got %v, want both records to be written again", failures)
	}
	sink.store(records...)
	s.expectStatuses("d.t")
}

func TestCDCTruncationDeletesKeysOfEveryType(t *testing.T) {
	fields := `{"field":"a","type":"boolean"},{"field":"b","type":"bytes"},{"field":"c",` + decimalOf(0, 20) + `},{"field":"d",` + debeziumTime("int32", "Date") +
		`},{"field":"e",` + debeziumTime("int64", "MicroTimestamp") + `},{"field":"f","type":"int64"}`
	record := change(0, 1, 1)
	record.Key = typed(fields, `{"a":true,"b":"AP8=","c":`+neighbours[1]+`,"d":-1,"e":1709200800123456,"f":9007199254740993}`)
	s := startService(t)
	sink := s.open(byCDC)
	sink.store(record)
	s.expectStatuses("d.t", [2]int{1, 1})
	sink.store(truncation(1))
	s.expectStatuses("d.t")
}

func TestCDCTruncationDeletesInferredKeys(t *testing.T) {
	for _, key := range []string{`{"id":1}`, `{"a":true,"b":1.5}`, `{"user.name":"a"}`} {
		t.Run(key, func(t *testing.T) {
			record := recordAt("t", 0, schemaless(`{"n":1}`))
			record.Key = schemaless(key)
			s := startService(t)
			sink := s.open(byCDC.with(props{"sanitizeFieldNames": "true"}))
			sink.store(record)
			s.expect("SELECT COUNT(*) AS n FROM d.t", `{"n":1}`)
			sink.store(truncation(1))
			s.expectNumbers()
		})
	}
}

func TestMergedTruncationIsNotRepeated(t *testing.T) {
	s := startService(t)
	sink := s.open(withRealTimeView)
	sink.store(change(0, 1, 1))
	token := sink.stage(change(1, 2, 1), truncation(2), change(3, 3, 1))
	s.expectStatuses("d.t_now", [2]int{3, 1})
	sink.mustPublish(token)
	sink.store(change(4, 4, 1))
	zombie := s.open(withRealTimeView)
	zombie.mustPublish(token)
	zombie.mustWrite(change(1, 2, 1), truncation(2))
	for _, table := range []string{"d.t", "d.t_now"} {
		s.expectStatuses(table, [2]int{3, 1}, [2]int{4, 1})
	}
}

func TestSharedTablesAreNotTruncated(t *testing.T) {
	forEachKeyedMode(t, func(t *testing.T, s *service, mode props) {
		for shared, truncates := range map[string]bool{"true": false, "false": true} {
			c := new(connector)
			connect.Configure(c, leastConfig.with(mode).with(props{"allowSharedTables": shared}), connect.FileAccess{})
			if strategy, _ := c.Strategy(connect.ExactlyOnce); strategy.Truncates != truncates || !slices.Contains(Plugins()[0].(connect.SinkPlugin).Strategies, strategy) {
				t.Errorf("allowSharedTables=%s gives %+v", shared, strategy)
			}
		}
		expectFatal(t, s.open(mode.with(props{"allowSharedTables": "true"})).write(truncation(0)), "cannot be truncated")

		s.open(mode).store(change(0, 1, 1))
		other := truncation(0)
		other.Origin.TopicPartition = &connect.TopicPartition{Topic: "other"}
		expectFatal(t, s.open(mode).write(other), "holds the keys of another topic")
		s.expectStatuses("d.t", [2]int{1, 1})
	})
}

func TestColumnIsDroppedAndAnotherAdded(t *testing.T) {
	forEachKeyedMode(t, func(_ *testing.T, s *service, mode props) {
		sink := s.open(mode.with(evolving))
		dropped, added := change(1, 2, 0), change(2, 3, 0)
		dropped.Value, added.Value = typed(fieldID, `{"id":2}`), typed(fieldID+","+fieldN, `{"id":3,"n":7}`)
		for _, record := range []connect.Record{change(0, 1, 1), dropped, added} {
			sink.store(record)
		}
		s.expect("SELECT id, status, n FROM d.t", `{"id":1,"n":null,"status":1}`, `{"id":2,"n":null,"status":null}`, `{"id":3,"n":7,"status":null}`)
	})
}

// An earlier release staged this, in a table that has no columns for change data.
func TestStageOfAnEarlierReleaseIsMerged(t *testing.T) {
	const text = `{"v":1,"parts":[{"merge":{"batch":"OLD","project":"p","jobProject":"p","key":"k","upsert":true,"suffix":"tmp",` +
		`"tables":[{"d":"d","t":"t","l":"US","v":"0123456789","n":1}]}}]}`
	s := startService(t)
	s.createWithKey(&bq.FieldSchema{Name: "id", Type: "FLOAT"})
	columns := s.metadata("t").Schema
	for name, typ := range map[string]bq.FieldType{
		"batch": "STRING", "topic": "STRING", "partition": "INTEGER", "offset": "INTEGER", "time": "TIMESTAMP", "tombstone": "BOOLEAN", "deadline": "TIMESTAMP",
	} {
		columns = append(columns, &bq.FieldSchema{Name: "_lockstep_" + name, Type: typ})
	}
	s.create("t_tmp_0123456789", &bq.TableMetadata{Schema: columns})
	s.open(props{"useStorageWriteApi": "true"}).store(recordAt("t_tmp_0123456789", 0, schemaless(`{"id":1,"status":1,"k":{"id":1},`+
		`"_lockstep_batch":"OLD","_lockstep_topic":"t","_lockstep_partition":0,"_lockstep_offset":0,"_lockstep_time":0,"_lockstep_tombstone":false}`)))
	sink := s.open(byMerge)
	sink.mustPublish(text)
	s.expectStatuses("d.t", [2]int{1, 1})
	sink.store(keyedBy(1, decimalOf(20, 0), unscaled("1"), 2))
	s.expectStatuses("d.t", [2]int{1, 2})
}
