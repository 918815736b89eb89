//go:build e2e

package spanner

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter"
)

const itemsDDL = "CREATE TABLE items (id INT64 NOT NULL, name STRING(5), n INT64) PRIMARY KEY (id)"

// jsonData returns schemaless data, or null for "".
func jsonData(text string) connect.Data { return decoded(text, props{"schemas.enable": "false"}) }

func decoded(text string, config props) connect.Data {
	for _, p := range converter.Plugins() {
		if p, ok := p.(connect.ConverterPlugin); ok && strings.HasSuffix(p.Class, ".json.JsonConverter") && text != "" {
			c := p.New(connect.RoleValue)
			connect.Configure(c, config, connect.FileAccess{})
			return (&connect.Decoder{Converter: c, Role: connect.RoleValue}).Defer([]byte(text))
		}
	}
	return connect.Data{}
}

func record(key, value string) connect.Record {
	return connect.Record{Key: jsonData(key), Value: jsonData(value)}
}

// A task is the plugin's, on partition 0 of the topic items.
type task struct {
	connect.SinkTask
	partition *connect.TopicPartition
	next      int64
}

func (d *database) tryOpen(t *testing.T, config props, topics ...string) (*task, error) {
	connector := plugin().New()
	must(t, connect.Configure(connector, d.config().With(config), connect.FileAccess{}).Err())
	opened, err := connector.Open(t.Context(), connect.SinkEnv{Group: "group", Topics: topics, SingleTopic: len(topics) < 2, TaskEnv: connect.TaskEnv{
		Guarantee: connect.Guarantee(config["delivery.guarantee"]), Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Count: func(string, int64) {},
	}})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = opened.Close(t.Context()) })
	k := &task{SinkTask: opened, partition: &connect.TopicPartition{Topic: "items"}}
	if fenced, ok := opened.(connect.FencedTask); ok {
		_, err = fenced.Claim(t.Context(), []*connect.TopicPartition{k.partition})
	}
	return k, err
}

func (d *database) open(t *testing.T, config props) *task {
	t.Helper()
	k, err := d.tryOpen(t, config)
	must(t, err)
	return k
}

// write does as the runtime does, a few times at most. It returns why records were refused, by their positions.
func (k *task) write(t *testing.T, records ...connect.Record) (refused map[int]error, err error) {
	first := k.next
	for i := range records {
		records[i].Topic, records[i].Origin = "items", connect.Origin{TopicPartition: k.partition, Offset: k.next}
		k.next++
	}
	ranges := []connect.OffsetRange{{TopicPartition: k.partition, Start: first, End: k.next}}
	refused = map[int]error{}
	for retries := 0; len(records) > 0; {
		err := k.Write(t.Context(), &connect.Batch{Records: records, Ranges: ranges})
		if retries < 3 && connect.IsPassing(err) {
			retries++
			continue
		}
		failed, partial := errors.AsType[connect.RecordErrors](err)
		if !partial {
			return refused, err
		}
		var again []connect.Record
		for _, f := range failed {
			if r := records[f.Index]; errors.Is(f.Err, connect.ErrHeldBack) {
				again = append(again, r)
			} else {
				refused[int(r.Origin.Offset-first)] = f.Err
			}
		}
		records = again
	}
	return refused, nil
}

func (k *task) store(t *testing.T, records ...connect.Record) {
	t.Helper()
	if refused, err := k.write(t, records...); err != nil || len(refused) > 0 {
		t.Fatalf("write: %v, with the refusals %v", err, refused)
	}
}

func TestOrderWithinABatch(t *testing.T) {
	for mode, want := range map[string]string{"upsert": "[[1 b 2] [2 NULL 5]]", "replace": "[[1 NULL 2] [2 NULL 5]]"} {
		db := newDatabase(t, itemsDDL)
		db.open(t, props{"insert.mode": mode}).store(t,
			record("1", `{"name":"a"}`), record("1", `{"NAME":"b"}`), record("1", `{"n":1}`), record("1", `{"n":2}`),
			record("2", `{"name":"c"}`), record("2", ""), record("2", `{"n":5,"unknown":null}`),
			record(`{"id":3}`, `{"id":3}`), record(`"3"`, ""), record("4", ""))
		db.expect(t, "SELECT * FROM items ORDER BY id", want)
	}
}

