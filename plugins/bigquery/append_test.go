package bigquery

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/grpc/codes"

	"github.com/lockstep/lockstep/connect"
	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
)

func TestValuesArriveAsSent(t *testing.T) {
	const fields = `{"field":"big","type":"int64"},{"field":"raw","type":"bytes"},
		{"field":"micros","type":"int64","name":"io.debezium.time.MicroTimestamp"},
		{"field":"date","type":"int32","name":"io.debezium.time.Date"},
		{"field":"time","type":"int64","name":"io.debezium.time.MicroTime"},
		{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
		{"field":"prix-été","type":"float"},
		{"field":"sizes","type":"map","keys":{"type":"string"},"values":{"type":"array","items":{"type":"int8"}}}`
	forEachAppendMode(t, func(t *testing.T, mode props) {
		s := startService(t)
		s.open(mode.with(props{"decimalHandlingMode": "numeric"})).store(recordAt("t", 0, typed(fields,
			`{"big":9007199254740993,"raw":"AP8=","micros":-6795364578871000,"date":-171596,"time":1,"price":"z8c=","prix-été":0.1,"sizes":{"a":[1,2]}}`)))
		s.expect("SELECT * FROM d.t", `{"big":9007199254740993,"date":"1500-03-10","micros":"1754-08-30T22:43:41.129Z","price":"-2469/20",`+
			`"prix-été":0.1,"raw":"AP8=","sizes":[{"key":"a","value":[1,2]}],"time":"00:00:00.000001000"}`)
	})
}

func TestSchemalessJSON(t *testing.T) {
	forEachAppendMode(t, func(t *testing.T, mode props) {
		s := startService(t)
		sink := s.open(mode)
		record := recordAt("t", 0, schemaless(`{"n":"7","at":"2024-02-03 04:05:06","who":{"NAME":"x"}}`))
		s.create("t", &bq.TableMetadata{Schema: bq.Schema{
			{Name: "n", Type: "INTEGER"}, {Name: "at", Type: "TIMESTAMP"}, {Name: "who", Type: "RECORD", Schema: bq.Schema{{Name: "name", Type: "STRING"}}},
		}})
		sink.storeAllBut(1, `column "who.age"`, record, recordAt("t", 1, schemaless(`{"who":{"age":1}}`)), recordAt("t", 2, connect.Data{}))
		s.expect("SELECT * FROM d.t", `{"at":"2024-02-03T04:05:06Z","n":7,"who":{"name":"x"}}`)
	})
}

func TestTopicsShareATable(t *testing.T) {
	forEachAppendMode(t, func(t *testing.T, mode props) {
		s := startService(t)
		s.open(mode.with(props{"topic2TableMap": "a:t, b:t"})).
			store(recordAt("a", 1, typed(fieldN, `{"n":1}`)), recordAt("b", 1, typed(fieldN, `{"n":2}`)))
		s.expectNumbers(1, 2)
	})
}

func TestInsertIDsDifferAndFit(t *testing.T) {
	seen := make(map[string]bool)
	for _, topic := range []string{"a", "b", strings.Repeat("x", 97), strings.Repeat("x", 248) + "a", strings.Repeat("x", 248) + "b"} {
		id := string(appendInsertID(nil, connect.Origin{TopicPartition: &connect.TopicPartition{Topic: topic, Partition: 1<<31 - 1}, Offset: 1<<63 - 1}))
		if seen[id] || len(id) > maxInsertIDLength {
			t.Errorf("%s is repeated or too long", id)
		}
		seen[id] = true
	}
}

func TestKafkaDataAndKeyColumns(t *testing.T) {
	for preserve, topic := range map[string]string{"false": "t", "true": "x.t"} {
		s := startService(t)
		record := numbered(5)[0]
		record.Origin.Topic, record.Key = "x.t", typed(`{"field":"id","type":"string"}`, `{"id":"k"}`)
		s.open(props{"kafkaKeyFieldName": "k", "kafkaDataFieldName": "kafka", "trackPutAttempts": "true", "preserveKafkaTopicPartitionOffset": preserve}).
			store(record)
		s.expect("SELECT k.id, kafka.topic, kafka.`offset`, LENGTH(kafka.putAttemptId) AS ulid, kafka.insertTime IS NULL AS untimed FROM d.t",
			`{"id":"k","offset":5,"topic":"`+topic+`","ulid":26,"untimed":false}`)
		if c := s.metadata("t").Schema; len(c) != 3 || c[1].Name != "kafka" || c[2].Name != "k" || c[1].Required || c[2].Required {
			t.Errorf("the columns are not the value's, then NULLABLE Kafka data and key: %v", c)
		}
	}
}

func TestRequiredColumnThatRecordsLack(t *testing.T) {
	forEachAppendMode(t, func(t *testing.T, mode props) {
		s := startService(t)
		s.create("t", &bq.TableMetadata{Schema: bq.Schema{{Name: "n", Type: "INTEGER"}, {Name: "owner", Type: "STRING", Required: true}}})
		s.open(mode).storeAllBut(0, `column "owner"`, numbered(0)...)
		expectStop(t, s.open(mode.with(props{"errors.deadletterqueue.topic.name": ""})).write(numbered(0)...), 0, `column "owner"`)
		s.expectNumbers()
	})
}

