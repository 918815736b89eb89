package bigquery

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
)

// plainRecords returns records of topic t, whose keys are their offsets.
func plainRecords(first int, values ...string) (records []connect.Record) {
	for i, value := range values {
		record := recordAt("t", int64(first+i), schemaless(value))
		record.Key = schemaless(fmt.Sprintf(`{"id":%d}`, first+i))
		records = append(records, record)
	}
	return records
}

// spellColumns marks a REPEATED column with a *.
func spellColumns(schema bq.Schema) string {
	var columns []string
	for _, c := range schema {
		text := c.Name + " " + string(c.Type)
		if c.Repeated {
			text += "*"
		}
		if len(c.Schema) > 0 {
			text += "(" + spellColumns(c.Schema) + ")"
		}
		columns = append(columns, text)
	}
	return strings.Join(columns, ", ")
}

func (s *service) expectColumns(want string) {
	s.t.Helper()
	if got := spellColumns(s.metadata("t").Schema); got != want {
		s.t.Errorf("the columns are\n%s, want\n%s", got, want)
	}
}

func TestInferredTypes(t *testing.T) {
	var wide []string
	for i := range 501 {
		wide = append(wide, fmt.Sprintf(`"k%d":1`, i))
	}
	for _, c := range []struct {
		config props
		values []string
		want   string
	}{
		{nil, []string{`{"n":10,"s":"2024-01-01","b":true}`}, "n BIGNUMERIC, s STRING, b BOOLEAN"},
		{nil, []string{`{"a":null,"b":[],"c":{},"d":{"e":[]},"f":null}`, `{"A":"x","b":[1],"c":[true]}`, `{"a":[]}`}, "A STRING, b BIGNUMERIC*, c BOOLEAN*"},
		{nil, []string{`{"o":{"a":1,"z":null},"l":[{},{"x":"y"}]}`, `{"o":{"b":["c"]}}`}, "o RECORD(a BIGNUMERIC, b STRING*), l RECORD*(x STRING)"},
		{nil, []string{`{"m":1,"l":[1,"a"],"g":[[1]],"h":[1,null],"e":[{}],"f":1e300,"r":{"$ref":1}}`, `{"m":"1"}`}, "m JSON, l JSON, g JSON, h JSON, e JSON, f JSON, r JSON"},
		{nil, []string{`{"map":{` + strings.Join(wide, ",") + `}}`}, "map JSON"},
		{nil, []string{strings.Repeat(`{"a":`, 20) + "1" + strings.Repeat("}", 20)}, strings.Repeat("a RECORD(", 15) + "a JSON" + strings.Repeat(")", 15)},
		{nil, []string{`{"trade":{"t":1,"T":2},"l":[{"m":1},{"M":1}]}`}, "trade JSON, l JSON"},
		{props{"arrayNullHandlingMode": "WRAP"}, []string{`{"l":[1,null]}`}, "l RECORD*(value BIGNUMERIC)"},
		{props{"arrayNullHandlingMode": "DROP"}, []string{`{"l":[1,null]}`}, "l BIGNUMERIC*"},
		{props{"sanitizeFieldNames": "true"}, []string{`{"a.b":{"@x":1}}`, `{"a.b":{"y":1}}`}, "a_b RECORD(_x BIGNUMERIC, y BIGNUMERIC)"},
		{
			props{"schemalessColumnTypes": "ID:integer, o.at:TIMESTAMP, l:STRING, doc:JSON, later:DATE"},
			[]string{`{"id":"7","o":{"at":"2024-01-01T00:00:00Z"},"l":[1,"a"],"doc":null,"later":null}`, `{"doc":"text"}`},
			"id INTEGER, o RECORD(at TIMESTAMP), l STRING*, doc JSON",
		},
		{
			props{"bigQueryPartitionDecorator": "false", "timestampPartitionFieldName": "at", "clusteringPartitionFieldNames": "n"},
			[]string{`{"at":"2024-01-01T00:00:00Z","n":1}`}, "at TIMESTAMP, n BIGNUMERIC",
		},
		{props{"kafkaKeyFieldName": "k"}, []string{`{"n":1}`}, "n BIGNUMERIC, k RECORD(id BIGNUMERIC)"},
		{byMerge, []string{`{"n":1}`}, "n BIGNUMERIC, k RECORD(id INTEGER)"},
		{byCDC, []string{`{"id":0,"n":1}`}, "id INTEGER, n BIGNUMERIC"},
	} {
		t.Run(c.want[:min(len(c.want), 30)], func(t *testing.T) {
			s := startService(t)
			s.open(c.config).store(plainRecords(0, c.values...)...)
			s.expectColumns(c.want)
		})
	}
}

