//go:build e2e

package spanner

import (
	"errors"
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/changedata"
	"github.com/lockstep/lockstep/internal/testbed"
)

var growing = exactlyOnce.With(props{"auto.create": "true", "auto.evolve": "true"})

// typed returns a record whose value has these fields, given as in JsonConverter's envelope.
func typed(key, fields, payload string) connect.Record {
	value := testbed.Envelope(`{"type":"struct","fields":[`+fields+`]}`, []byte(payload))
	return connect.Record{Key: jsonData(key), Value: decoded(string(value), nil)}
}

func TestNewColumnsHoldEveryDigit(t *testing.T) {
	const variable = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`
	const fields = `{"field":"widest","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"9"}},
		{"field":"finer","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"18"}},
		{"field":"any",` + variable + `},
		{"field":"inner","type":"struct","fields":[{"field":"a",` + variable + `},{"field":"b",` + variable + `}]},
		{"field":"tier","type":"string","optional":true,"default":"basic"}`
	db := newDatabase(t)
	k := db.open(t, growing)
	k.store(t, typed("9007199254740993.5", fields, `{"widest":99999999999999999999999999999.999999999,"finer":1.000000000000000001,
		"any":{"scale":5,"value":"BMsv"},"inner":{"a":{"scale":5,"value":"BMsv"},"b":{"scale":4,"value":"DeC2s6dj//8="}},"tier":null}`),
		record("9007199254740993.6", `{"long":99999999999999.9999,"longer":0.1000000000000000000001}`))
	db.expect(t, "SELECT * FROM items ORDER BY id", `[[9007199254740993.5 99999999999999999999999999999.999999999 1.000000000000000001 3.14159 `+
		`{"a":3.14159,"b":"99999999999999.9999"} NULL NULL NULL] [9007199254740993.6 NULL NULL NULL NULL NULL 99999999999999.9999 0.1000000000000000000001]]`)
}

func TestSchemalessColumnsLoseNothing(t *testing.T) {
	db := newDatabase(t)
	k := db.open(t, growing.With(props{"schemaless.column.types": "count:INT64,seen:timestamp"}))
	k.store(t, record("1", `{"n":10,"late":null,"mixed":1,"fine":0.5,"list":[],"count":"07"}`), record("2", `{"mixed":"1","fine":0.30000000000000004,"list":[1]}`))
	refused, err := k.write(t, record("3", `{"n":10.5,"late":"x","seen":"2024-02-29T10:00:00Z"}`), record("4", `{"n":99999999999999.9999}`),
		record("5", `{"n":"01234"}`), record("6", `{"n":0.1234567891}`))
	must(t, err)
	expectError(t, refused[2], "column n of table items is NUMERIC, and would drop the text's leading zero")
	expectError(t, refused[3], "column n of table items is NUMERIC")
	db.expect(t, "SELECT SPANNER_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'items' ORDER BY ORDINAL_POSITION",
		"[[INT64] [NUMERIC] [JSON] [JSON] [JSON] [INT64] [STRING(MAX)] [TIMESTAMP]]")
	db.expect(t, "SELECT * FROM items ORDER BY id", `[[1 10 1 0.5 [] 7 NULL NULL] [2 NULL "1" 0.30000000000000004 [1] NULL NULL NULL] `+
		`[3 10.5 NULL NULL NULL NULL x 2024-02-29T10:00:00Z] [4 99999999999999.9999 NULL NULL NULL NULL NULL NULL]]`)
}

// The table is as earlier releases made it for {"n":10,"x":0.5,"s":"a","list":[]}.
func TestATableOfIntegersAndFloatsTakesWhatItDid(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE items (id INT64, n INT64, x FLOAT64, s STRING(MAX), list JSON) PRIMARY KEY (id)")
	refused, err := db.open(t, growing).write(t, record("1", `{"n":11,"x":0.30000000000000004,"s":"b","list":[1]}`),
		record("2", `{"N":"012","x":3,"s":4,"fresh":5}`), record("3", `{"n":10.5}`), record(`"01"`, `{"n":13}`))
	must(t, err)
	expectError(t, refused[2], "column n of table items is INT64")
	expectError(t, refused[3], "column id of table items is INT64, and would drop the text's leading zero")
	db.expect(t, "SELECT * FROM items ORDER BY id", `[[1 11 0.30000000000000004 b [1] NULL] [2 12 3 4 NULL 5]]`)
}

func TestAFloatColumnRoundsAllButKeys(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE items (id FLOAT64, price FLOAT64, tier STRING(9) DEFAULT ('basic'), doc JSON) PRIMARY KEY (id)")
	refused, err := db.open(t, exactlyOnce).write(t,
		record("9007199254740992", `{"price":99999999999999.9999,"tier":null}`), record("9007199254740993", `{"price":1}`), record("9007199254740993", ""),
		record("1", `{"doc":[99999999999999.9999]}`))
	must(t, err)
	expectError(t, refused[1], "column id of table items is FLOAT64: the key would be rounded")
	expectError(t, refused[2], "would be rounded")
	expectError(t, refused[3], "column doc")
	db.expect(t, "SELECT id = 9007199254740992, price = 1e14, tier FROM items", "[[true true NULL]]")
}

func TestTimesKeepTheirMeaning(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE items (id INT64, day DATE, seen TIMESTAMP, word STRING(MAX), closes STRING(MAX), list ARRAY<DATE>) PRIMARY KEY (id)")
	const fields = `{"field":"day","type":"int32","name":"io.debezium.time.Date"},{"field":"seen","type":"int64","name":"io.debezium.time.MicroTimestamp"},
		{"field":"word","type":"int64","name":"io.debezium.time.MicroTimestamp"},{"field":"closes","type":"int64","name":"io.debezium.time.MicroTime"},
		{"field":"list","type":"array","items":{"type":"int32","optional":true,"name":"io.debezium.time.Date"}}`
	infinite := typed("1", fields, `{"day":-2147472691,"seen":9223372036825200000,"word":9223372036825200000,"closes":86400000000,"list":[1,null,-2147472692]}`)
	refused, err := db.open(t, exactlyOnce).write(t, infinite)
	must(t, err)
	expectError(t, refused[0], "column day of table items is DATE: the value is -infinity; infinite.dates=clamp")

	const leapDay = 1709164800000
	marked := func(name, logical string, millis int64) connect.Entry {
		return connect.Entry{Key: connect.StringValue(name), Value: connect.MillisValue(logical, millis)}
	}
	schemaless := connect.MapValue(marked("day", connect.LogicalDate, leapDay), marked("seen", connect.LogicalTimestamp, leapDay+1),
		marked("word", connect.LogicalDate, leapDay), marked("closes", connect.LogicalTime, 1500))
	db.open(t, exactlyOnce.With(props{"infinite.dates": "clamp"})).store(t, infinite, connect.Record{Key: jsonData("2"), Value: connect.NewData(nil, schemaless)})
	db.expect(t, "SELECT * FROM items ORDER BY id", "[[1 0001-01-01 9999-12-31T23:59:59.999999999Z infinity 24:00:00 [1970-01-02 <nil> 9999-12-31]] "+
		"[2 2024-02-29 2024-02-29T00:00:00.001Z 2024-02-29 00:00:01.5 NULL]]")
}

func TestAnUnchangedColumnKeepsItsValue(t *testing.T) {
	const unchanged = `{"n":2,"body":"` + changedata.DefaultPlaceholder + `"}`
	for _, c := range []struct {
		config props
		want   string
	}{
		{atLeastOnce, "[[1 long 2 old] [2 long 2 NULL]]"},
		{exactlyOnce, "[[1 long 2 old] [2 long 2 NULL]]"},
		{exactlyOnce.With(props{"insert.mode": "replace"}), "[[1 long 2 NULL] [2 long 2 NULL]]"},
	} {
		db := newDatabase(t, "CREATE TABLE items (id INT64, body STRING(MAX) NOT NULL, n INT64, dropped STRING(9)) PRIMARY KEY (id)")
		k := db.open(t, c.config.With(props{"auto.evolve": "true"}))
		k.store(t, record("1", `{"body":"long","n":1,"dropped":"old"}`), record("3", `{"body":"gone"}`))
		refused, err := k.write(t, record("1", unchanged), record("2", `{"body":"long"}`), record("2", unchanged), record("3", ""),
			record("3", unchanged), record("4", unchanged), record("1", `{"added":"`+changedata.DefaultPlaceholder+`"}`))
		must(t, err)
		for i, field := range map[int]string{4: "body", 5: "body", 6: "added"} {
			if expectError(t, refused[i], field); !errors.Is(refused[i], changedata.ErrUnavailable) || len(refused) != 3 {
				t.Errorf("under %v the refusals are %v", c.config, refused)
			}
		}
		db.expect(t, "SELECT * FROM items ORDER BY id", c.want)
	}

	db := newDatabase(t)
	db.open(t, growing.With(props{"pk.mode": "kafka"})).store(t, record("1", unchanged))
	db.expect(t, "SELECT body FROM items", "[["+changedata.DefaultPlaceholder+"]]")
}

func TestColumnsAreDroppedAndAdded(t *testing.T) {
	db := newDatabase(t)
	field := func(name string) string { return fmt.Sprintf(`{"field":%q,"type":"int64"}`, name) }
	db.open(t, growing).store(t, typed("1", field("a")+","+field("b"), `{"a":1,"b":1}`), typed("2", field("a"), `{"a":2}`),
		typed("3", field("a")+","+field("c"), `{"a":3,"c":3}`))
	db.expect(t, "SELECT * FROM items ORDER BY id", "[[1 1 1 NULL] [2 2 NULL NULL] [3 3 NULL 3]]")
}

func TestATruncationIsNeitherRepeatedNorLate(t *testing.T) {
	truncation := connect.Record{Truncation: true}
	db := newDatabase(t, itemsDDL)
	old := db.open(t, exactlyOnce)
	old.store(t, record("1", `{"n":1}`))
	old.store(t, record("2", `{"n":1}`), truncation, record("3", `{"n":1}`))
	old.store(t, record("4", `{"n":1}`))
	old.next = 1
	old.store(t, record("2", `{"n":1}`), truncation, record("3", `{"n":1}`))
	db.expect(t, "SELECT id FROM items ORDER BY id", "[[3] [4]]")

	next := db.open(t, exactlyOnce)
	old.next, next.next = 5, 5
	next.store(t, truncation, record("5", `{"n":1}`))
	if _, err := old.write(t, truncation); !errors.Is(err, connect.ErrClaimLost) {
		t.Errorf("the old owner's truncation ended with %v", err)
	}
	db.expect(t, "SELECT id FROM items", "[[5]]")

	must(t, db.ChangeSchema(t.Context(), "CREATE TABLE parts (id INT64 NOT NULL, part INT64) PRIMARY KEY (id, part), INTERLEAVE IN PARENT items"))
	must(t, db.Update(t.Context(), "INSERT INTO parts (id, part) VALUES (5, 1)"))
	refused, err := next.write(t, truncation)
	if expectError(t, err, "Delete its rows yourself"); len(refused) > 0 {
		t.Errorf("the truncation was taken for a bad record: %v", refused)
	}
}