func TestRowThatOnlyTheServiceRefuses(t *testing.T) {
	at := func(n int64, when time.Time) connect.Record {
		return recordAt("t", n, typed(fieldN+`,{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"}`,
			fmt.Sprintf(`{"n":%d,"at":%d}`, n, when.UnixMilli())))
	}
	forEachAppendMode(t, func(t *testing.T, mode props) {
		s := startService(t)
		mode = mode.with(props{"bigQueryPartitionDecorator": "false", "timestampPartitionFieldName": "at"})
		records := []connect.Record{at(0, time.Now()), at(1, time.Now().AddDate(-11, 0, 0)), at(2, time.Now())}
		strict := s.open(mode.with(props{"errors.deadletterqueue.topic.name": ""}))
		expectStop(t, strict.write(records[:2]...), 1, "BigQuery refused the row")
		strict.commit()
		s.expectNumbers(0)
		s.open(mode).storeAllBut(0, "BigQuery refused the row", records[1:]...)
		s.expectNumbers(0, 2)
	})
}

func TestLargeRows(t *testing.T) {
	sized := func(n int64, megabytes int) connect.Record {
		return recordAt("t", n, typed(fieldN+`,{"field":"s","type":"string"}`, fmt.Sprintf(`{"n":%d,"s":"%s"}`, n, strings.Repeat("x", megabytes<<20))))
	}
	records := []connect.Record{sized(0, 6), sized(1, 6), sized(2, 21), sized(3, 0)}
	forEachAppendMode(t, func(t *testing.T, mode props) {
		s := startService(t)
		s.open(mode).storeAllBut(2, "too large", records...)
		s.expectNumbers(0, 1, 3)
	})
}

func writeKind(mode props) bqstandin.Kind {
	if len(mode) == 0 {
		return bqstandin.InsertAll
	}
	return bqstandin.Append
}

func TestOneTablesTroubleSparesTheOther(t *testing.T) {
	forEachAppendMode(t, func(t *testing.T, mode props) {
		s := startService(t)
		s.Intercept(func(_ context.Context, op bqstandin.Op) bqstandin.Fault {
			if op.Kind == writeKind(mode) && op.Table == "d.u" {
				return bqstandin.Refuse(bqstandin.RateLimited())
			}
			return bqstandin.Proceed()
		})
		sink, other := s.open(mode), recordAt("u", 0, typed(fieldN, `{"n":9}`))
		failures, _ := sink.write(numbered(0)[0], other).(connect.RecordErrors) //nolint:errorlint // It is never wrapped.
		if len(failures) != 1 || failures[0].Index != 1 || !connect.IsRetriable(failures[0].Err) {
			t.Fatalf("got %v", failures)
		}
		s.Intercept(nil)
		sink.store(other)
		s.expect("SELECT n FROM d.t UNION ALL SELECT n FROM d.u", `{"n":0}`, `{"n":9}`)
	})
}

// Storage Write says the same of a table that is too new for it.
func TestMissingPermissionOnANewTableFailsTheTask(t *testing.T) {
	s := startService(t)
	s.AllowStreaming("d", false)
	expectFatal(t, s.open(nil).write(numbered(0)...), "accessDenied")
	for _, mode := range []props{appendModes["default stream"], exactlyOnce} {
		expectFatal(t, s.open(mode).write(numbered(0)...), "lack bigquery.tables.updateData on table p.d.t")
	}
	record := change(0, 1, 1)
	record.Topic = "u"
	expectFatal(t, s.open(byMerge).write(record), "lack bigquery.tables.updateData on table p.d.u_tmp_")

	s.inject(1, bqstandin.TestPermissions, bqstandin.Before, bqstandin.Refuse(bqstandin.Invalid("no such method")))
	if err := s.open(exactlyOnce).write(numbered(0)...); !isWaitedOut(err) {
		t.Fatalf("with no word on the permission, got %v", err)
	}
}

func TestRefusalOnAUsedConnectionGetsANewOne(t *testing.T) {
	s := startService(t)
	for _, code := range []codes.Code{codes.FailedPrecondition, codes.Unauthenticated} {
		refusal := bqstandin.Refuse(&bqstandin.Error{Code: code, Message: "not on this connection"})
		for _, mode := range []props{appendModes["default stream"], exactlyOnce} {
			sink := s.open(mode)
			sink.store(numbered(0)...)
			s.inject(1, bqstandin.Append, bqstandin.Before, refusal)
			if err := sink.write(numbered(1)...); err != nil && !isWaitedOut(err) {
				t.Fatalf("after %v, got %v", code, err)
			}
			s.inject(1, bqstandin.Append, bqstandin.Before, refusal)
			expectFatal(t, s.open(mode).write(numbered(2)...), "not on this connection")
		}
	}
}

func TestLostReplyIsLeftToTheRuntime(t *testing.T) {
	for _, mode := range []props{appendModes["insertAll"], appendModes["default stream"]} {
		s := startService(t)
		s.inject(1, writeKind(mode), bqstandin.After, bqstandin.Drop())
		failures, _ := s.open(mode).write(numbered(0)...).(connect.RecordErrors) //nolint:errorlint // It is never wrapped.
		if len(failures) != 1 || !connect.IsUnknown(failures[0].Err) {
			t.Fatalf("got %v", failures)
		}
		s.expectNumbers(0)
	}
}