func TestAnInferredTableGrowsAndLosesNothing(t *testing.T) {
	forEachMode(t, func(t *testing.T, s *service, mode props) {
		mode = mode.with(props{"kafkaDataFieldName": "kafka"})
		records := plainRecords(0, `{"n":10,"late":null,"o":{"a":"x"},"any":[1,"a"],"e":{}}`,
			`{"n":10.5,"late":["x"],"o":{"b":true},"any":"12","e":{"f":1}}`, `{"n":9007199254740993.000000000000000001,"o":[],"any":{},"late":{}}`)
		sink := s.open(mode)
		for _, record := range records {
			sink.store(record)
		}
		s.expect("SELECT n, late, o, `any`, e FROM d.t",
			`{"any":"[1,\"a\"]","e":null,"late":[],"n":"10","o":{"a":"x","b":null}}`,
			`{"any":"\"12\"","e":{"f":"1"},"late":["x"],"n":"21/2","o":{"a":null,"b":true}}`,
			`{"any":"{}","e":null,"late":[],"n":"9007199254740993000000000000000001/1000000000000000000","o":null}`)
		if faults := s.audit(mode, records...); faults != nil {
			t.Errorf("the audit finds %q", faults)
		}
	})
}

func TestAnInferredColumnConvertsNothing(t *testing.T) {
	s := startService(t)
	sink := s.open(nil)
	sink.store(plainRecords(0, `{"n":1,"s":"a","b":true,"o":{"l":[{"value":1}]}}`)...)
	for value, why := range map[string]string{
		`{"n":"007"}`: `column "n": it is BIGNUMERIC`, `{"n":1e40}`: `column "n": the value is out of range`, `{"s":1}`: `column "s"`, `{"b":1}`: `column "b"`,
		`{"n":[1]}`: `column "n"`, `{"o":"x"}`: `column "o"`, `{"o":{"l":[5]}}`: `column "o.l"`, `{"n":1,"N":2}`: "two fields",
		`{"a.b":1}`: "set sanitizeFieldNames", `{"o":{"☃":1}}`: "set sanitizeFieldNames", `7`: "Only Map",
	} {
		sink.storeAllBut(0, why, plainRecords(1, value, `{"n":2,"more":{"x":1}}`)...)
	}
	s.expect("SELECT COUNT(*) AS n FROM d.t WHERE more.x IS NOT NULL", `{"n":11}`)
}

func TestAnInferredColumnTakesOneField(t *testing.T) {
	forEachMode(t, func(t *testing.T, s *service, mode props) {
		mode = mode.with(props{"sanitizeFieldNames": "true", "schemalessColumnTypes": "pinned:INTEGER"})
		s.open(mode).store(plainRecords(0, `{"t":1,"名前":"name","o":{"m":1},"pinned":1}`)...)
		sink := s.open(mode.with(overflowing))
		sink.store(plainRecords(1, `{"T":2,"t":3,"住所":"address","o":{"M":4},"Pinned":5}`)...)
		got := jsonText(t, s.readBack("SELECT t, __, o, pinned, rest FROM d.t WHERE pinned = 5"))
		if want := `[{"pinned":5,"rest":{"T":"=2","o":{"M":"=4"},"住所":"address"},"t":"=3"}]`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})

	sink := startService(t).open(props{"sanitizeFieldNames": "true"})
	sink.storeAllBut(1, `the field "t", and the field "T"`, plainRecords(0, `{"t":1,"a.b":1}`, `{"T":2}`, `{"T":null}`)...)
	sink.storeAllBut(0, `the field "a.b", and the field "a_b"`, plainRecords(3, `{"a_b":2}`, `{"a.b":2}`)...)
}