func TestBadRowsAreSingledOut(t *testing.T) {
	bad := []struct{ key, value, reason string }{
		{"101", `{"name":"too long"}`, "exceeds the maximum size limit"},
		{"102", `{"n":-1}`, "positive"},
		{"103", `{"price":"0.0000000001"}`, "NUMERIC"},
		{"104", `{"code":"taken"}`, "UNIQUE"},
		{"105", `{"n":"five"}`, "column n of table items is INT64"},
		{"106", `{"colour":"red"}`, `no column for field "colour"`},
		{"107", `{"id":108}`, "two different values for column id"},
		{"", `{"n":1}`, "no key"},
		{"109", `[1]`, "no fields"},
		{`{"n":1}`, "", "nothing for column id"},
		{"110", `{"seen":"spanner.commit_timestamp()"}`, "RFC 3339"},
	}
	for _, config := range []props{nil, exactlyOnce} {
		db := newDatabase(t, `CREATE TABLE items (id INT64, name STRING(5), n INT64, price NUMERIC, code STRING(9),
			seen TIMESTAMP OPTIONS (allow_commit_timestamp = true), CONSTRAINT positive CHECK (n > 0)) PRIMARY KEY (id)`,
			"CREATE UNIQUE NULL_FILTERED INDEX codes ON items (code)")
		records := []connect.Record{record("0", `{"code":"taken"}`)}
		for i, b := range bad {
			records = append(records, record(b.key, b.value), record(fmt.Sprint(i+1), `{"n":1}`))
		}
		refused, err := db.open(t, config).write(t, records...)
		must(t, err)
		for i, b := range bad {
			expectError(t, refused[2*i+1], b.reason)
		}
		db.expect(t, "SELECT COUNT(*), MAX(id) FROM items", fmt.Sprintf("[[%d %d]]", len(bad)+1, len(bad)))
	}
}

func TestTablesFollowTheirRecords(t *testing.T) {
	var schema connect.Schema
	var values []connect.Value
	add := func(name string, s connect.Schema, v connect.Value) {
		schema.Type, schema.Fields, values = connect.TypeStruct, append(schema.Fields, connect.Field{Name: name, Schema: &s}), append(values, v)
	}
	text := &connect.Schema{Type: connect.TypeString, Optional: true}
	add("order", *text, connect.StringValue("é`"))
	add("yes", connect.Schema{Type: connect.TypeBoolean}, connect.BoolValue(true))
	add("big", connect.Schema{Type: connect.TypeInt64}, connect.Int64Value(math.MaxInt64))
	add("single", connect.Schema{Type: connect.TypeFloat32}, connect.Float32Value(1.5))
	add("wide", connect.Schema{Type: connect.TypeFloat64}, connect.Float64Value(math.Inf(-1)))
	add("raw", connect.Schema{Type: connect.TypeBytes}, connect.BytesValue([]byte{0xff}))
	add("price", connect.Schema{Type: connect.TypeBytes, Name: connect.LogicalDecimal, Parameters: []connect.Parameter{{Name: "scale", Value: "9"}}},
		connect.BytesValue([]byte{0xfb}))
	add("born", connect.Schema{Type: connect.TypeInt32, Name: connect.LogicalDate}, connect.Int32Value(-1))
	add("seen", connect.Schema{Type: connect.TypeInt64, Name: connect.LogicalTimestamp}, connect.Int64Value(1500))
	add("tags", connect.Schema{Type: connect.TypeArray, Elem: text}, connect.ArrayValue(connect.StringValue("a"), connect.Value{}))
	add("nested", connect.Schema{Type: connect.TypeStruct, Fields: []connect.Field{{Name: "a", Schema: text}}}, connect.StructValue(connect.StringValue("b")))

	db := newDatabase(t, "CREATE SCHEMA shop")
	k := db.open(t, props{"auto.create": "true", "auto.evolve": "true", "commit.timestamp.column": "stamp", "table.name.format": "shop.${topic}"})
	k.store(t, record("0", ""), connect.Record{Key: jsonData("1"), Value: connect.NewData(&schema, connect.StructValue(values...))})
	db.expect(t, "SELECT * EXCEPT (stamp), stamp > '2020-01-01' FROM shop.items",
		"[[1 é` true 9223372036854775807 1.5 -Infinity /w== -0.000000005 1969-12-31 1970-01-01T00:00:01.5Z [a <nil>] {\"a\":\"b\"} true]]")

	refused, err := k.write(t, record("2", `{"extra":1.5,"nothing":null}`), record("3", "{\"a` INT64 --\":1}"), record("4", `{"yes":1,"unused":1}`))
	must(t, err)
	expectError(t, refused[1], "is no name in Spanner")
	expectError(t, refused[2], "column yes")
	db.expect(t, "SELECT SPANNER_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'items' ORDER BY ORDINAL_POSITION",
		"[[INT64] [TIMESTAMP] [STRING(MAX)] [BOOL] [INT64] [FLOAT32] [FLOAT64] [BYTES(MAX)] [NUMERIC] [DATE] [TIMESTAMP] [ARRAY<STRING(MAX)>] [JSON] [NUMERIC]]")
}