func TestOneRecordDoesNotKeepATableFromBeingMade(t *testing.T) {
	for value, why := range map[string]string{`7`: "Only Map", `{"a.b":1}`: "sanitizeFieldNames", `{"k":{"id":1}}`: "two fields", `{"_lockstep_x":1}`: "no such column"} {
		s := startService(t)
		s.open(byMerge).storeAllBut(0, why, plainRecords(0, value, `{"n":1}`)...)
		s.expect("SELECT n, k FROM d.t", `{"k":{"id":1},"n":"1"}`)
	}

	for _, mode := range keyedModes {
		s := startService(t)
		records := plainRecords(0, `{"n":0}`, `{"n":1}`)
		records[0].Key = schemaless(`{"id":[[1]]}`)
		s.open(mode).storeAllBut(0, "part of the key", records...)
		s.expect("SELECT n FROM d.t", `{"n":"1"}`)
	}
	startService(t).open(nil).storeAllBut(0, "only empty fields", plainRecords(0, `{"a":null}`)...)
}

func TestWhichTablesGrowFromSchemalessRecords(t *testing.T) {
	s := startService(t)
	fixed := s.open(props{"allowNewBigQueryFields": "false"})
	fixed.store(plainRecords(0, `{"n":1}`)...)
	fixed.storeAllBut(0, `column "m": the table has no such column`, plainRecords(1, `{"m":1}`)...)

	s = startService(t)
	s.create("t", &bq.TableMetadata{Schema: bq.Schema{{Name: "n", Type: "INTEGER", Required: true}, {Name: "unused", Type: "STRING"}}})
	s.open(nil).storeAllBut(0, "no such column", plainRecords(0, `{"n":1,"m":1}`)...)
	adding := props{"allowNewBigQueryFields": "true"}
	s.open(adding).storeAllBut(1, "REQUIRED", plainRecords(0, `{"n":"1","m":1}`, `{"m":2}`)...)
	relaxing := s.open(adding.with(props{"allowBigQueryRequiredFieldRelaxation": "true"}))
	if relaxing.store(plainRecords(1, `{"n":2,"x":"y"}`)...); !s.metadata("t").Schema[0].Required {
		t.Error("a column was relaxed for a record that fills it")
	}
	relaxing.store(plainRecords(2, `{"m":3}`)...)
	s.expect("SELECT n, m FROM d.t", `{"m":"1","n":1}`, `{"m":null,"n":2}`, `{"m":"3","n":null}`)
}

func TestABatchChangesItsTableOnce(t *testing.T) {
	s := startService(t)
	sink := s.open(nil)
	sink.store(plainRecords(0, `{"n":1}`)...)
	sink.store(plainRecords(1, `{"a":1}`, `{"b":1}`, `{"c":{"d":1}}`, `{"c":{"e":1}}`)...)
	if n := strings.Count(sink.log.String(), "changed a table's schema"); n != 1 {
		t.Errorf("the table was changed %d times", n)
	}
}

func TestTasksThatInferAtOnceAgree(t *testing.T) {
	const tasks = 3
	s := startService(t)
	// No table is created until every task has chosen its columns.
	var creating sync.WaitGroup
	creating.Add(tasks)
	s.Intercept(func(_ context.Context, op bqstandin.Op) bqstandin.Fault {
		if op.Kind == bqstandin.CreateTable && op.Phase == bqstandin.Before {
			creating.Done()
			creating.Wait()
		}
		return bqstandin.Proceed()
	})
	var writing sync.WaitGroup
	for i, value := range [tasks]string{`{"n":10,"o":{"a":1},"l":[]}`, `{"n":10.5,"o":{"b":2},"l":null}`, `{"n":null,"o":{},"l":["x"]}`} {
		sink := s.open(nil)
		writing.Go(func() {
			if err := sink.write(plainRecords(i, value)...); err != nil {
				t.Error(err)
			}
		})
	}
	writing.Wait()
	s.expect("SELECT n, o.a, o.b, l FROM d.t",
		`{"a":"1","b":null,"l":[],"n":"10"}`, `{"a":null,"b":"2","l":[],"n":"21/2"}`, `{"a":null,"b":null,"l":["x"],"n":null}`)
}

var overflowing = props{"schemalessOverflowColumn": "rest"}

func TestMisfitsOverflow(t *testing.T) {
	forEachMode(t, func(t *testing.T, s *service, mode props) {
		mode = mode.with(overflowing).with(props{"kafkaDataFieldName": "kafka"})
		records := plainRecords(0, `{"n":1,"o":{"a":1,"b":1},"l":[{"x":1}]}`,
			`{"n":"007","o":{"a":"x","b":2},"l":[{"x":2},{"x":"y"}],"fresh":true,"a.b":1,"rest":"own"}`, `{"n":3,"N":4}`)
		sink := s.open(mode)
		sink.store(records[0])
		sink.store(records[1:]...)
		got, want := s.readBack("SELECT n, o, l, fresh FROM d.t WHERE rest IS NOT NULL AND fresh"), `[{"fresh":true,"o":{"b":"=2"}}]`
		if got := jsonText(t, got); got != want {
			t.Errorf("the columns hold %s, want %s", got, want)
		}
		got, want = s.readBack("SELECT rest FROM d.t WHERE rest IS NOT NULL ORDER BY kafka.`offset`"),
			`[{"rest":{"a.b":"=1","l":[{"x":"=2"},{"x":"y"}],"n":"007","o":{"a":"x"},"rest":"own"}},{"rest":{"N":"=4"}}]`
		if got := jsonText(t, got); got != want {
			t.Errorf("the overflow is %s, want %s", got, want)
		}
		if faults := s.audit(mode, records...); faults != nil {
			t.Errorf("the audit finds %q", faults)
		}
	})
}

func TestNewFieldsOverflowFromAFixedTable(t *testing.T) {
	s := startService(t)
	columns := bq.Schema{{Name: "n", Type: "INTEGER", Required: true}, {Name: "k", Type: "RECORD", Schema: bq.Schema{{Name: "id", Type: "INTEGER"}}}}
	s.create("t", &bq.TableMetadata{Schema: columns})
	s.open(overflowing).storeAllBut(0, `column "rest": the table has no such column`, plainRecords(0, `{"n":1,"m":1}`)...)

	s = startService(t)
	s.create("t", &bq.TableMetadata{Schema: append(columns, &bq.FieldSchema{Name: "rest", Type: "JSON"})})
	sink := s.open(byMerge.with(overflowing))
	sink.storeAllBut(1, "REQUIRED", plainRecords(0, `{"n":1,"m":"long"}`, `{"n":1.5}`)...)
	sink.storeAllBut(0, `column "m"`, plainRecords(0, `{"n":2,"m":"`+unavailable+`"}`)...)
	s.expect("SELECT n, rest FROM d.t", `{"n":1,"rest":"{\"m\":\"long\"}"}`)
}

func TestAnUnchangedValueIsNotLostWithTheOverflow(t *testing.T) {
	s := startService(t)
	sink := s.open(byMerge.with(overflowing))
	sink.store(plainRecords(0, `{"tags":["a"],"text":"a"}`)...)
	sink.store(plainRecords(1, `{"tags":["a",null],"text":1}`)...)
	sink.storeAllBut(0, `column "tags"`, plainRecords(1, `{"tags":["`+unavailable+`"]}`)...)
	sink.storeAllBut(0, `column "text"`, plainRecords(1, `{"text":"`+unavailable+`"}`)...)
}

func TestAPreviewInfersAndChangesNothing(t *testing.T) {
	s := startService(t)
	outputs, errs, _ := s.preview(nil, plainRecords(0, `{"n":10}`, `{"n":10.5,"s":"a"}`, `{"s":1}`)...)
	if want := `{"n":"10.5","s":"a"}`; outputs[1].Body != want || !strings.Contains(fmt.Sprint(errs[2]), `column "s"`) || len(s.Tables("d")) > 0 {
		t.Errorf("got %v, %v and the tables %v; want %s, a refusal and none", outputs, errs, s.Tables("d"), want)
	}
}

func TestAnAuditDoesNotMatchOverflowingRowsByContent(t *testing.T) {
	s, records := startService(t), plainRecords(0, `{"n":1}`)
	s.open(overflowing).store(records...)
	if _, err := s.auditor(overflowing).Expect(t.Context(), &records[0]); !strings.Contains(fmt.Sprint(err), "kafkaDataFieldName would add") {
		t.Errorf("got %v", err)
	}
}