func TestKeyModes(t *testing.T) {
	const keySQL = "SELECT COLUMN_NAME FROM INFORMATION_SCHEMA.INDEX_COLUMNS WHERE TABLE_NAME = 'items' ORDER BY ORDINAL_POSITION"
	for _, c := range []struct{ mode, fields, key, rows string }{
		{"record_key", "", "[[a] [b]]", "[[1 2 3]]"},
		{"record_key", "b", "[[b]]", "[[2 3]]"},
		{"record_value", "c", "[[c]]", "[[3]]"},
		{"kafka", "", "[[kafka_topic] [kafka_partition] [kafka_offset]]", "[[items 0 0 3]]"},
	} {
		db := newDatabase(t)
		k := db.open(t, props{"auto.create": "true", "pk.mode": c.mode, "pk.fields": c.fields, "delete.enabled": "false"})
		k.store(t, record(`{"a":1,"b":2}`, `{"c":3}`), record(`{"a":1,"b":2}`, ""))
		db.expect(t, keySQL, c.key)
		db.expect(t, "SELECT * FROM items", c.rows)
	}
}

func TestNoRecordIsBlamedForAChangedTable(t *testing.T) {
	db := newDatabase(t, itemsDDL)
	k := db.open(t, nil)
	k.store(t, record("1", `{"n":1}`))

	must(t, db.ChangeSchema(t.Context(), "ALTER TABLE items ADD COLUMN late BOOL", "ALTER TABLE items DROP COLUMN n"))
	k.store(t, record("2", `{"n":null}`))
	must(t, db.ChangeSchema(t.Context(), "ALTER TABLE items ADD COLUMN later BOOL"))
	k.store(t, record("3", `{"late":true,"later":true}`))

	must(t, db.ChangeSchema(t.Context(), "DROP TABLE items"))
	refused, err := k.write(t, record("4", `{"late":true}`))
	if expectError(t, err, "no table items"); len(refused) > 0 {
		t.Errorf("records were refused: %v", refused)
	}
}

func TestStartNamesWhatIsMissing(t *testing.T) {
	db := newDatabase(t, itemsDDL, "CREATE TABLE log (t TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (t)")
	for _, c := range []struct {
		config              props
		topic, denied, want string
	}{
		{props{"gcp.spanner.database.id": "absent"}, "items", "", "databases/absent"},
		{nil, "my-orders", "", "no table my_orders"},
		{nil, "1st", "", `"1st" is no name`},
		{props{"table.name.format": "fixed"}, "items", "", "no table fixed"},
		{props{"pk.fields": "code"}, "items", "", "no column code"},
		{props{"commit.timestamp.column": "n"}, "items", "", "allow_commit_timestamp"},
		{props{"commit.timestamp.column": "t"}, "log", "", "a retry would double rows"},
		{exactlyOnce.With(props{"fence.table": "log"}), "items", "", "no column consumer_group"},
		{nil, "items", "Commit", "may be written to"},
		{exactlyOnce, "items", "UpdateDatabaseDdl", "create the fence table lockstep_fences"},
		{exactlyOnce, "items", "UpdateDatabaseDdl", "or set delivery.guarantee=at_least_once"},
		{exactlyOnce, "items", "Read", "or set delivery.guarantee=at_least_once"},
	} {
		db.proxy.setScreen(func(method string, _ proto.Message) error {
			if method == c.denied {
				return status.Error(codes.PermissionDenied, "missing IAM permission")
			}
			return nil
		})
		_, err := db.tryOpen(t, c.config, c.topic)
		if expectError(t, err, c.want); connect.IsPassing(err) {
			t.Errorf("%v would be waited out", err)
		}
	}
}

// The emulator has no such limit, so the proxy plays a table whose indexes leave room for 100 rows.
func TestCommitsShrinkToTheMutationLimit(t *testing.T) {
	db := newDatabase(t, itemsDDL)
	var refusals atomic.Int64
	db.proxy.setScreen(func(_ string, request proto.Message) error {
		commit, _ := request.(*spannerpb.CommitRequest)
		if slices.ContainsFunc(commit.GetMutations(), func(m *spannerpb.Mutation) bool { return len(writeOf(m).GetValues()) > 100 }) {
			refusals.Add(1)
			return status.Error(codes.InvalidArgument, "The transaction contains too many mutations.")
		}
		return nil
	})
	var records []connect.Record
	for id := range 1000 {
		records = append(records, record(fmt.Sprint(id), `{"n":1}`))
	}
	db.open(t, exactlyOnce).store(t, records...)
	db.expect(t, "SELECT COUNT(*) FROM items", "[[1000]]")
	if refusals.Load() != 4 {
		t.Errorf("%d commits were refused, want those of 1000, 500, 250 and 125 rows", refusals.Load())
	}
}

func TestPassingErrorsBlameNoRecord(t *testing.T) {
	db := newDatabase(t, itemsDDL)
	k := db.open(t, exactlyOnce.With(props{"insert.mode": "insert"}))
	for i, failure := range []error{
		status.Error(codes.NotFound, "Session not found: projects/p"), status.Error(codes.Aborted, ""),
		status.Error(codes.ResourceExhausted, ""), status.Error(codes.DeadlineExceeded, ""),
	} {
		var failed atomic.Bool
		db.proxy.setScreen(func(method string, _ proto.Message) error {
			if method == "Commit" && !failed.Swap(true) {
				return failure
			}
			return nil
		})
		k.store(t, record(fmt.Sprint(i), `{"n":1}`))
	}
	db.expect(t, "SELECT COUNT(*) FROM items", "[[4]]")
}

// After a rewind the offset no longer stops an old task, so the epoch has to.
func TestRewindShutsOutTheOwner(t *testing.T) {
	db := newDatabase(t, itemsDDL)
	old := db.open(t, exactlyOnce)
	old.store(t, record("1", `{"n":1}`))

	connector := plugin().New()
	must(t, connect.Configure(connector, db.config(), connect.FileAccess{}).Err())
	all := func(string, int32) (int64, bool) { return 0, true }
	must(t, connector.(connect.Rewinder).Rewind(t.Context(), "another group", all))
	old.store(t, record("1", `{"n":2}`))
	must(t, connector.(connect.Rewinder).Rewind(t.Context(), "group", all))
	if _, err := old.write(t, record("1", `{"n":3}`)); !errors.Is(err, connect.ErrClaimLost) {
		t.Errorf("the old owner's write ended with %v", err)
	}
	db.expect(t, "SELECT n, epoch, next_offset FROM items, "+fenceTable, "[[2 2 0]]")
}
